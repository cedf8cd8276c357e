"""Places each bet's entry and exit orders, and keeps the list of a symbol's bets that wait for a fill.

The list runs through the signals' own rows, in entry order, so it needs no memory of its own.
"""

import math

from firsttouch.engine.config.durations import ALWAYS, NEVER, parse_duration
from firsttouch.engine.config.settings import Fills
from firsttouch.engine.operators import barriers, heaps, orders, quotes
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import INT, Record, Records, RecordType, unstored
from firsttouch.engine.operators.signals import leaves_at_deadline

NO_ROW = -1
# In usual price changes.
FARTHEST_MARK = 10
# What waiting orders can fill at, beside quotes: nothing, the last tick, or whatever came last before a
# session's close or a break.
NO_TRADE, LAST_TICK, AT_CLOSE, AT_BREAK = range(4)

FILLS = RecordType(
    params=unstored(kind=INT, latency=INT),
    # The list's first and last row, and the number of its bets that the barriers have ended.
    transient=unstored(first=INT, last=INT, ended=INT),
)


def configure(fills: Record, settings: Fills) -> None:
    kind = orders.FILL_KINDS.index("quotes" if settings.kind == "auto" else settings.kind)
    fills["params"] = (kind, parse_duration(settings.latency))
    fills["transient"]["first"] = fills["transient"]["last"] = NO_ROW


@compiled
def _fills_at_quote(symbol: Record, ts: int) -> bool:
    return bool(symbol.fills.params.kind == orders.AT_QUOTES and quotes.is_usable(symbol, symbol.quote, ts))


@compiled
def quoted_spread(symbol: Record, ts: int) -> float:
    """As a share of the mid, or NaN if an order would not fill at the quote."""
    quote = symbol.quote
    is_known = quote.ts <= ts and _fills_at_quote(symbol, ts)
    return 2 * (quote.ask - quote.bid) / (quote.ask + quote.bid) if is_known else math.nan


@compiled
def mark_price(symbol: Record) -> float:
    """The mid, which does not bounce, unless it is far off the last tick; over its adjustment factor."""
    quote, screen = symbol.quote, symbol.screen
    mid = (quote.bid + quote.ask) / 2 * (symbol.adjustments.factor / quote.adjustment)
    is_near = abs(mid - screen.price) <= FARTHEST_MARK * screen.usual_move
    price = mid if is_near and _fills_at_quote(symbol, symbol.clock.ts) else screen.price
    return float(price / symbol.adjustments.factor)


@compiled
def place_entry(symbol: Record, signals: Records, row: int) -> None:
    signal = signals[row]
    # A tick that confirmed the signal cannot fill it. One that only showed that its time had come can.
    is_by_time = signal.event.is_given or symbol.candle.is_last
    after_seq = symbol.screen.seq if is_by_time else symbol.screen.ticks_seen - 1
    _set_times(symbol.fills, signal.entry_order, signal.signal_ts, after_seq)
    orders.release(signal.entry_order, symbol.fills.params.kind, signal.entry_price, signal.adjustment)
    if signal.entry_order.status != orders.FILLED:
        _insert(symbol.fills, signals, row, symbol.fills.transient.last)


@compiled
def place_exit(symbol: Record, signals: Records, row: int, at_deadline: bool, earlier_row: int) -> None:
    """`earlier_row` is that of an older bet in the list, to search on from, or NO_ROW."""
    signal, fills = signals[row], symbol.fills
    order = signal.exit_order
    if at_deadline:
        _set_times(fills, order, leaves_at_deadline(signal), signal.ending.exit_seq)
    else:
        leaves_ts = symbol.clock.known_ts
        if symbol.session.ends_at != NEVER:
            # With `flat_at_close` no exit leaves after the close, even if only a later row shows its barrier.
            leaves_ts = max(min(leaves_ts, symbol.session.close), signal.entry_order.leaves_ts)
        _set_times(fills, order, leaves_ts, symbol.screen.ticks_seen - 1)
        orders.forget_quote(order)
    order.status = orders.AWAITS_ENTRY
    fills.transient.ended += 1
    if signal.entry_order.status == orders.FILLED:
        _insert(fills, signals, row, earlier_row)


@compiled
def advance(symbol: Record, signal: Record, ts: int, offer: int, sign: float) -> None:
    """Shows a bet's orders that the time is `ts`, and what is on offer. `sign` is the last tick's."""
    entry, order = signal.entry_order, signal.exit_order
    _advance_order(symbol, entry, signal.side, ts, offer, sign)
    if order.status == orders.AWAITS_ENTRY and entry.status == orders.FILLED:
        # An exit never fills before its entry.
        order.after_seq = max(
            order.after_seq, entry.trade_seq if entry.kind == orders.AT_TRADES else entry.after_seq
        )
        if entry.filled_ts > order.arrives_ts:
            order.arrives_ts = entry.filled_ts
            orders.forget_quote(order)
        orders.release(
            order, symbol.fills.params.kind, signal.ending.exit_price, signal.ending.exit_adjustment
        )
    if not symbol.candle.is_last or offer > LAST_TICK:
        _advance_order(symbol, order, -signal.side, ts, offer, sign)
        return
    orders.see_time(order, -signal.side, symbol, ts)
    if entry.trade_seq > signal.ending.exit_seq:
        orders.see_price(order, symbol, entry.price, entry.adjustment)
    else:
        orders.see_price(order, symbol, signal.ending.exit_price, signal.ending.exit_adjustment)


