"""Owns the loop's memory: gives each symbol its place, and grows whatever runs out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import ALWAYS, NEVER, parse_duration
from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.bets import most_updates
from firsttouch.engine.kernel.signal_objects import SignalObjects
from firsttouch.engine.kernel.templates import Templates
from firsttouch.engine.operators import (
    barriers,
    fills,
    history,
    market,
    orders,
    own_columns,
    positions,
    sessions,
    tick_queue,
    trading_time,
    volatility,
)
from firsttouch.engine.operators.record import Record, Records, as_words, concatenate, take
from firsttouch.engine.operators.signals import SIGNAL
from firsttouch.engine.ticks import Place

OUTPUT_ROWS = 4096
FIRST_SLOTS = 8


class Memory:
    """The loop's arrays, and which symbol and group lies where in them."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.templates = Templates(config)
        self.indexes: dict[str, int] = {}
        self.names = np.empty(0, object)
        self.markets: dict[str, int] = {}
        self.places: dict[int, dict[int, Place]] = {}
        """Where the rows that may yet be rejected came from, by symbol index and seq."""
        self.signal_objects = SignalObjects()
        self._taken = {"symbols": 0, "markets": 0, "past": 0, "slots": 0}
        self.arrays = records.Arrays(
            cursor=records.CURSOR.zeros(1),
            symbols=records.SYMBOL.zeros(0),
            by_name=np.zeros(0, np.int64),
            held=np.zeros((0, tick_queue.CAPACITY), tick_queue.ROW.dtype),
            own_values=np.zeros((0, own_columns.ROWS, len(self.templates.own_columns))),
            markets=market.MARKET.zeros(0),
            schedules=sessions.SCHEDULE.zeros(len(self.templates.schedules)),
            intervals=trading_time.INTERVAL.zeros(0),
            feature_plans=self.templates.feature_plans,
            past=history.PAST_BAR.zeros(0),
            slots=barriers.SLOT.zeros(0),
            signals=SIGNAL.zeros(0),
            features=np.zeros((0, len(self.templates.feature_names))),
            free=np.zeros(0, np.int64),
            bars=records.CLOSED_BAR.zeros(OUTPUT_ROWS),
            updates=records.UPDATE.zeros(4 * OUTPUT_ROWS),
            rejects=records.REJECTED_ROW.zeros(OUTPUT_ROWS),
        )
        self.cursor: Record = self.arrays.cursor[0]
        self.cursor["symbol"] = self.cursor["candidate"] = -1
        self.lay_out_schedules()

    @property
    def symbols(self) -> Records:
        return self.arrays.symbols[: len(self.indexes)]

    def register(self, symbols: Iterable[str]) -> None:
        """Gives new symbols a place. A member of a group brings all the others."""
        first = len(self.indexes)
        added: list[str] = []
        groups: dict[str, range] = {}
        for symbol in symbols:
            if symbol in self.indexes:
                continue
            name = self.config.group_of(symbol)
            named = self.config.groups[name].named if self.config.is_grouped(symbol) else ()
            members, start = named or [symbol], len(self.indexes)
            self.indexes.update(zip(members, range(start, start + len(members)), strict=True))
            added += members
            if self.config.is_grouped(symbol):
                groups[name] = range(start if named else 0, len(self.indexes))
        if not added:
            return

        self._take("symbols", len(added))
        self.cursor["symbols"] = len(self.indexes)
        self._grow(len(self.indexes), "held", "own_values")
        self.arrays.own_values[first : len(self.indexes), own_columns.LAST_KNOWN] = np.nan
        self.names = grown(self.names, len(self.indexes))
        self.names[first : len(self.indexes)] = added
        new = self.symbols[first:]
        as_words(new)[:] = as_words(self.templates.symbols)[[self.templates.number(name) for name in added]]
        self._take_for_each("past", new["history"]["transient"])
        for number in range(len(records.TRACKERS)):
            slots = new["trackers"]["transient"][:, number]
            slots["capacity"] = FIRST_SLOTS * (new["params"]["trackers"] > number)
            self._take_for_each("slots", slots)
        for name, indexes in groups.items():
            self._set_members(name, indexes)

    def _set_members(self, name: str, indexes: range) -> None:
        """A group of all symbols comes here again with each new one."""
        if name not in self.markets:
            self.markets[name], settings = self._take("markets", 1), self.config.groups[name]
            new = self.arrays.markets[self.markets[name]]
            new["params"] = (parse_duration(settings.interval), not settings.named, settings.pool)
            new["ends_at"] = new["known_ts"] = ALWAYS
        group = self.arrays.markets[self.markets[name]]
        members = self.symbols["membership"]["transient"][indexes.start : indexes.stop]
        mover = members["by_name"][group["moved_by"]] - indexes.start if group["ends_at"] != ALWAYS else None
        order = np.argsort(self.names[indexes.start : indexes.stop])
        members["market"], members["by_name"] = self.markets[name], indexes.start + order
        members["rank"][order] = range(len(order))
        group["transient"] = (indexes.start, len(indexes), ALWAYS)
        if mover is not None:
            group["moved_by"] = members["rank"][mover]
        # Their next ticks must see the group's new `wakes_ts`.
        self.symbols["limits"]["until"][indexes.start : indexes.stop] = ALWAYS

    def sort_names(self) -> None:
        """A clock row reaches the symbols by name, so that the order in which they came changes no output."""
        if len(self.arrays.by_name) < len(self.indexes):
            self.arrays = self.arrays._replace(by_name=np.argsort(self.names[: len(self.indexes)]))

    def extend_schedule(self, index: int, ts: int) -> None:
        self.templates.schedules[self.symbols[index]["session"]["params"]["schedule"]].cover(ts)
        self.lay_out_schedules()

    def lay_out_schedules(self) -> None:
        parts, start = [trading_time.INTERVAL.zeros(0)], 0
        for number, schedule in enumerate(self.templates.schedules):
            parts.append(schedule.intervals())
            self.arrays.schedules[number] = (start, start := start + len(parts[-1]), *schedule.bounds())
        self.arrays = self.arrays._replace(intervals=concatenate(parts))

    def grow_for(self, index: int) -> None:
        """Once the outputs have been collected, grows whatever else this symbol's next tick could need."""
        symbol = self.symbols[index]
        if volatility.outgrows_history(symbol):
            self.set_past_bars(index, self.past_bars(index))
        for tracker in symbol["trackers"]:
            if barriers.needs_more_slots(tracker):
                self.set_open_rows(tracker, self.open_rows(tracker))
        if (needed := OUTPUT_ROWS // 2 + most_updates(symbol)) > len(self.arrays.updates):
            self._grow(needed, "updates")
        # Rows are freed only when outputs are collected, so few free rows would mean collecting too often.
        if self.cursor["free"] <= len(self.arrays.free) // 2 + len(records.TRACKERS):
            self._add_signal_rows(max(len(self.arrays.free), OUTPUT_ROWS // 2))

    def past_bars(self, index: int, most: int = NEVER) -> Records:
        """The symbol's bars that are still needed, or the latest of them, oldest first."""
        ring = self.symbols[index]["history"]
        return take(self.arrays.past, _ring_rows(ring, min(self.bars_needed(index), most)))

    def bars_needed(self, index: int) -> int:
        symbol = self.symbols[index]
        bars, keep = int(symbol["history"]["bars"]), int(symbol["history"]["params"]["keep"])
        return min(bars, max(keep, bars - int(symbol["volatility"]["old_bars"]) + 1))

    def set_past_bars(self, index: int, bars: Records) -> None:
        ring = self.symbols[index]["history"]
        if len(bars) + 2 > ring["transient"]["capacity"]:
            capacity = history.capacity_for(len(bars))
            ring["transient"] = (self._take("past", capacity), capacity)
        self.arrays.past[_ring_rows(ring, len(bars))] = bars

    def open_rows(self, tracker: Record) -> NDArray[np.int64]:
        """The rows of a tracker's open signals, in entry order."""
        slots = self.arrays.slots[tracker["transient"]["start"] :][: tracker["transient"]["used"]]
        return np.compress(slots["outcome"] == barriers.OPEN, slots["signal"])

    def set_open_rows(self, tracker: Record, rows: NDArray[np.int64]) -> None:
        own = tracker["transient"]
        if 2 * len(rows) > own["capacity"]:
            own["start"], own["capacity"] = self._take("slots", 4 * len(rows)), 4 * len(rows)
        slots = self.arrays.slots[own["start"] :][: len(rows)]
        slots["signal"], slots["outcome"] = rows, barriers.OPEN
        own["used"] = own["open"] = len(rows)
        own["needs_rebuild"] = True

    def unlabelled_rows(self, index: int, tracker: int) -> NDArray[np.int64]:
        """The rows of the tracker's open signals, and of those that wait for their exit, in entry order."""
        symbol, signals = self.symbols[index], self.arrays.signals
        rows = self.open_rows(symbol["trackers"][tracker])
        if tracker != records.SIGNALS or not symbol["fills"]["transient"]["ended"]:
            return rows
        waiting, row = [], symbol["fills"]["transient"]["first"]
        while row != fills.NO_ROW:
            waiting.append(row)
            row = signals[row]["transient"]["next_waiting"]
        rows = np.union1d(rows, waiting)
        return rows[np.argsort(signals["key"][rows])]

    def set_unlabelled_rows(self, index: int, tracker: int, rows: NDArray[np.int64]) -> None:
        """Makes anew what refers to these signals: the tracker's slots, the waiting list, the position."""
        symbol, signals = self.symbols[index], take(self.arrays.signals, rows)
        running = signals["exit_order"]["status"] == orders.NOT_PLACED
        self.set_open_rows(symbol["trackers"][tracker], rows[running])
        if tracker != records.SIGNALS:
            return
        waiting = [*rows[~running | (signals["entry_order"]["status"] != orders.FILLED)], fills.NO_ROW]
        self.arrays.signals["transient"]["next_waiting"][waiting[:-1]] = waiting[1:]
        symbol["fills"]["transient"] = (waiting[0], waiting[max(len(waiting) - 2, 0)], (~running).sum())
        sized = signals[running & (signals["bet_size"] > 0)]
        symbol["position"]["transient"] = (
            positions.units_of(sized["side"] * sized["bet_size"]).sum(),
            len(sized),
        )

    def waiting_event_rows(self, index: int) -> NDArray[np.int64]:
        """In time order."""
        own, following = (
            self.symbols[index]["waiting_events"]["transient"],
            self.arrays.signals["transient"]["next_waiting"],
        )
        rows = [own["first"]] if own["count"] else []
        while len(rows) < own["count"]:
            rows.append(following[rows[-1]])
        return np.array(rows, np.int64)

    def set_waiting_event_rows(self, index: int, rows: NDArray[np.int64]) -> None:
        """There must be some."""
        own = self.arrays.signals["transient"]
        own["symbol"][rows], own["awaits_price"][rows], own["next_waiting"][rows[:-1]] = index, True, rows[1:]
        self.symbols[index]["waiting_events"]["transient"] = (rows[0], rows[-1], len(rows))

    def take_signal_rows(self, count: int) -> NDArray[np.int64]:
        if count > self.cursor["free"]:
            self._add_signal_rows(max(count, len(self.arrays.free)))
        self.cursor["free"] -= count
        return self.arrays.free[self.cursor["free"] :][:count].copy()

    def release_signal_rows(self, rows: NDArray[np.int64]) -> None:
        self.arrays.free[self.cursor["free"] :][: len(rows)] = rows
        self.cursor["free"] += len(rows)
        self.signal_objects.clear(rows)

    def _add_signal_rows(self, count: int) -> None:
        before = len(self.arrays.free)
        self._grow(before + count, "signals", "features", "free")
        self.signal_objects.grow(len(self.arrays.free))
        self.release_signal_rows(np.arange(before, len(self.arrays.free)))

    def _take_for_each(self, array: str, regions: Records) -> None:
        """Sets the `start` of each region, whose `capacity` is set."""
        ends = np.cumsum(regions["capacity"])
        regions["start"] = self._take(array, int(ends[-1])) + ends - regions["capacity"]

    def _take(self, array: str, count: int) -> int:
        """Claims rows at the end of a shared array. Outgrown rows stay unused, which at most doubles it."""
        start = self._taken[array]
        self._taken[array] += count
        self._grow(start + count, array)
        return start

    def _grow(self, length: int, *arrays: str) -> None:
        self.arrays = self.arrays._replace(
            **{name: grown(getattr(self.arrays, name), length) for name in arrays}
        )


def _ring_rows(ring: Record, count: int) -> NDArray[np.int64]:
    numbers = np.arange(ring["bars"] - count, ring["bars"])
    return np.asarray(ring["transient"]["start"] + (numbers & (ring["transient"]["capacity"] - 1)))


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
