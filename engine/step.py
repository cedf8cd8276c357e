"""What some ticks completed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine import tables
from firsttouch.engine.kernel.columns import FIELDS
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS
from firsttouch.engine.ticks import Reject

if TYPE_CHECKING:
    import pandas as pd

_WORDS = {"barrier": BARRIERS, "fill_kind": FILL_KINDS}


class OutputRecords(NamedTuple):
    """Rows of one table as the loop left them."""

    table: str
    input_rows: NDArray[np.int64]
    symbols: NDArray[np.object_]
    """The engine's, by index."""
    words: NDArray[np.int64]
    """As the table's `TableFields` gathers them."""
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
        column = FIELDS["labels"].names.index("ambiguous")
        return sum(int(piece.words[column].sum()) for piece in self._rows if piece.table == "labels")

    def input_rows(self, name: str) -> NDArray[np.int64]:
        """For each row, the index in its batch of the tick that made it known; -1 for an unread row."""
        if name == "rejects":
            return np.array([row for row, _ in self._rejects], np.int64)
        return np.concatenate([np.zeros(0, np.int64), *(p.input_rows for p in self._rows if p.table == name)])

    def table(self, name: str) -> pa.Table:
        if name == "rejects":
            return tables.rejects_table([reject for _, reject in self._rejects])
        return build_table(self._schemas[name], [piece for piece in self._rows if piece.table == name])

    def record_columns(self, name: str, columns: Sequence[str]) -> pa.Table:
        """Some of a table's columns, for less work. None may be an id, a feature or one of SIGNAL_TEXTS."""
        schema = pa.schema(map(self._schemas[name].field, columns))
        return build_table(schema, [one._replace(features=None) for one in self._rows if one.table == name])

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
    words = np.concatenate([piece.words for piece in pieces], axis=1) if pieces[1:] else pieces[0].words
    columns: dict[str, Any] = dict(FIELDS[pieces[0].table].columns(words))
    columns["symbol"] = symbols = _symbol_column(columns["symbol"], pieces)
    if pieces[0].features is not None:
        features = np.concatenate([piece.features for piece in pieces if piece.features is not None]).T.copy()
        columns |= zip(schema.names[len(schema) - len(features) :], features, strict=True)
        columns |= {name: _text_column(name, pieces) for name in tables.SIGNAL_TEXTS}
        seqs = pa.array(columns["entry_seq"]).cast(pa.string())
        if (repeats := columns["repeat"]).any():
            numbered = pc.binary_join_element_wise(seqs, pa.array(repeats).cast(pa.string()), ".")
            seqs = pc.if_else(repeats > 0, numbered, seqs)
        columns["id"] = pc.binary_join_element_wise(symbols, seqs, ":")
    for name, kind in zip(schema.names, schema.types, strict=True):
        if name in _WORDS:
            columns[name] = pa.array(_WORDS[name]).take(columns[name])
        elif kind == pa.bool_():
            columns[name] = columns[name] != 0
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)


def _symbol_column(indexes: NDArray[np.int64], pieces: Sequence[OutputRecords]) -> pa.Array:
    """Steps of different engines number their symbols differently."""
    parts, start = [], 0
    for _, same in groupby(pieces, lambda piece: id(piece.symbols)):
        first, *others = same
        own = indexes[start : (start := start + sum(len(piece.input_rows) for piece in (first, *others)))]
        names = first.symbols[: own.max(initial=-1) + 1]
        parts.append(
            pa.array(names[own], pa.string())
            if len(own) < len(names)
            else pa.array(names, pa.string()).take(own)
        )
    return pa.concat_arrays(parts)


def _text_column(name: str, pieces: Sequence[OutputRecords]) -> pa.Array:
    if not any(name in piece.texts for piece in pieces):
        return pa.nulls(sum(len(piece.input_rows) for piece in pieces), pa.string())
    parts = [
        piece.texts[name] if name in piece.texts else np.empty(len(piece.input_rows), object)
        for piece in pieces
    ]
    return pa.array(np.concatenate(parts), pa.string())
