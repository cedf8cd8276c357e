"""Logistic regressions that learn at different speeds, blended by their recent log-loss.

Inputs are standardised, and the signed ones have a slope of their own in each regime.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.models import blend_steps as steps
from firsttouch.engine.models.scorer import INPUTS_DO_NOT_FIT, orientation
from firsttouch.engine.operators.own_columns import LARGEST_FEATURE
from firsttouch.engine.operators.record import Floats


class Member(NamedTuple):
    """One model in a blend."""

    prior: float = 0.0
    """The variance of each weight before any label. With 0 it has only an intercept."""
    bump_prior: float = 0.0
    """The same for the weights of bumps, with which an input's effect can rise and fall."""
    forgetting: float = 0.0
    """How far a label of full weight takes each variance back towards its prior."""
    log_prior: float = 0.0
    """Its say in the blend before any label, as a logarithm."""


# The base rate, and models for a faint signal, a clear one, and one that changes. A stored state has a row
# for each, so a change to this list needs a migration.
MEMBERS = (
    Member(forgetting=0.001),
    Member(prior=0.002, forgetting=0.0002),
    Member(prior=0.03, forgetting=0.0002, log_prior=-1.0),
    Member(prior=0.15, forgetting=0.003, log_prior=-2.0),
)

# For a state of the single model. Members with a prior this wide take its weights, at this variance.
_INHERITED_VARIANCE = 0.005
_FRESH_MEMBERS_LOSS = 6.0


class _BlendState(msgspec.Struct):
    """What a snapshot holds of the model: its arrays, as little-endian floats."""

    scaler: bytes
    members: bytes
    losses: list[float]


class _SingleModelState(msgspec.Struct):
    """What snapshots up to version 4 hold: one model, which was fitted by gradient descent."""

    count: int
    means: list[float]
    variances: list[float]
    weights: list[float]
    intercept: float


class Blend:
    """The `logistic` meta-model, and the learner of the `online` primary.

    With an `outsider`, the blend has one more member, whose chance the caller gives.
    """

    def __init__(
        self, names: Sequence[str], members: Sequence[Member] = MEMBERS, outsider: Member | None = None
    ) -> None:
        self.names, self.members, self.outsider = names, members, outsider
        self._plan = _plan(tuple(names))
        self._members = np.array([*members, *([outsider] if outsider else [])])
        columns = self._plan.shape[1]
        self.linear = columns + int(np.count_nonzero(self._plan[steps.SIGNING])) + 1
        """How many inputs there are. What `predict` gives has each member's chance after them."""
        bumps = steps.BUMPS * columns * any(member.bump_prior for member in members)

        self._scaler = np.zeros((3, columns))
        # The means, then the variances, by member and term.
        self._weights = np.zeros((2, len(members), 1 + self.linear + bumps))
        for variances, member in zip(self._weights[1], members, strict=True):
            variances[:] = [
                steps.INTERCEPT_PRIOR,
                *[member.prior] * self.linear,
                *[member.bump_prior] * bumps,
            ]
        self._losses = np.zeros(len(self._members))
        _compile_now()

    def predict(
        self, features: Floats, side: int, volatile: bool, *, observe: bool = True, outsider: float = 0.5
    ) -> tuple[float, Floats]:
        inputs = np.empty(self.linear + len(self._members))
        inputs[-1] = outsider
        arrays = self._plan, self._scaler, self._members, self._weights, self._losses
        return float(steps.predict(features, side, volatile, observe, inputs, *arrays)), inputs

    def learn(self, inputs: Floats, won: bool, weight: float) -> None:
        if not steps.learn(inputs, self.linear, won, weight, self._members, self._weights, self._losses):
            raise SnapshotError(INPUTS_DO_NOT_FIT)

    def to_state(self) -> Any:
        scaler, members = (array.astype("<f8").tobytes() for array in (self._scaler, self._weights))
        return _BlendState(scaler, members, self._losses.tolist())

    def load_state(self, state: Any) -> None:
        if "intercept" in state:
            self._inherit(msgspec.convert(state, _SingleModelState))
        else:
            stored = msgspec.convert(state, _BlendState)
            self._scaler[:] = np.frombuffer(stored.scaler, "<f8").reshape(self._scaler.shape)
            self._weights[:] = np.frombuffer(stored.members, "<f8").reshape(self._weights.shape)
            self._losses[:] = np.reshape(stored.losses, self._losses.shape)
        sizes = (self._scaler[steps.COUNT], self._scaler[steps.VARIANCE], self._weights[1], self._losses)
        if not (
            np.isfinite(self._scaler).all()
            and all((np.abs(array) < LARGEST_FEATURE).all() for array in (self._weights, self._losses))
            and all((array >= 0).all() for array in sizes)
        ):
            raise ValueError("the logistic model is out of range")

    def give_outsider_share(self, log_odds: float) -> None:
        """Sets the outsider's say against that of the best other member."""
        if not abs(log_odds) < LARGEST_FEATURE:
            raise ValueError("the blend is out of range")
        self._losses[-1] = self._losses[:-1].min() - log_odds
        self._losses -= self._losses.min()

    def _inherit(self, single: _SingleModelState) -> None:
        """Goes on from one model's weights. The cautious members start afresh, and must earn their say."""
        scaler, columns = self._scaler, self._plan.shape[1]
        scaler[:] = np.reshape([[single.count] * columns, single.means, single.variances], scaler.shape)
        weights = np.reshape(single.weights or [0.0] * self.linear, self.linear)
        sources, signings = self._plan[steps.SOURCE].tolist(), self._plan[steps.SIGNING]
        for column in np.flatnonzero(signings == steps.SCALED_THEN_SIGNED).tolist():
            # That model scaled these after signing them, so its weights are for another deviation.
            plain = scaler[:, sources.index(sources[column])]
            if (variance := scaler[steps.VARIANCE, column]) > 0 <= plain[steps.VARIANCE]:
                with_regime = column + int(np.count_nonzero(signings))
                weights[[column, with_regime]] *= math.sqrt(plain[steps.VARIANCE] / variance)
            scaler[:, column] = plain
        if single.weights:
            self._losses[:] = _FRESH_MEMBERS_LOSS
            for number, member in enumerate(self.members):
                if member.prior >= _INHERITED_VARIANCE:
                    self._weights[0, number, : 1 + self.linear] = [single.intercept, *weights]
                    self._weights[1, number, : 1 + self.linear] = _INHERITED_VARIANCE
                    self._losses[number] = 0.0


@cache
def _plan(names: tuple[str, ...]) -> Floats:
    plain, signed = orientation(names)
    columns = [(position, 0.0, steps.PLAIN) for position in plain] + [
        (position, 0.0, steps.SCALED_THEN_SIGNED)
        if neutral is None
        else (position, neutral, steps.SIGNED_THEN_SCALED)
        for position, neutral in signed
    ]
    return np.array(columns, np.float64).reshape(-1, 3).T.copy()


@cache
def _compile_now() -> None:
    """Loads the compiled steps, or compiles them, so that no tick waits for that."""
    empty, inputs, losses = np.zeros((3, 0)), np.zeros(2), np.zeros(1)
    members, weights = np.zeros((1, 4)), np.zeros((2, 1, 2))
    steps.predict(inputs, 1, False, False, inputs, empty, empty, members, weights, losses)
    steps.learn(inputs, 1, False, 0.0, members, weights, losses)
