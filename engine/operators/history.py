"""A symbol's recent bars, as a ring inside an array that all symbols share."""

import math

from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType, unstored

PAST_BAR = RecordType(
    ts=INT, open=FLOAT, high=FLOAT, low=FLOAT, close=FLOAT, volume=FLOAT, buy_volume=FLOAT, log_close=FLOAT
)

# The capacity is a power of two. The last `keep` bars are always there; a lookback in time may need more.
HISTORY = RecordType(params=unstored(keep=INT), transient=unstored(start=INT, capacity=INT), bars=INT)


def capacity_for(bars: int) -> int:
    """The least power of two that holds this many bars and the next two."""
    return 1 << (bars + 1).bit_length()


@compiled
def append(ring: Record, past: Records, bar: Record, ts: int, close: float) -> None:
    row = numbered(ring, past, ring.bars)
    row.ts, row.open, row.high, row.low, row.close = ts, bar.open, bar.high, bar.low, close
    row.volume, row.buy_volume, row.log_close = bar.volume, bar.buy_volume, math.log(close)
    ring.bars += 1


@compiled
def rescale(ring: Record, past: Records, ratio: float, size_ratio: float) -> None:
    for bars_ago in range(min(ring.bars, ring.transient.capacity)):
        bar = ago(ring, past, bars_ago)
        # After a restore, rows older than any that is needed are empty.
        if bar.close > 0:
            bar.open, bar.high, bar.low = bar.open * ratio, bar.high * ratio, bar.low * ratio
            bar.close *= ratio
            bar.log_close = math.log(bar.close)
            bar.volume, bar.buy_volume = bar.volume * size_ratio, bar.buy_volume * size_ratio


@compiled
def numbered(ring: Record, past: Records, number: int) -> Record:
    """The symbol's bar with this 0-based number."""
    return past[ring.transient.start + (number & (ring.transient.capacity - 1))]


@compiled
def ago(ring: Record, past: Records, bars: int) -> Record:
    """The bar this many before the latest, or the first if there are not that many."""
    return numbered(ring, past, max(ring.bars - 1 - bars, 0))


@compiled
def log_return(ring: Record, past: Records, bars_ago: int) -> float:
    return float(ago(ring, past, bars_ago).log_close - ago(ring, past, bars_ago + 1).log_close)


@compiled
def above_mean(ring: Record, past: Records, window: int) -> float:
    """The latest close less the mean of the last closes. Summing differences keeps flat ones at 0."""
    close = ago(ring, past, 0).close
    total = 0.0
    for bars_ago in range(window):
        total += close - ago(ring, past, bars_ago).close
    return total / window


@compiled
def z_score(ring: Record, past: Records, window: int) -> float:
    """Sample standard deviations from the mean of the last closes to the latest; 0 if they are flat."""
    close = ago(ring, past, 0).close
    distance = above_mean(ring, past, window)
    squares = 0.0
    for bars_ago in range(window):
        deviation = close - ago(ring, past, bars_ago).close - distance
        squares += deviation * deviation
    return distance / math.sqrt(squares / (window - 1)) if squares > 0 else 0.0
