"""What a used tick sets off, stage by stage: bar, labels, event, signal."""

import math

from firsttouch.engine.feature_names import Kind
from firsttouch.engine.kernel.records import LESSONS, SIGNALS, Memory
from firsttouch.engine.operators import (
    barriers,
    bars,
    cusum,
    features,
    heaps,
    history,
    labels,
    primaries,
    screen,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.compiled import NEVER, Record, hot

Point = tuple[int, int, float]
"""A used tick's seq, time and price."""


@hot
def close_bar(memory: Memory, symbol: Record) -> None:
    """Ends the bar at the last tick used."""
    cursor, bar, last = memory.cursor[0], symbol.bar, symbol.screen
    history.append(symbol.history, memory.past, bar, last.ts, last.price)
    volatility.update(symbol.volatility, symbol.history, memory.past)
    symbol.counts.bars_with_volatility += symbol.volatility.value >= 0
    for number in range(symbol.rule.books):
        labels.sample_uniqueness(symbol.books[number])

    out = memory.bars[cursor.bars]
    cursor.bars += 1
    out.symbol, out.row = cursor.symbol, cursor.row
    out.start_seq, out.end_seq, out.start_ts, out.ts = bar.start_seq, last.seq, bar.start_ts, last.ts
    out.open, out.high, out.low, out.close = bar.open, bar.high, bar.low, last.price
    out.ticks, out.volume, out.buy_volume = bar.ticks, bar.volume, bar.buy_volume
    out.dollar_volume = symbol.rule.dollars_per_size * bar.volume + symbol.rule.dollars_per_value * bar.value
    out.vwap = bar.value / bar.volume if bar.volume > 0 else last.price
    out.threshold, out.volatility = thresholds.in_force(symbol.threshold, bar), symbol.volatility.value

    thresholds.learn(symbol.threshold, bar)
    bars.clear(bar)


@hot
def resolve(
    memory: Memory, symbol: Record, before: Point, is_new: bool, closes_bar: bool, sampled: bool
) -> None:
    """Labels the signals that end at the last tick used, or at the one `before` it.

    The last tick `is_new` unless a later one has only just shown that it ended a time bar.
    """
    cursor, last = memory.cursor[0], symbol.screen
    for number in range(symbol.rule.books):
        book = symbol.books[number]
        rule, slots = book.rule, barriers.slots_of(book, memory.slots)
        timed_on_ticks = rule.horizon_ns > 0 and rule.on_ticks > 0
        if is_new and timed_on_ticks:
            barriers.mark_expired(book, slots, memory.signals, last.ts - 1, timed_on_ticks)
        if is_new if rule.on_ticks else closes_bar:
            barriers.mark_touched(book, slots, memory.signals, last.price)
        if closes_bar and not timed_on_ticks:
            reached = symbol.history.bars if rule.horizon_bars else last.ts
            barriers.mark_expired(book, slots, memory.signals, reached, timed_on_ticks)

        sharing = 0 if sampled else book.room.open
        while book.room.heap_sizes[barriers.DUE]:
            slot = slots[heaps.pop(book, slots, barriers.DUE)]
            out = memory.labels[cursor.labels]
            cursor.labels += 1
            out.signal, out.book, out.row, out.resolved_ts = slot.signal, number, cursor.row, cursor.now
            out.barrier = min(slot.outcome, barriers.VERTICAL)
            exit_at = before if slot.outcome == barriers.EXPIRED_EARLIER else (last.seq, last.ts, last.price)
            out.exit_seq, out.exit_ts, out.exit_price = exit_at
            labels.fill(out, book, memory.signals[slot.signal], sharing)


@hot
def detect(memory: Memory, symbol: Record, entry: Point) -> None:
    """If the latest bar is an event that may become a signal, makes it the cursor's candidate."""
    cursor, rule, sigma = memory.cursor[0], symbol.rule, symbol.volatility.value
    if not cusum.fires(symbol.cusum, history.log_return(symbol.history, memory.past, 0), sigma):
        return
    symbol.counts.events += 1
    target = rule.fixed_target if rule.fixed_target > 0 else sigma
    if not target > rule.min_target:
        symbol.counts.without_target += 1
        return
    side, confidence = primaries.decide(symbol.primary, symbol.history, memory.past, target)
    if side == 0 and symbol.primary.rule.kind < primaries.ONLINE:
        symbol.counts.without_side += 1
        return

    cursor.free -= 1
    cursor.candidate = memory.free[cursor.free]
    signal, values = memory.signals[cursor.candidate], memory.features[cursor.candidate]
    signal.room.symbol, signal.room.row, signal.room.labels_before = cursor.symbol, cursor.row, cursor.labels
    signal.entry_seq, signal.entry_ts, signal.entry_price = entry
    signal.signal_ts, signal.side, signal.confidence, signal.target = cursor.now, side, confidence, target
    signal.volatile = features.is_volatile(symbol, memory.past)
    signal.score = signal.probability = signal.base_rate = math.nan
    signal.bet_size, signal.trusted = 1.0, False

    for column in range(len(values)):
        values[column] = math.nan
    for position in range(rule.plan_start, rule.plan_stop):
        planned = memory.plans[position]
        if planned.kind >= Kind.MARKET_RETURN:
            value = features.of_market(planned.kind, symbol.membership.known)
        else:
            value = features.of_bars(planned.kind, planned.window, symbol, memory.past)
        values[planned.column] = value if math.isfinite(value) else 0.0


@hot
def enter(memory: Memory, symbol: Record) -> None:
    """Opens the candidate, now that its side is known."""
    cursor = memory.cursor[0]
    number, cursor.candidate = cursor.candidate, -1
    signal = memory.signals[number]

    if symbol.rule.books > LESSONS:
        cursor.free -= 1
        lesson, book = memory.free[cursor.free], symbol.books[LESSONS]
        memory.signals[lesson] = signal
        memory.signals[lesson].side = 1
        barriers.enter(
            book, barriers.slots_of(book, memory.slots), memory.signals, lesson, symbol.history.bars
        )

    if signal.side == 0:
        symbol.counts.without_side += 1
        memory.free[cursor.free] = number
        cursor.free += 1
        return
    for position in range(symbol.rule.plan_start, symbol.rule.plan_stop):
        planned = memory.plans[position]
        if planned.kind == Kind.SIDE:
            memory.features[number, planned.column] = signal.side
        elif planned.kind == Kind.CONFIDENCE:
            memory.features[number, planned.column] = min(signal.confidence, 1e30)
    book = symbol.books[SIGNALS]
    barriers.enter(book, barriers.slots_of(book, memory.slots), memory.signals, number, symbol.history.bars)
    memory.entered[cursor.entered] = number
    cursor.entered += 1


@hot
def rewind(memory: Memory, symbol: Record, ts: int) -> None:
    """Takes a new symbol's clock back from wild first stamps, and with it all that waits for a time."""
    symbol.screen.ts = symbol.queue.now = symbol.bar.start_ts = ts
    symbol.threshold.ends_at = NEVER
    for number in range(min(symbol.history.bars, screen.FIRST_TICKS)):
        bar = history.numbered(symbol.history, memory.past, number)
        bar.ts = min(bar.ts, ts)
    for number in range(symbol.rule.books):
        book = symbol.books[number]
        for slot in barriers.slots_of(book, memory.slots)[: book.room.used]:
            if slot.outcome == barriers.OPEN and book.rule.horizon_ns:
                signal = memory.signals[slot.signal]
                signal.deadline = min(signal.deadline, ts + book.rule.horizon_ns)
