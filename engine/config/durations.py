"""Lengths of time as the config writes them: "15min", or "40 bars"."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY
LONGEST = 36_500 * DAY
# Times that nothing reaches, and that everything has passed.
NEVER, ALWAYS = 2**63 - 1, -(2**63)

_UNITS = {
    name: nanoseconds
    for nanoseconds, names in {
        1: "ns",
        10**3: "us \N{MICRO SIGN}s",
        10**6: "ms",
        SECOND: "s sec secs second seconds",
        60 * SECOND: "m min mins minute minutes",
        HOUR: "h hr hour hours",
        DAY: "d day days",
        WEEK: "w week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT_AND_UNIT = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*([^\W\d]+)\s*")


class Span(NamedTuple):
    """A count of bars or of nanoseconds. The other is 0."""

    bars: int
    ns: int


@lru_cache
def parse_duration(text: str) -> int:
    """Nanoseconds in a duration such as "500ms", "15min" or "1d"."""
    match = _AMOUNT_AND_UNIT.fullmatch(text)
    # A capital M reads as months to some and as minutes to others.
    if not match or match[2] == "M" or match[2].lower() not in _UNITS:
        raise ValueError('expected a duration such as "500ms", "5s", "15min", "1h" or "1d"')
    nanoseconds = int(Decimal(match[1]) * _UNITS[match[2].lower()])
    if nanoseconds > LONGEST:
        raise ValueError("expected a duration of at most 100 years")
    return nanoseconds


def parse_span(text: str) -> Span:
    """A positive number of bars, or a positive duration."""
    if match := re.fullmatch(r"\s*([0-9]{1,9})\s*bars?\s*", text, re.IGNORECASE):
        span = Span(int(match[1]), 0)
    else:
        try:
            span = Span(0, parse_duration(text))
        except ValueError as error:
            raise ValueError(f'{error}, or a count such as "40 bars"') from None
    if span == (0, 0):
        raise ValueError("expected more than zero")
    return span


def sessions_in(text: str) -> int:
    """How many sessions a span in days or weeks means, a week being five. 0 for any other unit."""
    match = _AMOUNT_AND_UNIT.fullmatch(text)
    unit = _UNITS.get(match[2].lower(), 0) if match else 0
    if not match or unit < DAY:
        return 0
    if (count := Decimal(match[1]) * (1 if unit == DAY else 5)) % 1:
        raise ValueError(f'with a session, "{text}" must be a whole number of sessions; give it in hours')
    return int(count)
