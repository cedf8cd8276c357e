"""Screening: which ticks are used, which are rejected, and which must wait for the next ones to tell."""

import math

from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators import clocks
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import choose
from firsttouch.engine.operators.record import FLOAT, INT, Record, RecordType, unstored
from firsttouch.engine.operators.tick_queue import CONFIRMATIONS

REASONS = {
    "bad_price": "the price is missing, not above zero, or out of range",
    "bad_size": "the size is missing, negative, or out of range",
    "bad_time": "the time is missing or outside the years 1780 to 2159",
    "late": "older than its symbol's clock by more than ticks.max_lateness",
    "future": "more than 7 days ahead of the ticks around it",
    "spike": "far off the market, which returned at once",
    "behind_group": "older than its group's current interval: a group's ticks must be merged by time",
    "bad_quote": "a quote with neither a bid nor an ask",
}
# A verdict is a reason to reject, by its position in REASONS, or one of the three below.
BAD_PRICE, BAD_SIZE, BAD_TIME, LATE, FUTURE, SPIKE, BEHIND_GROUP, BAD_QUOTE = range(len(REASONS))
USE, WAIT, RESTART_CLOCK = -1, -2, -3

SPIKE_MULTIPLE = 10.0
# Where most moves are one tiny step, as in crypto, an ordinary sweep of the order book is many times that.
SMALLEST_SPIKE = 2e-4
FIRST_TICKS = 8
MOVES_TO_WARM_UP = 20
MOVE_WEIGHT = 0.02
# Far beyond any market, and near enough that no product or square overflows.
SMALLEST, LARGEST = 1e-30, 1e30

SCREEN = RecordType(
    params=unstored(spike_multiple=FLOAT),
    ticks_seen=INT,
    # The last tick used.
    seq=INT,
    price=FLOAT,
    # Of the price changes that were not zero: the last, and an EWMA of their sizes.
    change=FLOAT,
    usual_move=FLOAT,
)

# The first price changes, whose mean starts `usual_move`. The two largest are left out of it, since one bad
# print causes two large moves.
FIRST_MOVES = RecordType(count=INT, largest=FLOAT, second_largest=FLOAT, sum_of_others=FLOAT)


def configure(screen: Record, settings: Ticks) -> None:
    screen["params"]["spike_multiple"] = SPIKE_MULTIPLE if settings.spike_filter else math.inf


@compiled
def checks_every_tick(symbol: Record) -> bool:
    """Whether ticks need the full screen, whatever `is_routine` says."""
    return bool(symbol.queue.held or _is_warming_up(symbol))


@hot
def is_routine(screen: Record, price: float, size: float) -> bool:
    """For a tick whose price is in range and whose stamp is in order: whether it passes at once."""
    return bool((size >= 0) & (size <= LARGEST) & (not _is_far_off(screen, price)))


@hot
def direction(screen: Record, price: float, side: int) -> float:
    """A number with the tick's sign: its side if known, else the last price change, this one included."""
    return float(choose(side != 0, float(side), _change(screen, price)))


@hot
def accept(screen: Record, seq: int, price: float, move: float) -> None:
    keep = choose(abs(price - screen.price) > 0, 1 - MOVE_WEIGHT, 1.0)
    screen.usual_move = screen.usual_move * keep + MOVE_WEIGHT * move
    screen.seq, screen.price, screen.change = seq, price, _change(screen, price)


@compiled
def counted_move(symbol: Record, price: float) -> float:
    """The move to `accept` a tick with. It is capped, so that a gap cannot widen the filter."""
    screen, moves = symbol.screen, symbol.first_moves
    move = float(abs(price - screen.price))
    if move == 0 or not _is_warming_up(symbol):
        return float(screen.params.spike_multiple * screen.usual_move) if _is_far_off(screen, price) else move
    moves.count += 1
    moves.sum_of_others += min(move, moves.second_largest)
    moves.second_largest = max(moves.second_largest, min(move, moves.largest))
    moves.largest = max(moves.largest, move)
    screen.usual_move = moves.sum_of_others / (MOVES_TO_WARM_UP - 2)
    return float(screen.usual_move)


@compiled
def judge_new(symbol: Record, tick: Record) -> int:
    """The reason to reject a tick as it comes in, or USE to put it in the queue."""
    if not SMALLEST <= tick.price <= LARGEST:
        return BAD_PRICE
    if not 0 <= tick.size <= LARGEST:
        return BAD_SIZE
    if not clocks.is_in_range(tick.ts):
        return BAD_TIME
    if clocks.is_late(symbol.clock, tick.ts) and not _disputes_first_stamps(symbol, tick):
        return LATE
    return USE


@compiled
def judge_oldest(symbol: Record) -> int:
    """The verdict on the oldest held tick. RESTART_CLOCK means that the first stamps proved wrong."""
    screen, clock, queue = symbol.screen, symbol.clock, symbol.queue
    tick = queue.ticks[0]
    if not clock.started:
        return USE
    late = clocks.is_late(clock, tick.ts)
    if late and not _disputes_first_stamps(symbol, tick):
        return LATE
    far_ahead = clocks.is_far_ahead(clock, tick.ts)
    far_off = _is_far_off(screen, tick.price) and not _is_warming_up(symbol)
    far_off = far_off and abs(tick.price - screen.price) > SMALLEST_SPIKE * screen.price
    if not (late or far_ahead or far_off):
        return USE
    for position in range(1, queue.held):
        later = queue.ticks[position]
        if late and not _disputes_first_stamps(symbol, later):
            return LATE
        if far_ahead and clocks.would_be_late(clock, later.ts, tick.ts):
            return FUTURE
        if far_off and abs(later.price - screen.price) < abs(later.price - tick.price):
            return SPIKE
    if queue.held <= CONFIRMATIONS:
        return WAIT
    return RESTART_CLOCK if late else USE


@hot
def _change(screen: Record, price: float) -> float:
    return float(choose(abs(price - screen.price) > 0, price - screen.price, screen.change))


@compiled
def _is_warming_up(symbol: Record) -> bool:
    return bool(symbol.first_moves.count < MOVES_TO_WARM_UP)


@hot
def _is_far_off(screen: Record, price: float) -> bool:
    return bool(abs(price - screen.price) > screen.params.spike_multiple * screen.usual_move)


@compiled
def _disputes_first_stamps(symbol: Record, tick: Record) -> bool:
    """A symbol's first stamps had no clock to be checked by, so a tick from long before them may be right."""
    is_new = symbol.screen.seq - symbol.queue.first.seq < FIRST_TICKS
    return bool(is_new and clocks.is_far_behind(symbol.clock, tick.ts))
