"""The user's own events: each waits until its entry price is known, and then becomes a signal or a reject."""

import math

from firsttouch.engine.kernel import bets, records
from firsttouch.engine.kernel.records import Arrays
from firsttouch.engine.operators import (
    candles,
    clocks,
    gaps,
    market,
    own_columns,
    quotes,
    screen,
    sessions,
    tick_queue,
    waiting_events,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.operators.signals import NO_END


@hot
def admit(arrays: Arrays, symbol: Record, row: Record, hours: Records) -> None:
    """Gives the event a signal's row, which also holds its own columns."""
    cursor = arrays.cursor[0]
    taken = bets.take_row(cursor, arrays.free, arrays.signals, arrays.features)
    arrays.signals[taken].transient.input_row = cursor.input_row
    event = arrays.signals[taken].event
    event.is_given, event.ts, event.end = True, row.ts, row.end
    event.side, event.target = row.primary_side, row.target
    bets.add_update(cursor, arrays.updates, symbol, records.EVENT_CAME, taken)
    for position in range(symbol.params.plan_start, symbol.params.plan_stop):
        plan = arrays.feature_plans[position]
        if plan.number == records.OWN_COLUMN:
            value = arrays.own_values[cursor.symbol, own_columns.INCOMING, plan.window]
            arrays.features[taken, plan.column] = value if own_columns.is_known(value) else math.nan

    verdict = _judge(symbol, arrays.schedules, event)
    if verdict != screen.USE:
        bets.reject_event(cursor, arrays.rejects, symbol, taken, verdict)
        return
    waiting_events.add(symbol.waiting_events, arrays.signals, taken)
    if not cursor.awaits_tick and _finds_last_price(symbol, arrays.symbols, arrays.markets, hours, event.ts):
        cursor.events_due_ts = event.ts


@hot
def is_due(cursor: Record, symbol: Record, held: Records, ts: int) -> bool:
    """Whether an event at `ts` enters at the last used tick. If one is held, it is about to be used."""
    candle = symbol.candle
    if symbol.queue.held:
        if symbol.clock.started and candles.is_stamped_at_close(held[0]):
            return bool(ts <= symbol.clock.ts)
        return bool(ts < held[0].ts)
    if not symbol.clock.started:
        return False
    if not (candle.is_last and candle.has_duration):
        return bool(ts <= max(cursor.events_due_ts, symbol.passed.ts))
    # Where stamps are closes, no passing of time shows that the next candle does not hold the event.
    return bool(ts <= candles.last_moment(symbol) or (candle.longest > 0 and ts <= symbol.passed.ts))


@compiled
def precedes_quote(symbol: Record, held: Records, row: Record, ts: int) -> bool:
    """Whether an event at `ts` must start before this row replaces the quote at which its order may fill."""
    quote, candle = symbol.quote, symbol.candle
    if row.kind != tick_queue.QUOTE_ROW or not (symbol.clock.started and quote.seen):
        return False
    if candle.is_last and candle.has_duration:
        return False
    return bool(ts < min(row.ts, tick_queue.earliest_ts(symbol.queue, held), quote.ts + quotes.STALE_AFTER))


@hot
def start_next(arrays: Arrays, symbol: Record, hours: Records) -> None:
    """Makes the first waiting event the cursor's candidate, or rejects it."""
    cursor, clock = arrays.cursor[0], symbol.clock
    row = waiting_events.pop(symbol.waiting_events, arrays.signals)
    signal, verdict = arrays.signals[row], screen.BEFORE_FIRST_PRICE
    if clock.started:
        symbol.counts.events += 1
        ts = max(signal.event.ts, clocks.now(symbol))
        clock.known_ts = max(clock.known_ts, ts)
        bets.show_market(arrays, symbol, ts)
        signal.entry_seq, signal.entry_ts, signal.entry_price, signal.adjustment = bets.last_used(symbol)
        verdict = screen.NO_TIME_LEFT
        if not sessions.is_closing(symbol.session, clock.known_ts):
            verdict = bets.propose(arrays, symbol, hours, row, ts)
    if verdict != screen.USE:
        bets.reject_event(cursor, arrays.rejects, symbol, row, verdict)


@compiled
def _judge(symbol: Record, schedules: Records, event: Record) -> int:
    schedule = symbol.session.params.schedule
    if not symbol.cusum.params.events_are_given:
        return screen.UNEXPECTED_EVENT
    if not clocks.is_in_range(event.ts):
        return screen.BAD_TIME
    if schedule != sessions.NO_SCHEDULE and not sessions.is_known(schedules[schedule], event.ts):
        return screen.BEYOND_CALENDAR
    if not (math.isnan(event.target) or 0 < event.target < screen.LARGEST):
        return screen.BAD_TARGET
    if event.end != NO_END and not event.ts < event.end < clocks.FARTHEST_TIME:
        return screen.BAD_END
    if clocks.is_late(symbol, event.ts):
        return screen.LATE
    is_full = symbol.waiting_events.transient.count >= waiting_events.MOST_WAITING
    return screen.TOO_MANY_EVENTS if is_full else screen.USE


@compiled
def _finds_last_price(symbol: Record, symbols: Records, markets: Records, hours: Records, ts: int) -> bool:
    """Whether an event that has just come can take it that no earlier tick will follow."""
    if symbol.queue.held or not symbol.clock.started:
        return False
    latest = symbol.clock.ts
    if symbol.quote.seen and symbol.quote.ts <= ts:
        latest = max(latest, symbol.quote.ts)
    if symbol.membership.transient.market >= 0 and gaps.is_far_ahead(symbol, hours, latest, ts):
        latest = max(latest, market.latest_ts(markets[symbol.membership.transient.market], symbols))
    return not gaps.is_far_ahead(symbol, hours, latest, ts)
