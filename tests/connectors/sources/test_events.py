"""The user's own events in their many shapes, and their place among the prices."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.sources.batches import NO_TIME
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.events.placing import EventPlacer
from support.candles import candles, daily, rows_of, utc
from support.sources import small_blocks, write

XNYS = {"calendar": "XNYS"}
TIMES = pd.DatetimeIndex(["2024-01-02 10:00:03.5", "2024-01-02 10:00:01"])


def trades(symbols="A", tz=None, count=6):
    times = pd.date_range("2024-01-02 10:00", periods=count, freq="s", tz=tz)
    blocks = [pd.DataFrame({"ts": times, "symbol": name, "price": 10.0, "size": 1.0}) for name in symbols]
    return pd.concat(blocks, ignore_index=True)


def events_of(prices, events, **options):
    return rows_of(prices, events=events, **options).query("kind == 'event'")


@pytest.mark.parametrize(
    "events",
    [
        TIMES,
        list(TIMES),
        [str(time) for time in TIMES],
        TIMES.to_numpy(),
        TIMES.to_series(),
        pd.Series(TIMES),
        pd.Series([True, True, False], TIMES.append(TIMES[:1] + pd.Timedelta("1s"))),
        pd.DataFrame(index=TIMES),
        pd.DataFrame({"when": TIMES}),
        pa.array(TIMES),
        [ft.GivenEvent(time.value, "A") for time in TIMES],
    ],
)
def test_every_shape_gives_the_same_rows_in_order_of_time(events):
    rows = rows_of(trades(), events=events)
    assert "".join(kind[0] for kind in rows.kind) == "ttettett"
    assert list(rows.ts[[2, 5]]) == list(TIMES[::-1].tz_localize("UTC")) and set(rows.symbol) == {"A"}
    assert not any(name.startswith("f_") for name in rows)


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "jsonl"])
def test_columns_say_side_target_end_and_id_and_the_other_numbers_are_features(tmp_path, form):
    columns = {
        "side": ["Short", "buy"],
        "trgt": [0.01, np.nan],
        "t1": [pd.NaT, TIMES[0]],
        "id": ["NA", " 007"],
    }
    events = pd.DataFrame(columns | {"day": [3, 4], "is_news": [True, False], "why": ["a", "b"]}, TIMES)
    if form == "jsonl":
        events.reset_index(names="ts").to_json(
            events := tmp_path / "e.jsonl", orient="records", lines=True, date_format="iso"
        )
    elif form != "frame":
        getattr(events, f"to_{form}")(events := tmp_path / f"events.{form}")
    first, second = events_of(trades(), events).to_dict("records")
    assert [first[name] for name in ("primary_side", "event_id", "f_day", "f_is_news")] == [1, "007", 4, 0]
    assert [second[name] for name in ("primary_side", "event_id", "target", "f_is_news")] == [
        -1,
        "NA",
        0.01,
        1,
    ]
    assert first["end"] == TIMES[0].tz_localize("UTC") and pd.isna(second["end"]) and "f_why" not in first
    stream = open_ticks(trades(), events=events)
    assert "left out: 'why'" in " ".join(stream.assumptions)


def test_an_end_or_another_time_beside_a_date_is_not_its_time_of_day():
    events = pd.DataFrame(
        {"date": TIMES, "t1": TIMES + pd.Timedelta("1h"), "seen": TIMES, "tags": [[1], [2]]}
    )
    rows = events_of(trades(), events)
    assert list(rows.ts) == list(TIMES[::-1].tz_localize("UTC")) and set(rows.end - rows.ts) == {
        pd.Timedelta("1h")
    }


def test_a_series_by_time_gives_ends_sides_or_a_feature():
    ends = events_of(trades(), pd.Series(TIMES + pd.Timedelta("1h"), TIMES))
    assert set(ends.end - ends.ts) == {pd.Timedelta("1h")}
    assert list(events_of(trades(), pd.Series([1, -1], TIMES, name="signal")).primary_side) == [-1, 1]
    assert list(events_of(trades(), pd.Series([0.5, 2], TIMES, name="score")).f_score) == [2, 0.5]


@pytest.mark.parametrize("header", [[], ["time"], ["when"]])
def test_a_file_may_be_a_bare_list_of_times(tmp_path, header):
    path = write(tmp_path / "list.txt", *header, *map(str, TIMES))
    assert len(events_of(trades(), path)) == 2


def test_a_column_of_text_that_starts_blank_rejects_nothing():
    events = pd.DataFrame({"ts": TIMES.repeat(20), "note": [None] * 39 + ["earnings"]})
    rows = events_of(trades(), events)
    assert len(rows) == 40 and "f_note" not in rows


def test_times_with_no_zone_are_in_the_prices(tmp_path):
    zoned = trades(tz="America/New_York")
    assert list(events_of(zoned, TIMES).ts) == utc("2024-01-02 15:00:01", "2024-01-02 15:00:03.5")
    zoned.to_csv(path := tmp_path / "A.csv", index=False)
    with pytest.raises(ft.InputError, match=r"only their offset.*tz="):
        events_of(path, TIMES)
    assert events_of(path, TIMES, tz="America/New_York").ts.equals(events_of(zoned, TIMES).ts)
    stream = open_ticks(trades(), events=TIMES.tz_localize("Europe/Paris"))
    list(stream)
    assert "the prices' have none" in stream.warnings[0]


@pytest.mark.parametrize("names", [[0, 1], [1, 2]])
def test_numbered_columns_are_features_but_a_saved_row_number_is_none(tmp_path, names):
    events = pd.DataFrame([[0.5, 1.5]] * 2, TIMES, names)
    assert list(events_of(trades(), events).filter(like="f_").iloc[0]) == [0.5, 1.5]
    pd.DataFrame({"ts": TIMES}).to_csv(path := tmp_path / "A.csv")
    assert events_of(trades(), path).filter(like="f_").columns.empty


def test_text_that_may_be_the_sides_is_not_left_out_in_silence():
    closes = daily(30).Close
    events = pd.DataFrame({"direction": ["short"]}, closes.index[:1])
    with pytest.warns(UserWarning, match="left out: 'direction'. If one has their sides"):
        ft.label(closes, events, {"barriers": {"target": 0.001}})


STAMPS = ["naive", "zoned", "offsets", "in UTC", "at the open", "closes at 16:00", "at 16:00"]


def daily_stamped(stamps, tmp_path):
    """Daily candles across a change of the clocks, and the same prices with such stamps."""
    frame = prices = daily(120, tz=None if stamps == "naive" else "America/New_York")
    if stamps == "offsets":
        frame.to_csv(prices := tmp_path / "A.csv")
    elif stamps == "in UTC":
        prices = frame.tz_convert("UTC")
    elif stamps == "at the open":
        prices = frame.set_axis(frame.index + pd.Timedelta("570min")).tz_convert("UTC")
    elif stamps == "closes at 16:00":
        prices = frame.Close.set_axis(frame.index + pd.Timedelta("16h"))
    elif stamps == "at 16:00":
        prices = frame.set_axis((frame.index + pd.Timedelta("16h")).rename("close time"))
    return frame, prices


@pytest.mark.parametrize("session", [{}, {"hours": "09:30-16:00", "tz": "America/New_York"}])
@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize("stamps", STAMPS)
def test_a_date_means_that_days_candle_as_a_start_and_as_an_end(tmp_path, stamps, path, session):
    frame, prices = daily_stamped(stamps, tmp_path)
    mondays, dates = np.array([1, 61, 106]), frame.index.tz_localize(None)
    config = {"barriers": {"target": 0.5, "horizon": "2d", "path": path}, "session": session}
    for events, days in ((dates[mondays], 2), (pd.Series(dates[mondays + 3], dates[mondays]), 3)):
        labels = ft.label(prices, events, config)
        assert list(labels.entry_price) == list(frame.Close.iloc[mondays])
        assert list(labels.exit_price) == list(frame.Close.iloc[mondays + days])


def stamped_on_another_day(stamps):
    """Daily candles at midnight, the same prices with such stamps, and the options that those need."""
    zone, hours = {"Tokyo": ("Asia/Tokyo", 0), "Sydney": ("Australia/Sydney", 10), "Berlin": ("CET", 0)}.get(
        stamps, ("America/New_York", -7 if stamps.startswith("evening") else 24)
    )
    frame = daily(120)
    prices = frame.set_axis((frame.index + pd.Timedelta(hours=hours)).tz_localize(zone))
    if stamps == "evening":
        return frame, prices
    if stamps.endswith("the next midnight"):
        return frame, prices.Close if stamps.startswith("closes") else prices.rename_axis("close time")
    prices = prices.tz_convert("UTC")
    if stamps == "closes at the day's end":
        return frame, prices.Close
    return frame, prices.rename_axis("close time") if stamps == "at the day's end" else prices


OTHER_DAYS = [
    "Tokyo",
    "Sydney",
    "Berlin",
    "evening",
    "evening UTC",
    "at the day's end",
    "closes at the day's end",
    "at the next midnight",
    "closes at the next midnight",
]


@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize("stamps", OTHER_DAYS)
def test_a_date_means_its_candle_also_if_that_is_stamped_on_another_day(stamps, path):
    frame, prices = stamped_on_another_day(stamps)
    mondays, dates = np.array([1, 61, 106]), frame.index
    config = {"barriers": {"target": 0.5, "horizon": "2d", "path": path}}
    for events, days in ((dates[mondays], 2), (pd.Series(dates[mondays + 3], dates[mondays]), 3)):
        labels = ft.label(prices, events, config)
        assert list(labels.entry_price) == list(frame.Close.iloc[mondays])
        assert list(labels.exit_price) == list(frame.Close.iloc[mondays + days])


@pytest.mark.parametrize("stamps", OTHER_DAYS)
def test_so_does_the_date_of_an_adjustment(stamps):
    frame, prices = stamped_on_another_day(stamps)
    dividend = pd.DataFrame({"date": frame.index[[62]], "ratio": 0.98})
    assert list(ft.bars(prices, adjustments=dividend).adjustment[61:63]) == [1, 0.98]


@pytest.mark.parametrize("session", [{"calendar": "XTKS"}, {"hours": "09:00-15:00", "tz": "Asia/Tokyo"}])
@pytest.mark.parametrize("closes_alone", [False, True])
def test_asian_candles_in_utc_belong_to_their_session(session, closes_alone):
    frame, prices = stamped_on_another_day("Tokyo")
    config = {"barriers": {"target": 0.5, "horizon": "2d"}, "session": session}
    labels = ft.label(prices.Close if closes_alone else prices, frame.index[[61, 105]], config)
    assert list(labels.entry_price) == list(frame.Close.iloc[[61, 105]])
    assert list(labels.exit_price) == list(frame.Close.iloc[[63, 107]])


@pytest.mark.parametrize("closes_alone", [False, True])
def test_a_horizon_counts_from_the_dates_session_although_the_next_opens_on_that_date_in_utc(closes_alone):
    frame, zone = daily(120), "Pacific/Auckland"
    prices = frame.set_axis((frame.index + pd.Timedelta("1005min")).tz_localize(zone)).tz_convert("UTC")
    prices = prices.Close if closes_alone else prices.rename_axis("close time")
    config = {"barriers": {"target": 0.5, "horizon": "2d"}, "session": {"hours": "10:00-16:45", "tz": zone}}
    days = np.array([1, 5, 62, 106])
    labels = ft.label(prices, frame.index[days], config)
    assert list(labels.entry_price) == list(frame.Close.iloc[days])
    assert list(labels.exit_price) == list(frame.Close.iloc[days + 2])


@pytest.mark.parametrize(
    ("case", "advice", "options"),
    [
        ("closes", "15:00 UTC.*tz.*Asia/Tokyo", {"tz": "Asia/Tokyo"}),
        ("every day", "15:00 UTC.*tz.*Asia/Tokyo", {"tz": "Asia/Tokyo"}),
        ("no zone", "15:00,.*bar.stamp.*open", {"bar_stamp": "open"}),
        ("evening closes", "17:00.*bar.stamp.*open", {"bar_stamp": "open"}),
    ],
)
def test_a_date_is_refused_where_the_weekdays_do_not_show_its_candle(case, advice, options):
    frame, prices = stamped_on_another_day("evening" if case == "evening closes" else "Tokyo")
    if case == "every day":
        frame = frame.set_axis(pd.date_range("2024-01-05", periods=len(frame)))
        prices = frame.tz_localize("Asia/Tokyo").tz_convert("UTC")
    given = (
        {"every day": prices, "no zone": prices.tz_convert(None)}.get(case, prices.Close),
        frame.index[[62]],
        {"barriers": {"target": 0.01}},
    )
    with pytest.raises(ft.InputError, match=advice):
        ft.label(*given)
    assert list(ft.label(*given, **options).entry_price) == [frame.Close.iloc[62]]


def test_a_date_is_refused_beside_too_few_closes_to_show_whether_they_end_the_day_before(tmp_path):
    frame, closes = stamped_on_another_day("closes at the day's end")
    with pytest.raises(ft.InputError, match=r"05:00 UTC.*the day before"):
        ft.replay(closes[:3], events=frame.index[[12]], state=tmp_path / "state")


def test_a_run_with_no_prices_does_not_settle_which_candle_a_date_means(tmp_path):
    frame, closes = stamped_on_another_day("closes at the day's end")
    config = {"barriers": {"target": 0.5}, "primary": {"kind": "long"}}
    files = [tmp_path / name / "A.csv" for name in "abc"]
    for file, rows in zip(files, (closes[:5], closes[:0], closes[5:]), strict=True):
        file.parent.mkdir()
        rows.to_csv(file)
    given = {"state": tmp_path / "state", "from_bars": True}
    ft.replay(files[0], config, events=closes.index[[2]], **given)
    with pytest.raises(ft.InputError, match="again with the next prices"):
        ft.replay(files[1], config, events=frame.index[[12]], **given)
    signals = ft.replay(files[2], config, events=frame.index[[12]], **given).signals
    assert list(signals.entry_price) == [frame.Close.iloc[12]]


def test_dates_fit_daily_closes_that_are_read_as_trades():
    frame = daily(30)
    prices = pd.DataFrame({"ts": frame.index, "price": frame.Close.array, "size": 1.0})
    config = {"barriers": {"target": 0.5}, "primary": {"kind": "long"}}
    assert list(ft.replay(prices, config, events=frame.index[[12]]).signals.entry_price) == [prices.price[12]]


def test_dates_that_come_with_no_prices_get_a_warning():
    stream = open_ticks(None, ReadOptions.of(), events=pd.DataFrame({"symbol": "A"}, daily().index[[12]]))
    assert sum(map(len, stream)) == 1 and "only dates" in " ".join(stream.warnings)


def test_a_date_is_refused_beside_markets_that_are_stamped_on_different_days():
    markets = {
        "A": stamped_on_another_day("Tokyo")[1],
        "B": daily(120, tz="America/New_York").tz_convert("UTC"),
    }
    with pytest.raises(ft.InputError, match="each market by itself"):
        ft.label(pd.concat(markets), pd.DataFrame({"symbol": "A"}, daily().index[[62]]))


def test_a_state_remembers_on_which_day_candles_are_stamped(tmp_path):
    frame, prices = stamped_on_another_day("Tokyo")
    given = {
        "events": frame.index[[12]],
        "adjustments": pd.DataFrame({"date": frame.index[[12]], "ratio": 0.98}),
    }
    config, given = {"barriers": {"target": 0.5}, "primary": {"kind": "long"}}, given | {"from_bars": True}
    for rows in (prices[:12], prices[12:13], prices[13:14]):
        result = ft.replay(rows, config, state=tmp_path / "state", **given)
    assert result.open[["entry_price", "adjustment"]].to_numpy().tolist() == [[frame.Close.iloc[12], 0.98]]
    assert list(result.bars.adjustment) == [0.98]


@pytest.mark.parametrize("stamps", ["naive", "zoned", "offsets"])
def test_dated_closes_belong_to_their_days_session(tmp_path, stamps):
    closes = prices = daily(120, tz=None if stamps == "naive" else "America/New_York").Close
    if stamps == "offsets":
        closes.to_csv(prices := tmp_path / "A.csv")
    session = {"hours": "09:30-16:00", "tz": "America/New_York"}
    config = {"barriers": {"target": 0.5, "horizon": "5d"}, "session": session}
    labels = ft.label(prices, closes.index[:110].tz_localize(None), config)
    assert list(labels.entry_price) == list(closes[:110]) and list(labels.exit_price) == list(closes[5:115])


@pytest.mark.parametrize("sides", [[np.nan, -1], [None, "short"], pd.array([None, -1], "Int64")])
@pytest.mark.parametrize("name", [None, "side", "signal"])
def test_a_blank_in_a_series_of_sides_is_no_signal(sides, name):
    events = pd.Series(sides, TIMES.sort_values(), name=name)
    assert list(events_of(trades(), events).primary_side) == [0, -1]


def test_dates_beside_finer_prices_are_refused_since_midnight_may_be_before_they_were_known(tmp_path):
    prices = trades(count=48).assign(ts=pd.date_range("2024-01-01 00:30", periods=48, freq="h"))
    dates = pd.DatetimeIndex(["2024-01-02"])
    with pytest.raises(ft.InputError, match=r"only dates.*16:00.*a zone"):
        events_of(prices, dates)
    assert list(events_of(prices, dates.tz_localize("UTC")).ts) == utc("2024-01-02")
    assert len(events_of(prices, ["2024-01-01 16:00", "2024-01-02"])) == 2
    ft.replay(prices[:12], events=["2024-01-01 06:00"], state=tmp_path / "state")
    assert "only dates" in ft.replay(prices, events=dates, state=tmp_path / "state").summary()


def test_events_with_no_symbol_are_refused_beside_several(tmp_path):
    for prices in (trades("AB"), trades("AB", count=2000)):
        with pytest.raises(ft.InputError, match="symbol column"):
            events_of(prices, TIMES)
    assert set(events_of(trades("AB"), TIMES, symbol="B").symbol) == {"B"}
    assert set(events_of(trades("AB"), write(tmp_path / "B.csv", *map(str, TIMES))).symbol) == {"B"}


@pytest.mark.parametrize("layout", ["merged", "blocks", "wrong stamp"])
def test_each_event_follows_its_own_symbols_last_trade_whatever_the_batches(tmp_path, monkeypatch, layout):
    prices, random = trades("ABC", count=300), np.random.default_rng(0)
    if layout != "blocks":
        prices = prices.sort_values("ts", kind="stable", ignore_index=True)
    if layout == "wrong stamp":
        prices.loc[20, "ts"] += pd.Timedelta("1h")
    times = prices.ts[0] + pd.to_timedelta(random.integers(20, 598, 200) * 500, "ms")
    events = pd.DataFrame({"ts": times, "symbol": random.choice(list("ABC"), 200)})
    whole = rows_of(prices, events=events)
    last = whole.ts.where(whole.kind == "trade").groupby(whole.symbol).ffill()[whole.kind == "event"]
    assert len(last) == 200 and last.equals(whole.ts[whole.kind == "event"].dt.floor("s"))
    small_blocks(monkeypatch)
    prices.to_csv(path := tmp_path / "trades.csv", index=False)
    assert rows_of(path, events=events).equals(whole)


def test_tz_applies_to_adjustments_that_come_with_no_prices():
    split = pd.DataFrame({"date": ["2024-01-11"], "symbol": "A", "ratio": 0.5})
    [batch] = filter(len, open_ticks(None, ReadOptions.of(tz="Asia/Tokyo"), adjustments=split))
    assert list(batch.ts) == [pd.Timestamp("2024-01-11", tz="Asia/Tokyo").value]


def around_a_half_day(stamp, closes_alone):
    """Candles of New York's days, of which 29 November ends at 13:00, and the same with that stamp."""
    frame = candles(pd.bdate_range("2024-10-21", "2024-12-13").drop("2024-11-28"))
    prices = frame.set_axis((frame.index + pd.Timedelta(stamp)).tz_localize("America/New_York"))
    return frame, prices.Close if closes_alone else prices.rename_axis("close time")


