"""From a probability to a proposed size, by what bets have won, lost and cost so far."""

import math

import msgspec

from firsttouch.engine.config.settings import Settings
from firsttouch.engine.models.calibration import SLOW_KEEP, Mean

LABELS_TO_PROPOSE = 20
# In targets. A rare gap should not decide the usual win, loss or slippage.
LARGEST_GAIN = 5.0
# A member of a pool is taken to pay the pool's slippage until it has about this many labels of its own.
POOLS_LABELS = 5.0


class Payoffs(msgspec.Struct):
    """What a symbol's or a pool's bets have come to."""

    labels: int = 0
    # At the prints and in targets, for a meta-label of 1 and of 0. The second can be a gain.
    win: Mean = msgspec.field(default_factory=Mean)
    loss: Mean = msgspec.field(default_factory=Mean)
    # As returns, since a spread does not shrink with the target.
    slippage: Mean = msgspec.field(default_factory=Mean)
    spread: Mean = msgspec.field(default_factory=Mean)

    def forget_slippage(self) -> None:
        self.slippage, self.spread = Mean(), Mean()


class Sizer:
    """Proposes one symbol's sizes. A `spread` is the quoted one at the signal over the mid, or NaN.

    Outside a pool, the `shared` payoffs are the symbol's `own`.
    """

    def __init__(self, settings: Settings, shared: Payoffs, own: Payoffs) -> None:
        self._cost = settings.meta.cost_bps / 10_000
        self._profit_take = settings.barriers.profit_take
        self._largest_gain = max(LARGEST_GAIN, 2 * self._profit_take, 2 * settings.barriers.stop_loss)
        self.shared, self.own = shared, own

    def size(self, probability: float, target: float, spread: float) -> float:
        """0 up to break-even after fills and costs, and 1 from halfway between there and the best case."""
        payoffs = self.shared
        known_cost = self._cost if math.isnan(spread) else self._cost + spread
        if payoffs.labels < LABELS_TO_PROPOSE or 0 < self._profit_take * target <= known_cost:
            return 0.0
        cost = (self._cost + self._slippage(spread)) / target
        win, loss = payoffs.win.value - cost, payoffs.loss.value - cost
        edge = probability * win + (1 - probability) * loss
        return min(2 * edge / max(win, loss), 1.0) if edge > 0 else 0.0

    def usual_move(self, target: float) -> float:
        """The larger of the usual win and loss, as a return."""
        return target * max(abs(self.shared.win.value), abs(self.shared.loss.value))

    def exit_cost(self, spread: float) -> float:
        """What a bet is expected to pay once its entry has filled."""
        return self._cost + self._slippage(spread) / 2

    def learn(self, won: int, ret: float, net_ret: float, target: float, spread: float) -> None:
        payoffs, largest = self.shared, self._largest_gain
        payoffs.labels += 1
        (payoffs.win if won else payoffs.loss).add(min(max(ret / target, -largest), largest), SLOW_KEEP)
        # The quoted spread is no gap, however wide it is.
        most = largest * target + (0.0 if math.isnan(spread) else 2 * spread)
        slippage = min(max(ret - self._cost - net_ret, -most), most)
        for one in (payoffs,) if self.own is payoffs else (payoffs, self.own):
            one.slippage.add(slippage, SLOW_KEEP)
            if not math.isnan(spread):
                one.spread.add(spread, SLOW_KEEP)

    def _slippage(self, spread: float) -> float:
        """The usual slippage, and as much more as this spread is wider than usual."""
        usual = _slippage_of(self.own, spread)
        if self.own is not self.shared:
            weight = POOLS_LABELS / (POOLS_LABELS + self.own.slippage.weight)
            usual += weight * (_slippage_of(self.shared, spread) - usual)
        return usual


def _slippage_of(payoffs: Payoffs, spread: float) -> float:
    wider = 0.0 if math.isnan(spread) else spread - payoffs.spread.value
    return max(payoffs.slippage.value + wider, 0.0)
