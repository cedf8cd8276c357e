"""Hands ticks to the loop in the one form that it is compiled for."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from firsttouch.engine.errors import InputError
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import CHUNK_COLUMNS, EVERY_SYMBOL, Chunk
from firsttouch.engine.ticks import (
    AWAITS_TICK,
    CLOCK,
    KIND_OF,
    MAX_EVENT_ID_LENGTH,
    MAX_SYMBOL_LENGTH,
    MAX_SYMBOLS,
    NO_SYMBOL,
    NUMERIC_COLUMNS,
    OWN,
    QUOTE,
    ROW_KINDS,
    TRADE,
    Clock,
    GivenEvent,
    Row,
    RowKind,
    TickBatch,
)

# Small enough that converted columns stay in the CPU's cache.
CHUNK_ROWS = 2**17


def _normalised(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """numba would compile the loop again for an array that is strided, unaligned or writable."""
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


_DTYPES: dict[str, np.dtype[Any]] = {"codes": np.dtype(np.int32), AWAITS_TICK: np.dtype(np.int8)}
_DTYPES |= {name: column.dtype for name, column in NUMERIC_COLUMNS.items()}
_QUOTE_COLUMNS = {"kind", *QUOTE.optional}


@cache
def _absent(dtype: np.dtype[Any], value: float) -> NDArray[Any]:
    return _normalised(np.full(CHUNK_ROWS, value, dtype), dtype)


def _chunks(
    indexes: NDArray[np.int32], columns: Mapping[str, NDArray[Any]], own_names: Sequence[str], rows: int
) -> Iterator[tuple[int, Chunk]]:
    """Each chunk with its first row. A column that needs converting is converted a chunk at a time."""
    own = [columns.get(OWN + name) for name in own_names]
    has_own = any(one is not None for one in own)
    columns = {name: one for name, one in columns.items() if name in _DTYPES}
    indexes, required_only = _normalised(indexes, np.int32), columns.keys() <= {"codes", *TRADE.required}
    column_bits = sum(1 << bit for bit, name in enumerate(CHUNK_COLUMNS) if name in columns)
    flags = column_bits, required_only and not has_own, not _QUOTE_COLUMNS.isdisjoint(columns)
    ready = {name: _normalised(one, one.dtype) for name, one in columns.items() if one.dtype == _DTYPES[name]}

    def part(name: str, start: int, stop: int) -> NDArray[Any]:
        if name in ready:
            return ready[name][start:stop]
        if name in columns:
            return _normalised(columns[name][start:stop], _DTYPES[name])
        value = NUMERIC_COLUMNS[name].absent if name in NUMERIC_COLUMNS else 0
        return _absent(_DTYPES[name], value)[: stop - start]

    def own_values(start: int, stop: int) -> NDArray[np.float64]:
        values = np.empty(((stop - start) * has_own, len(own)))
        for position, one in enumerate(own if has_own else ()):
            values[:, position] = np.nan if one is None else one[start:stop]
        return values

    step = CHUNK_ROWS // max(1, len(own) * has_own // 8)
    for start in range(0, rows or 1, step):
        stop = min(start + step, rows)
        yield (
            start,
            Chunk(indexes, *[part(name, start, stop) for name in _DTYPES], own_values(start, stop), *flags),
        )


def empty_chunk() -> Chunk:
    return next(_chunks(np.zeros(0, np.int32), {}, (), 0))[1]


def event_id_of(row: Row) -> NDArray[np.object_] | None:
    """As a column of one row."""
    if not isinstance(row, GivenEvent) or row.id is None:
        return None
    if not _is_text(text := str(row.id), MAX_EVENT_ID_LENGTH):
        raise InputError(
            f"an event's id is text of 1 to {MAX_EVENT_ID_LENGTH} characters, not {row.id!r:.60}"
        )
    return np.array([text], object)


class _SingleRow:
    """A chunk of one row, into which every single row of one kind is written."""

    def __init__(self, fields: Sequence[str], kind: RowKind, own_names: Sequence[str]) -> None:
        names = {column: kind.written_as.get(column.name, column.name) for column in kind.columns}
        columns = [column for column in names if names[column] in fields and column.name in NUMERIC_COLUMNS]
        # The symbol makes it a tuple also for a kind with one column.
        self._values_of = attrgetter(*(names[column] for column in columns), "symbol")
        self._signs = [position for position, column in enumerate(columns) if column.is_sign]
        self._for_none = [None if column.name in kind.required else column.absent for column in columns]
        self._row = np.zeros(1, np.dtype([(column.name, column.dtype) for column in columns], align=True))
        self._own_names = own_names if kind.has_own_columns else ()
        self.index = np.zeros(1, np.int32)
        views = {column.name: self._row[column.name] for column in columns}
        views |= {OWN + name: np.zeros(1) for name in self._own_names}
        [(_, self.chunk)] = _chunks(
            self.index, views | {"kind": np.array([ROW_KINDS.index(kind)])}, own_names, 1
        )

    def write(self, row: Any) -> None:
        values = self._values_of(row)
        for position in self._signs:
            if values[position] not in (None, 0, 1, -1):
                raise ValueError("a side is +1, -1 or 0")
        given = zip(values, self._for_none, strict=False)
        self._row[0] = tuple([absent if value is None else value for value, absent in given])
        if own := getattr(row, "columns", None):
            if unknown := [name for name in own if name not in self._own_names]:
                raise ValueError(f"features.columns does not name {unknown[0]!r}")
            self.chunk.own_values[0] = [own.get(name) for name in self._own_names]
        elif self._own_names:
            self.chunk.own_values[0] = np.nan


class Chunker:
    """Checks ticks, cuts them into chunks, and gives new symbols their place in memory."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._symbols: Sequence[str] = ()
        self._indexes = np.zeros(0, np.int32)
        self._single: dict[type[Row], _SingleRow] = {}

    def single(self, tick: Row) -> Chunk:
        row = self._single.get(type(tick)) or self._add_single(type(tick))
        try:
            row.write(tick)
            known = tick.symbol in self._memory.indexes
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"cannot read {tick}: {error}") from None
        if tick.symbol == NO_SYMBOL and isinstance(tick, Clock):
            row.index[0] = EVERY_SYMBOL
            return row.chunk
        if not known:
            self._check_new([tick.symbol])
            self._memory.register([tick.symbol])
        row.index[0] = self._memory.indexes[tick.symbol]
        return row.chunk

    def chunks(self, batch: TickBatch) -> Iterator[tuple[int, Chunk]]:
        """Each chunk with its start in the batch. A bad batch is refused before the first."""
        known = self._memory.indexes
        indexes = np.array([known.get(symbol, -1) for symbol in batch.symbols], np.int32)
        if NO_SYMBOL in batch.symbols:
            indexes[[symbol == NO_SYMBOL for symbol in batch.symbols]] = EVERY_SYMBOL
        self._check(batch, indexes)
        self._symbols, self._indexes = batch.symbols, indexes
        columns = dict(batch.columns)
        if batch.codes is not None and len(indexes) > 1:
            columns["codes"] = batch.codes
        return _chunks(indexes, columns, self._memory.templates.own_columns, len(batch))

    def register_new(self, chunk: Chunk) -> None:
        """Registers the symbols that have ticks in the chunk. A batch may list others that never come."""
        if chunk.indexes[chunk.codes[self._memory.cursor["position"]]] == EVERY_SYMBOL:
            self._memory.sort_names()
            return
        codes = _unknown_codes(chunk.codes, self._indexes)
        names = [self._symbols[code] for code in codes]
        self._memory.register(names)
        self._indexes[codes] = [self._memory.indexes[name] for name in names]

    def _add_single(self, row_type: type[Row]) -> _SingleRow:
        kind = next(kind for base, kind in KIND_OF.items() if issubclass(row_type, base))
        self._single[row_type] = _SingleRow(row_type._fields, kind, self._memory.templates.own_columns)
        return self._single[row_type]

    def _check(self, batch: TickBatch, indexes: NDArray[np.int32]) -> None:
        if any(
            column is not None and len(column) != len(batch)
            for column in (batch.codes, *batch.columns.values())
        ):
            raise InputError("the columns of a batch of ticks differ in length")
        if not len(batch):
            return
        # The loop does not check its indexes.
        least, largest = (0, 0) if batch.codes is None else (batch.codes.min(), batch.codes.max())
        if least < 0 or int(largest) >= len(indexes):
            raise InputError("a tick has no symbol")
        if (kinds := batch.columns.get("kind")) is not None and not 0 <= kinds.min() <= kinds.max() < len(
            ROW_KINDS
        ):
            raise InputError("a row is of an unknown kind")
        if EVERY_SYMBOL in indexes:
            unnamed = indexes[batch.symbol_codes()] == EVERY_SYMBOL
            if (batch.column("kind")[unnamed] != ROW_KINDS.index(CLOCK)).any():
                raise InputError("a tick has no symbol")
        try:
            self._check_new([batch.symbols[code] for code in np.flatnonzero(indexes == -1).tolist()])
        except InputError:
            # Only names that have a tick count, but finding those takes a pass over the batch.
            self._check_new([batch.symbols[code] for code in _unknown_codes(batch.symbol_codes(), indexes)])

    def _check_new(self, symbols: Sequence[object]) -> None:
        if len(self._memory.indexes) + len(symbols) > MAX_SYMBOLS:
            raise InputError(f"more than {MAX_SYMBOLS:,} symbols: is the symbol column the right one?")
        for symbol in symbols:
            if not _is_text(symbol, MAX_SYMBOL_LENGTH):
                raise InputError(
                    f"a symbol is text of 1 to {MAX_SYMBOL_LENGTH} characters, not {symbol!r:.60}"
                )


def _is_text(text: object, longest: int) -> bool:
    if not isinstance(text, str) or not 0 < len(text) <= longest:
        return False
    return text.isascii() or text.encode(errors="replace").decode() == text


def _unknown_codes(codes: NDArray[np.integer[Any]], indexes: NDArray[np.int32]) -> list[int]:
    present = np.bincount(codes, minlength=len(indexes)) > 0
    return np.flatnonzero(present & (indexes == -1)).tolist()
