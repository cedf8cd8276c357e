import json
import random
from itertools import pairwise
from pathlib import Path

import msgpack
import numpy as np
import pytest

from firsttouch.connectors.sources import ReadOptions, TradeIds, open_ticks
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.duplicates.trade_ids import WINDOW
from firsttouch.connectors.sources.limits import MAX_MESSAGE_BYTES, MAX_NESTING, MAX_RECORDS
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.engine.errors import SnapshotError
from support.sources import Row, binance_trade, collect, ns, read, read_messages, write

STATE_1 = Path(__file__).parents[2] / "fixtures" / "readers" / "message_reader_1.msgpack"
START = ns("2024-01-01")
OWN = {"ts": START, "symbol": "A", "price": 10.5, "size": 2}

NOT_TRADES = [
    None,
    b"pong",
    [],
    {"result": None, "id": 1},
    {"stream": "a@depth", "data": {"e": "depthUpdate", "s": "A", "b": [], "a": []}},
    {"e": "24hrTicker", "E": 1704067200000, "s": "A", "p": "1", "q": "2"},
    {"type": "heartbeat", "sequence": 9, "product_id": "A", "time": "2024-01-01T00:00:00Z"},
    {
        "type": "open",
        "sequence": 9,
        "product_id": "A",
        "time": "2024-01-01T00:00:00Z",
        "price": "1",
        "size": "1",
    },
    {"info": "Welcome", "timestamp": "2024-01-01T00:00:00Z"},
    {
        "table": "orderBookL2",
        "data": [{"symbol": "A", "timestamp": "2024-01-01T00:00:00Z", "price": 1, "size": 1}],
    },
    {"channel": "book", "data": [OWN]},
    [{"ev": "status", "message": "authenticated"}],
    [{"T": "x", "S": "A", "i": 1, "p": 1, "s": 1, "t": "2024-01-01T00:00:00Z"}],
]


def test_heartbeats_and_other_non_trades_are_counted_and_skipped():
    found = read_messages(NOT_TRADES)
    assert (found.rows, found.unread, found.skipped) == ([], [], {"not_a_trade": len(NOT_TRADES)})


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'{"e":"trade"', "unreadable_message"),
        (b"\xc1", "unreadable_message"),
        (b"7", "unknown_layout"),
        ({"x": 1, "y": 2}, "unknown_layout"),
        ({"e": "trade", "s": "A", "T": 1704067200000}, "missing_field"),
        ({"ts": START, "symbol": "A", "size": 1}, "missing_field"),
        ({"ts": START, "price": 1, "size": 1}, "missing_field"),
        (binance_trade(9, p="dear"), "unreadable_price"),
        (binance_trade(9, q=None), "unreadable_size"),
        (binance_trade(9, p=True), "unreadable_price"),
        (binance_trade(9, s=["A"]), "unreadable_symbol"),
        (OWN | {"ts": "01/02/2024 10:00"}, "unreadable_time"),
        pytest.param(b"[" * (MAX_NESTING + 1) + b"]" * (MAX_NESTING + 1), "too_deep", id="deep JSON"),
        pytest.param(b"\x91" * 100_000 + b"\x90", "too_deep", id="deep msgpack"),
        pytest.param(b" " * (MAX_MESSAGE_BYTES + 1), "too_large", id="long"),
        pytest.param(b"[" + b"{}," * MAX_RECORDS + b"{}]", "too_large", id="many records"),
    ],
)
def test_a_bad_message_is_rejected_with_its_place_and_bytes_and_spares_its_neighbours(message, reason):
    found = read_messages([binance_trade(1), message, binance_trade(2)])
    assert [place.offset for place in found.places] == [0, 2]
    [reject] = found.unread
    assert (reject.reason, reject.place.offset) == (reason, 1)
    assert reject.payload and (
        message if isinstance(message, bytes) else json.dumps(message).encode()
    ).startswith(reject.payload)


