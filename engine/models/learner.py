"""The base of the built-in online models, which makes each a river classifier."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from river import base

from firsttouch.engine.operators.record import Floats


class Learner(base.Classifier):
    """A Scorer for the engine, and a binary classifier for river's own tools.

    For river, `x` holds the features by name, and may hold `side` and `volatile`. An absent key is missing.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    @abstractmethod
    def predict(
        self, features: Floats, side: int, volatile: bool, *, observe: bool = True
    ) -> tuple[float, Floats]:
        """With `observe`, the features also count towards their running means and variances."""

    @abstractmethod
    def learn(self, inputs: Floats, won: bool, weight: float) -> None: ...

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        chance = self.predict(*self._signal(x), observe=False)[0]
        return {False: 1 - chance, True: chance}

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self.learn(self.predict(*self._signal(x))[1], bool(y), float(w))

    def _signal(self, x: Mapping[Any, Any]) -> tuple[Floats, int, bool]:
        features = np.array([float(x.get(name, math.nan)) for name in self.names])
        return features, -1 if x.get("side", 1) < 0 else 1, bool(x.get("volatile", False))
