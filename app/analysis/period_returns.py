"""Returns by the clock, added up from curves that are seen a part at a time."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats, Times
from firsttouch.analysis.equity_stats import ENOUGH_PERIODS, PERIODS, period_starts


class Periods(NamedTuple):
    """The start of each period in which a bar closed, and the return over it."""

    starts: Times
    returns: Floats


class PeriodReturns:
    """The returns over `period`, or over each of PERIODS that may yet be the longest with enough."""

    def __init__(self, period: str | None = None) -> None:
        nothing = Periods(np.empty(0, np.int64), np.empty(0))
        self.by_period = dict.fromkeys([period] if period else PERIODS, nothing)

    @property
    def period(self) -> str:
        """The one that `equity_stats` takes for the same curve."""
        return list(self.by_period)[-1]

    def add(self, times: Times, gains: Floats) -> None:
        """Each gain is a curve's change up to its time. They may come in any order."""
        added = {}
        for period, known in self.by_period.items():
            all_starts = np.append(known.starts, period_starts(times, period))
            starts, rows = np.unique(all_starts, return_inverse=True)
            sums = np.bincount(rows, np.append(known.returns, gains)).astype(np.float64)
            added[period] = Periods(starts, sums)
            if len(starts) >= ENOUGH_PERIODS:
                break
        self.by_period = added


def on_one_grid(curves: Sequence[PeriodReturns]) -> tuple[str, Times, Floats]:
    """A period that suits them together, its starts, and a column of returns for each curve.

    A curve gains nothing in a period in which it had no bar.
    """
    # No curve has dropped this period, since the curves together have at least as many of each as it.
    for period in curves[0].by_period:
        starts: Times = reduce(np.union1d, (curve.by_period[period].starts for curve in curves))
        if len(starts) >= ENOUGH_PERIODS:
            break
    returns = np.zeros((len(starts), len(curves)))
    for column, curve in zip(returns.T, curves, strict=True):
        own = curve.by_period[period]
        column[np.searchsorted(starts, own.starts)] = own.returns
    return period, starts, returns