def test_brackets_inside_text_are_not_nesting():
    assert len(read_messages([OWN | {"note": '\\"' + "[" * 500}]).rows) == 1


def test_other_messages_are_read_through_options():
    nested = {"at": "2024-01-01 01:00:00", "fill": {"px": 1050, "n": 2}, "who": "S"}
    options = {
        "columns": "ts=at,price=fill.px,size=fill.n,side=who",
        "tz": "Europe/Paris",
        "price_scale": 0.01,
    }
    assert (
        read_messages([nested, msgpack.packb(nested)], symbol="A", **options).rows
        == [Row(START, "A", 10.5, 2, -1)] * 2
    )
    listed = read_messages([[["A", 10.5, 2, START / 10**9]]], columns="symbol=1,price=2,size=3,ts=4")
    assert listed.rows == [Row(START, "A", 10.5, 2)]


def test_fractions_of_a_second_are_kept_to_the_nanosecond():
    message = b'{"timestamp":1704067200.123456789,"symbol":"A","price":1,"size":1}'
    assert read_messages([message]).column("ts") == [START + 123456789]


def test_a_recorded_line_without_the_symbol_that_the_others_have_is_rejected(tmp_path):
    unnamed = json.dumps({"ts": START, "price": 1, "size": 1})
    found = read(write(tmp_path / "a.jsonl", json.dumps(OWN), "", unnamed, json.dumps(OWN)))
    assert len(found.rows) == 2 and [(r.place.line, r.raw) for r in found.unread] == [(3, unnamed)]
    assert read(write(tmp_path / "B.jsonl", unnamed)).column("symbol") == ["B"]


