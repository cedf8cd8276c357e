"""Candles: their highs and lows touch barriers, and they are known only once complete."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.step import Step
from support import reference_candles, snapshot_fixture
from support.candles import candles as made_candles
from support.comparing import assert_same
from support.tapes import EVERY_TICK, START, candles_with_events, merged, rough_candles

MINUTE, DAY = pd.Timedelta("1min"), pd.Timedelta("1D")
FIRST = pd.Timestamp(START, tz="UTC")
GIVEN = merged(EVERY_TICK, events={"kind": "given"}, fills={"kind": "auto"})
FLAT = (100, 100, 100, 100)


def candle(number, prices=FLAT, length=MINUTE, symbol="A"):
    ts = FIRST + number * length
    return ft.Candle(ts.value, symbol, *prices, 1.0, (ts + length).value)


def event(minutes, **given):
    return ft.GivenEvent((FIRST + minutes * MINUTE).value, "A", **given)


def run(*rows, **sections):
    engine = ft.Engine(merged(GIVEN, **sections))
    return Step.join(map(engine.process, rows)), engine


def one_bet(*later, side=1, **sections):
    """A bet from 100, with barriers 1% away."""
    rows = [candle(number, prices) for number, prices in enumerate(later, 1)]
    [label] = run(event(0, side=side), candle(0), *rows, **sections)[0].labels.itertuples()
    return label


@pytest.mark.parametrize(
    ("prices", "side", "barrier", "price", "ambiguous"),
    [
        ((100, 101.5, 99.5, 100), 1, "profit_take", 101, False),
        ((100, 101.5, 99.5, 100), -1, "stop_loss", 101, False),
        ((100, 102, 98, 101.5), 1, "stop_loss", 99, True),
        ((100, 102, 98, 98), -1, "stop_loss", 101, True),
        ((97, 100, 96, 100), 1, "stop_loss", 97, False),
        # The open came first, so the low no longer matters.
        ((103, 104, 98, 100), 1, "profit_take", 103, False),
    ],
)
def test_a_bet_ends_at_the_level_or_at_an_open_beyond_it(prices, side, barrier, price, ambiguous):
    label = one_bet(FLAT, prices, side=side)
    assert (label.barrier, label.ambiguous) == (barrier, ambiguous)
    assert label.exit_price == label.exit_fill == pytest.approx(price)


def test_stamps_are_the_candles_own_and_rows_are_known_at_its_end():
    label = one_bet((100.2, 100.5, 100, 100), (100, 102, 100, 100))
    assert (label.entry_ts, label.signal_ts) == (FIRST, FIRST + MINUTE)
    assert (label.exit_ts, label.resolved_ts) == (FIRST + 2 * MINUTE, FIRST + 3 * MINUTE)
    assert (label.entry_price, label.entry_fill, label.fill_kind) == (100, 100.2, "trades")


def test_a_gap_through_the_profit_barrier_before_the_entry_fills_makes_nothing():
    label = one_bet((105, 106, 104, 105))
    assert (label.label, label.net_ret, label.meta_label) == (1, 0, 0)


def test_on_the_path_of_closes_highs_and_lows_touch_nothing():
    label = one_bet((100, 105, 95, 100), (100, 103, 100, 102), barriers={"path": "closes"})
    assert (label.exit_seq, label.exit_price) == (2, 102)


def test_a_deadline_within_a_candle_ends_with_that_candle():
    label = one_bet(FLAT, (100, 100.5, 100, 100.5), barriers={"horizon": "150s"})
    assert (label.barrier, label.exit_price, label.resolved_ts) == ("vertical", 100.5, FIRST + 3 * MINUTE)


def test_a_trailing_stop_moves_once_a_candle_is_complete():
    trailing = {"trailing": True, "profit_take": 0}
    label = one_bet((100, 110, 99.5, 109.5), (109.5, 109.5, 105, 106), barriers=trailing)
    assert (label.barrier, label.label, label.exit_seq) == ("stop_loss", 1, 2)
    assert label.exit_price == pytest.approx(108.9)


@pytest.mark.parametrize("wild", [(200, 200, 100, 100), (100, 100, 0.01, 100), (0, 100, -1, 100)])
def test_a_wild_price_is_counted_and_ignored(wild):
    step, engine = run(event(0, side=1), candle(0), candle(1, wild), candle(2))
    assert step.labels.empty and step.rejects.empty
    assert step.bars[["open", "high", "low"]].eq(100).all(axis=None)
    assert engine.status()["A"].wild_candle_prices == sum(price != 100 for price in wild)


def test_a_real_crash_is_not_wild():
    assert one_bet((100, 100, 55, 60)).exit_price == 99


def test_a_repeated_candle_and_one_that_ends_before_it_starts_are_rejected():
    step, _ = run(candle(0), candle(1), candle(1), candle(2)._replace(end=START))
    assert (step.rejects.reason.tolist(), len(step.bars)) == (["repeated_candle", "bad_end"], 2)


def test_the_first_candles_after_a_night_do_not_wait():
    step, engine = run(*map(candle, [*range(100), 1500]))
    assert (engine.pending, len(step.bars)) == (0, 101)


def test_clock_rows_within_a_long_candle_neither_make_it_late_nor_end_its_bets():
    rows = [candle(0, length=DAY), event(DAY / MINUTE - 1, side=1), candle(1, length=DAY)]
    clock_rows = [ft.Clock((FIRST + 2 * DAY + hour * 60 * MINUTE).value) for hour in range(24)]
    last, barriers = candle(2, (100, 102, 100, 100), DAY), {"horizon": "36h"}
    step, _ = run(*rows, *clock_rows, last, barriers=barriers)
    assert step.rejects.empty and step.labels.barrier.tolist() == ["profit_take"]


@pytest.mark.parametrize("path", ["ticks", "closes"])
def test_daily_candles_belong_to_their_days_session(path):
    days = [number for number in range(12) if (FIRST + number * DAY).day_of_week < 5]
    rows = [event(0, side=1), *(candle(number, length=DAY) for number in days)]
    step, engine = run(*rows, session={"calendar": "XNYS"}, barriers={"horizon": "5d", "path": path})
    assert engine.outside_session == 0
    assert step.labels.exit_ts.tolist() == [FIRST + 7 * DAY]


@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize(
    ("calendar", "zone"), [("CME_Equity", "America/Chicago"), ("CME_Equity", "UTC"), ("XASX", "UTC")]
)
def test_a_daily_candle_that_starts_within_its_session_is_that_session_also_as_clocks_change(
    calendar, zone, path
):
    days = pd.bdate_range("2024-09-23", "2024-11-15")
    prices = made_candles(days.tz_localize(zone).tz_convert("UTC"))
    config = {
        "session": {"calendar": calendar},
        "barriers": {"target": 0.9, "horizon": "2d", "path": path},
        "volatility": {"lookback": "1d", "span": 10, "min_returns": 2},
        "primary": {"kind": "long"},
    }
    result = ft.replay(prices.Close, config, events=days[:-3])
    assert result.labels.entry_price.tolist() == prices.Close[:-3].tolist()
    assert result.labels.exit_price.tolist() == prices.Close[2:-1].tolist()
    np.testing.assert_allclose(result.bars.volatility[2:], prices.Close.pct_change().ewm(span=10).std()[2:])


@pytest.mark.parametrize(("threshold", "days"), [("1w", 7), ("7d", 7), ("2w", 14)])
def test_weekly_time_bars_run_from_monday_to_sunday(threshold, days):
    prices = made_candles(pd.date_range("2024-01-03", periods=50))
    bars = ft.bars(prices, {"bars": {"kind": "time", "threshold": threshold}})
    assert set(bars.ts.dt.day_name()) == {"Sunday"} and set(bars.ticks[1:]) == {days}


def test_a_weekly_bar_that_a_state_began_on_a_thursday_ends_on_wednesday_and_the_next_on_sunday():
    """An earlier release made the snapshot, from a trade each noon from 1 to 13 January 2024."""
    engine = ft.Engine.restore((snapshot_fixture.FOLDER / "thursday-week.bin").read_bytes())
    times = pd.date_range("2024-01-14 12:00", "2024-01-30 12:00", tz="UTC")
    step = engine.process(pd.DataFrame({"ts": times, "symbol": "A", "price": 100.0, "size": 1.0}))
    days = zip(step.bars.start_ts.dt.day, step.bars.ts.dt.day, step.bars.ticks, strict=True)
    assert list(days) == [(11, 17, 7), (18, 21, 4), (22, 28, 7)] and step.rejects.empty


def test_a_lookback_of_one_session_is_one_daily_candle_also_after_a_half_day():
    days = pd.bdate_range("2024-11-18", "2024-12-06").drop("2024-11-28")
    closes = 100 + np.random.default_rng(0).normal(size=len(days))
    numbers = (days.tz_localize("UTC") - FIRST).days
    rows = [candle(number, [close] * 4, DAY) for number, close in zip(numbers, closes, strict=True)]
    volatility = {"lookback": "1d", "span": 10, "min_returns": 2}
    step, _ = run(*rows, session={"calendar": "XNYS"}, volatility=volatility)
    assert step.bars.volatility.iloc[-1] == pytest.approx(
        pd.Series(closes).pct_change().ewm(span=10).std().iloc[-1]
    )


@pytest.mark.parametrize(("minutes", "last"), [(1, "16:00"), (30, "15:30"), (60, "15:00")])
def test_only_a_short_candle_after_the_close_stands_for_the_auction(minutes, last):
    count = 18 * 60 // minutes
    rows = [candle(number, length=minutes * MINUTE) for number in range(count - 3 * 60 // minutes - 1, count)]
    step, _ = run(*rows, session={"hours": "09:30-16:00", "tz": "UTC"})
    assert f"{step.bars.ts.iloc[-1]:%H:%M}" == last


@pytest.mark.parametrize("stamp", ["open", "close"])
def test_candles_join_into_time_bars_that_are_known_with_their_last_candle(stamp):
    candles = rough_candles(0, symbols="A", stamp=stamp)
    config = merged(EVERY_TICK, bars={"kind": "time", "threshold": "5min"}, fills={"kind": "auto"})
    step = ft.Engine(config).process(candles)
    totals = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    expected = candles.groupby(candles.end.dt.ceil("5min")).agg(totals)[: len(step.bars)]
    np.testing.assert_array_equal(step.bars[list(totals)], expected)
    assert step.signals.signal_ts.tolist() == expected.index.tolist()
    assert (step.labels.entry_fill == candles.open[step.labels.entry_seq + 1].array).all()


def test_candles_join_into_volume_bars():
    candles = rough_candles(1, symbols="A")
    bars = ft.Engine(merged(EVERY_TICK, bars={"kind": "volume", "threshold": 30})).process(candles).bars
    joined = candles.groupby(np.searchsorted(bars.end_seq, candles.index))
    np.testing.assert_array_equal(bars.high, joined.high.max()[: len(bars)])
    assert (bars.volume >= 30).all() and (bars.volume - joined.volume.last()[: len(bars)] < 30).all()


def assert_agrees(tape, sections, least_labels=50):
    base = {"ticks": EVERY_TICK["ticks"], "bars": EVERY_TICK["bars"], "volatility": {"lookback": "3 bars"}}
    engine = ft.Engine(merged(base, primary={"window": 5, "width": 0.8}, **sections))
    step = engine.process(tape)
    for symbol, own in tape.groupby("symbol"):
        events = own[own.kind == "event"] if engine.config.events.kind == "given" else None
        expected = reference_candles.label(own[own.kind == "candle"], events, engine.config)
        ours = step.signals[step.signals.symbol == symbol][["id"]].merge(step.labels)
        assert len(expected) >= least_labels
        # The last event can show a deadline that no candle does.
        assert_same(ours[: len(expected)], expected, expected[0])
        assert (ours.exit_seq[len(expected) :] == (own.kind == "candle").sum() - 1).all()
    return step.labels


@pytest.mark.parametrize("trailing", [False, True])
@pytest.mark.parametrize("horizon", ["6 bars", "7min"])
@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize(("stamp", "kind"), [("open", "cusum"), ("open", "given"), ("close", "given")])
def test_random_candles_agree_with_the_reference(stamp, kind, path, horizon, trailing):
    candles = rough_candles(len(path + horizon) + trailing, stamp=stamp)
    tape = candles_with_events(candles, 0) if kind == "given" else candles
    barriers = {"path": path, "horizon": horizon, "trailing": trailing}
    assert_agrees(tape, {"barriers": barriers, "events": {"kind": kind}})


@pytest.mark.parametrize("barriers", [{}, {"horizon": "10d", "trailing": True}], ids=str)
@pytest.mark.slow
def test_real_daily_candles_agree_with_the_reference(real_data, barriers):
    names = ["ts", "open", "high", "low", "close", "volume"]
    candles = pd.read_csv(real_data / "lean_extra/equity/usa/daily/spy.zip", names=names)
    ts = pd.to_datetime(candles.ts, utc=True).dt.as_unit("ns")
    tape = candles.assign(ts=ts, end=ts + DAY, symbol="SPY", kind="candle")
    assert assert_agrees(tape, {"barriers": barriers}, least_labels=1000).ambiguous.any()
