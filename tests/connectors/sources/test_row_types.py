"""Rows that are not trades, --where, and trades inside envelopes."""

import json

import pandas as pd
import pytest

from firsttouch.connectors.sources import ReadOptions, table_to_batch
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.ticks import nowhere
from support.advice import replayed
from support.sources import ns, read, read_messages, read_tape, refusal, tape_of, write

START = ns("2024-05-06 14:00")
MS = START // 10**6


def test_a_types_words_mark_quotes_and_cancelled_trades(tmp_path):
    types = ("QUOTE BID NB", "TRADE NB", "QUOTE ASK", "TRADE CANCELLED", "BestBid", "limit")
    rows = (f"20240506,14:00:00,{kind},{price},5" for price, kind in enumerate(types, 1))
    path = write(tmp_path / "a.csv", "Date,Timestamp,EventType,Price,Quantity", *rows)
    quotes = [("quote", 1, None), ("quote", None, 3), ("quote", 5, None)]
    expected = [quotes[0], (2, None, None), *quotes[1:], (6, None, None)]
    assert [row[2:] for row in read_tape(path)] == expected
    assert [row[2:] for row in read_tape(None, quotes=path)] == quotes
    table = pd.read_csv(path)
    assert [row[2:] for row in tape_of(table_to_batch(table[n : n + 1]) for n in range(6))] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["time,bid,ask,last,volume,time_msc,flags", f"1,8,10,9,2,{MS + 5},24", f"1,7,10,9,2,{MS + 6},2"],
        [
            "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>",
            "2024.05.06\t14:00:00.005\t8\t10\t9\t2\t24",
            "2024.05.06\t14:00:00.006\t7\t10\t\t\t6",
        ],
        ["time,bid,ask,price,size", f"{MS + 5},8,10,9,2", f"{MS + 6},7,10,,"],
    ],
)
def test_a_row_without_a_new_trade_is_a_quote(tmp_path, lines):
    found = read_tape(write(tmp_path / "a.csv", *lines))
    assert found == [(START + 5 * 10**6, "a", 9, 8, 10), (START + 6 * 10**6, "a", "quote", 7, 10)]


def test_only_lobsters_executions_are_trades_by_its_name_or_by_a_filter(tmp_path):
    rows = [f"36000.0,{kind},7,{kind},95000,1" for kind in range(1, 8)]
    named = read(write(tmp_path / "AB_2024-05-06_34200000_57600000_message_5.csv", *rows))
    assert named.rows == [(START, "AB", 9.5, 4, -1), (START, "AB", 9.5, 5, -1)]
    options = ("--columns", "ts=1,size=4,price=5", "--time-unit", "s", "--date", "2024-05-06")
    found = replayed(write(tmp_path / "a.csv", *rows), *options, "--where", "2=4,5")
    assert (found.column("size"), found.skipped) == ([4, 5], {"filtered": 5})


def test_corrections_are_skipped_in_any_table(tmp_path):
    cells = (("", 0), ("", 8), ("", 1), ("", 10), ("M", 0))
    rows = (f"{START},{condition},{size},9,{code}" for size, (condition, code) in enumerate(cells, 1))
    path = write(tmp_path / "a.csv", "DT,COND,SIZE,PRICE,CORR", *rows)
    assert read(path).column("size") == [1, 3]
    assert read(path, keep_flagged=True).column("size") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("where", "sizes"),
    [
        ("code_no=4,5", [1, 2]),
        ({"code_no": [4, 6]}, [1, 3]),
        (["code_no!=4", "desk= ab*"], [2]),
        ("desk=", [3]),
    ],
)
def test_where_filters_tables_and_messages_alike(where, sizes):
    ticks = pd.DataFrame(
        {
            "ts": START,
            "symbol": "A",
            "price": 9,
            "size": [1, 2, 3],
            "code_no": [4.0, 5, 6],
            "desk": ["AB", "ABC", ""],
        }
    )
    assert read(ticks, where=where).column("size") == sizes
    assert read_messages(ticks.to_dict("records"), where=where).column("size") == sizes


