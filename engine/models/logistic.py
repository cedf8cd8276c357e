"""river's logistic regression on standardised features, with a slope of its own in each regime."""

from collections.abc import Sequence
from typing import Any

import msgspec
from river import linear_model, optim, preprocessing

from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.models.scorer import Orientation

LEARNING_RATE = 0.02
SHRINKAGE = 0.001
# One gap can be hundreds of standard deviations, and must not undo all that was learned.
CLIP = 3.0


class _LogisticState(msgspec.Struct):
    """What a snapshot holds of the model."""

    count: int
    means: list[float]
    variances: list[float]
    weights: list[float]
    intercept: float


class Logistic:
    """The `logistic` meta-model, and the learner of the `online` primary."""

    def __init__(self, names: Sequence[str]) -> None:
        self._orient = Orientation(names)
        self._scaler = preprocessing.StandardScaler()
        self._model = linear_model.LogisticRegression(
            optim.SGD(LEARNING_RATE), l2=SHRINKAGE, intercept_lr=LEARNING_RATE
        )
        self._inputs = range(self._orient.plain + self._orient.signed)

    def predict(self, features: list[float], side: int, volatile: bool) -> tuple[float, list[float]]:
        raw = dict(enumerate(self._orient(features, side)))
        self._scaler.learn_one(raw)
        scaled = self._scaler.transform_one(raw).values()
        inputs = [-CLIP if value < -CLIP else CLIP if value > CLIP else value for value in scaled]
        regime = 0.5 if volatile else -0.5
        inputs += [regime * value for value in inputs[self._orient.plain :]]
        inputs.append(regime)
        return self._model.predict_proba_one(dict(enumerate(inputs)))[True], inputs

    def learn(self, inputs: list[float], won: bool, weight: float) -> None:
        self._model.learn_one(dict(enumerate(inputs)), won, w=weight)

    def to_state(self) -> Any:
        scaler, weights = self._scaler, self._model.weights
        return _LogisticState(
            count=scaler.counts[0],
            means=[scaler.means.get(key, 0.0) for key in self._inputs],
            variances=[scaler.vars.get(key, 0.0) for key in self._inputs],
            weights=[weights[key] for key in range(len(weights))],
            intercept=self._model.intercept,
        )

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _LogisticState)
        if stored.count < 0 or not all(variance >= 0 for variance in stored.variances):
            raise ValueError("the scaler is out of range")
        for key, mean, variance in zip(self._inputs, stored.means, stored.variances, strict=True):
            self._scaler.counts[key], self._scaler.means[key], self._scaler.vars[key] = (
                stored.count,
                mean,
                variance,
            )
        self._model.intercept = stored.intercept
        # river has no public way to set weights, so make sure that this one still works.
        for key, weight in enumerate(stored.weights):
            self._model._weights[key] = weight
        if self._model.weights != dict(enumerate(stored.weights)):
            raise SnapshotError("the logistic model's weights cannot be restored into this version of river")
