"""A bet's way through the loop: event, signal, the end of its barriers, fills and label."""

import math

from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.records import PRIMARY_LABELS, SIGNALS, Arrays
from firsttouch.engine.operators import (
    barriers,
    cusum,
    features,
    fills,
    heaps,
    history,
    labels,
    orders,
    primaries,
    sessions,
    signals,
)
from firsttouch.engine.operators.compiled import compiled, hot, python_and_compiled
from firsttouch.engine.operators.record import Record, Records

Point = tuple[int, int, float, float]
"""A used tick's seq, time, price and adjustment factor."""


@python_and_compiled
def most_updates(symbol: Record) -> int:
    """The most updates that one tick can bring: a bar, a signal, and three for each bet."""
    trackers = symbol["trackers"]
    bets = trackers[SIGNALS]["transient"]["open"] + trackers[PRIMARY_LABELS]["transient"]["open"]
    return int(1 + 3 * (1 + bets + symbol["fills"]["transient"]["ended"]))


@hot
def last_used(symbol: Record) -> Point:
    return symbol.screen.seq, symbol.clock.ts, symbol.screen.price, symbol.adjustments.factor


@hot
def detect_event(arrays: Arrays, symbol: Record, hours: Records, entry: Point, before_break: bool) -> None:
    """If the latest bar is an event that may become a signal, makes it the cursor's candidate."""
    cursor, params, sigma = arrays.cursor[0], symbol.params, symbol.volatility.value
    add_update(cursor, arrays.updates, symbol, records.BAR_CLOSED, fills.NO_ROW)
    if not cusum.fires(symbol.cusum, history.log_return(symbol.history, arrays.past, 0), sigma):
        return
    symbol.counts.events += 1
    target = params.fixed_target if params.fixed_target > 0 else sigma
    too_late = before_break or sessions.leaves_no_time(symbol.session, hours, entry[1], symbol.clock.known_ts)
    if too_late or not target > params.min_target:
        symbol.counts.without_target += 1
        return
    side, confidence = primaries.decide(symbol, arrays.past, target)
    if side == 0 and symbol.primary.params.number != primaries.IN_PYTHON:
        symbol.counts.without_side += 1
        return

    cursor.free -= 1
    cursor.candidate = row = arrays.free[cursor.free]
    cursor.candidate_update = cursor.updates
    add_update(cursor, arrays.updates, symbol, records.SIGNAL_MADE, row)
    signal = arrays.signals[row]
    signal.transient.symbol = cursor.symbol
    signal.transient.hit_rate_at_prints = symbol.results.hit_rate_at_prints
    signal.entry_seq, signal.entry_ts, signal.entry_price, signal.adjustment = entry
    signal.transient.into_day = sessions.into_day(hours, signal.entry_ts)
    signals.begin(signal, symbol.last_signal)
    signal.signal_ts, signal.target = symbol.clock.known_ts, target
    signal.side, signal.confidence = side, confidence
    signal.volatile = features.is_volatile(symbol, arrays.past)
    signal.spread = fills.quoted_spread(symbol, signal.signal_ts)
    values = arrays.features[row]
    for column in range(len(values)):
        values[column] = math.nan
    _compute_features(symbol, arrays.feature_plans, arrays.past, signal, values, needs_side=False)


@hot
def enter(arrays: Arrays, symbol: Record, hours: Records) -> None:
    """Opens the cursor's candidate, now that its side is known."""
    cursor = arrays.cursor[0]
    row, cursor.candidate = cursor.candidate, -1
    signal = arrays.signals[row]

    if symbol.params.trackers > PRIMARY_LABELS:
        cursor.free -= 1
        copy, tracker = arrays.free[cursor.free], symbol.trackers[PRIMARY_LABELS]
        arrays.signals[copy] = signal
        arrays.signals[copy].side = 1
        barriers.enter(symbol, tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, copy, hours)

    if signal.side == 0:
        symbol.counts.without_side += 1
        arrays.updates[cursor.candidate_update].what = records.SIGNAL_DROPPED
        arrays.free[cursor.free] = row
        cursor.free += 1
        return
    _compute_features(
        symbol, arrays.feature_plans, arrays.past, signal, arrays.features[row], needs_side=True
    )
    tracker = symbol.trackers[SIGNALS]
    barriers.enter(symbol, tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, row, hours)
    fills.place_entry(symbol, arrays.signals, row)
    if signal.entry_order.status == orders.FILLED:
        add_update(cursor, arrays.updates, symbol, records.ENTRY_FILLED, row)


