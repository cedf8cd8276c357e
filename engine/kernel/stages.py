"""The full path of a used tick or quote, stage by stage: bar, barriers, fills, event, signal."""

import math

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.records import PRIMARY_LABELS, SIGNALS, Arrays
from firsttouch.engine.operators import (
    barriers,
    bars,
    clocks,
    cusum,
    features,
    fills,
    heaps,
    history,
    labels,
    market,
    orders,
    primaries,
    quotes,
    screen,
    signals,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.compiled import hot, python_and_compiled
from firsttouch.engine.operators.record import Record

Point = tuple[int, int, float]
"""A used tick's seq, time and price."""


@python_and_compiled
def most_updates(symbol: Record) -> int:
    """The most updates that one tick can bring: a bar, a signal, and three for each bet."""
    trackers = symbol["trackers"]
    bets = trackers[SIGNALS]["transient"]["open"] + trackers[PRIMARY_LABELS]["transient"]["open"]
    return int(1 + 3 * (1 + bets + symbol["fills"]["transient"]["ended"]))


@hot
def use_quote(arrays: Arrays, symbol: Record, row: Record) -> None:
    _fill_orders(arrays, symbol, row.ts, is_trade=False, sign=0.0)
    _update_quote(arrays, symbol, row.ts, row)
    symbol.quote.rows += 1


@hot
def use_tick(arrays: Arrays, symbol: Record, tick: Record) -> None:
    clock, bar = symbol.clock, symbol.bar
    if not clock.started:
        _start(symbol, tick)
    elif symbol.membership.transient.market >= 0:
        group = arrays.markets[symbol.membership.transient.market]
        market.advance(group, arrays.symbols, max(tick.ts, clock.ts))
    clocks.update_known_ts(clock, symbol.queue)
    ts, previous_ts = max(tick.ts, clock.ts), clock.ts
    previous, here = _last_used(symbol), (tick.seq, ts, tick.price)

    # 1. A time bar ended at the previous tick. Its event is judged before this tick changes anything.
    time_bar_ended = ts >= symbol.threshold.ends_at
    if time_bar_ended:
        _close_bar(arrays, symbol)
        _end_bets(arrays, symbol, previous, sampled=True)
        _fill_orders(arrays, symbol, ts, is_trade=False, sign=0.0)
        _add_update(arrays, symbol, records.BAR_CLOSED, fills.NO_ROW)
        entry = here if symbol.trackers[SIGNALS].params.on_ticks else previous
        _show_market(arrays, symbol, entry[1])
        _detect_event(arrays, symbol, entry)

    # 2. The tick joins its bar, and may touch barriers and fill the bar.
    _show_market(arrays, symbol, ts)
    if bar.ticks == 0:
        bars.begin(bar, tick.seq, ts, tick.price)
    direction = screen.direction(symbol.screen, tick.price, tick.side)
    bars.add(bar, tick.price, tick.size, direction, bars.measure_with(bar, tick.price, tick.size, direction))
    screen.accept(symbol.screen, tick.seq, tick.price, screen.counted_move(symbol, tick.price))
    clock.ts = ts
    primaries.set_external_side(symbol.primary, tick.primary_side)
    thresholds.review(symbol.threshold, bar, ts, ts - previous_ts, bars.weight_of(bar, tick.price, tick.size))
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        barriers.mark_at_tick(
            tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, ts, tick.price
        )
    is_full = bar.params.style != bars.TIME and bars.reaches((bar.flow, bar.counterflow, bar.threshold))
    if is_full:
        _close_bar(arrays, symbol)

    # 3. Bets end and orders fill, against the quote that stood before this tick's own.
    _end_bets(arrays, symbol, previous, sampled=is_full or time_bar_ended)
    _fill_orders(arrays, symbol, ts, is_trade=True, sign=direction)
    if quotes.is_given(tick.bid, tick.ask):
        _update_quote(arrays, symbol, ts, tick)

    # 4. Only then is a new event judged.
    if is_full:
        _add_update(arrays, symbol, records.BAR_CLOSED, fills.NO_ROW)
        _detect_event(arrays, symbol, here)


@hot
def enter(arrays: Arrays, symbol: Record) -> None:
    """Opens the cursor's candidate, now that its side is known."""
    cursor = arrays.cursor[0]
    row, cursor.candidate = cursor.candidate, -1

    if symbol.params.trackers > PRIMARY_LABELS:
        cursor.free -= 1
        copy = arrays.free[cursor.free]
        arrays.signals[copy] = arrays.signals[row]
        arrays.signals[copy].side = 1
        _track(arrays, symbol, symbol.trackers[PRIMARY_LABELS], copy)

    if arrays.signals[row].side == 0:
        symbol.counts.without_side += 1
        arrays.updates[cursor.candidate_update].what = records.SIGNAL_DROPPED
        arrays.free[cursor.free] = row
        cursor.free += 1
        return
    _compute_features(arrays, symbol, row, needs_side=True)
    _track(arrays, symbol, symbol.trackers[SIGNALS], row)
    fills.place_entry(symbol, arrays.signals, row)
    if arrays.signals[row].entry_order.status == orders.FILLED:
        _add_update(arrays, symbol, records.ENTRY_FILLED, row)


@hot
def rewind(arrays: Arrays, symbol: Record, ts: int) -> None:
    """Takes a new symbol's clock back from wrong first stamps, and its bars, deadlines and orders too."""
    clocks.start(symbol.clock, ts)
    symbol.bar.start_ts, symbol.threshold.ends_at = ts, NEVER
    for number in range(min(symbol.history.bars, screen.FIRST_TICKS)):
        bar = history.numbered(symbol.history, arrays.past, number)
        bar.ts = min(bar.ts, ts)
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        for slot in barriers.slots_of(tracker, arrays.slots)[: tracker.transient.used]:
            if slot.outcome == barriers.OPEN:
                signal = arrays.signals[slot.signal]
                fills.rewind(symbol.fills, signal, ts)
                if tracker.params.horizon_ns:
                    signal.deadline = min(signal.deadline, ts + tracker.params.horizon_ns)
    row = symbol.fills.transient.first
    while row != fills.NO_ROW:
        fills.rewind(symbol.fills, arrays.signals[row], ts)
        row = arrays.signals[row].transient.next_waiting


@hot
def _start(symbol: Record, tick: Record) -> None:
    symbol.queue.first = tick
    symbol.screen.price = tick.price
    clocks.start(symbol.clock, tick.ts)
    bars.clear(symbol.bar)
    thresholds.start(symbol.threshold, symbol.bar)


@hot
def _last_used(symbol: Record) -> Point:
    return symbol.screen.seq, symbol.clock.ts, symbol.screen.price


@hot
def _show_market(arrays: Arrays, symbol: Record, ts: int) -> None:
    if symbol.membership.transient.market >= 0:
        market.show_to_member(symbol.membership, arrays.markets[symbol.membership.transient.market], ts)


@hot
def _close_bar(arrays: Arrays, symbol: Record) -> None:
    """Ends the bar at the last tick used, and marks the signals that end with it."""
    cursor, bar, params = arrays.cursor[0], symbol.bar, symbol.params
    seq, ts, close = _last_used(symbol)
    history.append(symbol.history, arrays.past, bar, ts, close)
    volatility.update(symbol.volatility, symbol.history, arrays.past)
    symbol.counts.bars_with_volatility += symbol.volatility.value >= 0
    for number in range(params.trackers):
        tracker = symbol.trackers[number]
        labels.sample_uniqueness(tracker)
        slots = barriers.slots_of(tracker, arrays.slots)
        barriers.mark_at_close(tracker, slots, arrays.signals, ts, close, symbol.history.bars)

    out = arrays.bars[cursor.bars]
    cursor.bars += 1
    out.symbol, out.input_row = cursor.symbol, cursor.input_row
    out.start_seq, out.end_seq, out.start_ts, out.ts = bar.start_seq, seq, bar.start_ts, ts
    out.open, out.high, out.low, out.close = bar.open, bar.high, bar.low, close
    out.ticks, out.volume, out.buy_volume = bar.ticks, bar.volume, bar.buy_volume
    out.dollar_volume = params.dollars_per_size * bar.volume + params.dollars_per_value * bar.value
    out.vwap = bar.value / bar.volume if bar.volume > 0 else close
    out.threshold, out.volatility = thresholds.in_force(symbol.threshold, bar), symbol.volatility.value

    thresholds.learn(symbol.threshold, bar)
    bars.clear(bar)


@hot
def _end_bets(arrays: Arrays, symbol: Record, previous: Point, sampled: bool) -> None:
    """Ends the signals that are marked. `sampled`: a bar close has sampled this tick's uniqueness."""
    for number in range(symbol.params.trackers):
        tracker, last_placed = symbol.trackers[number], fills.NO_ROW
        slots, concurrent = barriers.slots_of(tracker, arrays.slots), 0 if sampled else tracker.transient.open
        while tracker.transient.heap_sizes[barriers.ENDED]:
            slot = slots[heaps.pop(tracker, slots, barriers.ENDED)]
            tracker.transient.open -= 1
            signal, at_deadline = arrays.signals[slot.signal], slot.outcome == barriers.EXPIRED_EARLIER
            ending = signal.ending
            ending.barrier, ending.resolved_ts = min(slot.outcome, barriers.VERTICAL), symbol.clock.known_ts
            ending.exit_seq, ending.exit_ts, ending.exit_price = (
                previous if at_deadline else _last_used(symbol)
            )
            labels.end(signal, tracker, concurrent)
            if number == SIGNALS:
                fills.place_exit(symbol, arrays.signals, slot.signal, at_deadline, last_placed)
                last_placed = slot.signal
            what = records.BET_ENDED if number == SIGNALS else records.PRIMARY_LABELLED
            _add_update(arrays, symbol, what, slot.signal)


@hot
def _fill_orders(arrays: Arrays, symbol: Record, ts: int, is_trade: bool, sign: float) -> None:
    """Fills what orders this row can, and labels each bet whose exit has filled."""
    previous_row, row = fills.NO_ROW, symbol.fills.transient.first
    while row != fills.NO_ROW:
        signal = arrays.signals[row]
        entry_status = signal.entry_order.status
        fills.advance(symbol, signal, ts, is_trade, sign)
        if entry_status != orders.FILLED and signal.entry_order.status == orders.FILLED:
            _add_update(arrays, symbol, records.ENTRY_FILLED, row)
        if signal.exit_order.status == orders.FILLED:
            labels.settle(signal, symbol.results)
            symbol.fills.transient.ended -= 1
            _add_update(arrays, symbol, records.LABELLED, row)
        if fills.is_waiting(signal):
            previous_row = row
        else:
            fills.remove(symbol.fills, arrays.signals, row, previous_row)
        row = signal.transient.next_waiting


@hot
def _update_quote(arrays: Arrays, symbol: Record, ts: int, row: Record) -> None:
    tracker = symbol.trackers[SIGNALS]
    slots = barriers.slots_of(tracker, arrays.slots)
    fills.note_quotes_at_deadlines(symbol, tracker, slots, arrays.signals, ts)
    if ts < symbol.quote.ts:
        fills.forget_quotes_from(symbol, tracker, slots, arrays.signals, ts)
    quotes.update(symbol.quote, ts, row.bid, row.ask)


@hot
def _add_update(arrays: Arrays, symbol: Record, what: int, row: int) -> None:
    cursor = arrays.cursor[0]
    update = arrays.updates[cursor.updates]
    cursor.updates += 1
    update.what, update.symbol, update.signal = what, cursor.symbol, row
    update.input_row, update.known_ts = cursor.input_row, symbol.clock.known_ts
    update.mark = fills.mark_price(symbol)


@hot
def _detect_event(arrays: Arrays, symbol: Record, entry: Point) -> None:
    """If the latest bar is an event that may become a signal, makes it the cursor's candidate."""
    cursor, params, sigma = arrays.cursor[0], symbol.params, symbol.volatility.value
    if not cusum.fires(symbol.cusum, history.log_return(symbol.history, arrays.past, 0), sigma):
        return
    symbol.counts.events += 1
    target = params.fixed_target if params.fixed_target > 0 else sigma
    if not target > params.min_target:
        symbol.counts.without_target += 1
        return
    side, confidence = primaries.decide(symbol, arrays.past, target)
    if side == 0 and symbol.primary.params.number != primaries.IN_PYTHON:
        symbol.counts.without_side += 1
        return

    cursor.free -= 1
    cursor.candidate = row = arrays.free[cursor.free]
    signal = arrays.signals[row]
    cursor.candidate_update = cursor.updates
    _add_update(arrays, symbol, records.SIGNAL_MADE, row)
    signals.reset(signal)
    signal.transient.symbol = cursor.symbol
    signal.entry_seq, signal.entry_ts, signal.entry_price = entry
    signal.signal_ts, signal.target = symbol.clock.known_ts, target
    signal.side, signal.confidence = side, confidence
    signal.volatile = features.is_volatile(symbol, arrays.past)
    signal.spread = fills.quoted_spread(symbol, signal.signal_ts)
    for column in range(arrays.features.shape[1]):
        arrays.features[row, column] = math.nan
    _compute_features(arrays, symbol, row, needs_side=False)


@hot
def _compute_features(arrays: Arrays, symbol: Record, row: int, needs_side: bool) -> None:
    for position in range(symbol.params.plan_start, symbol.params.plan_stop):
        plan = arrays.feature_plans[position]
        if plan.needs_side == needs_side:
            value = features.compute(plan.number, symbol, arrays.past, arrays.signals[row], plan.window)
            arrays.features[row, plan.column] = value if math.isfinite(value) else 0.0


@hot
def _track(arrays: Arrays, symbol: Record, tracker: Record, row: int) -> None:
    barriers.enter(
        tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals, row, symbol.history.bars
    )
