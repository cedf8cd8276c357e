import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import planted
from support.browser import chromium
from support.firefox import firefox


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as running:
        yield running


@pytest.fixture(scope="session")
def mixed_folder(tmp_path_factory):
    """A symbol whose gate opens, one that is noise and has its own cost, and one with no model."""
    tapes = [
        planted.spells(0, 7000),
        planted.random_walk(1, 3000),
        planted.random_walk(2, 1000).assign(symbol="PLAIN"),
    ]
    ticks = pd.concat(tapes).astype({"symbol": str}).sort_values("ts", kind="stable", ignore_index=True)
    ticks.loc[ticks.index[ticks.symbol == "NOISE"][[500, 900]], "price"] = -1.0
    own = {"NOISE": {"meta": {"cost_bps": 3}}, "PLAIN": {"meta": {"model": "none"}}}
    folder = tmp_path_factory.mktemp("mixed")
    ft.replay(ticks, {"meta": {"cost_bps": 0.5}, "symbols": own}, out=folder)
    ft.write_report(folder)
    return folder
