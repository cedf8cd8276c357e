"""What a resolved signal comes to: its return, label and uniqueness, and the symbol's running results."""

from firsttouch.engine.operators import barriers
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType, unstored

HIT_RATE_WEIGHT = 2 / 21

LABEL = RecordType(
    signal=INT,
    tracker=INT,
    input_row=INT,
    exit_seq=INT,
    exit_ts=INT,
    exit_price=FLOAT,
    resolved_ts=INT,
    barrier=INT,
    ret=FLOAT,
    label=INT,
    meta_label=INT,
    uniqueness=FLOAT,
)

RESULTS = RecordType(
    params=unstored(cost=FLOAT),
    labels=Field(INT, barriers.BARRIERS, default=0),
    wins=INT,
    net_return=FLOAT,
    sign_reward=INT,
    hit_rate=FLOAT,
)


def configure(results: Record, cost_bps: float) -> None:
    results["params"]["cost"] = cost_bps / 10_000
    results["hit_rate"] = 0.5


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
def complete(label: Record, tracker: Record, signal: Record, concurrent: int) -> None:
    """Works out the return, label and uniqueness of a label whose exit and barrier are set.

    `concurrent` is the number of open signals, for a last sample of uniqueness. It is 0 if this tick closed
    a bar, and so has been sampled already.
    """
    # Adding 0.0 keeps a flat short from reading -0.0.
    label.ret = signal.side * (label.exit_price / signal.entry_price - 1) + 0.0
    label.label = _sign(label.ret)
    if label.barrier == barriers.VERTICAL:
        rule = tracker.params.vertical_label
        if rule == barriers.ZERO or (rule == barriers.BAND and abs(label.ret) <= signal.target):
            label.label = 0

    now, at_entry = tracker.uniqueness, signal.uniqueness_at_entry
    total = (now.whole - at_entry.whole) + (now.fraction - at_entry.fraction)
    samples = now.samples - at_entry.samples
    label.uniqueness = (total + 1 / concurrent) / (samples + 1) if concurrent else total / samples


@compiled
def count(results: Record, label: Record) -> None:
    """Decides whether a signal's bet was a win, and adds it to the symbol's results."""
    label.meta_label = label.label == 1 and label.ret > results.params.cost
    results.labels[label.barrier] += 1
    results.wins += label.meta_label
    results.net_return += label.ret - results.params.cost
    results.sign_reward += _sign(label.ret)
    results.hit_rate += HIT_RATE_WEIGHT * (label.meta_label - results.hit_rate)


@compiled
def _sign(value: float) -> int:
    return int(value > 0) - int(value < 0)
