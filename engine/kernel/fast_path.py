"""The fast path, for the many ticks that only join a bar, and quotes that only replace the last.

It steps the same operators as the full path in `loop`, and stops at any tick that might do more.
Indexes are unsigned, which spares each access numba's check for a negative one.
"""

import math

import numpy as np

from firsttouch.engine.config.durations import ALWAYS, NEVER
from firsttouch.engine.kernel.records import SIGNALS, SYMBOL, Arrays, Chunk
from firsttouch.engine.operators import (
    adjustments,
    barriers,
    bars,
    clocks,
    fills,
    market,
    own_columns,
    primaries,
    quotes,
    screen,
    sessions,
    tick_queue,
    waiting_events,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import copy_fields, local_copy, local_floats, prefetch
from firsttouch.engine.operators.record import Record, Records

_ONE, _BLOCK = np.uint64(1), 32
# With more symbols than the CPU's nearest cache holds, a record is loaded some ticks before its turn.
_SYMBOLS_IN_CACHE, _TICKS_AHEAD, _CACHE_LINE = 100, np.uint64(8), 64
_HOT_BYTES = sum(SYMBOL.dtype[name].itemsize for name in ("limits", "clock", "screen", "bar"))


@hot
def set_limits(arrays: Arrays, symbol: Record, held: Records) -> None:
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


@compiled
def run(symbols: Records, own_values: own_columns.Values, ticks: Chunk, start: int) -> int:
    """Takes ticks from `start` on, and returns the position of the first that needs the full path."""
    # Passing constants gives LLVM a copy of each loop to strip of what the commonest input does not need.
    if len(ticks.indexes) != 1 or ticks.indexes[0] < 0:
        if ticks.required_only:
            return _run_interleaved(symbols, own_values, ticks, start, required_only=True)
        return _run_interleaved(symbols, own_values, ticks, start, required_only=False)
    symbol = symbols[ticks.indexes[0]]
    if ticks.required_only and symbol.bar.params.style == bars.PLAIN:
        return _run_one_symbol(symbol, own_values, ticks, start, simplest=True)
    return _run_one_symbol(symbol, own_values, ticks, start, simplest=False)


@hot
def _run_interleaved(
    symbols: Records, own_values: own_columns.Values, ticks: Chunk, start: int, required_only: bool
) -> int:
    position, end = np.uint64(start), np.uint64(len(ticks.ts))
    while position < end:
        index = ticks.indexes[np.uint32(ticks.codes[position])]
        if index < 0:
            break
        one = symbols[np.uint32(index)]
        if len(ticks.indexes) > _SYMBOLS_IN_CACHE:
            soon = ticks.indexes[np.uint32(ticks.codes[min(position + _TICKS_AHEAD, end - _ONE)])]
            for offset in range(0, _HOT_BYTES, _CACHE_LINE):
                prefetch(symbols, soon, offset)
        _begin_if_empty(one.bar, one.screen, ticks, position)
        if not _take(one, one.limits, one.clock, one.screen, one.bar, ticks, position, required_only):
            break
        if not required_only:
            _use_own_columns(own_values, index, ticks, position)
        position += np.uint64(1)
    return int(np.int64(position))


@hot
def _run_one_symbol(
    symbol: Record, own_values: own_columns.Values, ticks: Chunk, start: int, simplest: bool
) -> int:
    """Works on copies, which stay in registers. `simplest` means no optional columns, and plain bars."""
    limits, clock = local_copy(symbol.limits), local_copy(symbol.clock)
    own_screen, bar = local_copy(symbol.screen), local_copy(symbol.bar)
    if simplest:
        bar.params.style = bars.PLAIN
    position, end = np.uint64(start), np.uint64(len(ticks.ts))
    if position < end:
        _begin_if_empty(bar, own_screen, ticks, position)
    if simplest:
        position = _take_blocks(limits, clock, own_screen, bar, ticks, position)
    while position < end:
        if not simplest:
            # Quotes can come before the bar's first tick.
            _begin_if_empty(bar, own_screen, ticks, position)
        if not _take(symbol, limits, clock, own_screen, bar, ticks, position, simplest):
            break
        if not simplest:
            _use_own_columns(own_values, ticks.indexes[0], ticks, position)
        position += np.uint64(1)
    copy_fields(clock, symbol.clock)
    copy_fields(own_screen, symbol.screen)
    copy_fields(bar, symbol.bar)
    return int(np.int64(position))


@hot
def _take_blocks(
    limits: Record, clock: Record, own_screen: Record, bar: Record, ticks: Chunk, position: np.uint64
) -> np.uint64:
    """First works out, for a block at once and with vector instructions, all that needs no running sum."""
    ts, price, size, terms = ticks.ts, ticks.price, ticks.size, local_floats(4, _BLOCK)
    while 0 < position <= len(ts) - _BLOCK:
        if ts[position - _ONE] != clock.ts or price[position - _ONE] != own_screen.price:
            break
        within = True
        for n in range(_BLOCK):
            at = position + np.uint64(n)
            within &= _is_within(limits, clock, ts[at - _ONE], ts[at], price[at], size[at])
            change = price[at] - price[at - _ONE]
            terms[0, n], terms[1, n], terms[2, n] = screen.move_of(change, abs(change))
            terms[3, n] = bars.weight_of(bar, price[at], size[at])
        if not within:
            break
        for n in range(_BLOCK):
            at, move = position + np.uint64(n), (terms[0, n], terms[1, n], terms[2, n])
            if not _join_bar(own_screen, bar, price[at], size[at], 0, move, terms[3, n]):
                clock.ts = ts[at - _ONE]
                return at
        position += np.uint64(_BLOCK)
        clock.ts = ts[position - _ONE]
    return position


@hot
def _use_own_columns(own_values: own_columns.Values, index: int, ticks: Chunk, position: np.uint64) -> None:
    if len(ticks.own_values) and ticks.kind[position] != tick_queue.QUOTE_ROW:
        own_columns.use(own_values, index, ticks.own_values, int(np.int64(position)))


@hot
def _begin_if_empty(bar: Record, own_screen: Record, ticks: Chunk, position: np.uint64) -> None:
    """Opens the bar with this row. If the row then does not join it, the tick that does opens it again."""
    if bar.ticks == 0:
        bars.begin(bar, own_screen.ticks_seen, ticks.ts[position], ticks.price[position])


@hot
def _take(
    symbol: Record,
    limits: Record,
    clock: Record,
    own_screen: Record,
    bar: Record,
    ticks: Chunk,
    position: np.uint64,
    required_only: bool,
) -> bool:
    """Adds the tick to its bar, or takes the quote, unless it might do more than that."""
    ts, price, size = ticks.ts[position], ticks.price[position], ticks.size[position]
    bid = ask = math.nan
    if not required_only and ticks.has_quotes:
        quote, bid, ask = symbol.quote, ticks.bid[position], ticks.ask[position]
        in_order = quotes.is_given(bid, ask) & (quote.ts <= ts) & (quote.seen > 0)
        if ticks.kind[position] != tick_queue.QUOTE_ROW:
            if ticks.kind[position] or (quotes.is_given(bid, ask) and not in_order):
                return False
        # A mid cannot open a bar here, since `_begin_if_empty` finds no price in its row.
        elif quote.params.mid_is_tick and in_order and bar.ticks:
            price, size = quotes.mid_with(quote, bid, ask), 1.0
        elif in_order & (quote.params.mid_is_tick == 0) & (clock.ts <= ts) & (ts < limits.quotes_until):
            quotes.update(quote, ts, bid, ask)
            quote.rows += 1
            return True
        else:
            return False

    if not _is_within(limits, clock, clock.ts, ts, price, size):
        return False
    side, change = 0 if required_only else ticks.side[position], price - own_screen.price
    move, weight = screen.move_of(change, abs(change)), bars.weight_of(bar, price, size)
    if not _join_bar(own_screen, bar, price, size, side, move, weight):
        return False
    clock.ts = ts
    if not required_only:
        primaries.set_external_side(symbol.primary, ticks.primary_side[position])
        if quotes.is_given(bid, ask):
            quotes.update(symbol.quote, ts, bid, ask)
    return True


@hot
def _is_within(limits: Record, clock: Record, previous_ts: int, ts: int, price: float, size: float) -> bool:
    """The tests that do not depend on the sums so far. & in place of `and` leaves LLVM free to order them."""
    # A stamp before the previous one makes a huge unsigned gap.
    is_routine_gap = np.uint64(ts) - np.uint64(previous_ts) <= np.uint64(clock.params.routine_gap)
    is_in_time = is_routine_gap & (ts < limits.until)
    return bool(is_in_time & (limits.lower < price) & (price < limits.upper) & screen.is_size(size))


@hot
def _join_bar(
    own_screen: Record, bar: Record, price: float, size: float, side: int, move: screen.Move, weight: float
) -> bool:
    """Adds a tick that is within the limits, unless it may be a spike or the bar's last."""
    direction = screen.direction(own_screen, move[0], side)
    measure = bars.measure_with(bar, weight, direction)
    if screen.is_far_off(own_screen, move[0]) | bars.reaches(measure) | (bar.ticks + 1 >= bar.review_at):
        return False
    bars.add(bar, price, size, direction, measure)
    screen.accept(own_screen, own_screen.ticks_seen, price, move)
    own_screen.ticks_seen += 1
    return True
