"""Screening: which ticks are used, which are rejected, and which must wait for the next ones to tell."""

import math

from firsttouch.engine.config.durations import DAY, parse_duration
from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators.compiled import ALWAYS, FLOAT, INT, Record, compiled, hot, record
from firsttouch.engine.operators.intrinsics import choose

USE, WAIT, RESTART = -1, -2, -3
BAD_PRICE, BAD_SIZE, BAD_TIME, LATE, FUTURE, SPIKE, BEHIND_GROUP = range(7)
REASONS = {
    "bad_price": "the price is missing, not above zero, or out of range",
    "bad_size": "the size is missing, negative, or out of range",
    "bad_time": "the time is missing or outside the years 1780 to 2159",
    "late": "older than its symbol's clock by more than ticks.max_lateness",
    "future": "more than 7 days ahead of the ticks around it",
    "spike": "far off the market, which returned at once",
    "behind_group": "older than its group's current interval: a group's ticks must be merged by time",
}

CONFIRMATIONS = 3
FAR_AHEAD = 7 * DAY
SPIKE_MULTIPLE = 10.0
# Where most moves are one tiny step, as in crypto, an ordinary sweep of the book is many times that.
SMALLEST_SPIKE = 2e-4
FIRST_TICKS = 8
MOVES_TO_WARM_UP = 20
MOVE_WEIGHT = 0.02
# Far beyond any market, and near enough that no product, square or deadline overflows.
SMALLEST, LARGEST = 1e-30, 1e30
FARTHEST_TIME = 6 * 10**18

TICK = record(room=record(row=INT), seq=INT, ts=INT, price=FLOAT, size=FLOAT, side=INT, call=INT)
QUEUE_LENGTH = CONFIRMATIONS + 1
# The part of the screen that routine ticks never touch.
QUEUE = record(
    ticks=(TICK, QUEUE_LENGTH),
    first=TICK,
    now=INT,
    # While warming up: the two largest moves, which one bad print would make, and the sum of the others.
    largest_move=FLOAT,
    second_move=FLOAT,
    other_moves=FLOAT,
)

SCREEN = record(
    rule=record(max_lateness=INT, spike_multiple=FLOAT),
    held=INT,
    moves_seen=INT,
    arrived=INT,
    # The last tick used.
    seq=INT,
    ts=INT,
    price=FLOAT,
    # Of the price changes that were not zero: the last, and an EWMA of their sizes.
    change=FLOAT,
    usual_move=FLOAT,
)


def configure(screen: Record, settings: Ticks) -> None:
    screen["rule"] = (
        parse_duration(settings.max_lateness),
        SPIKE_MULTIPLE if settings.spike_filter else math.inf,
    )


@compiled
def routine_until(screen: Record) -> int:
    """The time from which on a tick needs a closer look, whatever `is_routine` says."""
    return ALWAYS if screen.held or _is_warming_up(screen) else int(screen.ts + FAR_AHEAD)


@hot
def is_routine(screen: Record, ts: int, price: float, size: float) -> bool:
    """For a price in range and before `routine_until`: whether the tick passes at once and unchanged."""
    return bool((ts >= screen.ts) & (size >= 0) & (size <= LARGEST) & (not _is_far_off(screen, price)))


@hot
def direction(screen: Record, price: float, side: int) -> float:
    """A number with the tick's sign: its side if known, else the last price change, this one included."""
    return float(choose(side != 0, float(side), _change(screen, price)))


@hot
def accept(screen: Record, seq: int, ts: int, price: float, move: float) -> None:
    keep = choose(abs(price - screen.price) > 0, 1 - MOVE_WEIGHT, 1.0)
    screen.usual_move = screen.usual_move * keep + MOVE_WEIGHT * move
    screen.seq, screen.ts, screen.price, screen.change = seq, ts, price, _change(screen, price)


