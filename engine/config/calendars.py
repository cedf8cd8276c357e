"""When a market is open: from an exchange's calendar, or from plain hours."""

import re
from datetime import date, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from firsttouch.engine.errors import nearest

if TYPE_CHECKING:
    import pandas as pd

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_FIRST_DAY, _LAST_DAY = date(1900, 1, 1), date(2150, 12, 31)
_MINUTES_A_DAY = 24 * 60

Sessions = dict[date, tuple[tuple[int, int], ...]]
"""For each trading day its opens and closes, in nanoseconds since 1970 UTC. A break splits a session."""


class MarketHours(NamedTuple):
    """The settings that decide when a market is open."""

    calendar: str | None
    extended: bool
    hours: str | None
    tz: str | None
    days: tuple[str, ...]

    def known_days(self) -> tuple[date, date]:
        """The first and last day whose hours can be told."""
        return _FIRST_DAY, _LAST_DAY

    def sessions(self, first: date, last: date) -> Sessions:
        """The sessions of the trading days from `first` to `last`, in order and never overlapping."""
        return self._from_calendar(first, last) if self.calendar else self._from_hours(first, last)

    def _from_calendar(self, first: date, last: date) -> Sessions:
        calendar = exchange_calendar(self.calendar)
        times = calendar.regular_market_times
        start = "pre" if self.extended and "pre" in times else "market_open"
        end = "post" if self.extended and "post" in times else "market_close"
        table = calendar.schedule(first, last, start=start, end=end)
        names = [name for name in (start, "break_start", "break_end", end) if name in table]
        rows = zip(*(_nanoseconds(table[name]) for name in names), strict=True)
        return {
            day.date(): tuple((a, b) for a, b in zip(row[::2], row[1::2], strict=True) if a < b)
            for day, row in zip(table.index, rows, strict=True)
        }

    def _from_hours(self, first: date, last: date) -> Sessions:
        import pandas as pd

        days = pd.date_range(first, last)
        days = days[days.dayofweek.isin([_WEEKDAYS.index(name) for name in self.days])]
        columns = [
            (days + timedelta(minutes=minute)).tz_localize(
                self.tz, ambiguous=[True] * len(days), nonexistent="shift_forward"
            )
            for minute in parse_hours(self.hours or "")
        ]
        rows = zip(*map(_nanoseconds, columns), strict=True)
        return {
            day.date(): tuple((a, b) for a, b in zip(row[::2], row[1::2], strict=True) if a < b)
            for day, row in zip(days, rows, strict=True)
        }


def parse_hours(text: str) -> list[int]:
    """Opens and closes in turn, as minutes from the start of the day on which the session ends."""
    minutes: list[int] = []
    for part in text.split(","):
        if not (match := re.fullmatch(r"\s*(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)\s*", part)):
            raise ValueError(
                'expected hours such as "09:30-16:00", or with a break "09:00-11:30, 12:30-15:00"'
            )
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


@cache
def exchange_calendar(name: str) -> Any:
    # It takes half a second to import, which only a config with a calendar pays.
    import pandas_market_calendars as calendars

    if name not in (names := calendars.get_calendar_names()):
        by_lower = {known.lower(): known for known in names}
        raise ValueError(f'there is no such calendar; the nearest is "{by_lower[nearest(name, by_lower)]}"')
    return calendars.get_calendar(name)


def _nanoseconds(times: "pd.Series[Any] | pd.DatetimeIndex") -> list[int]:
    return list(times.to_numpy("datetime64[ns]").view("i8").tolist())
