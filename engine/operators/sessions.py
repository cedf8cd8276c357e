"""Trading hours: which rows lie in a session, and durations that run only while the market is open.

`hours` is the symbol's market's intervals, in order. With no session it is empty, and all time counts.
"""

from firsttouch.engine.config.durations import ALWAYS, DAY, NEVER, SECOND
from firsttouch.engine.operators.compiled import compiled, hot, inlined
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored

NO_SCHEDULE = -1
# A closing auction prints within the closing second or, as one very large trade, within minutes.
CLOSING_SECOND = SECOND
AUCTION_WINDOW = 300 * SECOND
AUCTION_MULTIPLE = 100

# A stretch in which the market is open. `ends_at` is past its closing second, and `elapsed` is the trading
# time before it. `first` and `last` are the positions of its session's first and last interval.
INTERVAL = RecordType(open=INT, close=INT, ends_at=INT, elapsed=INT, session=INT, first=INT, last=INT)

# One market's part of the array of intervals, the ticks that it is enough for, and those that any could be.
SCHEDULE = RecordType(start=INT, stop=INT, covers_from=INT, covers_until=INT, known_from=INT, known_until=INT)

SESSION = RecordType(
    params=unstored(schedule=INT, flat_at_close=INT),
    # Of the last tick's interval, and with `flat_at_close` of its session until that has ended its bets.
    interval_ends_at=Field(INT, default=NEVER),
    ends_at=Field(INT, default=NEVER),
    close=INT,
    # The close whose auction has been seen, and the sums that give the mean trade size.
    auction_of=INT,
    volume=FLOAT,
    ticks=INT,
)


def configure(session: Record, schedule: int, *, flat_at_close: bool) -> None:
    session["params"] = (schedule, flat_at_close)
    session["interval_ends_at"] = session["ends_at"] = NEVER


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
    position = _position(hours, ts)
    if position < 0:
        return False
    interval, session, bar = hours[position], symbol.session, symbol.bar
    if ts < interval.ends_at:
        return True
    if not _auction_may_print(session, hours, position, ts):
        return False
    volume = session.volume + bar.volume
    if not size * (session.ticks + bar.ticks) >= AUCTION_MULTIPLE * volume > 0:
        return False
    session.auction_of = interval.close
    return True


@hot
def within_interval(hours: Records, ts: int) -> int:
    """A tick's time, except that a closing auction's is taken back into the closing second."""
    return min(ts, hours[max(_position(hours, ts), 0)].ends_at - 1) if len(hours) else ts


@compiled
def awaiting_auction(session: Record, hours: Records, ts: int) -> int:
    """A time that has passed with no tick, but held in the closing second while the auction may yet print."""
    if not len(hours):
        return ts
    position = max(_position(hours, ts), 0)
    return within_interval(hours, ts) if _auction_may_print(session, hours, position, ts) else ts


@compiled
def enter(session: Record, hours: Records, ts: int) -> None:
    interval = hours[max(_position(hours, ts), 0)]
    session.interval_ends_at = interval.ends_at
    if session.params.flat_at_close:
        session.ends_at, session.close = hours[interval.last].ends_at, hours[interval.last].close


@compiled
def leaves_no_time(session: Record, hours: Records, entry_ts: int, ts: int) -> bool:
    """Whether a bet entered at `entry_ts` would, at `ts`, already have had to end."""
    if not session.params.flat_at_close:
        return False
    return bool(ts >= hours[hours[max(_position(hours, entry_ts), 0)].last].close)


@hot
def between(hours: Records, earlier: int, later: int) -> int:
    """The trading time from one to the other."""
    return _elapsed(hours, later) - _elapsed(hours, earlier) if len(hours) else later - earlier


@hot
def after(hours: Records, ts: int, duration: int, sessions: int) -> int:
    """The time this long after `ts`. With `sessions`, it is as far into that later session, or its close."""
    return _after(hours, ts, duration, sessions) if len(hours) else ts + duration


@hot
def before(hours: Records, ts: int, duration: int, sessions: int) -> int:
    """The last time that is at least this long before `ts`."""
    return _before(hours, ts, duration, sessions) if len(hours) else ts - duration


@compiled
def end_of_bar(hours: Records, ts: int, duration: int) -> int:
    """Where the time bar that holds `ts` ends: on the UTC grid, or on one from the open, cut at the close."""
    if not len(hours):
        return (ts // duration + 1) * duration
    interval = hours[max(_position(hours, ts), 0)]
    if duration % DAY == 0:
        later = _first_of_session(hours, interval.session + duration // DAY - 1)
        return int(hours[hours[later].last].ends_at) if later < len(hours) else ts + duration
    start = hours[interval.first].elapsed
    into_session = min(_elapsed(hours, ts), _elapsed_at_close(interval) - 1) - start
    end = start + (into_session // duration + 1) * duration
    for position in range(interval.first, interval.last + 1):
        one = hours[position]
        if end < _elapsed_at_close(one):
            return int(one.open + end - one.elapsed)
        if end == _elapsed_at_close(one):
            return int(one.ends_at)
    return int(hours[interval.last].ends_at)


@compiled
def _auction_may_print(session: Record, hours: Records, position: int, ts: int) -> bool:
    interval = hours[position]
    in_window = position == interval.last and ts < interval.close + AUCTION_WINDOW
    return bool(in_window and session.auction_of != interval.close)


@compiled
def _after(hours: Records, ts: int, duration: int, sessions: int) -> int:
    position = max(_position(hours, ts), 0)
    wanted = _elapsed(hours, ts) + duration
    if sessions:
        into_session = _elapsed(hours, ts) - hours[hours[position].first].elapsed
        position = _first_of_session(hours, hours[position].session + sessions)
        if position < len(hours):
            wanted = min(
                hours[position].elapsed + into_session, _elapsed_at_close(hours[hours[position].last])
            )
    while position < len(hours):
        if wanted <= _elapsed_at_close(hours[position]):
            return int(hours[position].open + wanted - hours[position].elapsed)
        position += 1
    return int(max(ts + duration, hours[len(hours) - 1].close))


@compiled
def _before(hours: Records, ts: int, duration: int, sessions: int) -> int:
    position = max(_position(hours, ts), 0)
    wanted = _elapsed(hours, ts) - duration
    if sessions:
        if hours[position].session < sessions:
            return ALWAYS
        into_session = _elapsed(hours, ts) - hours[hours[position].first].elapsed
        first = hours[_first_of_session(hours, hours[position].session - sessions)]
        position, wanted = first.last, first.elapsed + into_session
        if wanted >= _elapsed_at_close(hours[position]):
            return int(hours[position + 1].open - 1)
    while position >= 0:
        if wanted >= hours[position].elapsed:
            return int(hours[position].open + wanted - hours[position].elapsed)
        position -= 1
    return ALWAYS


@compiled
def _position(hours: Records, ts: int) -> int:
    """That of the last interval that has opened by `ts`, or -1."""
    low, high = 0, len(hours)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hours[middle].open <= ts else (low, middle)
    return low - 1


@compiled
def _first_of_session(hours: Records, session: int) -> int:
    low, high = 0, len(hours)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hours[middle].session < session else (low, middle)
    return low


@compiled
def _elapsed(hours: Records, ts: int) -> int:
    interval = hours[max(_position(hours, ts), 0)]
    return int(interval.elapsed + min(max(ts, interval.open), interval.close) - interval.open)


@compiled
def _elapsed_at_close(interval: Record) -> int:
    return int(interval.elapsed + interval.close - interval.open)
