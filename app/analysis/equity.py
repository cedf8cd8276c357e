"""Equity curves: what a trader who held a position, and paid for each change of it, would have made.

Each symbol has one unit of capital, and a position of 1 puts all of it at stake. Nothing compounds.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats, TableArray, Times, counted
from firsttouch.analysis.candle_times import candle_length, in_known_time
from firsttouch.analysis.order_prices import OrderPrices
from firsttouch.analysis.spreads import exit_slippage, spread_from
from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.barriers import BREAK
from firsttouch.engine.operators.positions import from_bets


class Curve(NamedTuple):
    """The profit so far and the position at each time, and the total size and cost of its changes."""

    ts: Times
    equity: Floats
    turnover: float
    position: Floats
    costs: float


class Equity(NamedTuple):
    """The curves, at the same times, of every signal at size 1 and of the positions that were published."""

    primary: Curve
    model: Curve


class Positions(NamedTuple):
    """A position from each time on."""

    ts: Times
    values: Floats


_NO_CURVE = Curve(np.empty(0, np.int64), np.empty(0), 0.0, np.empty(0), 0.0)


class Stretch(NamedTuple):
    """One symbol's rows, in adjusted prices, from which the curve is made for the bars in `own`.

    Where that is not the whole run, the bars reach further on both sides. The labels are all that lived
    during those bars, and the positions begin with the last one before them.
    """

    bars: TableArray
    labels: TableArray
    positions: TableArray
    own: slice


class SymbolAccounts:
    """Makes one symbol's curves a stretch at a time, so that a long run need not be in memory.

    `note` must have seen each label once before the first call of `curves`.
    """

    def __init__(self, unresolved: TableArray, settings: Settings, *, of_candles: bool) -> None:
        self._unresolved, self._settings, self._of_candles = unresolved, settings, of_candles
        self._slippage, self._delays = np.zeros((2, 2)), Counter[int]()
        self._accounts = {name: _Account() for name in Equity._fields}
        self._note_delays(unresolved)

    def note(self, labels: TableArray) -> None:
        self._slippage += exit_slippage(counted(labels))
        self._note_delays(labels)

    def curves(self, stretch: Stretch, names: Sequence[str] = Equity._fields) -> list[Curve]:
        """The next part of each of these curves. The last part ends after what is held has been closed."""
        bars, labels, positions, own = stretch
        unresolved, settings = self._unresolved, self._settings
        if (length := candle_length(self._delays)) is not None:
            bars, labels = in_known_time(bars, labels, unresolved, settings, length)
        if self._of_candles and settings.barriers.path == "ticks":
            # The table has one row where a bet ends within a candle and another starts after it.
            positions = positions[:0]
        labels, positions = _leaving_before_breaks(labels, positions)
        prices = OrderPrices(bars, labels, unresolved, spread_from(self._slippage))
        cost_at = partial(_costs_at, labels, settings.meta.cost_bps / 10_000)
        added_up = partial(_from_bets, labels, unresolved, settings.positions.step)
        found = []
        for name in names:
            if name == "primary":
                held = added_up(1.0)
            else:
                sizes = np.concatenate([labels["bet_size"], unresolved["bet_size"]])
                held = _with_first_positions(added_up(sizes), positions)
            found.append(self._accounts[name].marked(held, bars, own, prices, cost_at))
        return found

    def _note_delays(self, bets: TableArray) -> None:
        if self._of_candles:
            self._delays.update((bets["signal_ts"] - bets["entry_ts"]).tolist())


def symbol_equity(
    bars: TableArray,
    labels: TableArray,
    unresolved: TableArray,
    positions: TableArray,
    settings: Settings,
    *,
    of_candles: bool = False,
) -> Equity:
    """From one symbol's rows of each table, in adjusted prices."""
    if not len(bars):
        return Equity(_NO_CURVE, _NO_CURVE)
    accounts = SymbolAccounts(unresolved, settings, of_candles=of_candles)
    accounts.note(labels)
    return Equity(*accounts.curves(Stretch(bars, labels, positions, slice(0, len(bars)))))


def together(symbols: Sequence[Equity]) -> Equity:
    """The sum over symbols, with one point for each time at which any of them has one."""
    return Equity(summed([one.primary for one in symbols]), summed([one.model for one in symbols]))


def _leaving_before_breaks(labels: TableArray, positions: TableArray) -> tuple[TableArray, TableArray]:
    """A break is known only after its jump, but its bets fill before it. So nothing is held across it."""
    if not (ended := labels["barrier"] == BREAK).any():
        return labels, positions
    labels = labels.copy()
    for known in np.unique(labels["exit_order_ts"][ended]):
        these = ended & (labels["exit_order_ts"] == known)
        left = max(labels["exit_ts"][these].max(), labels["signal_ts"][these].max())
        labels["exit_order_ts"][these] = left
        before, after = np.searchsorted(positions["ts"], [left, known], "right")
        if after and left < known:
            flat_and_back = positions[[after - 1, after - 1]]
            flat_and_back["ts"], flat_and_back["position"][0] = (left, known), 0.0
            positions = np.concatenate([positions[:before], flat_and_back, positions[after:]])
    return labels, positions


