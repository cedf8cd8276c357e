import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE, planted
from firsttouch.report import build, page
from firsttouch.report.signal_rows import OPEN
from support import tapes
from support.browser import signals_of, unpacked
from support.market_days import NEW_YORK, OPENS, market_days


def drawn(folder, config=None):
    result = ft.replay(SAMPLE, config, symbol="AURUM")
    index, [view] = unpacked(ft.write_report(result, folder / "report.html"))
    assert index["names"] == ["AURUM"]
    signals = pd.concat([result.labels, result.open]).sort_values("entry_seq")
    return view, result.bars, signals


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"bars": {"kind": "time", "threshold": "5min"}},
        {"bars": {"kind": "time", "threshold": "5min"}, "barriers": {"path": "closes"}},
    ],
)
def test_a_box_starts_at_its_entry_and_ends_in_the_bar_of_its_first_touch(tmp_path, config):
    view, bars, signals = drawn(tmp_path, config)
    boxes = signals_of(view).set_index("id")
    signals = signals.set_index("id")
    for name in ("entry", "profit", "stop", "exit"):
        np.testing.assert_allclose(boxes[name], signals[f"{name}_price"], rtol=1e-7)
    np.testing.assert_allclose(view["series"]["close"], bars.close)
    assert (boxes.barrier == OPEN).sum() == signals.barrier.isna().sum()

    ended = signals.exit_seq <= bars.end_seq.max()
    bar_of_touch = np.searchsorted(bars.end_seq, signals.exit_seq[ended]) + 1
    assert ((boxes.x + boxes.held)[ended] - bar_of_touch).between(-1.01, 0.01).all()
    event_bar = np.searchsorted(bars.end_seq, signals.entry_seq) + (config.keys() != {"bars"})
    np.testing.assert_allclose(boxes.x + boxes.limit, event_bar + 40, atol=0.011)


def test_a_horizon_in_time_ends_in_the_bar_that_holds_the_deadline(tmp_path):
    view, bars, signals = drawn(tmp_path, {"barriers": {"horizon": "2h"}})
    boxes = signals_of(view)
    bar_of_deadline = bars.ts.searchsorted(signals.entry_ts + pd.Timedelta("2h")) + 1
    assert (boxes.x + boxes.limit - bar_of_deadline).between(-1.02, 0.02).all()


