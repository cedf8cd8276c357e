"""Splits, dividends and rolls: those that the input states, and the breaks that only the prices show.

A ratio is the new price over the old for the same holding. `factor` is the product of all so far, so a price
over the factor of its time is a series with no such jumps.
"""

import math

from firsttouch.engine.config.durations import ALWAYS, HOUR, NEVER
from firsttouch.engine.operators import gaps
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType

MOST_PENDING = 16
SMALLEST_RATIO, LARGEST_RATIO = 1e-6, 1e6

SPLITS = (1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0)
NEAR_SPLIT, CLOSE_CONFIRMS = 0.03, 0.15
# A pause is a gap as long as that between daily candles, or one of an hour that is long for the symbol.
SHORTEST_PAUSE, DAILY_GAP, GAPS_TO_A_PAUSE = HOUR, 20 * HOUR, 3
# The first prints after a pause may be stale, so a split can show this many ticks later.
TICKS_AFTER_PAUSE = 8
# A ratio this far from 1 shows plainly in the prices.
PLAIN_RATIO = 0.05
# A penny stock's ordinary step can look like a split.
SPLIT_MOVES = 3

ADJUSTMENTS = RecordType(
    factor=Field(FLOAT, default=1.0),
    last_ts=Field(INT, default=ALWAYS),
    # Those that no tick has reached yet, in time order. A stated break has the ratio NaN.
    count=INT,
    pending=Field(RecordType(ts=INT, ratio=FLOAT), MOST_PENDING),
    # The seq of the last tick at which a split still counts as across the last pause.
    pause_until_seq=Field(INT, default=0),
    last_break=RecordType(ts=INT, ratio=FLOAT, stated=INT),
)


def configure(adjustments: Record) -> None:
    adjustments["factor"], adjustments["last_ts"] = 1.0, ALWAYS


@compiled
def add(symbol: Record, ts: int, ratio: float) -> bool:
    """Keeps one until its time, in place of any other for that time. False if there is no room."""
    own = symbol.adjustments
    if own.count == MOST_PENDING and not symbol.clock.started:
        # Those before a symbol's first tick change nothing.
        _drop_first(own)
    position = 0
    while position < own.count and own.pending[position].ts < ts:
        position += 1
    if position < own.count and own.pending[position].ts == ts:
        if not math.isnan(ratio):
            own.pending[position].ratio = ratio
        return True
    if own.count == MOST_PENDING:
        return False
    for later in range(own.count, position, -1):
        own.pending[later] = own.pending[later - 1]
    own.pending[position].ts, own.pending[position].ratio = ts, ratio
    own.count += 1
    return True


@hot
def next_ts(adjustments: Record) -> int:
    return int(adjustments.pending[0].ts) if adjustments.count else NEVER


@compiled
def ratio_by(adjustments: Record, ts: int) -> float:
    """The product of the pending ratios that are in force at `ts`."""
    ratio = 1.0
    for position in range(adjustments.count):
        one = adjustments.pending[position]
        if one.ts <= ts and not math.isnan(one.ratio):
            ratio *= one.ratio
    return ratio


@compiled
def unstated_split(symbol: Record, tick: Record) -> float:
    """The split ratio that this tick's jump across a pause looks like, beyond what was stated, or 0."""
    own = symbol.adjustments
    if not (_follows_pause(symbol, tick) or 0 < tick.seq <= own.pause_until_seq) or _is_said_to_be_real(
        own, tick.ts
    ):
        return 0.0
    first = tick.candle_open if tick.candle_open > 0 else tick.price
    jump = first / ratio_by(own, tick.ts) / symbol.screen.price
    if abs(tick.price / first - 1) > CLOSE_CONFIRMS:
        return 0.0
    if abs(jump - 1) * symbol.screen.price <= SPLIT_MOVES * symbol.screen.usual_move:
        return 0.0
    for split in SPLITS:
        for ratio in (split, 1 / split):
            if abs(jump / ratio - 1) <= NEAR_SPLIT:
                return ratio
    return 0.0


@hot
def may_precede(symbol: Record, tick: Record) -> bool:
    """Whether an adjustment or a break could lie between the last used tick and this one."""
    own = symbol.adjustments
    return bool(own.count or tick.seq <= own.pause_until_seq or tick.ts - symbol.clock.ts >= SHORTEST_PAUSE)


@compiled
def is_not_shown(ratio: float, old_price: float, new_price: float) -> bool:
    """Whether a ratio that would show plainly is missing from this price change."""
    return abs(ratio - 1) > PLAIN_RATIO and abs(new_price - old_price) < abs(new_price - old_price * ratio)


@compiled
def follows_break(symbol: Record, tick: Record) -> bool:
    return _has_stated_break(symbol.adjustments, tick.ts) or unstated_split(symbol, tick) > 0


@compiled
def take_due(symbol: Record, tick: Record) -> tuple[float, bool]:
    """The ratio between the last tick and this one, and whether any of it is a break."""
    own = symbol.adjustments
    stated_ratio, split = ratio_by(own, tick.ts), unstated_split(symbol, tick)
    stated_break = _has_stated_break(own, tick.ts)
    if stated_break or split or _is_said_to_be_real(own, tick.ts):
        own.pause_until_seq = 0
    elif _follows_pause(symbol, tick):
        own.pause_until_seq = tick.seq + TICKS_AFTER_PAUSE
    drop_until(own, tick.ts)
    if not (stated_break or split):
        return stated_ratio, False
    # With a stated break nothing tells the market's move from the contract's, so the whole jump goes.
    first = tick.candle_open if tick.candle_open > 0 else tick.price
    ratio = first / symbol.screen.price if stated_break else stated_ratio * split
    own.last_break.ts, own.last_break.ratio, own.last_break.stated = tick.ts, ratio, stated_break
    symbol.counts.breaks += 1
    return ratio, True


@compiled
def drop_until(adjustments: Record, ts: int) -> None:
    while adjustments.count and adjustments.pending[0].ts <= ts:
        adjustments.last_ts = adjustments.pending[0].ts
        _drop_first(adjustments)


@compiled
def _follows_pause(symbol: Record, tick: Record) -> bool:
    gap = tick.ts - symbol.clock.ts
    return bool(
        gap >= DAILY_GAP or (gap >= SHORTEST_PAUSE and gap >= GAPS_TO_A_PAUSE * gaps.usual_gap(symbol))
    )


@compiled
def _is_said_to_be_real(adjustments: Record, ts: int) -> bool:
    found = False
    for position in range(adjustments.count):
        found |= adjustments.pending[position].ts <= ts and adjustments.pending[position].ratio == 1
    return found


@compiled
def _has_stated_break(adjustments: Record, ts: int) -> bool:
    found = False
    for position in range(adjustments.count):
        found |= adjustments.pending[position].ts <= ts and math.isnan(adjustments.pending[position].ratio)
    return found


@compiled
def _drop_first(adjustments: Record) -> None:
    adjustments.count -= 1
    for position in range(adjustments.count):
        adjustments.pending[position] = adjustments.pending[position + 1]
    adjustments.pending[adjustments.count].ts, adjustments.pending[adjustments.count].ratio = 0, 0.0
