"""What becomes of a row as it comes in, by its kind: held for the screen, used, skipped or rejected."""

import math

from firsttouch.engine.config.durations import ALWAYS
from firsttouch.engine.kernel import given_events, stages
from firsttouch.engine.kernel.records import Arrays
from firsttouch.engine.operators import (
    adjustments,
    candles,
    clocks,
    fills,
    gaps,
    market,
    own_columns,
    primaries,
    quotes,
    screen,
    sessions,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import copy_fields
from firsttouch.engine.operators.record import Record, Records
from firsttouch.engine.operators.tick_queue import (
    ADJUSTMENT_ROW,
    BREAK_ROW,
    CANDLE_ROW,
    CLOCK_ROW,
    EVENT_ROW,
    NO_SEQ,
    QUOTE_ROW,
)

NOBODY = -1


@hot
def admit(arrays: Arrays, symbol: Record, held: Records, hours: Records) -> None:
    """Takes the cursor's row."""
    row = arrays.cursor[0].row
    row.seq = NO_SEQ
    if row.kind == CLOCK_ROW:
        _admit_clock_row(arrays, symbol, row)
        return
    if row.kind == EVENT_ROW:
        given_events.admit(arrays, symbol, row, hours)
        return
    if row.kind in (ADJUSTMENT_ROW, BREAK_ROW):
        verdict = _add_adjustment(symbol, row)
    else:
        verdict, schedule = screen.USE, symbol.session.params.schedule
        if schedule != sessions.NO_SCHEDULE and clocks.is_in_range(row.ts):
            if not sessions.is_known(arrays.schedules[schedule], row.ts):
                verdict = screen.BEYOND_CALENDAR
            elif not _is_in_session(symbol, hours, row):
                symbol.counts.outside_session += 1
                return
        if row.kind == QUOTE_ROW and not quotes.make_mid_tick(symbol, held, row):
            # A quote does not wait behind held ticks.
            if verdict == screen.USE:
                verdict = quotes.judge(symbol, row)
            if verdict == screen.USE:
                stages.use_quote(arrays, symbol, row)
        else:
            row.seq = symbol.screen.ticks_seen
            symbol.screen.ticks_seen += 1
            if verdict == screen.USE:
                verdict = _hold(arrays, symbol, held, hours, row)
    if verdict != screen.USE:
        reject(arrays, symbol, row, verdict)


@hot
def _is_in_session(symbol: Record, hours: Records, row: Record) -> bool:
    ts = row.ts
    if row.kind == CANDLE_ROW:
        is_late_daily_close = candles.is_late_daily_close(symbol, hours, row)
        symbol.candle.last_stamp = ts
        if is_late_daily_close:
            return True
        if candles.is_after_hours(hours, row):
            return False
        ts = candles.time_within(hours, row, ts)
    return sessions.admits(symbol, hours, ts, row.size)


@hot
def _hold(arrays: Arrays, symbol: Record, held: Records, hours: Records, tick: Record) -> int:
    """Puts a tick in the queue, or gives the reason not to."""
    if tick.kind == CANDLE_ROW and tick.ts < symbol.passed.ts <= tick.end:
        # Time was held back by a candle's length, and this candle is longer than those before.
        symbol.passed.ts = ALWAYS
    verdict, queue = screen.judge_new(symbol, tick), symbol.queue
    if verdict == screen.USE and symbol.membership.transient.market >= 0:
        group = arrays.markets[symbol.membership.transient.market]
        # A long candle opens well before the short ones that were complete just ahead of it.
        complete_ts = candles.complete_ts(tick)
        if not market.admits(group, arrays.symbols, complete_ts, symbol.clock.params.max_lateness):
            verdict = screen.BEHIND_GROUP
        elif symbol.clock.started and gaps.is_far_ahead(symbol, hours, symbol.clock.ts, tick.ts):
            symbol.passed.group_ts = min(tick.ts, market.latest_ts(group, arrays.symbols))
    if verdict == screen.USE:
        if queue.doubts_clock_row:
            _settle_doubt(arrays, symbol, candles.complete_ts(tick))
        copy_fields(tick, held[queue.held])
        own_columns.hold(arrays.own_values, arrays.cursor[0].symbol, queue.held)
        queue.held += 1
    return verdict


@compiled
def _admit_clock_row(arrays: Arrays, symbol: Record, row: Record) -> None:
    """Has time pass up to its stamp, less the lateness. One that is far ahead waits for the next row."""
    cursor, queue, believed = arrays.cursor[0], symbol.queue, ALWAYS
    if not symbol.clock.started:
        return
    if not clocks.is_in_range(row.ts):
        reject(arrays, symbol, row, screen.BAD_TIME)
        return
    if queue.doubts_clock_row and _settle_doubt(arrays, symbol, row.ts):
        believed = queue.clock_row.ts
    if clocks.doubts_clock_row(symbol, row.ts):
        # A seq of its own, by which its place is kept.
        seq = min(queue.clock_row.seq, NO_SEQ) - 1
        copy_fields(row, queue.clock_row)
        queue.clock_row.seq, queue.doubts_clock_row = seq, True
    else:
        believed = max(believed, row.ts)
        clocks.believe_clock_row(symbol, row.ts)
    if believed != ALWAYS:
        passing = cursor.passing
        passing.due, passing.is_implied = True, False
        passing.ts, passing.known_ts = believed - symbol.clock.params.max_lateness, believed


@compiled
def _settle_doubt(arrays: Arrays, symbol: Record, ts: int) -> bool:
    """Believes or rejects the clock row in doubt, by the next stamp."""
    row = symbol.queue.clock_row
    symbol.queue.doubts_clock_row = False
    if clocks.would_be_late(symbol.clock, ts, row.ts):
        reject(arrays, symbol, row, screen.FUTURE)
        return False
    clocks.believe_clock_row(symbol, row.ts)
    return True


@compiled
def _add_adjustment(symbol: Record, row: Record) -> int:
    if not clocks.is_in_range(row.ts):
        return screen.BAD_TIME
    is_break = row.kind == BREAK_ROW
    if not (is_break or adjustments.SMALLEST_RATIO <= row.ratio <= adjustments.LARGEST_RATIO):
        return screen.BAD_RATIO
    if symbol.clock.started and row.ts <= symbol.clock.ts:
        if row.ts == symbol.adjustments.last_ts:
            return screen.USE
        if not _is_late_by_wrong_stamp(symbol, row):
            return screen.LATE_ADJUSTMENT
    added = adjustments.add(symbol, row.ts, math.nan if is_break else row.ratio)
    return screen.USE if added else screen.TOO_MANY_ADJUSTMENTS


@compiled
def _is_late_by_wrong_stamp(symbol: Record, row: Record) -> bool:
    """Whether the clock passed an adjustment by a jump that later ticks, or the jump's own price, dispute."""
    jump, last = symbol.jump, symbol.screen
    if not (clocks.jump_is_in_doubt(symbol) and jump.by_tick and jump.from_ts < row.ts):
        return False
    if symbol.counts.breaks and symbol.adjustments.last_break.ts >= row.ts:
        return False
    is_unadjusted = adjustments.is_not_shown(row.ratio, last.price - last.change, last.price)
    return bool(jump.late_ticks > 0 or (last.seq == jump.seq > symbol.queue.first.seq and is_unadjusted))


@compiled
def reject(arrays: Arrays, symbol: Record, row: Record, reason: int) -> None:
    cursor = arrays.cursor[0]
    out = arrays.rejects[cursor.rejects]
    cursor.rejects += 1
    out.symbol, out.input_row, out.reason = cursor.symbol, cursor.input_row, reason
    out.signal, out.suspect.symbol = fills.NO_ROW, NOBODY
    copy_fields(row, out.row)
    if row.seq < 0:
        counts = symbol.counts.rejected_quotes if row.kind == QUOTE_ROW else symbol.counts.rejected_other
        counts[reason] += 1
        return
    symbol.counts.rejected[reason] += 1
    if reason == screen.LATE and clocks.disputes_jump(symbol, row.ts):
        symbol.jump.late_ticks += 1
        # If ticks have agreed with the jump, one that does not is more likely wrong itself.
        if symbol.jump.late_ticks > 1 or not clocks.jump_was_followed(symbol, row.ts):
            _name_suspect(out.suspect, arrays.symbols, cursor.symbol, row.ts)
    elif reason == screen.BEHIND_GROUP:
        group = arrays.markets[symbol.membership.transient.market]
        if group.late_ticks:
            _name_suspect(
                out.suspect, arrays.symbols, market.index_of(group, arrays.symbols, group.moved_by), row.ts
            )
    # A bad price or size does not make the tick's primary_side wrong. A bad stamp leaves it with no time.
    elif reason == screen.BAD_PRICE or reason == screen.BAD_SIZE or reason == screen.SPIKE:
        primaries.set_external_side(symbol.primary, row.primary_side)


@compiled
def _name_suspect(suspect: Record, symbols: Records, index: int, late_ts: int) -> None:
    symbol = symbols[index]
    suspect.symbol, suspect.seq, suspect.ts = index, symbol.screen.seq, symbol.clock.ts
    if clocks.jump_made_late(symbol, late_ts):
        suspect.seq, suspect.ts = symbol.jump.seq if symbol.jump.by_tick else NO_SEQ, symbol.jump.to_ts