@hot
def end_marked(arrays: Arrays, symbol: Record, previous: Point, sampled: bool) -> None:
    """Ends the signals that are marked. `sampled`: a bar close has sampled this tick's uniqueness."""
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        if tracker.transient.heap_sizes[barriers.ENDED]:
            slots, concurrent = (
                barriers.slots_of(tracker, arrays.slots),
                0 if sampled else tracker.transient.open,
            )
            _end_marked(
                arrays.cursor[0], arrays.updates, arrays.signals, slots, symbol, number, previous, concurrent
            )


@hot
def fill_orders(arrays: Arrays, symbol: Record, ts: int, offer: int, sign: float) -> None:
    """Fills what orders this row can, and labels each bet whose exit has filled. See `fills.advance`."""
    if symbol.fills.transient.first != fills.NO_ROW:
        _fill_orders(arrays.cursor[0], arrays.updates, arrays.signals, symbol, ts, offer, sign)


@compiled
def end_all(arrays: Arrays, symbol: Record, barrier: int, ts: int, sampled: bool) -> None:
    """At a session's close or a break at `ts`: ends every bet, and fills every order, at the last price."""
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.mark_deadlines(tracker, slots, arrays.signals, ts + (barrier == barriers.CLOSE))
        barriers.mark_all(tracker, slots, barrier)
    end_marked(arrays, symbol, last_used(symbol), sampled)
    fill_orders(arrays, symbol, ts, fills.AT_CLOSE if barrier == barriers.CLOSE else fills.AT_BREAK, 0.0)


@compiled
def add_update(cursor: Record, updates: Records, symbol: Record, what: int, row: int) -> None:
    update = updates[cursor.updates]
    cursor.updates += 1
    update.what, update.symbol, update.signal = what, cursor.symbol, row
    update.input_row, update.known_ts = cursor.input_row, symbol.clock.known_ts
    update.mark = fills.mark_price(symbol)


@compiled
def _end_marked(
    cursor: Record,
    updates: Records,
    all_signals: Records,
    slots: Records,
    symbol: Record,
    number: int,
    previous: Point,
    concurrent: int,
) -> None:
    tracker, last_placed = symbol.trackers[number], fills.NO_ROW
    while tracker.transient.heap_sizes[barriers.ENDED]:
        slot = slots[heaps.pop(tracker, slots, barriers.ENDED)]
        tracker.transient.open -= 1
        signal, at_deadline = all_signals[slot.signal], slot.outcome == barriers.EXPIRED_EARLIER
        ending = signal.ending
        ending.barrier = barriers.VERTICAL if at_deadline else slot.outcome
        ending.resolved_ts = symbol.clock.known_ts
        exit_at = previous if at_deadline else last_used(symbol)
        ending.exit_seq, ending.exit_ts, ending.exit_price, ending.exit_adjustment = exit_at
        labels.end(signal, tracker, concurrent)
        if number == SIGNALS:
            labels.count_at_prints(ending, symbol.results)
            fills.place_exit(symbol, all_signals, slot.signal, at_deadline, last_placed)
            last_placed = slot.signal
        what = records.BET_ENDED if number == SIGNALS else records.PRIMARY_LABELLED
        add_update(cursor, updates, symbol, what, slot.signal)
        updates[cursor.updates - 1].exit_order_ts = signal.exit_order.leaves_ts


@compiled
def _fill_orders(
    cursor: Record, updates: Records, all_signals: Records, symbol: Record, ts: int, offer: int, sign: float
) -> None:
    previous_row, row = fills.NO_ROW, symbol.fills.transient.first
    while row != fills.NO_ROW:
        signal = all_signals[row]
        entry_status = signal.entry_order.status
        fills.advance(symbol, signal, ts, offer, sign)
        if entry_status != orders.FILLED and signal.entry_order.status == orders.FILLED:
            add_update(cursor, updates, symbol, records.ENTRY_FILLED, row)
        if signal.exit_order.status == orders.FILLED:
            labels.settle(signal, symbol.results)
            symbol.fills.transient.ended -= 1
            add_update(cursor, updates, symbol, records.LABELLED, row)
        if fills.is_waiting(signal):
            previous_row = row
        else:
            fills.remove(symbol.fills, all_signals, row, previous_row)
        row = signal.transient.next_waiting


@compiled
def _compute_features(
    symbol: Record, plans: Records, past: Records, signal: Record, values: Records, needs_side: bool
) -> None:
    for position in range(symbol.params.plan_start, symbol.params.plan_stop):
        plan = plans[position]
        if plan.needs_side == needs_side:
            value = features.compute(plan.number, symbol, past, signal, plan.window)
            values[plan.column] = value if math.isfinite(value) else 0.0
