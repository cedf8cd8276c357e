"""Shows each symbol's models the loop's bars, signals, fills and labels, in the order they became known.

The meta-model's answer changes nothing that the loop does, so the loop runs ahead and the models catch up
here. Only a primary or a feature in Python makes the loop wait.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.changes import MetaChange
from firsttouch.engine.config.extensions import Event, UserObjects
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import BAR_CLOSED, ENTRY_FILLED, LABELLED, PRIMARY_LABELLED, SIGNAL_MADE
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.fitted_scorer import require_features
from firsttouch.engine.models.gate import Gate, GateStatus
from firsttouch.engine.models.meta import MetaModel
from firsttouch.engine.models.model_set import ModelSet, new_meta_model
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
        self._pools: dict[str, MetaModel | None] = {}
        require_features(memory.config, own, memory.templates.features_of)
        # One set of each kind is built at once, so that a bad model shows, and river loads, before any tick.
        overrides = {name: memory.config.for_symbol(name) for name in memory.config.symbols}
        one_of_each = {(settings.meta, settings.primary.kind): name for name, settings in overrides.items()}
        self._trial_sets = [
            self._new_set(symbol, self._new_model(symbol)) for symbol in ("", *one_of_each.values())
        ]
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
                    meta.model.gate.close_bar(meta.holdings, mark)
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
                prediction = models.meta.predict(
                    key,
                    features,
                    side,
                    bool(volatile),
                    target,
                    spread,
                    in_sample=self._in_sample(models, row),
                )
                predictions.append(prediction[: len(_PREDICTED)])
                scored.append(row)
                names.append(models.model_name)
            elif what == ENTRY_FILLED and models.meta:
                models.meta.holdings.fill_entry(key, entry_fill)
            elif what == LABELLED:
                predicted = models.of_former_models.pop(key, None)
                if models.meta and barrier == BREAK:
                    models.meta.forget(key)
                elif models.meta and not predicted:
                    in_sample = self._in_sample(models, row)
                    predicted = models.meta.learn(
                        key, won, uniqueness, ret, net_ret, target, spread, in_sample=in_sample
                    )
                if predicted and barrier != BREAK:
                    models.totals.add(predicted, won, net_ret)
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
        config, symbol, models = self._memory.config, self._memory.names[index], self._sets.get(index)
        totals = ModelTotals.total([models.totals] if models else [])
        if config.for_symbol(symbol).meta.model == "none":
            return None, totals
        model = models.meta.model if models and models.meta else self._pools.get(config.pool_of(symbol) or "")
        return (model.gate if model else Gate()).status(), totals

    def warnings(self) -> list[str]:
        return sorted({one for models in self._sets.values() for one in models.warnings()})

    def require_storable(self) -> None:
        for models in self._trial_sets:
            models.to_state()

    def to_state(self, index: int) -> Any:
        return self._sets[index].to_state() if index in self._sets else {}

    def pools_to_state(self, groups: Iterable[str]) -> dict[str, Any]:
        return {group: model.to_state() for group in groups if (model := self._pools.get(group))}

    def load_pool(self, member: str, state: Any, change: MetaChange) -> None:
        """Before its members' own states."""
        if (model := self._model_of(member)) and not change.model:
            model.load_state(state, costs_changed=change.costs)

    def load_state(
        self,
        index: int,
        state: Any,
        change: MetaChange,
        signal_keys: list[int],
        primary_label_keys: list[int],
    ) -> None:
        if state or primary_label_keys:
            models = self._set_of(index)
            models.load_state(state, change, signal_keys, primary_label_keys)
            self._has_models |= bool(models.of_former_models)

    def _in_sample(self, models: ModelSet, row: int) -> bool:
        signals = self._memory.arrays.signals
        return models.fitted is not None and models.check_in_sample(int(signals["entry_ts"][row]))

    def _set_of(self, index: int) -> ModelSet:
        if index not in self._sets:
            symbol = self._memory.names[index]
            self._sets[index] = self._new_set(symbol, self._model_of(symbol))
        return self._sets[index]

    def _model_of(self, symbol: str) -> MetaModel | None:
        """Its pool's, or a new one of its own."""
        if (pool := self._memory.config.pool_of(symbol)) is None:
            return self._new_model(symbol)
        if pool not in self._pools:
            self._pools[pool] = self._new_model(symbol, is_pooled=True)
        return self._pools[pool]

    def _new_model(self, symbol: str, *, is_pooled: bool = False) -> MetaModel | None:
        settings, features = (
            self._memory.config.for_symbol(symbol),
            self._memory.templates.features_of(symbol),
        )
        return new_meta_model(symbol, settings, list(features), self._own, is_pooled=is_pooled)

    def _new_set(self, symbol: str, model: MetaModel | None) -> ModelSet:
        features = self._memory.templates.features_of(symbol)
        return ModelSet(symbol, self._memory.config.for_symbol(symbol), features, self._own, model)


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