@pytest.mark.parametrize("horizon", ["100min", "7h", "1d", "2d"])
@pytest.mark.parametrize("hours", ["09:30-16:00", "09:30-12:00,13:00-16:00", None])
def test_the_deadline_is_the_one_at_which_the_engine_ends_a_bet(tmp_path, horizon, hours):
    config = {
        "bars": {"kind": "tick", "threshold": 20},
        "barriers": {"horizon": horizon, "profit_take": 0, "stop_loss": 0},
        "session": NEW_YORK | {"hours": hours} if hours else {},
        "meta": {"model": "none"},
    }
    result = ft.replay(market_days(7, 601), config)
    _, [view] = unpacked(ft.write_report(result, tmp_path / "report.html"))
    shown = signals_of(view).set_index("id").loc[result.labels.id]
    assert len(shown) > 5
    assert list(shown.entered + shown.deadline) == list(result.labels.exit_order_ts.astype("int64") // 10**6)


def test_given_events_on_candles_show_their_time_their_own_end_and_what_was_ambiguous(tmp_path):
    candles = tapes.candles_with_events(tapes.rough_candles(0, symbols="A"), 0)
    barriers = {"horizon": "7min", "target": 0.0004, "trailing": True}
    result = ft.replay(
        candles, {"events": {"kind": "given"}, "primary": {"kind": "long"}, "barriers": barriers}
    )
    _, [view] = unpacked(ft.write_report(result, tmp_path / "report.html"))
    remarks = dict(view["series"]["signals"]["remarks"])
    shown = signals_of(view).assign(**remarks).set_index("id").loc[result.labels.id]
    labels = result.labels.set_index("id")
    assert list(shown.entered + shown.event) == list(labels.event_ts.astype("int64") // 10**6)
    assert labels.ambiguous.any() and list(shown["Both barriers in one candle"] == "yes") == list(
        labels.ambiguous
    )
    ran_out = labels.barrier == "vertical"
    expected = labels.exit_order_ts.where(ran_out, labels.event_ts + pd.Timedelta("7min"))
    assert ran_out.any() and list(shown.entered + shown.deadline) == list(expected.astype("int64") // 10**6)
    assert list(shown["Scored by"]) == list(labels.model)


def test_a_daily_candles_deadline_counts_from_its_sessions_open(tmp_path):
    days = OPENS.floor("D") + pd.Timedelta("5h")
    prices = dict.fromkeys(("open", "high", "low", "close"), 100 + np.arange(len(days)) % 3 / 10)
    candles = pd.DataFrame({"ts": days, "end": days + pd.Timedelta("16h"), "kind": "candle", **prices})
    barriers = {"horizon": "2d", "target": 0.5}
    config = tapes.merged(tapes.EVERY_TICK, barriers=barriers, session=NEW_YORK)
    result = ft.replay(candles.assign(symbol="A", volume=1.0), config)
    _, [view] = unpacked(ft.write_report(result, tmp_path / "report.html"))
    shown = signals_of(view)[:20]
    assert list(shown.entered + shown.deadline) == list(OPENS[2:22].as_unit("ms").astype("int64"))


def test_every_entry_and_touch_is_on_its_own_side_of_each_night(tmp_path):
    view, _, _ = drawn(tmp_path, {"bars": {"ticks_per_bar": 300}})
    ended, pauses = signals_of(view).dropna(subset="held"), view["series"]["pauses"]
    for x, time in ((ended.x, ended.entered), (ended.x + ended.held, ended.entered + ended.lasted)):
        assert list(np.searchsorted(pauses["x"], x)) == list(np.searchsorted(pauses["after"], time, "right"))


def test_each_night_is_marked_once(tmp_path):
    view, bars, _ = drawn(tmp_path)
    assert len(view["series"]["pauses"]["x"]) == bars.ts.dt.date.nunique() - 1


def test_thinning_is_announced_keeps_the_extremes_and_changes_no_figure(tmp_path, monkeypatch):
    whole, bars, signals = drawn(tmp_path)
    monkeypatch.setattr(build, "BARS", 300)
    monkeypatch.setattr(build, "SIGNALS", 50)
    thin, _, _ = drawn(tmp_path)
    series = thin.pop("series")
    assert whole.pop("series")["thinned"] == ""
    assert f"joins 11 of the {len(bars):,} bars" in series["thinned"]
    assert f"50 of the {len(signals)} signals" in series["thinned"]
    assert series["high"] == bars.high.groupby(bars.index // 11).max().tolist()
    assert series["low"] == bars.low.groupby(bars.index // 11).min().tolist()
    assert {signals.net_ret.min().round(6), signals.net_ret.max().round(6)} <= set(series["signals"]["net"])
    assert thin == whole


def test_a_page_past_the_size_limit_is_thinned_until_it_fits(mixed_folder, tmp_path, monkeypatch):
    limit = (mixed_folder / "report.html").stat().st_size - 60_000
    monkeypatch.setattr(page, "MOST_BYTES", limit)
    monkeypatch.setattr(build, "BARS", 12_000)
    assert ft.write_report(mixed_folder, tmp_path / "small.html").stat().st_size <= limit


def test_symbols_past_the_limit_leave_the_picker_but_not_the_totals(mixed_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MOST_SYMBOLS", 2)
    index, views = unpacked(ft.write_report(mixed_folder, tmp_path / "few.html"))
    assert index["names"] == ["All 3 symbols", "NOISE", "SPELLS"]
    assert "Only the 2 symbols" in index["notes"][0]
    assert views[0]["classification"] == unpacked(mixed_folder / "report.html")[1][0]["classification"]


@pytest.mark.slow
def test_a_million_bars_make_a_page_under_15_mb(tmp_path):
    config = {"bars": {"kind": "tick", "threshold": 1}, "meta": {"model": "none"}}
    result = ft.replay(planted.random_walk(0, 10_100), config)
    assert result.counts["bars"] > 1_000_000
    assert ft.write_report(result, tmp_path / "report.html").stat().st_size < 15_000_000
