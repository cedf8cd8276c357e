"""Shows the loop's signals and labels to each symbol's models, in the order in which they became known.

The meta-model's answer changes nothing that the loop does, so the loop runs ahead and the models catch up
here. Only a primary or a feature in Python makes the loop wait.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.extensions import Event, Resolved
from firsttouch.engine.kernel import records as layout
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.models.evaluation import ModelTally
from firsttouch.engine.models.gate import Gate, GateStatus
from firsttouch.engine.models.model_set import Seat
from firsttouch.engine.operators.compiled import Records, take

_VERDICT = ("score", "probability", "bet_size", "base_rate", "trusted")


class Desk:
    def __init__(self, store: Store, own: Resolved) -> None:
        self._store = store
        self._own = own
        self._seats: dict[int, Seat] = {}
        # One seat of each kind is built at once, so that a bad model shows, and river loads, before any tick.
        named = {
            (s.meta, s.primary.kind): name
            for name in store.config.symbols
            for s in [store.config.for_symbol(name)]
        }
        self._trial_seats = [self._new_seat(symbol) for symbol in ("", *named.values())]
        self._has_models = any(seat.meta or seat.online for seat in self._trial_seats)

    def review(self, entered: NDArray[np.int64], labels: Records) -> None:
        """Scores the new signals and learns from the new labels."""
        if not self._has_models:
            return
        memory = self._store.memory
        signals, resolved = take(memory.signals, entered), take(memory.signals, labels["signal"])
        lessons = _rows(
            resolved["room"]["symbol"], resolved["entry_seq"], labels, "book label meta_label ret uniqueness"
        )
        asked = _rows(
            signals["room"]["symbol"],
            signals["room"]["labels_before"],
            signals,
            "entry_seq side volatile target",
        )
        learned, scored, verdicts = 0, [], []
        for row, values, question in zip(
            entered.tolist(), memory.features[entered].tolist(), asked, strict=True
        ):
            index, labels_before, entry_seq, side, volatile, target = question
            for lesson in lessons[learned:labels_before]:
                self._learn(*lesson)
            learned = labels_before
            seat = self._seat(index)
            if seat.meta:
                features = [values[column] for column in seat.columns.values()]
                verdicts.append(
                    seat.meta.predict(entry_seq, features, side, bool(volatile), target)[: len(_VERDICT)]
                )
                scored.append(row)
        for lesson in lessons[learned:]:
            self._learn(*lesson)
        if scored:
            rows = np.array(scored)
            for name, column in zip(_VERDICT, np.array(verdicts).T, strict=True):
                memory.signals[name][rows] = column

    def decide(self, candidate: int) -> None:
        """Gives an event the user's own features, and its side if the primary runs in Python."""
        store = self._store
        signal, values = store.memory.signals[candidate], store.memory.features[candidate]
        index = int(signal["room"]["symbol"])
        seat = self._seat(index)
        features = {
            name: float(values[seat.columns[name]])
            for name in seat.before_side
            if name not in seat.own_features
        }
        if seat.own_features or seat.own_primary:
            volatility = float(store.symbols[index]["volatility"]["value"])
            bars = store.past_of(index, seat.history)
            bars.flags.writeable = False
            event = Event(seat.symbol, float(signal["target"]), volatility, bars, features)
            seat.add_own_features(event)
            for name in seat.own_features:
                values[seat.columns[name]] = features[name]
            if seat.own_primary:
                signal["side"], signal["confidence"] = seat.ask_own_primary(event)
        if seat.online:
            inputs = [features[name] for name in seat.before_side]
            decision = seat.online.decide(int(signal["entry_seq"]), inputs, bool(signal["volatile"]))
            signal["side"], signal["confidence"] = decision

    def progress(self, index: int) -> tuple[GateStatus | None, ModelTally]:
        if (seat := self._seats.get(index)) and seat.meta:
            return seat.meta.gate.status(), ModelTally.total([seat.meta.tally])
        has_model = self._store.config.for_symbol(self._store.names[index]).meta.model != "none"
        return Gate().status() if has_model else None, ModelTally()

    def require_storable(self) -> None:
        for seat in self._trial_seats:
            seat.to_state()

    def to_state(self, index: int) -> dict[str, Any]:
        return self._seats[index].to_state() if index in self._seats else {}

    def load_state(
        self, index: int, state: dict[str, Any], signal_seqs: list[int], lesson_seqs: list[int]
    ) -> None:
        if state or signal_seqs or lesson_seqs:
            self._seat(index).load_state(state, signal_seqs, lesson_seqs)

    def _learn(
        self, index: int, entry_seq: int, book: int, label: int, won: int, ret: float, uniqueness: float
    ) -> None:
        seat = self._seats[index]
        if book == layout.SIGNALS and seat.meta:
            seat.meta.learn(entry_seq, won, ret, uniqueness)
        elif book == layout.LESSONS and seat.online:
            seat.online.learn(entry_seq, label, uniqueness)

    def _seat(self, index: int) -> Seat:
        if index not in self._seats:
            self._seats[index] = self._new_seat(self._store.names[index])
        return self._seats[index]

    def _new_seat(self, symbol: str) -> Seat:
        store = self._store
        return Seat(symbol, store.config.for_symbol(symbol), store.profiles.features_of(symbol), self._own)


def _rows(first: NDArray[Any], second: NDArray[Any], records: Records, fields: str) -> list[tuple[Any, ...]]:
    columns = (first, second, *(records[name] for name in fields.split()))
    return list(zip(*(column.tolist() for column in columns), strict=True))
