"""The comparison's page speaks of what is picked, in Chromium and in Firefox."""

import tomllib

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import planted
from support import tapes
from support.browser import Tab
from support.command_line import firsttouch
from support.pages import MARKUP, shows_cleanly

GIVEN = {"meta": {"cost_bps": 2.0}, "symbols": {MARKUP[0]: {"bars": {"threshold": 450_000.0}}}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three symbols that differ in their best kind of bar, with markup for names."""
    folder = tmp_path_factory.mktemp("compared")
    made = [planted.paces(0, 700), planted.random_walk(1, 600), planted.spells(2, 500)]
    ticks = pd.concat(one.assign(symbol=name) for one, name in zip(made, MARKUP, strict=True))
    ticks.sort_values("ts", kind="stable").to_parquet(folder / "ticks.parquet")
    (folder / "given.toml").write_text(
        f'meta.cost_bps = 2.0\nsymbols."{MARKUP[0]}".bars.threshold = 450_000.0\n'
    )
    done = firsttouch("compare", folder / "ticks.parquet", "--config", folder / "given.toml", "--out", folder)
    assert done.code == 0, done.err
    return folder


@pytest.fixture(scope="module")
def tab(browser, folder):
    with Tab(browser, folder / "compare.html") as opened:
        yield opened


def test_each_view_names_and_shades_its_own_best_bars_and_has_its_own_figures(tab):
    best, said = [], []
    for view, subject in enumerate(["all 3 symbols together", *MARKUP]):
        tab.pick(view)
        ranks = {kind: float(cells[-1]) for kind, cells in tab.rows("#bar-table").items() if cells[-1] != "-"}
        [shaded] = tab.texts("#bar-table .chosen th")
        findings = tab.text("#findings")
        assert ranks[shaded] == min(ranks.values())
        assert f"Bars: {shaded.removesuffix(', auto').replace('_', ' ')} bars" in findings
        assert tab.text("#findings-title").endswith(subject)
        best.append(shaded)
        said.append(findings)
        assert ("the choice for all symbols together" in findings) == (shaded != best[0])
        assert f"leaving {tab.rows('#balance')['triple barrier'][-1]}" in findings
        assert tab.text("#path-finding") in findings
        assert not view or not any(other in findings for other in MARKUP if other != subject)
        shows_cleanly(tab)
    assert len(set(best)) > 1 and len(set(said)) == 4


def test_the_config_has_only_the_changes_which_turn_the_given_one_into_the_suggested_one(tab, folder):
    given, suggested = (ft.Engine(folder / f"{name}.toml").config for name in ("given", "suggested"))
    for view, symbols in enumerate([MARKUP, *([name] for name in MARKUP)]):
        tab.pick(view)
        changes = tomllib.loads(tab.text("#config"))
        assert list(changes["symbols"]) == symbols and changes.keys() <= {"bars", "symbols"}
        own = {
            name: tapes.merged(GIVEN["symbols"].get(name, {}), **keys)
            for name, keys in changes.pop("symbols").items()
        }
        changed = ft.Engine(GIVEN | changes | {"symbols": own}).config
        for symbol in symbols:
            assert changed.for_symbol(symbol).model_dump() == suggested.for_symbol(symbol).model_dump()
            assert changed.for_symbol(symbol).model_dump() != given.for_symbol(symbol).model_dump()


def test_the_button_copies_the_changes(tab):
    tab.pick(1)
    assert "# was 450000.0" in tab.text("#config")
    tab.click("#copy")
    assert tab.run("() => navigator.clipboard.readText()") == tab.text("#config")
    assert tab.text("#copy") == "Copied"
