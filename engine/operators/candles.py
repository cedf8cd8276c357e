"""Ready-made bars as input. A candle is a tick at its close that also has an open, a high, a low and an end.

The symbol's clock runs on candles' stamps, and `known_ts` on their ends.
"""

import math

from firsttouch.engine.config.durations import DAY, HOUR
from firsttouch.engine.operators import trading_time
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored
from firsttouch.engine.operators.sessions import AUCTION_WINDOW
from firsttouch.engine.operators.tick_queue import CANDLE_ROW

LONGEST_CANDLE = 370 * DAY
# A day in which the clocks go forward, and the least that is left of it from `first_in_session` on.
SHORTEST_DAY, MOST_OF_A_DAY = 23 * HOUR, 20 * HOUR
# How long after the close a daily candle may be stamped.
LATEST_DAILY_STAMP = 12 * HOUR
# An open, high or low is wild beyond both: this log return, and this many usual moves from close to close.
WILD_RETURN, WILD_MOVES = 0.25, 20

CANDLE = RecordType(
    # The prices of the candle in hand, less any wild ones.
    transient=unstored(open=FLOAT, high=FLOAT, low=FLOAT),
    # Whether the last used tick was a candle; and if so, whether more than a close, and when it was complete.
    is_last=INT,
    has_duration=INT,
    end=INT,
    # The longest time from a stamp to its end so far.
    longest=INT,
    count=INT,
    wild_prices=INT,
    # With a session, the stamp of the last candle that came, used or not. 0 if none has.
    last_stamp=Field(INT, default=0),
)


@hot
def complete_ts(tick: Record) -> int:
    return int(tick.end if tick.kind == CANDLE_ROW else tick.ts)


@compiled
def has_duration(tick: Record) -> bool:
    """Whether it stands for a stretch of time. A close alone, stamped at the close, is a moment."""
    has_range = not (
        math.isnan(tick.candle_open) and math.isnan(tick.candle_high) and math.isnan(tick.candle_low)
    )
    return bool(tick.kind == CANDLE_ROW and (tick.end > tick.ts or has_range))


@compiled
def is_stamped_at_close(tick: Record) -> bool:
    """Then nothing says when it began."""
    return bool(tick.end == tick.ts and has_duration(tick))


@compiled
def has_bad_end(tick: Record) -> bool:
    return bool(tick.kind == CANDLE_ROW and not tick.ts <= tick.end <= tick.ts + LONGEST_CANDLE)


@compiled
def repeats_last(symbol: Record, tick: Record) -> bool:
    return bool(
        symbol.candle.is_last
        and tick.ts == symbol.clock.ts
        and tick.kind == CANDLE_ROW
        and tick.end > tick.ts
    )


@compiled
def last_moment(symbol: Record) -> int:
    """The latest time that lies within the last used candle."""
    return int(max(symbol.clock.ts, symbol.candle.end - 1))


@compiled
def time_within(hours: Records, tick: Record, ts: int) -> int:
    """The time that decides which session and which time bar a candle with the stamp `ts` belongs to."""
    return ts - 1 if is_stamped_at_close(tick) else first_in_session(hours, ts, tick.end)


@compiled
def first_in_session(hours: Records, ts: int, end: int) -> int:
    """The open, if the market is closed at `ts` and opens before `end`, as in a daily candle. Else `ts`.

    A daily candle counts from an hour after its stamp. When the clocks change, stamps in another zone move by
    an hour against the session, and a whole number of sessions from the stamp itself would miss a candle.
    """
    if not len(hours):
        return ts
    position = trading_time.position_of(hours, ts)
    position += int(ts >= hours[position].close)
    if position == len(hours):
        return ts
    interval = hours[position]
    if end - ts >= SHORTEST_DAY and ts + HOUR < interval.close:
        ts += HOUR
    return int(interval.open) if ts < interval.open < end else ts


@compiled
def latest_deadline_reached(hours: Records, start: int, end: int) -> int:
    """On the path of closes that is a candle's start, or the close if it stands for its whole session."""
    interval = hours[trading_time.position_of(hours, start)]
    close = hours[interval.last].close
    is_daily = start == hours[interval.first].open or end - start >= MOST_OF_A_DAY
    return int(close) if is_daily and end >= close else start


@compiled
def is_after_hours(hours: Records, tick: Record) -> bool:
    """Whether a candle opens at or after a close, and lasts too long to stand for the closing auction."""
    if not len(hours) or tick.end - tick.ts <= AUCTION_WINDOW:
        return False
    ts = first_in_session(hours, tick.ts, tick.end)
    return bool(ts >= hours[trading_time.position_of(hours, ts)].close)


@compiled
def is_late_daily_close(symbol: Record, hours: Records, tick: Record) -> bool:
    """Whether it comes a day after the last candle, and is stamped after the close, as on a half day."""
    before = symbol.candle.last_stamp or (symbol.clock.ts if symbol.clock.started else tick.ts)
    if not len(hours) or tick.end != tick.ts or tick.ts - before < MOST_OF_A_DAY:
        return False
    close = hours[hours[trading_time.position_of(hours, tick.ts)].last].close
    # Midnight UTC is more likely a bare date, which means the session to come.
    return bool(0 <= tick.ts - close < LATEST_DAILY_STAMP and tick.ts % DAY != 0)


@compiled
def time_for_deadlines(hours: Records, tick: Record, ts: int, previous_ts: int) -> int:
    """A close that is stamped after its session is still in time for a deadline at that session's close."""
    if not len(hours) or tick.end != tick.ts:
        return ts
    close = trading_time.close_of_session(hours, ts)
    # An intraday price at the next open is not such a close.
    is_daily = ts - previous_ts >= MOST_OF_A_DAY and ts - close < LATEST_DAILY_STAMP
    return min(ts, close) if is_daily or ts - close <= AUCTION_WINDOW else ts


@compiled
def take(symbol: Record, tick: Record) -> None:
    """Before the screen accepts it, so that the last price is still the close before."""
    candle, close = symbol.candle, tick.price
    candle.is_last, candle.has_duration, candle.end = True, has_duration(tick), tick.end
    candle.longest = max(candle.longest, tick.end - tick.ts)
    candle.count += 1
    opening = _unless_wild(symbol, tick.candle_open, close)
    high, low = _unless_wild(symbol, tick.candle_high, close), _unless_wild(symbol, tick.candle_low, close)
    high, low = high if high > close else close, low if low < close else close
    if math.isnan(opening):
        opening = min(max(symbol.screen.price, low), high)
    prices = candle.transient
    prices.open, prices.high, prices.low = opening, max(high, opening), min(low, opening)


@compiled
def _unless_wild(symbol: Record, price: float, close: float) -> float:
    """NaN for one that is missing, or far off both its own close and the one before."""
    # The first test spares nearly every price two logarithms.
    if abs(price - close) < close * (WILD_RETURN / 2) or math.isnan(price):
        return price
    before = symbol.screen.price
    limit = max(WILD_RETURN, WILD_MOVES * symbol.screen.usual_move / before)
    if price > 0 and min(abs(math.log(price / close)), abs(math.log(price / before))) <= limit:
        return price
    symbol.candle.wild_prices += 1
    return math.nan
