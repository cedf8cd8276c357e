"""What a wrong stamp costs in a replay: across files, among quotes, and with a state."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.storage import seen_ranges
from support.replays import assert_same_results, contents
from support.tapes import DAY, SECOND, START, ticks

CONFIG = {
    "bars": {"ticks_per_bar": 10},
    "events": {"kind": "every_bar"},
    "barriers": {"target": 0.001, "horizon": "2 bars"},
    "primary": {"kind": "long"},
    "meta": {"model": "none"},
}
ROWS = 400
any_error = pytest.mark.parametrize("off", ["1h", "6D", "3650D", "-1h", "-6D", "-3650D"])
any_row = pytest.mark.parametrize("row", [0, 200, ROWS - 1])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one_day(number, symbol="A", gap=1):
    prices = 100 + 0.01 * np.cumsum(np.random.default_rng(number).integers(-1, 2, ROWS))
    return ticks(prices, number * 86_400 + 52_200 + gap * np.arange(ROWS), symbol=symbol)


def moved(frame, row, off):
    frame = frame.copy()
    frame.loc[frame.index[row], "ts"] += pd.Timedelta(off)
    return frame


def saved(frame, name):
    frame.to_parquet(name)
    return name


def feed(prices, config=CONFIG, **keywords):
    return ft.replay(prices, config, out="out", state="state", **keywords)


@any_error
@any_row
@pytest.mark.parametrize("day", [0, 1])
@pytest.mark.slow
def test_with_a_state_later_days_are_used_and_each_day_counts_once(off, row, day):
    days = [moved(one_day(n), row, off) if n == day else one_day(n) for n in range(3)]
    for frame in days:
        assert "already_seen" not in feed(frame).run["this_run"]["skipped"]
    for frame in days:
        result = feed(frame)
        assert result.run["this_run"]["skipped"] == {"already_seen": ROWS}
    assert result.counts["ticks"] == 3 * ROWS and result.counts["used"] >= 3 * ROWS - 20


@pytest.mark.slow
def test_wrong_stamps_that_the_engine_believes_do_not_stop_a_state_that_gets_one_row_a_day():
    days = ticks([100.0] * 40, np.arange(40) * 86_400)
    days = moved(moved(moved(days, 3, "3650D"), 6, "3000D"), 25, "6D")
    for row in range(40):
        result = feed(days[row : row + 1])
    assert result.counts["ticks"] >= 39 and result.counts["used"] >= 30


@any_error
@any_row
@pytest.mark.slow
def test_in_a_merge_of_a_group_and_its_quotes(off, row):
    config = CONFIG | {"groups": {"both": {"symbols": ["A", "B"]}}}
    frames = {f"{symbol}{n}.parquet": one_day(n, symbol) for n in range(3) for symbol in "AB"}
    trades = pd.concat(frames.values()).sort_values("ts")
    quotes = trades[["ts", "symbol"]].assign(bid=trades.price - 0.01, ask=trades.price + 0.01)
    frames["A1.parquet"] = moved(frames["A1.parquet"], row, off)
    files = [saved(frame, name) for name, frame in frames.items()]
    result = ft.replay(files, config, quotes=saved(moved(quotes, 2 * ROWS + row, off), "quotes.parquet"))
    assert result.counts["used"] >= 6 * ROWS - 20 and result.counts["quotes"] >= 6 * ROWS - 20
    # A quote that came too early or too late would be another trade's.
    at_once = result.labels[result.labels.signal_ts == result.labels.entry_ts]
    assert len(at_once) > 20 and ((at_once.entry_fill - at_once.entry_price).abs() > 0.011).sum() <= 1


@pytest.mark.parametrize("off", ["1h", "6D", "3650D"])
def test_a_wrong_last_trade_does_not_use_up_the_next_days_quotes(off):
    days = [moved(one_day(0), -1, off), one_day(1), one_day(2)]
    trades = pd.concat(map(one_day, range(3)))
    quotes = trades[["ts", "symbol"]].assign(bid=trades.price - 0.01, ask=trades.price + 0.01)
    for frame in days:
        labels = feed(frame, quotes=quotes).labels
    assert len(labels) > 5 and set(labels.fill_kind) == {"quotes"}


@pytest.mark.parametrize("runs", [[[0], [2]], [[0, 2]], [[2], [3]]])
@pytest.mark.slow
def test_a_forgotten_day_is_refused_by_name(runs):
    files = [saved(pd.concat([one_day(n), one_day(n, "B")]), f"{n}.parquet") for n in range(5)]
    for run in runs:
        feed([files[n] for n in run])
    before = contents(Path())
    for given in (files[1], files):
        with pytest.raises(ft.InputError, match=r"[01].parquet: the state has never seen .* 2024-01-0[23]"):
            feed(given)
    assert contents(Path()) == before
    assert feed(files[2]).run["this_run"]["skipped"] == {"already_seen": 2 * ROWS}


def test_a_forgotten_candle_is_refused():
    days = ticks([100.0] * 30, np.arange(30) * 86_400)
    feed(days.drop([5, 27]))
    for row in (5, 27):
        with pytest.raises(ft.InputError, match=f"never seen .* {days.ts[row]:%Y-%m-%d}"):
            feed(days[row : row + 1])


def test_the_memory_of_times_is_bounded_and_forgets_no_tick():
    ts = START + np.cumsum(np.random.default_rng(0).integers(1, 3 * DAY, 5000))
    ranges = b""
    for part in np.array_split(ts, 70):
        ranges = seen_ranges.with_times(ranges, part)
    assert len(ranges) == 16 * 257 and seen_ranges.holds(ranges, ts).all()
    assert not seen_ranges.holds(ranges, np.array([ts[0] - 1, ts[-2] + 1, ts[-1] + 1])).any()


def test_clock_rows_and_rows_outside_the_session_count_once():
    config = CONFIG | {
        "session": {"hours": "14:40-15:20", "tz": "UTC"},
        "bars": {"kind": "time", "threshold": "30s"},
    }
    parts = [
        one_day(n, symbol, gap=10)[:rows]
        for n in (0, 1)
        for symbol, rows in zip("DCBA", (400, 200, 200, 200), strict=True)
    ]
    clock = ticks([np.nan] * 5000, np.arange(5000) * 30, symbol="", kind="clock")
    tape = pd.concat([*parts, clock]).sort_values("ts", kind="stable")
    tape = moved(tape, int(np.flatnonzero(tape.kind == "clock")[100]), "6D")
    for piece in (tape[:3000], tape[:3000], tape[2000:], tape):
        result = feed(piece, config)
    assert result.run["this_run"]["skipped"]["already_seen"] == len(tape)
    whole = ft.replay(tape, config, out="whole")
    assert len(whole.bars) > ft.replay(tape[tape.kind != "clock"], config).counts["bars"]
    assert_same_results("out", "whole")


def test_dates_beyond_the_calendar_are_refused_but_one_wrong_stamp_is_not():
    config, far = CONFIG | {"session": {"calendar": "XNYS"}}, 131 * 365 * DAY
    tape = one_day(0).assign(ts=lambda frame: frame.ts.astype("int64"))
    assert ft.replay(tape.assign(ts=tape.ts + far * (tape.index == 50)), config).counts["used"] == ROWS - 1
    for beyond in (tape.assign(ts=tape.ts + far)[:2], tape.assign(ts=tape.ts + far * (tape.index > 390))):
        with pytest.raises(ft.InputError, match=r"A has ticks on 2154-.* does not know the holidays"):
            ft.replay(beyond, config)


def test_rows_outside_the_session_and_clock_rows_do_not_hide_rejects():
    bad = one_day(0).assign(price=lambda frame: frame.price.where(frame.index % 2 == 0, -1))
    night = ticks([100.0] * 3000)
    clock = night.assign(kind="clock", ts=night.ts + pd.Timedelta(3000 * SECOND))
    with pytest.raises(ft.InputError, match="200 of 400 ticks"):
        ft.replay(pd.concat([night, clock, bad]), {"session": {"hours": "14:00-21:00", "tz": "UTC"}})


@pytest.mark.parametrize("off", ["1h", "6D", "3650D"])
@pytest.mark.slow
def test_real_ticks_day_by_day(real_data, off):
    spy = pd.read_parquet(real_data / "us_equities.parquet", filters=[("symbol", "==", "SPY")])
    days = [frame for _, frame in spy.groupby(pd.to_datetime(spy.ts, utc=True).dt.date)][:3]
    clean = ft.replay(pd.concat(days), {"meta": {"model": "none"}}).counts
    for frame, row in zip(days, (50_000, -1, 0), strict=True):
        frame = moved(frame.assign(ts=pd.to_datetime(frame.ts, utc=True)), row, off)
        counts = feed(frame, {"meta": {"model": "none"}}).counts
    assert counts["ticks"] == clean["ticks"] and counts["used"] >= clean["used"] - 30
