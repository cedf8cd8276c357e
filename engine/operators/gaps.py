"""The usual time between a symbol's ticks, and whether a stamp is far ahead by that measure."""

import math

from firsttouch.engine.config.durations import DAY, HOUR
from firsttouch.engine.operators import trading_time
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType

# A stamp is far ahead beyond this many usual gaps, or until those are known, beyond FAR_AHEAD.
FAR_GAPS = 20
FAR_AHEAD = 7 * DAY
GAP_KEEP, WEIGHT_TO_WARM_UP = 0.95, 0.6
# A gap of at least this long, and of this many usual ones, counts as a night or a weekend.
OVERNIGHT, OVERNIGHT_GAPS = 4 * HOUR, 100

# An EWMA of the time between ticks, up to the tick with this seq and time. The routine gaps since then are
# added when it is next needed, so that they cost nothing.
GAPS = RecordType(total=FLOAT, weight=FLOAT, seq=INT, ts=INT)


@compiled
def catch_up(symbol: Record) -> None:
    """Adds the routine gaps up to the last used tick."""
    gaps = symbol.gaps
    gaps.total, gaps.weight = _gaps_now(symbol)
    gaps.seq, gaps.ts = symbol.screen.seq, symbol.clock.ts


@compiled
def add(symbol: Record, hours: Records, seq: int, ts: int) -> None:
    """After `catch_up`, adds the gap from the clock to this tick."""
    gaps, gap = symbol.gaps, trading_time.between(hours, symbol.clock.ts, ts)
    symbol.counts.pauses += gap >= OVERNIGHT and gap >= OVERNIGHT_GAPS * usual_gap(symbol) > 0
    # The gap is capped, so that one night does not hide wrong stamps for the morning.
    gaps.total = GAP_KEEP * gaps.total + (1 - GAP_KEEP) * min(gap, longest_gap(symbol))
    gaps.weight = GAP_KEEP * gaps.weight + (1 - GAP_KEEP)
    gaps.seq, gaps.ts = seq, ts


@hot
def is_far_ahead(symbol: Record, hours: Records, earlier: int, ts: int) -> bool:
    """Whether `ts` is too long after `earlier`, the last clock row and the group's time to be believed."""
    clock = symbol.clock
    earlier = max(earlier, symbol.passed.row_ts, symbol.passed.group_ts)
    if ts <= earlier + max(clock.params.routine_gap, clock.params.max_lateness):
        return False
    return trading_time.between(hours, earlier, ts) > longest_gap(symbol)


@compiled
def doubts_newest(symbol: Record, held: Records, hours: Records) -> bool:
    """Whether the newest held stamp is far ahead, both for the symbol and for the gaps just before it."""
    newest, latest = symbol.queue.held - 1, symbol.clock.ts
    for position in range(newest):
        latest = max(latest, held[position].ts)
    if not is_far_ahead(symbol, hours, latest, held[newest].ts):
        return False
    if newest < 3:
        return True
    gap = min(held[newest - 1].ts - held[newest - 2].ts, held[newest - 2].ts - held[newest - 3].ts)
    return bool(held[newest].ts - latest > float(FAR_GAPS) * gap)


@compiled
def longest_gap(symbol: Record) -> float:
    """The longest time between two ticks that needs no confirmation."""
    total, weight = _gaps_now(symbol)
    params = symbol.clock.params
    least = max(params.routine_gap, params.max_lateness)
    # Holding candles after each night would put their signals minutes after they were complete.
    if weight < WEIGHT_TO_WARM_UP or symbol.candle.is_last:
        least = max(FAR_AHEAD, 2 * symbol.candle.longest)
    return max(float(least), FAR_GAPS * total / weight if weight > 0 else 0.0)


@compiled
def usual_gap(symbol: Record) -> float:
    """The mean time between the latest ticks, or 0 before the second."""
    total, weight = _gaps_now(symbol)
    return total / weight if weight > 0 else 0.0


@compiled
def _gaps_now(symbol: Record) -> tuple[float, float]:
    """The EWMA's total and weight, with the routine gaps since it was last brought up to date."""
    gaps = symbol.gaps
    count = symbol.screen.seq - gaps.seq
    if count <= 0:
        return gaps.total, gaps.weight
    keep = math.pow(GAP_KEEP, float(count))
    mean = (symbol.clock.ts - gaps.ts) / count
    return keep * gaps.total + (1 - keep) * mean, keep * gaps.weight + (1 - keep)
