"""Quotes in our own columns and in made-up rows of each vendor."""

import datetime as dt
import json
import re
from pathlib import Path
from types import SimpleNamespace

import databento_dbn as dbn
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources.layouts.vendor_files import VENDOR_FILES
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from support.sources import ns, read, read_messages, read_tape, refusal, small_blocks, write

NOON = ns("2024-01-02 12:00")
MS, US = NOON // 10**6, NOON // 1000
TARDIS = "exchange,symbol,timestamp,local_timestamp,ask_amount,ask_price,bid_price,bid_amount"
BOOK_TICKER = "update_id,best_bid_price,best_bid_qty,best_ask_price,best_ask_qty,transaction_time,event_time"
MIXED = ("ts,symbol,kind,price,size,bid,ask", f"{NOON},A,quote,,,10,11", f"{NOON},A,,10.5,2,,")

# Each holds one quote of A at noon UTC, 10 at 11.
DOWNLOADS = {
    "A-bookTicker-2024-01-02.csv": [BOOK_TICKER, f"7,10,1,11,2,{MS},{MS + 5}"],
    "A-bookTicker-2024-01.csv": [f"7,10,1,11,2,{MS},{MS + 5}"],
    "okex_quotes.csv": [TARDIS, f"okex,A,{US},{US + 9},1,11,10,2"],
    "quotes_v1.csv": ["ticker,ask_price,bid_price,participant_timestamp,sip_timestamp", f"A,11,10,1,{NOON}"],
    "equity/usa/tick/a/20240102_quote.csv": ["25200000,100000,2,110000,3,P,1,0"],
    "forex/fxcm/tick/a/20240102_quote.csv": ["25200000,10.0,11.0"],
    "forex/oanda/tick/a/20240102_quote.csv": ["43200000,10.0,11.0"],
    "crypto/coinbase/tick/a/20240102_quote.csv": ["43200000,10,1,11,2,0"],
    "A_quotes.csv": ["Time,Best Bid,Offer Price", "2024-01-02 12:00:00,10,11"],
    "binance.jsonl": [
        json.dumps({"data": {"e": "bookTicker", "s": "A", "b": "10", "a": "11", "T": MS, "E": 1}})
    ],
    "bitmex.jsonl": [
        json.dumps(
            {"table": "quote", "data": [{"timestamp": US, "symbol": "A", "bidPrice": 10, "askPrice": 11}]}
        )
    ],
    "alpaca.jsonl": [json.dumps([{"T": "q", "S": "A", "bp": 10, "ap": 11, "t": "2024-01-02T12:00:00Z"}])],
    "polygon.jsonl": [json.dumps([{"ev": "Q", "sym": "A", "bp": 10, "ap": 11, "t": MS, "c": 2}])],
    "own.jsonl": [json.dumps({"kind": "quote", "ts": NOON, "symbol": "A", "bid": 10, "ask": 11})],
}


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_vendors_quotes_read_as_they_are_in_the_main_input_and_beside_it(tmp_path, name):
    path, trades = (
        write(tmp_path / name, *DOWNLOADS[name]),
        write(tmp_path / "A.csv", "ts,price,size", f"{NOON},10.5,2"),
    )
    expected = [(NOON, "A", 10.5, None, None), (NOON, "A", "quote", 10, 11)]
    assert read_tape(path) == expected[1:]
    assert read_tape([path, trades]) == read_tape(trades, path) == expected


def test_fxcm_keeps_its_offset_in_summer(tmp_path):
    [quote] = read_tape(write(tmp_path / "forex/fxcm/tick/a/20240702_quote.csv", "25200000,1.1,1.2"))
    assert quote[0] == ns("2024-07-02 12:00")


def test_a_missing_side_stands_or_is_empty_as_its_vendor_means_it(tmp_path):
    lean = write(tmp_path / "a/20240102_quote.csv", "25200000,0,0,110000,3,P,1,0", "25200000,1,1,0,0,P,1,1")
    tardis = write(tmp_path / "b.csv", TARDIS, f"okex,A,{US},{US},1,11,,")
    own = write(tmp_path / "A.csv", "ts,bid,ask", f"{NOON},,11", f"{NOON},0,11")
    assert [[row[3:] for row in read_tape(path)] for path in (lean, tardis, own)] == [
        [(None, 11)],
        [(0, 11)],
        [(None, 11), (0, 11)],
    ]


