"""Owns the loop's memory: gives each symbol its place, and grows whatever runs out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.kernel import profiles
from firsttouch.engine.kernel import records as layout
from firsttouch.engine.operators import barriers, history, labels, market
from firsttouch.engine.operators.compiled import ALWAYS, NEVER, Record, Records, as_words, take

OUTPUT_ROWS = 4096
FIRST_SLOTS = 16


class Store:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.profiles = profiles.Profiles(config)
        self.indexes: dict[str, int] = {}
        self.names = np.empty(0, object)
        self.markets: dict[str, int] = {}
        self._taken = {"symbols": 0, "markets": 0, "past": 0, "slots": 0}
        self.memory = layout.Memory(
            cursor=np.zeros(1, layout.CURSOR),
            symbols=np.zeros(0, layout.SYMBOL),
            markets=np.zeros(0, market.MARKET),
            plans=self.profiles.plans,
            past=np.zeros(0, history.PAST_BAR),
            slots=np.zeros(0, barriers.SLOT),
            signals=np.zeros(0, barriers.SIGNAL),
            features=np.zeros((0, len(self.profiles.columns))),
            free=np.zeros(0, np.int64),
            bars=np.zeros(OUTPUT_ROWS, layout.CLOSED_BAR),
            entered=np.zeros(OUTPUT_ROWS, np.int64),
            labels=np.zeros(OUTPUT_ROWS, labels.LABEL),
            rejects=np.zeros(OUTPUT_ROWS, layout.REJECTED_TICK),
        )
        self.cursor: Record = self.memory.cursor[0]
        self.cursor["symbol"] = self.cursor["candidate"] = -1

    @property
    def symbols(self) -> Records:
        return self.memory.symbols[: len(self.indexes)]

    def register(self, symbols: Iterable[str]) -> None:
        """Gives new symbols a place. A member brings its whole group."""
        first = len(self.indexes)
        added: list[str] = []
        groups: dict[str, range] = {}
        for symbol in symbols:
            if symbol in self.indexes:
                continue
            name = self.config.group_of(symbol)
            members = sorted(self.config.groups[name].symbols) if self.config.is_grouped(symbol) else [symbol]
            places = range(len(self.indexes), len(self.indexes) + len(members))
            self.indexes.update(zip(members, places, strict=True))
            added += members
            if len(members) > 1:
                groups[name] = places
        if not added:
            return

        self._take("symbols", len(added))
        self.names = _grown(self.names, len(self.indexes))
        self.names[first : len(self.indexes)] = added
        new = self.symbols[first:]
        as_words(new)[:] = as_words(self.profiles.templates)[[self.profiles.number(name) for name in added]]
        self._lay_out("past", new["history"]["room"])
        for number in (layout.SIGNALS, layout.LESSONS):
            new["books"]["room"]["capacity"][:, number] = FIRST_SLOTS * (new["rule"]["books"] > number)
            self._lay_out("slots", new["books"]["room"][:, number])
        for name, places in groups.items():
            self.markets[name] = self._take("markets", 1)
            group = self.memory.markets[self.markets[name]]
            group["rule"] = (parse_duration(self.config.groups[name].interval),)
            group["room"], group["ends_at"] = (places.start, len(places)), ALWAYS
            self.symbols["membership"]["room"]["market"][places.start : places.stop] = self.markets[name]

    def make_room(self, index: int) -> None:
        """Once the outputs have been collected, grows whatever else this symbol's next tick could need."""
        symbol = self.symbols[index]
        if (
            symbol["history"]["bars"] - symbol["volatility"]["old_bars"] + 2
            > symbol["history"]["room"]["capacity"]
        ):
            self.set_past(index, self.past_of(index))
        for book in symbol["books"]:
            if book["room"]["untidy"] and 2 * book["room"]["open"] > book["room"]["capacity"]:
                self.set_open(book, self.open_in(book))
        if (needed := OUTPUT_ROWS // 2 + int(symbol["books"]["room"]["open"].sum())) > len(
            self.memory.labels
        ):
            self.memory = self.memory._replace(labels=_grown(self.memory.labels, needed))
        # Rows come back only when outputs are collected, so running this low means collecting too often.
        if self.cursor["free"] <= len(self.memory.free) // 2 + len(symbol["books"]):
            self._add_signal_rows(max(len(self.memory.free), OUTPUT_ROWS // 4))

    def past_of(self, index: int, most: int = NEVER) -> Records:
        """The symbol's bars that are still needed, or the latest of them, oldest first."""
        ring = self.symbols[index]["history"]
        return take(self.memory.past, _ring_rows(ring, min(self.bars_needed(index), most)))

    def bars_needed(self, index: int) -> int:
        symbol = self.symbols[index]
        bars, keep = int(symbol["history"]["bars"]), int(symbol["history"]["rule"]["keep"])
        return min(bars, max(keep, bars - int(symbol["volatility"]["old_bars"]) + 1))

    def set_past(self, index: int, past: Records) -> None:
        ring = self.symbols[index]["history"]
        if len(past) + 2 > ring["room"]["capacity"]:
            capacity = 1 << (len(past) + 1).bit_length()
            ring["room"] = (self._take("past", capacity), capacity)
        self.memory.past[_ring_rows(ring, len(past))] = past

    def open_in(self, book: Record) -> NDArray[np.int64]:
        """The rows of a book's open signals, in entry order."""
        slots = self.memory.slots[book["room"]["start"] :][: book["room"]["used"]]
        return np.compress(slots["outcome"] == barriers.OPEN, slots["signal"])

    def set_open(self, book: Record, rows: NDArray[np.int64]) -> None:
        room = book["room"]
        if 2 * len(rows) > room["capacity"]:
            room["start"], room["capacity"] = self._take("slots", 4 * len(rows)), 4 * len(rows)
        slots = self.memory.slots[room["start"] :][: len(rows)]
        slots["signal"], slots["outcome"] = rows, barriers.OPEN
        room["used"] = room["open"] = len(rows)
        room["untidy"] = True

    def take_signal_rows(self, count: int) -> NDArray[np.int64]:
        if count > self.cursor["free"]:
            self._add_signal_rows(max(count, len(self.memory.free)))
        self.cursor["free"] -= count
        return self.memory.free[self.cursor["free"] :][:count].copy()

    def release_signal_rows(self, rows: NDArray[np.int64]) -> None:
        self.memory.free[self.cursor["free"] :][: len(rows)] = rows
        self.cursor["free"] += len(rows)

    def _add_signal_rows(self, count: int) -> None:
        before = len(self.memory.free)
        self.memory = self.memory._replace(
            **{
                name: _grown(getattr(self.memory, name), before + count)
                for name in ("signals", "features", "free")
            }
        )
        self.release_signal_rows(np.arange(before, len(self.memory.free)))

    def _lay_out(self, array: str, rooms: Records) -> None:
        ends = np.cumsum(rooms["capacity"])
        rooms["start"] = self._take(array, int(ends[-1])) + ends - rooms["capacity"]

    def _take(self, array: str, count: int) -> int:
        """Claims rows at the end of a shared array. Outgrown ones stay, which at most doubles it."""
        start = self._taken[array]
        self._taken[array] += count
        self.memory = self.memory._replace(**{array: _grown(getattr(self.memory, array), start + count)})
        return start


def _ring_rows(ring: Record, count: int) -> NDArray[np.int64]:
    numbers = np.arange(ring["bars"] - count, ring["bars"])
    return np.asarray(ring["room"]["start"] + (numbers & (ring["room"]["capacity"] - 1)))


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
