"""Each expected value is worked out from the file by other means, so none of the data is copied here."""

import csv
import json
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import open_ticks
from firsttouch.connectors.sources.batches import join
from support.command_line import firsttouch
from support.sources import ns, read, refusal

SIGN = {"buy": 1, "sell": -1, "b": 1, "a": -1}


def scaled(text, factor):
    return int(Decimal(str(text)) * factor)


def from_maker(buyer_made):
    return -1 if str(buyer_made).lower() == "true" else 1


def new_york(day, clock):
    return pd.Timestamp(
        f"{day} {clock[:2]}:{clock[2:4]}:{clock[4:6]}.{clock[6:]}", tz="America/New_York"
    ).value


def seconds_price_size(row):
    return scaled(row[0], 10**9), row[1], 0


def mlfinlab(row):
    return ns(row[0]), row[1], 0


def tardis(row):
    return scaled(row[2], 1000), row[6], SIGN[row[5]]


# The file under vendors/, its header lines, and a row's time, price and side.
DELIMITED = {
    "binance/BTCUSDT-aggTrades-2026-01-01.csv": (0, lambda r: (scaled(r[5], 1000), r[1], from_maker(r[6]))),
    "binance/FXSUSDT-ticks-2023-10-29.csv": (0, lambda r: (scaled(r[5], 10**6), r[1], from_maker(r[6]))),
    "bitcoincharts/bitstampUSD.csv": (0, seconds_price_size),
    "bybit/FXSUSDT-ticks-2023-10-10.csv": (1, lambda r: (scaled(r[0], 10**9), r[4], SIGN[r[2].lower()])),
    "databento/DERIVED_futures_trades_pretty.csv": (1, lambda r: (ns(r[1]), r[8], SIGN[r[6].lower()])),
    "databento/DERIVED_futures_trades_raw.csv": (1, lambda r: (int(r[1]), f"{r[8]}e-9", SIGN[r[6].lower()])),
    "kraken/BCHEUR.csv": (0, seconds_price_size),
    "layouts/binance_spot_trades_us.csv": (0, lambda r: (scaled(r[4], 1000), r[1], from_maker(r[5]))),
    "layouts/binance_um_trades.csv": (1, lambda r: (scaled(r[4], 10**6), r[1], from_maker(r[5]))),
    "layouts/bitmex_dump.csv": (1, lambda r: (ns(r[0].replace("D", " ")), r[4], SIGN[r[2].lower()])),
    "layouts/bybit_spot.csv": (1, lambda r: (scaled(r[1], 10**6), r[2], SIGN[r[4]])),
    "layouts/polygon_flatfile.csv": (1, lambda r: (int(r[8]), r[6], 0)),
    "taq/small_EQY_US_ALL_TRADE_20180730": (1, lambda r: (new_york("2018-07-30", r[0]), r[5], 0)),
    "tardis/binance-futures_trades_BTCUSDT.csv": (1, tardis),
    "tardis/bitmex_trades_XBTUSD.csv": (1, tardis),
    "../published/imbalance_sample_data_small.csv": (1, mlfinlab),
    "../published/tick_data.csv": (1, mlfinlab),
}


def binance_message(message):
    trade = message["data"]
    return [(trade["T"] * 10**6, trade["p"], from_maker(trade["m"]))]


MESSAGES = {
    "alpaca_ws.json": lambda m: [(ns(trade["t"]), trade["p"], 0) for trade in m],
    "binance_futures_aggTrade.jsonl": binance_message,
    "binance_spot_trade.jsonl": binance_message,
    "bitmex_trade.jsonl": lambda m: [
        (ns(t["timestamp"]), t["price"], SIGN[t["side"].lower()]) for t in m["data"]
    ],
    "coinbase_match.jsonl": lambda m: [(ns(m["time"]), m["price"], -SIGN[m["side"]])],
    "polygon_ws.json": lambda m: [(m["t"] * 10**6, m["p"], 0)],
}


def assert_ticks(found, expected):
    assert expected and not found.unread and not found.skipped
    assert [(row.ts, row.price, row.side) for row in found.rows] == [(t, float(p), s) for t, p, s in expected]


