"""The full path of a used tick, stage by stage: bar, labels, event, signal."""

import math

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.kernel.records import PRIMARY_LABELS, SIGNALS, Arrays
from firsttouch.engine.operators import (
    barriers,
    bars,
    clocks,
    cusum,
    features,
    heaps,
    history,
    labels,
    market,
    primaries,
    screen,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.compiled import hot
from firsttouch.engine.operators.record import Record

Point = tuple[int, int, float]
"""A used tick's seq, time and price."""


@hot
def use(arrays: Arrays, symbol: Record, tick: Record) -> None:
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
        _label_ended(arrays, symbol, previous, sampled=True)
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

    # 3. Labels resolve before a new event is judged.
    _label_ended(arrays, symbol, previous, sampled=is_full or time_bar_ended)
    if is_full:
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
        arrays.free[cursor.free] = row
        cursor.free += 1
        return
    _compute_features(arrays, symbol, row, needs_side=True)
    _track(arrays, symbol, symbol.trackers[SIGNALS], row)
    arrays.entered[cursor.entered] = row
    cursor.entered += 1


@hot
def rewind(arrays: Arrays, symbol: Record, ts: int) -> None:
    """Takes a new symbol's clock back from wrong first stamps, and its bars and deadlines with it."""
    clocks.start(symbol.clock, ts)
    symbol.bar.start_ts, symbol.threshold.ends_at = ts, NEVER
    for number in range(min(symbol.history.bars, screen.FIRST_TICKS)):
        bar = history.numbered(symbol.history, arrays.past, number)
        bar.ts = min(bar.ts, ts)
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        for slot in barriers.slots_of(tracker, arrays.slots)[: tracker.transient.used]:
            if slot.outcome == barriers.OPEN and tracker.params.horizon_ns:
                signal = arrays.signals[slot.signal]
                signal.deadline = min(signal.deadline, ts + tracker.params.horizon_ns)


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
def _label_ended(arrays: Arrays, symbol: Record, previous: Point, sampled: bool) -> None:
    """Labels the signals marked as ended. `sampled`: a bar close has sampled this tick's uniqueness."""
    cursor = arrays.cursor[0]
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        slots, concurrent = barriers.slots_of(tracker, arrays.slots), 0 if sampled else tracker.transient.open
        while tracker.transient.heap_sizes[barriers.ENDED]:
            slot = slots[heaps.pop(tracker, slots, barriers.ENDED)]
            tracker.transient.open -= 1
            out = arrays.labels[cursor.labels]
            cursor.labels += 1
            out.signal, out.tracker, out.input_row = slot.signal, number, cursor.input_row
            out.barrier, out.resolved_ts = min(slot.outcome, barriers.VERTICAL), symbol.clock.known_ts
            exit_at = previous if slot.outcome == barriers.EXPIRED_EARLIER else _last_used(symbol)
            out.exit_seq, out.exit_ts, out.exit_price = exit_at
            labels.complete(out, tracker, arrays.signals[slot.signal], concurrent)
            if number == SIGNALS:
                labels.count(symbol.results, out)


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
    signal.transient.symbol, signal.transient.input_row = cursor.symbol, cursor.input_row
    signal.transient.labels_before = cursor.labels
    signal.entry_seq, signal.entry_ts, signal.entry_price = entry
    signal.signal_ts, signal.target = symbol.clock.known_ts, target
    signal.side, signal.confidence = side, confidence
    signal.volatile = features.is_volatile(symbol, arrays.past)
    signal.score = signal.probability = signal.base_rate = math.nan
    signal.bet_size, signal.trusted = 1.0, False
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
