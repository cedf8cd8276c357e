"""Batches on their way from a reader to the engine."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import (
    ADJUSTMENT,
    BREAK,
    CANDLE,
    CLOCK,
    COLUMNS,
    EVENT,
    NO_SYMBOL,
    OWN,
    QUOTE,
    ROW_KINDS,
    TRADE,
    Place,
    Reject,
    TickBatch,
    column_named,
)

NO_ID = 0
NO_TIME: int = COLUMNS["end"].absent
TRADE_CODE, QUOTE_CODE, CLOCK_CODE, ADJUSTMENT_CODE, BREAK_CODE, CANDLE_CODE, EVENT_CODE = map(
    ROW_KINDS.index, (TRADE, QUOTE, CLOCK, ADJUSTMENT, BREAK, CANDLE, EVENT)
)

HINTS = ("adj_close", "split", "dividend", "instrument_id", "day", "end_day", "total")
"""Columns that tell of adjustments or give a running total, or else NaN. They never reach the engine."""


class RawRows(NamedTuple):
    """Cells that a format's reader has split up, in columns under the input's own names."""

    columns: Mapping[str, pa.Array]
    place: Callable[[int], Place]
    raw: Callable[[int], str] | None = None
    """Gives a row as it was written, for its reject."""

    def take(self, rows: NDArray[np.intp]) -> "RawRows":
        place, raw = self.place, self.raw
        return RawRows(
            {name: cells.take(rows) for name, cells in self.columns.items()},
            lambda row: place(int(rows[row])),
            None if raw is None else lambda row: raw(int(rows[row])),
        )


@dataclass(frozen=True, slots=True)
class SourceBatch(TickBatch):
    """A `TickBatch` that may also carry its trade ids.

    `id_hashes` are equal for trades with the same id, and NO_ID where a row has none.
    """

    id_hashes: NDArray[np.uint64] | None = None
    layout: Layout | None = None
    """That of the whole table, in a batch that comes straight from one."""

    def column(self, name: str) -> NDArray[Any]:
        if name in HINTS and name not in self.columns:
            return np.broadcast_to(np.nan, len(self))
        return TickBatch.column(self, name)

    def take(self, rows: NDArray[np.integer[Any]]) -> "SourceBatch":
        taken = TickBatch.take(self, rows)
        assert isinstance(taken, SourceBatch)
        return taken if self.id_hashes is None else replace(taken, id_hashes=self.id_hashes[rows])

    def part(self, start: int, stop: int) -> "SourceBatch":
        """A view of some rows, without `unread` and `skipped`."""
        place, rows = self.place, slice(start, stop)
        return SourceBatch(
            self.symbols,
            None if self.codes is None else self.codes[rows],
            {name: values[rows] for name, values in self.columns.items()},
            lambda row: place(start + row),
            id_hashes=None if self.id_hashes is None else self.id_hashes[rows],
        )

    def with_left_out(self, unread: Sequence[Reject], skipped: Mapping[str, int]) -> "SourceBatch":
        """The same ticks, with these added to `unread` and `skipped`."""
        if not unread and not any(skipped.values()):
            return self
        return replace(
            self,
            unread=sorted([*self.unread, *unread], key=lambda reject: reject.place.line or 0),
            skipped=dict(Counter(self.skipped) + Counter(skipped)),
        )


def are_trades(batch: TickBatch) -> NDArray[np.bool_]:
    is_trade: NDArray[np.bool_] = batch.column("kind") == TRADE_CODE
    return is_trade


def are_candles(batch: TickBatch) -> NDArray[np.bool_]:
    is_candle: NDArray[np.bool_] = batch.column("kind") == CANDLE_CODE
    return is_candle


def are_priced(batch: TickBatch) -> NDArray[np.bool_]:
    """Trades and candles."""
    kinds = batch.column("kind")
    is_priced: NDArray[np.bool_] = (kinds == TRADE_CODE) | (kinds == CANDLE_CODE)
    return is_priced


def are_events(batch: TickBatch) -> NDArray[np.bool_]:
    is_event: NDArray[np.bool_] = batch.column("kind") == EVENT_CODE
    return is_event


def tape_times(batch: TickBatch) -> NDArray[np.int64]:
    """The time by which each row has its place on the tape: its stamp, or for a candle its end."""
    if "end" not in batch.columns or not (is_candle := are_candles(batch)).any():
        return batch.ts
    ends: NDArray[np.int64] = np.maximum(batch.columns["end"], batch.ts)
    return ends if is_candle.all() else np.where(is_candle, ends, batch.ts)


def is_sorted(times: NDArray[np.int64]) -> bool:
    return not (times[1:] < times[:-1]).any()


def are_adjustments(batch: TickBatch) -> NDArray[np.bool_]:
    """Breaks included."""
    kinds = batch.column("kind")
    is_adjustment: NDArray[np.bool_] = (kinds == ADJUSTMENT_CODE) | (kinds == BREAK_CODE)
    return is_adjustment


def are_for_every_symbol(batch: TickBatch) -> NDArray[np.bool_]:
    """The clock rows that name no symbol."""
    if NO_SYMBOL not in batch.symbols:
        return np.zeros(len(batch), np.bool_)
    unnamed: NDArray[np.bool_] = np.array([name == NO_SYMBOL for name in batch.symbols])[batch.symbol_codes()]
    return unnamed


def lacking(column: str, kinds: NDArray[np.int8]) -> NDArray[np.bool_]:
    """The rows whose kind has no such column."""
    lacks = np.zeros(len(kinds), np.bool_)
    for code, kind in enumerate(ROW_KINDS):
        is_own = kind.has_own_columns and column.startswith(OWN)
        if not is_own and column not in (*kind.required, *kind.optional):
            lacks |= kinds == code
    return lacks


def are_quotes(batch: TickBatch) -> NDArray[np.bool_]:
    is_quote: NDArray[np.bool_] = batch.column("kind") == QUOTE_CODE
    return is_quote


def are_ticks(batch: TickBatch, config: Config) -> NDArray[np.bool_]:
    """The rows that make bars: trades, candles, and the quotes of symbols that are labelled at the mid."""
    if "kind" not in batch.columns or not len(batch):
        return np.ones(len(batch), np.bool_)
    at_mid = np.array([config.for_symbol(name).ticks.price == "mid" for name in batch.symbols])
    if not at_mid.any():
        return are_priced(batch)
    is_tick: NDArray[np.bool_] = are_priced(batch) | (are_quotes(batch) & at_mid[batch.symbol_codes()])
    return is_tick


def compared_values(batch: TickBatch) -> list[NDArray[np.float64]]:
    """The price and the size, or for a quote its bid and ask, with -1 for NaN so that it compares equal."""
    is_quote = are_quotes(batch)
    return [
        np.nan_to_num(np.where(is_quote, batch.column(side), batch.column(name)), nan=-1.0)
        for name, side in (("price", "bid"), ("size", "ask"))
    ]


def ticks_of(batch: TickBatch) -> list[tuple[str, int, float]]:
    """Each row's symbol, time and price."""
    symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
    return list(zip(symbols, batch.ts.tolist(), compared_values(batch)[0].tolist(), strict=True))


