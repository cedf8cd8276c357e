"""A result's summary and plot in a notebook."""

import html

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.engine.tables import TIME
from firsttouch.replay_data import SAMPLE
from firsttouch.results import plotting
from support.browser import chromium

MARKUP = "<img src=x onerror=alert(1)>$a$&amp;"


@pytest.fixture(scope="module")
def result():
    ticks = pd.read_parquet(SAMPLE)
    return ft.replay(ticks.assign(symbol=ticks["symbol"].astype(str).replace("CINDER", MARKUP)))


def points(figure, *names):
    traces = [trace for trace in figure.data if trace.name in names and trace.mode == "markers"]
    return sorted((pd.Timestamp(x), y) for trace in traces for x, y in zip(trace.x, trace.y, strict=True))


def expected(frame, time, price):
    return sorted(zip(frame[time].dt.tz_localize(None), frame[price], strict=True))


def test_the_html_has_the_summary_as_text_and_the_size_of_each_frame(result):
    page = result._repr_html_()
    assert result.summary() in html.unescape(page) and "<img" in result.summary() and "<img" not in page
    assert f">{len(result.labels):,}</div><div>.labels<" in page


def test_the_plot_has_each_entry_and_each_end_of_the_symbol(result):
    figure = result.plot("BOREAL")
    signals, labels = (frame.query("symbol == 'BOREAL'") for frame in (result.signals, result.labels))
    assert list(figure.data[0].y) == list(result.bars.query("symbol == 'BOREAL'").close)
    for side, name in ((1, "long"), (-1, "short")):
        assert (
            points(figure, name) == expected(signals[signals.side == side], "entry_ts", "entry_price") != []
        )
    for barrier, own in labels.groupby("barrier"):
        assert points(figure, barrier) == expected(own, "exit_ts", "exit_price")


def test_start_and_end_choose_a_stretch(result):
    signals = result.signals.query("symbol == 'AURUM'")[10:20]
    start, end = signals.entry_ts.iloc[0].tz_convert("Asia/Tokyo"), str(signals.entry_ts.iloc[-1])
    figure = result.plot("AURUM", start=start, end=end)
    assert points(figure, "long", "short") == expected(signals, "entry_ts", "entry_price")
    with pytest.raises(ft.InputError, match="no bars or signals between start = '2100'"):
        result.plot(start="2100")


def test_a_mistake_or_a_missing_extra_is_named(result, monkeypatch):
    with pytest.raises(ft.ConfigError, match="the nearest is 'AURUM'"):
        result.plot("aurum")
    with pytest.raises(ft.ConfigError, match="end = 'soon': expected a time"):
        result.plot(end="soon")
    with pytest.raises(ft.InputError, match="no bars to plot"):
        ft.replay(pd.read_parquet(SAMPLE)[:5]).plot()
    for module in ("results.plotting", "report"):
        monkeypatch.setattr(f"firsttouch.{module}.find_spec", lambda name: None)
    with pytest.raises(ft.FirsttouchError, match=r'needs plotly.*pip install ".\[report\]"'):
        result.plot()


def test_a_million_bars_give_a_light_figure_that_keeps_the_extremes(result):
    count = 10**6
    close = 100 + np.random.default_rng(0).normal(0, 0.01, count).cumsum()
    bars = pa.table({"symbol": pa.repeat("AURUM", count), "ts": pa.array(np.arange(count) * 10**9, TIME)})
    tables = {"bars": bars.append_column("close", pa.array(close)), "open": result.table("open")}
    tables["labels"] = pa.concat_tables([result.table("labels")] * 100)
    large = type("Large", (), {"run": result.run, "table": staticmethod(tables.get)})()

    figure = plotting.plot(large, "AURUM")
    shown = figure.data[0].y
    assert (shown.min(), shown.max(), shown[0], shown[-1]) == (close.min(), close.max(), close[0], close[-1])
    assert len(figure.to_json()) < 600_000 and "of which 500 are shown" in figure.layout.title.text


@pytest.mark.slow
def test_a_browser_shows_a_symbol_as_text(result, tmp_path):
    page = '<meta charset="utf-8">' + result._repr_html_() + result.plot().to_html(full_html=False)
    (path := tmp_path / "cell.html").write_text(page)
    with chromium() as browser:
        tab = browser.new_page()
        tab.open(path.as_uri())
        title, summary, images = tab.run("""() => {
            const text = selector => document.querySelector(selector).textContent;
            return [text(".gtitle"), text("pre"), document.images.length];
        }""")
        assert title.startswith(f"{MARKUP}: ") and summary == result.summary()
        assert not images and not tab.problems
