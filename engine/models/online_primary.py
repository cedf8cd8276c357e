"""A primary that learns the side from side-less triple-barrier labels."""

from typing import Any

import msgspec
import numpy as np

from firsttouch.engine.models.means import SLOW_KEEP, Mean
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.operators.record import Floats

LABELS_TO_START = 20
HEAVIEST_CLASS_WEIGHT = 10.0


class _PrimaryState(msgspec.Struct):
    """What a snapshot holds of the primary."""

    scorer: Any
    labels_learned: int
    rises: Mean
    open: dict[int, list[float]]


class OnlinePrimary:
    """The `online` primary."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._labels_learned = 0
        self._rises = Mean(0.5, 10.0)
        self._open: dict[int, Floats] = {}

    def decide(self, key: int, features: Floats, volatile: bool) -> tuple[int, float]:
        """The likelier side, and the chance that it is right."""
        rise, self._open[key] = self._scorer.predict(features, 1, volatile)
        if self._labels_learned < LABELS_TO_START:
            return 0, 0.5
        return (1, rise) if rise >= 0.5 else (-1, 1 - rise)

    def learn(self, key: int, label: int, uniqueness: float) -> None:
        inputs = self._open.pop(key)
        if label == 0:
            return
        # Rises and falls weigh the same in total, or a trending sample would teach only "always long".
        share = self._rises.value if label > 0 else 1 - self._rises.value
        self._scorer.learn(inputs, label > 0, uniqueness * 0.5 / max(share, 0.5 / HEAVIEST_CLASS_WEIGHT))
        self._rises.add(label > 0, SLOW_KEEP)
        self._labels_learned += 1

    def to_state(self) -> Any:
        inputs = {key: one.tolist() for key, one in self._open.items()}
        return _PrimaryState(self._scorer.to_state(), self._labels_learned, self._rises, inputs)

    def load_state(self, state: Any, open_keys: list[int]) -> None:
        stored = msgspec.convert(state, _PrimaryState)
        if list(stored.open) != open_keys:
            raise ValueError("the primary's open labels are not the symbol's")
        self._scorer.load_state(stored.scorer)
        self._labels_learned, self._rises = stored.labels_learned, stored.rises
        self._open = {key: np.array(inputs) for key, inputs in stored.open.items()}