def symbols_of(batch: TickBatch, rows: NDArray[np.bool_]) -> list[str]:
    """The symbols that these rows have. A batch may list others."""
    if batch.codes is None:
        return list(batch.symbols[:1]) if rows.any() else []
    return [batch.symbols[code] for code in np.flatnonzero(np.bincount(batch.codes[rows])).tolist()]


def by_symbol(batch: TickBatch, wanted: NDArray[np.bool_]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each symbol's code, with those of its rows that are wanted, if there are any."""
    rows = np.flatnonzero(wanted)
    if batch.codes is None:
        yield from [(0, rows)] if len(rows) else []
        return
    # numpy sorts 16-bit keys in linear time.
    codes = batch.codes[rows].astype(np.uint16 if len(batch.symbols) <= 2**16 else np.int32)
    rows = rows[np.argsort(codes, kind="stable")]
    counts = np.bincount(codes, minlength=len(batch.symbols))
    for code, (end, count) in enumerate(zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True)):
        if count:
            yield code, rows[end - count : end]


def rows_without_prices(kinds: ArrayLike, ts: ArrayLike, symbols: Sequence[str]) -> SourceBatch:
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in symbols], np.int32)
    columns: dict[str, NDArray[Any]] = {name: np.full(len(codes), np.nan) for name in ("price", "size")}
    columns |= {"kind": np.asarray(kinds, np.int8), "ts": np.asarray(ts, np.int64)}
    return SourceBatch(list(numbers), codes, columns)


