"""The loop: every tick of every symbol, in the order given, in compiled code.

It allocates nothing. When it needs Python it returns the reason, and the next call goes on from the cursor.
"""

from firsttouch.engine.kernel import fast_path, stages
from firsttouch.engine.kernel.records import Arrays, Chunk
from firsttouch.engine.operators import barriers, market, primaries, quotes, screen, tick_queue, volatility
from firsttouch.engine.operators.compiled import generated, hot, inlined
from firsttouch.engine.operators.record import Record
from firsttouch.engine.operators.tick_queue import NO_SEQ
from firsttouch.engine.ticks import COLUMNS

DONE, NEEDS_MEMORY, NEEDS_SYMBOL, NEEDS_DECISION = range(4)

_copy_columns = hot(
    generated("ticks, position, tick", [f"tick.{name} = ticks.{name}[position]" for name in COLUMNS])
)


@inlined
def run(arrays: Arrays, ticks: Chunk) -> int:
    cursor = arrays.cursor[0]
    while True:
        if cursor.symbol >= 0:
            need = _drain_queue(arrays, arrays.symbols[cursor.symbol])
            if need != DONE:
                return need
            cursor.symbol = -1
        if not cursor.skips_fast_path:
            cursor.position = fast_path.run(arrays.symbols, ticks, cursor.position)
        if cursor.position >= len(ticks.ts):
            return DONE
        if ticks.indexes[ticks.codes[cursor.position]] < 0:
            return NEEDS_SYMBOL
        if cursor.rejects == len(arrays.rejects):
            return NEEDS_MEMORY
        _admit(arrays, ticks)


@hot
def _admit(arrays: Arrays, ticks: Chunk) -> None:
    """Rejects the next row, or puts it in its symbol's queue."""
    cursor = arrays.cursor[0]
    position = cursor.position
    cursor.position += 1
    cursor.symbol, cursor.input_row = ticks.indexes[ticks.codes[position]], cursor.chunk_start + position
    symbol = arrays.symbols[cursor.symbol]

    tick = symbol.queue.ticks[symbol.queue.held]
    _copy_columns(ticks, position, tick)
    tick.transient.input_row = cursor.input_row
    if tick.kind == quotes.QUOTE_ROW and not quotes.make_mid_tick(symbol, tick):
        tick.seq, verdict = NO_SEQ, quotes.judge(symbol, tick)
        cursor.has_quote = verdict == screen.USE
        if verdict != screen.USE:
            _reject(arrays, symbol, tick, verdict)
        return

    tick.seq = symbol.screen.ticks_seen
    symbol.screen.ticks_seen += 1

    verdict = screen.judge_new(symbol, tick)
    if verdict == screen.USE and symbol.membership.transient.market >= 0:
        starts_at = market.starts_at(arrays.markets[symbol.membership.transient.market])
        if tick.ts + symbol.clock.params.max_lateness < starts_at:
            verdict = screen.BEHIND_GROUP
    if verdict == screen.USE:
        symbol.queue.held += 1
    else:
        _reject(arrays, symbol, tick, verdict)


@inlined
def _drain_queue(arrays: Arrays, symbol: Record) -> int:
    """Uses or rejects the ticks in the symbol's queue, as far as the screen can tell."""
    cursor, queue = arrays.cursor[0], symbol.queue
    while True:
        if cursor.candidate >= 0:
            stages.enter(arrays, symbol)
        if not _prepare_memory(arrays, symbol):
            return NEEDS_MEMORY
        if cursor.has_quote:
            # A quote does not wait behind held ticks.
            stages.use_quote(arrays, symbol, queue.ticks[queue.held])
            cursor.has_quote = False
            break
        verdict = screen.judge_oldest(symbol) if queue.held else screen.WAIT
        if verdict == screen.WAIT:
            break
        if verdict == screen.RESTART_CLOCK:
            _restart_clock(arrays, symbol)
            continue
        if verdict == screen.USE:
            stages.use_tick(arrays, symbol, queue.ticks[0])
        else:
            _reject(arrays, symbol, queue.ticks[0], verdict)
        tick_queue.drop_oldest(queue)
        if cursor.candidate >= 0 and symbol.params.asks_python:
            return NEEDS_DECISION

    symbol.transient.has_undecided_ticks = queue.held > 0 or tick_queue.first_tick_is_alone(symbol)
    cursor.has_undecided_ticks |= symbol.transient.has_undecided_ticks
    fast_path.set_limits(arrays, symbol)
    return DONE


@hot
def _restart_clock(arrays: Arrays, symbol: Record) -> None:
    """The first stamps were wrong. A lone first tick is rejected; more than that are moved back in time."""
    if tick_queue.first_tick_is_alone(symbol):
        _reject(arrays, symbol, symbol.queue.first, screen.FUTURE)
        symbol.clock.started, symbol.screen.price = False, 0.0
    else:
        stages.rewind(arrays, symbol, symbol.queue.ticks[0].ts)


@hot
def _reject(arrays: Arrays, symbol: Record, tick: Record, reason: int) -> None:
    cursor = arrays.cursor[0]
    out = arrays.rejects[cursor.rejects]
    cursor.rejects += 1
    out.symbol, out.input_row, out.reason = cursor.symbol, cursor.input_row, reason
    out.tick = tick
    if tick.seq == NO_SEQ:
        symbol.counts.rejected_quotes[reason] += 1
        return
    symbol.counts.rejected[reason] += 1
    # A bad price or size does not make the tick's primary_side wrong. A bad stamp leaves it with no time.
    if reason == screen.BAD_PRICE or reason == screen.BAD_SIZE or reason == screen.SPIKE:
        primaries.set_external_side(symbol.primary, tick.primary_side)


@hot
def _prepare_memory(arrays: Arrays, symbol: Record) -> bool:
    """Rebuilds full trackers, and says whether there is memory for all that one tick can bring."""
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
        and cursor.rejects < len(arrays.rejects)
        and cursor.updates + stages.most_updates(symbol) <= len(arrays.updates)
    )
