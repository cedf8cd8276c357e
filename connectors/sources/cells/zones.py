"""Local time to UTC, across daylight saving."""

import datetime as dt
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import Mask
from firsttouch.engine.config.durations import SECOND

_STEP = 900 * SECOND
"""Clocks change on a quarter of an hour."""
_JITTER = 60 * SECOND
"""A smaller step back is a late tick, not a change of the clocks."""


class LocalTimeConverter:
    """Converts one column's local times to UTC.

    One hour comes twice in autumn. In a column that is `in_order`, a time is in the second pass once the
    times have stepped back. In any other column it is taken to be in the first.
    """

    def __init__(self, zone: str, *, in_order: bool) -> None:
        self.zone, self._in_order = zone, in_order
        self.last: int | None = None

    def to_utc(self, local: NDArray[np.int64]) -> tuple[NDArray[np.int64], Mask]:
        """UTC times, and the rows whose time the clocks skipped."""
        steps = local // _STEP
        starts = np.append(0, np.flatnonzero(steps[1:] != steps[:-1]) + 1)
        lengths = np.diff(starts, append=len(local))
        different, which = np.unique(steps[starts], return_inverse=True)
        first, second = np.array([_offsets(self.zone, step) for step in different.tolist()], np.int64)[
            which
        ].T
        utc = local - np.repeat(first, lengths)

        for run in np.flatnonzero(first > second) if self._in_order else ():
            shift, start = int(first[run] - second[run]), int(starts[run])
            before = int(utc[start - 1]) if start else self.last
            for row, time in enumerate(utc[start : start + lengths[run]].tolist(), start):
                if before is not None and time < before - _JITTER <= time + shift:
                    time += shift
                utc[row] = before = time
        self.last = int(utc[-1])
        return utc, np.repeat(first < second, lengths)


def to_local(utc: NDArray[np.int64], zone: str | None) -> NDArray[np.int64]:
    """The wall clock's times."""
    if not zone or zone == "UTC":
        return utc
    import pandas as pd

    # A wild stamp would be out of pandas' range.
    times = pd.DatetimeIndex(utc.clip(-(2**62), 2**62).view("datetime64[ns]"), tz="UTC")
    return times.tz_convert(zone).tz_localize(None).to_numpy().view(np.int64)


@lru_cache(maxsize=2**14)
def _offsets(zone: str, step: int) -> tuple[int, int]:
    """The UTC offset of a wall time's first and second occurrence."""
    wall = dt.datetime(1970, 1, 1, tzinfo=ZoneInfo(zone)) + dt.timedelta(seconds=step * (_STEP // SECOND))
    first, second = (wall.replace(fold=fold).utcoffset() or dt.timedelta() for fold in (0, 1))
    return int(first.total_seconds()) * SECOND, int(second.total_seconds()) * SECOND
