"""When `publish` sends each row, and the clock rows that it adds. A wrong stamp decides neither."""

from collections.abc import Iterable, Iterator
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.sources.batches import (
    CLOCK_CODE,
    SourceBatch,
    are_adjustments,
    are_events,
    insert,
    rows_without_prices,
    tape_times,
)
from firsttouch.connectors.sources.ordering.merge import with_keys
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, Times
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.ticks import NO_SYMBOL

_BEATS = np.unique(np.append(np.arange(100), 100 * 1.1 ** np.arange(380)).astype(np.int64))
"""The intervals of a quiet stretch that get a heartbeat: the first hundred, and then ever fewer."""
_FEWEST_BEHIND = 100


def scheduled(
    batches: Iterable[SourceBatch],
    *,
    speed: float | None,
    longest_pause: float,
    heartbeats: "Heartbeats | None",
) -> Iterator[tuple[SourceBatch, NDArray[np.float64]]]:
    """Each batch with its heartbeats, and when each row is due on the monotonic clock.

    Pauses are capped, so that a night stalls nothing.
    """
    last: tuple[float, float] | None = None
    for batch, keys, following in with_keys(batches):
        due, beats = np.zeros(len(batch)), keys[:0]
        if not len(batch):
            yield batch, due
            continue
        seconds = keys / SECOND
        last_seconds, last_due = last or (seconds[0], monotonic())
        if speed is not None:
            due = last_due + np.cumsum(
                (np.diff(seconds, prepend=last_seconds) / speed).clip(0, longest_pause)
            )
        last = seconds[-1], due[-1]
        if heartbeats is not None:
            rows, beats = heartbeats.before(batch, keys, following)
        if len(beats):
            since = beats / SECOND - np.append(last_seconds, seconds)[rows]
            wait = since.clip(0) / speed if speed else np.inf
            due = np.insert(due, rows, np.minimum(np.append(last_due, due)[rows] + wait, due[rows]))
            clock_rows = rows_without_prices(np.full(len(beats), CLOCK_CODE), beats, [NO_SYMBOL] * len(beats))
            batch = insert(batch, rows, clock_rows)
        yield batch, due


class Heartbeats:
    """Makes a clock row for each multiple of an interval that a stream's event time passes."""

    def __init__(self, interval: int, lateness: int) -> None:
        self._interval, self._lateness = interval, lateness
        self._time = EARLIEST

    def before(self, batch: SourceBatch, keys: Times, following: Times) -> tuple[NDArray[np.intp], Times]:
        """The row that each heartbeat goes before, and its stamp."""
        # A stamp counts only as far as the next row confirms it. Adjustments and events may lie ahead.
        ts, is_aside = tape_times(batch), are_adjustments(batch) | are_events(batch)
        next_ts = np.append(ts[1:], following[0] if len(following) else EARLIEST)
        next_ts[:-1][is_aside[1:]] = ts[:-1][is_aside[1:]]
        confirmed = np.where(is_aside, EARLIEST, np.minimum(keys, np.minimum(ts, next_ts)))
        if self._time == EARLIEST:
            self._time = int(keys[np.argmin(is_aside)])
        times = np.maximum.accumulate(np.append(self._time, confirmed))
        self._time = int(times[-1])

        steps = times // self._interval
        is_behind = ~is_aside & (ts / SECOND < (steps[1:] * self._interval - 2.0 * self._lateness) / SECOND)
        if is_behind.sum() > max(_FEWEST_BEHIND, len(ts) // 20):
            place = batch.place(int(is_behind.argmax()))
            raise LiveError(
                f"{place.file}, line {place.line}: many rows come after later ones, as with one block "
                "for each symbol, so --heartbeat would make them late. Give --sort"
            )
        gaps = np.flatnonzero(steps[1:] > steps[:-1])
        counts = _BEATS.searchsorted(steps[gaps + 1] - steps[gaps])
        rows = np.repeat(gaps, counts)
        within = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        return rows, (steps[rows] + 1 + _BEATS[within]) * self._interval
