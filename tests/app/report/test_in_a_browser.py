import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE
from support.browser import Tab, chromium, unpacked
from support.command_line import firsttouch

MARKUP = ["<script>", "</script><img src=x onerror=alert(1)>", "<b>B</b>&amp;{{plotly}}%{x}"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def marked_up():
    ticks = pd.read_parquet(SAMPLE).astype({"symbol": str})
    return ticks.assign(
        symbol=ticks.symbol.map(dict(zip(["AURUM", "BOREAL", "CINDER"], MARKUP, strict=True)))
    )


def empty_charts(tab):
    shown = "charts => charts.filter(chart => chart.offsetParent)"
    return tab.page.eval_on_selector_all(
        ".chart", f"{shown}.filter(c => !c.querySelector('.trace')).map(c => c.id)"
    )


def shows_cleanly(tab):
    assert not tab.problems and not tab.overflows() and not empty_charts(tab)
    assert not {"NaN", "nan", "undefined", "null", "None"} & set(tab.text("main").split())


@pytest.mark.parametrize("data", ["sample", "equities"])
def test_both_pages_open_with_no_error_and_no_request(browser, data, request, tmp_path):
    ticks = SAMPLE if data == "sample" else request.getfixturevalue("real_data") / "us_equities.parquet"
    ft.replay(ticks, out=tmp_path)
    assert firsttouch("report", tmp_path).code == firsttouch("compare", ticks, "--out", tmp_path).code == 0
    for name, charts in (("report.html", 13), ("compare.html", 4)):
        with Tab(browser, tmp_path / name, width=1280 if data == "equities" else 390) as tab:
            assert tab.page.locator(".js-plotly-plot").count() == charts
            shows_cleanly(tab)
            tab.pick(3)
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
            assert tab.traces("running-return")[0]["y"] == view["regimes"]["lines"]["All"]["return"][0]
            assert tab.page.is_visible("#forecasts") == (number != 2)
            shows_cleanly(tab)


def test_charts_follow_the_window_even_if_they_were_hidden_when_it_changed(browser, mixed_folder):
    with Tab(browser, mixed_folder / "report.html") as tab:
        tab.pick(2)
        tab.page.set_viewport_size({"width": 500, "height": 800})
        tab.pick(3)
        for chart in ("roc", "window"):
            assert tab.page.locator(f"#{chart} .main-svg").first.bounding_box()["width"] < 500
        shows_cleanly(tab)


def test_dragging_and_the_buttons_move_the_window_and_boxes_show_only_on_zoom(browser, mixed_folder):
    labels = pd.read_parquet(mixed_folder / "labels.parquet").query("symbol == 'SPELLS'")

    def drag(chart, start, end):
        before = tab.text("#window-title")
        tab.page.locator(chart).scroll_into_view_if_needed()
        box = tab.page.locator(f"{chart} .nsewdrag").bounding_box()
        tab.page.mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
        tab.page.mouse.down()
        tab.page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=3)
        tab.page.mouse.up()
        tab.page.wait_for_selector(f"#window-title:not(:text-is('{before}'))")

    def window():
        return tab.page.evaluate("document.getElementById('window').layout.xaxis.range")

    with Tab(browser, mixed_folder / "report.html") as tab:
        drag("#whole", 0.1, 0.6)
        assert "zoom in to see barriers" in tab.text("#window-title")
        assert window() == pytest.approx([700, 4200], rel=0.03)
        assert not any(trace.get("fill") == "toself" for trace in tab.traces("window"))

        drag("#window", 0.5, 0.55)
        [touches] = [trace for trace in tab.traces("window") if trace.get("name") == "Stop loss"]
        exits = labels.exit_price[labels.barrier == "stop_loss"]
        assert touches["y"] and all((exits - price).abs().min() < 1e-5 for price in touches["y"])

        start, end = window()
        tab.page.click("#later")
        assert window() == pytest.approx([start + 0.8 * (end - start), end + 0.8 * (end - start)])
        shows_cleanly(tab)


def test_markup_in_the_names_of_symbols_and_models_stays_text(browser, marked_up, tmp_path):
    link = '<a href="x">link</a>%{x}'
    result = ft.replay(marked_up, {"symbols": {name: {"meta": {"seed": 1}} for name in MARKUP}})
    chances = result.labels.set_index("id").score
    with Tab(browser, ft.write_report(result, tmp_path / "report.html", beside={link: chances})) as tab:
        assert tab.page.locator("#picker option").all_text_contents()[1:] == sorted(MARKUP)
        assert list(tab.rows("#symbol-table")) == sorted(MARKUP)
        assert tab.text("#price-title") == "Price and signals: <script>"
        assert tab.page.locator("#calibration .legendtext").all_text_contents()[-1] == link
        assert not tab.page.locator("main img, main b, main a, main script").count()
        shows_cleanly(tab)

    marked_up.to_parquet(tmp_path / "ticks.parquet")
    assert firsttouch("compare", tmp_path / "ticks.parquet", "--out", tmp_path).code == 0
    with Tab(browser, tmp_path / "compare.html") as tab:
        assert list(tab.rows("#order-table")) == MARKUP
        assert not tab.page.locator("main img, main b, main a, main script").count()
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
        assert not tab.page.is_visible("#classification")
        shows_cleanly(tab)


def test_the_tests_would_see_an_error_or_a_request(browser, tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text('<body data-view="0" aria-busy="false"><img src="absent.png">x<script>missing()</script>')
    with Tab(browser, page) as tab:
        assert any("absent.png" in problem for problem in tab.problems)
        assert any("missing" in problem for problem in tab.problems)