@pytest.mark.parametrize("name", DELIMITED)
def test_every_row_of_a_vendors_file_has_the_right_time_price_and_side(real_data, name):
    path, (header_lines, meaning), options = real_data / "vendors" / name, DELIMITED[name], {}
    if meaning is seconds_price_size:
        assert "--source kraken (or bitcoincharts)" in refusal(path)
        options = {"source": path.parent.name}
    if "taq" in name:
        assert read(path).skipped == {"flagged": 4}  # Two official opens and two derivatively priced.
        options = {"keep_flagged": True}
    rows = list(csv.reader(path.read_text().splitlines(), delimiter="|" if "taq" in name else ","))
    assert_ticks(read(path, **options), [meaning(row) for row in rows[header_lines:]])


@pytest.mark.parametrize("name", MESSAGES)
def test_every_recorded_message_has_the_right_time_price_and_side(real_data, name):
    path = real_data / "messages" / name
    messages = map(json.loads, path.read_text().splitlines())
    assert_ticks(read(path), [trade for message in messages for trade in MESSAGES[name](message)])


def test_a_users_reshaping_of_binance_needs_no_option(real_data):
    [path] = (real_data / "vendors" / "binance").glob("*.parquet")
    frame, found = pd.read_parquet(path), read(path)
    assert_ticks(
        found,
        list(zip(frame.timestamp * 10**6, frame.close, map(from_maker, frame.is_buyer_maker), strict=True)),
    )
    assert set(found.column("symbol")) == {"BNBUSDT"}


def test_dbn_gives_the_ticks_of_its_csv(real_data):
    folder = real_data / "vendors" / "databento"
    ticks = read(folder / "futures_trades_2024-07-01.dbn.zst").rows
    assert len(ticks) == 120 and ticks == read(folder / "DERIVED_futures_trades_pretty.csv").rows


def test_an_inverse_contracts_dollar_volume_is_its_amount_with_or_without_the_setting(real_data):
    path = real_data / "vendors" / "tardis" / "bitmex_trades_XBTUSD.csv"
    for ticks in ({}, {"inverse": True}):
        bars = ft.replay(path, {"bars": {"kind": "tick", "threshold": 1}, "ticks": ticks}).bars
        np.testing.assert_allclose(bars.dollar_volume, pd.read_csv(path).amount, rtol=1e-15)


@pytest.mark.slow
def test_lean_gives_the_merged_equities_apart_from_flagged_prints(real_data):
    lean = join(list(open_ticks(real_data / "lean")))
    merged = pd.read_parquet(real_data / "us_equities.parquet")
    assert (np.diff(lean.ts) >= 0).all() and not lean.unread
    flagged = 0
    for code, symbol in enumerate(lean.symbols):
        archives = map(zipfile.ZipFile, sorted(real_data.glob(f"lean/**/{symbol.lower()}/*.zip")))
        lines = [line for archive in archives for line in archive.read(archive.namelist()[0]).split()]
        off_market = sum(1 << bit for bit in (1, 2, 3, 9, 14, 18, 20, 22, 24, 25, 26))
        flags = (line.split(b",")[4:] for line in lines)
        kept = np.array([mark == b"0" and not int(bits, 16) & off_market for bits, mark in flags])
        flagged += (~kept).sum()
        expected, own = merged[merged.symbol == symbol][kept], lean.codes == code
        np.testing.assert_array_equal(lean.ts[own], expected.ts.astype("int64"))
        np.testing.assert_array_equal(lean.price[own], expected.price)
        np.testing.assert_array_equal(lean.size[own], expected["size"])
    assert lean.skipped == {"flagged": flagged} and len(lean) + flagged == len(merged)


def test_ready_made_bars_are_refused_by_name_and_labelled_on_purpose(real_data, tmp_path):
    path = real_data / "published" / "dollar_bar_sample.csv"
    refused = firsttouch("replay", path)
    assert refused.code == 1 and "candles" in refused.err and "--from-bars" in refused.err
    assert firsttouch("replay", path, "--from-bars", "--out", tmp_path).code == 0
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "bars.parquet").close, pd.read_csv(path).close)
    assert len(pd.read_parquet(tmp_path / "labels.parquet")) > 10