@compiled
def counted_move(screen: Record, queue: Record, price: float) -> float:
    """The move to `accept` a tick with, such that neither a gap nor an early bad print blinds the filter."""
    move = float(abs(price - screen.price))
    if move == 0 or not _is_warming_up(screen):
        return float(screen.rule.spike_multiple * screen.usual_move) if _is_far_off(screen, price) else move
    screen.moves_seen += 1
    queue.other_moves += min(move, queue.second_move)
    queue.second_move = max(queue.second_move, min(move, queue.largest_move))
    queue.largest_move = max(queue.largest_move, move)
    screen.usual_move = queue.other_moves / (MOVES_TO_WARM_UP - 2)
    return float(screen.usual_move)


@compiled
def fault(screen: Record, queue: Record, tick: Record) -> int:
    """The reason to reject a tick as it arrives, or USE."""
    if not SMALLEST <= tick.price <= LARGEST:
        return BAD_PRICE
    if not 0 <= tick.size <= LARGEST:
        return BAD_SIZE
    if not -FARTHEST_TIME < tick.ts < FARTHEST_TIME:
        return BAD_TIME
    if _is_late(screen, tick) and not _doubts_the_clock(screen, queue, tick):
        return LATE
    return USE


@compiled
def judge(screen: Record, queue: Record) -> int:
    """What to do with the oldest held tick: USE, WAIT, RESTART, or a reason to reject it.

    RESTART means that the held ticks agree that the symbol's first stamps were wild.
    """
    tick = queue.ticks[0]
    if not has_started(screen):
        return USE
    late = _is_late(screen, tick)
    if late and not _doubts_the_clock(screen, queue, tick):
        return LATE
    far_ahead = tick.ts > screen.ts + FAR_AHEAD
    far_off = _is_far_off(screen, tick.price) and not _is_warming_up(screen)
    far_off = far_off and abs(tick.price - screen.price) > SMALLEST_SPIKE * screen.price
    if not (late or far_ahead or far_off):
        return USE
    for position in range(1, screen.held):
        later = queue.ticks[position]
        if late and not _doubts_the_clock(screen, queue, later):
            return LATE
        if far_ahead and later.ts < tick.ts - screen.rule.max_lateness:
            return FUTURE
        if far_off and abs(later.price - screen.price) < abs(later.price - tick.price):
            return SPIKE
    if screen.held <= CONFIRMATIONS:
        return WAIT
    return RESTART if late else USE


@compiled
def release(screen: Record, queue: Record) -> None:
    """Drops the oldest held tick."""
    screen.held -= 1
    for position in range(screen.held):
        queue.ticks[position] = queue.ticks[position + 1]


@compiled
def now(screen: Record, queue: Record) -> int:
    """The time at which a held tick's consequences become known: that of the tick that confirmed it."""
    latest = max(queue.now, queue.ticks[0].ts)
    for position in range(1, screen.held):
        # A stamp far ahead may be wild, so it counts only if the next one bears it out.
        ts = queue.ticks[position].ts
        borne_out = (
            position + 1 < screen.held and queue.ticks[position + 1].ts >= ts - screen.rule.max_lateness
        )
        if ts <= max(latest, screen.ts) + FAR_AHEAD or borne_out:
            latest = max(latest, ts)
    queue.now = max(latest, screen.ts)
    return int(queue.now)


@compiled
def has_started(screen: Record) -> bool:
    return bool(screen.price > 0)


@hot
def _change(screen: Record, price: float) -> float:
    return float(choose(abs(price - screen.price) > 0, price - screen.price, screen.change))


@compiled
def _is_warming_up(screen: Record) -> bool:
    return bool(screen.moves_seen < MOVES_TO_WARM_UP)


@hot
def _is_far_off(screen: Record, price: float) -> bool:
    return bool(abs(price - screen.price) > screen.rule.spike_multiple * screen.usual_move)


@compiled
def _is_late(screen: Record, tick: Record) -> bool:
    return bool(has_started(screen) and tick.ts < screen.ts - screen.rule.max_lateness)


@compiled
def _doubts_the_clock(screen: Record, queue: Record, tick: Record) -> bool:
    """Nothing vouched for a symbol's first stamps, so a tick from long before them may be the right one."""
    return bool(screen.seq - queue.first.seq < FIRST_TICKS and tick.ts < screen.ts - FAR_AHEAD)
