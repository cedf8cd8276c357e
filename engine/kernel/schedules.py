"""Gives the loop each market's trading hours, as far as the ticks need them.

A day's hours never change once they are here, and a snapshot holds the days around its clocks. So a later
release of the calendar library changes no row that a stored state has yet to reproduce.
"""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from firsttouch.engine.config.calendars import MarketHours, Sessions
from firsttouch.engine.config.durations import DAY, NEVER, parse_span, sessions_in
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators import sessions, trading_time
from firsttouch.engine.operators.record import Records

_EPOCH = date(1970, 1, 1)
# A session lies within this of its trading day, in any time zone.
_MARGIN = timedelta(3)
_LONGEST_CLOSURE = timedelta(45)
_STORED_AHEAD = timedelta(14)
_LOADED_AHEAD = timedelta(200)
_FARTHEST_AHEAD = 20 * 365


class Schedule:
    """One market's sessions over an unbroken range of days."""

    def __init__(self, market: MarketHours, users: Iterable[Settings]) -> None:
        self.market = market
        self._users = list(users)
        self._days: Sessions = {}
        self._first, self._last = date.max, date.min

    def cover(self, ts: int) -> None:
        """Loads what a tick at this time needs."""
        day = day_of(ts)
        self._load(day - 2 * _MARGIN, day + self._ahead + _LOADED_AHEAD)

    def to_store(self, oldest_ts: int, newest_ts: int) -> Sessions:
        """The days that a state with these times needs, now and for a while."""
        first, last = day_of(oldest_ts) - _MARGIN, day_of(newest_ts) + self._ahead + _STORED_AHEAD
        self._load(first, last)
        # Days past the calendar's knowledge have no holidays yet, so a later release must win there.
        return {day: self._days[day] for day in _days_from(first, min(last, self.market.known_days()[1]))}

    def restore(self, days: Sessions) -> None:
        self._days |= days
        self._load(min(days), max(days))

    def served_until(self, days: Sessions) -> int:
        """The time from which a tick needs later days than these."""
        last = max(days)
        return NEVER if last >= self.market.known_days()[1] else _ts_of(last - self._ahead) + DAY

    def bounds(self) -> tuple[int, int, int, int]:
        """The times between which ticks are covered, and those between which the hours can be known."""
        first, last = self.market.known_days()
        covered = (_ts_of(self._first + _MARGIN), _ts_of(self._last - self._ahead)) if self._days else (0, 0)
        return *covered, _ts_of(first), _ts_of(last) + DAY

    def intervals(self) -> Records:
        trading = [self._days[day] for day in sorted(self._days) if self._days[day]]
        hours = trading_time.INTERVAL.zeros(sum(map(len, trading)))
        if not len(hours):
            return hours
        hours["open"], hours["close"] = np.array([one for session in trading for one in session]).T
        hours["ends_at"] = np.minimum(
            hours["close"] + sessions.CLOSING_SECOND, np.append(hours["open"][1:], NEVER)
        )
        hours["elapsed"] = np.cumsum(lengths := hours["close"] - hours["open"]) - lengths
        counts = np.array([len(session) for session in trading])
        hours["session"] = np.repeat(np.arange(len(trading)), counts)
        hours["first"], hours["last"] = np.repeat(
            [np.cumsum(counts) - counts, np.cumsum(counts) - 1], counts, axis=1
        )
        return hours

    @cached_property
    def _ahead(self) -> timedelta:
        """How far past a tick its deadline or the end of its time bar can lie."""
        texts = [one.barriers.horizon for one in self._users]
        texts += [str(one.bars.threshold) for one in self._users if one.bars.kind == "time"]
        # At worst a market trades for an hour a week. An automatic time bar ends within a year.
        days = [
            365 if text == "auto" else 7 * (sessions_in(text) or parse_span(text).ns * 24 // DAY)
            for text in texts
        ]
        return timedelta(min(max(days), _FARTHEST_AHEAD)) + _LONGEST_CLOSURE

    def _load(self, first: date, last: date) -> None:
        self._first, self._last = min(first, self._first), max(last, self._last)
        if missing := [day for day in _days_from(self._first, self._last) if day not in self._days]:
            found = self.market.sessions(missing[0], missing[-1])
            self._days |= {day: found.get(day, ()) for day in missing}


def day_of(ts: int) -> date:
    return _EPOCH + timedelta(ts // DAY)


def _ts_of(day: date) -> int:
    return (day - _EPOCH).days * DAY


def _days_from(first: date, last: date) -> list[date]:
    return [first + timedelta(days) for days in range((last - first).days + 1)]
