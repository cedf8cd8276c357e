"""The loop: every row of every symbol, in the order given, in compiled code.

It allocates nothing. When it needs Python it returns the reason, and the next call goes on from the cursor.
"""

from firsttouch.engine.config.durations import ALWAYS, NEVER
from firsttouch.engine.kernel import admission, bets, fast_path, given_events, limits, stages
from firsttouch.engine.kernel.records import CHUNK_COLUMNS, EVERY_SYMBOL, Arrays, Chunk
from firsttouch.engine.operators import (
    barriers,
    candles,
    clocks,
    market,
    own_columns,
    screen,
    sessions,
    tick_queue,
    volatility,
    waiting_events,
)
from firsttouch.engine.operators.compiled import compiled, generated, hot, inlined
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.ticks import AWAITS_TICK, NUMERIC_COLUMNS

DONE, NEEDS_MEMORY, NEEDS_SYMBOL, NEEDS_SCHEDULE, NEEDS_DECISION = range(5)
# Steps beside the screen's verdicts.
_ADMIT, _PASS_TIME, _START_EVENT = range(screen.REWIND - 3, screen.REWIND)

# An absent column holds one value throughout. It is read at position 0, which stays in the CPU's cache.
_VALUES = {
    name: f"ticks.{name}[position * (ticks.column_bits >> {bit} & 1)]"
    for bit, name in enumerate(CHUNK_COLUMNS)
}
_read_columns = hot(
    generated(
        "ticks, position, cursor",
        [
            *(f"cursor.row.{name} = {_VALUES[name]}" for name in NUMERIC_COLUMNS),
            f"cursor.awaits_tick = {_VALUES[AWAITS_TICK]}",
            f"return {_VALUES['codes']}",
        ],
    )
)
"""Copies a row's columns into the cursor, and gives its symbol's code."""


@inlined
def run(arrays: Arrays, ticks: Chunk) -> int:
    cursor = arrays.cursor[0]
    while True:
        if cursor.symbol >= 0:
            need = _finish_symbol(arrays, arrays.symbols[cursor.symbol])
            if need != DONE:
                return need
            cursor.symbol = -1
        if cursor.visit.next < cursor.visit.stop:
            _visit_next_member(cursor, arrays.symbols, arrays.markets)
            continue
        if cursor.unreached:
            cursor.symbol, cursor.has_row = arrays.by_name[cursor.symbols - cursor.unreached], True
            cursor.unreached -= 1
            continue
        # Only trades and quotes can take it, and the call alone costs as much as several of them.
        may_be_fast = cursor.position < len(ticks.ts) and (
            ticks.required_only or ticks.kind[cursor.position] <= tick_queue.QUOTE_ROW
        )
        if may_be_fast and not cursor.skips_fast_path:
            cursor.position = fast_path.run(arrays.symbols, arrays.own_values, ticks, cursor.position)
        if cursor.position >= len(ticks.ts):
            return DONE
        need = _read_row(arrays, ticks)
        if need != DONE:
            return need


@hot
def _read_row(arrays: Arrays, ticks: Chunk) -> int:
    """Puts the next row in the cursor, for its symbol or for every symbol."""
    cursor = arrays.cursor[0]
    row = cursor.row
    index = ticks.indexes[_read_columns(ticks, cursor.position, cursor)]
    if index == EVERY_SYMBOL:
        if len(arrays.by_name) < cursor.symbols:
            return NEEDS_SYMBOL
        cursor.unreached = cursor.symbols
    elif index < 0:
        return NEEDS_SYMBOL
    elif _lacks_schedule(arrays.symbols[index], arrays.schedules, row):
        return NEEDS_SCHEDULE
    else:
        cursor.symbol, cursor.has_row = index, True
        own_columns.read(arrays.own_values, index, ticks.own_values, cursor.position)
    cursor.input_row = row.transient.input_row = cursor.chunk_start + cursor.position
    cursor.position += 1
    return DONE


