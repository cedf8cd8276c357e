"""Merges files by time. Each file's rows keep their order, and only files that overlap are open at once."""

from bisect import insort
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from firsttouch.connectors.sources.batches import SourceBatch, are_quotes, are_trades, join
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, LATEST, NEIGHBOURS, Times, keys_of
from firsttouch.engine.ticks import NO_SYMBOL, QUOTE

Batches = Generator[SourceBatch, None, None]

_LATE_AT_START = 3
_SYMBOLS_KEPT = 64


class FileStart(NamedTuple):
    """A file's first rows, which place it among the others: their merge keys, and the symbols near them."""

    keys: Times
    symbols: frozenset[str]
    ticks: tuple[tuple[object, ...], ...]
    """Its first trades, or else quotes, to recognise a copy. Empty if they are too few or have ids."""
    has_only_quotes: bool = False
    has_symbols: bool = True
    """Whether the rows name their symbols, rather than the path."""
    zone: str | None = None


class MergeInput(NamedTuple):
    """One file of a merge."""

    first_rows: FileStart
    open: Callable[[], Batches]
    reread: Callable[[], Batches]
    """Reads the same rows as `open`, without adding to the notes or the progress."""
    floor: int | None = None
    """Where the previous file ends, if this one opens with late rows from before that."""

    @property
    def start(self) -> int:
        if self.floor is not None:
            return self.floor
        return int(self.first_rows.keys[0]) if len(self.first_rows.keys) else EARLIEST


def read_start(batches: Batches, *, only_quotes: bool) -> FileStart:
    """Where quotes come first, it reads on to the first trades, unless there can be `only_quotes`."""
    seen: list[SourceBatch] = []
    trades: list[SourceBatch] = []
    layout = None
    with closing(batches):
        for batch in batches:
            layout = batch.layout or layout
            only_quotes |= layout is not None and layout.kind is QUOTE
            if sum(map(len, seen)) <= NEIGHBOURS:
                seen.append(batch)
            if len(rows := np.flatnonzero(are_trades(batch))):
                trades.append(batch.take(rows[: NEIGHBOURS + 1]))
            if sum(map(len, seen if only_quotes else trades)) > NEIGHBOURS:
                break
    first = _first_times(seen, NEIGHBOURS + 1)
    return FileStart(
        keys_of(first[:0], first, first[:0]) if len(first) else first,
        frozenset(symbol for batch in seen for symbol in batch.symbols[:_SYMBOLS_KEPT]) - {NO_SYMBOL},
        _ticks(join(trades), "price", "size") if trades else _ticks(join(seen), *QUOTE.optional),
        has_only_quotes=only_quotes or (not trades and are_quotes(join(seen)).any().item()),
        has_symbols=layout is None or "symbol" in layout.columns,
        zone=None if layout is None else layout.stated_zone,
    )


def _ticks(batch: SourceBatch, *names: str) -> tuple[tuple[object, ...], ...]:
    batch = batch.part(0, NEIGHBOURS + 1)
    if len(batch) <= NEIGHBOURS or (batch.id_hashes is not None and batch.id_hashes.all()):
        return ()
    symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
    values = (np.nan_to_num(batch.column(name)).tolist() for name in names)
    return tuple(zip(symbols, batch.ts.tolist(), *values, strict=True))


def merge(sources: Sequence[MergeInput]) -> Batches:
    """Rows with equal times come in the order in which their files start, so consecutive files are joined."""
    waiting = deque(sorted(sources, key=lambda source: source.start))
    cursors: list[_Cursor] = []
    try:
        while cursors or waiting:
            # Rows can be merged up to the earliest key at which an open file needs another read.
            # A waiting file that starts before that is opened first.
            limit, last = min(
                ((cursor.fill(), rank) for rank, cursor in enumerate(cursors)), default=(LATEST, 0)
            )
            while waiting and (not cursors or waiting[0].start < limit):
                source = waiting.popleft()
                if (end := _end_of_previous_file(source, cursors, waiting)) is not None:
                    insort(waiting, source._replace(floor=end), key=lambda source: source.start)
                    continue
                cursors.append(_Cursor(source, source.open()))
                limit, last = min((limit, last), (cursors[-1].fill(), len(cursors) - 1))

            parts = [
                part
                for rank, cursor in enumerate(cursors)
                for part in cursor.pop(limit, inclusive=rank <= last)
            ]
            cursors = [cursor for cursor in cursors if not cursor.is_finished]
            if parts:
                batch = join([part for part, _ in parts])
                keys = [keys for _, keys in parts if len(keys)]
                in_order = all(one[-1] <= other[0] for one, other in pairwise(keys))
                yield batch if in_order else batch.take(np.argsort(np.concatenate(keys), kind="stable"))
    finally:
        for cursor in cursors:
            cursor.batches.close()


