"""A candle's length: as the user writes it, as its stamps show it, and added to a stamp."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.durations import DAY, HOUR, SECOND, parse_duration

MINUTE = 60 * SECOND
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_CUSTOMARY = {
    *(count * SECOND for count in (1, 5, 10, 15, 30)),
    *(count * MINUTE for count in (1, 2, 3, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)),
}
MOST_GAPS = 16
"""Candles whose first gaps show no length are irregular."""


class Length(NamedTuple):
    """Nanoseconds or months. Whole days are the calendar's, so one may last 23 or 25 hours."""

    ns: int = 0
    months: int = 0

    def __str__(self) -> str:
        if self.months:
            return f"{self.months}mo"
        return next(f"{self.ns // unit}{name}" for name, unit in _UNITS.items() if self.ns % unit == 0)

    def after(self, ts: NDArray[np.int64], zone: str | None) -> NDArray[np.int64]:
        """The ends of the candles that open at these times."""
        if not self.months and (self.ns % DAY or zone in (None, "UTC")):
            return ts + self.ns
        from firsttouch.connectors.sources.cells.zones import to_local

        # Many symbols share each stamp.
        starts = np.append(0, np.flatnonzero(ts[1:] != ts[:-1]) + 1)
        opens = ts[starts]
        local = to_local(opens, zone)
        lengths = self._of_months(local) if self.months else self.ns
        clock_change = to_local(opens + lengths, zone) - (local + lengths)
        return np.repeat(opens + lengths - clock_change, np.diff(starts, append=len(ts)))

    def _of_months(self, local: NDArray[np.int64]) -> NDArray[np.int64]:
        """One that opens in a month's first days ends with its last month. Any other gets long months."""
        # Where the zone is not known, the first of the month may start on the evening before.
        days = (local // DAY + (local % DAY >= 15 * HOUR)).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        rest = ((months + self.months).astype("datetime64[D]") - days).astype(np.int64)
        return np.where((days - months).astype(np.int64) < 7, rest, 31 * self.months) * DAY


def parse_length(text: str) -> Length:
    if months := re.fullmatch(r"\s*([1-9]\d{0,2})\s*(mo|months?)\s*", text):
        return Length(months=int(months[1]))
    try:
        if nanoseconds := parse_duration(text):
            return Length(nanoseconds)
    except ValueError:
        pass
    raise ValueError("expected a length such as 1min, 4h, 1d, 1w or 1mo")


def shown_length(stamps: Sequence[int], *, has_ended: bool) -> Length | None:
    """The length that a symbol's first stamps show, going by as few of them as it takes.

    That is their shortest gap, once it is half of all gaps and has come often enough: once for a day, twice
    for another customary length, and else eight times. Once is enough if no more stamps will come.
    """
    gaps: list[Length] = []
    for earlier, later in pairwise(stamps[: MOST_GAPS + 1]):
        if later > earlier:
            gaps.append(_rounded(later - earlier))
            if length := _settled(gaps, has_ended=False):
                return length
    return _settled(gaps, has_ended=True) if has_ended and gaps and len(stamps) <= MOST_GAPS else None


def _settled(gaps: list[Length], *, has_ended: bool) -> Length | None:
    shortest = min(gaps, key=lambda gap: (gap.months, gap.ns))
    count = gaps.count(shortest)
    if shortest.ns == DAY:
        return shortest
    is_customary = bool(shortest.months) or shortest.ns in (*_CUSTOMARY, 7 * DAY)
    needed = (2 if is_customary else 8) if not has_ended else 1 if is_customary or len(gaps) == 1 else 2
    return shortest if count >= needed and 2 * count >= len(gaps) else None


def _rounded(gap: int) -> Length:
    """Clock changes make days differ, and holidays move the start of a week or a month."""
    days = round(gap / DAY)
    if not days or abs(gap - days * DAY) not in (0, HOUR):
        return Length(gap)
    for months in (1, 3, 6, 12):
        if abs(days - months * 30.44) < 4.5:
            return Length(months=months)
    return Length((7 if 6 <= days <= 8 else days) * DAY)
