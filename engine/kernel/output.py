"""Empties the loop's outputs into a step, and has the models see them on the way."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.columns import FIELDS
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.rejects import collect_rejects
from firsttouch.engine.operators import positions
from firsttouch.engine.operators.record import Records, concatenate, take
from firsttouch.engine.operators.tick_queue import undecided_rows
from firsttouch.engine.step import OutputRecords
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.engine.ticks import Place, Reject, nowhere


class RowDetails(NamedTuple):
    """What the rows in hand have beside their numbers."""

    place: Callable[[int], Place] = nowhere
    event_ids: NDArray[np.object_] | None = None


class Collector:
    """Copies rows out of the loop's memory, and frees that memory. `run_models` sees the updates first."""

    def __init__(self, memory: Memory, run_models: Callable[[Records], None]) -> None:
        self.tables: Collection[str] = STREAMED_TABLES
        """Those to give rows of. Without "positions", no position is kept."""
        self._memory = memory
        self._run_models = run_models
        self._position_changes: list[Records] = []
        self._waiting_events: list[NDArray[np.int64]] = []

    def collect(
        self, rows: list[OutputRecords], rejects: list[tuple[int, Reject]], details: RowDetails
    ) -> None:
        memory = self._memory
        arrays, cursor = memory.arrays, memory.cursor
        if count := cursor["bars"]:
            if "bars" in self.tables:
                rows.append(self._first_rows("bars", arrays.bars, count))
            cursor["bars"] = 0
        if cursor["updates"]:
            self._collect_updates(rows, details)
        if count := cursor["rejects"]:
            rejects += collect_rejects(memory, arrays.rejects[:count], details.place)
            cursor["rejects"] = 0

    def collect_positions(self, rows: list[OutputRecords]) -> None:
        """At the end of a step, since `collect` can fall between two changes that one tick makes."""
        if not self._position_changes:
            return
        changes, self._position_changes = concatenate(self._position_changes), []
        # What one row changes for one symbol lies together, but not in time order.
        runs = np.cumsum(
            np.diff(changes["input_row"], prepend=0) | np.diff(changes["symbol"], prepend=0) != 0
        )
        changes = take(changes, np.lexsort((changes["ts"], runs)))
        if count := positions.net(self._memory.arrays.symbols, changes):
            rows.append(self._first_rows("positions", changes, count))

    def note_places(self, place: Callable[[int], Place]) -> None:
        """Keeps the place of each row that may be rejected after its batch is gone."""
        if self._waiting_events:
            self._note_events_places(place)
        if not self._memory.cursor["has_undecided_rows"]:
            return
        symbols, places = self._memory.symbols, self._memory.places
        for index in np.flatnonzero(symbols["transient"]["has_undecided_rows"]).tolist():
            known = places.get(index, {})
            places[index] = {
                int(tick["seq"]): known.get(tick["seq"]) or place(int(tick["transient"]["input_row"]))
                for tick in undecided_rows(symbols[index], self._memory.arrays.held[index])
            }
        symbols["transient"]["has_undecided_rows"] = self._memory.cursor["has_undecided_rows"] = False

    def signal_rows(
        self, table: str, rows: NDArray[np.int64], input_rows: NDArray[np.int64]
    ) -> OutputRecords:
        memory = self._memory
        words, features = FIELDS[table].gather(memory.arrays.signals, rows), memory.arrays.features[rows]
        return OutputRecords(
            table, input_rows, memory.names, words, features, memory.signal_objects.shown(rows)
        )

    def _first_rows(self, table: str, rows: Records, count: int) -> OutputRecords:
        words = FIELDS[table].gather(rows, np.arange(count))
        return OutputRecords(table, rows["input_row"][:count].copy(), self._memory.names, words)

    def _note_events_places(self, place: Callable[[int], Place]) -> None:
        rows, self._waiting_events = np.unique(np.concatenate(self._waiting_events)), []
        own = self._memory.arrays.signals["transient"][rows]
        for row, input_row in zip(
            rows[own["awaits_price"] > 0].tolist(),
            own["input_row"][own["awaits_price"] > 0].tolist(),
            strict=True,
        ):
            self._memory.signal_objects.set("place", row, place(input_row))

    def _collect_updates(self, rows: list[OutputRecords], details: RowDetails) -> None:
        arrays, cursor = self._memory.arrays, self._memory.cursor
        # A candidate has no side yet, so its update and those after it stay for the next time.
        total = int(cursor["updates"])
        count = int(cursor["candidate_update"]) if cursor["candidate"] >= 0 else total
        updates = take(arrays.updates, slice(count))
        arrays.updates[: total - count] = arrays.updates[count:total]
        cursor["updates"], cursor["candidate_update"] = total - count, 0

        self._run_models(updates)
        what, signals = updates["what"].copy(), updates["signal"].copy()
        if (what == records.BAR_CLOSED).all():
            return
        if (came := what == records.EVENT_CAME).any():
            self._waiting_events.append(
                signals[came][arrays.signals["transient"]["awaits_price"][signals[came]] > 0]
            )
            if details.event_ids is not None:
                self._memory.signal_objects.set(
                    "event_id", signals[came], details.event_ids[updates["input_row"][came]]
                )
        for table, wanted in (("signals", records.SIGNAL_MADE), ("labels", records.LABELLED)):
            if table in self.tables and (chosen := what == wanted).any():
                rows.append(self.signal_rows(table, signals[chosen], updates["input_row"][chosen]))
        if "positions" in self.tables:
            self._note_position_changes(updates)
        self._memory.release_signal_rows(
            signals[(what == records.LABELLED) | (what == records.PRIMARY_LABELLED)]
        )

    def _note_position_changes(self, updates: Records) -> None:
        signals = self._memory.arrays.signals
        bets = (updates["what"] == records.SIGNAL_MADE).astype(int) - (updates["what"] == records.BET_ENDED)
        chosen = np.flatnonzero(bets)
        if not len(chosen := chosen[signals["bet_size"][updates["signal"][chosen]] != 0]):
            return
        updates, bets = take(updates, chosen), bets[chosen]
        rows, changes = updates["signal"], positions.CHANGE.zeros(len(chosen))
        for name in ("symbol", "input_row", "known_ts"):
            changes[name] = updates[name]
        changes["ts"] = np.where(bets > 0, signals["signal_ts"][rows], updates["exit_order_ts"])
        changes["bets"] = bets
        changes["units"] = bets * positions.units_of(signals["side"][rows] * signals["bet_size"][rows])
        self._position_changes.append(changes)
