"""Running totals of volume, whose differences are the trades' sizes."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, are_trades, by_symbol
from firsttouch.connectors.sources.cells.arrays import Mask
from firsttouch.connectors.sources.memory import LastTotal
from firsttouch.engine.config.durations import DAY, SECOND

_PAUSE = 600 * SECOND
"""A total that is lower after this long without a row has started again."""
_ROWS_JUDGED, _ROWS_SEARCHED = 10_000, 2**18
_FEWEST_RISES = 7
_FEWEST_RISES_OF_A_SIZE = 30
"""A column that is called a size or a quantity must show it for longer than one called a volume."""
_OPENING_ROWS = 20


def looks_like_total(batch: SourceBatch, *, is_called_volume: bool) -> bool | None:
    """Whether each symbol's sizes all but never fall, except over a pause or midnight.

    None if they have hardly moved yet, as before the open.
    """
    steps, waits = _steps(batch)
    if np.count_nonzero(steps) < _FEWEST_RISES:
        return None
    rises, falls, later = steps[steps > 0], (steps < 0).sum(), steps[waits > 0]
    # Trades that share a timestamp may be sorted by size.
    if len(rises) < 20 * falls or (later > 0).sum() <= 5 * (later < 0).sum():
        return False
    # Made-up sizes often count 1, 2, 3.
    if np.allclose(rises, rises[0]):
        return is_called_volume and not falls
    return is_called_volume or len(rises) >= _FEWEST_RISES_OF_A_SIZE or None


def rises_evenly(batch: SourceBatch) -> bool:
    """Whether the sizes count up by one amount, as made-up ones do. Real trades differ in size."""
    rises = (steps := _steps(batch)[0])[steps > 0]
    return bool(len(rises)) and np.allclose(rises, rises[0])


def often_falls(batch: SourceBatch) -> bool:
    """Whether the sizes fall too often for a running total, even one with late rows."""
    steps = _steps(batch)[0]
    return bool((steps < 0).sum() >= max(3, np.count_nonzero(steps) / 4))


def with_sizes(batch: SourceBatch, sizes: NDArray[np.float64]) -> SourceBatch:
    return replace(batch, columns={**batch.columns, "size": sizes})


def _steps(batch: SourceBatch) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The changes in size and in time from each trade to its symbol's next, within a session."""
    batch = batch.part(0, _ROWS_SEARCHED)
    rows = np.flatnonzero(are_trades(batch) & (batch.size > 0) & (batch.size < np.inf))[:_ROWS_JUDGED]
    rows = rows[::-1] if len(rows) and batch.ts[rows[0]] > batch.ts[rows[-1]] else rows
    rows = rows[np.lexsort((batch.ts[rows], batch.symbol_codes()[rows]))]
    ts, codes = batch.ts[rows], batch.symbol_codes()[rows]
    is_next = (np.diff(codes) == 0) & (np.diff(ts) < 6 * _PAUSE) & (np.diff(ts // DAY) == 0)
    return np.diff(batch.size[rows])[is_next], np.diff(ts)[is_next]


class RepeatedSnapshots:
    """Skips the rows of a file that show its last trade again, as the running total beside the size tells."""

    def __init__(self) -> None:
        self._has_total: bool | None = None
        self._last: dict[str, NDArray[np.float64]] = {}

    def skip(self, batch: SourceBatch, totals: NDArray[np.float64]) -> SourceBatch:
        if self._has_total is None:
            self._has_total = looks_like_total(with_sizes(batch, totals), is_called_volume=True)
        if not self._has_total:
            return batch
        is_repeat = np.zeros(len(batch), np.bool_)
        for code, rows in by_symbol(batch, are_trades(batch) & (batch.size > 0)):
            symbol = batch.symbols[code]
            shown = np.column_stack([batch.price[rows], batch.size[rows], totals[rows]])
            before = np.vstack([self._last.get(symbol, np.full(3, np.nan)), shown[:-1]])
            is_repeat[rows], self._last[symbol] = (shown == before).all(axis=1), shown[-1].copy()
        return _without(batch, is_repeat)


class TotalsToSizes:
    """Gives rows with a running total their sizes. It must see each symbol's rows in order.

    A row whose total has not grown is no trade. A symbol's first row has size 0, since its total may hold
    earlier trades. Files differ from a topic in two ways: they may start before the point that `last` has
    reached, and the rows that follow the first can show that its total is a single trade.
    """

    def __init__(self, last: dict[str, LastTotal], *, of_files: bool) -> None:
        self._stored, self._of_files = last, of_files
        self._last = {} if of_files else last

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
            if last is None and self._of_files and _is_one_trade(first.total, grown):
                grown[0] = first.total
            # Subtraction leaves noise in the digits that a total does not have.
            sizes[rows], is_stale[rows] = grown.round(8), grown == 0
            is_stale[rows[0]] &= last is not None or first.total == 0
            self._last[symbol] = newest = LastTotal(int(times[-1]), float(own[-1]), float(highs[-1]))
            if stored is None or stored.ts <= newest.ts:
                self._stored[symbol] = newest
        return _without(replace(batch, columns=columns | {"size": sizes}), is_stale)


def _is_one_trade(total: float, sizes: NDArray[np.float64]) -> bool:
    """Whether a first total is like the sizes that follow, as it is at the start of a day."""
    following = sizes[sizes > 0][:_OPENING_ROWS]
    return bool(len(following)) and total <= max(following.max(), 10 * np.median(following))


def _without(batch: SourceBatch, is_stale: Mask) -> SourceBatch:
    if not is_stale.any():
        return batch
    return batch.take(np.flatnonzero(~is_stale)).with_left_out((), {"no_new_volume": int(is_stale.sum())})
