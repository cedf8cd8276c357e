"""The output tables' columns and types."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from firsttouch.engine.ticks import Place, Reject

if TYPE_CHECKING:
    import pandas as pd

STREAMED_TABLES = ("bars", "signals", "labels", "rejects", "positions")
TABLES = ("bars", "signals", "labels", "open", "rejects", "positions")
SIGNAL_TEXTS = ("event_id", "model")
"""A signal's columns that are text of its own."""

TIME = pa.timestamp("ns", "UTC")


def _fields(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_BARS = [
    ("symbol", pa.string()),
    *_fields(pa.int64(), "start_seq end_seq"),
    *_fields(TIME, "start_ts ts"),
    *_fields(pa.float64(), "open high low close volume dollar_volume vwap"),
    ("ticks", pa.int64()),
    *_fields(pa.float64(), "buy_volume threshold volatility adjustment"),
]
_SIGNALS = [
    *_fields(pa.string(), "id symbol"),
    ("event_ts", TIME),
    ("event_id", pa.string()),
    ("entry_seq", pa.int64()),
    ("entry_ts", TIME),
    ("entry_price", pa.float64()),
    ("signal_ts", TIME),
    ("side", pa.int64()),
    *_fields(
        pa.float64(), "target profit_price stop_price spread adjustment score probability bet_size base_rate"
    ),
    *_fields(pa.bool_(), "trusted volatile"),
    ("model", pa.string()),
]
_EXITS = [
    ("exit_seq", pa.int64()),
    ("exit_ts", TIME),
    ("exit_price", pa.float64()),
    ("resolved_ts", TIME),
    ("barrier", pa.string()),
    ("ambiguous", pa.bool_()),
    ("ret", pa.float64()),
    *_fields(pa.int64(), "label meta_label"),
    ("uniqueness", pa.float64()),
    ("exit_order_ts", TIME),
    *_fields(pa.float64(), "entry_fill exit_fill entry_spread exit_spread"),
    ("fill_kind", pa.string()),
    *_fields(pa.float64(), "cost net_ret exit_adjustment"),
]
_POSITIONS = [("symbol", pa.string()), ("ts", TIME), ("position", pa.float64())]
REJECTS = pa.schema(
    [
        ("symbol", pa.string()),
        ("seq", pa.int64()),
        *_fields(pa.string(), "reason detail file"),
        *_fields(pa.int64(), "line partition offset"),
        ("ts", TIME),
        *_fields(pa.float64(), "price size"),
        ("side", pa.int64()),
        *_fields(pa.float64(), "bid ask ratio"),
        ("event_ts", TIME),
        ("event_id", pa.string()),
        ("raw", pa.string()),
        ("payload", pa.binary()),
    ]
)


def schemas(feature_names: Sequence[str]) -> dict[str, pa.Schema]:
    """Each table's schema. Features come last, as `f_` columns."""
    features = [(f"f_{name}", pa.float64()) for name in feature_names]
    signals = pa.schema(_SIGNALS + features)
    return {
        "bars": pa.schema(_BARS),
        "signals": signals,
        "labels": pa.schema(_SIGNALS + _EXITS + features),
        "open": signals,
        "rejects": REJECTS,
        "positions": pa.schema(_POSITIONS),
    }


def rejects_table(rejects: Sequence[Reject]) -> pa.Table:
    columns = {
        name: [getattr(reject.place if name in Place._fields else reject, name) for reject in rejects]
        for name in REJECTS.names
    }
    return pa.table(columns, schema=REJECTS)


def to_frame(table: pa.Table) -> "pd.DataFrame":
    import pandas as pd

    # A reject's seq, line or offset may be unknown, and must not turn its column into floats.
    nullable = {pa.int64(): pd.Int64Dtype()} if "reason" in table.schema.names else {}
    return cast("pd.DataFrame", table.to_pandas(types_mapper=nullable.get, use_threads=False))


def to_rows(table: pa.Table) -> list[dict[str, Any]]:
    """Rows of plain values, with times as integer nanoseconds."""
    columns = [
        (column.cast(pa.int64()) if column.type == TIME else column).to_pylist() for column in table.columns
    ]
    names = table.schema.names
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
