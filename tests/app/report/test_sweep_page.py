import shlex

import pytest

import firsttouch as ft
from firsttouch.connectors.config_file import load_config
from firsttouch.replay_data import planted
from support.bounce import bouncing_walk
from support.browser import Tab

pytestmark = pytest.mark.slow

HOSTILE = "</script><img><b>&amp; $(x)"
STOP = f"symbols.{HOSTILE}.barriers.stop_loss"
GRID = {"barriers.profit_take": [1, 2, 3], "barriers.horizon": ["5 bars", "1h"], STOP: [0.5, 2.5]}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    return ft.sweep(planted.random_walk(0, 600).assign(symbol=HOSTILE), GRID, out=out), out / "sweep.html"


def cells(table, down, across, figure="sharpe", form="+.3f"):
    best = table.sort_values("sharpe").drop_duplicates([down, across], keep="last")
    pivot = best.pivot(index=down, columns=across, values=figure).loc[GRID[down], GRID[across]]
    return {str(title): [format(value, form) for value in row] for title, row in pivot.iterrows()}


def test_the_heat_map_shows_any_two_keys_and_holds_the_others(browser, swept):
    table, path = swept
    take, horizon, _ = GRID
    with Tab(browser, path) as tab:
        assert tab.text("#headline") in table.attrs["verdict"]
        assert tab.rows("#heat-map") == cells(table, take, horizon)
        assert len(set(tab.each("#heat-map button", "one => getComputedStyle(one).backgroundColor"))) > 2
        tab.select("#held-2", "0.5")
        assert tab.rows("#heat-map") == cells(table[table[STOP] == 0.5], take, horizon)
        tab.select("#down", STOP)
        assert tab.rows("#heat-map") == cells(table, STOP, horizon)
        tab.select("#across", STOP)
        tab.pick(4)
        assert tab.rows("#heat-map") == cells(table, horizon, STOP, "labels", ",")
        assert HOSTILE in tab.text("#heat-map") and not tab.each("img", "one => 1")
        tab.resize(380)
        assert not tab.overflows() and not tab.problems


def test_a_click_picks_a_row_with_its_curve_and_settings(browser, swept):
    table, path = swept
    with Tab(browser, path) as tab:
        assert tab.text("#row-title") == f"Row {table.attrs['best']}, the best"
        tab.click('#heat-map button[aria-pressed="false"]')
        row = table.loc[int(tab.text("#rows .chosen th"))]
        assert row.name != table.attrs["best"]
        assert tab.text('#heat-map [aria-pressed="true"]') == f"{row.sharpe:+.3f}"
        ends = [trace["y"][-1] for trace in tab.traces("equity")]
        assert ends == pytest.approx([table.total_return[table.attrs["best"]], row.total_return], abs=1e-6)
        barriers = load_config(None, shlex.split(tab.text("#flags"))[1::2]).for_symbol(HOSTILE).barriers
        assert [barriers.profit_take, barriers.horizon, barriers.stop_loss] == list(row[list(GRID)])
        assert not tab.problems


def test_one_key_and_no_bars_make_a_page_too(browser, tmp_path):
    ft.sweep(bouncing_walk(0, 10), {"barriers.profit_take": [1, 2]}, out=tmp_path)
    with Tab(browser, tmp_path / "sweep.html") as tab:
        assert tab.rows("#heat-map") == {"1": ["-"], "2": ["-"]}
        assert not tab.is_visible("#best-file") and not tab.problems
