"""Takes time text apart, exactly and cell by cell.

Library parsers take one format, fail a whole column for one cell, or pass through floats. Here only the
clock is parsed for every row. The date in front of it seldom changes, so only its position is
noted, and `dates.py` parses each distinct date once.
"""

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.operators.compiled import entry_point, hot

OTHER, NUMBER, LOCAL, ZONED = range(4)
"""What a cell holds: a plain number, a clock time without or with a UTC offset, or none of those."""

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

_ZERO, _SPACE, _COLON, _POINT, _COMMA, _PLUS, _MINUS = b"0 :.,+-"
_A, _D, _M, _P, _T, _Z = b"admptz"
_UTC, _GMT = (int.from_bytes(word) for word in (b"utc", b"gmt"))
_LOWER = 32
_BILLIONTHS = 10 ** np.arange(9, -1, -1)


@hot
def _byte(data: Bytes, at: int) -> int:
    # An unsigned index spares the check for a negative one. An int64 wraps around even when not compiled.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@hot
def _is_digit(byte: int) -> bool:
    return bool(np.uint8(byte - _ZERO) <= 9)


@hot
def _digits(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value = 0
    while at < end and _is_digit(_byte(data, at)):
        value = value * 10 + (_byte(data, at) - _ZERO)
        at += 1
    return value, at


@hot
def _fraction(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Billionths, if a decimal mark stands at `at`."""
    if at == end or (_byte(data, at) != _POINT and _byte(data, at) != _COMMA):
        return 0, at
    value, after = _digits(data, at + 1, min(end, at + 10))
    return value * _BILLIONTHS[after - at - 1], _digits(data, after, end)[1]


@hot
def _same(data: Bytes, one: int, other: int, width: int) -> bool:
    difference = 0
    for index in range(width):
        difference |= _byte(data, one + index) ^ _byte(data, other + index)
    return difference == 0


@hot
def _suffix(data: Bytes, at: int, end: int, hour: int) -> tuple[int, int]:
    """The cell's kind, and the seconds that AM, PM and a UTC offset add to its clock."""
    kind, shift = LOCAL, 0
    while at < end:
        letter = _byte(data, at) | _LOWER
        word = (
            (letter << 16 | (_byte(data, at + 1) | _LOWER) << 8 | _byte(data, at + 2) | _LOWER)
            if at + 2 < end
            else 0
        )
        if _byte(data, at) == _SPACE:
            at += 1
        elif letter in (_A, _P) and at + 1 < end and _byte(data, at + 1) | _LOWER == _M and hour <= 12:
            shift, at = (hour % 12 + 12 * (letter == _P) - hour) * 3600, at + 2
        elif letter == _Z:
            kind, at = ZONED, at + 1
        elif word in (_UTC, _GMT):
            kind, at = ZONED, at + 3
        elif _byte(data, at) == _PLUS or _byte(data, at) == _MINUS:
            hours, after = _digits(data, at + 1, end)
            minutes, width = 0, after - at - 1
            if width == 4:
                hours, minutes = hours // 100, hours % 100
            elif after + 3 == end and _byte(data, after) == _COLON:
                minutes, after = _digits(data, after + 1, end)
            if after != end or width not in (1, 2, 4) or hours > 18 or minutes > 59:
                return OTHER, 0
            return ZONED, shift + (hours * 3600 + minutes * 60) * (1 if _byte(data, at) == _MINUS else -1)
        else:
            return OTHER, 0
    return kind, shift


@entry_point
def scan(
    offsets: Integers, data: Bytes, kinds: Bytes, whole: Integers, nanos: Integers, dates: Integers
) -> int:
    """Fills the last four arrays, and returns how many date spans it wrote.

    A number is `whole` plus `nanos` billionths. A clock is `nanos` after the midnight of date number
    `whole`, whose text is data[dates[2 * whole]:dates[2 * whole + 1]].
    """
    spans = last_start = lead = hour = 0
    for row in range(len(kinds)):
        kinds[row], whole[row], nanos[row] = OTHER, 0, 0
        start, end = offsets[row], offsets[row + 1]
        while start < end and _byte(data, start) <= _SPACE:
            start += 1
        while start < end and _byte(data, end - 1) <= _SPACE:
            end -= 1

        # Most rows start with the same date, hour and colon as the row before. `lead` is the width of that.
        if not 0 < lead < end - start or not _same(data, start, last_start, lead):
            value, at = _digits(data, start, end)
            fits = 0 < at - start <= 19 and value >= 0
            fraction, at = _fraction(data, at, end)
            if at == end:
                if fits:
                    kinds[row], whole[row], nanos[row] = NUMBER, value, fraction
                continue
            while at < end and _byte(data, at) != _COLON:
                at += 1
            clock = at
            while clock > start and _is_digit(_byte(data, clock - 1)):
                clock -= 1
            if at == end or not 0 < at - clock <= 2:
                continue
            last_start, lead, hour = start, at + 1 - start, _digits(data, clock, at)[0]
            # ISO puts T between date and clock, and kdb+ puts D.
            clock -= clock > start and _byte(data, clock - 1) | _LOWER in (_T, _D)
            dates[2 * spans], dates[2 * spans + 1] = start, clock
            spans += 1

        minute, at = _digits(data, start + lead, end)
        second = fraction = 0
        if at != start + lead + 2:
            continue
        if at < end and _byte(data, at) == _COLON:
            second, at = _digits(data, at + 1, end)
            if at != start + lead + 5:
                continue
            fraction, at = _fraction(data, at, end)
        kind, shift = _suffix(data, at, end, hour)
        if kind != OTHER and hour < 24 and minute < 60 and second <= 60:
            kinds[row], whole[row] = kind, spans - 1
            nanos[row] = (hour * 3600 + minute * 60 + second + shift) * 10**9 + fraction
    return spans
