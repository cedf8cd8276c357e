"""Empties the loop's outputs into a step, and has the models see them on the way."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.kernel import records as layout
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.models.runner import Desk
from firsttouch.engine.operators import screen
from firsttouch.engine.operators.compiled import Record, Records, take
from firsttouch.engine.step import Rows
from firsttouch.engine.ticks import Place, Reject

_REASONS = list(screen.REASONS.items())


class Collector:
    def __init__(self, store: Store, desk: Desk) -> None:
        self._store = store
        self._desk = desk
        self.places: dict[int, dict[int, Place]] = {}
        """Where ticks that may be rejected after their batch is gone came from, by symbol index and seq."""

    def collect(
        self, rows: list[Rows], rejects: list[tuple[int, Reject]], place: Callable[[int], Place]
    ) -> None:
        store = self._store
        memory, cursor = store.memory, store.cursor
        if count := cursor["bars"]:
            bars = take(memory.bars, slice(count))
            rows.append(Rows("bars", bars["row"], store.names[bars["symbol"]], (bars,)))
            cursor["bars"] = 0
        if cursor["entered"] or cursor["labels"]:
            self._collect_signals_and_labels(rows)
        if count := cursor["rejects"]:
            rejects += [self._reject(fields, place) for fields in memory.rejects[:count].tolist()]
            cursor["rejects"] = 0

    def note_places(self, place: Callable[[int], Place]) -> None:
        symbols = self._store.symbols
        for index in np.flatnonzero(symbols["room"]["unplaced"]).tolist():
            known = self.places.get(index, {})
            self.places[index] = {
                int(tick["seq"]): known.get(tick["seq"]) or place(int(tick["room"]["row"]))
                for tick in undecided_ticks(symbols[index])
            }
        symbols["room"]["unplaced"] = self._store.cursor["unplaced"] = False

    def signal_rows(self, table: str, numbers: NDArray[np.int64], labels: Records | None = None) -> Rows:
        store = self._store
        signals = take(store.memory.signals, numbers)
        arrivals = signals["room"]["row"] if labels is None else labels["row"]
        records = (signals,) if labels is None else (signals, labels)
        return Rows(
            table, arrivals, store.names[signals["room"]["symbol"]], records, store.memory.features[numbers]
        )

    def _collect_signals_and_labels(self, rows: list[Rows]) -> None:
        memory, cursor = self._store.memory, self._store.cursor
        # A time bar's event is judged before the labels of the tick that revealed it, so those stay behind.
        count = total = int(cursor["labels"])
        if cursor["candidate"] >= 0:
            room = memory.signals[cursor["candidate"]]["room"]
            count, room["labels_before"] = int(room["labels_before"]), 0
        entered, labels = memory.entered[: cursor["entered"]], take(memory.labels, slice(count))

        self._desk.review(entered, labels)
        if len(entered):
            rows.append(self.signal_rows("signals", entered))
        if len(sided := take(labels, np.flatnonzero(labels["book"] == layout.SIGNALS))):
            rows.append(self.signal_rows("labels", sided["signal"], sided))

        self._store.release_signal_rows(labels["signal"])
        if count < total:
            memory.labels[: total - count] = memory.labels[count:total]
        cursor["entered"], cursor["labels"] = 0, total - count

    def _reject(self, fields: tuple[Any, ...], place: Callable[[int], Place]) -> tuple[int, Reject]:
        index, arrival, reason, ((row,), seq, ts, price, size, side, _) = fields
        name, detail = _REASONS[reason]
        where = self.places.get(index, {}).get(seq) or place(row)
        ts = None if ts == np.iinfo(np.int64).min else ts
        return arrival, Reject(name, where, self._store.names[index], seq, ts, price, size, side, detail)


def undecided_ticks(symbol: Record) -> list[Record]:
    """The held ticks, and the first one for as long as it may prove to have a wild stamp."""
    last, queue = symbol["screen"], symbol["queue"]
    rests_on_first = (
        last["price"] > 0 and last["seq"] == queue["first"]["seq"] and not symbol["history"]["bars"]
    )
    return [*([queue["first"]] if rests_on_first else []), *queue["ticks"][: last["held"]]]
