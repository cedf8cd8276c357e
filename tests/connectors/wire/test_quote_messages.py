"""Quotes, and trades that carry one, as single messages and as frames."""

import json
from pathlib import Path

import msgpack
import pandas as pd
import pytest

from firsttouch.connectors.sources import ReadOptions, table_to_batch
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.ticks import Place
from support.sources import tape_of

FIXTURES = Path(__file__).parents[2] / "fixtures" / "live"
NOW = 1_700_000_000_123_456_789
ROWS = [
    {"ts": NOW, "symbol": "A", "kind": "quote", "bid": 10.0, "ask": 11.0},
    {"ts": NOW, "symbol": "A", "price": 10.5, "size": 3.0},
    {"ts": NOW, "symbol": "B", "kind": "trade", "price": 5.0, "size": 1.0, "ask": 6.0},
    {"ts": NOW, "symbol": "B", "kind": "quote", "bid": 0.0},
]
TAPE = [
    (NOW, "A", "quote", 10, 11),
    (NOW, "A", 10.5, None, None),
    (NOW, "B", 5, None, 6),
    (NOW, "B", "quote", 0, None),
]
FRAME = {
    key: [row.get(key) for row in ROWS] for key in ("ts", "symbol", "kind", "price", "size", "bid", "ask")
}


def as_json(value):
    return json.dumps(value).encode()


def decoded(messages, *, fast=True, **options):
    """With `fast` there is no reader to fall back on."""
    options = ReadOptions.of(**options)
    decoder = Decoder(None if fast else MessageReader(options), options)
    return [one.batch for one in decoder.decode(messages, lambda number: Place(offset=number))]


@pytest.mark.parametrize("pack", [msgpack.packb, as_json])
def test_every_form_gives_the_same_rows(pack):
    singles = list(map(pack, ROWS))
    assert tape_of(decoded(singles)) == tape_of(decoded([pack(FRAME)])) == TAPE
    assert tape_of(decoded([*singles, pack(FRAME), *singles])) == TAPE * 3
    assert tape_of(decoded([pack(row | {"venue": "X"}) for row in ROWS], fast=False)) == TAPE
    only_quotes = {"ts": [NOW], "symbol": "A", "kind": "quote", "bid": [10], "ask": [11]}
    assert tape_of(decoded([pack(only_quotes), pack(ROWS[0] | {"price": 1, "size": 1})])) == TAPE[:1] * 2


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(1, 3)])
def test_what_publish_encodes_decodes_to_the_same_rows(rows):
    batch = table_to_batch(pd.DataFrame(ROWS)[rows])
    for messages in ([encode_frame(batch)], encode_ticks(batch, "msgpack"), encode_ticks(batch, "json")):
        assert tape_of(decoded(messages)) == TAPE[rows]


def test_a_trade_among_quotes_is_encoded_as_it_is_without_them():
    batch, plain = table_to_batch(pd.DataFrame(ROWS)), table_to_batch(pd.DataFrame(ROWS[1:2]))
    assert encode_ticks(batch, "msgpack")[1] == msgpack.packb(ROWS[1])
    assert json.loads(encode_ticks(batch, "json")[0]) == ROWS[0]
    assert encode_frame(batch.take([1])) == encode_frame(plain)


@pytest.mark.parametrize(
    ("message", "reason", "words"),
    [
        (ROWS[1] | {"kind": "swap"}, "unknown_kind", "'swap' is not one of trade, quote"),
        ({"ts": NOW, "symbol": "A", "kind": "book", "close": 1}, "unknown_kind", "'book'"),
        (FRAME | {"kind": ["quote", None, "swap", None]}, "unknown_kind", "'swap'"),
        (FRAME | {"kind": b"\x00\x01\x07\x00"}, "unknown_kind", "7"),
        (FRAME | {"kind": ["quote"]}, "bad_frame", "1 values for 4"),
        (FRAME | {"kind": None}, "bad_frame", "needs a `price`"),
        (FRAME | {"size": None}, "bad_frame", "needs a `size`"),
        (ROWS[0] | {"kind": "trade"}, "unreadable_kind", "needs a price"),
        ({"symbol": "A", "kind": "quote", "bid": 1}, "missing_field", "no time"),
    ],
)
def test_a_bad_message_says_why(message, reason, words):
    [reject] = [one for batch in decoded([msgpack.packb(message)], fast=False) for one in batch.unread]
    assert reject.reason == reason and words in reject.detail


def test_a_producers_own_kind_can_be_ignored():
    assert (
        tape_of(decoded([as_json(ROWS[1] | {"kind": "spot"})], fast=False, columns="kind=none")) == TAPE[1:2]
    )


def test_stored_messages_with_quotes_are_read():
    assert tape_of(decoded(msgpack.unpackb((FIXTURES / "quotes-1.msgpack").read_bytes()))) == TAPE * 3