def assert_each_date_gets_its_closes(frame, prices, path="closes", **options):
    config = {"barriers": {"target": 0.5, "horizon": "2d", "path": path}, "session": XNYS}
    labels = ft.label(prices, frame.index[2:-3], config, **options)
    assert list(labels.entry_price) == list(frame.Close[2:-3])
    assert list(labels.exit_price) == list(frame.Close[4:-1])


@pytest.mark.parametrize("closes_alone", [False, True])
@pytest.mark.parametrize("stamp", ["15h", "16h", "16h15min"])
def test_a_daily_close_that_is_stamped_after_its_session_belongs_to_it(stamp, closes_alone):
    frame, prices = around_a_half_day(stamp, closes_alone)
    labels = ft.label(
        prices, frame.index[2:-1], {"barriers": {"target": 0.5, "horizon": "1 bars"}, "session": XNYS}
    )
    assert list(labels.entry_price) == list(frame.Close[2:-1])
    assert list(labels.exit_price) == list(frame.Close[3:])
    # Nothing shows yet that the very first is daily.
    assert list(ft.bars(prices, {"session": XNYS}).close) == list(frame.Close[int(stamp == "16h15min") :])


@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize("closes_alone", [False, True])
@pytest.mark.parametrize("stamp", ["12h", "15h", "16h", "16h15min", "each day's own close"])
def test_two_sessions_are_two_daily_closes_also_around_a_half_day(stamp, closes_alone, path):
    _, prices = around_a_half_day(stamp if stamp[0].isdigit() else "16h", closes_alone)
    if not stamp[0].isdigit():
        prices = prices.rename(index=lambda ts: ts.replace(hour=13) if f"{ts:%m-%d}" == "11-29" else ts)
    config = {"session": XNYS, "events": {"kind": "every_bar"}, "primary": {"kind": "long"}}
    barriers = {"target": 0.5, "horizon": "2d", "path": path}
    labels = ft.replay(prices, config | {"barriers": barriers}, from_bars=True).labels
    assert len(labels) >= 36 and set(labels.exit_seq - labels.entry_seq) == {2}


