"""When a market is open: from an exchange's calendar, or from plain hours."""

import re
from datetime import date, timedelta
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from firsttouch.engine.config import exchanges
from firsttouch.engine.config.durations import ALWAYS

if TYPE_CHECKING:
    import pandas as pd

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2150, 12, 31)
_MINUTES_A_DAY = 24 * 60

Sessions = dict[date, tuple[tuple[int, int], ...]]
"""For each trading day its opens and closes, in nanoseconds since 1970 UTC. A lunch break splits one."""


class MarketHours(NamedTuple):
    """The settings that decide when a market is open."""

    calendar: str | None
    extended: bool
    hours: str | None
    tz: str | None
    days: tuple[str, ...]

    def known_days(self) -> tuple[date, date]:
        """The first and last day whose hours can be told."""
        if not self.calendar:
            return FIRST_DAY, LAST_DAY
        first, last = exchanges.known_years(self.calendar, extended=self.extended)
        return max(date(first, 1, 1), FIRST_DAY), min(date(last, 12, 31), LAST_DAY)

    def sessions(self, first: date, last: date) -> Sessions:
        """The sessions of the trading days from `first` to `last`, in order and never overlapping."""
        # The days before are read too, since a session cannot open until the one before has closed.
        earlier = first - timedelta(7)
        if self.calendar:
            times = exchanges.opens_and_closes(self.calendar, earlier, last, extended=self.extended)
        else:
            times = self._opens_and_closes(earlier, last)
        sessions, closed_at = {}, ALWAYS
        for day, row in zip((one.date() for one in times.index), times.to_numpy().tolist(), strict=True):
            intervals = []
            for opens_at, closes_at in zip(row[::2], row[1::2], strict=True):
                if max(opens_at, closed_at) < closes_at:
                    intervals.append((max(opens_at, closed_at), closed_at := closes_at))
            if intervals and day >= first:
                sessions[day] = tuple(intervals)
        return sessions

    def _opens_and_closes(self, first: date, last: date) -> "pd.DataFrame":
        import pandas as pd

        days = pd.date_range(first, last, unit="ns")
        days = days[days.day_of_week.isin([_WEEKDAYS.index(name) for name in self.days])]
        local = [days + timedelta(minutes=minute) for minute in parse_hours(self.hours or "")]
        # An hour that comes twice, as daylight saving ends, means the first.
        zoned = [one.tz_localize(self.tz, np.ones(len(days), bool), "shift_forward") for one in local]
        return pd.DataFrame(dict(enumerate(map(exchanges.nanoseconds, zoned))), days)


def parse_hours(text: str) -> list[int]:
    """Opens and closes in turn, as minutes from the start of the day on which the session ends."""
    minutes: list[int] = []
    for part in text.split(","):
        if not (match := re.fullmatch(r"\s*(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)\s*", part)):
            raise ValueError('expected hours such as "09:30-16:00", or with lunch "09:00-11:30, 12:30-15:00"')
        for hour, minute in (match.group(1, 2), match.group(3, 4)):
            if (time := 60 * int(hour) + int(minute)) > _MINUTES_A_DAY:
                raise ValueError(f"{hour}:{minute} is no time of day")
            while minutes and time <= minutes[-1]:
                time += _MINUTES_A_DAY
            minutes.append(time)
    if minutes[-1] - minutes[0] > _MINUTES_A_DAY:
        raise ValueError("the hours must be in order, and span at most a day")
    return [time - _MINUTES_A_DAY * (minutes[-1] > _MINUTES_A_DAY) for time in minutes]


def check_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('expected a time zone such as "America/New_York"') from None
