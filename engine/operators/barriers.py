"""Tracks one symbol's open barriers, and finds those that a tick touches or outlives.

Signals take slots in entry order, which is also the order of their deadlines. Two heaps give the nearest
upper and lower level, so the work for a tick does not grow with the number of open signals.
"""

import math

from firsttouch.engine.config.durations import NEVER, parse_span, sessions_in
from firsttouch.engine.config.settings import Barriers
from firsttouch.engine.operators import heaps, trading_time
from firsttouch.engine.operators.compiled import compiled, hot, inlined, python_and_compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored
from firsttouch.engine.operators.signals import UNIQUENESS_SUM

BARRIERS = ("profit_take", "stop_loss", "vertical", "close", "break")
# A slot's outcome: a position in BARRIERS, the vertical barrier reached before this tick, or none yet.
PROFIT_TAKE, STOP_LOSS, VERTICAL, CLOSE, BREAK, EXPIRED_EARLIER, OPEN = range(len(BARRIERS) + 2)
SIGN, ZERO, BAND = range(3)
# The heaps. Lower levels are negated, so that the nearest is the least. ENDED sorts by entry order.
UPPER, LOWER, ENDED = range(3)

SLOT = RecordType(signal=INT, outcome=INT, keys=Field(FLOAT, 3), items=Field(INT, 3))

TRACKER = RecordType(
    params=unstored(
        profit_take=FLOAT,
        stop_loss=FLOAT,
        horizon_bars=INT,
        horizon_ns=INT,
        horizon_sessions=INT,
        on_ticks=INT,
        vertical_label=INT,
    ),
    # Among the slots used, none before `oldest` is open, and none before `quoted` needs a quote noted.
    transient=unstored(
        start=INT,
        capacity=INT,
        used=INT,
        oldest=INT,
        quoted=INT,
        open=INT,
        needs_rebuild=INT,
        heap_sizes=Field(INT, 3),
    ),
    uniqueness=UNIQUENESS_SUM,
)


def configure(tracker: Record, settings: Barriers, *, sided: bool, has_session: bool) -> None:
    """Without a side there is no profit or loss to tell apart, so both barriers stand at one distance."""
    either = settings.profit_take or settings.stop_loss
    tracker["params"] = (
        *((settings.profit_take, settings.stop_loss) if sided else (either, either)),
        *parse_span(settings.horizon),
        sessions_in(settings.horizon) if has_session else 0,
        settings.path == "ticks",
        {"sign": SIGN, "zero": ZERO, "band": BAND}[settings.vertical_label],
    )


@inlined
def slots_of(tracker: Record, all_slots: Records) -> Records:
    return all_slots[tracker.transient.start : tracker.transient.start + tracker.transient.capacity]


@python_and_compiled
def needs_more_slots(tracker: Record) -> bool:
    """A rebuild that freed under half of the slots would soon be needed again."""
    own = tracker["transient"]
    return bool(own["needs_rebuild"] and 2 * own["open"] > own["capacity"])


@compiled
def enter(
    symbol: Record, tracker: Record, slots: Records, signals: Records, row: int, hours: Records
) -> None:
    """Sets the barriers of a signal whose entry, side and target are filled in, and starts to track them."""
    params, signal = tracker.params, signals[row]
    profit, loss = params.profit_take * signal.target, params.stop_loss * signal.target
    signal.profit_price = signal.entry_price * (1 + signal.side * profit) if profit > 0 else math.nan
    signal.stop_price = signal.entry_price * (1 - signal.side * loss) if loss > 0 else math.nan
    _set_levels(tracker, signal, symbol.adjustments.factor)
    signal.deadline = deadline_from(tracker, hours, signal.entry_ts, symbol.history.bars)
    signal.uniqueness_at_entry = tracker.uniqueness
    _take_slot(tracker, slots, signal, row)
    tracker.transient.open += 1
    tracker.transient.needs_rebuild = tracker.transient.used == tracker.transient.capacity


@compiled
def rebuild(tracker: Record, slots: Records, signals: Records) -> None:
    """Closes the gaps that resolved signals have left in the slots, and builds the heaps anew."""
    own, used = tracker.transient, tracker.transient.used
    own.used = own.oldest = own.quoted = own.needs_rebuild = 0
    own.heap_sizes[UPPER] = own.heap_sizes[LOWER] = 0
    for position in range(used):
        if slots[position].outcome == OPEN:
            _take_slot(tracker, slots, signals[slots[position].signal], slots[position].signal)


@compiled
def deadline_from(tracker: Record, hours: Records, ts: int, bars: int) -> int:
    params = tracker.params
    if params.horizon_bars:
        return int(bars + params.horizon_bars)
    return trading_time.after(hours, ts, params.horizon_ns, params.horizon_sessions)


