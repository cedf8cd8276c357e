"""Screening: which ticks are used, which are rejected, and which must wait for the next ones to tell."""

import math

from firsttouch.engine.config.durations import HOUR
from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators import adjustments, candles, clocks, gaps
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import choose
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType, unstored
from firsttouch.engine.operators.tick_queue import CAPACITY

REASONS = {
    "bad_price": "the price is missing, not above zero, or out of range",
    "bad_size": "the size is missing, negative, or out of range",
    "bad_time": "the time is missing or outside the years 1780 to 2159",
    "late": "older than its symbol's clock by more than ticks.max_lateness",
    "future": "its stamp is far ahead of the rows around it",
    "spike": "far off the market, which soon returned",
    "behind_group": "older than its group's current interval: a group's ticks must be merged by time",
    "bad_quote": "a quote with neither a bid nor an ask",
    "beyond_calendar": "session.calendar does not know the holidays of that year",
    "bad_ratio": "an adjustment's ratio is missing, or outside 1e-6 to 1e6",
    "late_adjustment": "an adjustment must come before its symbol's first tick at or after its time",
    "too_many_adjustments": "the symbol already has 16 adjustments that no tick has reached",
    "repeated_candle": "has the stamp of the candle before it",
    "unexpected_event": 'the app finds its own events: to label given ones, set events.kind = "given"',
    "bad_target": "an event's target is not a return above zero",
    "bad_end": "the end is not after the event's or the candle's time, or is too far after it",
    "too_many_events": "the symbol already has 10,000 events that wait for a price",
    "before_first_price": "the event is earlier than its symbol's first price",
    "no_target": "there is no volatility yet, or the target is not above barriers.min_target",
    "no_side": "the event's side is 0, or it has none and the primary gave it none",
    "no_time_left": "with session.flat_at_close, the event came as its session closed",
}
# A verdict is a reason to reject, by its position in REASONS, or USE, WAIT or REWIND.
(
    BAD_PRICE,
    BAD_SIZE,
    BAD_TIME,
    LATE,
    FUTURE,
    SPIKE,
    BEHIND_GROUP,
    BAD_QUOTE,
    BEYOND_CALENDAR,
    BAD_RATIO,
    LATE_ADJUSTMENT,
    TOO_MANY_ADJUSTMENTS,
    REPEATED_CANDLE,
    UNEXPECTED_EVENT,
    BAD_TARGET,
    BAD_END,
    TOO_MANY_EVENTS,
    BEFORE_FIRST_PRICE,
    NO_TARGET,
    NO_SIDE,
    NO_TIME_LEFT,
) = range(len(REASONS))
USE, WAIT, REWIND = -1, -2, -3

# A jump of up to MILD_JUMP in log price needs the fewest confirmations, and one of WILD_JUMP the most.
FEWEST_CONFIRMATIONS, MOST_CONFIRMATIONS = 3, 24
MILD_JUMP, WILD_JUMP = 0.05, 0.25
SPIKE_MULTIPLE = 10.0
# Where most moves are one tiny step, as in crypto, an ordinary sweep of the order book is many times that.
SMALLEST_SPIKE = 2e-4
ROUNDING = 1e-12
FIRST_TICKS = 8
MOVES_TO_WARM_UP = 20
MOVE_WEIGHT = 0.02
# Far beyond any market, and near enough that no product or square overflows.
SMALLEST, LARGEST = 1e-30, 1e30

Move = tuple[float, float, float]
"""A tick's price change, the share of `usual_move` that stays, and what is added to that."""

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
    """Whether ticks need the full screen, however ordinary they look."""
    return bool(
        symbol.queue.held
        or symbol.queue.doubts_clock_row
        or symbol.jump.late_ticks
        or _is_warming_up(symbol)
        or symbol.candle.is_last
    )


@hot
def is_size(size: float) -> bool:
    return (size >= 0) & (size <= LARGEST)


@hot
def move_of(change: float, counted: float) -> Move:
    """`counted` is the size that the price change counts with."""
    return change, choose(abs(change) > 0, 1 - MOVE_WEIGHT, 1.0), MOVE_WEIGHT * counted


@hot
def direction(screen: Record, change: float, side: int) -> float:
    """A number with the tick's sign: its side if known, else the last price change, this one included."""
    return float(choose(side != 0, float(side), _last_change(screen, change)))


@hot
def accept(screen: Record, seq: int, price: float, move: Move) -> None:
    change, keep, added = move
    screen.usual_move = screen.usual_move * keep + added
    screen.seq, screen.price, screen.change = seq, price, _last_change(screen, change)


@compiled
def counted_move(symbol: Record, price: float) -> float:
    """The size that its price change counts with. It is capped, so that a gap cannot widen the filter."""
    screen, moves = symbol.screen, symbol.first_moves
    move = float(abs(price - screen.price))
    if move == 0 or not _is_warming_up(symbol):
        return float(screen.params.spike_multiple * screen.usual_move) if is_far_off(screen, move) else move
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
    if not is_size(tick.size):
        return BAD_SIZE
    if not clocks.is_in_range(tick.ts):
        return BAD_TIME
    if candles.has_bad_end(tick):
        return BAD_END
    return LATE if _is_simply_late(symbol, tick) else USE


