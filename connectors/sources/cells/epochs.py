"""Times that are numbers."""

import re

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import Mask
from firsttouch.engine.config.durations import SECOND

Integers = NDArray[np.int64]

NANOS_IN = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

_DIGITS_OF_A_DATE = re.compile(
    r"(19[89]|20[0-4])\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){2}(\d{3})?)?"
)
_LARGEST = 9_200_000_000 * SECOND
_FROM_1980, _TO_2100 = 315_532_800 * SECOND, 4_102_444_800 * SECOND


def scaled(whole: Integers, billionths: Integers | None, unit: str) -> tuple[Integers, Mask | None]:
    """Converts to nanoseconds. Also returns the rows that are too large for that, or None if none is."""
    factor = NANOS_IN[unit]
    if factor == 1:
        return whole, None
    nanos = whole * factor if billionths is None else whole * factor + billionths // (10**9 // factor)
    limit = _LARGEST // factor
    if whole.min() >= -limit and whole.max() <= limit:
        return nanos, None
    return nanos, (whole < -limit) | (whole > limit)


def plausible(whole: Integers, unit: str) -> Mask:
    """The numbers that fall in 1980 to 2099 when read in this unit. No number does so in two units."""
    return (whole >= _FROM_1980 // NANOS_IN[unit]) & (whole < _TO_2100 // NANOS_IN[unit])


def by_magnitude(whole: Integers, billionths: Integers | None) -> tuple[Integers, Mask | None, list[str]]:
    """Reads each number in the unit that makes it `plausible`.

    Returns nanoseconds, the rows that fit no unit, and the units that were used.
    """
    ends = np.array([whole.min(), whole.max()])
    for unit in NANOS_IN:
        if plausible(ends, unit).all():
            return scaled(whole, billionths, unit)[0], None, [unit]
    nanos, unknown, units = whole, np.ones(len(whole), np.bool_), []
    for unit in NANOS_IN:
        if (rows := plausible(whole, unit)).any():
            nanos = np.where(rows, scaled(whole, billionths, unit)[0], nanos)
            unknown &= ~rows
            units.append(unit)
    return nanos, unknown, units


def clock_decimals(whole: Integers) -> int | None:
    """How many digits follow HHMMSS, if the numbers are plainly a clock's and do not count from midnight."""
    values = np.unique(whole[:2000])
    if len(values) < 3 or values[0] < 0:
        return None
    decimals = {5: 0, 6: 0, 8: 3, 9: 3, 11: 6, 12: 6, 14: 9, 15: 9}.get(len(str(values[-1])))
    clocks = np.unique(values // 10 ** (decimals or 0))
    if decimals is None or ((clocks >= 240_000) | (clocks // 100 % 100 > 59) | (clocks % 100 > 59)).any():
        return None
    # A count would be past the day's end, or would not keep jumping from 59 to 100.
    jumps = len(np.unique(clocks // 100)) > 3 and len(np.unique(clocks % 100)) >= 30
    return decimals if clocks[-1] >= 86_400 or jumps else None


def plainly_not_nanoseconds(whole: Integers) -> bool:
    """Whether a column that should hold nanoseconds holds a coarser epoch, or dates written as digits.

    Synthetic times that count nanoseconds from zero pass through the same magnitudes. They are told apart
    because they are round numbers, or because the last is much larger than the first.
    """
    sample = whole[:: max(1, len(whole) // 256)]
    if all(_DIGITS_OF_A_DATE.fullmatch(str(number)) for number in sample):
        return True
    coarse = plausible(sample, "s") | plausible(sample, "ms") | plausible(sample, "us")
    if coarse.sum() <= len(sample) / 2:
        return False
    sample = np.sort(sample[coarse])
    low, high = int(sample[len(sample) // 10]), int(sample[-1 - len(sample) // 10])
    # Only bars, which fall on whole minutes, span a decade within a file's first rows.
    widest = 2 if low < 10**11 or not (sample % 60_000).any() else 1.2
    if widest * low <= high < 500 * low or len(str(sample[0]).rstrip("0")) == 1:
        return False
    return low == high or bool((sample % (10**9 if low > 10**14 else 10**6)).any())