@pytest.mark.parametrize("days", [("2024-01-04", "2024-01-05"), ("2024-01-05", "2024-01-08")])
def test_a_price_at_the_next_open_is_too_late_for_a_deadline_at_the_close(days):
    first, second = (
        pd.date_range(f"{day} 09:30", periods=390, freq="min", tz="America/New_York") for day in days
    )
    closes = pd.DataFrame({"ts": first.append(second), "close": [100.0] * 390 + [103.0] * 390})
    events = pd.DataFrame({"ts": [first[300]], "end": [first[-1] + pd.Timedelta("1min")]})
    config = {"session": XNYS, "barriers": {"target": 0.01, "path": "ticks"}, "primary": {"kind": "long"}}
    labels = ft.replay(closes, config, events=events, from_bars=True).labels
    assert (list(labels.barrier), list(labels.exit_seq), list(labels.ret)) == (["vertical"], [389], [0.0])


def test_closes_at_the_next_midnight_are_refused_beside_a_session_also_with_no_events():
    frame, closes = around_a_half_day("24h", closes_alone=True)
    with pytest.raises(ft.InputError, match=r"Tuesday to Saturday.*bar.stamp.*close"):
        ft.bars(closes, {"session": XNYS})
    assert list(ft.bars(closes, {"session": XNYS}, bar_stamp="close").close[-38:]) == list(frame.Close[1:])


