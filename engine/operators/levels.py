"""The exact price at which a barrier is touched."""

import math

import numpy as np

from firsttouch.engine.operators.compiled import compiled, hot


@compiled
def first_touch(start: float, gain: float, direction: float) -> float:
    """The nearest price whose gain from `start`, as floats compute it, is at least `gain`.

    start x (1 + gain) can be a few floats off, and on a price grid ticks land right there.
    """
    level = start * (1 + direction * gain)
    if gain == 0 or not 0 < level < math.inf:
        return direction * math.inf
    margin = direction * 2e-15 * max(start, level)
    short, beyond = level - margin, level + margin
    while True:
        middle = (short + beyond) / 2
        if not min(short, beyond) < middle < max(short, beyond):
            return beyond
        if direction * (middle / start - 1) >= gain:
            beyond = middle
        else:
            short = middle


@hot
def as_key(level: float) -> int:
    """An integer that sorts as the level does. Every level below 0 counts as 0."""
    return int(np.float64(max(level, 0.0)).view(np.int64))
