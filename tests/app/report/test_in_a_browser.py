import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE
from support.browser import Tab, chromium, unpacked
from support.command_line import firsttouch
from support.firefox import firefox
from support.market_days import market_days
from support.pages import MARKUP, shows_cleanly, with_column


@pytest.fixture(scope="module")
def browser():
    """These tests open a page each, so they run in one browser only."""
    with chromium() as running:
        yield running


def test_both_pages_of_the_real_equities_open_cleanly_and_speak_of_what_is_picked(
    browser, real_data, tmp_path
):
    ticks = real_data / "us_equities.parquet"
    labels = ft.replay(ticks, out=tmp_path).labels
    overnight = labels[(labels.symbol == "IBM") & (labels.exit_ts.dt.day > labels.entry_ts.dt.day)].iloc[0]
    with Tab(browser, ft.write_report(tmp_path)) as tab:
        tab.fill("#filter-text", overnight.id)
        tab.click("#signal-table tbody tr")
        assert f"{overnight.exit_ts:%Y-%m-%d %H:%M:%S}" in tab.text("#card")
        assert str(ticks) in tab.text("#reject-examples")
        shows_cleanly(tab)

    assert firsttouch("compare", ticks, "--out", tmp_path).code == 0
    with Tab(browser, tmp_path / "compare.html", width=390) as tab:
        assert tab.texts("#bar-table .chosen th") == ["tick"]
        tab.pick(tab.texts("#picker option").index("BAC"))
        assert tab.texts("#bar-table .chosen th") != ["tick"] and "place 3 for BAC" in tab.text("#findings")
        shows_cleanly(tab)


def test_the_picker_shows_each_symbols_own_figures(browser, mixed_folder):
    _, views = unpacked(mixed_folder / "report.html")
    with Tab(browser, mixed_folder / "report.html") as tab:
        assert tab.text("#price-title").endswith("SPELLS")
        for number in (2, 1, 0):
            tab.pick(number)
            view = views[number]
            assert tab.text("#headline") == view["verdict"]["headline"]
            expected = {title: cells for title, *cells in view["classification"]["report"][1]}
            assert tab.rows("#classification-table") == expected
            assert (
                tab.traces("running-return")[0]["y"]
                == view["running"]["regimes"]["All"]["lines"][0]["return"]
            )
            assert tab.is_visible("#forecasts") == tab.is_visible("#importance") == (number != 2)
            shows_cleanly(tab)


def test_charts_follow_the_window_even_if_they_were_hidden_when_it_changed(browser, mixed_folder):
    with Tab(browser, mixed_folder / "report.html") as tab:
        tab.pick(2)
        tab.resize(500)
        tab.pick(3)
        for chart in ("roc", "window"):
            assert tab.boxes(f"#{chart} .main-svg")[0]["width"] < 500
        shows_cleanly(tab)


def test_a_days_own_folder_shows_its_rejects_as_a_share_of_that_day(browser, tmp_path):
    ticks, config = market_days(2, 1000), {"bars": {"kind": "tick", "threshold": 20}}
    ticks.loc[[1500, 1600], "price"] = -1.0
    ft.replay(ticks[:1000], config, state=tmp_path / "state")
    ft.replay(ticks[1000:], config, state=tmp_path / "state", out=tmp_path / "day")
    with Tab(browser, ft.write_report(tmp_path / "day")) as tab:
        assert tab.rows("#reject-table")["bad_price"][:2] == ["2", "0.2000%"]
        shows_cleanly(tab)


def test_markup_in_symbols_ids_models_features_and_files_stays_text(browser, tmp_path):
    link, file = '<a href="x">x<b>%{x}', tmp_path / "<img src=x onerror=alert(1)>.csv"
    tapes = [market_days(6, 2400 + number, symbol=name) for number, name in enumerate(MARKUP)]
    ticks = pd.concat(tapes).sort_values("ts", kind="stable", ignore_index=True).astype({"price": object})
    ticks.loc[[900, 950], "price"] = [MARKUP[1], -1.0]
    ticks.to_csv(file, index=False)
    ft.replay(file, {"bars": {"kind": "tick", "threshold": 8}}, out=tmp_path)
    with_column(tmp_path, f"f_{link}", "score", lambda rows: rows.score)
    with_column(tmp_path, "model", "id", lambda rows: [MARKUP[1]] * len(rows))
    chances = pd.read_parquet(tmp_path / "labels.parquet").set_index("id").score
    with Tab(browser, ft.write_report(tmp_path, beside={link: chances})) as tab:
        assert tab.texts("#picker option")[1:] == list(tab.rows("#symbol-table")) == sorted(MARKUP)
        assert all(
            tab.texts(f"#{chart} .legendtext")[-1] == link for chart in ("calibration", "equity-chart")
        )
        assert link in tab.texts("#importance-1-chart .ytick")
        assert str(file) in tab.text("#reject-examples") and MARKUP[1] in tab.text("#reject-examples")

        tab.fill("#filter-text", MARKUP[2])
        tab.click("#signal-table tbody tr")
        assert tab.text("#price-title") == f"Price and signals: {MARKUP[2]}"
        assert tab.text("#card-title").startswith(MARKUP[2]) and tab.texts("#card dt").count(link) == 2
        assert MARKUP[1] in tab.texts("#card dd")
        entry = [one for one in tab.traces("window") if one.get("meta") == "chosen" and one["x"]][-1]
        tab.point_in_chart("window", entry["x"][0], entry["y"][0])
        assert tab.texts("#window .hovertext")[0].startswith(MARKUP[2])
        shows_cleanly(tab)


@pytest.mark.parametrize(
    ("ticks", "config", "words"),
    [
        (0, {}, "held no ticks"),
        (30, {}, "closed no bar"),
        (50_000, {"primary": {"width": 50}}, "took no side"),
    ],
)
def test_a_page_with_no_labels_says_why(browser, ticks, config, words, tmp_path):
    result = ft.replay(pd.read_parquet(SAMPLE)[:ticks], config)
    with Tab(browser, ft.write_report(result, tmp_path / "report.html")) as tab:
        assert words in tab.text("#verdict")
        assert not tab.is_visible("#classification")
        shows_cleanly(tab)


def test_the_tests_would_see_an_error_or_a_request(browser, tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text('<body data-view="0" aria-busy="false"><img src="absent.png">x<script>missing()</script>')
    with Tab(browser, page) as tab:
        assert any("absent.png" in problem for problem in tab.problems)
        assert any("missing" in problem for problem in tab.problems)
    with firefox() as other, Tab(other, page) as tab:
        assert any("missing" in problem for problem in tab.problems)
