"""NautilusTrader's catalog, whose numbers are fixed-point bytes and whose symbol is in the metadata."""

import numpy as np
import pyarrow as pa

from firsttouch.connectors.sources.cells.arrays import to_numpy

_PRICES = ("price", "bid_price", "ask_price", "open", "high", "low", "close")
_SIZES = ("size", "volume")


def is_nautilus(schema: pa.Schema) -> bool:
    """Whether it holds trades, quotes or bars. Changes to an order book have prices and sizes too."""
    has_ticks = not {"aggressor_side", "bid_price", "close"}.isdisjoint(schema.names)
    return has_ticks and {b"instrument_id", b"price_precision"} <= set(schema.metadata or ())


def in_common_names(batch: pa.RecordBatch, metadata: dict[bytes, bytes]) -> pa.RecordBatch:
    symbol = pa.array([metadata[b"instrument_id"].decode()])
    columns = {"symbol": pa.DictionaryArray.from_arrays(np.zeros(len(batch), np.int8), symbol)}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if name in (*_PRICES, *_SIZES):
            digits = metadata.get(b"price_precision" if name in _PRICES else b"size_precision", b"")
            cells = _numbers(cells, int(digits) if digits.isdigit() else 16)
        elif name == "aggressor_side":
            cells = pa.array(np.select([to_numpy(cells) == 1, to_numpy(cells) == 2], [1, -1]))
        columns[name] = cells
    if "close" in columns and "ts_event" in columns:
        # Its bars are stamped at their close.
        columns["end"] = columns["ts_event"]
    return pa.record_batch(columns)


def _numbers(cells: pa.Array, digits: int) -> pa.Array:
    """Eight bytes count billionths, and sixteen count 10**-16."""
    if cells.type == pa.binary(16):
        values = to_numpy(cells.view(pa.decimal128(38, 16)).cast(pa.float64()))
    elif cells.type in (pa.binary(8), pa.int64(), pa.uint64()):
        values = to_numpy(cells.view(pa.int64())) / 1e9
    else:
        return cells
    return pa.array(values.round(min(digits, 16)))
