"""Running totals of volume, whose differences are the trades' sizes."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from firsttouch.connectors.sources.batches import SourceBatch, are_trades, by_symbol
from firsttouch.connectors.sources.memory import LastTotal
from firsttouch.engine.config.durations import DAY, SECOND

_PAUSE = 600 * SECOND
"""A total that is lower after this long without a row has started again."""
_ROWS_JUDGED = 10_000
_FEWEST_RISES = 7


def looks_like_total(batch: SourceBatch, *, is_called_volume: bool) -> bool | None:
    """Whether each symbol's sizes all but never fall, except over a pause or midnight.

    None if they have hardly moved yet, as before the open.
    """
    rows = np.flatnonzero(are_trades(batch) & (batch.size > 0) & (batch.size < np.inf))[:_ROWS_JUDGED]
    if len(rows) <= _FEWEST_RISES:
        return None
    rows = rows[::-1] if batch.ts[rows[0]] > batch.ts[rows[-1]] else rows
    rows = rows[np.lexsort((batch.ts[rows], batch.symbol_codes()[rows]))]
    ts, codes = batch.ts[rows], batch.symbol_codes()[rows]
    is_next = (np.diff(codes) == 0) & (np.diff(ts) < 6 * _PAUSE) & (np.diff(ts // DAY) == 0)
    steps = np.diff(batch.size[rows])[is_next]
    if np.count_nonzero(steps) < _FEWEST_RISES:
        return None
    rises = steps[steps > 0]
    if len(rises) < max(_FEWEST_RISES, 20 * (steps < 0).sum()):
        return False
    # Made-up sizes often count 1, 2, 3.
    return is_called_volume or not np.allclose(rises, rises[0])


class TotalsToSizes:
    """Gives rows with a running total their sizes. It must see each symbol's rows in order.

    A row whose total has not grown is no trade. A symbol's first row has size 0, since what came before it
    is not known. With `may_repeat`, the input may start before the point that `last` has reached.
    """

    def __init__(self, last: dict[str, LastTotal], *, may_repeat: bool) -> None:
        self._stored = last
        self._last = {} if may_repeat else last

    def sizes(self, batch: SourceBatch) -> SourceBatch:
        if "total" not in batch.columns:
            return batch
        columns = dict(batch.columns)
        totals, sizes, is_stale = columns.pop("total"), batch.size.copy(), np.zeros(len(batch), np.bool_)
        for code, rows in by_symbol(batch, np.isfinite(totals) & (totals >= 0)):
            symbol, first = batch.symbols[code], LastTotal(int(batch.ts[rows[0]]), *[totals[rows[0]]] * 2)
            last, stored = self._last.get(symbol), self._stored.get(symbol)
            if last is None and stored and (stored.ts, stored.total) <= (first.ts, first.total):
                last = stored
            ts, total, highest = last or first
            times, own = np.append(ts, batch.ts[rows]), np.append(total, totals[rows])
            # A slight fall is a late row, and a lone zero a gap in the feed.
            is_far_lower = (own[1:] > 0) & (own[1:] < own[:-1] / 2)
            is_later = (np.diff(times) >= _PAUSE) | (np.diff(times // DAY) > 0)
            resets = np.flatnonzero((np.diff(own) < 0) & (is_far_lower | is_later)) + 1
            highs = np.append(highest, own[1:])
            for start, stop in pairwise([0, *resets.tolist(), len(own)]):
                highs[start:stop] = np.maximum.accumulate(highs[start:stop])
            grown = np.diff(highs)
            grown[resets - 1] = own[resets]
            # Subtraction leaves noise in the digits that a total does not have.
            sizes[rows], is_stale[rows] = grown.round(8), grown == 0
            is_stale[rows[0]] &= last is not None or first.total == 0
            self._last[symbol] = newest = LastTotal(int(times[-1]), float(own[-1]), float(highs[-1]))
            if stored is None or stored.ts <= newest.ts:
                self._stored[symbol] = newest
        batch = replace(batch, columns=columns | {"size": sizes})
        if not is_stale.any():
            return batch
        return batch.take(np.flatnonzero(~is_stale)).with_left_out((), {"no_new_volume": int(is_stale.sum())})
