"""Empties the loop's outputs into a step, and has the models see them on the way."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import SIGNALS
from firsttouch.engine.operators import screen
from firsttouch.engine.operators.record import Records, take
from firsttouch.engine.operators.tick_queue import undecided_ticks
from firsttouch.engine.step import OutputRecords
from firsttouch.engine.ticks import COLUMNS, Place, Reject

_REASONS = list(screen.REASONS.items())

RunModels = Callable[[NDArray[np.int64], Records], None]
"""Takes the rows of the new signals, and the new labels."""


class Collector:
    """Copies rows out of the loop's memory, and frees that memory."""

    def __init__(self, memory: Memory, run_models: RunModels) -> None:
        self._memory = memory
        self._run_models = run_models

    def collect(
        self, rows: list[OutputRecords], rejects: list[tuple[int, Reject]], place: Callable[[int], Place]
    ) -> None:
        memory = self._memory
        arrays, cursor = memory.arrays, memory.cursor
        if count := cursor["bars"]:
            bars = take(arrays.bars, slice(count))
            rows.append(OutputRecords("bars", bars["input_row"], memory.names[bars["symbol"]], (bars,)))
            cursor["bars"] = 0
        if cursor["entered"] or cursor["labels"]:
            self._collect_signals_and_labels(rows)
        if count := cursor["rejects"]:
            rejects += self._rejects(arrays.rejects[:count], place)
            cursor["rejects"] = 0

    def note_places(self, place: Callable[[int], Place]) -> None:
        """Keeps the place of each tick that may be rejected after its batch is gone."""
        symbols, places = self._memory.symbols, self._memory.places
        for index in np.flatnonzero(symbols["transient"]["has_undecided_ticks"]).tolist():
            known = places.get(index, {})
            places[index] = {
                int(tick["seq"]): known.get(tick["seq"]) or place(int(tick["transient"]["input_row"]))
                for tick in undecided_ticks(symbols[index])
            }
        symbols["transient"]["has_undecided_ticks"] = self._memory.cursor["has_undecided_ticks"] = False

    def signal_rows(
        self, table: str, rows: NDArray[np.int64], labels: Records | None = None
    ) -> OutputRecords:
        memory = self._memory
        signals = take(memory.arrays.signals, rows)
        input_rows = signals["transient"]["input_row"] if labels is None else labels["input_row"]
        records = (signals,) if labels is None else (signals, labels)
        symbols = memory.names[signals["transient"]["symbol"]]
        return OutputRecords(table, input_rows, symbols, records, memory.arrays.features[rows])

    def _collect_signals_and_labels(self, rows: list[OutputRecords]) -> None:
        arrays, cursor = self._memory.arrays, self._memory.cursor
        # A time bar's event is judged before the labels of the tick that revealed it, so those stay behind.
        count = total = int(cursor["labels"])
        if cursor["candidate"] >= 0:
            candidate = arrays.signals[cursor["candidate"]]["transient"]
            count, candidate["labels_before"] = int(candidate["labels_before"]), 0
        entered, labels = arrays.entered[: cursor["entered"]], take(arrays.labels, slice(count))

        self._run_models(entered, labels)
        if len(entered):
            rows.append(self.signal_rows("signals", entered))
        if len(of_signals := take(labels, np.flatnonzero(labels["tracker"] == SIGNALS))):
            rows.append(self.signal_rows("labels", of_signals["signal"], of_signals))

        self._memory.release_signal_rows(labels["signal"])
        if count < total:
            arrays.labels[: total - count] = arrays.labels[count:total]
        cursor["entered"], cursor["labels"] = 0, total - count

    def _rejects(self, rejected: Records, place: Callable[[int], Place]) -> list[tuple[int, Reject]]:
        """Each with the input row that made it known."""
        memory, ticks = self._memory, rejected["tick"]
        verdicts = rejected[["symbol", "input_row", "reason"]].tolist()
        own_rows = ticks["transient"]["input_row"].tolist()
        values = ticks[["seq", "ts", "price", "size", "side"]].tolist()
        rejects = []
        for (index, known_at, reason), row, (seq, ts, *rest) in zip(verdicts, own_rows, values, strict=True):
            name, detail = _REASONS[reason]
            where = memory.places.get(index, {}).get(seq) or place(row)
            ts = None if ts == COLUMNS["ts"].absent else ts
            reject = Reject(name, where, memory.names[index], seq, ts, *rest)
            rejects.append((known_at, reject._replace(detail=detail)))
        return rejects