def write_dbn(path, schema, *records):
    day = SimpleNamespace(start_date=dt.date(2024, 1, 2), end_date=dt.date(2024, 1, 3), symbol="5")
    mappings = [SimpleNamespace(raw_symbol="5", intervals=[day])]
    metadata = dbn.Metadata(
        "GLBX.MDP3", NOON, dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, schema, mappings=mappings
    )
    path.write_bytes(metadata.encode() + b"".join(map(bytes, records)))
    return path


def as_pretty_csv(path):
    with (pretty := path.with_name("pretty.csv")).open("wb") as file:
        transcoder = dbn.Transcoder(file, dbn.Encoding("csv"), dbn.Compression("none"), map_symbols=False)
        transcoder.write(path.read_bytes())
        transcoder.flush()
    return pretty


def test_databentos_top_of_book_gives_trades_and_quotes(tmp_path):
    book, half = dbn.BidAskPair(10**10, 11 * 10**9), dbn.BidAskPair(10**10)
    events = [
        (dbn.Action.ADD, 10**10, book),
        (dbn.Action.TRADE, 11 * 10**9, book),
        (dbn.Action.CLEAR, dbn.UNDEF_PRICE, half),
    ]
    records = [
        dbn.MBP1Msg(1, 5, NOON, price, 2, action, dbn.Side.BID, 0, NOON + 9, levels=top)
        for action, price, top in events
    ]
    path = write_dbn(tmp_path / "a.dbn", dbn.Schema.MBP_1, *records)
    expected = [(NOON, "5", "quote", 10, 11), (NOON, "5", 11, 10, 11), (NOON, "5", "quote", 10, 0)]
    assert read_tape(path) == read_tape(as_pretty_csv(path)) == expected
    tbbo = write_dbn(tmp_path / "b.dbn", dbn.Schema.TBBO, records[1])
    assert read_tape(tbbo) == expected[1:2]
    assert read_tape(None, tbbo) == expected[:1]


def test_databentos_bbo_is_stamped_at_its_intervals_end_and_its_last_sale_is_no_trade(tmp_path):
    book = dbn.BidAskPair(10**10, 11 * 10**9)
    record = dbn.BBOMsg(dbn.RType.BBO_1S, 1, 5, NOON - 10**11, 10**10, 2, dbn.Side.BID, NOON, levels=book)
    path = write_dbn(tmp_path / "a.dbn", dbn.Schema.BBO_1S, record)
    assert read_tape(path) == read_tape(as_pretty_csv(path)) == [(NOON, "5", "quote", 10, 11)]


def test_kibots_trades_carry_their_quote(tmp_path):
    assert read_tape(write(tmp_path / "A.txt", "01/02/2024,07:00:00,10.5,10,11,2")) == [
        (NOON, "A", 10.5, 10, 11)
    ]


def test_a_quote_with_no_time_is_skipped_and_explained(tmp_path):
    spot = {"u": 1, "s": "A", "b": "1", "B": "2", "a": "3", "A": "4"}
    trade = {"ts": NOON, "symbol": "A", "price": 2, "size": 1}
    assert read_messages([spot]).skipped == {"quote_without_time": 1}
    assert (
        "spot book ticker" in read(write(tmp_path / "a.jsonl", json.dumps(spot), json.dumps(trade))).assumed
    )
    assert "no time" in refusal(write(tmp_path / "b.jsonl", json.dumps(spot)))


