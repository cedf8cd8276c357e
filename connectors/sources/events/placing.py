"""Puts each of the user's events among the prices, just before its symbol's first row after its time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    CANDLE_CODE,
    NO_TIME,
    SourceBatch,
    are_events,
    are_for_every_symbol,
    by_symbol,
    insert,
    is_sorted,
    join,
    tape_times,
)
from firsttouch.connectors.sources.events.look_ahead import LookAhead
from firsttouch.connectors.sources.events.seen import Marks, SeenEvents, marks_of
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.ordering.merge_keys import Times, keys_of
from firsttouch.connectors.sources.stored_rows import StoredRows
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.ticks import NO_SIGN, NO_SYMBOL, Reject

_WOVEN_ROWS = 2**18
"""Rows that are copied at a time, so that the copies stay small."""
_DETAILS = {
    "after_last_price": "the event is later than its symbol's last price",
    "unknown_symbol": "the input has no price of this symbol",
}
Rows = NDArray[np.intp]


class _Stored(msgspec.Struct):
    """An EventPlacer as plain data. The field names are stored."""

    waiting: StoredRows = msgspec.field(default_factory=StoredRows)
    seen: bytes = b""
    forgotten_until: int = NO_TIME
    rejected: dict[str, int] = {}
    moves_dates: bool | None = None
    moves_ends: bool = False
    day_start: int = 0
    ends_by_session: bool = False


class EventPlacer:
    """Adds events to one stream. With `keeps_state`, those that the prices do not reach wait for later.

    `known` are the symbols that earlier runs had prices of.
    """

    def __init__(self, stored: Any = None, known: Iterable[str] = (), *, keeps_state: bool = False) -> None:
        try:
            plain = msgspec.convert(stored or {}, _Stored)
            self._seen = SeenEvents(plain.seen, plain.forgotten_until) if keeps_state else None
        except ValueError as error:
            raise SnapshotError(f"the record of events is damaged: {error}") from None
        self.waiting = plain.waiting.batch()
        self.known = frozenset(known)
        self._priced = set(self.known)
        self.moves_dates = plain.moves_dates
        """Whether an event's date is read as late on that day. None until one has been read."""
        self.moves_ends = plain.moves_ends
        """The same for a date that is an event's end."""
        self.day_start = plain.day_start
        """Where a date's day starts, from its midnight. It is settled with `moves_dates`."""
        self.ends_by_session = plain.ends_by_session
        """Whether a dated event's horizon in sessions becomes a date. It is settled with `moves_dates`."""
        self.rejected_before = Counter(plain.rejected)
        self.rejected = Counter[str]()
        """By reason, this run's events that never reached the engine."""
        self.this_run = Counter[str]()
        """The events that were `read`, and those of them that were skipped, by reason."""
        self.rows_made = 0
        """The rows and rejects that were added to the stream."""
        self.warnings = Notes()

    def to_state(self) -> Any:
        assert self._seen is not None
        rejected = dict(sorted((self.rejected_before + self.rejected).items()))
        stored = _Stored(
            StoredRows.of(self.waiting),
            self._seen.to_bytes(),
            self._seen.forgotten_until,
            rejected,
            self.moves_dates,
            self.moves_ends,
            self.day_start,
            self.ends_by_session,
        )
        return msgspec.to_builtins(stored, builtin_types=(bytes,))

    def place(self, batches: Batches, given: SourceBatch, clock_of: Callable[[str], str]) -> Batches:
        """Symbols with the same `clock_of` move each other's time, as the members of a group do."""
        events = self._unseen(given)
        if events.unread:
            yield self._rejecting(list(events.unread))
        queue = _Queue(replace(events, unread=(), skipped={}), clock_of)
        ahead = LookAhead(queue.by_clock)
        with closing(batches):
            for batch in ahead.delayed(batches) if len(events) else batches:
                batch = self._without_seen(batch) if self._seen and "kind" in batch.columns else batch
                if not len(events) or not len(batch):
                    yield batch
                    continue
                before, due = queue.due(batch, ahead.next_stamps)
                yield from self._woven(batch, before, queue.events, due)
        self._priced |= queue.priced
        # More trades may come with the last one's stamp, and they go first.
        if len(last := queue.at_last_price(only_candles=self._seen is not None)):
            yield self._handed(queue.events.take(last))
        yield from self._conclude(queue.events.take(queue.rest()))

    def _unseen(self, given: SourceBatch) -> SourceBatch:
        """The given events that no earlier run dealt with, after those that wait and were not given."""
        self.this_run.update(given.skipped, read=len(given) + len(given.unread) + sum(given.skipped.values()))
        if self._seen is None:
            return given
        unread = self._seen.new_rejects(given.unread)
        new = given.take(np.flatnonzero(~self._seen.are_seen(given)))
        self.this_run["already_seen"] += len(given) - len(new) + len(given.unread) - len(unread)
        waiting = self.waiting.take(np.flatnonzero(~Marks(marks_of(new)).claim(marks_of(self.waiting))))
        return join([waiting, replace(new, unread=unread)])

    def _without_seen(self, batch: SourceBatch) -> SourceBatch:
        """For events among the main input, which keep their place."""
        assert self._seen is not None
        if not len(rows := np.flatnonzero(are_events(batch))):
            return batch
        is_seen = self._seen.are_seen(batch.take(rows))
        self._seen.note(batch.take(rows[~is_seen]))
        kept = batch.take(np.delete(np.arange(len(batch)), rows[is_seen])) if is_seen.any() else batch
        return kept.with_left_out((), {"already_seen": int(is_seen.sum())})

    def _woven(
        self, batch: SourceBatch, before: Rows, events: SourceBatch, due: Rows
    ) -> Iterator[SourceBatch]:
        if not len(due):
            yield batch
            return
        for start in range(0, len(batch), _WOVEN_ROWS):
            part = batch.part(start, start + _WOVEN_ROWS)
            first, last = before.searchsorted([start, start + len(part)])
            if last > first:
                part = insert(part, before[first:last] - start, self._handed(events.take(due[first:last])))
            yield part if start else part.with_left_out(batch.unread, batch.skipped)

    def _handed(self, events: SourceBatch) -> SourceBatch:
        self.rows_made += len(events)
        if self._seen:
            self._seen.note(events)
        return events

    def _rejecting(self, rejects: list[Reject]) -> SourceBatch:
        self.rejected.update(reject.reason for reject in rejects)
        self.rows_made += len(rejects)
        return replace(SourceBatch.empty(), unread=rejects)

    def _conclude(self, rest: SourceBatch) -> Iterator[SourceBatch]:
        codes = rest.symbol_codes().tolist()
        for symbol in sorted({rest.symbols[code] for code in set(codes)} - self._priced):
            self.warnings.add("There are events but no prices of {}.", quoted(symbol))
        if self._seen is not None:
            self.waiting = rest
            return
        rejects = []
        columns = (rest.column(name).tolist() for name in ("ts", "primary_side", "event_id"))
        for row, (code, ts, side, event_id) in enumerate(zip(codes, *columns, strict=True)):
            symbol = rest.symbols[code]
            reason = "after_last_price" if symbol in self._priced else "unknown_symbol"
            known = {
                "ts": ts,
                "event_ts": ts,
                "event_id": event_id,
                "side": None if side == NO_SIGN else side,
            }
            rejects.append(Reject(reason, rest.place(row), symbol, detail=_DETAILS[reason], **known))
        if rejects:
            yield self._rejecting(rejects)


