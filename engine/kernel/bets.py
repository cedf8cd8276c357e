"""A bet's way through the loop: event, signal, the end of its barriers, fills and label."""

import math

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.records import PRIMARY_LABELS, SIGNALS, Arrays
from firsttouch.engine.operators import (
    barriers,
    candles,
    cusum,
    features,
    fills,
    heaps,
    history,
    labels,
    market,
    orders,
    own_columns,
    primaries,
    screen,
    sessions,
    signals,
)
from firsttouch.engine.operators.compiled import compiled, hot, python_and_compiled
from firsttouch.engine.operators.intrinsics import copy_fields
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.ticks import NO_SIGN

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
def show_market(arrays: Arrays, symbol: Record, ts: int) -> None:
    if symbol.membership.transient.market >= 0:
        market.show_to_member(symbol.membership, arrays.markets[symbol.membership.transient.market], ts)


@hot
def detect_event(arrays: Arrays, symbol: Record, hours: Records, entry: Point, before_break: bool) -> None:
    """If the latest bar is an event that may become a signal, makes it the cursor's candidate."""
    cursor = arrays.cursor[0]
    if symbol.params.has_model:
        add_update(cursor, arrays.updates, symbol, records.BAR_CLOSED, fills.NO_ROW)
        arrays.updates[cursor.updates - 1].mark = fills.mark_price(symbol)
    if not cusum.fires(
        symbol.cusum, history.log_return(symbol.history, arrays.past, 0), symbol.volatility.value
    ):
        return
    symbol.counts.events += 1
    row = take_row(cursor, arrays.free, arrays.signals, arrays.features)
    signal, verdict = arrays.signals[row], screen.NO_TIME_LEFT
    signal.entry_seq, signal.entry_ts, signal.entry_price, signal.adjustment = entry
    signals.set_own_event(signal)
    if not (before_break or sessions.leaves_no_time(symbol.session, hours, entry[1], symbol.clock.known_ts)):
        verdict = propose(arrays, symbol, hours, row, entry[1])
    if verdict != screen.USE:
        _drop(cursor, arrays.free, symbol, row, verdict)


@compiled
def take_row(
    cursor: Record, free: NDArray[np.int64], all_signals: Records, values: NDArray[np.float64]
) -> int:
    cursor.free -= 1
    row = free[cursor.free]
    all_signals[row].transient.symbol = cursor.symbol
    for column in range(values.shape[1]):
        values[row, column] = math.nan
    return int(row)


@hot
def propose(arrays: Arrays, symbol: Record, hours: Records, row: int, ts: int) -> int:
    """Makes an event at `ts`, whose entry is set, the cursor's candidate. Gives USE, or the reason not to."""
    cursor, own_values = arrays.cursor[0], arrays.own_values
    verdict = _set_target_and_side(symbol, arrays.past, arrays.signals[row])
    if verdict != screen.USE:
        return verdict
    if symbol.membership.transient.market >= 0:
        group = arrays.markets[symbol.membership.transient.market]
        market.catch_up_with_pool(group, symbol, candles.complete_ts(cursor.row))
    cursor.candidate, cursor.candidate_update = row, cursor.updates
    add_update(cursor, arrays.updates, symbol, records.SIGNAL_MADE, row)
    signal, values = arrays.signals[row], arrays.features[row]
    _describe(symbol, arrays.past, hours, signal, ts)
    _compute_features(symbol, arrays.feature_plans, arrays.past, signal, values, needs_side=False)
    if own_values.shape[2]:
        _fill_own_columns(
            symbol, arrays.feature_plans, own_values[cursor.symbol, own_columns.LAST_KNOWN], values
        )
    return screen.USE


@hot
def enter(arrays: Arrays, symbol: Record, hours: Records) -> None:
    """Opens the cursor's candidate, now that its side is known."""
    cursor = arrays.cursor[0]
    row, cursor.candidate = cursor.candidate, -1
    signal = arrays.signals[row]

    if symbol.params.trackers > PRIMARY_LABELS:
        cursor.free -= 1
        copy, tracker = arrays.free[cursor.free], symbol.trackers[PRIMARY_LABELS]
        copy_fields(signal, arrays.signals[copy])
        arrays.signals[copy].side = 1
        barriers.enter(symbol, tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, copy, hours)

    if signal.side == 0:
        arrays.updates[cursor.candidate_update].what = records.SIGNAL_DROPPED
        if signal.event.is_given:
            reject_event(cursor, arrays.rejects, symbol, row, screen.NO_SIDE)
        else:
            _drop(cursor, arrays.free, symbol, row, screen.NO_SIDE)
        return
    _compute_features(
        symbol, arrays.feature_plans, arrays.past, signal, arrays.features[row], needs_side=True
    )
    tracker = symbol.trackers[SIGNALS]
    fills.place_entry(symbol, arrays.signals, row)
    barriers.enter(symbol, tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, row, hours)
    if signal.entry_order.status == orders.FILLED:
        add_update(cursor, arrays.updates, symbol, records.ENTRY_FILLED, row)


