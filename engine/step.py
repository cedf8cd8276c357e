"""What some ticks completed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine import tables
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS
from firsttouch.engine.operators.record import Records, concatenate
from firsttouch.engine.operators.signals import SIGNAL
from firsttouch.engine.ticks import Reject

if TYPE_CHECKING:
    import pandas as pd

# Columns that are no field of their record itself, with the path to the field that holds them.
_PATHS = {
    **{name: (part, name) for part in ("ending", "outcome") for name in SIGNAL.dtype[part].names or ()},
    "event_ts": ("event", "ts"),
    "entry_fill": ("entry_order", "price"),
    "entry_spread": ("entry_order", "spread"),
    "exit_fill": ("exit_order", "price"),
    "exit_spread": ("exit_order", "spread"),
    "exit_order_ts": ("exit_order", "leaves_ts"),
}
_WORDS = {"barrier": BARRIERS, "fill_kind": FILL_KINDS}


class OutputRecords(NamedTuple):
    """Rows of one table as the loop left them."""

    table: str
    input_rows: NDArray[np.int64]
    symbols: NDArray[np.object_]
    records: Records
    features: NDArray[np.float64] | None = None
    texts: Mapping[str, NDArray[np.object_]] = MappingProxyType({})


class Step:
    """The rows that one `process` call completed. Tables are built on first use."""

    def __init__(
        self,
        schemas: Mapping[str, pa.Schema],
        rows: Sequence[OutputRecords] = (),
        rejects: Sequence[tuple[int, Reject]] = (),
    ) -> None:
        self._schemas = schemas
        self._rows = rows
        self._rejects = rejects

    @classmethod
    def join(cls, steps: Iterable["Step"]) -> "Step":
        """One step from one or more of the same config."""
        steps = list(steps)
        rows = [piece for step in steps for piece in step._rows]
        return cls(steps[0]._schemas, rows, [reject for step in steps for reject in step._rejects])

    def __repr__(self) -> str:
        return f"Step({', '.join(f'{name}={self.count(name)}' for name in tables.STREAMED_TABLES)})"

    def count(self, name: str) -> int:
        if name == "rejects":
            return len(self._rejects)
        return sum(len(piece.input_rows) for piece in self._rows if piece.table == name)

    def count_ambiguous(self) -> int:
        """The labels whose last candle reached both barriers."""
        labels = (piece.records for piece in self._rows if piece.table == "labels")
        return sum(int(np.count_nonzero(records["ending"]["ambiguous"])) for records in labels)

    def input_rows(self, name: str) -> NDArray[np.int64]:
        """For each row, the index in its batch of the tick that made it known; -1 for an unread row."""
        if name == "rejects":
            return np.array([row for row, _ in self._rejects], np.int64)
        return np.concatenate([np.zeros(0, np.int64), *(p.input_rows for p in self._rows if p.table == name)])

    def table(self, name: str) -> pa.Table:
        if name == "rejects":
            return tables.rejects_table([reject for _, reject in self._rejects])
        return build_table(self._schemas[name], [piece for piece in self._rows if piece.table == name])

    @cached_property
    def bars(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("bars"))

    @cached_property
    def signals(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("signals"))

    @cached_property
    def labels(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("labels"))

    @cached_property
    def positions(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("positions"))

    @cached_property
    def rejects(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("rejects"))


def build_table(schema: pa.Schema, pieces: Sequence[OutputRecords]) -> pa.Table:
    if not pieces:
        return schema.empty_table()
    symbols = pa.array(np.concatenate([piece.symbols for piece in pieces]), pa.string())
    records = concatenate([piece.records for piece in pieces])
    columns: dict[str, Any] = {"symbol": symbols}
    if pieces[0].features is not None:
        features = np.concatenate([piece.features for piece in pieces if piece.features is not None]).T.copy()
        columns |= zip(schema.names[len(schema) - len(features) :], features, strict=True)
        columns |= {name: _text_column(name, pieces) for name in tables.SIGNAL_TEXTS}
        seqs = pa.array(records["entry_seq"]).cast(pa.string())
        if (repeats := records["repeat"]).any():
            numbered = pc.binary_join_element_wise(seqs, pa.array(repeats).cast(pa.string()), ".")
            seqs = pc.if_else(repeats > 0, numbered, seqs)
        columns["id"] = pc.binary_join_element_wise(symbols, seqs, ":")
    for name, kind in zip(schema.names, schema.types, strict=True):
        if name not in columns:
            values = records
            for part in _PATHS.get(name, (name,)):
                values = values[part]
            values = np.ascontiguousarray(values, bool if kind == pa.bool_() else None)
            columns[name] = pa.array(_WORDS[name]).take(values) if name in _WORDS else values
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def _text_column(name: str, pieces: Sequence[OutputRecords]) -> pa.Array:
    if not any(name in piece.texts for piece in pieces):
        return pa.nulls(sum(len(piece.records) for piece in pieces), pa.string())
    parts = [
        piece.texts[name] if name in piece.texts else np.empty(len(piece.records), object) for piece in pieces
    ]
    return pa.array(np.concatenate(parts), pa.string())