@compiled
def rescale(tracker: Record, slots: Records, signals: Records, factor: float) -> None:
    """Moves the open signals' levels to the prices of this adjustment factor."""
    for position in range(tracker.transient.used):
        if slots[position].outcome == OPEN:
            _set_levels(tracker, signals[slots[position].signal], factor)
    rebuild(tracker, slots, signals)
    tracker.transient.needs_rebuild = tracker.transient.used == tracker.transient.capacity


@hot
def mark_deadlines(tracker: Record, slots: Records, signals: Records, ts: int) -> None:
    """On the tick path, marks the signals whose deadline is before `ts`. A tick then cannot touch them."""
    if expires_between_ticks(tracker):
        _mark_expired(tracker, slots, signals, ts - 1)


@compiled
def mark_all(tracker: Record, slots: Records, barrier: int) -> None:
    for position in range(tracker.transient.used):
        if slots[position].outcome == OPEN:
            slots[position].outcome = barrier
            heaps.push(tracker, slots, ENDED, float(position), position)


@compiled
def mark_at_close(
    tracker: Record, slots: Records, signals: Records, ts: int, price: float, bars: int
) -> None:
    """Marks the signals that end with the symbol's bar number `bars`."""
    if not tracker.params.on_ticks:
        mark_touched(tracker, slots, signals, price)
    if not expires_between_ticks(tracker):
        _mark_expired(tracker, slots, signals, bars if tracker.params.horizon_bars else ts)


@compiled
def nearest(tracker: Record, slots: Records, signals: Records) -> tuple[float, float, int]:
    """The lowest upper level, the highest lower level, and the first time at which a tick ends a signal."""
    own = tracker.transient
    if own.open == 0 or not tracker.params.on_ticks:
        return math.inf, -math.inf, NEVER
    for heap in (UPPER, LOWER):
        while slots[slots[0].items[heap]].outcome != OPEN:
            heaps.pop(tracker, slots, heap)
    while slots[own.oldest].outcome != OPEN:
        own.oldest += 1
    until = signals[slots[own.oldest].signal].deadline + 1 if tracker.params.horizon_ns else NEVER
    return slots[0].keys[UPPER], -slots[0].keys[LOWER], until


@compiled
def expires_between_ticks(tracker: Record) -> bool:
    return bool(tracker.params.horizon_ns > 0 and tracker.params.on_ticks > 0)


@compiled
def mark_touched(tracker: Record, slots: Records, signals: Records, price: float) -> None:
    for heap, direction in ((UPPER, 1), (LOWER, -1)):
        while tracker.transient.heap_sizes[heap] and slots[0].keys[heap] <= direction * price:
            position = heaps.pop(tracker, slots, heap)
            if slots[position].outcome == OPEN:
                with_side = signals[slots[position].signal].side == direction
                slots[position].outcome = PROFIT_TAKE if with_side else STOP_LOSS
                heaps.push(tracker, slots, ENDED, float(position), position)


@compiled
def _mark_expired(tracker: Record, slots: Records, signals: Records, reached: int) -> None:
    """Marks the signals whose deadline is at most `reached`."""
    while tracker.transient.oldest < tracker.transient.used:
        position = tracker.transient.oldest
        if slots[position].outcome == OPEN:
            if signals[slots[position].signal].deadline > reached:
                break
            slots[position].outcome = EXPIRED_EARLIER if expires_between_ticks(tracker) else VERTICAL
            heaps.push(tracker, slots, ENDED, float(position), position)
        tracker.transient.oldest += 1


@compiled
def _set_levels(tracker: Record, signal: Record, factor: float) -> None:
    profit, loss = tracker.params.profit_take * signal.target, tracker.params.stop_loss * signal.target
    entry = signal.entry_price * (factor / signal.adjustment)
    signal.upper = _first_touch(entry, profit if signal.side > 0 else loss, 1.0)
    signal.lower = _first_touch(entry, loss if signal.side > 0 else profit, -1.0)


@compiled
def _take_slot(tracker: Record, slots: Records, signal: Record, row: int) -> None:
    position = tracker.transient.used
    tracker.transient.used += 1
    slots[position].signal, slots[position].outcome = row, OPEN
    heaps.push(tracker, slots, UPPER, signal.upper, position)
    heaps.push(tracker, slots, LOWER, -signal.lower, position)


@compiled
def _first_touch(entry: float, gain: float, direction: float) -> float:
    """The nearest price whose gain, as floats compute it, is at least `gain`.

    entry x (1 + gain) can be a few floats off, and on a price grid ticks land right there.
    """
    level = entry * (1 + direction * gain)
    if gain == 0 or not 0 < level < math.inf:
        return direction * math.inf
    margin = direction * 2e-15 * max(entry, level)
    short, beyond = level - margin, level + margin
    while True:
        middle = (short + beyond) / 2
        if not min(short, beyond) < middle < max(short, beyond):
            return beyond
        if direction * (middle / entry - 1) >= gain:
            beyond = middle
        else:
            short = middle