@compiled
def _advance_order(symbol: Record, order: Record, direction: int, ts: int, offer: int, sign: float) -> None:
    if offer == AT_BREAK:
        if order.has_quote:
            orders.see_time(order, direction, symbol, ts)
        orders.fill_now(order, direction, symbol, symbol.quote, symbol.clock.ts)
        return
    if offer == AT_CLOSE:
        quote = symbol.closing_quote if symbol.quote.ts >= symbol.session.ends_at else symbol.quote
        if order.arrives_ts < ts:
            orders.see_time(order, direction, symbol, ts)
        orders.fill_now(order, direction, symbol, quote, ts)
        return
    orders.see_time(order, direction, symbol, ts)
    if offer == LAST_TICK and not symbol.candle.is_last:
        orders.see_trade(order, direction, symbol, sign)
    elif offer == LAST_TICK and symbol.screen.seq > order.after_seq and symbol.candle.end > order.arrives_ts:
        orders.see_price(order, symbol, symbol.candle.transient.open, symbol.adjustments.factor)


@compiled
def is_waiting(signal: Record) -> bool:
    exit_waits = signal.exit_order.status not in (orders.NOT_PLACED, orders.FILLED)
    return bool(exit_waits or signal.entry_order.status != orders.FILLED)


@compiled
def remove(fills: Record, signals: Records, row: int, previous_row: int) -> None:
    if previous_row == NO_ROW:
        fills.transient.first = signals[row].transient.next_waiting
    else:
        signals[previous_row].transient.next_waiting = signals[row].transient.next_waiting
    if fills.transient.last == row:
        fills.transient.last = previous_row


@compiled
def note_quotes_at_deadlines(
    symbol: Record, tracker: Record, slots: Records, signals: Records, ts: int
) -> int:
    """Before a quote stamped `ts` takes effect: notes the standing one for exits that arrived before it.

    An exit leaves at its deadline, but only the next tick ends its bet, and by then the quote has changed.
    Returns when the next such exit arrives.
    """
    while symbol.fills.params.kind == orders.AT_QUOTES and tracker.transient.heap_sizes[barriers.UNQUOTED]:
        slot = slots[slots[0].items[barriers.UNQUOTED]]
        if slot.outcome == barriers.OPEN:
            signal = signals[slot.signal]
            arrives_ts = leaves_at_deadline(signal) + symbol.fills.params.latency
            if arrives_ts >= ts:
                return int(arrives_ts)
            orders.note_quote(signal.exit_order, -signal.side, symbol, symbol.quote, arrives_ts)
        heaps.pop(tracker, slots, barriers.UNQUOTED)
    return NEVER


@compiled
def forget_quotes_from(symbol: Record, tracker: Record, slots: Records, signals: Records, ts: int) -> None:
    """A quote that goes back to `ts` is nearer to the exits that arrive from then on than what they noted."""
    for position in range(tracker.transient.used):
        signal = signals[slots[position].signal]
        if slots[position].outcome == barriers.OPEN and signal.exit_order.has_quote:
            leaves_ts = leaves_at_deadline(signal)
            if leaves_ts + symbol.fills.params.latency >= ts:
                orders.forget_quote(signal.exit_order)
                heaps.push(tracker, slots, barriers.UNQUOTED, leaves_ts, position)


@compiled
def idle_until(symbol: Record, signals: Records) -> tuple[int, int]:
    """The times before which a tick, and a quote, can fill none of the waiting orders."""
    for_ticks = for_quotes = NEVER
    row = symbol.fills.transient.first
    while row != NO_ROW and (symbol.quote.seen or for_ticks != ALWAYS):
        signal = signals[row]
        order = signal.exit_order if signal.entry_order.status == orders.FILLED else signal.entry_order
        for_ticks = min(for_ticks, order.arrives_ts if symbol.clock.ts > order.leaves_ts else ALWAYS)
        if order.status == orders.AWAITS_QUOTE:
            for_quotes = min(for_quotes, order.arrives_ts + 1)
        row = signal.transient.next_waiting
    return for_ticks, for_quotes


@compiled
def rewind(fills: Record, signal: Record, ts: int) -> None:
    """Takes the bet's orders back to `ts`, with a clock that a wrong stamp had moved."""
    for order in (signal.entry_order, signal.exit_order):
        order.leaves_ts, order.filled_ts = min(order.leaves_ts, ts), min(order.filled_ts, ts)
        order.arrives_ts = min(order.arrives_ts, ts + fills.params.latency)


@compiled
def _set_times(fills: Record, order: Record, leaves_ts: int, after_seq: int) -> None:
    order.leaves_ts, order.arrives_ts, order.after_seq = (
        leaves_ts,
        leaves_ts + fills.params.latency,
        after_seq,
    )


@compiled
def _insert(fills: Record, signals: Records, row: int, previous_row: int) -> None:
    following = (
        fills.transient.first if previous_row == NO_ROW else signals[previous_row].transient.next_waiting
    )
    while following != NO_ROW and signals[following].key < signals[row].key:
        previous_row, following = following, signals[following].transient.next_waiting
    signals[row].transient.next_waiting = following
    if previous_row == NO_ROW:
        fills.transient.first = row
    else:
        signals[previous_row].transient.next_waiting = row
    if following == NO_ROW:
        fills.transient.last = row
