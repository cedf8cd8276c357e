"""The screen in plain Python, for `reference`. It shares no code with the engine.

It never takes a clock back, so a tape for it must not make eight ticks in a row late.
"""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from support.reference_sessions import SECOND, hours_of

WEEK = 7 * 86_400 * SECOND
COLUMNS = [
    "is_tick",
    "seq",
    "ts",
    "market_ts",
    "known",
    "known_seq",
    "price",
    "size",
    "side",
    "factor",
    "event",
]


def screen(rows, settings):
    """The moments of one symbol, its rejects, and the number of ticks still held.

    A moment is a used tick, with the time and seq at which it was let through, time that a clock row let
    pass, or a given event, whose position among the rows is its `event`.

    Prices and sizes are as they would be with no adjustment.
    """
    rows = rows if "kind" in rows else rows.assign(kind="trade")
    ts = rows.ts.to_numpy("datetime64[ns]").view("i8")
    factor = np.ones(len(rows))
    for position in np.flatnonzero(rows.kind == "adjustment"):
        factor[ts >= ts[position]] *= rows.ratio.iloc[position]
    one = Screen(settings)
    columns = rows.kind, ts, rows.price / factor, rows["size"] * factor, rows.side, factor
    for position, (kind, *values) in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        if kind == "trade":
            one.take_tick(*values)
        elif kind == "event":
            one.take_event(values[0], position)
        elif kind == "clock" and one.clock is not None:
            one.take_clock_row(values[0])
        one.judge_held()
    moments = pd.DataFrame(one.moments, columns=COLUMNS)
    tick_rule = np.sign(moments.price.diff()).replace(0, np.nan).ffill().fillna(0)
    moments["sign"] = moments.side.where(moments.side != 0, tick_rule) * moments.is_tick
    return moments, pd.DataFrame(one.rejects, columns=["seq", "reason"]), len(one.held)


