"""Shows each symbol's models the loop's bars, signals, fills and labels, in the order they became known.

The meta-model's answer changes nothing that the loop does, so the loop runs ahead and the models catch up
here. Only a primary or a feature in Python makes the loop wait.

A classifier's scores depend on nothing that `meta` makes of them. So the classifiers go through the updates
first, in Python, and then the rest does in one compiled call.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.extensions import Event
from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import LABELLED, PRIMARY_LABELLED, SIGNAL_MADE
from firsttouch.engine.models import calibration, gate, means, meta, pooled_gate, sizing
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.memory import ModelMemory
from firsttouch.engine.operators import barriers
from firsttouch.engine.operators.compiled import entry_point, hash_of_sources
from firsttouch.engine.operators.record import Records, take


def _meta_entry() -> Callable[[Records, Records, Records, Records], None]:
    sources = hash_of_sources([records, barriers, meta, calibration, sizing, gate, pooled_gate, means])

    def run(updates: Records, signals: Records, predictions: Records, labellers: Records) -> None:
        if sources:
            meta.run(updates, signals, predictions, labellers)

    return entry_point(run)


_run_meta = _meta_entry()


class ModelRunner:
    """Runs the models on what the loop has left in memory."""

    def __init__(self, memory: Memory, models: ModelMemory) -> None:
        self._memory = memory
        self._models = models
        # Loads the compiled code, or compiles it, so that no tick waits for that.
        self.run(memory.arrays.updates[:0])

    def run(self, updates: Records) -> None:
        """Scores signals, values proposed bets and learns from labels, in the order of the updates."""
        models, signals, what = self._models, self._memory.arrays.signals, updates["what"]
        if not models.has_models:
            return
        for_classifiers = np.flatnonzero(
            (what == SIGNAL_MADE) | (what == LABELLED) | (what == PRIMARY_LABELLED)
        )
        evaluated = self._run_classifiers(take(updates, for_classifiers)) if len(for_classifiers) else {}
        models.grow()
        _run_meta(updates, signals, models.predictions, models.labellers)
        if evaluated:
            labels = take(signals, np.array(list(evaluated)))
            predicted = (labels[name] for name in meta.PREDICTED)
            rows = _rows(*predicted, labels["outcome"]["meta_label"], labels["outcome"]["net_ret"])
            for totals, label in zip(evaluated.values(), rows, strict=True):
                totals.add(*label)

    def _run_classifiers(self, updates: Records) -> dict[int, ModelTotals]:
        """Sets the new signals' scores. Gives the rows of the labels to evaluate, with their totals."""
        arrays, set_of = self._memory.arrays, self._models.set_of
        # A record may already hold facts from after this update. Each branch reads only what was known.
        signals = take(arrays.signals, updates["signal"])
        scored, scores, names, evaluated = [], [], [], {}
        for what, index, row, key, side, volatile, entry_ts, is_break, label, uniqueness, won in _rows(
            *(updates[name] for name in ("what", "symbol", "signal")),
            *(signals["key"], signals["side"], signals["volatile"] != 0, signals["entry_ts"]),
            *(signals["ending"]["barrier"] == barriers.BREAK, signals["ending"]["label"]),
            *(signals["ending"]["uniqueness"], signals["outcome"]["meta_label"] != 0),
        ):
            models = set_of(index)
            if what == SIGNAL_MADE and models.scorer:
                scores.append(models.score(row, arrays.features[row], side, volatile, entry_ts))
                scored.append(row)
                names.append(models.model_name)
            elif what == LABELLED and models.learn(row, won, uniqueness, is_break):
                evaluated[row] = models.totals
            elif what == PRIMARY_LABELLED and models.online:
                models.online.learn(key, label, uniqueness)
        if scored:
            rows = np.array(scored)
            arrays.signals["score"][rows] = scores
            self._memory.signal_objects.set("model", rows, names)
        return evaluated

    def decide(self, candidate: int) -> None:
        """Gives an event the user's own features, and its side if the primary runs in Python."""
        memory = self._memory
        signal, values = memory.arrays.signals[candidate], memory.arrays.features[candidate]
        index = int(signal["transient"]["symbol"])
        models = self._models.set_of(index)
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
            inputs = np.array([features[name] for name in models.before_side], np.float64)
            decision = models.online.decide(int(signal["key"]), inputs, bool(signal["volatile"]))
            # It learns also from events that came with a side.
            if not signal["side"]:
                signal["side"], signal["confidence"] = decision


def _rows(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)
