"""Trailing stops: for each side, a tree over a tracker's slots whose root knows the nearest stop.

A new best price is written at the root alone, and reaches the leaves only when one of them is needed. So a
tick costs the same however many stops it moves. Node 1 is the root, node n has the children 2n and 2n + 1,
and the leaf of slot i is node capacity + i. Prices are multiplied by the side, so that higher is better.
"""

import math

import numpy as np

from firsttouch.engine.operators import levels
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import FLOAT, Field, Record, Records, RecordType

NO_SLOT = -1
ROOT = 1

# Of the bets under a node: the least distance of a stop, and the nearest stop. All of them have seen `best`,
# which the node's children may not know yet.
NODE = RecordType(loss=FLOAT, stop=FLOAT, best=FLOAT)
NODES = Field(NODE, 4)
"""What each slot holds: two nodes of each side's tree."""


@compiled
def clear(slots: Records) -> None:
    for number in range(ROOT, 2 * len(slots)):
        for side in (1, -1):
            _empty(_node(slots, side, number))


@compiled
def add(slots: Records, position: int, side: int, loss: float, best_price: float) -> None:
    number = len(slots) + position
    levels_above = 0
    while number >> (levels_above + 1):
        levels_above += 1
    # The prices that the nodes above it hold are from before this bet.
    for shift in range(levels_above, 0, -1):
        _pass_down(slots, side, number >> shift)
    leaf = _node(slots, side, number)
    leaf.loss, leaf.stop, leaf.best = loss, -math.inf, -math.inf
    _see(leaf, side, side * best_price)
    _update_above(slots, side, number)


@compiled
def see_prices(slots: Records, high: float, low: float) -> None:
    _see(_node(slots, 1, ROOT), 1, high)
    _see(_node(slots, -1, ROOT), -1, -low)


@compiled
def pop_reached(slots: Records, side: int, price: float) -> tuple[int, float]:
    """Removes a bet of this side whose stop the price reaches. Gives its slot and best price, or NO_SLOT."""
    number = ROOT
    if _node(slots, side, number).stop < side * price:
        return NO_SLOT, math.nan
    while number < len(slots):
        _pass_down(slots, side, number)
        number = 2 * number + int(_node(slots, side, 2 * number).stop < side * price)
    leaf = _node(slots, side, number)
    best_price = side * leaf.best
    _empty(leaf)
    _update_above(slots, side, number)
    return number - len(slots), best_price


@compiled
def quiet_range(slots: Records) -> tuple[float, float]:
    """The upper and lower price between which a tick neither reaches a stop nor moves one."""
    longs, shorts = _node(slots, 1, ROOT), _node(slots, -1, ROOT)
    upper, lower = -shorts.stop, longs.stop
    if longs.loss < math.inf:
        upper = min(upper, _just_above(longs.best))
    if shorts.loss < math.inf:
        lower = max(lower, -_just_above(shorts.best))
    return upper, lower


@compiled
def flush(slots: Records) -> None:
    """Passes the best prices down to all leaves."""
    for number in range(ROOT, len(slots)):
        for side in (1, -1):
            _pass_down(slots, side, number)


@compiled
def best_price_of(slots: Records, position: int, side: int) -> float:
    """After `flush`."""
    return float(side * _node(slots, side, len(slots) + position).best)


@hot
def _node(slots: Records, side: int, number: int) -> Record:
    return slots[number >> 1].nodes[2 * (number & 1) + int(side < 0)]


@hot
def _empty(node: Record) -> None:
    node.loss, node.stop, node.best = math.inf, -math.inf, -math.inf


@hot
def _just_above(price: float) -> float:
    return float(np.nextafter(price, math.inf))


@compiled
def _see(node: Record, side: int, price: float) -> None:
    if price > node.best and node.loss < math.inf:
        node.best = price
        node.stop = max(node.stop, side * levels.first_touch(side * price, node.loss, float(-side)))


@compiled
def _pass_down(slots: Records, side: int, number: int) -> None:
    node = _node(slots, side, number)
    _see(_node(slots, side, 2 * number), side, node.best)
    _see(_node(slots, side, 2 * number + 1), side, node.best)
    node.best = -math.inf


@compiled
def _update_above(slots: Records, side: int, number: int) -> None:
    while number > ROOT:
        number >>= 1
        node = _node(slots, side, number)
        left, right = _node(slots, side, 2 * number), _node(slots, side, 2 * number + 1)
        node.loss, node.stop = min(left.loss, right.loss), max(left.stop, right.stop)
