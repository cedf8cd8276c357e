"""Several instruments or venues under one symbol, and spreads."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from support.advice import follow_advice
from support.sources import binance_trade, ns, read, read_messages, refusal, write

START = ns("2024-05-06 14:00")


def walk(rows=400, seed=0):
    random = np.random.default_rng(seed)
    prices = (200 * np.exp(np.cumsum(random.normal(0, 1e-4, rows)))).round(2)
    times = pd.to_datetime(START + np.arange(rows) * 10**9)
    return pd.DataFrame({"time": times, "price": prices, "size": random.integers(1, 9, rows)}), random


def two_levels(column, values, ratio, rows=400):
    ticks, random = walk(rows)
    second = random.random(rows) < 0.5
    return ticks.assign(
        price=(ticks.price * np.where(second, ratio, 1)).round(2), **{column: np.array(values)[second * 1]}
    )


def save(ticks, path):
    ticks.to_parquet(path) if path.suffix == ".parquet" else ticks.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("column", "values", "name"),
    [
        ("Scrip", ["AB", "CD"], "a.csv"),
        ("ts_code", ["01.SZ", "02.SZ"], "a.parquet"),
        ("Wert Nr", [17, 23], "a.csv"),
    ],
)
def test_any_column_that_parts_instruments_is_named(tmp_path, column, values, name):
    ticks = two_levels(column, values, 1.7)
    path = save(ticks, tmp_path / name)
    assert follow_advice(path).column("symbol") == list(map(str, ticks[column]))
    assert set(follow_advice(path, pick=(1,)).column("symbol")) == {"a"}
    assert column in refusal(ticks)


@pytest.mark.parametrize("column", ["exchange", "exchange_segment", "segment"])
def test_a_basis_of_five_points_is_found_beside_a_symbol(tmp_path, column):
    ticks = two_levels(column, ["cash", "perp"], 1.0005).assign(symbol="A")
    found = follow_advice(save(ticks, tmp_path / "a.csv"))
    assert found.column("symbol") == [f"A@{value}" for value in ticks[column]]


@pytest.mark.parametrize("rows", [400, 6000])
def test_a_block_of_rows_for_each_instrument_is_found_before_it_is_sorted(tmp_path, rows):
    ticks = two_levels("Scrip", ["AB", "CD"], 1.7, rows).sort_values("Scrip", kind="stable")
    assert "symbol=Scrip" in refusal(save(ticks, tmp_path / "a.csv"), sort=True)


@pytest.mark.parametrize("seed", range(10))
def test_exchanges_sides_and_bounce_are_not_instruments(seed):
    ticks, random = walk(40 * (seed + 1), seed)
    bought = random.random(len(ticks)) < 0.5
    ticks = ticks.assign(
        price=(ticks.price + 0.3 * bought).round(2),
        exchange=random.choice(["NYSE", "ARCA", "BATS"], len(ticks)),
        bs=np.where(bought, "B", "S"),
        lado=np.where(bought, "C", "V"),
        where=np.where(bought, "At Ask", "At Bid"),
        status=np.where(bought, "late", "fine"),
        cond=np.where(bought, "odd", "regular"),
    )
    assert read(ticks, symbol="A").column("symbol") == ["A"] * len(ticks)


def test_files_of_one_symbol_at_two_levels_are_refused_and_at_one_level_merge(tmp_path):
    for ratio in (1, 1.0005):
        ticks = two_levels("file", ["spot", "perp"], ratio).assign(symbol="A")
        paths = [
            save(own.drop(columns="file"), tmp_path / f"{name}.csv") for name, own in ticks.groupby("file")
        ]
        found = read(paths) if ratio == 1 else follow_advice(*paths)
        assert found.column("price") == ticks.price.tolist()


def tardis(folder, venue, price, day=0):
    times = (START // 1000 + day * 86_400 * 10**6 + row for row in range(3))
    rows = (f"{venue},ETHUSDT,{ts},{ts},{ts},buy,{price},1" for ts in times)
    return write(
        folder / f"{venue}.csv", "exchange,symbol,timestamp,local_timestamp,id,side,price,amount", *rows
    )


def test_spot_and_futures_are_two_series_and_keep_their_names_in_a_state(tmp_path):
    config, state = {"bars": {"kind": "tick", "threshold": 1}}, tmp_path / "state"
    paths = [tardis(tmp_path, "binance", 3000), tardis(tmp_path, "binance-futures", 3002)]
    closes = ft.replay(paths, config, state=state).bars.groupby("symbol", observed=True).close.max()
    assert closes.to_dict() == {"ETHUSDT": 3000, "ETHUSDT@binance-futures": 3002}
    later = ft.replay(tardis(tmp_path, "binance-futures", 3003, day=1), state=state)
    assert set(later.bars.symbol) == {"ETHUSDT@binance-futures"}


@pytest.mark.parametrize("step", [1, 2, 3, 7])
def test_venues_on_a_topic_do_not_depend_on_batches_or_restarts(step):
    futures = {key: value for key, value in binance_trade(1).items() if key != "M"}
    plain = {"ts": START, "symbol": "AAAUSDT", "price": 1, "size": 1, "exchange": "OKX"}
    other = binance_trade(9, s="BBB")
    messages = [other, futures, b"{", binance_trade(1), plain, futures | {"t": 2}, binance_trade(2)]
    reader, symbols = MessageReader(ReadOptions()), []
    for start in range(0, len(messages), step):
        symbols += read_messages(messages[start : start + step], reader).column("symbol")
        reader = MessageReader.from_state(reader.to_state(), ReadOptions())
    assert symbols == ["BBB", "AAAUSDT", "AAAUSDT@binance", "AAAUSDT@okx", "AAAUSDT", "AAAUSDT@binance"]


def test_a_live_reader_warns_of_flipping_prices_and_goes_on():
    ticks = two_levels("segment", ["cash", "perp"], 1.01, 1200).assign(symbol="A").astype({"time": str})
    reader = MessageReader(ReadOptions())
    assert len(read_messages(ticks.to_dict("records"), reader).rows) == 1200
    assert "venue=segment" in " ".join(reader.assumptions)


def test_a_reader_state_from_before_venues_opens():
    stored = {"version": 1, "trade_ids": {"version": 1, "symbols": {}}, "last_local_time": None}
    reader = MessageReader.from_state(stored, ReadOptions())
    assert read_messages([binance_trade(1)], reader).column("symbol") == ["AAAUSDT"]


def test_symbol_picks_among_files_that_their_paths_name(tmp_path):
    ticks = walk(20)[0]
    paths = [save(ticks[:10], tmp_path / "ESH4.csv"), save(ticks[10:], tmp_path / "ESM4.csv")]
    found = read(paths, symbol="ESM4")
    assert found.column("price") == ticks.price[10:].tolist() and "ESH4.csv" in found.assumed
    assert follow_advice(*paths, "--symbol", "ES").column("symbol") == ["ES"] * 20


def test_each_of_leans_futures_is_a_symbol_with_plain_prices_in_utc(tmp_path):
    (folder := tmp_path / "future/nymex/tick/cl").mkdir(parents=True)
    with zipfile.ZipFile(folder / "20240506_trade.zip", "w") as archive:
        for expiry, price in (("202406", 78.5), ("202407", 78)):
            archive.writestr(f"20240506_cl_tick_trade_{expiry}.csv", f"50400000,{price},2,,,0\n")
    for source in (None, "lean"):
        found = read(tmp_path, source=source).rows
        assert found == [(START, "CL_202406", 78.5, 2, 0), (START, "CL_202407", 78, 2, 0)]


def test_another_of_leans_markets_is_not_read_as_us_equities(tmp_path):
    path = write(tmp_path / "equity/india/tick/ab/20240506_trade.csv", "50400000,785,2,,,0")
    assert "leave it out, and give --columns" in refusal(path, source="lean")
    found = read(path, columns="ts=1,price=2,size=3", time_unit="ms", price_scale=10, tz="UTC")
    assert found.rows == [(START, "ab", 78.5, 2, 0)]


def test_odd_spaces_do_not_part_a_symbol(tmp_path):
    names = ("AB LN", "AB\u00a0LN", "AB\u202fLN", "A\u200bB LN")
    path = write(tmp_path / "a.csv", "ts,symbol,price,size", *(f"{START},{name},1,1" for name in names))
    assert read(path).column("symbol") == ["AB LN"] * 4


def test_a_spread_is_named_as_unsupported(tmp_path):
    ticks = walk(40)[0].assign(symbol=["A", "CRACK"] * 20)
    ticks.loc[1::2, "price"] = np.linspace(0.5, -0.2, 20)
    assert "spread" in refusal(ticks[1::2])
    assert follow_advice(save(ticks, tmp_path / "a.csv")).column("symbol") == ["A"] * 20
    named = ticks[:6].assign(symbol=["NGM4", "NGM4-NGN4"] * 3)
    found = read(named)
    assert found.skipped == {"unsupported_spread": 3} and "not supported" in found.assumed
    assert "spreads" in refusal(named[1::2])


def test_bad_prints_below_zero_and_symbols_with_a_colon_are_no_spreads():
    ticks = walk(40)[0].assign(symbol="NSE:EQ:INFY")
    ticks.loc[3::13, "price"] *= -1
    assert read(ticks).column("price") == ticks.price.tolist()
