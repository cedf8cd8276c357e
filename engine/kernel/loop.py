"""The loop: every row of every symbol, in the order given, in compiled code.

It allocates nothing. When it needs Python it returns the reason, and the next call goes on from the cursor.
"""

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.kernel import admission, bets, fast_path, stages
from firsttouch.engine.kernel.records import EVERY_SYMBOL, Arrays, Chunk
from firsttouch.engine.operators import barriers, clocks, market, screen, sessions, tick_queue, volatility
from firsttouch.engine.operators.compiled import compiled, generated, hot, inlined
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.ticks import NUMERIC_COLUMNS

DONE, NEEDS_MEMORY, NEEDS_SYMBOL, NEEDS_SCHEDULE, NEEDS_DECISION = range(5)

_copy_columns = hot(
    generated("ticks, position, row", [f"row.{name} = ticks.{name}[position]" for name in NUMERIC_COLUMNS])
)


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
        if not cursor.skips_fast_path:
            cursor.position = fast_path.run(arrays.symbols, ticks, cursor.position)
        if cursor.position >= len(ticks.ts):
            return DONE
        need = _read_row(arrays, ticks)
        if need != DONE:
            return need


@hot
def _read_row(arrays: Arrays, ticks: Chunk) -> int:
    """Puts the next row in the cursor, for its symbol or for every symbol."""
    cursor = arrays.cursor[0]
    index, row = ticks.indexes[ticks.codes[cursor.position]], cursor.row
    _copy_columns(ticks, cursor.position, row)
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
    cursor.input_row = row.transient.input_row = cursor.chunk_start + cursor.position
    cursor.position += 1
    return DONE


@hot
def _lacks_schedule(symbol: Record, schedules: Records, row: Record) -> bool:
    if symbol.session.params.schedule == sessions.NO_SCHEDULE or row.kind > tick_queue.QUOTE_ROW:
        return False
    schedule = schedules[symbol.session.params.schedule]
    return sessions.is_known(schedule, row.ts) and not schedule.covers_from <= row.ts < schedule.covers_until


@compiled
def _visit_next_member(cursor: Record, symbols: Records, markets: Records) -> None:
    """Turns to the group's next member, if the tick in hand lets something of that member end."""
    visit, passing = cursor.visit, cursor.passing
    visit.next += 1
    member = symbols[visit.next - 1]
    ts = visit.ts - member.clock.params.max_lateness
    if member.limits.due > ts or visit.next - 1 == visit.source:
        market.wake_for(markets[visit.market], symbols, member)
    else:
        cursor.symbol = visit.next - 1
        passing.due, passing.by_group, passing.ts, passing.known_ts = True, True, ts, visit.known_ts


@inlined
def _finish_symbol(arrays: Arrays, symbol: Record) -> int:
    """Takes the cursor's row, and uses or rejects the symbol's held ticks as far as the screen can tell."""
    cursor, queue = arrays.cursor[0], symbol.queue
    held, hours = arrays.held[cursor.symbol], sessions.hours_of(symbol, arrays.schedules, arrays.intervals)
    while True:
        if cursor.candidate >= 0:
            bets.enter(arrays, symbol, hours)
        if not _prepare_memory(arrays, symbol):
            return NEEDS_MEMORY
        if cursor.has_row:
            cursor.has_row = False
            admission.admit(arrays, symbol, held, hours)
            continue
        if cursor.passing.due:
            cursor.passing.due, is_tick = False, False
            if not _may_pass_time(arrays, symbol, held):
                continue
        else:
            verdict = screen.judge_oldest(symbol, held, hours) if queue.held else screen.WAIT
            if verdict == screen.WAIT:
                break
            if verdict == screen.REWIND:
                _rewind(arrays, symbol, held[0].ts, hours)
                continue
            if verdict != screen.USE:
                admission.reject(arrays, symbol, held[0], verdict)
                tick_queue.drop_oldest(queue, held)
                continue
            is_tick = True
        stages.advance(arrays, symbol, held, hours, is_tick)
        if is_tick:
            tick_queue.drop_oldest(queue, held)
        if cursor.candidate >= 0 and symbol.params.asks_python:
            return NEEDS_DECISION

    undecided = queue.held > 0 or queue.doubts_clock_row > 0 or tick_queue.first_tick_is_alone(symbol)
    symbol.transient.has_undecided_rows = undecided
    cursor.has_undecided_rows |= undecided
    fast_path.set_limits(arrays, symbol, held)
    return DONE


@hot
def _may_pass_time(arrays: Arrays, symbol: Record, held: Records) -> bool:
    """Time never passes a held tick. A group moves it only when that ends something."""
    passing = arrays.cursor[0].passing
    passing.ts = min(passing.ts, tick_queue.earliest_ts(symbol.queue, held))
    if not symbol.clock.started or passing.ts <= clocks.now(symbol):
        return False
    return not passing.by_group or fast_path.due_ts(symbol, arrays.slots, arrays.signals) <= passing.ts


@compiled
def _rewind(arrays: Arrays, symbol: Record, ts: int, hours: Records) -> None:
    """A stamp was wrong. If it is a first tick's that nothing rests on, that tick is rejected after all."""
    if symbol.membership.transient.market >= 0:
        market.forget_passed_time(arrays.markets[symbol.membership.transient.market], arrays.symbols)
    if tick_queue.first_tick_is_alone(symbol):
        admission.reject(arrays, symbol, symbol.queue.first, screen.FUTURE)
        symbol.clock.started, symbol.screen.price, symbol.jump.late_ticks = False, 0.0, 0
        symbol.session.ends_at = NEVER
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
