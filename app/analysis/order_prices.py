"""What a purchase or a sale of one symbol would have paid at a given time, going by its bets' own fills."""

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray, Times


class OrderPrices:
    """Prices changes of position. Where the tables leave a choice, it takes the worse one for the trader."""

    def __init__(self, bars: TableArray, labels: TableArray, unresolved: TableArray, spread: float) -> None:
        """`spread` is the one that the symbol's exits imply."""
        quoted = unresolved["spread"][~np.isnan(unresolved["spread"])]
        self._spread = max(spread, float(quoted.mean()) if len(quoted) else 0.0)

        self._times = np.concatenate([labels["signal_ts"], labels["exit_order_ts"]])
        self._directions = np.concatenate([labels["side"], -labels["side"]])
        self._fills = np.concatenate([labels["entry_fill"], labels["exit_fill"]])
        spreads = np.concatenate([labels["entry_spread"], labels["exit_spread"]])
        spreads = np.where(np.isnan(spreads), self._spread * self._fills, spreads)
        self._other_sides = self._fills - self._directions * spreads

        times = np.concatenate([bars["ts"], unresolved["signal_ts"], self._times])
        prints = [bars["close"], unresolved["entry_price"], labels["entry_price"], labels["exit_price"]]
        order = np.argsort(times, kind="stable")
        self._print_times, self._prints = times[order], np.concatenate(prints)[order]

    @property
    def last_ts(self) -> int:
        """The last time at which the tables show a price."""
        return int(self._print_times[-1])

    def at(self, times: Times, directions: NDArray[np.float64]) -> Floats:
        """`directions` are +1 to buy and -1 to sell."""
        prices = np.empty(len(times))
        for direction in (1, -1):
            rows, same_way = directions == direction, self._directions == direction
            # From the roughest price to the best founded, each replacing the one before.
            found = self._near_prints(times[rows], direction)
            for orders, paid in ((~same_way, self._other_sides), (same_way, self._fills)):
                worst = direction * _highest_at(times[rows], self._times[orders], direction * paid[orders])
                found = np.where(np.isnan(worst), found, worst)
            prices[rows] = found
        return prices

    def _near_prints(self, times: Times, direction: int) -> Floats:
        """For an order whose fill is in no table: a whole spread beyond the worse of the prints around it."""
        before = np.searchsorted(self._print_times, times, "right") - 1
        after = np.searchsorted(self._print_times, times, "left")
        around = self._prints.take([before, after], mode="clip")
        worse: Floats = around.max(axis=0) if direction > 0 else around.min(axis=0)
        return worse * (1 + direction * self._spread)


def _highest_at(wanted: Times, times: Times, values: Floats) -> Floats:
    """For each wanted time, the highest of the values that have exactly that time, or NaN."""
    if not len(times):
        return np.full(len(wanted), np.nan)
    order = np.lexsort((values, times))
    last = order.take(np.searchsorted(times[order], wanted, "right") - 1, mode="clip")
    return np.where(times[last] == wanted, values[last], np.nan)