@pytest.mark.parametrize("tz", [None, "America/New_York"])
def test_splits_and_restarts_change_nothing(tz):
    chance = random.Random(0)
    makers = [
        lambda n: binance_trade(chance.randrange(60), s=chance.choice("AB")),
        lambda n: [binance_trade(100 + n), binance_trade(200 + n, p="?")],
        lambda n: (
            OWN
            | {"ts": chance.choice([n, START // 10**6 + n, "1e3"]), "price": chance.choice([1, "2,5", " 3"])}
        ),
        lambda n: OWN | {"ts": f"2024-11-03 01:{n // 2 % 60:02}:00"},
        lambda n: {"time": f"2024-11-03 01:{n // 2 % 60:02}:00", "sym": "B", "px": 1, "qty": 1},
        lambda n: chance.choice(NOT_TRADES),
    ]
    messages = [chance.choice(makers)(number) for number in range(240)]
    whole = read_messages(messages, tz=tz)
    assert whole.skipped["duplicate"] and whole.unread
    assert [place.offset for place in whole.places] == sorted(place.offset for place in whole.places)

    options = ReadOptions.of(tz=tz)
    for cuts in (range(241), [0, *sorted(chance.sample(range(240), 9)), 240]):
        reader, rows, unread = MessageReader(options), [], []
        for start, stop in pairwise(cuts):
            reader = MessageReader.from_state(msgpack.unpackb(msgpack.packb(reader.to_state())), options)
            part = read_messages(messages[start:stop], reader)
            rows += part.rows
            unread += [reject.detail for reject in part.unread]
        assert (rows, unread) == (whole.rows, [reject.detail for reject in whole.unread])


def test_a_trade_sent_again_is_dropped_by_its_id_in_any_order_and_for_each_symbol():
    sent = [binance_trade(number) for number in (5, 0, 9, 0, 5)] + [binance_trade(5, s="B")]
    found = read_messages(sent)
    assert ([place.offset for place in found.places], found.skipped) == ([0, 1, 2, 5], {"duplicate": 2})


def test_identical_trades_with_no_id_or_from_two_exchanges_are_all_real():
    polygon = {"ev": "T", "sym": "A", "i": "1", "p": 1, "s": 1, "t": START // 10**6}
    sent = [OWN, OWN, OWN | {"id": None}, OWN | {"id": None}, polygon | {"x": 1}, polygon | {"x": 2}]
    assert len(read_messages(sent).rows) == 6
    assert len(read_messages([polygon, polygon]).rows) == 1


@pytest.mark.parametrize(
    ("ids", "seconds", "kept"),
    [
        (["a", "b", "a", "", ""], [0, 1, 0, 2, 2], 4),
        ([1, 2, 1, 2], [0, 1, 86_400, 86_401], 4),
        ([7] * 6, range(6), 6),
        (["3.8E+09", "3.8E+09"], [0, 0], 2),
    ],
    ids=["sent twice", "counted anew each day", "an instrument's id", "rounded by a spreadsheet"],
)
def test_a_files_id_column_drops_only_what_is_surely_a_repeat(tmp_path, ids, seconds, kept):
    lines = [f"{START + second * 10**9},1,1,{id}" for id, second in zip(ids, seconds, strict=True)]
    assert len(read(write(tmp_path / "a.csv", "ts,price,size,id", *lines)).rows) == kept


def test_overlapping_downloads_count_once_in_one_run_or_across_two(tmp_path):
    paths = [
        write(tmp_path / f"{name}.jsonl", *(json.dumps(binance_trade(number)) for number in numbers))
        for name, numbers in (("a", range(60)), ("b", range(40, 100)))
    ]
    together = read(paths).rows
    first = open_ticks(paths[0])
    apart = (
        collect(first).rows
        + collect(
            open_ticks(paths[1], carried=Carried(TradeIds.from_state(first.carried.trade_ids.to_state())))
        ).rows
    )
    assert len(together) == 100 and apart == together


def test_the_window_of_ids_is_exactly_as_stated_and_bounded():
    random = np.random.default_rng(0)
    keys, codes = random.integers(1, 3 * WINDOW, 150_000).astype(np.uint64), random.integers(0, 2, 150_000)
    windows, expected = [{}, {}], []
    for row, (key, window) in enumerate(zip(keys.tolist(), (windows[code] for code in codes), strict=True)):
        count = window.setdefault("count", 0)
        if count - window.get(key, -WINDOW - 1) > WINDOW:
            window[key], window["count"] = count, count + 1
            expected.append(row)

    columns = {"ts": np.zeros(len(keys), np.int64), "price": np.ones(len(keys)), "size": np.ones(len(keys))}
    trades = SourceBatch(["A", "B"], codes, columns, lambda row: row, id_hashes=keys)
    ids, kept = TradeIds(), []
    for start, stop in pairwise([0, 1, 5, 40, 999, 33_000, 33_001, 90_000, len(keys)]):
        new = ids.drop_repeats(trades.part(start, stop))
        kept += map(new.place, range(len(new)))
        ids = TradeIds.from_state(ids.to_state()) if start % 2 else ids
    assert kept == expected
    assert {len(stored) for stored in ids.to_state()["symbols"].values()} == {8 * WINDOW}


def test_state_of_the_first_version_still_knows_its_trades():
    reader = MessageReader.from_state(msgpack.unpackb(STATE_1.read_bytes()), ReadOptions())
    found = read_messages(
        [binance_trade(7), OWN | {"trade_id": "a-1", "exchange": "X"}, binance_trade(8)], reader
    )
    assert [place.offset for place in found.places] == [2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format 2, from a later release"),
        ({"trade_ids": {"version": 2}}, "format 2, from a later release"),
        ({"trade_ids": {"version": 1, "symbols": {"A": b"123"}}}, "damaged"),
        ({"last_local_time": "noon"}, "damaged"),
    ],
)
def test_later_or_damaged_state_is_refused_by_name(change, message):
    with pytest.raises(SnapshotError, match=message):
        MessageReader.from_state(MessageReader(ReadOptions()).to_state() | change, ReadOptions())
