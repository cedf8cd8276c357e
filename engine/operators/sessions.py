"""Which rows lie in a session, and when it is over. `hours` is as in `trading_time`."""

from firsttouch.engine.config.durations import DAY, NEVER, SECOND
from firsttouch.engine.operators.compiled import compiled, hot, inlined
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored
from firsttouch.engine.operators.trading_time import position_of

NO_SCHEDULE = -1
# A closing auction prints within the closing second or, as one very large trade, within minutes.
CLOSING_SECOND = SECOND
AUCTION_WINDOW = 300 * SECOND
AUCTION_MULTIPLE = 100

# One market's part of the array of intervals, the ticks that it is enough for, and those that any could be.
SCHEDULE = RecordType(start=INT, stop=INT, covers_from=INT, covers_until=INT, known_from=INT, known_until=INT)

SESSION = RecordType(
    params=unstored(schedule=INT, flat_at_close=INT),
    # When the last tick's interval closes.
    interval_close=Field(INT, default=NEVER),
    # With `flat_at_close`: when its session is over, or NEVER once that has ended the bets; and its close.
    ends_at=Field(INT, default=NEVER),
    close=INT,
    # The last close that had a trade at or after it, and the largest such trade.
    auction_of=INT,
    auction_size=FLOAT,
    # The sums that give the mean trade size.
    volume=FLOAT,
    ticks=INT,
)


def configure(session: Record, schedule: int, *, flat_at_close: bool) -> None:
    session["params"] = (schedule, flat_at_close)
    session["interval_close"] = session["ends_at"] = NEVER


@inlined
def hours_of(symbol: Record, schedules: Records, intervals: Records) -> Records:
    number = symbol.session.params.schedule
    start, stop = (0, 0) if number == NO_SCHEDULE else (schedules[number].start, schedules[number].stop)
    return intervals[start:stop]


@compiled
def is_known(schedule: Record, ts: int) -> bool:
    return bool(schedule.known_from <= ts < schedule.known_until)


@compiled
def admits(symbol: Record, hours: Records, ts: int, size: float) -> bool:
    """Whether a row lies in a session, or is its closing auction. A quote's size is NaN."""
    if not len(hours) or ts < hours[0].open:
        return False
    position = position_of(hours, ts)
    interval, session, bar = hours[position], symbol.session, symbol.bar
    if ts < interval.close or not _is_in_auction_window(hours, position, ts):
        return bool(ts < interval.ends_at)
    if session.auction_of != interval.close:
        session.auction_of, session.auction_size = interval.close, 0.0
    # Block trades print around the auction too, but it is the largest.
    is_largest = size > session.auction_size
    if is_largest:
        session.auction_size = size
    is_large = size * (session.ticks + bar.ticks) >= AUCTION_MULTIPLE * (session.volume + bar.volume) > 0
    return bool(ts < interval.ends_at or (is_largest and is_large))


@hot
def within_interval(hours: Records, ts: int) -> int:
    """A tick's time, except that a closing auction's is taken back into the closing second."""
    return min(ts, hours[position_of(hours, ts)].ends_at - 1) if len(hours) else ts


@compiled
def awaiting_auction(hours: Records, ts: int) -> int:
    """A time that has passed with no tick, but held in the closing second while the auction may yet print."""
    if not len(hours):
        return ts
    return within_interval(hours, ts) if _is_in_auction_window(hours, position_of(hours, ts), ts) else ts


@compiled
def enter(session: Record, hours: Records, ts: int) -> None:
    interval = hours[position_of(hours, ts)]
    session.interval_close = interval.close
    if session.params.flat_at_close:
        session.ends_at, session.close = hours[interval.last].ends_at, hours[interval.last].close


@compiled
def into_day(hours: Records, ts: int) -> int:
    """The time since the session opened, or with no session since midnight UTC."""
    return int(ts - hours[hours[position_of(hours, ts)].first].open) if len(hours) else ts % DAY


@compiled
def leaves_no_time(session: Record, hours: Records, entry_ts: int, ts: int) -> bool:
    """Whether a bet entered at `entry_ts` would, at `ts`, already have had to end."""
    if not session.params.flat_at_close:
        return False
    return bool(ts >= hours[hours[position_of(hours, entry_ts)].last].close)


@compiled
def is_closing(session: Record, ts: int) -> bool:
    """Whether `ts` is at or past a close that has yet to end the running bets."""
    return bool(session.ends_at != NEVER and ts >= session.close)


@compiled
def _is_in_auction_window(hours: Records, position: int, ts: int) -> bool:
    return bool(position == hours[position].last and ts < hours[position].close + AUCTION_WINDOW)
