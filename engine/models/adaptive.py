"""Blends the logistic model and the forest, weighted to whichever has lately done better in this regime."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from firsttouch.engine.models.forest import Forest
from firsttouch.engine.models.logistic import Logistic

KEEP = 1 - 1 / 300
BLEND_STEEPNESS = 2.0


class _AdaptiveState(msgspec.Struct):
    """What a snapshot holds of the blend."""

    logistic: Any
    forest: Any
    leads: tuple[float, float]


class Adaptive:
    """The `adaptive` meta-model."""

    def __init__(self, names: Sequence[str], seed: int) -> None:
        self._logistic = Logistic(names)
        self._forest = Forest(names, seed)
        # When calm and when volatile: how much less squared error the forest's scores at entry have had.
        self._leads = [0.0, 0.0]

    def predict(self, features: list[float], side: int, volatile: bool) -> tuple[float, list[float]]:
        linear, linear_inputs = self._logistic.predict(features, side, volatile)
        trees, tree_inputs = self._forest.predict(features, side, volatile)
        share = (1 + math.tanh(BLEND_STEEPNESS * self._leads[volatile] / 2)) / 2
        inputs = [float(volatile), linear, trees, float(len(linear_inputs)), *linear_inputs, *tree_inputs]
        return linear + share * (trees - linear), inputs

    def learn(self, inputs: list[float], won: bool, weight: float) -> None:
        volatile, linear, trees, length, *member_inputs = inputs
        regime = bool(volatile)
        self._leads[regime] = KEEP * self._leads[regime] + weight * ((won - linear) ** 2 - (won - trees) ** 2)
        self._logistic.learn(member_inputs[: int(length)], won, weight)
        self._forest.learn(member_inputs[int(length) :], won, weight)

    def to_state(self) -> Any:
        return _AdaptiveState(
            self._logistic.to_state(), self._forest.to_state(), (self._leads[0], self._leads[1])
        )

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _AdaptiveState)
        self._logistic.load_state(stored.logistic)
        self._forest.load_state(stored.forest)
        self._leads = list(stored.leads)