def test_a_kind_column_marks_quotes_in_every_format_and_block(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    path = write(
        tmp_path / "a.csv",
        MIXED[0],
        *[*MIXED[1:], f"{NOON},A, Trade ,11,1,10,", f"{NOON},A,QUOTE,,,,12"] * 100,
    )
    table = pd.read_csv(path)
    table.to_parquet(tmp_path / "b.parquet")
    table.to_json(tmp_path / "c.jsonl", orient="records", lines=True)
    expected = [("quote", 10, 11), (10.5, None, None), (11, 10, None), ("quote", None, 12)] * 100
    for ticks in (path, table, tmp_path / "b.parquet", tmp_path / "c.jsonl"):
        assert [row[2:] for row in read_tape(ticks)] == expected


def test_bad_rows_among_kinds_say_what_is_wrong_and_a_bad_quote_spares_its_trade(tmp_path):
    bad = [f"{NOON},A,bar,1,1,,", f"{NOON},A,quote,,,x,11", f"{NOON},A,trade,,1,,"]
    found = read(write(tmp_path / "a.csv", *MIXED, *bad, f"{NOON},A,trade,10,1,-,?"))
    assert [reject.reason for reject in found.unread] == [
        "unreadable_kind",
        "unreadable_bid",
        "unreadable_price",
    ]
    assert len(found.rows) == 3 and "'bar' is not one of trade, quote" in found.unread[0].detail


@pytest.mark.parametrize("kinds", [("call", "put"), ("0", "1"), ("trade", "block")])
@pytest.mark.parametrize(("more", "cells"), [("", ""), (",bid,ask", ",1,3")])
def test_a_kind_column_with_another_meaning_changes_nothing(tmp_path, kinds, more, cells):
    path = write(
        tmp_path / "a.csv", f"ts,kind,price,size{more}", *(f"{NOON},{kind},2,1{cells}" for kind in kinds)
    )
    assert read(path).column("price") == [2, 2]


def test_quotes_are_never_dropped_for_the_id_of_a_trade(tmp_path):
    rows = [
        f"{NOON},A,trade,10,1,,,7",
        f"{NOON},A,quote,,,9,11,7",
        f"{NOON},A,quote,,,9,11,7",
        f"{NOON},A,trade,10,1,,,7",
    ]
    found = read(write(tmp_path / "a.csv", f"{MIXED[0]},id", *rows), columns="id=id")
    assert (len(found.rows), found.skipped) == (3, {"duplicate": 1})


def test_trades_followed_by_their_quotes_need_sorting(tmp_path):
    trades = [f"{NOON + n * 10**10},A,,10,1,," for n in range(30)]
    quotes = [f"{NOON + n * 10**9},A,quote,,,9,11" for n in range(300)]
    for rows in ([*trades, *quotes], [*quotes, *trades]):
        path = write(tmp_path / "a.csv", MIXED[0], *rows)
        assert "--sort" in refusal(path)
        assert [row[0] for row in read_tape(path, sort=True)] == sorted(int(row[:19]) for row in rows)


def test_copies_are_found_among_quotes_and_behind_them(tmp_path):
    quotes = [f"{NOON + n},A,quote,,,9,11" for n in range(12)]
    trades = [f"{NOON + 20 + n},A,,10,1,," for n in range(12)]
    mixed, plain = (
        write(tmp_path / "a.csv", MIXED[0], *quotes, *trades),
        write(tmp_path / "b.csv", MIXED[0], *trades),
    )
    assert read_tape([mixed, plain]) == read_tape(mixed)
    copies = [write(tmp_path / name, MIXED[0], *quotes) for name in ("c.csv", "d.csv")]
    assert read_tape(copies) == read_tape(copies[0])


def test_leans_candles_and_factors_are_passed_over_beside_its_ticks(tmp_path):
    write(tmp_path / "equity/usa/tick/a/20240102_trade.csv", "25200000,105000,2,P,1,0")
    write(tmp_path / "equity/usa/tick/a/20240102_quote.csv", "25200000,100000,2,0,0,P,1,0")
    write(tmp_path / "equity/usa/minute/a/20240102_trade.csv", "25200000,10,12,9,11,500")
    write(tmp_path / "equity/usa/factor_files/a.csv", "19980102,0.6,0.5,1")
    expected = [(NOON, "A", 10.5, None, None), (NOON, "A", "quote", 10, None)]
    assert read_tape(tmp_path) == read_tape(tmp_path, tmp_path) == expected
    assert read_tape(None, tmp_path) == expected[1:]
    assert "equity/usa/minute" in read(tmp_path).assumed
    assert "candles" in refusal(tmp_path / "equity/usa/minute")


def test_the_engine_takes_a_quote_with_a_datetime_and_a_frame_of_quotes():
    engine = ft.Engine(
        {"ticks": {"price": "mid", "spike_filter": False}, "bars": {"kind": "tick", "threshold": 1}}
    )
    times = pd.to_datetime([NOON, NOON + 1, NOON + 2], utc=True)
    steps = [
        engine.process(ft.Quote(times[0], "A", 10, 11)),
        engine.process(pd.DataFrame({"ts": times[1:], "symbol": "A", "bid": [9, None], "ask": [None, 10]})),
    ]
    assert [close for step in steps for close in step.bars.close] == [10.5, 10, 9.5]


def test_the_vendors_page_names_every_vendor_of_quotes():
    page = (Path(__file__).parents[3] / "docs" / "vendors.md").read_text(encoding="utf-8")
    section = re.search(r"## Quotes\n(.*?)\n## ", page, re.DOTALL)[1].lower()
    layouts = (*VENDOR_FILES, *VENDOR_MESSAGES)
    assert [one.title for one in layouts if one.has_bid_or_ask and one.source not in section] == []
