"""Has a warm app label each of the user's events once, whether the replay's state or the topic has it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.kafka.apps.records import WarmEventsProgress
from firsttouch.connectors.kafka.processing.warm import WarmStart
from firsttouch.connectors.sources.batches import (
    NO_TIME,
    SourceBatch,
    are_adjustments,
    are_events,
    are_trades,
    by_symbol,
    insert,
    tape_times,
)
from firsttouch.connectors.sources.events.seen import marks_of
from firsttouch.engine.engine import Engine
from firsttouch.engine.ticks import AWAITS_TICK, NO_SYMBOL, TickBatch

Rows = NDArray[np.intp]


class WarmEvents:
    """Drops the topic's events that the state has too, and adds those that wait in the state.

    As in a replay, a waiting event goes just before its group's first row that is later than it. Each row is
    judged alone, so the result does not depend on the polls.
    """

    def __init__(self, warm: WarmStart, engine: Engine, progress: WarmEventsProgress) -> None:
        self._warm, self._engine, self._events = warm, engine, warm.waiting_events
        self._marks = Counter(marks_of(self._events).tolist())
        self._copies = Counter(progress.copies)
        self._added = dict(progress.added)
        self._seen_before: dict[str, int] | None = None
        self._rows = defaultdict[str, list[int]](list)
        """Each group's waiting events, in time order."""
        groups = list(map(engine.config.group_of, self._events.symbols))
        codes = self._events.symbol_codes().tolist()
        for row in np.argsort(self._events.ts, stable=True).tolist():
            self._rows[groups[codes[row]]].append(row)

    @property
    def added(self) -> int:
        return sum(self._added.values())

    @property
    def waiting(self) -> int:
        """Those of the groups that have come on this partition."""
        return sum(len(self._rows[group]) for group in self._added) - self.added

    def to_state(self) -> WarmEventsProgress:
        return WarmEventsProgress(dict(self._added), dict(self._copies))

    def begin(self, groups: Set[str]) -> None:
        """The engine now has these groups, so a clock row for every symbol moves their time."""
        for group in groups & self._rows.keys():
            self._added.setdefault(group, 0)

    def merged_into(self, batch: TickBatch) -> TickBatch:
        batch = self._without_seen(batch)
        return self._with_due(batch) if self.added < len(self._events) and len(batch) else batch

    def _without_seen(self, batch: TickBatch) -> TickBatch:
        if "kind" not in batch.columns or not (is_event := are_events(batch)).any():
            return batch
        if self._seen_before is None:
            self._seen_before = _seen_before(self._warm.engine_like(self._engine))
        firsts = np.array([self._seen_before.get(name, NO_TIME) for name in batch.symbols])
        is_seen = is_event & (batch.ts < firsts[batch.symbol_codes()])
        if self._marks:
            rows = np.flatnonzero(is_event & ~is_seen)
            for row, mark in zip(rows.tolist(), marks_of(_as_source(batch).take(rows)).tolist(), strict=True):
                # Identical events are each labelled, so each in the state answers for one in the topic.
                if self._copies[mark] < self._marks[mark]:
                    self._copies[mark] += 1
                    is_seen[row] = True
        if not is_seen.any():
            return batch
        skipped = Counter(batch.skipped) + Counter(already_seen=int(is_seen.sum()))
        return replace(batch.take(np.flatnonzero(~is_seen)), skipped=dict(skipped))

    def _with_due(self, batch: TickBatch) -> TickBatch:
        times, event_times = tape_times(batch), self._events.ts
        before: list[int] = []
        due: list[int] = []
        for group, rows in self._rows_that_move_time(batch).items():
            reached, events = np.maximum.accumulate(times[rows]), self._rows[group]
            start = self._added.get(group, 0)
            self._added[group] = stop = bisect_left(events, reached[-1], start, key=event_times.__getitem__)
            before += rows[reached.searchsorted(event_times[events[start:stop]], "right")].tolist()
            due += events[start:stop]
        if not due:
            return batch
        # Where a clock row makes several groups' events due, their order must not depend on the batch.
        order = np.lexsort(np.array([due, event_times[due], before]))
        positions, place = np.array(before)[order], batch.place
        # A reject names the message that made its event due.
        added = replace(self._events.take(np.array(due)[order]), place=lambda row: place(int(positions[row])))
        merged = insert(_as_source(batch), positions, added)
        # A worker cannot look ahead, so it has the engine judge the trade's stamp before the event enters.
        symbols = np.array(batch.symbols, object)[batch.symbol_codes()[positions]]
        is_own_trade = are_trades(batch)[positions] & (
            symbols == np.take(added.symbols, added.symbol_codes())
        )
        awaits = np.zeros(len(merged), np.int8)
        awaits[positions + np.arange(len(added))] = is_own_trade
        return replace(merged, columns={**merged.columns, AWAITS_TICK: awaits})

    def _rows_that_move_time(self, batch: TickBatch) -> dict[str, Rows]:
        """For each group that has events. Adjustments and events do not count, as they may be sent early."""
        parts, for_all = defaultdict[str, list[Rows]](list), np.empty(0, np.intp)
        for code, rows in by_symbol(batch, ~(are_events(batch) | are_adjustments(batch))):
            if (symbol := batch.symbols[code]) == NO_SYMBOL:
                for_all = rows
            elif (group := self._engine.config.group_of(symbol)) in self._rows:
                parts[group].append(rows)
        # A clock row for every symbol counts only after a group's first row, which shows its partition.
        for group in {*parts, *(self._added if len(for_all) else ())}:
            first = 0 if group in self._added else min(rows[0] for rows in parts[group])
            parts[group].append(for_all[for_all >= first])
        return {group: np.sort(np.concatenate(rows)) for group, rows in parts.items()}


def _seen_before(stored: Engine) -> dict[str, int]:
    """For each symbol, the time before which the replay has dealt with its events."""
    times = {name: one.clock for name, one in stored.status().items() if one.clock is not None}
    times |= {name: end + 1 for name, end in stored.candle_ends().items()}
    for event in stored.waiting_events():
        name, after = event.symbol or "", (event.event_ts or 0) + 1
        times[name] = max(after, times.get(name, after))
    return times


def _as_source(batch: TickBatch) -> SourceBatch:
    return SourceBatch(batch.symbols, batch.codes, batch.columns, batch.place, batch.unread, batch.skipped)