def _end_of_previous_file(
    source: MergeInput, cursors: list["_Cursor"], waiting: Iterable[MergeInput]
) -> int | None:
    """The last key of the file that `source` continues, if `source` opens with a few late rows. Else None.

    Such files seem to overlap, but should be joined end to end. Telling that from a true overlap takes a
    second read of the earlier file, so it is done only for files of the same symbols that seem to overlap.
    """
    keys, symbols, *_ = source.first_rows
    if source.floor is not None or len(keys) <= NEIGHBOURS:
        return None
    settled = int(keys[_LATE_AT_START])
    others = [
        other
        for other in chain(
            (one.source for one in cursors), takewhile(lambda one: one.start < settled, waiting)
        )
        if len(other.first_rows.keys) > NEIGHBOURS
        and other.first_rows.keys[-1] <= settled
        and not symbols.isdisjoint(other.first_rows.symbols)
    ]
    if not others:
        return None
    previous, end = max(others, key=lambda other: int(other.first_rows.keys[-1])), EARLIEST
    with closing(previous.reread()) as batches:
        cursor = _Cursor(previous, batches)
        while (reached := cursor.fill()) != EARLIEST:
            if (end := reached) > settled:
                return None
            cursor.pop(end, inclusive=True)
    return end if end > source.start else None


class _Cursor:
    """An open file in a merge. It holds the rows that have been read but not yet merged, with their keys."""

    def __init__(self, source: MergeInput, batches: Batches) -> None:
        self.source, self.batches = source, batches
        self._ahead: deque[SourceBatch] = deque()
        self._keyed: deque[tuple[SourceBatch, Times, int]] = deque()
        self._left_out: list[SourceBatch] = []
        self._past: Times = np.array([] if source.floor is None else [source.floor], np.int64)

    @property
    def is_finished(self) -> bool:
        return not self._keyed and not self._ahead

    def fill(self) -> int:
        """Reads on if few rows are left, and returns the last key that has been read."""
        # Reading on before the rows run out lets a merge of many files take long steps.
        if not self._keyed or (len(self._keyed) == 1 and 2 * self._keyed[0][2] > len(self._keyed[0][0])):
            self._read_ahead()
            if self._ahead:
                batch = self._ahead.popleft()
                keys = keys_of(self._past, batch.ts, _first_times(self._ahead, NEIGHBOURS))
                self._keyed.append((batch, keys, 0))
                self._past = np.append(self._past, keys[-NEIGHBOURS:])[-NEIGHBOURS:]
        return int(self._past[-1]) if self._keyed else EARLIEST

    def _read_ahead(self) -> None:
        """Reads until the next batch is followed by NEIGHBOURS rows, which its keys depend on."""
        while sum(map(len, islice(self._ahead, 1, None))) < NEIGHBOURS:
            if (batch := next(self.batches, None)) is None:
                return
            if batch.unread or batch.skipped:
                self._left_out.append(SourceBatch.empty().with_left_out(batch.unread, batch.skipped))
            if len(batch):
                self._ahead.append(batch)

    def pop(self, limit: int, *, inclusive: bool) -> list[tuple[SourceBatch, Times]]:
        parts = [(batch, self._past[:0]) for batch in self._left_out]
        self._left_out = []
        while self._keyed:
            batch, keys, start = self._keyed.popleft()
            stop = int(np.searchsorted(keys, limit, "right" if inclusive else "left"))
            if stop > start:
                parts.append((batch.part(start, stop), keys[start:stop]))
            if stop < len(keys):
                self._keyed.appendleft((batch, keys, max(start, stop)))
                break
        return parts


def with_keys(batches: Iterable[SourceBatch]) -> Iterator[tuple[SourceBatch, Times, Times]]:
    """Each batch with its merge keys, and the first times that follow it."""
    ahead, past = deque[SourceBatch](), np.empty(0, np.int64)
    for read in chain(batches, [None]):
        ahead.extend([] if read is None else [read])
        while ahead and (read is None or sum(map(len, islice(ahead, 1, None))) >= NEIGHBOURS):
            batch, following = ahead.popleft(), _first_times(ahead, NEIGHBOURS)
            keys = keys_of(past, batch.ts, following) if len(batch) else batch.ts
            past = np.append(past, keys[-NEIGHBOURS:])[-NEIGHBOURS:]
            yield batch, keys, following


def _first_times(batches: Iterable[SourceBatch], count: int) -> Times:
    times: Times = np.empty(0, np.int64)
    for batch in batches:
        times = np.append(times, batch.ts[: count - len(times)])
        if len(times) == count:
            break
    return times
