"""The fast path, for the many ticks that only join a bar, and quotes that only replace the last.

It steps the same operators as the full path in `loop`, and stops at any tick that might do more: one that is
outside the symbol's `limits`, may be a spike, or fills its bar.
Indexes are unsigned, which spares each access numba's check for a negative one.
"""

import math

import numpy as np

from firsttouch.engine.kernel.records import SYMBOL, Chunk
from firsttouch.engine.operators import (
    bars,
    own_columns,
    primaries,
    quotes,
    screen,
    tick_queue,
)
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import copy_fields, local_copy, local_floats, prefetch
from firsttouch.engine.operators.record import Floats, Record, Records

_ONE, _BLOCK = np.uint64(1), 32
# With more symbols than the CPU's nearest cache holds, a record is loaded some ticks before its turn.
_SYMBOLS_IN_CACHE, _TICKS_AHEAD, _CACHE_LINE = 100, np.uint64(8), 64
_HOT_BYTES = sum(SYMBOL.dtype[name].itemsize for name in ("limits", "clock", "screen", "bar"))


@compiled
def run(symbols: Records, own_values: own_columns.Values, ticks: Chunk, start: int) -> int:
    """Takes ticks from `start` on, and returns the position of the first that needs the full path."""
    code = ticks.codes[start]
    index = ticks.indexes[code]
    # Passing constants gives LLVM a copy of each loop to strip of what the commonest input does not need.
    if index >= 0 and (len(ticks.indexes) == 1 or _seems_one_symbol(ticks, start)):
        if ticks.required_only and symbols[index].bar.params.style == bars.PLAIN:
            start = _run_one_symbol(symbols[index], own_values, ticks, start, simplest=True)
        else:
            start = _run_one_symbol(symbols[index], own_values, ticks, start, simplest=False)
        if start == len(ticks.ts) or ticks.codes[start] == code:
            return start
    if ticks.required_only:
        return _run_interleaved(symbols, own_values, ticks, start, required_only=True)
    return _run_interleaved(symbols, own_values, ticks, start, required_only=False)


@hot
def _seems_one_symbol(ticks: Chunk, start: int) -> bool:
    """Whether a long run of one symbol starts here, as in a Kafka frame. A wrong guess only costs time."""
    if start + _BLOCK >= len(ticks.ts):
        return False
    is_same = True
    for ahead in range(4, _BLOCK + 1, 4):
        is_same &= ticks.codes[np.uint64(start + ahead)] == ticks.codes[np.uint64(start)]
    return is_same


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
        position += _ONE
    return int(np.int64(position))


@hot
def _run_one_symbol(
    symbol: Record, own_values: own_columns.Values, ticks: Chunk, start: int, simplest: bool
) -> int:
    """Stops also at another symbol's row. Works on copies, which stay in registers.

    `simplest` means no optional columns, and plain bars.
    """
    limits, clock = local_copy(symbol.limits), local_copy(symbol.clock)
    own_screen, bar = local_copy(symbol.screen), local_copy(symbol.bar)
    if simplest:
        bar.params.style = bars.PLAIN
    position, end = np.uint64(start), np.uint64(len(ticks.ts))
    code = ticks.codes[position]
    _begin_if_empty(bar, own_screen, ticks, position)
    while position < end and ticks.codes[position] == code:
        if not simplest:
            # Quotes can come before the bar's first tick.
            _begin_if_empty(bar, own_screen, ticks, position)
        if not _take(symbol, limits, clock, own_screen, bar, ticks, position, simplest):
            break
        if not simplest:
            _use_own_columns(own_values, ticks.indexes[code], ticks, position)
        position += _ONE
        # A block looks back at the row before it, so one row comes first. What blocks leave goes singly.
        if simplest and position == start + 1:
            position = _take_blocks(limits, clock, own_screen, bar, ticks, position)
    copy_fields(clock, symbol.clock)
    copy_fields(own_screen, symbol.screen)
    copy_fields(bar, symbol.bar)
    return int(np.int64(position))


@hot
def _take_blocks(
    limits: Record, clock: Record, own_screen: Record, bar: Record, ticks: Chunk, position: np.uint64
) -> np.uint64:
    """Goes on from a tick just taken, for as long as whole blocks of the next are within the limits."""
    # A column for each tick: the three numbers of its `screen.Move`, and its weight in the bar.
    ts, price, size, terms = ticks.ts, ticks.price, ticks.size, local_floats(4, _BLOCK)
    while position <= len(ts) - _BLOCK and _prepare_block(limits, clock, bar, ticks, position, terms):
        for n in range(_BLOCK):
            move, weight = (terms[0, n], terms[1, n], terms[2, n]), terms[3, n]
            if not _join_bar(own_screen, bar, price[position], size[position], 0, move, weight):
                return position
            clock.ts = ts[position]
            position += _ONE
    return position


@hot
def _prepare_block(
    limits: Record, clock: Record, bar: Record, ticks: Chunk, start: np.uint64, terms: Floats
) -> bool:
    """Puts each tick's move and weight in `terms`, and says whether all are the symbol's and within limits.

    None of this needs a running sum, so LLVM does it with vector instructions.
    """
    ts, price, size, within = ticks.ts, ticks.price, ticks.size, True
    for n in range(_BLOCK):
        row = start + np.uint64(n)
        within &= _is_within(limits, clock, ts[row - _ONE], ts[row], price[row], size[row])
        within &= ticks.codes[row] == ticks.codes[start - _ONE]
        change = price[row] - price[row - _ONE]
        terms[0, n], terms[1, n], terms[2, n] = screen.move_of(change, abs(change))
        terms[3, n] = bars.weight_of(bar, price[row], size[row])
    return within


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
