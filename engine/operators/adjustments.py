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
SHORTEST_PAUSE, DAILY_GAP, PAUSE_GAPS = HOUR, 20 * HOUR, 3
# A penny stock's ordinary step can look like a split.
SPLIT_MOVES = 3

ADJUSTMENTS = RecordType(
    factor=Field(FLOAT, default=1.0),
    last_ts=Field(INT, default=ALWAYS),
    # Those that no tick has reached yet, in time order. A stated break has the ratio NaN.
    count=INT,
    pending=Field(RecordType(ts=INT, ratio=FLOAT), MOST_PENDING),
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
    own, gap = symbol.adjustments, tick.ts - symbol.clock.ts
    if gap < SHORTEST_PAUSE or (gap < DAILY_GAP and gap < PAUSE_GAPS * gaps.usual_gap(symbol)):
        return 0.0
    for position in range(own.count):
        if own.pending[position].ts <= tick.ts and own.pending[position].ratio == 1:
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


@compiled
def follows_break(symbol: Record, tick: Record) -> bool:
    return _has_stated_break(symbol.adjustments, tick.ts) or unstated_split(symbol, tick) > 0


@compiled
def take_due(symbol: Record, tick: Record) -> tuple[float, bool]:
    """The ratio between the last tick and this one, and whether any of it is a break."""
    own = symbol.adjustments
    stated_ratio, split = ratio_by(own, tick.ts), unstated_split(symbol, tick)
    stated_break = _has_stated_break(own, tick.ts)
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
