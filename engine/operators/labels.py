"""What a resolved signal comes to: its return, label and uniqueness, and the symbol's running results."""

from firsttouch.engine.operators import barriers, orders
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType, unstored

HIT_RATE_WEIGHT = 2 / 21

RESULTS = RecordType(
    params=unstored(cost=FLOAT),
    labels=Field(INT, barriers.BARRIERS, default=0),
    fill_kinds=Field(INT, orders.FILL_KINDS, default=0),
    wins=INT,
    net_return=FLOAT,
    # The sum of what the fills made less than the prints.
    slippage=Field(FLOAT, default=0.0),
    costs=FLOAT,
    targets=Field(FLOAT, default=0.0),
    sign_reward=INT,
    hit_rate=FLOAT,
    # The one that primaries see, since quotes and fills must change no side.
    hit_rate_at_prints=FLOAT,
)


def configure(results: Record, cost_bps: float) -> None:
    results["params"]["cost"] = cost_bps / 10_000
    results["hit_rate"] = results["hit_rate_at_prints"] = 0.5


@compiled
def sample_uniqueness(tracker: Record) -> None:
    """At a bar close, adds 1 / the number of open signals to the tracker's sum."""
    total, count = tracker.uniqueness, tracker.transient.open
    total.samples += 1
    if count == 1:
        total.whole += 1
    elif count > 1:
        total.fraction += 1 / count
        if total.fraction >= 1:
            total.fraction -= 1
            total.whole += 1


@compiled
def end(signal: Record, tracker: Record, concurrent: int) -> None:
    """Works out the return, label and uniqueness of a signal whose exit and barrier are set.

    `concurrent` is the number of open signals, for a last sample of uniqueness. It is 0 if this tick closed
    a bar, and so has been sampled already.
    """
    ending = signal.ending
    ending.ret = _gain(
        signal.side, signal.entry_price * (ending.exit_adjustment / signal.adjustment), ending.exit_price
    )
    ending.label = _sign(ending.ret)
    if ending.barrier == barriers.BREAK:
        ending.label = 0
    elif ending.barrier in (barriers.VERTICAL, barriers.CLOSE):
        rule = tracker.params.vertical_label
        if rule == barriers.ZERO or (rule == barriers.BAND and abs(ending.ret) <= signal.target):
            ending.label = 0

    now, at_entry = tracker.uniqueness, signal.uniqueness_at_entry
    total = (now.whole - at_entry.whole) + (now.fraction - at_entry.fraction)
    samples = now.samples - at_entry.samples
    ending.uniqueness = (total + 1 / concurrent) / (samples + 1) if concurrent else total / samples


@compiled
def count_at_prints(ending: Record, results: Record) -> None:
    if ending.barrier != barriers.BREAK:
        won = ending.label == 1 and ending.ret > results.params.cost
        results.hit_rate_at_prints += HIT_RATE_WEIGHT * (won - results.hit_rate_at_prints)


@compiled
def settle(signal: Record, results: Record) -> None:
    """Works out what a bet made, once its exit has filled, and adds that to the symbol's results."""
    ending, outcome = signal.ending, signal.outcome
    entry, order = signal.entry_order, signal.exit_order
    gain = _gain(signal.side, entry.price * (order.adjustment / entry.adjustment), order.price)
    ending.resolved_ts = max(ending.resolved_ts, signal.exit_order.filled_ts)
    outcome.fill_kind = min(signal.entry_order.kind, signal.exit_order.kind)
    outcome.cost, outcome.net_ret = results.params.cost, gain - results.params.cost
    outcome.meta_label = ending.label == 1 and outcome.net_ret > 0

    results.labels[ending.barrier] += 1
    if ending.barrier == barriers.BREAK:
        return
    results.fill_kinds[outcome.fill_kind] += 1
    results.wins += outcome.meta_label
    results.net_return += outcome.net_ret
    results.slippage += ending.ret - gain
    results.costs += results.params.cost
    results.targets += signal.target
    results.sign_reward += _sign(outcome.net_ret)
    results.hit_rate += HIT_RATE_WEIGHT * (outcome.meta_label - results.hit_rate)


@compiled
def _gain(side: int, entry_price: float, exit_price: float) -> float:
    # Adding 0.0 keeps a flat short from reading -0.0.
    return side * (exit_price / entry_price - 1) + 0.0


@compiled
def _sign(value: float) -> int:
    return int(value > 0) - int(value < 0)