@hot
def _lacks_schedule(symbol: Record, schedules: Records, row: Record) -> bool:
    needs_none = row.kind in (tick_queue.CLOCK_ROW, tick_queue.ADJUSTMENT_ROW, tick_queue.BREAK_ROW)
    if symbol.session.params.schedule == sessions.NO_SCHEDULE or needs_none:
        return False
    schedule = schedules[symbol.session.params.schedule]
    return sessions.is_known(schedule, row.ts) and not schedule.covers_from <= row.ts < schedule.covers_until


@compiled
def _visit_next_member(cursor: Record, symbols: Records, markets: Records) -> None:
    """Turns to the group's next member, if the tick in hand lets something of that member end."""
    visit, passing = cursor.visit, cursor.passing
    index = market.index_of(markets[visit.market], symbols, visit.next)
    visit.next += 1
    member = symbols[index]
    ts = visit.ts - member.clock.params.max_lateness
    if member.limits.due > ts or index == visit.source:
        market.wake_for(markets[visit.market], symbols, member)
    else:
        cursor.symbol = index
        passing.due, passing.is_implied, passing.ts, passing.known_ts = True, True, ts, visit.known_ts


@inlined
def _finish_symbol(arrays: Arrays, symbol: Record) -> int:
    """Takes the cursor's row, and then the symbol's held ticks and waiting events, as far as can be told."""
    cursor, queue = arrays.cursor[0], symbol.queue
    held, hours = arrays.held[cursor.symbol], sessions.hours_of(symbol, arrays.schedules, arrays.intervals)
    while True:
        if cursor.candidate >= 0:
            bets.enter(arrays, symbol, hours)
        if not _prepare_memory(arrays, symbol):
            return NEEDS_MEMORY
        step = _next_step(arrays, symbol, held, hours)
        if step == _ADMIT:
            cursor.has_row, cursor.events_due_ts = False, ALWAYS
            admission.admit(arrays, symbol, held, hours)
            continue
        if step == screen.WAIT:
            break
        if step == screen.USE or step == _PASS_TIME:
            stages.advance(arrays, symbol, held, hours, step == screen.USE)
        elif step == _START_EVENT:
            given_events.start_next(arrays, symbol, hours)
        elif step == screen.REWIND:
            _rewind(arrays, symbol, held[0].ts, hours)
        else:
            admission.reject(arrays, symbol, held[0], step)
            next_event_ts = waiting_events.next_ts(symbol.waiting_events, arrays.signals)
            if step == screen.SPIKE and held[0].ts <= next_event_ts < NEVER:
                # Only now is it known at which price the events behind it enter.
                clocks.know_newest(symbol, held, hours)
        if step >= screen.USE:
            tick_queue.drop_oldest(queue, held)
            if queue.held:
                own_columns.drop_oldest(arrays.own_values, cursor.symbol, queue.held)
        if cursor.candidate >= 0 and symbol.params.asks_python:
            return NEEDS_DECISION

    undecided = queue.held > 0 or queue.doubts_clock_row > 0 or tick_queue.first_tick_is_alone(symbol)
    symbol.transient.has_undecided_rows = undecided
    cursor.has_undecided_rows |= undecided
    cursor.events_due_ts = ALWAYS
    limits.set_for(arrays, symbol, held)
    return DONE


