"""Shows each symbol's models the loop's bars, signals, fills and labels, in the order they became known.

The meta-model's answer changes nothing that the loop does, so the loop runs ahead and the models catch up
here. Only a primary or a feature in Python makes the loop wait.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.extensions import Event, UserObjects
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import BAR_CLOSED, ENTRY_FILLED, LABELLED, PRIMARY_LABELLED, SIGNAL_MADE
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.fitted_scorer import require_features
from firsttouch.engine.models.gate import Gate, GateStatus
from firsttouch.engine.models.model_set import ModelSet
from firsttouch.engine.operators.barriers import BREAK
from firsttouch.engine.operators.record import Records, take

_HEARD = (BAR_CLOSED, SIGNAL_MADE, ENTRY_FILLED, LABELLED, PRIMARY_LABELLED)
_PREDICTED = ("score", "probability", "bet_size", "base_rate", "trusted")


class ModelRunner:
    """Holds every symbol's models, and runs them on what the loop has left in memory."""

    def __init__(self, memory: Memory, own: UserObjects) -> None:
        self._memory = memory
        self._own = own
        self._sets: dict[int, ModelSet] = {}
        require_features(memory.config, own, memory.templates.features_of)
        # One set of each kind is built at once, so that a bad model shows, and river loads, before any tick.
        overrides = {name: memory.config.for_symbol(name) for name in memory.config.symbols}
        one_of_each = {(settings.meta, settings.primary.kind): name for name, settings in overrides.items()}
        self._trial_sets = [self._new_set(symbol) for symbol in ("", *one_of_each.values())]
        self._has_models = any(models.meta or models.online for models in self._trial_sets)

    def run(self, updates: Records) -> None:
        """Scores signals, values proposed bets and learns from labels, in the order of the updates."""
        if not self._has_models:
            return
        arrays, sets = self._memory.arrays, self._sets
        updates = take(updates, np.flatnonzero(np.isin(updates["what"], _HEARD)))
        signals = _facts(arrays.signals, updates["signal"][updates["what"] != BAR_CLOSED])
        scored, predictions, names = [], [], []
        for what, index, row, mark in _rows(
            *(updates[name] for name in ("what", "symbol", "signal", "mark"))
        ):
            if what == BAR_CLOSED:
                if index in sets and (meta := sets[index].meta):
                    meta.gate.close_bar(mark)
                continue
            # A record may already hold facts from after this update. Each branch reads only what was known.
            key, side, volatile, target, spread, entry_fill, barrier, label, uniqueness, ret, won, net_ret = (
                next(signals)
            )
            models = self._set_of(index)
            if what == PRIMARY_LABELLED and models.online:
                models.online.learn(key, label, uniqueness)
            elif what == SIGNAL_MADE and models.meta:
                values = arrays.features[row].tolist()
                features = [values[column] for column in models.columns.values()]
                if models.fitted:
                    models.fitted.note_entry(int(arrays.signals["entry_ts"][row]))
                prediction = models.meta.predict(key, features, side, bool(volatile), target, spread)
                predictions.append(prediction[: len(_PREDICTED)])
                scored.append(row)
                names.append(models.model_name)
            elif what == ENTRY_FILLED and models.meta:
                models.meta.gate.fill_entry(key, entry_fill)
            elif what == LABELLED and models.meta and barrier == BREAK:
                models.meta.forget(key)
            elif what == LABELLED and models.meta:
                models.meta.learn(key, won, uniqueness, ret, net_ret, target, spread)
        if scored:
            rows = np.array(scored)
            self._memory.texts.set("model", rows, names)
            for name, column in zip(_PREDICTED, np.array(predictions).T, strict=True):
                arrays.signals[name][rows] = column

    def decide(self, candidate: int) -> None:
        """Gives an event the user's own features, and its side if the primary runs in Python."""
        memory = self._memory
        signal, values = memory.arrays.signals[candidate], memory.arrays.features[candidate]
        index = int(signal["transient"]["symbol"])
        models = self._set_of(index)
        features = {
            name: float(values[models.columns[name]])
            for name in models.before_side
            if name not in models.own_features
        }
        if "hit_rate" in features:
            features["hit_rate"] = float(signal["transient"]["hit_rate_at_prints"])
        if models.own_features or models.own_primary:
            volatility = float(memory.symbols[index]["volatility"]["value"])
            bars = memory.past_bars(index, models.history)
            bars.flags.writeable = False
            event = Event(models.symbol, float(signal["target"]), volatility, bars, features)
            models.add_own_features(event)
            for name in models.own_features:
                values[models.columns[name]] = features[name]
            if models.own_primary and not signal["side"]:
                signal["side"], signal["confidence"] = models.ask_own_primary(event)
        if models.online:
            inputs = [features[name] for name in models.before_side]
            decision = models.online.decide(int(signal["key"]), inputs, bool(signal["volatile"]))
            # It learns also from events that came with a side.
            if not signal["side"]:
                signal["side"], signal["confidence"] = decision

    def status(self, index: int) -> tuple[GateStatus | None, ModelTotals]:
        if (models := self._sets.get(index)) and models.meta:
            return models.meta.gate.status(), ModelTotals.total([models.meta.totals])
        has_model = self._memory.config.for_symbol(self._memory.names[index]).meta.model != "none"
        return Gate().status() if has_model else None, ModelTotals()

    def warnings(self) -> list[str]:
        return sorted(
            {one for models in self._sets.values() if models.fitted for one in models.fitted.warnings()}
        )

    def require_storable(self) -> None:
        for models in self._trial_sets:
            models.to_state()

    def to_state(self, index: int) -> dict[str, Any]:
        return self._sets[index].to_state() if index in self._sets else {}

    def load_state(
        self, index: int, state: dict[str, Any], signal_keys: list[int], primary_label_keys: list[int]
    ) -> None:
        if state or signal_keys or primary_label_keys:
            self._set_of(index).load_state(state, signal_keys, primary_label_keys)

    def _set_of(self, index: int) -> ModelSet:
        if index not in self._sets:
            self._sets[index] = self._new_set(self._memory.names[index])
        return self._sets[index]

    def _new_set(self, symbol: str) -> ModelSet:
        memory = self._memory
        return ModelSet(
            symbol, memory.config.for_symbol(symbol), memory.templates.features_of(symbol), self._own
        )


def _facts(all_signals: Records, rows: NDArray[np.int64]) -> Iterator[tuple[Any, ...]]:
    if not len(rows):
        return iter(())
    signals = take(all_signals, rows)
    return _rows(
        *(signals[name] for name in ("key", "side", "volatile", "target", "spread")),
        signals["entry_order"]["price"] / signals["entry_order"]["adjustment"],
        *(signals["ending"][name] for name in ("barrier", "label", "uniqueness", "ret")),
        *(signals["outcome"][name] for name in ("meta_label", "net_ret")),
    )


def _rows(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