def test_closes_of_a_holiday_and_hourly_ones_after_hours_are_still_skipped():
    days = pd.bdate_range("2024-11-25", "2024-12-03", tz="America/New_York")
    bars = ft.bars(candles(days + pd.Timedelta("16h")).Close, {"session": XNYS})
    assert list(bars.ts.dt.day) == [25, 26, 27, 29, 2, 3]
    hours = pd.date_range("2024-11-27 17:00", "2024-12-02 09:00", freq="h", tz="America/New_York")
    assert list(ft.bars(candles(hours).Close, {"session": XNYS}).ts) == list(
        pd.date_range("2024-11-29 10:00", periods=4, freq="h", tz="America/New_York")
    )


def test_a_bare_date_is_not_taken_for_a_late_close_of_the_day_before():
    days = pd.bdate_range("2024-03-04", periods=5, tz="UTC")
    rows = pd.DataFrame({"kind": "candle", "ts": days, "symbol": "A", "close": 100.0, "volume": 1.0})
    engine = ft.Engine({"session": XNYS, "bars": {"kind": "tick", "threshold": 1}})
    assert engine.process(rows).bars.empty
    assert len(engine.process(rows.assign(ts=days + pd.Timedelta("7D 22h"))).bars) == 5


def test_a_state_knows_that_a_half_days_lone_close_is_daily(tmp_path):
    _, closes = around_a_half_day("16h", closes_alone=True)
    ft.replay(closes[:"2024-11-27"], {"session": XNYS}, state=tmp_path / "state")
    half_day = closes["2024-11-29":"2024-11-29"]
    assert list(ft.replay(half_day, state=tmp_path / "state").bars.close) == list(half_day)