@compiled
def reject_event(cursor: Record, rejects: Records, symbol: Record, row: int, reason: int) -> None:
    """For a given event. Its row is freed when Python has collected the reject."""
    out = rejects[cursor.rejects]
    cursor.rejects += 1
    out.symbol, out.input_row, out.reason, out.signal = cursor.symbol, cursor.input_row, reason, row
    symbol.counts.rejected_events[reason] += 1
    if reason == screen.NO_TARGET or reason == screen.NO_SIDE or reason == screen.NO_TIME_LEFT:
        _count_dropped(symbol.counts, reason)


@compiled
def _drop(cursor: Record, free: NDArray[np.int64], symbol: Record, row: int, reason: int) -> None:
    free[cursor.free] = row
    cursor.free += 1
    _count_dropped(symbol.counts, reason)


@compiled
def _count_dropped(counts: Record, reason: int) -> None:
    counts.without_side += reason == screen.NO_SIDE
    counts.without_target += reason != screen.NO_SIDE


@compiled
def _set_target_and_side(symbol: Record, past: Records, signal: Record) -> int:
    """A primary that runs in Python is asked later, and leaves the side at 0 here."""
    params, event = symbol.params, signal.event
    signal.target = params.fixed_target if params.fixed_target > 0 else symbol.volatility.value
    if not math.isnan(event.target):
        signal.target = event.target
    if not signal.target > params.min_target:
        return screen.NO_TARGET
    if event.side != NO_SIGN:
        signal.side, signal.confidence = int(event.side > 0) - int(event.side < 0), 1.0
        return screen.USE if signal.side else screen.NO_SIDE
    signal.side, signal.confidence = primaries.decide(symbol, past, signal.target)
    return (
        screen.USE if signal.side or symbol.primary.params.number == primaries.IN_PYTHON else screen.NO_SIDE
    )


@compiled
def _describe(symbol: Record, past: Records, hours: Records, signal: Record, ts: int) -> None:
    signals.begin(signal, symbol.last_signal)
    signal.signal_ts = symbol.clock.known_ts
    signal.transient.horizon_from = (
        candles.first_in_session(hours, ts, symbol.candle.end) if symbol.candle.is_last else ts
    )
    signal.transient.into_day = sessions.into_day(hours, ts)
    signal.transient.hit_rate_at_prints = symbol.results.hit_rate_at_prints
    signal.volatile = features.is_volatile(symbol, past)
    signal.spread = fills.quoted_spread(symbol, signal.signal_ts)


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
        ended = symbol.fills.transient.ended
        _fill_orders(arrays.cursor[0], arrays.updates, arrays.signals, symbol, ts, offer, sign)
        if symbol.fills.transient.ended < ended:
            tell_pool(arrays, symbol)


@hot
def tell_pool(arrays: Arrays, symbol: Record) -> None:
    """After a bar or a label. A signal that a pool's model then scores is known no earlier than those."""
    if symbol.membership.transient.market >= 0:
        group = arrays.markets[symbol.membership.transient.market]
        if group.params.is_pooled:
            group.known_ts = max(group.known_ts, symbol.clock.known_ts)


@compiled
def end_all(arrays: Arrays, symbol: Record, barrier: int, ts: int, sampled: bool) -> None:
    """At a session's close or a break at `ts`: ends every bet, and fills every order, at the last price."""
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.mark_deadlines(tracker, slots, ts + (barrier == barriers.CLOSE))
        barriers.mark_all(tracker, slots, barrier)
    end_marked(arrays, symbol, last_used(symbol), sampled)
    fill_orders(arrays, symbol, ts, fills.AT_CLOSE if barrier == barriers.CLOSE else fills.AT_BREAK, 0.0)


@compiled
def add_update(cursor: Record, updates: Records, symbol: Record, what: int, row: int) -> None:
    update = updates[cursor.updates]
    cursor.updates += 1
    update.what, update.symbol, update.signal = what, cursor.symbol, row
    update.input_row, update.known_ts = cursor.input_row, symbol.clock.known_ts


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
        ending.exit_seq, ending.exit_ts, price, ending.exit_adjustment = (
            previous if at_deadline else last_used(symbol)
        )
        # A touch has set its own price, which may lie within a candle.
        if ending.barrier >= barriers.VERTICAL:
            ending.exit_price = price
        # How recently it was brought up to date must not show in a snapshot.
        signal.best_price = math.nan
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
        if plan.needs_side == needs_side and plan.number != records.OWN_COLUMN:
            value = features.compute(plan.number, symbol, past, signal, plan.window)
            values[plan.column] = value if math.isfinite(value) else 0.0


@compiled
def _fill_own_columns(symbol: Record, plans: Records, last_known: Records, values: Records) -> None:
    """A value that the event itself gave comes first."""
    for position in range(symbol.params.plan_start, symbol.params.plan_stop):
        plan = plans[position]
        if plan.number == records.OWN_COLUMN and math.isnan(values[plan.column]):
            values[plan.column] = last_known[plan.window]
