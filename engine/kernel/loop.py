"""The fused loop: every tick of every symbol, in arrival order, in compiled code.

It allocates nothing. When it needs Python it returns what for, and the next call goes on from the cursor.
"""

from firsttouch.engine.kernel import fast_path as coasting
from firsttouch.engine.kernel import stages
from firsttouch.engine.kernel.records import Columns, Memory
from firsttouch.engine.operators import barriers, bars, market, primaries, screen, thresholds
from firsttouch.engine.operators.compiled import ALWAYS, Record, hot, inlined

DONE, NEEDS_ROOM, NEEDS_SYMBOL, NEEDS_DECISION = range(4)


@inlined
def run(memory: Memory, ticks: Columns) -> int:
    cursor = memory.cursor[0]
    while True:
        if cursor.symbol >= 0:
            need = _work_off(memory, memory.symbols[cursor.symbol])
            if need != DONE:
                return need
            cursor.symbol = -1
        cursor.position = coasting.coast(memory.symbols, ticks, cursor.position)
        if cursor.position >= len(ticks.ts):
            return DONE
        if ticks.indexes[ticks.codes[cursor.position]] < 0:
            return NEEDS_SYMBOL
        if cursor.rejects == len(memory.rejects):
            return NEEDS_ROOM
        _admit(memory, ticks)


@hot
def _admit(memory: Memory, ticks: Columns) -> None:
    """Rejects the next tick, or puts it in its symbol's queue."""
    cursor = memory.cursor[0]
    position = cursor.position
    cursor.position += 1
    cursor.symbol, cursor.row = ticks.indexes[ticks.codes[position]], cursor.first_row + position
    symbol = memory.symbols[cursor.symbol]

    tick = symbol.queue.ticks[symbol.screen.held]
    tick.room.row, tick.seq = cursor.row, symbol.screen.arrived
    tick.ts, tick.price, tick.size = ticks.ts[position], ticks.price[position], ticks.size[position]
    tick.side, tick.call = ticks.side[position], ticks.call[position]
    symbol.screen.arrived += 1

    verdict = screen.fault(symbol.screen, symbol.queue, tick)
    if verdict == screen.USE and symbol.membership.room.market >= 0:
        starts_at = market.starts_at(memory.markets[symbol.membership.room.market])
        if tick.ts + symbol.screen.rule.max_lateness < starts_at:
            verdict = screen.BEHIND_GROUP
    if verdict == screen.USE:
        symbol.screen.held += 1
    else:
        _reject(memory, symbol, tick, verdict)


@inlined
def _work_off(memory: Memory, symbol: Record) -> int:
    """Uses or rejects the ticks in the symbol's queue, as far as the screen can tell."""
    cursor, queue = memory.cursor[0], symbol.queue
    while True:
        if cursor.candidate >= 0:
            stages.enter(memory, symbol)
        if not _make_ready(memory, symbol):
            return NEEDS_ROOM
        verdict = screen.judge(symbol.screen, queue) if symbol.screen.held else screen.WAIT
        if verdict == screen.WAIT:
            break
        if verdict == screen.RESTART:
            _restart(memory, symbol)
            continue
        if verdict == screen.USE:
            _use(memory, symbol, queue.ticks[0])
        else:
            _reject(memory, symbol, queue.ticks[0], verdict)
        screen.release(symbol.screen, queue)
        if cursor.candidate >= 0 and (
            symbol.rule.own_features or symbol.primary.rule.kind >= primaries.ONLINE
        ):
            return NEEDS_DECISION

    symbol.room.unplaced = symbol.screen.held > 0 or _rests_on_first(symbol)
    cursor.unplaced |= symbol.room.unplaced
    _set_watch(memory, symbol)
    return DONE


@hot
def _restart(memory: Memory, symbol: Record) -> None:
    """A wild first tick is rejected after all, unless rows or other ticks already stand on it."""
    if _rests_on_first(symbol):
        _reject(memory, symbol, symbol.queue.first, screen.FUTURE)
        symbol.screen.price = 0.0
    else:
        stages.rewind(memory, symbol, symbol.queue.ticks[0].ts)


