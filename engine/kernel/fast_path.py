"""The inner loop, for the many ticks that do nothing but join a bar.

It steps the same operators as the full path in `loop`, and hands over any tick that might do more.
Indexes are unsigned, which spares each access numba's check for a negative one.
"""

import numpy as np

from firsttouch.engine.kernel.records import Columns
from firsttouch.engine.operators import bars, primaries, screen
from firsttouch.engine.operators.compiled import Record, Records, compiled, hot
from firsttouch.engine.operators.intrinsics import copy_back, local_copy


@compiled
def coast(symbols: Records, ticks: Columns, start: int) -> int:
    """Absorbs ticks from `start` on, and returns the position of the first that needs the full path."""
    # Each constant gives LLVM a copy of a loop to strip of what the commonest input does not need.
    if len(ticks.indexes) != 1 or ticks.indexes[0] < 0:
        return (
            _interleaved(symbols, ticks, start, True)
            if ticks.bare
            else _interleaved(symbols, ticks, start, False)
        )
    symbol = symbols[ticks.indexes[0]]
    if ticks.bare and symbol.bar.rule.style == bars.PLAIN:
        return _alone(symbol, ticks, start, True)
    return _alone(symbol, ticks, start, False)


@hot
def _interleaved(symbols: Records, ticks: Columns, start: int, bare: bool) -> int:
    position, end = np.uint64(start), np.uint64(len(ticks.ts))
    while position < end:
        index = ticks.indexes[np.uint32(ticks.codes[position])]
        if index < 0:
            break
        symbol = symbols[np.uint32(index)]
        if not _absorbs(symbol.watch.room, symbol.screen, symbol.bar, symbol.primary, ticks, position, bare):
            break
        position += np.uint64(1)
    return int(np.int64(position))


@hot
def _alone(symbol: Record, ticks: Columns, start: int, bare_and_plain: bool) -> int:
    """Works on copies, or each tick would wait for the last one's sums to come back from memory."""
    watch, last, bar = local_copy(symbol.watch), local_copy(symbol.screen), local_copy(symbol.bar)
    if bare_and_plain:
        bar.rule.style = bars.PLAIN
    position, end = np.uint64(start), np.uint64(len(ticks.ts))
    while position < end and _absorbs(watch.room, last, bar, symbol.primary, ticks, position, bare_and_plain):
        position += np.uint64(1)
    copy_back(last, symbol.screen)
    copy_back(bar, symbol.bar)
    return int(np.int64(position))


@hot
def _absorbs(
    watch: Record, last: Record, bar: Record, primary: Record, ticks: Columns, position: np.uint64, bare: bool
) -> bool:
    ts, price, size = ticks.ts[position], ticks.price[position], ticks.size[position]
    direction = screen.direction(last, price, 0 if bare else ticks.side[position])
    measure = bars.advanced(bar, price, size, direction)
    # & in place of `and` leaves LLVM free to order the tests.
    watched = (
        (watch.lower < price) & (price < watch.upper) & (ts < watch.due) & (bar.ticks + 1 < bar.review_at)
    )
    if not (watched & screen.is_routine(last, ts, price, size) & (not bars.reaches(measure))):
        return False
    bars.add(bar, price, size, direction, measure)
    screen.accept(last, last.arrived, ts, price, abs(price - last.price))
    last.arrived += 1
    if not bare:
        primaries.heed(primary, ticks.call[position])
    return True
