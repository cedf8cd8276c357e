"""Reads ticks into plain lists, for the tests of the readers."""

import json
from collections import Counter
from typing import NamedTuple

import pandas as pd
import pytest

from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import Place


class Row(NamedTuple):
    ts: int
    symbol: str
    price: float
    size: float
    side: int = 0


class Read(NamedTuple):
    rows: list
    places: list
    unread: list
    skipped: dict
    assumed: str = ""

    def column(self, name):
        return [getattr(row, name) for row in self.rows]


def ns(text):
    return pd.Timestamp(text).as_unit("ns").value


def collect(batches):
    rows, places, unread, skipped = [], [], [], Counter()
    for batch in batches:
        symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
        sides = batch.column("side").tolist()
        rows += map(Row, batch.ts.tolist(), symbols, batch.price.tolist(), batch.size.tolist(), sides)
        places += map(batch.place, range(len(batch)))
        unread += batch.unread
        skipped.update(batch.skipped)
    return Read(rows, places, unread, dict(skipped))


def read(ticks, config=None, **options):
    stream = open_ticks(ticks, ReadOptions.of(**options), config)
    return collect(stream)._replace(assumed=" ".join(stream.assumptions))


def refusal(ticks, config=None, **options):
    with pytest.raises(InputError) as caught:
        read(ticks, config, **options)
    return str(caught.value)


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def read_messages(messages, reader=None, config=None, **options):
    values = [json.dumps(one).encode() if isinstance(one, dict | list) else one for one in messages]
    reader = reader or MessageReader(ReadOptions.of(**options), config)
    return collect([reader.read(values, lambda index: Place(offset=index))])


def binance_trade(number, **changes):
    trade = {"e": "trade", "E": 1, "s": "AAAUSDT", "t": number, "p": "10.5", "q": "2", "m": False, "M": True}
    return trade | {"T": 1_704_067_200_000 + number} | changes


def small_blocks(monkeypatch):
    """Makes a short file span many batches."""
    monkeypatch.setattr("firsttouch.connectors.sources.formats.detect.FIRST_BLOCK_BYTES", 2048)
    monkeypatch.setattr("firsttouch.connectors.sources.formats.detect.PEEK_ROWS", 0)
    monkeypatch.setattr("firsttouch.connectors.sources.inputs._CHUNK_ROWS", 64)
    monkeypatch.setattr("firsttouch.connectors.sources.inputs._SMALLEST_CHUNK", 16)
    monkeypatch.setattr("firsttouch.connectors.sources.ordering.interleave._LOOKED_AT", 50)


def tape_of(batches):
    """Each trade as (ts, symbol, price, bid, ask), with "quote" for a quote's price and None for NaN."""
    rows = []
    for batch in batches:
        symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
        kinds, prices, bids, asks = (
            [None if value != value else value for value in batch.column(name).tolist()]
            for name in ("kind", "price", "bid", "ask")
        )
        prices = [
            "quote" if kind and price is None else price for kind, price in zip(kinds, prices, strict=True)
        ]
        rows += zip(batch.ts.tolist(), symbols, prices, bids, asks, strict=True)
    return rows


def read_tape(ticks, quotes=None, **options):
    return tape_of(open_ticks(ticks, ReadOptions.of(**options), quotes=quotes))
