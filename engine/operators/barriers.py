"""Tracks one symbol's open barriers, and finds those that a tick or a candle touches or outlives.

Signals take slots in entry order. Heaps give the nearest upper level, lower level and deadline, so the work
for a tick does not grow with the number of open signals. A signal that has ended stays in a heap until it
comes to the top.
"""

import math

from firsttouch.engine.config.durations import NEVER, parse_span, sessions_in
from firsttouch.engine.config.settings import Barriers
from firsttouch.engine.operators import heaps, levels, trading_time, trailing
from firsttouch.engine.operators.compiled import compiled, entry_point, hot, inlined, python_and_compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored
from firsttouch.engine.operators.signals import NO_END, UNIQUENESS_SUM, leaves_at_deadline

BARRIERS = ("profit_take", "stop_loss", "vertical", "close", "break")
# A slot's outcome: a position in BARRIERS, the vertical barrier reached before this tick, or none yet.
PROFIT_TAKE, STOP_LOSS, VERTICAL, CLOSE, BREAK, EXPIRED_EARLIER, OPEN = range(len(BARRIERS) + 2)
SIGN, ZERO, BAND = range(3)
# Lower levels are negated, so that the nearest is the least. DEADLINES has those that are times, UNQUOTED the
# exits at those times that have no quote noted yet, and ENDED sorts by entry order.
HEAPS = UPPER, LOWER, DEADLINES, UNQUOTED, ENDED = range(5)

Prices = tuple[float, float, float]
"""A candle's open, high and low. For a tick, all three are its price."""

SLOT = RecordType(
    signal=INT,
    outcome=INT,
    keys=Field(INT, len(HEAPS)),
    items=Field(INT, len(HEAPS)),
    nodes=trailing.NODES,
)

