"""What a sweep says of its rows, and of a grid that it cannot run."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import planted
from firsttouch.sweeps.grid import parse_grid
from support.bounce import bouncing_walk

TAKES = {"barriers.profit_take": [1, 2, 3]}
LONG = {"primary": {"kind": "long"}}


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({}, "expected keys with their values"),
        ({"barriers.profit": [1]}, "nearest is barriers.profit_take"),
        ({"barriers.horizon": "1h"}, r"a list of values to try, such as \['1h'\]"),
        ({"barriers": {"horizon": ["1h"]}}, 'in full, as "barriers.horizon"'),
        ({"barriers.horizon": []}, "no values"),
        ({"barriers.horizon": ["1h", "1h"]}, "1h is listed twice"),
        ({"barriers.horizon": ["1h", "soon"]}, "^with barriers.horizon = soon: "),
        ({"primary.fast": [5, 30], "primary.slow": [40, 20]}, "^with primary.fast = 30, primary.slow = 20: "),
        (
            {"primary.fast": range(1, 12), "primary.slow": range(20, 120)},
            "1,100 combinations.* at most 1,000",
        ),
    ],
)
def test_a_bad_grid_is_named_before_the_input_is_opened(grid, words):
    with pytest.raises(ft.ConfigError, match=words):
        ft.sweep("no such file.csv", grid)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"curve": "both"}, "curve = 'both'"),
        ({"period": "daily"}, "period = 'daily'"),
        ({"keep_labels": True}, "with out="),
        ({"qoutes": "x"}, "nearest is quotes"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ft.ConfigError, match=words):
        ft.sweep("no such file.csv", TAKES, **options)


@pytest.mark.parametrize("model", ["file:missing.ftm", "missing:model"])
def test_a_model_that_cannot_be_found_is_named_with_its_row(model):
    with pytest.raises(ft.ConfigError, match=f"^with meta.model = {model}: .*missing"):
        ft.sweep(bouncing_walk(0, 500), {"meta.model": ["logistic", model]})


def test_the_rest_of_the_config_need_only_be_valid_with_the_grid():
    assert len(ft.sweep(bouncing_walk(0, 500), {"primary.slow": [60, 70]}, {"primary": {"fast": 50}})) == 2


def test_too_many_rejects_fail_the_sweep():
    ticks = bouncing_walk(0, 3000)
    ticks.loc[::2, "size"] = -1
    with pytest.raises(ft.InputError, match=r"with barriers.profit_take = 1: .* commonest cause is bad_size"):
        ft.sweep(ticks, TAKES)


def test_commas_in_lists_tables_and_quotes_part_no_values():
    options = ['a= auto, 5 ,true,"x,y"', 'b={kind="time",threshold="1min"},[1,[2,3]]']
    assert parse_grid(options) == {
        "a": ["auto", 5, True, "x,y"],
        "b": [{"kind": "time", "threshold": "1min"}, [1, [2, 3]]],
    }


def test_a_drift_passes_and_noise_does_not():
    drift = ft.sweep(planted.drifting_walk(0, 3000, drift=0.15), TAKES, LONG)
    assert drift.deflated_sharpe.max() > 0.95 and "unlikely to be luck" in drift.attrs["verdict"]
    assert drift.attrs["best"] == drift.sharpe.idxmax()
    best = ft.Config(drift.attrs["best_config"])
    assert best.barriers.profit_take == drift["barriers.profit_take"][drift.attrs["best"]]
    noise = ft.sweep(planted.drifting_walk(0, 3000, drift=0), TAKES, LONG)
    assert noise.deflated_sharpe.max() < 0.95 and "unlikely" not in noise.attrs["verdict"]


def test_the_bounce_is_not_passed_off_as_an_edge():
    config = {"bars": {"kind": "tick", "threshold": 1}, "volatility": {"lookback": "1 bars"}}
    ticks = bouncing_walk(0, 10_000)
    assert "lost money" in ft.sweep(ticks, TAKES, config).attrs["verdict"]
    at_prints = ft.sweep(ticks, TAKES, config | {"fills": {"kind": "print"}})
    assert "but with fills at the print" in at_prints.attrs["verdict"]


def test_candles_of_noise_are_not_passed_off_as_an_edge():
    prices = bouncing_walk(0, 100_000).set_index("ts").price
    candles = prices.groupby(np.arange(len(prices)) // 20).ohlc()
    candles.index = pd.date_range("2024-01-01", periods=len(candles), freq="1min", tz="UTC")
    config = LONG | {"events": {"kind": "every_bar"}, "barriers": {"stop_loss": 5}}
    table = ft.sweep(candles, {"barriers.profit_take": [0.1, 1]}, config, from_bars=True, symbol="A")
    assert table.deflated_sharpe[0] > 0.95
    assert "but paid no spread" in table.attrs["verdict"] and "meta.cost_bps" in table.attrs["verdict"]


def test_a_key_that_changes_nothing_is_named():
    table = ft.sweep(bouncing_walk(0, 20_000), TAKES | {"primary.fast": [3, 4]}, LONG)
    assert [note.split()[0] for note in table.attrs["notes"] if "no difference" in note] == ["primary.fast"]


def test_a_row_with_no_bets_is_no_try():
    ticks = planted.drifting_walk(1, 1000)
    alone, beside = (ft.sweep(ticks, {"barriers.min_target": values}, LONG) for values in ([0], [0, 0.5]))
    assert beside.labels[1] == 0 and beside.loc[1, ["net_ret", "sharpe", "deflated_sharpe"]].isna().all()
    assert beside.deflated_sharpe[0] == alone.deflated_sharpe[0] and math.isnan(beside.attrs["pbo"])


@pytest.mark.parametrize(
    ("ticks", "grid", "words"),
    [(10, TAKES, "None gave a label"), (20_000, {"meta.cost_bps": [5, 9]}, "The meta-model stayed out")],
)
def test_where_nothing_was_held_it_says_why(ticks, grid, words, tmp_path):
    table = ft.sweep(bouncing_walk(0, ticks), grid, out=tmp_path)
    assert words in table.attrs["verdict"] and table.attrs["best"] is None
    assert {path.name for path in tmp_path.iterdir()} == {"sweep.csv", "sweep.html"}
    table.to_parquet(tmp_path / "table.parquet")
    assert len(pd.concat([table, table])) == 2 * len(table)


@pytest.mark.slow
def test_the_examples_in_the_docs_run():
    page, names = (Path(__file__).parents[3] / "docs" / "sweeps.md").read_text("utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["returns"].dropna().shape[1] == 3 and len(names["returns"].dropna()) > 100
