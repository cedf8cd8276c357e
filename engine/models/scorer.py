"""What the engine asks of a classifier, and the inputs that the built-in ones share."""

from collections.abc import Sequence
from typing import Any, Protocol

from firsttouch.engine.config.feature_names import built_in_feature
from firsttouch.engine.operators.record import Floats

INPUTS_DO_NOT_FIT = "the snapshot is damaged: an open signal's inputs do not fit its model"


class Scorer(Protocol):
    """A classifier that scores signals and may learn from their labels. A feature that is NaN is missing."""

    def predict(self, features: Floats, side: int, volatile: bool) -> tuple[float, Floats]:
        """The chance of a win, and the inputs to give `learn` when the label is known."""

    def learn(self, inputs: Floats, won: bool, weight: float) -> None: ...

    def to_state(self) -> Any:
        """Plain data."""

    def load_state(self, state: Any) -> None: ...


def orientation(names: Sequence[str]) -> tuple[list[int], list[tuple[int, float | None]]]:
    """The positions of the plain inputs, and of the signed ones, each with its neutral value.

    Signing turns "the price rose" into "the price moved the bet's way", which is what a win depends on. The
    user's own features may or may not have a direction, so they go in both ways. Their neutral value is
    None, which stands for their running mean.
    """
    plain: list[int] = []
    signed: list[tuple[int, float | None]] = []
    for position, name in enumerate(names):
        feature = built_in_feature(name)
        if feature and feature.neutral is not None:
            signed.append((position, feature.neutral))
            continue
        plain.append(position)
        if feature is None or feature.may_have_direction:
            signed.append((position, None))
    return plain, signed