TRACKER = RecordType(
    params=unstored(
        profit_take=FLOAT,
        stop_loss=FLOAT,
        horizon_bars=INT,
        horizon_ns=INT,
        horizon_sessions=INT,
        on_ticks=INT,
        trails=INT,
        vertical_label=INT,
    ),
    # No slot before `oldest` is open with a deadline in bars.
    transient=unstored(
        start=INT,
        capacity=INT,
        used=INT,
        oldest=INT,
        open=INT,
        needs_rebuild=INT,
        heap_sizes=Field(INT, len(HEAPS)),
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
        settings.trailing and sided,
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
    entry_now = signal.entry_price * (symbol.adjustments.factor / signal.adjustment)
    signal.best_price = entry_now if params.trails else math.nan
    signal.deadline = signal.event.end
    if signal.deadline == NO_END:
        start = signal.transient.horizon_from
        signal.deadline = deadline_from(tracker, hours, start, symbol.history.bars)
        if params.on_ticks and params.horizon_sessions and _is_from_a_close(symbol.candle, hours, start):
            # After a half day, the deadline would come before its own session's closing candle.
            signal.deadline = max(signal.deadline, trading_time.close_of_session(hours, signal.deadline))
    signal.uniqueness_at_entry = tracker.uniqueness
    if params.trails and not tracker.transient.used:
        trailing.clear(slots)
    _take_slot(tracker, slots, signal, row)
    tracker.transient.open += 1
    if tracker.transient.used == tracker.transient.capacity:
        prepare_rebuild(tracker, slots, signals)


@compiled
def _is_from_a_close(candle: Record, hours: Records, ts: int) -> bool:
    """Whether the last price is a candle's, and both it and its session were over by `ts`."""
    if not (candle.is_last and len(hours)):
        return False
    return bool(max(candle.end, trading_time.close_of_session(hours, ts)) <= ts)


@compiled
def prepare_rebuild(tracker: Record, slots: Records, signals: Records) -> None:
    """From here until `rebuild`, the signals hold all that counts, and may be changed or given new slots."""
    _save_best_prices(tracker, slots, signals)
    tracker.transient.needs_rebuild = True


@entry_point
def prepare_snapshot(symbols: Records, number: int, all_slots: Records, signals: Records) -> None:
    """Has the signals of each symbol's tracker with this number hold all that counts."""
    for symbol in symbols:
        tracker = symbol.trackers[number]
        _save_best_prices(tracker, slots_of(tracker, all_slots), signals)


@compiled
def rebuild(tracker: Record, slots: Records, signals: Records) -> None:
    """Closes the gaps that resolved signals have left in the slots, and builds the heaps anew."""
    own, used = tracker.transient, tracker.transient.used
    own.used = own.oldest = own.needs_rebuild = 0
    for heap in range(ENDED):
        own.heap_sizes[heap] = 0
    if tracker.params.trails:
        trailing.clear(slots)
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
def rescale(tracker: Record, slots: Records, signals: Records, ratio: float, factor: float) -> None:
    """Moves the open signals' levels by an adjustment's ratio, to the prices of the new factor."""
    prepare_rebuild(tracker, slots, signals)
    for position in range(tracker.transient.used):
        if slots[position].outcome == OPEN:
            signal = signals[slots[position].signal]
            signal.best_price *= ratio
            _set_levels(tracker, signal, factor)
    rebuild(tracker, slots, signals)


@hot
def mark_deadlines(tracker: Record, slots: Records, ts: int) -> None:
    """On the tick path, marks the signals whose deadline is before `ts`. A tick then cannot touch them."""
    if tracker.params.on_ticks and heaps.least_key(tracker, slots, DEADLINES) < ts:
        mark_expired(tracker, slots, ts - 1, EXPIRED_EARLIER)


@compiled
def mark_expired(tracker: Record, slots: Records, ts: int, outcome: int) -> None:
    """Marks the signals whose deadline is a time up to `ts`."""
    while heaps.least_key(tracker, slots, DEADLINES) <= ts:
        _mark(tracker, slots, heaps.pop(tracker, slots, DEADLINES), outcome)


@compiled
def mark_all(tracker: Record, slots: Records, barrier: int) -> None:
    for position in range(tracker.transient.used):
        _mark(tracker, slots, position, barrier)


@compiled
def mark_at_close(symbol: Record, tracker: Record, slots: Records, signals: Records, ts: int) -> None:
    """Marks the signals that end with the symbol's latest bar, which reaches the deadlines up to `ts`."""
    own, close = tracker.transient, symbol.screen.price
    if not tracker.params.on_ticks:
        mark_touched(symbol, tracker, slots, signals, (close, close, close))
        mark_expired(tracker, slots, ts, VERTICAL)
    while tracker.params.horizon_bars and own.oldest < own.used:
        slot = slots[own.oldest]
        if slot.outcome == OPEN and signals[slot.signal].event.end == NO_END:
            if signals[slot.signal].deadline > symbol.history.bars:
                break
            _mark(tracker, slots, own.oldest, VERTICAL)
        own.oldest += 1


@compiled
def nearest(tracker: Record, slots: Records, signals: Records) -> tuple[float, float, int]:
    """The prices between which, and the time before which, a tick changes nothing here."""
    if tracker.transient.open == 0 or not tracker.params.on_ticks:
        return math.inf, -math.inf, NEVER
    for heap in (UPPER, LOWER, DEADLINES):
        while tracker.transient.heap_sizes[heap] and slots[slots[0].items[heap]].outcome != OPEN:
            heaps.pop(tracker, slots, heap)
    upper = signals[slots[slots[0].items[UPPER]].signal].upper
    lower = signals[slots[slots[0].items[LOWER]].signal].lower
    if tracker.params.trails:
        trailing_upper, trailing_lower = trailing.quiet_range(slots)
        upper, lower = min(upper, trailing_upper), max(lower, trailing_lower)
    return upper, lower, min(heaps.least_key(tracker, slots, DEADLINES), NEVER - 1) + 1


@compiled
def mark_touched(symbol: Record, tracker: Record, slots: Records, signals: Records, prices: Prices) -> None:
    """A candle is tested against the stops as they stood before it, since its high may follow its low."""
    _, high, low = prices
    if not tracker.transient.open:
        return
    if tracker.params.trails:
        for side in (1, -1):
            while True:
                position, best_price = trailing.pop_reached(slots, side, low if side > 0 else high)
                if position == trailing.NO_SLOT:
                    break
                if slots[position].outcome == OPEN:
                    _move_stop(tracker, signals[slots[position].signal], best_price)
                    _touch(symbol, tracker, slots, signals, position, prices)
        trailing.see_prices(slots, high, low)
    for heap, reached in ((UPPER, levels.as_key(high)), (LOWER, -levels.as_key(low))):
        while heaps.least_key(tracker, slots, heap) <= reached:
            position = heaps.pop(tracker, slots, heap)
            if slots[position].outcome == OPEN:
                _touch(symbol, tracker, slots, signals, position, prices)


@compiled
def _touch(
    symbol: Record, tracker: Record, slots: Records, signals: Records, position: int, prices: Prices
) -> None:
    """Marks a signal that the prices reach. It ends at the level, or at the open if that is beyond it."""
    signal = signals[slots[position].signal]
    opening, high, low = prices
    if not signal.lower < opening < signal.upper:
        won, price = (opening >= signal.upper) == (signal.side > 0), opening
    else:
        signal.ending.ambiguous = high >= signal.upper and low <= signal.lower
        won = not signal.ending.ambiguous and (high >= signal.upper) == (signal.side > 0)
        price = (signal.profit_price if won else signal.stop_price) * (
            symbol.adjustments.factor / signal.adjustment
        )
        if tracker.params.trails and not won:
            price = signal.best_price * (1 - signal.side * (tracker.params.stop_loss * signal.target))
    signal.ending.exit_price = price
    _mark(tracker, slots, position, PROFIT_TAKE if won else STOP_LOSS)


@compiled
def _mark(tracker: Record, slots: Records, position: int, outcome: int) -> None:
    if slots[position].outcome == OPEN:
        slots[position].outcome = outcome
        heaps.push(tracker, slots, ENDED, position, position)


@compiled
def _set_levels(tracker: Record, signal: Record, factor: float) -> None:
    profit, loss = tracker.params.profit_take * signal.target, tracker.params.stop_loss * signal.target
    entry = signal.entry_price * (factor / signal.adjustment)
    signal.upper = levels.first_touch(entry, profit if signal.side > 0 else loss, 1.0)
    signal.lower = levels.first_touch(entry, loss if signal.side > 0 else profit, -1.0)


@compiled
def _save_best_prices(tracker: Record, slots: Records, signals: Records) -> None:
    if tracker.params.trails and tracker.transient.open and not tracker.transient.needs_rebuild:
        trailing.flush(slots)
        for position in range(tracker.transient.used):
            if slots[position].outcome == OPEN:
                signal = signals[slots[position].signal]
                signal.best_price = trailing.best_price_of(slots, position, signal.side)


@compiled
def _move_stop(tracker: Record, signal: Record, best_price: float) -> None:
    signal.best_price = best_price
    stop = levels.first_touch(best_price, tracker.params.stop_loss * signal.target, float(-signal.side))
    signal.upper, signal.lower = (signal.upper, stop) if signal.side > 0 else (stop, signal.lower)


@compiled
def _take_slot(tracker: Record, slots: Records, signal: Record, row: int) -> None:
    position = tracker.transient.used
    tracker.transient.used += 1
    slots[position].signal, slots[position].outcome = row, OPEN
    heaps.push(tracker, slots, UPPER, levels.as_key(signal.upper), position)
    heaps.push(tracker, slots, LOWER, -levels.as_key(signal.lower), position)
    if tracker.params.horizon_bars == 0 or signal.event.end != NO_END:
        heaps.push(tracker, slots, DEADLINES, signal.deadline, position)
        if tracker.params.on_ticks and not signal.exit_order.has_quote:
            heaps.push(tracker, slots, UNQUOTED, leaves_at_deadline(signal), position)
    if tracker.params.trails:
        loss = tracker.params.stop_loss * signal.target
        trailing.add(slots, position, signal.side, loss, signal.best_price)
