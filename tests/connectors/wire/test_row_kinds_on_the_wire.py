"""Clock rows, adjustments and breaks in single messages and frames."""

import json

import numpy as np
import pandas as pd
import pytest

from firsttouch.connectors.sources import ReadOptions, table_to_batch
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.ticks import COLUMNS, Place
from support.tapes import START

MESSAGES = [
    {"ts": START, "symbol": "A", "price": 100.0, "size": 1.0, "candle_open": 99.0},
    {"ts": START + 1, "kind": "clock"},
    {"ts": START + 2, "symbol": "A", "kind": "clock"},
    {"ts": START + 3, "symbol": "A", "kind": "adjustment", "ratio": 0.5},
    {"ts": START + 4, "symbol": "A", "kind": "break"},
    {"ts": START + 5, "symbol": "A", "kind": "quote", "bid": 49.0},
]


def decoded(messages, reader=None):
    values = [json.dumps(one).encode() if isinstance(one, dict) else one for one in messages]
    return [one.batch for one in Decoder(reader, ReadOptions()).decode(values, lambda n: Place(offset=n))]


def rows(batches):
    return [
        repr([batch.symbols[code], *(batch.column(name)[row] for name in COLUMNS)])
        for batch in batches
        for row, code in enumerate(batch.symbol_codes())
    ]


def test_every_form_gives_the_rows_of_the_table():
    batch, reader = table_to_batch(pd.DataFrame(MESSAGES)), MessageReader(ReadOptions())
    assert list(map(json.loads, encode_ticks(batch, "json"))) == MESSAGES
    alone = [encode_frame(batch.take(np.array([row]))) for row in range(len(batch))]
    for messages in (MESSAGES, encode_ticks(batch, "msgpack"), [encode_frame(batch)], alone):
        assert rows(decoded(messages)) == rows([batch])
    assert rows(decoded([one | {"note": 1} for one in MESSAGES], reader)) == rows([batch])
    for clock in (
        {"ts": [START + 1]},
        {"ts": START + 1, "symbol": None},
        {"ts": "2024-01-02T00:00:00.000000001Z"},
    ):
        assert rows(decoded([clock | {"kind": "clock"}], reader)) == rows([batch])[1:2]


@pytest.mark.parametrize(
    ("message", "reason", "cause"),
    [
        ({"ts": START, "kind": "adjustment", "ratio": 2}, "missing_field", "no symbol"),
        ({"ts": START, "symbol": "A", "kind": "adjustment"}, "missing_field", "ratio"),
        ({"ts": START, "price": 1, "size": 1}, "missing_field", "no symbol"),
        ({"ts": [START], "price": [1], "size": [1]}, "bad_frame", "needs a `symbol`"),
        ({"ts": [START], "symbol": "A", "kind": "adjustment"}, "bad_frame", "needs a `ratio`"),
    ],
)
def test_an_incomplete_row_is_rejected(message, reason, cause):
    [batch] = decoded([message], MessageReader(ReadOptions()))
    assert not len(batch) and batch.unread[0].reason == reason and cause in batch.unread[0].detail
