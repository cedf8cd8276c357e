"""One symbol's meta-labeller: predicts once at entry, and learns when the label resolves."""

from typing import Any, NamedTuple

import msgspec

from firsttouch.engine.models.calibration import Calibration
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.gate import Gate
from firsttouch.engine.models.scorer import Scorer

# In targets. A rare gap should not decide the gate or the usual win.
LARGEST_GAIN = 5.0


class Prediction(NamedTuple):
    """What was predicted and known at a signal's entry. The first five go on the signal."""

    score: float
    probability: float
    bet_size: float
    base_rate: float
    trusted: bool
    number: int
    target: float
    mean_score: float
    mean_gain: float
    inputs: list[float]


class _MetaState(msgspec.Struct):
    """What a snapshot holds of a meta-labeller."""

    scorer: Any
    calibration: Calibration
    gate: Gate
    totals: ModelTotals
    open: dict[int, Prediction]


class MetaLabeller:
    """Turns a classifier's score into a probability and a bet size, and keeps its gate and totals."""

    def __init__(self, scorer: Scorer, cost: float, farthest_barrier: float) -> None:
        self._scorer = scorer
        self._cost = cost
        self._largest_gain = max(LARGEST_GAIN, 2 * farthest_barrier)
        self._calibration = Calibration()
        self._open: dict[int, Prediction] = {}
        self.gate = Gate()
        self.totals = ModelTotals()

    def predict(
        self, entry_seq: int, features: list[float], side: int, volatile: bool, target: float
    ) -> Prediction:
        calibration = self._calibration
        score, inputs = self._scorer.predict(features, side, volatile)
        number = self.gate.enter(next(iter(self._open.values())).number if self._open else None)
        base_rate = probability = calibration.base_rate.value
        size = 1.0
        if trusted := self.gate.trusted:
            probability = calibration.probability(score)
            size = calibration.bet_size(probability, self._cost / target)
        means = calibration.score.value, calibration.net_gain.value
        self._open[entry_seq] = prediction = Prediction(
            score, probability, size, base_rate, trusted, number, target, *means, inputs
        )
        return prediction

    def learn(self, entry_seq: int, won: int, net_ret: float, uniqueness: float) -> None:
        ret = net_ret + self._cost
        prediction = self._open.pop(entry_seq)
        gain = min(max(ret / prediction.target, -self._largest_gain), self._largest_gain)
        net_gain = gain - min(self._cost / prediction.target, self._largest_gain)
        self._scorer.learn(prediction.inputs, bool(won), uniqueness)
        self._calibration.learn(prediction.score, won, gain, net_gain)
        self.gate.resolve(
            prediction.number, (prediction.score - prediction.mean_score) * (net_gain - prediction.mean_gain)
        )
        self._count(prediction, won, ret)

    def _count(self, prediction: Prediction, won: int, ret: float) -> None:
        totals = self.totals
        totals.labels += 1
        totals.trusted += prediction.trusted
        totals.base_rate.add(prediction.base_rate, won)
        totals.score.add(prediction.score, won)
        totals.probability.add(prediction.probability, won)
        totals.forgone.net_return += (1 - prediction.bet_size) * (ret - self._cost)
        if prediction.bet_size == 0:
            totals.forgone.taken += 1
            totals.forgone.wins += won
            totals.forgone.sign_reward += (ret > 0) - (ret < 0)

    def to_state(self) -> Any:
        return _MetaState(self._scorer.to_state(), self._calibration, self.gate, self.totals, self._open)

    def load_state(self, state: Any, open_seqs: list[int]) -> None:
        stored = msgspec.convert(state, _MetaState)
        if list(stored.open) != open_seqs or not stored.gate.unfinished:
            raise ValueError("the model's open signals are not the symbol's")
        chances = [
            stored.calibration.base_rate.value,
            *(p for prediction in stored.open.values() for p in prediction[:4]),
        ]
        if not all(0 <= chance <= 1 for chance in chances):
            raise ValueError("a probability is out of range")
        self._scorer.load_state(stored.scorer)
        self._calibration, self.gate, self.totals, self._open = (
            stored.calibration,
            stored.gate,
            stored.totals,
            stored.open,
        )
