"""Finding a signal and seeing what happened to it, in Chromium and in Firefox.

The tests of each browser share one open page, so each sets the view and the window that it needs.
"""

from itertools import pairwise

import pandas as pd
import pytest

import firsttouch as ft
from support.browser import Tab
from support.market_days import OPENS, market_days
from support.pages import shows_cleanly

ALL, BUSY, LONG, THIN = range(4)
TICKS_A_DAY = {"BUSY": 4000, "LONG": 1200, "THIN": 900}
CONFIG = {
    "bars": {"kind": "tick", "threshold": 22},
    "barriers": {"horizon": "3h", "profit_take": 3, "stop_loss": 3},
    "primary": {"kind": "crossover", "fast": 2, "slow": 5},
    "symbols": {
        "LONG": {"events": {"kind": "every_bar"}, "barriers": {"horizon": "3d", "target": 0.02}},
        "THIN": {"bars": {"threshold": 47}, "barriers": {"horizon": "1d", "profit_take": 1, "stop_loss": 1}},
    },
}
BAD_LINE = 5000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Six days of three symbols, whose bars span the nights, with one bad print."""
    folder = tmp_path_factory.mktemp("days")
    tapes = [market_days(6, count, symbol=name, seed=count) for name, count in TICKS_A_DAY.items()]
    ticks = pd.concat(tapes).sort_values("ts", kind="stable", ignore_index=True)
    # The price gaps at each open, so that bets end on the first tick of a bar's second day.
    ticks.loc[ticks.symbol == "THIN", "price"] *= 1.01 ** (ticks.ts.dt.day % 2)
    ticks.loc[BAD_LINE - 2, "price"] = 555.5
    ticks.to_csv(folder / "ticks.csv", index=False)
    labels = ft.replay(folder / "ticks.csv", CONFIG, out=folder).labels.set_index("id")
    ft.write_report(folder, beside={"Oracle": 0.1 + 0.8 * labels.meta_label})
    return folder


@pytest.fixture(scope="module")
def labels(folder):
    return pd.read_parquet(folder / "labels.parquet").set_index("id")


@pytest.fixture(scope="module")
def opened(browser, folder):
    with Tab(browser, folder / "report.html") as tab:
        yield tab


@pytest.fixture
def tab(opened):
    opened.run("() => document.querySelectorAll('#filters select').forEach(list => list.selectedIndex = 0)")
    opened.fill("#filter-text", "")
    yield opened
    shows_cleanly(opened)


def stamp(time):
    return f"{time:%Y-%m-%d %H:%M:%S.%f}"[:-3]


def window(tab):
    return tab.layout("window")["xaxis"]["range"]


def axis_times(tab):
    texts = tab.layout("window")["xaxis"]["ticktext"]
    return [pd.Timestamp(" ".join(text.split("<br>")[::-1]), tz="UTC") for text in texts]


def find(tab, signal_id):
    tab.fill("#filter-text", signal_id)
    tab.click(f"#signal-table tbody tr:nth-child({list(tab.rows('#signal-table')).index(signal_id) + 1})")


def chosen_markers(tab):
    """The touch and the entry of the signal that is singled out."""
    traces = [one for one in tab.traces("window") if one.get("meta") == "chosen" and one["mode"] == "markers"]
    return [(one["x"][0], one["y"][0]) for one in traces if one["x"]]


def card(tab):
    return dict(zip(tab.texts("#card dt"), tab.texts("#card dd"), strict=True))


def test_the_table_sorts_and_filters_all_symbols_signals_and_moves_the_chart(tab, labels):
    tab.pick(ALL)
    assert tab.text("#price-title").endswith("LONG")
    tab.select("#filter-side", "Short")
    tab.select("#filter-ending", "Stop loss")
    tab.fill("#filter-text", "busy 2024-01")
    wanted = labels.query("symbol == 'BUSY' and side < 0 and barrier == 'stop_loss'").sort_values("net_ret")
    assert f"of {len(wanted)}." in tab.text("#signal-count")

    by_net = "#signal-table th:nth-child(7) button"
    tab.click(by_net)
    assert list(tab.rows("#signal-table"))[:3] == list(wanted.index[:3])
    tab.click("#signal-table tbody tr")
    assert tab.text("#price-title").endswith("BUSY")
    (touch, _), (entry, _) = chosen_markers(tab)
    assert window(tab)[0] < entry < touch < window(tab)[1]
    tab.click("#card-on")
    assert tab.text("#card-title").startswith(f"{wanted.index[1]}:")

    tab.click(by_net)
    tab.click("#page-on")
    shown = [float(cells[5].removesuffix(" bp")) for cells in tab.rows("#signal-table").values()]
    assert shown == pytest.approx(1e4 * wanted.net_ret[::-1][15:30].to_numpy(), abs=0.011)
    tab.fill("#filter-text", "no such id")
    assert "No signal matches" in tab.text("#signal-count")


def test_a_time_that_was_gone_to_stays_put_when_the_symbol_changes(tab):
    wanted = OPENS[3] + pd.Timedelta("2h")
    tab.pick(BUSY)
    tab.drag("whole", 0.1, 0.15)
    tab.fill("#time", f"{wanted.tz_convert('America/New_York'):%Y-%m-%dT%H:%M}-05:00", enter=True)
    first = window(tab)
    for view in (BUSY, THIN, LONG, BUSY):
        tab.pick(view)
        times = axis_times(tab)
        assert OPENS[3] < times[0] < wanted < times[-1] < wanted + pd.Timedelta("2h")
    assert window(tab) == pytest.approx(first, abs=0.01)

    for text in ("soon", "2024-02-30", "25:00"):
        tab.fill("#time", text, enter=True)
        assert "Type a time" in tab.text("#time-note") and window(tab) == pytest.approx(first, abs=0.01)
    tab.fill("#time", "2031-01-01", enter=True)
    assert "BUSY runs only from 2024-01-08 14:30:00" in tab.text("#time-note")
    tab.fill("#time", "", enter=True)
    assert not tab.is_visible("#time-note")


def test_the_centre_of_a_marker_is_its_signals_and_a_click_singles_it_out(tab, labels):
    label = labels.query("symbol == 'BUSY' and barrier == 'profit_take'").iloc[20]
    tab.pick(BUSY)
    find(tab, label.name)
    _, entry = chosen_markers(tab)
    tab.click("#card-close")
    assert not tab.is_visible("#card") and not chosen_markers(tab)

    tab.point_in_chart("window", *entry)
    assert label.name in tab.texts("#window .hovertext")[0]
    tab.click()
    facts = card(tab)
    assert tab.text("#card-title").startswith(f"{label.name}:") and chosen_markers(tab)[1] == entry
    assert [facts[name] for name in ("Entry", "Deadline", "Profit take")] == [
        stamp(time) for time in (label.entry_ts, label.entry_ts + pd.Timedelta("3h"), label.exit_ts)
    ]
    assert [float(facts[name]) for name in ("Entry fill", "Exit fill")] == pytest.approx(
        [label.entry_fill, label.exit_fill], rel=1e-7
    )
    features = label.filter(regex="^f_")
    assert [float(facts[name[2:]]) for name in features.index] == pytest.approx(list(features), rel=1e-4)
    assert tab.texts("#signal-table .chosen th") == [label.name]


def test_a_touch_after_the_night_is_drawn_after_it(tab, folder, labels):
    bars = pd.read_parquet(folder / "bars.parquet").query("symbol == 'THIN'")
    at_opens = labels[(labels.symbol == "THIN") & labels.exit_ts.isin(OPENS)]
    starts = bars.start_seq.to_numpy()[bars.end_seq.searchsorted(at_opens.exit_seq)]
    # The earlier in its bar, the more it looks like the day before.
    label = (
        at_opens.assign(into_bar=at_opens.exit_seq - starts)
        .query("into_bar > 0")
        .nsmallest(1, "into_bar")
        .iloc[0]
    )
    assert label.into_bar < 47 / 2
    tab.pick(THIN)
    find(tab, label.name)
    (touch, _), (entry, _) = chosen_markers(tab)
    [night] = [shape["x0"] for shape in tab.layout("window")["shapes"] if shape.get("name") == "pause"]
    assert entry <= night < touch
    for place, time in zip(tab.layout("window")["xaxis"]["tickvals"], axis_times(tab), strict=True):
        assert (time >= label.exit_ts.floor("min")) == (place > night)


def test_with_a_long_horizon_a_deep_zoom_shows_barriers(tab, labels):
    time = OPENS[3] + pd.Timedelta("3h")
    assert len(labels.query("symbol == 'LONG' and entry_ts < @time < exit_ts")) > 60
    tab.pick(LONG)
    tab.drag("whole", 0.1, 0.9)
    assert "zoom in to see barriers" in tab.text("#window-title")
    assert not any(trace.get("fill") == "toself" for trace in tab.traces("window"))
    tab.drag("window", 0.5, 0.52)
    tab.fill("#time", stamp(time), enter=True)
    for _ in range(2):
        assert "running signals" in tab.text("#window-title") and "zoom in" not in tab.text("#window-title")
        assert any(trace.get("fill") == "toself" and trace["x"] for trace in tab.traces("window"))
        tab.click("#closer")


def test_dragging_and_the_buttons_move_the_window_and_a_double_click_does_not(tab):
    tab.pick(BUSY)
    end = tab.layout("whole")["xaxis"]["range"][1]
    tab.drag("whole", 0.1, 0.6)
    assert window(tab) == pytest.approx([0.1 * end, 0.6 * end], rel=0.03)
    tab.drag("window", 0.2, 0.3)
    assert window(tab) == pytest.approx([0.2 * end, 0.25 * end], rel=0.03)
    start, end = window(tab)
    tab.click("#later")
    later = window(tab)
    assert later == pytest.approx([start + 0.8 * (end - start), end + 0.8 * (end - start)])
    tab.point_at("#window .nsewdrag", 0.5, 0.02)
    tab.click(times=2)
    assert window(tab) == later


def test_narrowing_an_open_page_keeps_the_dates_apart_and_the_place(tab):
    tab.pick(BUSY)
    before = window(tab)
    try:
        tab.resize(390)
        for chart in ("equity-chart", "whole", "window", "drawdown", "bar-ticks", "running-return"):
            dates = tab.boxes(f"#{chart} .xtick text")
            assert len(dates) > 1 and all(one["right"] < other["left"] for one, other in pairwise(dates))
            assert dates[-1]["right"] < 390
        assert window(tab) == before
        shows_cleanly(tab)
    finally:
        tab.resize(1280)
    assert len(tab.boxes("#window .xtick text")) == 8


def test_a_reject_has_its_time_price_file_and_line_and_leads_to_the_chart(tab, folder):
    line = (folder / "ticks.csv").read_text().splitlines()[BAD_LINE - 1]
    time, symbol, price, *_ = line.split(",")
    tab.pick(ALL)
    assert tab.cells("#reject-examples") == [
        ["spike", symbol, stamp(pd.Timestamp(time)), price, "100", str(folder / "ticks.csv"), str(BAD_LINE)]
    ]
    tab.click("#reject-examples button")
    assert tab.text("#price-title").endswith(symbol)
    assert axis_times(tab)[0] < pd.Timestamp(time) < axis_times(tab)[-1]


def test_each_model_has_one_name_and_one_auc_and_is_in_every_chart(tab):
    tab.pick(ALL)
    names = ["Primary alone", "Meta-model", "Oracle"]
    for chart in ("equity-chart", "drawdown", "position", "spread", "running-return", "running-sign"):
        assert tab.texts(f"#{chart} .legendtext") == names
    for chart in ("calibration", "running-r"):
        assert tab.texts(f"#{chart} .legendtext") == names[1:]
    assert list(tab.rows("#equity-table")) == list(tab.rows("#running-table")) == names
    assert tab.texts("#classification-table thead th")[1:] == names
    assert [text.split(":")[0] for text in tab.texts("#importance figcaption") if text] == names[1:]
    assert len(tab.texts("#importance-2-chart .errorbar")) == 12

    auc = tab.texts("#figures dd")[-1]
    assert tab.rows("#classification-table")["AUC"] == ["-", auc, "1.000"]
    assert tab.texts("#roc .legendtext") == [f"Meta-model, AUC {auc}", "Oracle, AUC 1.000"]
    assert f"is {auc}" in tab.texts("#details")[0]

    everything = tab.rows("#running-table")
    tab.select("#regime", "Calm")
    assert tab.rows("#running-table")["Oracle"][0] != everything["Oracle"][0]