@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize("closes_alone", [False, True])
@pytest.mark.parametrize("stamp", ["12h", "15h", "16h", "16h15min"])
def test_a_dated_horizon_in_sessions_ends_at_that_sessions_close_whatever_its_stamp(
    stamp, closes_alone, path
):
    assert_each_date_gets_its_closes(*around_a_half_day(stamp, closes_alone), path)


def test_a_state_whose_dated_events_had_no_ends_still_knows_them():
    frame, closes = around_a_half_day("15h", closes_alone=True)
    config = ft.Config({"barriers": {"horizon": "2d", "path": "closes"}, "session": XNYS})
    carried = Carried()
    carried.events = EventPlacer({"moves_dates": True, "moves_ends": True})
    events = open_ticks(closes, None, config, carried, events=frame.index[[3]]).reading.events
    assert list(events.column("end")) == [NO_TIME]


@pytest.mark.parametrize("path", ["ticks", "closes"])
def test_a_date_gets_a_close_that_is_stamped_in_its_last_hour(path):
    frame = candles(pd.date_range("2024-01-01", periods=30))
    closes = frame.Close.set_axis(frame.index + pd.Timedelta("23:59:59")).tz_localize("UTC")
    config = {"barriers": {"target": 0.5, "horizon": "2d", "path": path}}
    labels = ft.label(closes, frame.index[[5]], config, tz="UTC")
    assert [*labels.entry_price, *labels.exit_price] == list(frame.Close.iloc[[5, 7]])


