"""The key by which a file's row is merged: its time, unless that is late or far ahead of its neighbours'."""

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.durations import DAY

Times = NDArray[np.int64]

NEIGHBOURS = 8
EARLIEST, LATEST = int(np.iinfo(np.int64).min), int(np.iinfo(np.int64).max)
_WEEK = 7 * DAY


def keys_of(past: Times, ts: Times, following: Times) -> Times:
    """Keys for `ts` that never fall, given the `past` keys and the `following` times.

    A row that is late, or later than most of the next rows, gets the key of the row before it.
    """
    known = np.concatenate([past[-1:], ts, following])
    keys = known.copy() if (known[1:] < known[:-1]).any() else None
    first = len(past[-1:])
    if keys is not None:
        behind = np.zeros(len(known), np.int8)
        for distance in range(1, NEIGHBOURS + 1):
            behind[:-distance] += known[distance:] < known[:-distance]
        ahead = 2 * behind > np.minimum(np.arange(len(known))[::-1], NEIGHBOURS)
        ahead[:first] = False
        keys[ahead] = EARLIEST
        if not first:
            keys[0] = keys[np.argmin(ahead)]
        known = np.maximum.accumulate(keys)

    # A file's first and last rows have neighbours on one side only, so they are judged by distance.
    if not first and _is_far_from_rest(known[: NEIGHBOURS + 1]):
        known[0] = known[1]
    if len(following) <= 1 and _is_far_from_rest(
        np.append(past[:-1], known[-NEIGHBOURS - 1 :])[::-1][: NEIGHBOURS + 1]
    ):
        known[-1] = known[-2]
    return known[first : first + len(ts)]


def _is_far_from_rest(times: Times) -> bool:
    if len(times) < 3:
        return False
    gap, span = abs(int(times[0]) - int(times[1])), abs(int(times[1]) - int(times[-1]))
    return gap > _WEEK and gap > 100 * span
