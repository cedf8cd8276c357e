"""Trading hours as plain pandas, for `reference`. It shares no code with the engine."""

import numpy as np
import pandas as pd

SECOND = 10**9


def nanoseconds(span):
    return pd.Timedelta(span.replace("d", "D")).value


class AlwaysOpen:
    """No session: durations run on the UTC clock."""

    def admits(self, ts, size, mean_size):
        return True

    def between(self, earlier, later):
        return later - earlier

    def after(self, ts, span):
        return ts + nanoseconds(span)

    def is_older(self, earlier, ts, span):
        return earlier <= ts - nanoseconds(span)

    def bar_end(self, ts, span):
        length = nanoseconds(span)
        origin = 0 if length % nanoseconds("7d") else pd.Timestamp("1970-01-05").value  # A Monday.
        return origin + ((ts - origin) // length + 1) * length

    def market_time(self, ts, is_tick):
        return ts


class Hours:
    """Plain hours within one day, Monday to Friday, over the first months of 2024."""

    def __init__(self, settings):
        self.opens, self.closes, self.days = np.array(
            [
                [*(pd.Timestamp(f"{day} {time}", tz=settings.tz).value for time in part.split("-")), number]
                for number, day in enumerate(pd.bdate_range("2023-12-20", "2025-06-01").date)
                for part in settings.hours.split(",")
            ]
        ).T
        self.largest_since_close = {}

    def interval(self, ts):
        return np.searchsorted(self.opens, ts, "right") - 1

    def day(self, ts):
        return self.days[self.interval(ts)]

    def open(self, day):
        return self.opens[self.days == day][0]

    def close(self, day):
        return self.closes[self.days == day][-1]

    def awaits_auction(self, ts):
        return 0 <= ts - self.close(self.day(ts)) < 300 * SECOND

    def admits(self, ts, size, mean_size):
        if self.awaits_auction(ts) and size > self.largest_since_close.get(self.day(ts), 0):
            self.largest_since_close[self.day(ts)] = size
            if size >= 100 * mean_size > 0:
                return True
        return ts < self.closes[self.interval(ts)] + SECOND

    def market_time(self, ts, is_tick):
        """The session is not over while its auction may yet print."""
        in_session = min(ts, self.closes[self.interval(ts)] + SECOND - 1)
        return in_session if is_tick or self.awaits_auction(ts) else ts

    def between(self, earlier, later):
        return int((later - self.opens).clip(0, length := self.closes - self.opens).sum()) - int(
            (earlier - self.opens).clip(0, length).sum()
        )

    def _plus(self, ts, duration):
        for opens, closes in zip(
            *(one[self.interval(ts) :] for one in (self.opens, self.closes)), strict=True
        ):
            start = min(max(ts, opens), closes)
            if duration <= closes - start:
                return start + duration
            duration -= closes - start
        raise AssertionError("past the last day")

    def _into_day(self, ts):
        return self.between(self.open(self.day(ts)), ts)

    def after(self, ts, span):
        if span.endswith("d"):
            return self._plus(self.open(self.day(ts) + int(span[:-1])), self._into_day(ts))
        return self._plus(ts, nanoseconds(span))

    def is_older(self, earlier, ts, span):
        if span.endswith("d"):
            day = self.day(ts) - int(span[:-1])
            is_close = ts >= self.close(self.day(ts))
            # At a break, two times are equally far into the day.
            limit = self._into_day(ts)
            same_day = self.day(earlier) == day and (is_close or self._into_day(earlier) <= limit)
            return self.day(earlier) < day or same_day
        return self.between(earlier, ts) >= nanoseconds(span)

    def bar_end(self, ts, span):
        day, close = self.day(ts), self.closes[self.interval(ts)]
        if span.endswith("d"):
            return self.close(day) + SECOND
        into = self._into_day(min(ts, close - 1))
        end = min(
            self._plus(self.open(day), (into // nanoseconds(span) + 1) * nanoseconds(span)), self.close(day)
        )
        return end + SECOND * (end in self.closes)


def hours_of(settings):
    return Hours(settings) if settings.hours else AlwaysOpen()