@compiled
def judge_oldest(symbol: Record, held: Records, hours: Records) -> int:
    """The verdict on the oldest held tick. REWIND means that an earlier stamp has proved wrong."""
    tick, clock, count = held[0], symbol.clock, symbol.queue.held
    if not clock.started:
        return USE
    if clocks.is_late(symbol, tick.ts):
        return _judge_late(symbol, held)
    if candles.repeats_last(symbol, tick):
        return REPEATED_CANDLE
    price = _comparable_price(symbol, tick)
    # A tick from after an adjustment that still has the old price may have the wrong stamp.
    is_unadjusted = adjustments.is_not_shown(tick.price / price, symbol.screen.price, tick.price)
    doubts_stamp = is_unadjusted or gaps.is_far_ahead(symbol, hours, clock.ts, tick.ts)
    for_time = FEWEST_CONFIRMATIONS if doubts_stamp else 0
    for_price = _confirmations_of(symbol, tick, price)
    if not (for_time or for_price):
        return USE
    # The newest stamp becomes the time at which this tick was known, so it must be believable.
    if count < CAPACITY and gaps.doubts_newest(symbol, held, hours):
        return WAIT

    # Each later tick is for or against the stamp and the price. One against may itself be the bad one.
    time_agrees = time_disagrees = price_agrees = price_disagrees = 0
    for position in range(1, count):
        later = held[position]
        if time_agrees < for_time:
            is_earlier = clocks.would_be_late(clock, later.ts, tick.ts)
            time_agrees, time_disagrees = time_agrees + (not is_earlier), time_disagrees + is_earlier
            if time_disagrees > 1:
                return FUTURE
        if price_agrees < for_price:
            other = _comparable_price(symbol, later)
            has_returned = abs(other - symbol.screen.price) < abs(other - price)
            price_agrees, price_disagrees = price_agrees + (not has_returned), price_disagrees + has_returned
            if price_disagrees > 1 + price_agrees // 4:
                return SPIKE
    return USE if time_agrees >= for_time and price_agrees >= for_price else WAIT


@compiled
def rescale(symbol: Record, ratio: float, next_price: float) -> None:
    screen, moves = symbol.screen, symbol.first_moves
    screen.price *= ratio
    if abs(next_price / screen.price - 1) < ROUNDING:
        # The ratio's rounding is no price change, and must not set the next ticks' sign.
        screen.price = next_price
    screen.change *= ratio
    screen.usual_move *= ratio
    moves.largest *= ratio
    moves.second_largest *= ratio
    moves.sum_of_others *= ratio


@compiled
def _is_simply_late(symbol: Record, tick: Record) -> bool:
    """Late, and with no claim that the clock is what is wrong."""
    if not clocks.is_late(symbol, tick.ts):
        return False
    return not (_disputes_first_stamps(symbol, tick) or clocks.must_rewind(symbol, tick.ts))


@compiled
def _judge_late(symbol: Record, held: Records) -> int:
    if clocks.must_rewind(symbol, held[0].ts):
        return REWIND
    for position in range(min(symbol.queue.held, FEWEST_CONFIRMATIONS + 1)):
        if not _disputes_first_stamps(symbol, held[position]):
            return LATE
    return REWIND if symbol.queue.held > FEWEST_CONFIRMATIONS else WAIT


@hot
def _comparable_price(symbol: Record, tick: Record) -> float:
    """Its price as it would be without the adjustments since the last used tick."""
    own = symbol.adjustments
    return float(tick.price / adjustments.ratio_by(own, tick.ts) if own.count else tick.price)


@compiled
def _confirmations_of(symbol: Record, tick: Record, price: float) -> int:
    """How many later ticks must stay near this price before it is believed."""
    screen = symbol.screen
    move = abs(price - screen.price)
    if _is_warming_up(symbol) or not is_far_off(screen, move) or move <= SMALLEST_SPIKE * screen.price:
        return 0
    if tick.candle_open > 0 and adjustments.unstated_split(symbol, tick):
        # Its close has confirmed its open.
        return 0
    if gaps.usual_gap(symbol) >= HOUR:
        # Twenty such ticks are days, and no burst.
        return FEWEST_CONFIRMATIONS
    wildness = (abs(math.log(price / screen.price)) - MILD_JUMP) / (WILD_JUMP - MILD_JUMP)
    more = (MOST_CONFIRMATIONS - FEWEST_CONFIRMATIONS) * min(max(wildness, 0.0), 1.0)
    # Where ordinary moves are large, a large one is less wild.
    limits = move / (screen.params.spike_multiple * screen.usual_move)
    return FEWEST_CONFIRMATIONS + int(min(more, FEWEST_CONFIRMATIONS * (limits - 1)))


@hot
def _last_change(screen: Record, change: float) -> float:
    return float(choose(abs(change) > 0, change, screen.change))


@compiled
def _is_warming_up(symbol: Record) -> bool:
    return bool(symbol.first_moves.count < MOVES_TO_WARM_UP)


@hot
def is_far_off(screen: Record, change: float) -> bool:
    return bool(abs(change) > screen.params.spike_multiple * screen.usual_move)


@compiled
def _disputes_first_stamps(symbol: Record, tick: Record) -> bool:
    """A symbol's first stamps had no clock to be checked by, so a tick from long before them may be right."""
    is_new = symbol.screen.seq - symbol.queue.first.seq < FIRST_TICKS
    return bool(is_new and clocks.is_far_behind(symbol.clock, tick.ts))
