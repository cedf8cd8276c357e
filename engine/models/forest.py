"""A bounded forest of river's Hoeffding trees.

Trees are replaced in turn, so none outlives a fixed number of examples and the forest follows change. Its
state is just those examples: a restore trains the same trees again, on whichever river is installed.
"""

import math
from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any

import msgspec
import numpy as np
from river import tree

from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.models.blend_steps import SCALER_MEMORY
from firsttouch.engine.models.learner import Learner
from firsttouch.engine.models.means import Mean
from firsttouch.engine.models.scorer import INPUTS_DO_NOT_FIT, orientation
from firsttouch.engine.operators.own_columns import LARGEST_FEATURE
from firsttouch.engine.operators.record import Floats

TREES = 8
LIFETIME = 4000
SHARE_OF_INPUTS = 0.7


class _ForestState(msgspec.Struct):
    """What a snapshot holds of the forest."""

    learned: int
    examples: bytes
    centres: dict[int, Mean] | None = None


class _Tree:
    """One tree, which sees a random part of the inputs and half of the examples."""

    def __init__(self, seed: str, inputs: int) -> None:
        self._random = Random(seed)
        # Only Random.random is promised to give the same numbers in every Python.
        order = sorted(range(inputs), key=lambda _: self._random.random())
        self._inputs = order[: max(round(SHARE_OF_INPUTS * inputs), min(inputs, 3))]
        # Splitting early on thin evidence suits noisy labels, because averaging cancels the trees' errors.
        self._tree = tree.HoeffdingTreeClassifier(
            grace_period=30, max_depth=5, delta=0.1, tau=0.2, leaf_prediction="mc"
        )
        self.age = 0

    def predict(self, inputs: list[float]) -> float:
        chances = self._tree.predict_proba_one(self._known(inputs))
        return float(chances.get(True, 0.0)) if chances else 0.5

    def learn(self, inputs: list[float], won: bool, weight: float) -> None:
        self.age += 1
        if self._random.random() < 0.5:
            self._tree.learn_one(self._known(inputs), won, w=2 * weight)

    def _known(self, inputs: list[float]) -> dict[Any, float]:
        """river takes an absent key as missing, and sends it down the busier branch. NaN equals nothing."""
        return {key: value for key in self._inputs if (value := inputs[key]) == value}


class Forest(Learner):
    """The `forest` meta-model."""

    def __init__(self, names: Sequence[str], seed: int = 0) -> None:
        super().__init__(names)
        self.seed = seed
        self._plain, self._signed = orientation(names)
        self._centres = {position: Mean() for position, neutral in self._signed if neutral is None}
        self.width = len(self._plain) + len(self._signed) + 1
        self._learned = 0
        self._examples: deque[bytes] = deque(maxlen=LIFETIME)
        self._trees = [self._new_tree(position) for position in range(TREES)]

    def predict(
        self, features: Floats, side: int, volatile: bool, *, observe: bool = True
    ) -> tuple[float, Floats]:
        values = [value if abs(value) <= LARGEST_FEATURE else math.nan for value in features.tolist()]
        for position, centre in self._centres.items():
            if observe and not math.isnan(values[position]):
                centre.add(values[position], 1 - 1 / SCALER_MEMORY)
        inputs = [values[position] for position in self._plain]
        for position, neutral in self._signed:
            inputs.append(
                side * (values[position] - (self._centres[position].value if neutral is None else neutral))
            )
        inputs.append(float(volatile))
        # A young tree knows little. The added vote for 0.5 keeps the first scores off 0 and 1.
        votes, voters = 2.5, 5.0
        for member in self._trees:
            votes += member.age * member.predict(inputs)
            voters += member.age
        return votes / voters, np.array(inputs)

    def learn(self, inputs: Floats, won: bool, weight: float) -> None:
        if len(inputs) != self.width:
            raise SnapshotError(INPUTS_DO_NOT_FIT)
        self._learn(inputs.tolist(), won, weight)

    def _learn(self, inputs: list[float], won: bool, weight: float) -> None:
        self._examples.append(np.array([*inputs, won, weight], "<f8").tobytes())
        self._learned += 1
        for position, member in enumerate(self._trees):
            if (self._learned + position * LIFETIME // TREES) % LIFETIME:
                member.learn(inputs, won, weight)
            else:
                self._trees[position] = self._new_tree(position)

    def to_state(self) -> Any:
        return _ForestState(self._learned, b"".join(self._examples), self._centres)

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _ForestState)
        examples = np.frombuffer(stored.examples, "<f8").reshape(
            min(stored.learned, LIFETIME), self.width + 2
        )
        if np.isinf(examples).any() or not (examples[:, -1] > 0).all():
            raise ValueError("the forest's examples are out of range")
        # An older state signed its examples about 0, so its centres leave 0 no faster than they are replaced.
        centres = stored.centres or {key: Mean(0.0, len(examples)) for key in self._centres}
        if centres.keys() != self._centres.keys() or not all(
            abs(centre.value) <= LARGEST_FEATURE and centre.weight >= 0 for centre in centres.values()
        ):
            raise ValueError("the forest's centres are out of range")
        self._centres = centres
        self._learned = stored.learned - len(examples)
        for *inputs, won, weight in examples.tolist():
            self._learn(inputs, bool(won), weight)

    def _new_tree(self, position: int) -> _Tree:
        return _Tree(f"{self.seed} {position} {self._learned}", self.width)
