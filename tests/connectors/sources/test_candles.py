"""Candles as vendors write them, and when each was complete."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.candles import candles, daily, rows_of, utc
from support.sources import read, small_blocks, write

MS = 1_704_153_600_000
KLINES = "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,"
KLINES += "taker_buy_quote_volume,ignore"
PRICES = ["candle_open", "candle_high", "candle_low", "price", "size"]


def three(row):
    return [row(minute) for minute in range(3)]


def klines(unit):
    return three(
        lambda n: (
            f"{(MS + n * 60_000) * unit},10,12,9,11,5,{(MS + n * 60_000 + 60_000) * unit - 1},55,7,2,22,0"
        )
    )


DOWNLOADS = {
    "ETHUSDT-1m-2024-01.csv": ("ETHUSDT", klines(1)),
    "us/ETHUSDT-1m-2024-01-02.csv": ("ETHUSDT", klines(1000)),
    "futures/ETHUSDT-1m-2024-01.csv": ("ETHUSDT", [KLINES, *klines(1)]),
    "BATS_SPY, 1_b62b8.csv": (
        "SPY",
        [
            "time,open,high,low,close,Volume,Volume MA",
            *three(lambda n: f"{MS // 1000 + 60 * n},10,12,9,11,5,NaN"),
        ],
    ),
    "CME_MINI_ES1!, 1.csv": (
        "ES1!",
        ["time,open,high,low,close,Volume", *three(lambda n: f"2024-01-01T19:0{n}:00-05:00,10,12,9,11,5")],
    ),
    "EURUSD1.csv": ("EURUSD", three(lambda n: f"2024.01.02,00:0{n},10,12,9,11,5")),
    "EURUSD_M1_202401020000_202401020002.csv": (
        "EURUSD",
        [
            "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>",
            *three(lambda n: f"2024.01.02\t00:0{n}:00\t10\t12\t9\t11\t5\t0\t2"),
        ],
    ),
    "crypto/coinbase/minute/btcusd/20240102_trade.csv": (
        "BTCUSD",
        three(lambda n: f"{60_000 * n},10,12,9,11,5"),
    ),
    "own.jsonl": (
        "A",
        three(
            lambda n: (
                f'{{"ts":"2024-01-02T00:0{n}:00Z","symbol":"A","open":10,"high":12,"low":9,"close":11,"volume":5}}'
            )
        ),
    ),
}


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_vendors_candles_are_read_as_they_are(tmp_path, name):
    symbol, lines = DOWNLOADS[name]
    rows = rows_of(write(tmp_path / name, *lines), from_bars=True)
    assert set(rows.symbol) == {symbol} and set(rows.kind) == {"candle"}
    assert rows[PRICES].to_numpy().tolist() == [[10, 12, 9, 11, 5]] * 3
    assert list(rows.ts) == utc("2024-01-02 00:00", "2024-01-02 00:01", "2024-01-02 00:02")
    assert list(rows.end) == utc("2024-01-02 00:01", "2024-01-02 00:02", "2024-01-02 00:03")


NEW_YORK = "America/New_York"
HOURLY = pd.date_range("2024-03-04 09:30", periods=300, freq="h", tz=NEW_YORK)
SERIES = {
    "from a Friday": (pd.bdate_range("2024-03-01", periods=40), pd.DateOffset(days=1)),
    "across both clock changes": (
        pd.date_range("2024-03-08", periods=250, tz=NEW_YORK),
        pd.DateOffset(days=1),
    ),
    "hours of a session": (HOURLY[(HOURLY.hour >= 9) & (HOURLY.hour < 16)][6:], pd.Timedelta("1h")),
    "minutes with gaps": (
        pd.date_range("2024-03-01", periods=60, freq="min").delete([1, 2, 9, 30]),
        pd.Timedelta("1min"),
    ),
    "weeks": (pd.date_range("2024-01-01", periods=50, freq="7D", tz=NEW_YORK), pd.DateOffset(days=7)),
    "months": (pd.date_range("2023-01-01", periods=30, freq="MS", tz="Asia/Tokyo"), pd.DateOffset(months=1)),
    "seven minutes": (pd.date_range("2024-03-01", periods=30, freq="7min"), pd.Timedelta("7min")),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_candle_ends_one_length_after_its_stamp_however_the_file_is_read_or_cut(
    tmp_path, monkeypatch, name
):
    times, length = SERIES[name]
    expected = [(time + length).value for time in times]
    for stop in (12, 13, len(times)):
        assert [end.value for end in rows_of(candles(times)[:stop], from_bars=True).end] == expected[:stop]
    small_blocks(monkeypatch)
    candles(times).to_csv(path := tmp_path / "A.csv")
    ends = rows_of(path, from_bars=True, tz=str(times.tz) if times.tz else None).end
    assert [end.value for end in ends] == expected


def irregular(count=40):
    gaps = np.random.default_rng(2).integers(1_000, 900_000, count)
    return candles(pd.Timestamp("2024-01-02") + pd.to_timedelta(gaps.cumsum(), "ms"))


def test_an_irregular_candle_ends_when_the_next_opens_unless_its_stamp_is_its_close():
    frame = irregular()
    assert list(rows_of(frame, from_bars=True).end) == list(frame.index[1:].tz_localize("UTC"))
    found = read(frame, from_bars=True)
    assert found.skipped == {"end_not_known": 1}
    assert "no one length" in found.assumed
    rows = rows_of(frame, from_bars=True, bar_stamp="close")
    assert len(rows) == 40 and rows.end.equals(rows.ts)
    assert rows_of(frame.rename_axis("close_time"), from_bars=True).equals(rows)


def test_a_stated_length_comes_first():
    rows = rows_of(daily(5), from_bars=True, bar_length="16h")
    assert set(rows.end - rows.ts) == {pd.Timedelta("16h")}
    with pytest.raises(ft.ConfigError, match="1min, 4h"):
        rows_of(daily(5), from_bars=True, bar_length="1M")


@pytest.mark.parametrize("small", [False, True])
def test_symbols_of_different_lengths_are_merged_by_their_ends(tmp_path, monkeypatch, small):
    if small:
        small_blocks(monkeypatch)
    candles(pd.date_range("2024-01-02", periods=20, freq="h")).to_csv(tmp_path / "A.csv")
    candles(pd.date_range("2024-01-02", periods=240, freq="5min")).to_csv(tmp_path / "B.csv")
    rows = rows_of(tmp_path, from_bars=True)
    assert len(rows) == 260 and rows.end.is_monotonic_increasing
    lengths = (rows.end - rows.ts).groupby(rows.symbol).unique().map(list).to_dict()
    assert lengths == {"A": [pd.Timedelta("1h")], "B": [pd.Timedelta("5min")]}


def test_closes_alone_are_stamped_at_the_close(tmp_path):
    closes = daily(6).Close
    closes.iloc[2] = np.nan
    closes.to_csv(path := tmp_path / "A.csv")
    wide = pd.DataFrame({"C": closes, "BRK-B": closes * 2})
    for rows in (rows_of(closes), rows_of(path, from_bars=True), rows_of(wide).query("symbol == 'C'")):
        assert list(rows.price) == list(closes.dropna()) and rows.end.equals(rows.ts)
        assert "candle_high" not in rows and set(rows["size"]) == {1}
    assert set(rows_of(closes.rename("SPY")).symbol) == {"SPY"}
    with pytest.raises(ft.InputError, match="no price column"):
        rows_of(wide.set_axis(["momentum", "carry"], axis=1), from_bars=True)


def test_another_price_than_the_close_is_still_known_only_at_the_candles_end():
    rows = rows_of(daily(5).assign(Adjusted=50.0), from_bars=True, columns="price=Adjusted")
    assert "candle_high" not in rows and set(rows.end - rows.ts) == {pd.Timedelta("1D")}


def test_a_candle_is_good_without_its_volume_or_high(tmp_path):
    lines = ["2024-01-02,10,?,9,11,", "2024-01-03,null,null,null,null,null", "2024-01-04,10,12,9,11,5"]
    path = write(tmp_path / "A.csv", "Date,Open,High,Low,Close,Volume", *lines)
    assert rows_of(path, from_bars=True)[PRICES].fillna(-1).to_numpy().tolist() == [
        [10, -1, 9, 11, 0],
        [10, 12, 9, 11, 5],
    ]
    assert read(path, from_bars=True).skipped == {"no_price": 1}


def test_each_kind_of_row_has_its_own_names_in_one_file(tmp_path):
    path = write(
        tmp_path / "tape.csv",
        "ts,symbol,kind,price,size,side,id,open,high,low,close,volume,end,target,mood",
        "2024-01-02T00:00:00Z,A,trade,10,2,sell,t1,,,,,,,,1",
        "2024-01-02T00:00:30Z,B,event,,,long,e1,,,,,,2024-01-03T00:00:00Z,0.02,2",
        "2024-01-02T00:00:00Z,B,candle,,,,,10,12,9,11,5,2024-01-02T00:01:00Z,,3",
    )
    rows = rows_of(path, ft.Config(features={"columns": ["mood"]}))
    assert list(rows.kind) == ["trade", "event", "candle"] and list(rows.f_mood) == [1, 2, 3]
    trade, event, candle = (row for _, row in rows.iterrows())
    assert (trade.side, trade.price, event.side) == (-1, 10, 0)
    assert (event.primary_side, event.target, event.event_id, event.end) == (
        1,
        0.02,
        "e1",
        *utc("2024-01-03"),
    )
    assert (list(candle[PRICES]), candle.end) == ([10, 12, 9, 11, 5], *utc("2024-01-02 00:01"))
