"""Hands ticks to the loop in the one form that it is compiled for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.errors import InputError
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.kernel.records import Columns
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, MAX_SYMBOLS, NO_SIGN, Tick, TickBatch

# Small enough that converted columns stay in the CPU's cache.
CHUNK = 65_536
_DTYPES: tuple[Any, ...] = (np.int32, np.int32, np.int64, np.float64, np.float64, np.int8, np.int8)


def _normalised(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


_ONE_SYMBOL = _normalised(np.zeros(CHUNK, np.int32), np.int32)
_NO_SIDES = _normalised(np.zeros(CHUNK, np.int8), np.int8)
_NO_SIGNS = _normalised(np.full(CHUNK, NO_SIGN, np.int8), np.int8)


class TickFeed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._symbols: Sequence[str] = ()
        self._indexes = np.zeros(0, np.int32)
        self._one = [np.zeros(1, dtype) for dtype in _DTYPES]
        self._one_tick = Columns._make([*map(_normalised, self._one, _DTYPES), False])

    @staticmethod
    def nothing() -> Columns:
        return Columns._make([*(_normalised(np.zeros(0, dtype), dtype) for dtype in _DTYPES), False])

    def one(self, tick: Tick) -> Columns:
        index, _, ts, price, size, side, call = self._one
        try:
            ts[0], price[0], size[0], side[0] = tick.ts, tick.price, tick.size, tick.side
            call[0] = NO_SIGN if tick.primary_side is None else tick.primary_side
            if tick.side not in (0, 1, -1) or tick.primary_side not in (None, 0, 1, -1):
                raise ValueError("a side is +1, -1 or 0")
            known = tick.symbol in self._store.indexes
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"cannot read {tick}: {error}") from None
        if not known:
            self._check_new([tick.symbol])
            self._store.register([tick.symbol])
        index[0] = self._store.indexes[tick.symbol]
        return self._one_tick

    def chunks(self, batch: TickBatch) -> Iterator[tuple[int, Columns]]:
        """Each chunk with its first row. A batch that cannot be taken is refused before the first."""
        known = self._store.indexes
        indexes = np.array([known.get(symbol, -1) for symbol in batch.symbols], np.int32)
        self._check(batch, indexes)
        self._symbols, self._indexes = batch.symbols, indexes
        lookup = _normalised(indexes, np.int32)
        ts = _normalised(batch.ts, np.int64)
        price, size = _normalised(batch.price, np.float64), _normalised(batch.size, np.float64)
        codes = batch.codes if len(indexes) > 1 else None
        bare = batch.columns.get("side") is None and batch.columns.get("primary_side") is None
        for start in range(0, len(batch), CHUNK):
            rows = slice(start, min(start + CHUNK, len(batch)))
            sides, calls = (
                _part(batch.columns.get("side"), rows, _NO_SIDES),
                _part(batch.columns.get("primary_side"), rows, _NO_SIGNS),
            )
            own = _part(codes, rows, _ONE_SYMBOL)
            yield start, Columns(lookup, own, ts[rows], price[rows], size[rows], sides, calls, bare)

    def register_new(self, chunk: Columns) -> None:
        """Registers the symbols that have ticks in the chunk. A batch may list others that never come."""
        codes = _unknown_codes(chunk.codes, self._indexes)
        names = [self._symbols[code] for code in codes]
        self._store.register(names)
        self._indexes[codes] = [self._store.indexes[name] for name in names]

    def _check(self, batch: TickBatch, indexes: NDArray[np.int32]) -> None:
        columns = (batch.codes, *batch.columns.values())
        if any(column is not None and len(column) != len(batch) for column in columns):
            raise InputError("the columns of a batch of ticks differ in length")
        if not len(batch):
            return
        # The loop does not check its indexes.
        least, largest = (0, 0) if batch.codes is None else (batch.codes.min(), batch.codes.max())
        if least < 0 or int(largest) >= len(indexes):
            raise InputError("a tick has no symbol")
        try:
            self._check_new([batch.symbols[code] for code in np.flatnonzero(indexes < 0).tolist()])
        except InputError:
            self._check_new([batch.symbols[code] for code in _unknown_codes(batch.symbol_codes(), indexes)])

    def _check_new(self, symbols: Sequence[object]) -> None:
        if len(self._store.indexes) + len(symbols) > MAX_SYMBOLS:
            raise InputError(f"more than {MAX_SYMBOLS:,} symbols: is the symbol column the right one?")
        for symbol in symbols:
            if not isinstance(symbol, str) or len(symbol) > MAX_SYMBOL_LENGTH or not _is_unicode(symbol):
                raise InputError(
                    f"a symbol is text of at most {MAX_SYMBOL_LENGTH} characters, not {symbol!r:.60}"
                )


def _part(column: NDArray[Any] | None, rows: slice, absent: NDArray[Any]) -> NDArray[Any]:
    return (
        absent[: rows.stop - rows.start] if column is None else _normalised(column[rows], absent.dtype.type)
    )


def _is_unicode(text: str) -> bool:
    return text.isascii() or text.encode(errors="replace").decode() == text


def _unknown_codes(codes: NDArray[np.integer[Any]], indexes: NDArray[np.int32]) -> list[int]:
    present = np.bincount(codes, minlength=len(indexes)) > 0
    return np.flatnonzero(present & (indexes < 0)).tolist()
