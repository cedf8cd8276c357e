"""The logistic models, one more that can follow a curve in each input, and the forest, in one blend."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from firsttouch.engine.models.blend import MEMBERS, Blend, Member
from firsttouch.engine.models.forest import Forest
from firsttouch.engine.models.learner import Learner
from firsttouch.engine.operators.record import Floats

CURVED = Member(prior=0.005, bump_prior=0.04, forgetting=0.0001, log_prior=-2.0)
FOREST = Member(log_prior=-2.0)

# In snapshots up to version 4, an open signal's inputs start with this many numbers of an older blend.
_OLDER_PREFIX = 4


class _AdaptiveState(msgspec.Struct):
    """What a snapshot holds of the blend."""

    logistic: Any
    forest: Any


class Adaptive(Learner):
    """The `adaptive` meta-model."""

    def __init__(self, names: Sequence[str], seed: int = 0) -> None:
        super().__init__(names)
        self.seed = seed
        self._blend = Blend(names, (*MEMBERS, CURVED), outsider=FOREST)
        self._forest = Forest(names, seed)

    def predict(
        self, features: Floats, side: int, volatile: bool, *, observe: bool = True
    ) -> tuple[float, Floats]:
        trees, tree_inputs = self._forest.predict(features, side, volatile, observe=observe)
        score, inputs = self._blend.predict(features, side, volatile, observe=observe, outsider=trees)
        return score, np.concatenate([inputs, tree_inputs])

    def learn(self, inputs: Floats, won: bool, weight: float) -> None:
        own, tree_inputs = inputs[: -self._forest.width], inputs[-self._forest.width :]
        if len(own) == _OLDER_PREFIX + self._blend.linear:
            own = own[_OLDER_PREFIX:]
        self._blend.learn(own, won, weight)
        self._forest.learn(tree_inputs, won, weight)

    def to_state(self) -> Any:
        return _AdaptiveState(self._blend.to_state(), self._forest.to_state())

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _AdaptiveState)
        self._blend.load_state(stored.logistic)
        self._forest.load_state(stored.forest)
        if "leads" in state:
            self._blend.give_outsider_share(_older_forest_lead(state))


def _older_forest_lead(state: Any) -> float:
    """The log-odds of the forest's share in the older blend, which had one lead for each regime."""
    calm, volatile = msgspec.convert(state["leads"], tuple[float, float])
    return calm + volatile
