"""The price charts' x axis. It counts bars from 1, so nights take no room and tied stamps stay apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray, Times
from firsttouch.analysis.pauses import pause_length
from firsttouch.engine.config.durations import SECOND

MILLISECOND = SECOND // 1000
DECIMALS = 3


class BarAxis:
    """Places one symbol's ticks. Bar n runs from x = n - 1 to its close at x = n.

    The times that the tables give are those of each bar's ends, and of the entries and exits. Within a bar
    these lie by their count of ticks. A bar that spans a pause spreads them evenly, so that each is clearly
    before or after it.
    """

    def __init__(self, bars: TableArray, seqs: NDArray[np.int64], times: Times) -> None:
        self._seqs, first = np.unique(
            np.concatenate([bars["end_seq"], bars["start_seq"], seqs]), return_index=True
        )
        self._times = np.maximum.accumulate(np.concatenate([bars["ts"], bars["start_ts"], times])[first])
        # Ticks after the last close make one more bar.
        ends = np.concatenate(
            [[bars["start_seq"][0] - 1], bars["end_seq"], [max(self._seqs[-1], bars["end_seq"][-1] + 1)]]
        )
        self._x = np.interp(self._seqs, ends, np.arange(len(ends)))
        self._end = len(bars) + 1
        self._before_pauses = np.flatnonzero(np.diff(self._times) > pause_length(bars))

        bar = np.ceil(self._x)
        moved = np.flatnonzero(np.isin(bar, bar[self._before_pauses + 1]))
        start, stop = (np.searchsorted(bar, bar[moved], side) for side in ("left", "right"))
        self._x[moved] = bar[moved] - 1 + (moved - start + 1) / (stop - start)

    def of_ticks(self, seqs: NDArray[np.int64]) -> Floats:
        x: Floats = np.interp(seqs, self._seqs, self._x)
        return x

    def of_times(self, times: NDArray[Any]) -> Floats:
        x: Floats = np.interp(times, self._times, self._x, right=self._end)
        return x

    def pauses(self, most: int) -> dict[str, NDArray[Any]]:
        """The longest ones: where each is, and the known times on either side of it."""
        lengths = np.diff(self._times)[self._before_pauses]
        before = np.sort(self._before_pauses[np.argsort(-lengths, kind="stable")[:most]])
        return {
            "x": ((self._x[before] + self._x[before + 1]) / 2).round(DECIMALS + 1),
            "before": self._times[before] // MILLISECOND,
            "after": self._times[before + 1] // MILLISECOND,
        }
