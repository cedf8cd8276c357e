"""One symbol's meta-labeller: predicts once at entry, and learns when the label resolves."""

import math
from typing import Any, NamedTuple

import msgspec

from firsttouch.engine.config.settings import Settings
from firsttouch.engine.models.calibration import Calibration
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.gate import LEVERAGES, Gate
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


class _MetaState(msgspec.Struct):
    """What a snapshot holds of a meta-labeller."""

    scorer: Any
    calibration: Calibration
    payoffs: Payoffs
    gate: Gate
    totals: ModelTotals
    open: dict[int, Prediction]


class MetaLabeller:
    """Turns a classifier's score into a probability and a bet size, and keeps its gate and totals."""

    def __init__(self, scorer: Scorer, settings: Settings) -> None:
        self._scorer = scorer
        self._is_gated = settings.meta.gate
        self._calibration = Calibration()
        self._sizer = Sizer(settings)
        self._open: dict[int, Prediction] = {}
        self.gate = Gate()
        self.totals = ModelTotals()

    def predict(
        self, key: int, features: list[float], side: int, volatile: bool, target: float, spread: float
    ) -> Prediction:
        calibration, sizer, gate = self._calibration, self._sizer, self.gate
        score, inputs = self._scorer.predict(features, side, volatile)
        fitted = calibration.fitted(score)
        probability = calibration.shrunk(fitted)
        if proposal := sizer.size(probability, target, spread):
            gate.propose(key, side, proposal, sizer.usual_move(target), sizer.exit_cost(spread))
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
    ) -> None:
        prediction = self._open.pop(key)
        self._scorer.learn(prediction.inputs, bool(won), uniqueness)
        self._calibration.learn(prediction.score, won)
        self._calibration.compare(prediction.fitted, prediction.base_rate, won, uniqueness)
        self._sizer.learn(won, ret, net_ret, target, spread)
        self.gate.settle(key, net_ret)
        self._count(prediction, won, net_ret)

    def forget(self, key: int) -> None:
        """For a bet that a break ended. What it had shown while it ran is taken back."""
        del self._open[key]
        self.gate.settle(key, 0.0)

    def _count(self, prediction: Prediction, won: int, net_ret: float) -> None:
        totals = self.totals
        totals.labels += 1
        totals.trusted += prediction.trusted
        totals.base_rate.add(prediction.base_rate, won)
        totals.score.add(prediction.score, won)
        totals.probability.add(prediction.probability, won)
        totals.forgone.net_return += (1 - prediction.bet_size) * net_ret
        if prediction.bet_size == 0:
            totals.forgone.taken += 1
            totals.forgone.wins += won
            totals.forgone.sign_reward += (net_ret > 0) - (net_ret < 0)

    def to_state(self) -> Any:
        return _MetaState(
            self._scorer.to_state(),
            self._calibration,
            self._sizer.payoffs,
            self.gate,
            self.totals,
            self._open,
        )

    def load_state(self, state: Any, open_keys: list[int]) -> None:
        stored = msgspec.convert(state, _MetaState)
        if list(stored.open) != open_keys or not stored.gate.running.keys() <= stored.open.keys():
            raise ValueError("the model's open signals are not the symbol's")
        chances = [
            stored.calibration.base_rate.value,
            *(p for prediction in stored.open.values() for p in (*prediction[:4], prediction.fitted)),
        ]
        if not all(0 <= chance <= 1 for chance in chances):
            raise ValueError("a probability is out of range")
        wealths = stored.gate.wealths
        if len(wealths) != len(LEVERAGES) or not all(0 <= wealth < math.inf for wealth in wealths):
            raise ValueError("the gate's evidence is out of range")
        self._scorer.load_state(stored.scorer)
        self._calibration, self._sizer.payoffs = stored.calibration, stored.payoffs
        self.gate, self.totals, self._open = stored.gate, stored.totals, stored.open
