"""A bounded forest of river's Hoeffding trees.

Trees are replaced in turn, so none outlives a fixed number of examples and the forest follows change. Its
state is just those examples: a restore trains the same trees again, on whichever river is installed.
"""

from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any

import msgspec
import numpy as np
from river import tree

from firsttouch.engine.models.scorer import Orientation

TREES = 8
LIFETIME = 4000
SHARE_OF_INPUTS = 0.7


class _ForestState(msgspec.Struct):
    """What a snapshot holds of the forest."""

    learned: int
    examples: bytes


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
        chances = self._tree.predict_proba_one({key: inputs[key] for key in self._inputs})
        return float(chances.get(True, 0.0)) if chances else 0.5

    def learn(self, inputs: list[float], won: bool, weight: float) -> None:
        self.age += 1
        if self._random.random() < 0.5:
            self._tree.learn_one({key: inputs[key] for key in self._inputs}, won, w=2 * weight)


class Forest:
    """The `forest` meta-model."""

    def __init__(self, names: Sequence[str], seed: int) -> None:
        self._orient = Orientation(names)
        self._width = self._orient.plain + self._orient.signed + 1
        self._seed = seed
        self._learned = 0
        self._examples: deque[bytes] = deque(maxlen=LIFETIME)
        self._trees = [self._new_tree(position) for position in range(TREES)]

    def predict(self, features: list[float], side: int, volatile: bool) -> tuple[float, list[float]]:
        inputs = [*self._orient(features, side), float(volatile)]
        # A young tree knows little. The added vote for 0.5 keeps the first scores off 0 and 1.
        votes, voters = 2.5, 5.0
        for member in self._trees:
            votes += member.age * member.predict(inputs)
            voters += member.age
        return votes / voters, inputs

    def learn(self, inputs: list[float], won: bool, weight: float) -> None:
        self._examples.append(np.array([*inputs, won, weight], "<f8").tobytes())
        self._learned += 1
        for position, member in enumerate(self._trees):
            if (self._learned + position * LIFETIME // TREES) % LIFETIME:
                member.learn(inputs, won, weight)
            else:
                self._trees[position] = self._new_tree(position)

    def to_state(self) -> Any:
        return _ForestState(self._learned, b"".join(self._examples))

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _ForestState)
        examples = np.frombuffer(stored.examples, "<f8").reshape(
            min(stored.learned, LIFETIME), self._width + 2
        )
        if not (np.isfinite(examples).all() and (examples[:, -1] > 0).all()):
            raise ValueError("the forest's examples are out of range")
        self._learned = stored.learned - len(examples)
        for *inputs, won, weight in examples.tolist():
            self.learn(inputs, bool(won), weight)

    def _new_tree(self, position: int) -> _Tree:
        return _Tree(f"{self._seed} {position} {self._learned}", self._width)
