"""The gate of a group whose symbols share one model, and may move together.

Each symbol's gain compounds at its own bar close. Had they all gained on one market move, that would count as
many pieces of evidence. So each gain is also charged for its covariance with the gains that the others made
over the same time. Those products sum to Hayashi and Yoshida's estimate for prices seen at different times.
"""

import math

import msgspec

from firsttouch.engine.models.calibration import Mean
from firsttouch.engine.models.gate import LEVERAGES, USUAL_KEEP, Gate, Holdings

# In bars of every symbol. A steady edge is no covariance, so gains count from their mean, which starts at 0.
BARS_OF_NO_GAIN, BARS_REMEMBERED = 3.0, 100.0


class PooledGate(Gate):
    """Decides whether a group's proposed bets are placed."""

    # The symbols that have running bets: now, and usually.
    symbols: int = 0
    breadth: Mean = msgspec.field(default_factory=Mean)
    gain: Mean = msgspec.field(default_factory=Mean)
    # The sum of all gains, each less the mean.
    surprises: float = 0.0
    # Negative covariance earns nothing, but is set against the next that is positive.
    credit: float = 0.0

    def propose(
        self, holdings: Holdings, key: int, side: int, size: float, usual_move: float, exit_cost: float
    ) -> None:
        if not holdings.running:
            self.symbols += 1
            if not holdings.unmarked_gain:
                holdings.surprises_at_mark = self.surprises
        self.breadth.add(self.symbols, USUAL_KEEP)
        # The best weight lies between those for symbols that move as one and for independent ones.
        super().propose(holdings, key, side, size, usual_move / math.sqrt(self.breadth.value), exit_cost)

    def settle(self, holdings: Holdings, key: int, net_ret: float) -> None:
        self.symbols -= holdings.running.keys() == {key}
        super().settle(holdings, key, net_ret)

    def _compound(self, holdings: Holdings, gain: float) -> None:
        breadth, mean = self.breadth.value, self.gain
        surprise = gain - mean.value * mean.weight / (mean.weight + BARS_OF_NO_GAIN * breadth)
        keep = 1 - 1 / (BARS_REMEMBERED * breadth)
        mean.add(gain, keep)
        covariance = surprise * (self.surprises - holdings.surprises_at_mark) - keep * self.credit
        holdings.surprises_at_mark = self.surprises = self.surprises + surprise
        self.credit = max(-covariance, 0.0)
        if covariance > 0:
            pairs = zip(self.wealths, LEVERAGES, strict=True)
            self.wealths = [
                wealth * math.exp(-leverage * leverage * covariance) for wealth, leverage in pairs
            ]
        super()._compound(holdings, gain)

    def is_sound(self) -> bool:
        numbers = self.breadth.value, self.breadth.weight, self.gain.weight, self.credit
        is_sound = all(0 <= number < math.inf for number in numbers) and math.isfinite(self.surprises)
        return is_sound and (self.breadth.value >= 1 or not self.breadth.weight) and super().is_sound()
