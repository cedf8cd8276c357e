"""From a probability to a proposed size, by what bets have won, lost and cost so far.

The `shared` payoffs are the model's, which are a whole pool's if it has one. A `spread` is the quoted one at
the signal over the mid, or NaN.
"""

import math

from firsttouch.engine.config.settings import Settings
from firsttouch.engine.models import means
from firsttouch.engine.models.means import MEAN, SLOW_KEEP
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, RecordType

LABELS_TO_PROPOSE = 20
# In targets. A rare gap should not decide the usual win, loss or slippage.
LARGEST_GAIN = 5.0
# A member of a pool is taken to pay the pool's slippage until it has about this many labels of its own.
POOLS_LABELS = 5.0

# What a symbol's or a pool's bets have come to.
PAYOFFS = RecordType(
    labels=INT,
    # At the prints and in targets, for a meta-label of 1 and of 0. The second can be a gain.
    win=MEAN,
    loss=MEAN,
    # As returns, since a spread does not shrink with the target.
    slippage=MEAN,
    spread=MEAN,
)

# One symbol's. Only a member of a pool keeps payoffs of its `own`.
SIZER = RecordType(cost=FLOAT, profit_take=FLOAT, largest_gain=FLOAT, is_pooled=INT, own=PAYOFFS)


def configure(sizer: Record, settings: Settings, *, is_pooled: bool) -> None:
    barriers = settings.barriers
    sizer["cost"], sizer["profit_take"] = settings.meta.cost_bps / 10_000, barriers.profit_take
    sizer["largest_gain"] = max(LARGEST_GAIN, 2 * barriers.profit_take, 2 * barriers.stop_loss)
    sizer["is_pooled"] = is_pooled


def forget_slippage(payoffs: Record) -> None:
    payoffs["slippage"] = payoffs["spread"] = (0.0, 0.0)


@compiled
def size(sizer: Record, shared: Record, probability: float, target: float, spread: float) -> float:
    """0 up to break-even after fills and costs, and 1 from halfway between there and the best case."""
    known_cost = sizer.cost if math.isnan(spread) else sizer.cost + spread
    if shared.labels < LABELS_TO_PROPOSE or 0 < sizer.profit_take * target <= known_cost:
        return 0.0
    cost = (sizer.cost + _slippage(sizer, shared, spread)) / target
    win, loss = shared.win.value - cost, shared.loss.value - cost
    edge = probability * win + (1 - probability) * loss
    return float(min(2 * edge / max(win, loss), 1.0)) if edge > 0 else 0.0


@compiled
def usual_move(shared: Record, target: float) -> float:
    """The larger of the usual win and loss, as a return."""
    return float(target * max(abs(shared.win.value), abs(shared.loss.value)))


@compiled
def exit_cost(sizer: Record, shared: Record, spread: float) -> float:
    """What a bet is expected to pay once its entry has filled."""
    return float(sizer.cost + _slippage(sizer, shared, spread) / 2)


@compiled
def learn(sizer: Record, shared: Record, signal: Record) -> None:
    ret, outcome, target, spread = signal.ending.ret, signal.outcome, signal.target, signal.spread
    largest = sizer.largest_gain
    shared.labels += 1
    gain = min(max(ret / target, -largest), largest)
    means.add(shared.win if outcome.meta_label else shared.loss, gain, SLOW_KEEP)
    # The quoted spread is no gap, however wide it is.
    most = largest * target + (0.0 if math.isnan(spread) else 2 * spread)
    slippage = min(max(ret - sizer.cost - outcome.net_ret, -most), most)
    _learn_slippage(shared, slippage, spread)
    if sizer.is_pooled:
        _learn_slippage(sizer.own, slippage, spread)


@compiled
def _learn_slippage(payoffs: Record, slippage: float, spread: float) -> None:
    means.add(payoffs.slippage, slippage, SLOW_KEEP)
    if not math.isnan(spread):
        means.add(payoffs.spread, spread, SLOW_KEEP)


@compiled
def _slippage(sizer: Record, shared: Record, spread: float) -> float:
    if not sizer.is_pooled:
        return _slippage_of(shared, spread)
    own, weight = _slippage_of(sizer.own, spread), POOLS_LABELS / (POOLS_LABELS + sizer.own.slippage.weight)
    return float(own + weight * (_slippage_of(shared, spread) - own))


@compiled
def _slippage_of(payoffs: Record, spread: float) -> float:
    """The usual slippage, and as much more as this spread is wider than usual."""
    wider = 0.0 if math.isnan(spread) else spread - payoffs.spread.value
    return float(max(payoffs.slippage.value + wider, 0.0))