class _Queue:
    """The events of each clock in time order, and how far the prices have come through them."""

    def __init__(self, events: SourceBatch, clock_of: Callable[[str], str]) -> None:
        self.events, self._clock_of = events, clock_of
        self._rows: dict[str, Rows] = {}
        self._times: dict[str, NDArray[np.int64]] = {}
        self._last: dict[str, tuple[int, bool]] = {}
        """For each clock, the time of its last row, and whether that was a candle."""
        self.priced: set[str] = set()
        for clock, rows in self.by_clock(events):
            rows = np.arange(len(events)) if rows is None else rows
            times = events.ts if len(rows) == len(events) else events.ts[rows]
            if not is_sorted(times):
                order = np.argsort(times, kind="stable")
                rows, times = rows[order], times[order]
            self._rows[clock], self._times[clock] = rows, times

    def by_clock(self, batch: SourceBatch) -> Iterator[tuple[str, Rows | None]]:
        """Each clock with its rows, or with None if it has them all."""
        clocks: dict[str, int] = {}
        numbers = [clocks.setdefault(name and self._clock_of(name), len(clocks)) for name in batch.symbols]
        if len(clocks) == 1:
            yield next(iter(clocks)), None
        elif len(batch):
            codes = (
                batch.symbol_codes()
                if len(clocks) == len(numbers)
                else np.array(numbers)[batch.symbol_codes()]
            )
            regrouped = replace(batch, symbols=list(clocks), codes=codes)
            for code, rows in by_symbol(regrouped, np.ones(len(batch), np.bool_)):
                yield regrouped.symbols[code], rows

    def due(self, batch: SourceBatch, next_stamps: Callable[[str], Times]) -> tuple[Rows, Rows]:
        """The rows of the batch that events go before, in order, and those events."""
        times, kinds = tape_times(batch), batch.columns.get("kind")
        own = dict(self.by_clock(batch))
        if NO_SYMBOL in own:
            shared = np.flatnonzero(are_for_every_symbol(batch))
            del own[NO_SYMBOL]
            own = {clock: np.union1d(own.get(clock, shared), shared) for clock in [*self._last, *own]}  # type: ignore[arg-type]
        self.priced.update(name for name in batch.symbols if self._clock_of(name) in own)
        before, due = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for clock, rows in own.items():
            if not len(waiting := self._times.get(clock, times[:0])):
                continue
            keys, next_times = times if rows is None else times[rows], next_stamps(clock)
            if not is_sorted(keys) or (next_times < keys[-1]).any():
                # A wrong stamp must not bring all later events forward.
                keys = np.maximum.accumulate(np.minimum(keys_of(keys[:0], keys, next_times), keys))
            last = -1 if rows is None else rows[-1]
            self._last[clock] = int(keys[-1]), kinds is not None and kinds[last] == CANDLE_CODE
            count = int(waiting.searchsorted(keys[-1]))
            positions = keys.searchsorted(waiting[:count], "right")
            before.append(positions if rows is None else rows[positions])
            due.append(self._pop(clock, count))
        if len(before) <= 2:
            return before[-1], due[-1]
        order = np.argsort(positions := np.concatenate(before), kind="stable")
        return positions[order], np.concatenate(due)[order]

    def at_last_price(self, *, only_candles: bool) -> Rows:
        """The events that have the very time of their clock's last row."""
        due = [
            self._pop(clock, int(self._times[clock].searchsorted(time, "right")))
            for clock, (time, is_candle) in self._last.items()
            if is_candle or not only_candles
        ]
        return np.concatenate([np.empty(0, np.intp), *due])

    def rest(self) -> Rows:
        return np.sort(np.concatenate([np.empty(0, np.intp), *self._rows.values()]))

    def _pop(self, clock: str, count: int) -> Rows:
        rows = self._rows[clock]
        self._rows[clock], self._times[clock] = rows[count:], self._times[clock][count:]
        return rows[:count]