class Screen:
    """Follows docs/pipeline.md and docs/market-time.md, row by row."""

    def __init__(self, settings):
        self.hours, self.filters = hours_of(settings.session), settings.ticks.spike_filter
        self.lateness = pd.Timedelta(settings.ticks.max_lateness).value
        self.routine = max(self.lateness, SECOND)
        self.moments, self.rejects, self.held, self.events = [], [], [], []
        self.clock = self.price = self.seq = self.factor = self.doubted_row = None
        self.seen = self.known = self.passed = self.row_ts = self.row_gap = self.volume = self.used = 0
        self.first_moves, self.usual_move = [], 0.0

    def take_tick(self, ts, price, size, side, factor):
        if not self.hours.admits(ts, size, self.volume / max(self.used, 1)):
            return
        seq, self.seen = self.seen, self.seen + 1
        if not 0 < price < np.inf:
            self.rejects.append((seq, "bad_price"))
        elif not 0 <= size < np.inf:
            self.rejects.append((seq, "bad_size"))
        elif self.is_late(ts):
            self.rejects.append((seq, "late"))
        else:
            self.settle_doubt(ts)
            self.held.append((seq, ts, price, size, side, factor))

    def take_event(self, ts, position):
        """Events must come in time order, and after the first tick."""
        self.events.append((ts, position))
        if not (self.held or self.is_far_ahead(self.clock, ts)):
            self.start_events(before=ts + 1)

    def start_events(self, before):
        while self.events and self.events[0][0] < before:
            ts, position = self.events.pop(0)
            self.known = max(self.known, ts)
            self.note(False, ts, 0.0, 0, position)

    def take_clock_row(self, ts):
        believed = self.settle_doubt(ts)
        if ts - max(self.clock, self.row_ts) > max(self.longest_gap(), 3 * self.row_gap):
            self.doubted_row = ts
        else:
            believed = max(believed, self.believe(ts))
        until = min([believed - self.lateness, *(tick[1] for tick in self.held)])
        if until > max(self.clock, self.passed):
            self.passed, self.known = until, max(self.known, believed)
            self.note(False, until, 0.0, 0)

    def settle_doubt(self, ts):
        doubted, self.doubted_row = self.doubted_row, None
        if doubted and ts < doubted - self.lateness:
            self.rejects.append((None, "future"))
            return 0
        return self.believe(doubted) if doubted else 0

    def believe(self, ts):
        if ts > self.row_ts:
            self.row_gap, self.row_ts = ts - (self.row_ts or self.clock), ts
        return ts

    def is_late(self, ts):
        return self.clock is not None and ts < max(self.clock, self.passed) - self.lateness

    def gaps(self):
        """The EWMA's total and weight. The routine gaps since the last longer one count as equal."""
        total, weight, seq, ts = self.gaps_at
        keep, mean = 0.95 ** (self.seq - seq), (self.clock - ts) / max(self.seq - seq, 1)
        return keep * total + (1 - keep) * mean, keep * weight + 1 - keep

    def longest_gap(self):
        total, weight = self.gaps()
        return max(WEEK if weight < 0.6 else self.routine, 20 * total / weight if weight else 0)

    def is_far_ahead(self, earlier, ts):
        earlier = max(earlier, self.row_ts)
        return ts - earlier > self.routine and self.hours.between(earlier, ts) > self.longest_gap()

    def doubts_newest(self):
        *others, newest = (tick[1] for tick in self.held)
        latest = max([self.clock, *others])
        usual = np.diff(others[-3:]).min() if len(others) >= 3 else 0
        return self.is_far_ahead(latest, newest) and newest - latest > 20 * usual

    def confirmations(self, price):
        move, limit = abs(price - self.price), 10 * self.usual_move
        if not self.filters or len(self.first_moves) < 20 or move <= max(limit, 2e-4 * self.price):
            return 0
        more = 21 * min(max((abs(math.log(price / self.price)) - 0.05) / 0.2, 0), 1)
        return 3 + int(min(more, 3 * (move / limit - 1)))

    def verdict(self):
        _, ts, price, *_ = self.held[0]
        if self.is_late(ts):
            return "late"
        for_time, for_price = 3 * self.is_far_ahead(self.clock, ts), self.confirmations(price)
        if (for_time or for_price) and self.doubts_newest():
            return "wait"
        later = earlier = stayed = returned = 0
        for _, next_ts, next_price, *_ in self.held[1:]:
            if later < for_time:
                earlier, later = np.add((earlier, later), (1, 0) if next_ts < ts - self.lateness else (0, 1))
                if earlier == 2:
                    return "future"
            if stayed < for_price:
                is_back = abs(next_price - self.price) < abs(next_price - price)
                stayed, returned = stayed + (not is_back), returned + is_back
                if returned >= 2 + stayed // 4:
                    return "spike"
        return "use" if later >= for_time and stayed >= for_price else "wait"

    def judge_held(self):
        while self.held and (verdict := "use" if self.clock is None else self.verdict()) != "wait":
            if verdict == "use":
                self.start_events(before=self.held[0][1])
                self.use(*self.held[0])
            else:
                if verdict == "spike" and self.events and self.events[0][0] >= self.held[0][1]:
                    self.known = self.held[-1][1]
                self.rejects.append((self.held[0][0], verdict))
            self.held.pop(0)

    def use(self, seq, ts, price, size, side, factor):
        if self.clock is None:
            self.clock, self.price, self.seq, self.gaps_at = ts, price, seq, (0.0, 0.0, seq, ts)
        ts = max(ts, self.clock, self.passed)
        self.known, stamps = max(self.known, ts), [tick[1] for tick in self.held[1:]]
        for stamp, following in pairwise(stamps):
            if following >= stamp - self.lateness or not self.is_far_ahead(self.known, stamp):
                self.known = max(self.known, stamp)
        if stamps and not self.doubts_newest():
            self.known = max(self.known, stamps[-1])
        if ts - self.clock > self.routine:
            (total, weight), gap = self.gaps(), min(self.hours.between(self.clock, ts), self.longest_gap())
            self.gaps_at = 0.95 * total + 0.05 * gap, 0.95 * weight + 0.05, seq, ts
        if move := abs(price - self.price):
            if len(self.first_moves) < 20:
                self.first_moves.append(move)
                self.usual_move = sum(sorted(self.first_moves)[:-2]) / 18
            else:
                self.usual_move = 0.98 * self.usual_move + 0.02 * min(move, 10 * self.usual_move)
        self.clock, self.price, self.seq, self.factor = ts, price, seq, factor
        self.volume, self.used = self.volume + size, self.used + 1
        self.note(True, ts, size, side)

    def note(self, is_tick, ts, size, side, event=-1):
        times, known_seq = (ts, self.hours.market_time(ts, is_tick), self.known), self.seen - 1
        self.moments.append(
            (is_tick, self.seq, *times, known_seq, self.price, size, side, self.factor, event)
        )