def insert(batch: SourceBatch, before: ArrayLike, rows: SourceBatch) -> SourceBatch:
    """The batch with each of `rows` before the row that `before` gives for it. Each column is copied once."""
    positions = np.asarray(before, np.intp)
    if not is_sorted(positions):
        order = np.argsort(positions, kind="stable")
        positions, rows = positions[order], rows.take(order)
    positions = positions + np.arange(len(rows))
    is_old = np.ones(len(batch) + len(rows), np.bool_)
    is_old[positions] = False

    def woven(old: NDArray[Any] | None, new: NDArray[Any] | None, absent: Any, dtype: Any) -> NDArray[Any]:
        # An array of objects starts as None.
        is_filled = old is not None or absent is None
        values = np.empty(len(is_old), dtype) if is_filled else np.full(len(is_old), absent, dtype)
        if old is not None:
            values[is_old] = old
        values[positions] = absent if new is None else new
        return values

    columns = {}
    for name in dict.fromkeys([*batch.columns, *rows.columns]):
        column = column_named(OWN if name in HINTS else name)
        columns[name] = woven(batch.columns.get(name), rows.columns.get(name), column.absent, column.dtype)
    symbols, numbers = list(batch.symbols), {name: code for code, name in enumerate(batch.symbols)}
    symbols += [name for name in dict.fromkeys(rows.symbols) if name not in numbers]
    numbers |= {name: code for code, name in enumerate(symbols) if name not in numbers}
    codes = None
    if len(symbols) > 1:
        renumbered = np.array([numbers[name] for name in rows.symbols], np.int32)
        codes = woven(batch.codes, renumbered[rows.symbol_codes()], 0, np.int32)
    old_place, new_place = batch.place, rows.place

    def place(row: int) -> Place:
        earlier = int(positions.searchsorted(row))
        is_new = earlier < len(positions) and positions[earlier] == row
        return new_place(earlier) if is_new else old_place(row - earlier)

    hashes = None if batch.id_hashes is None else woven(batch.id_hashes, None, NO_ID, np.uint64)
    return SourceBatch(symbols, codes, columns, place, batch.unread, batch.skipped, hashes)


def join(parts: Sequence[SourceBatch]) -> SourceBatch:
    """The parts one after another."""
    if len(parts) == 1:
        return parts[0]
    unread = [reject for part in parts for reject in part.unread]
    skipped = dict(sum((Counter(part.skipped) for part in parts if part.skipped), Counter[str]()))
    parts = [part for part in parts if len(part)]
    if len(parts) <= 1:
        return replace(parts[0] if parts else SourceBatch.empty(), unread=unread, skipped=skipped)

    symbols: dict[str, int] = {}
    codes = []
    for part in parts:
        renumbered = np.array([symbols.setdefault(name, len(symbols)) for name in part.symbols], np.int32)
        codes.append(np.full(len(part), renumbered[0]) if part.codes is None else renumbered[part.codes])

    names = dict.fromkeys(name for part in parts for name in part.columns)
    hashes = None
    if any(part.id_hashes is not None for part in parts):
        hashes = np.concatenate(
            [np.full(len(p), NO_ID, np.uint64) if p.id_hashes is None else p.id_hashes for p in parts]
        )

    starts = [0, *accumulate(map(len, parts))]
    places = [part.place for part in parts]

    def place(row: int) -> Place:
        index = bisect_right(starts, row) - 1
        return places[index](row - starts[index])

    return SourceBatch(
        list(symbols),
        np.concatenate(codes) if len(symbols) > 1 else None,
        {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        place,
        unread,
        skipped,
        hashes,
    )
