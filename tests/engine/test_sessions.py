"""Trading hours, against times that are worked out here and not by the calendar library."""

import warnings
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pandas_market_calendars
import pytest

import firsttouch as ft
from firsttouch.engine.config import exchanges
from firsttouch.engine.config.calendars import MarketHours
from support.tapes import EVERY_TICK, merged, run

NEW_YORK = {"calendar": "XNYS"}
NEW_YORK_HOURS = {"hours": "09:30-16:00", "tz": "America/New_York"}
TOKYO = {"hours": "09:00-11:30, 12:30-15:00", "tz": "Asia/Tokyo"}
CHICAGO = {"hours": "17:00-16:00", "tz": "America/Chicago"}


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def trades(*times, price=100.0, size=1.0):
    return pd.DataFrame(
        {"ts": pd.to_datetime([utc(one) for one in times]), "symbol": "A", "price": price, "size": size}
    )


def every(step, first, last):
    ts = pd.date_range(first, last, freq=step, tz="UTC", unit="ns")
    return pd.DataFrame({"ts": ts, "symbol": "A", "price": 100 + np.arange(len(ts)) % 2 / 100, "size": 1.0})


@pytest.mark.parametrize(
    ("session", "day", "expected"),
    [
        (NEW_YORK, "2023-11-24", ["14:30-18:00"]),
        (NEW_YORK, "2023-11-23", []),
        (NEW_YORK, "2012-10-29", []),
        *(
            (session, day, [hours])
            for session in (NEW_YORK, NEW_YORK_HOURS)
            for day, hours in [
                ("2024-03-08", "14:30-21:00"),
                ("2024-03-11", "13:30-20:00"),
                ("2024-11-01", "13:30-20:00"),
                ("2024-11-04", "14:30-21:00"),
            ]
        ),
        (NEW_YORK_HOURS, "2024-03-09", []),
        (NEW_YORK | {"extended": True}, "2024-07-10", ["00:00-00:00", "08:00-23:59"]),
        (NEW_YORK | {"extended": True}, "2023-11-24", ["09:00-22:00"]),
        ({"calendar": "XHKG"}, "2024-12-23", ["01:30-04:00", "05:00-08:00"]),
        ({"calendar": "XHKG"}, "2024-12-24", ["01:30-04:00"]),
        ({"calendar": "XKRX"}, "2024-03-04", ["00:00-06:30"]),
        (TOKYO, "2024-03-04", ["00:00-02:30", "03:30-06:00"]),
        (CHICAGO, "2024-03-07", ["00:00-22:00", "23:00-23:59"]),
        (CHICAGO, "2024-03-08", ["00:00-22:00"]),
        (CHICAGO, "2024-03-10", ["22:00-23:59"]),
        ({"calendar": "CMES"}, "2024-11-03", ["23:00-23:59"]),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_minutes_of_a_utc_day_that_are_used(session, day, expected):
    step, engine = run(every("1min", day, f"{day} 23:59"), session=session, ticks={"max_lateness": "1d"})
    used = step.bars.ts
    stretches = used.groupby((used.diff() > pd.Timedelta("1min")).cumsum())
    assert [f"{one.min():%H:%M}-{one.max():%H:%M}" for _, one in stretches] == expected
    assert step.bars.end_seq.tolist() == list(range(len(used)))
    assert (len(step.rejects), engine.status()["A"].outside_session) == (0, 1440 - len(used))


@pytest.mark.parametrize(
    ("session", "entry", "horizon", "deadline"),
    [
        (NEW_YORK, "2024-01-12 20:00", "1d", "2024-01-16 20:00"),
        (NEW_YORK, "2024-01-12 20:00", "2h", "2024-01-16 15:30"),
        (NEW_YORK, "2024-01-12 20:00", "1w", "2024-01-22 20:00"),
        (NEW_YORK, "2023-11-22 20:00", "1d", "2023-11-24 18:00"),
        (NEW_YORK, "2023-11-22 20:00", "5h", "2023-11-27 15:00"),
        (NEW_YORK, "2024-03-08 15:00", "1d", "2024-03-11 14:00"),
        (NEW_YORK, "2024-11-01 14:00", "1d", "2024-11-04 15:00"),
        (TOKYO, "2024-03-04 02:00", "1h", "2024-03-04 04:00"),
        (CHICAGO, "2024-03-08 21:00", "2h", "2024-03-10 23:00"),
        (CHICAGO, "2024-03-07 23:30", "1d", "2024-03-10 22:30"),
    ],
    ids=str,
)
def test_a_horizon_runs_in_trading_time(session, entry, horizon, deadline):
    tape = every("30min", entry, pd.Timestamp(deadline) + pd.Timedelta("4D"))
    label = run(tape, session=session, barriers={"horizon": horizon})[0].labels.iloc[0]
    assert (label.entry_ts, label.barrier, label.exit_order_ts) == (utc(entry), "vertical", utc(deadline))


def test_fridays_one_day_labels_end_like_those_of_other_days():
    tape = every("5min", "2023-01-02", "2024-12-31")
    local = tape.ts.dt.tz_convert("America/New_York")
    tape = tape[(local.dt.day_of_week < 5) & (local - pd.Timedelta("30min")).dt.hour.between(9, 14)]
    tape = tape.assign(price=100 * np.exp(np.random.default_rng(0).normal(0, 0.001, len(tape)).cumsum()))

    def vertical_shares(session):
        labels = run(
            tape, session=session, bars={"threshold": 5}, barriers={"horizon": "1d", "target": 0.008}
        )[0].labels
        return (labels.barrier == "vertical").groupby(labels.entry_ts.dt.day_of_week == 4).mean()

    assert vertical_shares({}).diff()[True] > 0.25
    assert abs(vertical_shares(NEW_YORK_HOURS).diff()[True]) < 0.08


def test_time_bars_start_at_the_open_skip_the_break_and_are_cut_at_the_close():
    tape = every("1min", "2024-03-04", "2024-03-05 00:30")
    bars = run(tape, session=TOKYO, bars={"kind": "time", "threshold": "2h"})[0].bars
    spans = [f"{bar.start_ts:%H:%M}-{bar.ts:%H:%M}" for bar in bars.itertuples()]
    assert spans == ["00:00-01:59", "02:00-04:59", "05:00-06:00"]


@pytest.mark.parametrize("bars", [{"threshold": 7}, {"kind": "time", "threshold": "5min"}], ids=str)
@pytest.mark.parametrize("path", ["ticks", "closes"])
def test_flat_at_close_holds_nothing_overnight(bars, path):
    tape = every("1min", "2024-03-04", "2024-03-06 15:00")
    tape["price"] += 5 * tape.ts.dt.day
    sections = {"bars": bars, "barriers": {"path": path, "horizon": "3 bars"}, "fills": {"kind": "trades"}}
    step, _ = run(tape, session=NEW_YORK | {"flat_at_close": True}, **sections)
    labels, positions = step.labels, step.positions
    closed = labels[labels.barrier == "close"]
    assert (
        set(closed.exit_ts) == set(closed.exit_order_ts) == {utc("2024-03-04 21:00"), utc("2024-03-05 21:00")}
    )
    assert (labels.exit_order_ts.dt.day == labels.signal_ts.dt.day).all()
    assert labels.net_ret.abs().max() < 0.001
    assert positions.groupby(positions.ts.dt.day).position.last().tolist() == [0, 0, 1]


def test_at_the_close_orders_fill_at_the_last_quote_of_the_session():
    engine = ft.Engine(
        merged(EVERY_TICK, session=NEW_YORK | {"flat_at_close": True}, fills={"kind": "quotes"})
    )
    quotes = {"2024-03-04 20:59:30": 99.9, "2024-03-04 21:30": 95, "2024-03-05 14:30": 105}
    engine.process(trades("2024-03-04 20:59").assign(bid=99.99, ask=100.01))
    for time, bid in quotes.items():
        engine.process(ft.Quote(utc(time), "A", bid, bid + 0.2))
    labels = engine.process(trades("2024-03-05 14:31", price=105.0)).labels
    assert labels[["barrier", "entry_fill", "exit_fill"]].values.tolist() == [["close", 100.01, 99.9]]


def test_a_tick_that_is_held_over_the_close_makes_no_bet():
    tape = every("1min", "2024-03-04 20:00", "2024-03-05 15:00")
    tape.loc[tape.ts >= utc("2024-03-04 20:59"), "price"] += 2
    step, _ = run(tape, session=NEW_YORK | {"flat_at_close": True}, ticks={"spike_filter": True})
    assert (step.signals.signal_ts.dt.day == step.signals.entry_ts.dt.day).all()
    assert (step.labels.exit_order_ts.dt.day == step.labels.entry_ts.dt.day).all()


@pytest.mark.parametrize("clock_rows", [False, True])
def test_the_closing_auction_ends_the_days_bar(clock_rows):
    late = trades(
        "2024-03-04 21:01", "2024-03-04 21:02", "2024-03-04 21:03", price=[99, 100.5, 98], size=[5, 900, 800]
    )
    clock = every("20s", "2024-03-04 21:00:10", "2024-03-04 21:10").assign(kind="clock")
    day = every("10s", "2024-03-04 14:30", "2024-03-04 21:00")
    tape = pd.concat(
        [day, late, clock if clock_rows else every("10s", "2024-03-05 14:30", "2024-03-05 14:31")]
    )
    tape = tape.assign(kind=tape.get("kind", pd.Series("trade", tape.index)).fillna("trade")).sort_values(
        "ts"
    )
    bars = run(tape, session=NEW_YORK, bars={"kind": "time", "threshold": "1d"}, events={"kind": "cusum"})[
        0
    ].bars
    assert bars[["ts", "close"]].values.tolist() == [[utc("2024-03-04 21:02"), 100.5]]


def test_each_days_closing_auction_of_the_real_equities_is_kept(real_data):
    equities = pd.read_parquet(real_data / "us_equities.parquet")
    bars = run(equities, {}, session=NEW_YORK, bars={"kind": "time", "threshold": "1d"})[0].bars
    since_close = equities.ts - equities.ts.dt.floor("D") - pd.Timedelta("20h")
    after = equities[since_close.between(pd.Timedelta(0), pd.Timedelta("15min"))]
    auctions = after.loc[after.groupby(["symbol", after.ts.dt.day], observed=True)["size"].idxmax()]
    auctions = auctions.set_index([auctions.symbol.astype(str), auctions.ts.dt.day])
    assert len(bars) == 12
    for bar in bars.itertuples():
        auction = auctions.loc[bar.symbol, bar.ts.day]
        assert auction.ts <= bar.ts < auction.ts + pd.Timedelta("1s"), (bar, auction)


@pytest.mark.parametrize(
    ("calendar", "known", "unknown"),
    [("XSHG", "2024-03-04 02:00", "2100-03-04 02:00"), ("XSAU", "2024-03-04 08:00", "2015-03-04 08:00")],
)
def test_a_date_beyond_the_calendars_knowledge_is_refused(calendar, known, unknown):
    step, _ = run(trades(unknown, known), session={"calendar": calendar})
    assert (step.rejects.reason.tolist(), step.bars.ts.tolist()) == (["beyond_calendar"], [utc(known)])


def calendars():
    """One name for each of the library's calendars that has hours."""
    with warnings.catch_warnings(action="ignore"):
        names = pandas_market_calendars.get_calendar_names()
        by_class = {type(one := pandas_market_calendars.get_calendar(name)): (name, one) for name in names}
    return [name for name, one in by_class.values() if "market_close" in one.regular_market_times]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_every_calendar_has_sessions_in_order_and_holidays_up_to_its_limits():
    for name in calendars():
        for extended in {False, exchanges.has_extended_hours(name)}:
            market = MarketHours(name, extended, None, None, ())
            sessions = market.sessions(date(2015, 1, 1), date(2027, 12, 31))
            intervals = [interval for session in sessions.values() for interval in session]
            assert all(opens < closes for opens, closes in intervals), name
            assert all(one[1] <= following[0] for one, following in pairwise(intervals)), name
            week = market.sessions(date(2024, 12, 24), date(2024, 12, 31))
            assert week == {day: one for day, one in sessions.items() if "2024-12-24" <= str(day) < "2025"}, (
                name
            )

        first, last = market.known_days()
        years = pd.DatetimeIndex(exchanges.calendar(name).holidays().holidays).year
        assert first.year <= 2024 <= last.year, name
        typical = np.median([(years == year).sum() for year in range(2022, 2026)])
        assert (years == last.year).sum() >= typical / 2 - 1, name
        assert (years == first.year).any() or not typical, name


def test_a_snapshots_hours_win_over_a_later_library(monkeypatch):
    config = merged(EVERY_TICK, session=NEW_YORK, barriers={"horizon": "1d"}, volatility={"lookback": "1d"})
    before, after = (
        every("30min", "2024-03-01", "2024-03-05"),
        every("30min", "2024-03-05 01:00", "2024-03-09"),
    )
    engine = ft.Engine(config)
    engine.process(before)
    assert engine.outruns_snapshot
    stored = engine.snapshot()
    expected = engine.process(after)
    assert not engine.outruns_snapshot

    original = exchanges.opens_and_closes

    def with_more_holidays(*arguments, **keywords):
        return original(*arguments, **keywords).drop(
            pd.to_datetime(["2024-03-06", "2024-09-04"]), errors="ignore"
        )

    monkeypatch.setattr(exchanges, "opens_and_closes", with_more_holidays)
    assert 6 not in set(ft.Engine(config).process(after).bars.ts.dt.day)
    restored = ft.Engine.restore(stored)
    step = restored.process(after)
    pd.testing.assert_frame_equal(step.bars, expected.bars)
    pd.testing.assert_frame_equal(step.labels, expected.labels)
    assert set(restored.process(every("30min", "2024-09-03", "2024-09-06")).bars.ts.dt.day) == {3, 5}
    assert restored.outruns_snapshot


def test_a_symbols_own_hours_replace_the_calendar():
    config = ft.Config(session=NEW_YORK | {"flat_at_close": True}, symbols={"A": {"session": TOKYO}})
    session = ft.Config.from_dict(config.to_dict()).for_symbol("A").session
    assert (session.calendar, session.hours, session.flat_at_close) == (None, TOKYO["hours"], True)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"session": {"calendar": "xnys"}}, r'session\.calendar = .*the nearest is "XNYS"'),
        ({"session": NEW_YORK | TOKYO}, r"session\.hours: give a calendar or hours"),
        ({"session": {"hours": "09:30-16:00"}}, r"session\.tz: "),
        ({"session": TOKYO | {"tz": "Tokio"}}, r"session\.tz = 'Tokio'"),
        ({"session": TOKYO | {"hours": "9 to 5"}}, r"session\.hours = '9 to 5'"),
        ({"session": TOKYO | {"hours": "09:00-25:00"}}, r"session\.hours = .*no time of day"),
        ({"session": TOKYO | {"days": ["Monday"]}}, r"session\.days = 'Monday'"),
        ({"session": NEW_YORK | {"days": ["Mon"]}}, r"session\.days: "),
        ({"session": {"calendar": "XLON", "extended": True}}, r"session\.extended: .*XLON has no extended"),
        ({"session": {"flat_at_close": True}}, r"session\.flat_at_close: "),
        ({"session": TOKYO, "barriers": {"horizon": "1.5d"}}, r"barriers\.horizon: .*whole number"),
        (
            {"session": TOKYO, "symbols": {"A": {"volatility": {"lookback": "0.5d"}}}},
            r"symbols\.A\.volatility\.lookback: ",
        ),
    ],
    ids=str,
)
def test_a_mistake_names_its_key(sections, message):
    with pytest.raises(ft.ConfigError, match=message):
        ft.Config(**sections)
