"""The stretches of time in which a state has seen a symbol's ticks, packed as their first and last stamps.

Every stamp that was seen lies in one, so a tick outside them all was certainly never seen.
"""

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.durations import SECOND

Times = NDArray[np.int64]

SHORTEST_GAP = 60 * SECOND
LATEST_GAPS, LONGEST_GAPS = 64, 192
"""The gaps between them that are kept. Any other is closed, and then counts as seen."""


def unpack(ranges: bytes) -> Times:
    return np.frombuffer(ranges, "<i8").reshape(-1, 2)


def until(ts: int) -> bytes:
    return np.array([np.iinfo(np.int64).min, ts], "<i8").tobytes()


def start(ranges: bytes) -> int:
    """That of the first range. Where a state's past is not known, its end."""
    first, last = unpack(ranges)[0].tolist()
    return int(last if first == np.iinfo(np.int64).min else first)


def holds(ranges: bytes, ts: Times) -> NDArray[np.bool_]:
    firsts, lasts = unpack(ranges).T
    positions = firsts.searchsorted(ts, "right") - 1
    held: NDArray[np.bool_] = (positions >= 0) & (ts <= lasts[positions])
    return held


def with_times(ranges: bytes, ts: Times) -> bytes:
    if not len(ts):
        return ranges
    ts = np.sort(ts, kind="stable")
    both = np.concatenate([unpack(ranges), _joined(ts, ts)])
    both = both[np.argsort(both[:, 0], kind="stable")]
    return _joined(both[:, 0], np.maximum.accumulate(both[:, 1])).astype("<i8").tobytes()


def _joined(firsts: Times, lasts: Times) -> Times:
    # Halves, since a wild stamp could overflow the difference.
    lengths = (firsts[1:] >> 1) - (lasts[:-1] >> 1)
    gaps = np.flatnonzero(lengths > SHORTEST_GAP // 2)
    if len(older := gaps[:-LATEST_GAPS]) > LONGEST_GAPS:
        longest = older[np.argsort(lengths[older], kind="stable")[-LONGEST_GAPS:]]
        gaps = np.append(np.sort(longest), gaps[-LATEST_GAPS:])
    return np.column_stack([firsts[np.append(0, gaps + 1)], lasts[np.append(gaps, -1)]])