@hot
def _use(memory: Memory, symbol: Record, tick: Record) -> None:
    last, bar = symbol.screen, symbol.bar
    if not screen.has_started(last):
        symbol.queue.first = tick
        last.ts, last.price, symbol.queue.now = tick.ts, tick.price, tick.ts
        bars.clear(bar)
        thresholds.start(symbol.threshold, bar)
    elif symbol.membership.room.market >= 0:
        market.advance(memory.markets[symbol.membership.room.market], memory.symbols, max(tick.ts, last.ts))
    before, here = (last.seq, last.ts, last.price), (tick.seq, max(tick.ts, last.ts), tick.price)
    memory.cursor[0].now = screen.now(last, symbol.queue)

    # 1. A time bar ended at the tick before. Its event is judged before this tick changes anything.
    time_is_up = here[1] >= symbol.threshold.ends_at
    if time_is_up:
        stages.close_bar(memory, symbol)
        stages.resolve(memory, symbol, before, False, True, True)
        entry = here if symbol.books[0].rule.on_ticks else before
        _show_market(memory, symbol, entry[1])
        stages.detect(memory, symbol, entry)

    # 2. The tick joins its bar, and may fill it.
    _show_market(memory, symbol, here[1])
    if bar.ticks == 0:
        bars.begin(bar, *here)
    direction = screen.direction(last, tick.price, tick.side)
    bars.add(bar, tick.price, tick.size, direction, bars.advanced(bar, tick.price, tick.size, direction))
    screen.accept(last, tick.seq, here[1], tick.price, screen.counted_move(last, symbol.queue, tick.price))
    primaries.heed(symbol.primary, tick.call)
    thresholds.review(
        symbol.threshold, bar, here[1], here[1] - before[1], bars.weight_of(bar, tick.price, tick.size)
    )
    is_full = bar.rule.style != bars.TIME and bars.reaches((bar.flow, bar.counterflow, bar.threshold))
    if is_full:
        stages.close_bar(memory, symbol)

    # 3. Labels resolve before a new event is judged.
    stages.resolve(memory, symbol, before, True, is_full, is_full or time_is_up)
    if is_full:
        stages.detect(memory, symbol, here)


@hot
def _show_market(memory: Memory, symbol: Record, ts: int) -> None:
    if symbol.membership.room.market >= 0:
        market.catch_up(symbol.membership, memory.markets[symbol.membership.room.market], ts)


@hot
def _reject(memory: Memory, symbol: Record, tick: Record, reason: int) -> None:
    cursor = memory.cursor[0]
    out = memory.rejects[cursor.rejects]
    cursor.rejects += 1
    out.symbol, out.row, out.reason = cursor.symbol, cursor.row, reason
    out.tick = tick
    symbol.counts.rejected[reason] += 1
    # An outside call is none the worse for a bad print. With a bad stamp, nobody knows when it was made.
    if reason == screen.BAD_PRICE or reason == screen.BAD_SIZE or reason == screen.SPIKE:
        primaries.heed(symbol.primary, tick.call)


@hot
def _make_ready(memory: Memory, symbol: Record) -> bool:
    """Tidies the books, and says whether there is room for all that one tick can bring."""
    cursor, still_open = memory.cursor[0], 0
    for number in range(symbol.rule.books):
        book = symbol.books[number]
        if book.room.untidy:
            if 2 * book.room.open > book.room.capacity:
                return False
            barriers.tidy(book, barriers.slots_of(book, memory.slots), memory.signals)
        still_open += book.room.open
    return bool(
        symbol.history.bars - symbol.volatility.old_bars + 2 <= symbol.history.room.capacity
        and cursor.free >= symbol.rule.books
        and cursor.bars < len(memory.bars)
        and cursor.entered < len(memory.entered)
        and cursor.rejects < len(memory.rejects)
        and cursor.labels + still_open <= len(memory.labels)
    )


@hot
def _set_watch(memory: Memory, symbol: Record) -> None:
    """Sets the prices and the time within which the symbol's ticks can coast."""
    watch = symbol.watch.room
    watch.upper, watch.lower = screen.LARGEST, screen.SMALLEST
    watch.due = min(symbol.threshold.ends_at, screen.routine_until(symbol.screen))
    if not (symbol.bar.ticks and symbol.threshold.seeded):
        watch.due = ALWAYS
    for number in range(symbol.rule.books):
        book = symbol.books[number]
        upper, lower, due = barriers.nearest(book, barriers.slots_of(book, memory.slots), memory.signals)
        watch.upper, watch.lower, watch.due = (
            min(watch.upper, upper),
            max(watch.lower, lower),
            min(watch.due, due),
        )
    if symbol.membership.room.market >= 0:
        group = memory.markets[symbol.membership.room.market]
        watch.due = min(watch.due, group.ends_at) if symbol.screen.ts >= market.starts_at(group) else ALWAYS


@hot
def _rests_on_first(symbol: Record) -> bool:
    last = symbol.screen
    return bool(screen.has_started(last) and last.seq == symbol.queue.first.seq and symbol.history.bars == 0)
