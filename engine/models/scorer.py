"""What the meta-labeller asks of a classifier, and the inputs that the built-in ones share."""

from collections.abc import Sequence
from typing import Any, Protocol

from firsttouch.engine.config.feature_names import built_in_feature


class Scorer(Protocol):
    """A classifier that learns online."""

    def predict(self, features: list[float], side: int, volatile: bool) -> tuple[float, list[float]]:
        """The chance of a win, and the inputs to give `learn` when the label is known."""

    def learn(self, inputs: list[float], won: bool, weight: float) -> None: ...

    def to_state(self) -> Any:
        """Plain data."""

    def load_state(self, state: Any) -> None: ...


class Orientation:
    """Turns "the price rose" into "the price moved the bet's way", which is what a win depends on.

    The user's own features may or may not have a direction, so they go in both plain and signed.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._plain: list[int] = []
        self._signed: list[tuple[int, float]] = []
        for position, name in enumerate(names):
            feature = built_in_feature(name)
            if feature and feature.neutral is not None:
                self._signed.append((position, feature.neutral))
                continue
            self._plain.append(position)
            if feature is None or feature.may_have_direction:
                self._signed.append((position, 0.0))
        self.plain, self.signed = len(self._plain), len(self._signed)

    def __call__(self, features: list[float], side: int) -> list[float]:
        """The plain inputs, then the signed ones."""
        signed = [side * (features[position] - neutral) for position, neutral in self._signed]
        return [features[position] for position in self._plain] + signed
