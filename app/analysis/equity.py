"""Equity curves: what a trader who held a position, and paid for each change of it, would have made.

Each symbol has one unit of capital, and a position of 1 puts all of it at stake. Nothing compounds.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats, TableArray, Times
from firsttouch.analysis.candle_times import in_known_time
from firsttouch.analysis.order_prices import OrderPrices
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
    if of_candles:
        bars, labels = in_known_time(bars, labels, unresolved, settings)
        # The table has one row where a bet ends within a candle and another starts after it.
        positions = positions[:0] if settings.barriers.path == "ticks" else positions
    labels, positions = _leaving_before_breaks(labels, positions)
    starts, sides, sizes = (
        np.concatenate([labels[name], unresolved[name]]) for name in ("signal_ts", "side", "bet_size")
    )
    ends = np.concatenate([labels["exit_order_ts"], np.full(len(unresolved), NEVER)])
    seqs = np.concatenate([labels["entry_seq"], unresolved["entry_seq"]])

    def added_up(signed_sizes: Floats) -> Positions:
        return _from_bets(starts, seqs, ends, labels["exit_seq"], signed_sizes, settings.positions.step)

    # Tables that begin after their state did lack the first positions. The bets' own sizes give those.
    sized = added_up(sides * sizes)
    earlier = sized.ts < (positions["ts"][0] if len(positions) else NEVER)
    published = Positions(
        np.concatenate([sized.ts[earlier], positions["ts"]]),
        np.concatenate([sized.values[earlier], positions["position"]]),
    )
    prices, cost = (
        OrderPrices(bars, labels, unresolved),
        partial(_costs_at, labels, settings.meta.cost_bps / 10_000),
    )
    return Equity(*(_marked(held, bars, prices, cost) for held in (added_up(sides * 1.0), published)))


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


def _from_bets(
    starts: Times, start_seqs: Times, ends: Times, end_seqs: Times, signed_sizes: Floats, step: float
) -> Positions:
    """Ticks that share a stamp are kept apart, so a bet that starts and ends within one still trades."""
    ended = len(end_seqs)
    # A bet that passes its deadline with no tick of its own ends just after the tick that started it.
    turns = np.concatenate([2 * start_seqs, 2 * end_seqs + (end_seqs == start_seqs[:ended])])
    times = np.concatenate([starts, ends[:ended]])
    order = np.lexsort((turns, times))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(times[order]) != 0) | (np.diff(turns[order]) != 0)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.cumsum(is_new) - 1
    end_ranks = np.concatenate([ranks[len(starts) :], ends[ended:]])
    changed, values = from_bets(ranks[: len(starts)], end_ranks, signed_sizes, step)
    return Positions(times[order][is_new][changed], values)


def _marked(
    held: Positions, bars: TableArray, prices: OrderPrices, cost_at: Callable[[Times], Floats]
) -> Curve:
    """A point at each bar close, and a last one after whatever is still held has been closed."""
    # A position from before the first bar is taken up at its close.
    first = max(int(np.searchsorted(held.ts, bars["ts"][0])) - 1, 0)
    end = max(prices.last_ts, int(held.ts.max(initial=prices.last_ts)))
    times = np.append(np.maximum(held.ts[first:], bars["ts"][0]), end)
    values = np.append(held.values[first:], 0.0)
    changes = np.diff(values, prepend=0.0)
    times, values, changes = (column[changes != 0] for column in (times, values, changes))
    fills = prices.at(times, np.sign(changes))

    # Row 0 is the flat start.
    values, fills = np.append(0.0, values), np.append(1.0, fills)
    costs = np.abs(changes) * cost_at(times) / 2
    gains = values[:-1] * (fills[1:] / fills[:-1] - 1) - costs
    realised = np.append(0.0, np.cumsum(gains))
    # An order that leaves at a bar's close fills after it.
    rows = np.searchsorted(times, bars["ts"], "left")
    marks = realised[rows] + values[rows] * (bars["close"] / fills[rows] - 1)
    turnover, position = float(np.abs(changes).sum()), np.append(values[rows], 0.0)
    equity = np.append(marks, realised[-1])
    return Curve(np.append(bars["ts"], end), equity, turnover, position, float(costs.sum()))


def _costs_at(labels: TableArray, latest: float, times: Times) -> Floats:
    """A round trip's cost can be changed on a state. At each time it was what the next bet to end paid."""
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
