"""Merges files by time. Each file's rows keep their order, and only files that overlap are open at once."""

from bisect import bisect_right, insort
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from firsttouch.connectors.sources.batches import (
    SourceBatch,
    are_candles,
    are_priced,
    are_quotes,
    join,
    symbols_of,
    tape_times,
    ticks_of,
)
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, LATEST, NEIGHBOURS, Times, keys_of
from firsttouch.engine.ticks import NO_SYMBOL, QUOTE

Batches = Generator[SourceBatch, None, None]

MERGE_KEY = "merge_key"
"""A column with each row's key in its own file. A later merge takes it, and so judges no stamp anew."""
_LATE_AT_START = 3
_SYMBOLS_KEPT = 64


class FileStart(NamedTuple):
    """A file's first rows, which place it among the others: their merge keys, and the symbols near them."""

    keys: Times
    symbols: frozenset[str]
    ticks: Sequence[tuple[str, int, float]]
    """The symbol, time and price of its first trades, or else quotes, to find them in other files."""
    has_ids: bool = False
    columns: Mapping[str, str] = {}
    has_only_quotes: bool = False
    has_symbols: bool = True
    """Whether the rows name their symbols, rather than the path."""
    zone: str | None = None
    layout: Layout | None = None
    has_candles: bool = False
    has_closes_alone: bool = False
    """Its candles have no open, high or low."""
    symbols_with_rows: frozenset[str] = frozenset()
    """Those of its first rows, however many. `symbols` may also have a column's unused categories."""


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
            if len(rows := np.flatnonzero(are_priced(batch))):
                trades.append(batch.take(rows[: NEIGHBOURS + 1]))
            if sum(map(len, seen if only_quotes else trades)) > NEIGHBOURS:
                break
    first = _first_times(seen, NEIGHBOURS + 1)
    opening = join(trades or seen).part(0, NEIGHBOURS + 1)
    return FileStart(
        keys_of(first[:0], first, first[:0]) if len(first) else first,
        frozenset(symbol for batch in seen for symbol in batch.symbols[:_SYMBOLS_KEPT]) - {NO_SYMBOL},
        ticks_of(opening) if len(opening) else (),
        has_ids=opening.id_hashes is not None and bool(opening.id_hashes.all()),
        columns={} if layout is None else layout.columns,
        has_only_quotes=only_quotes or (not trades and are_quotes(join(seen)).any().item()),
        has_symbols=layout is None or "symbol" in layout.columns,
        zone=None if layout is None else layout.stated_zone,
        layout=layout,
        has_candles=(has_candles := bool(are_candles(opening).any())),
        has_closes_alone=has_candles and opening.columns.keys().isdisjoint(CANDLE_PRICES),
        symbols_with_rows=frozenset().union(*map(symbols_with_rows, [*seen, *trades])),
    )


def symbols_with_rows(batch: SourceBatch) -> list[str]:
    return symbols_of(batch, np.ones(len(batch), np.bool_))


def merge(sources: Sequence[MergeInput], *, keeps_keys: bool = False) -> Batches:
    """Rows with equal times come in the order in which their files start, so consecutive files are joined."""
    waiting = deque(sorted(sources, key=lambda source: source.start))
    cursors: list[_Cursor] = []
    previous = _PreviousFiles(sources)
    try:
        while cursors or waiting:
            # Rows can be merged up to the earliest key at which an open file needs another read. Files that
            # have been read whole need none, so one step takes them all, however many they are.
            # A waiting file that starts before that key is opened first.
            ends = [(cursor.fill(), rank) for rank, cursor in enumerate(cursors)]
            limit, last = min(
                (end for end, cursor in zip(ends, cursors, strict=True) if not cursor.is_read),
                default=max(ends, default=(LATEST, 0)),
            )
            while waiting and (not cursors or waiting[0].start < limit):
                source = waiting.popleft()
                if (floor := previous.end_before(source)) is not None:
                    insort(waiting, source._replace(floor=floor), key=lambda source: source.start)
                    continue
                cursors.append(cursor := _Cursor(source, source.open()))
                end = cursor.fill(), len(cursors) - 1
                if len(cursors) == 1 or not cursor.is_read:
                    limit, last = min((limit, last), end)

            parts = [
                part
                for rank, cursor in enumerate(cursors)
                for part in cursor.pop(limit, inclusive=rank <= last)
            ]
            previous.finished.update(cursor.source.open for cursor in cursors if cursor.is_finished)
            cursors = [cursor for cursor in cursors if not cursor.is_finished]
            if parts:
                batch = join([_with_key_column(part, keys if keeps_keys else None) for part, keys in parts])
                keys = [keys for _, keys in parts if len(keys)]
                in_order = all(one[-1] <= other[0] for one, other in pairwise(keys))
                yield batch if in_order else batch.take(np.argsort(np.concatenate(keys), kind="stable"))
    finally:
        for cursor in cursors:
            cursor.batches.close()


