"""The user's own columns. For each symbol, `values` has a row for each held tick, and the two below."""

import math

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.tick_queue import CAPACITY

LAST_KNOWN, INCOMING = CAPACITY, CAPACITY + 1
ROWS = CAPACITY + 2
# Models square their inputs.
LARGEST_FEATURE = 1e100

Values = NDArray[np.float64]


@hot
def is_known(value: float) -> bool:
    return abs(value) < LARGEST_FEATURE


@hot
def read(values: Values, symbol: int, given: Values, position: int) -> None:
    """Takes a chunk's row. `given` has no rows if the input has none of the columns."""
    for column in range(values.shape[2]):
        values[symbol, INCOMING, column] = given[position, column] if len(given) else math.nan


@hot
def hold(values: Values, symbol: int, position: int) -> None:
    for column in range(values.shape[2]):
        values[symbol, position, column] = values[symbol, INCOMING, column]


@hot
def use(values: Values, symbol: int, given: Values, position: int) -> None:
    for column in range(given.shape[1]):
        if is_known(given[position, column]):
            values[symbol, LAST_KNOWN, column] = given[position, column]


@compiled
def drop_oldest(values: Values, symbol: int, still_held: int) -> None:
    for position in range(still_held):
        for column in range(values.shape[2]):
            values[symbol, position, column] = values[symbol, position + 1, column]
