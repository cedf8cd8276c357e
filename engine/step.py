"""What some ticks completed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine import tables
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.record import Records, as_words
from firsttouch.engine.ticks import Reject

if TYPE_CHECKING:
    import pandas as pd


class OutputRecords(NamedTuple):
    """Rows of one table as the loop left them. A column comes from the first record array that has it."""

    table: str
    input_rows: NDArray[np.int64]
    symbols: NDArray[np.object_]
    records: tuple[Records, ...]
    features: NDArray[np.float64] | None = None


class Step:
    """The bars, signals, labels and rejects of one `process` call. Tables are built on first use."""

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
    def rejects(self) -> "pd.DataFrame":
        return tables.to_frame(self.table("rejects"))


def build_table(schema: pa.Schema, pieces: Sequence[OutputRecords]) -> pa.Table:
    if not pieces:
        return schema.empty_table()
    symbols = pa.array(np.concatenate([piece.symbols for piece in pieces]), pa.string())
    columns: dict[str, Any] = {"symbol": symbols}
    for position, records in enumerate(pieces[0].records):
        words = np.concatenate([as_words(piece.records[position]) for piece in pieces]).T.copy()
        for name, (kind, offset, *_) in (records.dtype.fields or {}).items():
            if name in schema.names and name not in columns:
                columns[name] = words[offset // words.itemsize].view(kind)
    if pieces[0].features is not None:
        features = np.concatenate([piece.features for piece in pieces if piece.features is not None]).T.copy()
        columns |= zip(schema.names[len(schema) - len(features) :], features, strict=True)
        seqs = pa.array(columns["entry_seq"]).cast(pa.string())
        columns["id"] = pc.binary_join_element_wise(symbols, seqs, ":")
        for name in ("trusted", "volatile"):
            columns[name] = columns[name].astype(bool)
    if "barrier" in columns:
        columns["barrier"] = pa.array(BARRIERS).take(columns["barrier"])
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)
