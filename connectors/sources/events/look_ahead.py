"""Reads ahead, so that a stamp at a batch's end is judged by the same later stamps as any other."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, tape_times
from firsttouch.connectors.sources.ordering.merge_keys import LATEST, NEIGHBOURS, Times

ROWS_AHEAD = 2**20

ByClock = Callable[[SourceBatch], Iterable[tuple[str, NDArray[np.intp] | None]]]
"""Gives each clock with its rows, or with None if it has them all."""


class LookAhead:
    """Knows each clock's next stamps after the batch that `delayed` gave last."""

    def __init__(self, by_clock: ByClock) -> None:
        self._by_clock = by_clock
        self._held = deque[tuple[SourceBatch, list[str]]]()
        self._first_stamps = defaultdict[str, deque[Times]](deque)
        self._has_read_all = False

    def delayed(self, batches: Iterable[SourceBatch]) -> Iterator[SourceBatch]:
        held_rows = 0
        for batch in batches:
            times, clocks = tape_times(batch), dict(self._by_clock(batch))
            for clock, rows in clocks.items():
                self._first_stamps[clock].append(
                    times[:NEIGHBOURS] if rows is None else times[rows[:NEIGHBOURS]]
                )
            self._held.append((batch, list(clocks)))
            held_rows += _size(batch)
            while held_rows - _size(self._held[0][0]) >= ROWS_AHEAD:
                held_rows -= _size(self._held[0][0])
                yield self._release()
        self._has_read_all = True
        while self._held:
            yield self._release()

    def next_stamps(self, clock: str) -> Times:
        """Those that lie too far ahead to have been read count as in order."""
        stamps: list[int] = []
        for part in self._first_stamps[clock]:
            if len(stamps := stamps + part.tolist()) >= NEIGHBOURS:
                break
        unread = [] if self._has_read_all else [LATEST] * NEIGHBOURS
        return np.array([*stamps, *unread][:NEIGHBOURS], np.int64)

    def _release(self) -> SourceBatch:
        batch, clocks = self._held.popleft()
        for clock in clocks:
            self._first_stamps[clock].popleft()
        return batch


def _size(batch: SourceBatch) -> int:
    return len(batch) + len(batch.unread)
