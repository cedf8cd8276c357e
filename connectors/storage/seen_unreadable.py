"""Recognises an unreadable row that an earlier run has counted, when a new input overlaps the last.

Such a row has no time, and the same junk, such as a footer, may end every day's file. So it is recognised by
its text together with the tick before it or the tick after it. Either will do, because an overlapping file
may start or end at that row.
"""

import struct
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.text_hash import text_hash
from firsttouch.engine.ticks import Reject

REMEMBERED_ROWS = 250_000

_ENTRY = struct.Struct("<QQq")
"""A row's hash with the tick before it, its hash with the tick after it, and the time of one of those."""
_NO_MARK = 0
_Tick = tuple[int, float, float]


class SeenUnreadable:
    """Remembers hashes of the latest unreadable rows, and drops those rows from a later input."""

    def __init__(self, stored: bytes = b"") -> None:
        self._entries = deque(_ENTRY.iter_unpack(stored), REMEMBERED_ROWS)
        self._not_seen_again = Counter(
            mark for *marks, _ in self._entries for mark in marks if mark != _NO_MARK
        )
        is_full = len(self._entries) == REMEMBERED_ROWS
        self._forgotten_before = min(ts for *_, ts in self._entries) if is_full else -(2**63)
        self._new = deque[tuple[int, int, int]](maxlen=REMEMBERED_ROWS)

    def to_bytes(self) -> bytes:
        # By time, so that the order in which the files were read leaves no trace.
        entries = [*self._entries, *sorted(self._new, key=lambda entry: entry[::-1])]
        return b"".join(_ENTRY.pack(*entry) for entry in entries[-REMEMBERED_ROWS:])

    def absorb(self, copy: "SeenUnreadable") -> None:
        """Takes over the rows that a copy has met."""
        self._new += copy._new

    def skip(self, batches: Iterator[SourceBatch]) -> Iterator[SourceBatch]:
        """One file's batches, with the unreadable rows of earlier runs counted as already seen."""
        last: _Tick | None = None
        waiting: tuple[SourceBatch, _Tick | None] | None = None
        for batch in batches:
            if waiting:
                yield self._without_seen(*waiting, _tick(batch, 0))
            # The tick after its last row comes with the next batch.
            waiting = (batch, last) if batch.unread else None
            if not waiting:
                yield batch
            last = _tick(batch, len(batch) - 1) or last
        if waiting:
            yield self._without_seen(*waiting, None)

    def _without_seen(self, batch: SourceBatch, before: _Tick | None, after: _Tick | None) -> SourceBatch:
        new = []
        for row in batch.unread:
            at = bisect_left(range(len(batch)), row.place.line or 0, key=lambda i: batch.place(i).line or 0)
            if self._is_new(row, _tick(batch, at - 1) or before, _tick(batch, at) or after):
                new.append(row)
        return replace(batch, unread=new).with_left_out((), {"already_seen": len(batch.unread) - len(new)})

    def _is_new(self, row: Reject, before: _Tick | None, after: _Tick | None) -> bool:
        neighbour = before or after
        if neighbour and neighbour[0] < self._forgotten_before:
            return False
        marks = (
            _mark(row, "follows", before) if before or not after else _NO_MARK,
            _mark(row, "precedes", after) if after else _NO_MARK,
        )
        if matched := [mark for mark in marks if self._not_seen_again[mark]]:
            self._not_seen_again.subtract(matched)
            return False
        self._new.append((*marks, neighbour[0] if neighbour else 0))
        return True


def _tick(batch: SourceBatch, row: int) -> _Tick | None:
    if not 0 <= row < len(batch):
        return None
    return int(batch.ts[row]), float(batch.price[row]), float(batch.size[row])


def _mark(row: Reject, relation: str, tick: _Tick | None) -> int:
    return text_hash(ascii((row.raw, row.payload, relation, tick)))