@hot
def _next_step(arrays: Arrays, symbol: Record, held: Records, hours: Records) -> int:
    """The screen's verdict on the oldest held tick, unless a row, an event or time comes before it."""
    cursor, passing, candle = arrays.cursor[0], arrays.cursor[0].passing, symbol.candle
    slots, signals = arrays.slots, arrays.signals
    event_ts = waiting_events.next_ts(symbol.waiting_events, signals)
    if cursor.has_row:
        if event_ts == NEVER or not given_events.precedes_quote(symbol, held, cursor.row, event_ts):
            return _ADMIT
        return _step_to_event(passing, symbol, held, slots, signals, event_ts)
    if passing.due:
        passing.due = False
        # A candle comes only at its end, so those stamped within a candle's length may still come.
        passing.ts -= candle.longest if candle.is_last else 0
        if _may_pass_time(passing, symbol, held, slots, signals):
            return _PASS_TIME
    verdict = screen.judge_oldest(symbol, held, hours) if symbol.queue.held else screen.WAIT
    if symbol.queue.held and verdict != screen.USE:
        return verdict
    if event_ts != NEVER and given_events.is_due(cursor, symbol, held, event_ts):
        return _step_to_event(passing, symbol, held, slots, signals, event_ts)
    ends_at = symbol.threshold.ends_at
    if verdict == screen.USE and ends_at != NEVER and candles.has_duration(held[0]):
        # A time bar that lacks its last candle ends before the next one, whose open is then its fill.
        start = held[0].ts - int(candles.is_stamped_at_close(held[0]))
        passing.ts = min(start, ends_at + sessions.AUCTION_WINDOW * int(len(hours) > 0))
        passing.is_implied, passing.known_ts = True, ends_at
        if start >= ends_at and _may_pass_time(passing, symbol, held, slots, signals):
            return _PASS_TIME
    return verdict


@compiled
def _step_to_event(
    passing: Record, symbol: Record, held: Records, slots: Records, signals: Records, ts: int
) -> int:
    """Whatever time alone ends before the event, ends first."""
    passing.is_implied, passing.ts, passing.known_ts = True, ts, ts
    is_in_candle = symbol.candle.is_last > 0 and ts <= candles.last_moment(symbol)
    return (
        _PASS_TIME
        if not is_in_candle and _may_pass_time(passing, symbol, held, slots, signals)
        else _START_EVENT
    )


@compiled
def _may_pass_time(passing: Record, symbol: Record, held: Records, slots: Records, signals: Records) -> bool:
    """Time never passes a held tick. Time that is only implied passes only when that ends something."""
    passing.ts = min(passing.ts, tick_queue.earliest_ts(symbol.queue, held))
    if not symbol.clock.started or passing.ts <= clocks.now(symbol):
        return False
    return not passing.is_implied or limits.due_ts(symbol, slots, signals) <= passing.ts


@compiled
def _rewind(arrays: Arrays, symbol: Record, ts: int, hours: Records) -> None:
    """A stamp was wrong. If it is a first tick's that nothing rests on, that tick is rejected after all."""
    if symbol.membership.transient.market >= 0:
        market.forget_passed_time(arrays.markets[symbol.membership.transient.market], arrays.symbols)
    if tick_queue.first_tick_is_alone(symbol):
        admission.reject(arrays, symbol, symbol.queue.first, screen.FUTURE)
        symbol.clock.started, symbol.screen.price, symbol.jump.late_ticks = False, 0.0, 0
        symbol.session.ends_at, symbol.candle.is_last = NEVER, False
    else:
        stages.rewind(arrays, symbol, clocks.time_to_rewind_to(symbol, ts), hours)


@hot
def _prepare_memory(arrays: Arrays, symbol: Record) -> bool:
    """Rebuilds full trackers, and says whether there is memory for all that one row can bring."""
    cursor = arrays.cursor[0]
    for number in range(symbol.params.trackers):
        tracker = symbol.trackers[number]
        if barriers.needs_more_slots(tracker):
            return False
        if tracker.transient.needs_rebuild:
            barriers.rebuild(tracker, barriers.slots_of(tracker, arrays.slots), arrays.signals)
    return bool(
        not volatility.outgrows_history(symbol)
        and cursor.free >= symbol.params.trackers
        and cursor.bars < len(arrays.bars)
        and cursor.rejects + 2 <= len(arrays.rejects)
        and cursor.updates + bets.most_updates(symbol) <= len(arrays.updates)
    )