def test_where_applies_to_our_own_messages_and_to_those_without_its_key():
    tick = {"ts": START, "symbol": "A", "price": 9.0, "size": 1.0}
    options = ReadOptions.of(where="symbol=B")
    [decoded] = Decoder(MessageReader(options), options).decode([json.dumps(tick).encode()], nowhere)
    assert decoded.batch.skipped == {"filtered": 1}
    assert read_messages([tick], where="desk=x").skipped == {"filtered": 1}
    assert len(read_messages([tick], where="desk!=x").rows) == 1


def test_a_state_remembers_the_filter(tmp_path):
    for day, more in enumerate([("--where", "size=1,2"), ()]):
        rows = (f"{START + day * 10**14 + size},A,9,{size}" for size in (1, 2, 3))
        path = write(tmp_path / "a.csv", "ts,symbol,price,size", *rows)
        assert replayed(path, "--state", tmp_path / "state", *more).column("size") == [1, 2]


def test_a_filter_that_is_wrong_says_why(tmp_path):
    path = write(tmp_path / "a.csv", "ts,price,size", f"{START},9,1")
    assert "--where desk=x: no such column" in refusal(path, where="desk=x")
    assert "no trade is left" in refusal(path, where="size=2")
    with pytest.raises(ConfigError, match="COLUMN=VALUE"):
        ReadOptions.of(where="desk")


TRADE = {"time": MS, "price": "9", "size": "2"}
DERIBIT = {
    "timestamp": MS,
    "price": 9,
    "amount": 2,
    "direction": "buy",
    "instrument_name": "A",
    "trade_id": 1,
}
DATABENTO = {"action": "T", "side": "B", "price": "9000000000", "size": 2, "symbol": "A"}


@pytest.mark.parametrize(
    "message",
    [
        {
            "channel": "market_trades",
            "events": [{"trades": [TRADE | {"trade_id": "1", "product_id": "A", "side": "SELL"}]}],
        },
        {"method": "subscription", "params": {"channel": "trades.A.raw", "data": [DERIBIT]}},
        {"error": [], "result": {"A": [["9", "2", MS / 1000, "b", "m", "", 1]], "last": "1"}},
        {"retCode": 0, "result": {"list": [TRADE | {"symbol": "A", "side": "Buy"}]}},
        {"symbol": "A", "body": {"prints": [TRADE | {"side": "buy"}]}},
        {"hd": {"ts_event": str(START), "instrument_id": 3}} | DATABENTO,
    ],
)
def test_trades_are_found_inside_an_envelope(tmp_path, message):
    path = write(tmp_path / "a.json", json.dumps(message, indent=1))
    assert read(path).rows == read_messages([message]).rows == [(START, "A", 9, 2, 1)]


def test_a_book_inside_an_envelope_is_no_trade_and_a_broken_trade_is_rejected():
    level = TRADE | {"symbol": "A"}
    books = [
        {"result": {"bids": [level]}},
        {"method": "x", "params": {"channel": "book.A", "levels": [level]}},
    ]
    assert read_messages(books).skipped == {"not_a_trade": 2}
    broken = {"channel": "market_trades", "events": [{"trades": [{"price": "9"}]}]}
    assert [one.reason for one in read_messages([broken]).unread] == ["missing_field"]


def test_columns_that_are_meant_for_us_and_ignored_are_named():
    ticks = pd.DataFrame({"ts": [START], "price": 9, "size": 1, "primary_side": 1, "ratio": 2, "bid": 8})
    assumed = read(ticks, Config.model_validate({"fills": {"kind": "print"}})).assumed
    assert all(
        words in assumed for words in ("primary_side is ignored", "'ratio' was ignored", "fill no bet")
    )
    external = Config.model_validate({"primary": {"kind": "external"}})
    assert "ignored" not in read(ticks.drop(columns="ratio"), external).assumed
