"""A signal's record, which holds all about its bet from the event to the label."""

import math

from firsttouch.engine.operators import orders
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType, unstored
from firsttouch.engine.ticks import COLUMNS, NO_SIGN

NO_END = COLUMNS["end"].absent

# What the event said. One that the engine found itself gives no side, target or end.
EVENT = RecordType(
    ts=INT,
    is_given=Field(INT, default=0),
    side=Field(INT, default=NO_SIGN),
    target=Field(FLOAT, default=math.nan),
    end=Field(INT, default=NO_END),
)

# The sum of 1 / open signals over all bar closes, in two parts so that it never loses precision.
UNIQUENESS_SUM = RecordType(samples=INT, whole=INT, fraction=FLOAT)

# How the barriers ended the bet.
ENDING = RecordType(
    exit_seq=INT,
    exit_ts=INT,
    exit_price=FLOAT,
    exit_adjustment=Field(FLOAT, default=1.0),
    resolved_ts=INT,
    barrier=INT,
    # One candle reached both barriers.
    ambiguous=Field(INT, default=0),
    ret=FLOAT,
    label=INT,
    uniqueness=FLOAT,
)

LAST_SIGNAL = RecordType(key=INT, repeat=INT, entry_seq=INT)

SIGNAL = RecordType(
    transient=unstored(
        symbol=INT,
        # Where a given event lies in its batch.
        input_row=INT,
        # The next row in the list of events that await a price, or later in that of orders that await a fill.
        next_waiting=INT,
        awaits_price=INT,
        # When a horizon in time starts.
        horizon_from=INT,
        into_day=INT,
        hit_rate_at_prints=FLOAT,
    ),
    event=EVENT,
    # Rises from each of a symbol's signals to the next. `repeat` counts earlier ones with this `entry_seq`.
    key=INT,
    repeat=Field(INT, default=0),
    entry_seq=INT,
    entry_ts=INT,
    entry_price=FLOAT,
    # The adjustment factor of the entry price.
    adjustment=Field(FLOAT, default=1.0),
    signal_ts=INT,
    side=INT,
    confidence=FLOAT,
    target=FLOAT,
    profit_price=FLOAT,
    stop_price=FLOAT,
    # The quoted spread over the mid, or NaN.
    spread=Field(FLOAT, default=math.nan),
    volatile=INT,
    score=FLOAT,
    probability=FLOAT,
    bet_size=FLOAT,
    base_rate=FLOAT,
    trusted=INT,
    upper=FLOAT,
    lower=FLOAT,
    # For a trailing stop. While the bet runs, `trailing` may know of a better one.
    best_price=Field(FLOAT, default=math.nan),
    # A bar count or a time.
    deadline=INT,
    uniqueness_at_entry=UNIQUENESS_SUM,
    ending=Field(ENDING, default=0),
    entry_order=Field(orders.ORDER, default=0),
    exit_order=Field(orders.ORDER, default=0),
    # Set as the label is given out, so never in a snapshot.
    outcome=unstored(fill_kind=INT, cost=FLOAT, net_ret=FLOAT, meta_label=INT),
)


@compiled
def set_own_event(signal: Record) -> None:
    """For an event that the engine found itself, once the entry is set."""
    event = signal.event
    event.ts, event.is_given, event.side, event.target, event.end = (
        signal.entry_ts,
        False,
        NO_SIGN,
        math.nan,
        NO_END,
    )


@compiled
def begin(signal: Record, last: Record) -> None:
    """Numbers a signal whose entry is set, and clears what the row's last signal left."""
    signal.key = last.key = max(signal.entry_seq, last.key + 1)
    signal.repeat = last.repeat = last.repeat + 1 if signal.entry_seq == last.entry_seq else 0
    last.entry_seq = signal.entry_seq
    signal.score = signal.probability = signal.base_rate = math.nan
    signal.bet_size, signal.trusted = 1.0, False
    ending = signal.ending
    ending.exit_seq = ending.exit_ts = ending.resolved_ts = ending.barrier = ending.label = 0
    ending.ambiguous = False
    ending.exit_price = ending.exit_adjustment = ending.ret = ending.uniqueness = 0.0
    orders.reset(signal.entry_order)
    orders.reset(signal.exit_order)


@compiled
def leaves_at_deadline(signal: Record) -> int:
    """When the exit order leaves, if a deadline in time ends the bet."""
    return int(max(signal.deadline, signal.entry_order.leaves_ts))