def test_one_saturday_and_a_missing_monday_show_that_closes_end_the_day_before():
    frame, closes = stamped_on_another_day("closes at the next midnight")
    labels = ft.label(closes[1:9], frame.index[[2]], {"barriers": {"target": 0.5, "horizon": "1d"}})
    assert [*labels.entry_price, *labels.exit_price] == list(frame.Close.iloc[2:4])


@pytest.mark.parametrize("given", ["events", "adjustments"])
@pytest.mark.parametrize("days", [4, 30])
def test_where_midnight_may_end_the_day_before_the_summary_says_so_and_an_option_settles_it(days, given):
    dates = pd.date_range("2024-01-02", periods=days + 1)
    closes, config = candles(dates[1:]).Close, {"barriers": {"target": 0.5}, "primary": {"kind": "long"}}
    dated = {given: dates[[2]] if given == "events" else pd.DataFrame({"date": dates[[2]], "ratio": 0.98})}
    for options, row in (({}, 1), ({"bar_stamp": "close"}, 2)):
        result = ft.replay(closes, config, **dated, **options)
        if given == "events":
            assert list(result.signals.entry_price) == [closes.iloc[row]]
        else:
            assert list(result.bars.adjustment[row - 1 : row + 1]) == [1, 0.98]
        assert ("If it ends the day before" in " ".join(result.summary().split())) == (not options)


@pytest.mark.parametrize("freq", ["B", "W-FRI", "ME"])
def test_dated_closes_that_show_their_weekdays_keep_their_own_day(freq):
    closes = candles(pd.date_range("2024-01-02", periods=30, freq=freq)).Close
    config = {"barriers": {"target": 0.5}, "primary": {"kind": "long"}}
    for options in ({}, {"bar_stamp": "close"}):
        result = ft.replay(closes, config, events=closes.index[[5]], **options)
        assert list(result.signals.entry_price) == [closes.iloc[5]] and "day before" not in result.summary()


def test_closes_at_the_next_midnight_are_not_given_to_the_next_session():
    frame, closes = around_a_half_day("24h", closes_alone=True)
    with pytest.raises(ft.InputError, match=r"Tuesday to Saturday.*bar.stamp.*close"):
        assert_each_date_gets_its_closes(frame, closes)
    assert_each_date_gets_its_closes(frame, closes, bar_stamp="close")
