"""The meta-model, of one symbol or of a pool, and each symbol's use of it."""

from typing import Any, NamedTuple

import msgspec

from firsttouch.engine.config.settings import Settings
from firsttouch.engine.models.calibration import Calibration
from firsttouch.engine.models.gate import Gate, Holdings
from firsttouch.engine.models.pooled_gate import PooledGate
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.models.sizing import Payoffs, Sizer


class Prediction(NamedTuple):
    """What was predicted at a signal's entry. The first five go on the signal."""

    score: float
    probability: float
    bet_size: float
    base_rate: float
    trusted: bool
    # The probability before it was shrunk to the base rate.
    fitted: float
    inputs: list[float]


class _ModelState(msgspec.Struct):
    """What a snapshot holds of a meta-model."""

    scorer: Any
    calibration: Calibration
    payoffs: Payoffs
    gate: Any


class BetsState(msgspec.Struct):
    """What a snapshot holds of a meta-labeller. Outside a pool, its `payoffs` are the model's."""

    open: dict[int, Prediction]
    holdings: Holdings
    payoffs: Payoffs | None = None


class MetaModel:
    """A classifier with its calibration, its gate, and what its bets have come to."""

    def __init__(self, scorer: Scorer, *, is_pooled: bool) -> None:
        self.scorer, self.is_pooled = scorer, is_pooled
        self.calibration, self.payoffs = Calibration(), Payoffs()
        self.gate = PooledGate() if is_pooled else Gate()

    def to_state(self) -> Any:
        return _ModelState(self.scorer.to_state(), self.calibration, self.payoffs, self.gate)

    def load_state(self, state: Any, *, costs_changed: bool) -> None:
        """What bets made under other fills or costs is no evidence for these."""
        stored = msgspec.convert(state, _ModelState)
        gate = msgspec.convert(stored.gate, type(self.gate))
        if not (0 <= stored.calibration.base_rate.value <= 1 and gate.is_sound()):
            raise ValueError("the base rate or the gate's evidence is out of range")
        self.scorer.load_state(stored.scorer)
        self.calibration, self.payoffs = stored.calibration, stored.payoffs
        if costs_changed:
            self.payoffs.forget_slippage()
        else:
            self.gate = gate


class MetaLabeller:
    """Has the model predict each of one symbol's signals at entry, and learn from it when it is labelled.

    A score that is `in_sample` flatters the model, so it is no evidence for the calibration or the gate.
    """

    def __init__(self, model: MetaModel, settings: Settings) -> None:
        self.model, self.holdings = model, Holdings()
        self._is_gated = settings.meta.gate
        self._sizer = Sizer(settings, model.payoffs, Payoffs() if model.is_pooled else model.payoffs)
        self._open: dict[int, Prediction] = {}

    def predict(
        self,
        key: int,
        features: list[float],
        side: int,
        volatile: bool,
        target: float,
        spread: float,
        *,
        in_sample: bool = False,
    ) -> Prediction:
        calibration, gate, sizer = self.model.calibration, self.model.gate, self._sizer
        score, inputs = self.model.scorer.predict(features, side, volatile)
        fitted = calibration.fitted(score)
        probability = calibration.shrunk(fitted)
        if (proposal := sizer.size(probability, target, spread)) and not in_sample:
            gate.propose(
                self.holdings, key, side, proposal, sizer.usual_move(target), sizer.exit_cost(spread)
            )
        size = proposal if gate.trusted or not self._is_gated else 0.0
        self._open[key] = prediction = Prediction(
            score, probability, size, calibration.base_rate.value, gate.trusted, fitted, inputs
        )
        return prediction

    def learn(
        self,
        key: int,
        won: int,
        uniqueness: float,
        ret: float,
        net_ret: float,
        target: float,
        spread: float,
        *,
        in_sample: bool = False,
    ) -> Prediction | None:
        """Gives what it had predicted, or None for a signal from before this model."""
        model, prediction = self.model, self._open.pop(key, None)
        if prediction:
            model.scorer.learn(prediction.inputs, bool(won), uniqueness)
            if in_sample:
                model.calibration.count(won)
            else:
                model.calibration.learn(prediction.score, won)
                model.calibration.compare(prediction.fitted, prediction.base_rate, won, uniqueness)
            self._sizer.learn(won, ret, net_ret, target, spread)
            model.gate.settle(self.holdings, key, net_ret)
        return prediction

    def forget(self, key: int) -> None:
        """For a bet that a break ended. What it had shown while it ran is taken back."""
        self._open.pop(key, None)
        self.model.gate.settle(self.holdings, key, 0.0)

    def to_state(self) -> BetsState:
        return BetsState(self._open, self.holdings, self._sizer.own if self.model.is_pooled else None)

    def load_state(self, stored: BetsState, *, costs_changed: bool) -> None:
        """After the model's own."""
        self._open, self._sizer.shared = stored.open, self.model.payoffs
        self._sizer.own = (stored.payoffs or Payoffs()) if self.model.is_pooled else self.model.payoffs
        if costs_changed:
            self._sizer.own.forget_slippage()
        else:
            self.holdings = stored.holdings