def _with_key_column(batch: SourceBatch, keys: Times | None) -> SourceBatch:
    return without_keys(batch) if keys is None else replace(batch, columns={**batch.columns, MERGE_KEY: keys})


def without_keys(batch: SourceBatch) -> SourceBatch:
    if MERGE_KEY not in batch.columns:
        return batch
    return replace(batch, columns={name: own for name, own in batch.columns.items() if name != MERGE_KEY})


class _PreviousFiles:
    """Finds the file that another continues: the last of the same symbols to start before it."""

    def __init__(self, sources: Sequence[MergeInput]) -> None:
        self.finished: set[object] = set()
        self._by_symbol: dict[str, list[MergeInput]] = defaultdict(list)
        for one in sorted((one for one in sources if len(one.first_rows.keys) > NEIGHBOURS), key=_under_way):
            for symbol in one.first_rows.symbols:
                self._by_symbol[symbol].append(one)

    def end_before(self, source: MergeInput) -> int | None:
        """The last key of the file that `source` continues, if it opens with a few late rows. Else None.

        Such files seem to overlap, but should be joined end to end. Telling that from a true overlap takes a
        second read of the earlier file, so it is done only for files that seem to overlap.
        """
        keys, symbols, *_ = source.first_rows
        if source.floor is not None or len(keys) <= NEIGHBOURS:
            return None
        settled, others = int(keys[_LATE_AT_START]), []
        for own in map(self._by_symbol.__getitem__, sorted(symbols)):
            stop = bisect_right(own, settled, key=_under_way)
            others += [one for one in own[max(stop - 2, 0) : stop] if one is not source]
        previous, end = max(others, key=_under_way, default=None), EARLIEST
        if previous is None or previous.open in self.finished:
            return None
        with closing(previous.reread()) as batches:
            cursor = _Cursor(previous, batches)
            while (reached := cursor.fill()) != EARLIEST:
                if (end := reached) > settled:
                    return None
                cursor.pop(end, inclusive=True)
        return end if end > source.start else None


def _under_way(source: MergeInput) -> int:
    return int(source.first_rows.keys[-1])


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

    @property
    def is_read(self) -> bool:
        """After `fill`: whether all its rows have their keys."""
        return not self._ahead

    def fill(self) -> int:
        """Reads on if few rows are left, and returns the last key that has been read."""
        # Reading on before the rows run out lets a merge of many files take long steps.
        if not self._keyed or (len(self._keyed) == 1 and 2 * self._keyed[0][2] > len(self._keyed[0][0])):
            self._read_ahead()
            if self._ahead:
                batch = self._ahead.popleft()
                if MERGE_KEY in batch.columns:
                    keys = np.maximum.accumulate(batch.columns[MERGE_KEY])
                else:
                    keys = keys_of(self._past, tape_times(batch), _first_times(self._ahead, NEIGHBOURS))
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
            keys = keys_of(past, tape_times(batch), following) if len(batch) else batch.ts
            past = np.append(past, keys[-NEIGHBOURS:])[-NEIGHBOURS:]
            yield batch, keys, following


def _first_times(batches: Iterable[SourceBatch], count: int) -> Times:
    times: Times = np.empty(0, np.int64)
    for batch in batches:
        times = np.append(times, tape_times(batch.part(0, count - len(times))))
        if len(times) == count:
            break
    return times
