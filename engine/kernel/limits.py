"""The prices and times within which a symbol's next rows can change nothing but its bar and its quote."""

from firsttouch.engine.config.durations import ALWAYS, NEVER
from firsttouch.engine.kernel.records import SIGNALS, Arrays
from firsttouch.engine.operators import (
    adjustments,
    barriers,
    bars,
    clocks,
    fills,
    market,
    screen,
    sessions,
    tick_queue,
    waiting_events,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import Record, Records


@hot
def set_for(arrays: Arrays, symbol: Record, held: Records) -> None:
    """Sets the prices and the times within which the symbol's next rows can take the fast path."""
    limits = symbol.limits
    if symbol.candle.is_last and not symbol.quote.seen and symbol.membership.transient.market < 0:
        limits.until = limits.quotes_until = ALWAYS
        return
    limits.upper, limits.lower = screen.LARGEST, screen.SMALLEST
    for_any = min(
        symbol.session.interval_close, adjustments.next_ts(symbol.adjustments), clocks.FARTHEST_TIME
    )
    if symbol.session.params.schedule != sessions.NO_SCHEDULE:
        for_any = min(for_any, arrays.schedules[symbol.session.params.schedule].known_until)
    if symbol.passed.ts > symbol.clock.ts or symbol.quote.adjustment != symbol.adjustments.factor:
        for_any = ALWAYS
    for_ticks, for_quotes = fills.idle_until(symbol, arrays.signals)
    # An event waits for the first row after its own time.
    after_event = min(waiting_events.next_ts(symbol.waiting_events, arrays.signals), NEVER - 1) + 1
    limits.until = min(for_any, for_ticks, symbol.threshold.ends_at, after_event)
    limits.quotes_until = ALWAYS
    if symbol.clock.started and symbol.quote.seen:
        tracker = symbol.trackers[SIGNALS]
        slots = barriers.slots_of(tracker, arrays.slots)
        next_exit = fills.note_quotes_at_deadlines(symbol, tracker, slots, arrays.signals, ALWAYS)
        limits.quotes_until = min(for_any, for_quotes, next_exit, after_event)
    # A time bar's first tick decides where it ends.
    opens_time_bar = symbol.bar.params.style == bars.TIME and not symbol.bar.ticks
    if screen.checks_every_tick(symbol) or opens_time_bar or not symbol.threshold.seeded:
        limits.until = ALWAYS
    next_deadline = NEVER
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        upper, lower, until = barriers.nearest(
            tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals
        )
        limits.upper, limits.lower = min(limits.upper, upper), max(limits.lower, lower)
        next_deadline = min(next_deadline, until)
    limits.until = min(limits.until, next_deadline)
    if symbol.membership.transient.market >= 0:
        group, due = (
            arrays.markets[symbol.membership.transient.market],
            _due_ts(symbol, for_quotes, next_deadline),
        )
        limits.due = due if due <= tick_queue.earliest_ts(symbol.queue, held) else NEVER
        market.wake_for(group, arrays.symbols, symbol)
        in_interval = symbol.clock.ts >= market.starts_at(group)
        limits.until = min(limits.until, group.ends_at, group.transient.wakes_ts) if in_interval else ALWAYS


@compiled
def due_ts(symbol: Record, slots: Records, signals: Records) -> int:
    """The first time that would, with no tick, end a time bar, a session or a bet, or fill an order."""
    next_deadline = NEVER
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        next_deadline = min(
            next_deadline, barriers.nearest(tracker, barriers.slots_of(tracker, slots), signals)[2]
        )
    return _due_ts(symbol, fills.idle_until(symbol, signals)[1], next_deadline)


@hot
def _due_ts(symbol: Record, next_fill_at_quote: int, next_deadline: int) -> int:
    due = min(symbol.threshold.ends_at, symbol.session.ends_at, next_deadline)
    return (
        NEVER if not symbol.clock.started else int(min(due, next_fill_at_quote) if symbol.quote.seen else due)
    )