def _with_first_positions(sized: Positions, positions: TableArray) -> Positions:
    """If the state is older than the tables, they lack the first positions. The bets' sizes give those."""
    earlier = sized.ts < (positions["ts"][0] if len(positions) else NEVER)
    return Positions(
        np.concatenate([sized.ts[earlier], positions["ts"]]),
        np.concatenate([sized.values[earlier], positions["position"]]),
    )


def _from_bets(labels: TableArray, unresolved: TableArray, step: float, sizes: Floats | float) -> Positions:
    """Ticks that share a stamp are kept apart, so a bet that starts and ends within one still trades."""
    starts, start_seqs, sides = (
        np.concatenate([labels[name], unresolved[name]]) for name in ("signal_ts", "entry_seq", "side")
    )
    end_seqs, ended = labels["exit_seq"], len(labels)
    # A bet that passes its deadline with no tick of its own ends just after the tick that started it.
    tick_order = np.concatenate([2 * start_seqs, 2 * end_seqs + (end_seqs == start_seqs[:ended])])
    times = np.concatenate([starts, labels["exit_order_ts"]])
    order = np.lexsort((tick_order, times))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(times[order]) != 0) | (np.diff(tick_order[order]) != 0)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.cumsum(is_new) - 1
    end_ranks = np.concatenate([ranks[len(starts) :], np.full(len(unresolved), NEVER)])
    changed, values = from_bets(ranks[: len(starts)], end_ranks, sides * sizes, step)
    return Positions(times[order][is_new][changed], values)


class _Account:
    """A position, the price of its last change, and the profit up to that change."""

    def __init__(self) -> None:
        self._position, self._fill, self._realised = 0.0, 1.0, 0.0

    def marked(
        self,
        held: Positions,
        bars: TableArray,
        own: slice,
        prices: OrderPrices,
        cost_at: Callable[[Times], Floats],
    ) -> Curve:
        """A point at the close of each bar in `own`, and after the last of all, one with nothing held."""
        if own.start:
            first = int(np.searchsorted(held.ts, bars["ts"][own.start - 1]))
            times, values = held.ts[first:], held.values[first:]
        else:
            # A position from before the first bar is taken up at its close.
            first = max(int(np.searchsorted(held.ts, bars["ts"][0])) - 1, 0)
            times, values = np.maximum(held.ts[first:], bars["ts"][0]), held.values[first:]
        is_last, bars = own.stop == len(bars), bars[own]
        end = max(prices.last_ts, int(held.ts.max(initial=prices.last_ts)))
        if is_last:
            times, values = np.append(times, end), np.append(values, 0.0)
        else:
            stop = np.searchsorted(times, bars["ts"][-1])
            times, values = times[:stop], values[:stop]
        changes = np.diff(values, prepend=self._position)
        times, values, changes = (column[changes != 0] for column in (times, values, changes))
        fills = prices.at(times, np.sign(changes))

        # Row 0 is what was held before.
        values, fills = np.append(self._position, values), np.append(self._fill, fills)
        costs = np.abs(changes) * cost_at(times) / 2
        gains = values[:-1] * (fills[1:] / fills[:-1] - 1) - costs
        realised = np.cumsum(np.append(self._realised, gains))
        self._position, self._fill, self._realised = values[-1], fills[-1], realised[-1]
        # An order that leaves at a bar's close fills after it.
        rows = np.searchsorted(times, bars["ts"], "left")
        marks = realised[rows] + values[rows] * (bars["close"] / fills[rows] - 1)
        points = slice(len(bars) + is_last)
        return Curve(
            np.append(bars["ts"], end)[points],
            np.append(marks, realised[-1])[points],
            float(np.abs(changes).sum()),
            np.append(values[rows], 0.0)[points],
            float(costs.sum()),
        )


def _costs_at(labels: TableArray, latest: float, times: Times) -> Floats:
    """A round trip's cost at each time: what the next bet to end paid, since a state's cost can change."""
    order = np.argsort(labels["exit_order_ts"], kind="stable")
    costs: Floats = np.append(labels["cost"][order], latest)
    return costs[np.searchsorted(labels["exit_order_ts"][order], times)]


def summed(curves: Sequence[Curve]) -> Curve:
    curves = [_NO_CURVE, *curves]
    times = np.concatenate([curve.ts for curve in curves])
    order = np.argsort(times, kind="stable")
    is_last = np.diff(times[order], append=NEVER) != 0

    def total(lines: list[Floats]) -> Floats:
        steps = np.concatenate([np.diff(line, prepend=0.0) for line in lines])
        sums: Floats = np.cumsum(steps[order])[is_last]
        return sums

    return Curve(
        times[order][is_last],
        total([curve.equity for curve in curves]),
        sum(curve.turnover for curve in curves),
        total([curve.position for curve in curves]),
        sum(curve.costs for curve in curves),
    )
