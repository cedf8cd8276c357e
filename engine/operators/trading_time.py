"""Durations that run only while the market is open.

`hours` is the symbol's market's intervals, in order. With no session it is empty, and all time counts.
"""

from firsttouch.engine.config.durations import ALWAYS, DAY, WEEK
from firsttouch.engine.operators.compiled import compiled, hot, python_and_compiled
from firsttouch.engine.operators.record import INT, Record, Records, RecordType

# A stretch in which the market is open. `ends_at` is past its closing second, and `elapsed` is the trading
# time before it. `first` and `last` are the positions of its session's first and last interval.
INTERVAL = RecordType(open=INT, close=INT, ends_at=INT, elapsed=INT, session=INT, first=INT, last=INT)
# Time 0 is a Thursday.
FIRST_MONDAY = 4 * DAY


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


@python_and_compiled
def grid_origin(duration: int) -> int:
    """A time at which a step of the UTC grid starts. Whole weeks start on a Monday."""
    return FIRST_MONDAY if duration % WEEK == 0 else 0


@compiled
def end_of_bar(hours: Records, ts: int, duration: int) -> int:
    """Where the time bar that holds `ts` ends: on the UTC grid, or on one from the open, cut at the close."""
    if not len(hours):
        return ts + duration - (ts - grid_origin(duration)) % duration
    interval = hours[position_of(hours, ts)]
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
def position_of(hours: Records, ts: int) -> int:
    """That of the last interval that has opened by `ts`, or of the first."""
    low, high = 0, len(hours)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hours[middle].open <= ts else (low, middle)
    return max(low - 1, 0)


@compiled
def close_of_session(hours: Records, ts: int) -> int:
    """That of the last session that had opened before `ts`."""
    return int(hours[hours[position_of(hours, ts - 1)].last].close)


@compiled
def _after(hours: Records, ts: int, duration: int, sessions: int) -> int:
    position = position_of(hours, ts)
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
    position = position_of(hours, ts)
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
def _first_of_session(hours: Records, session: int) -> int:
    low, high = 0, len(hours)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if hours[middle].session < session else (low, middle)
    return low


@compiled
def _elapsed(hours: Records, ts: int) -> int:
    interval = hours[position_of(hours, ts)]
    return int(interval.elapsed + min(max(ts, interval.open), interval.close) - interval.open)


@compiled
def _elapsed_at_close(interval: Record) -> int:
    return int(interval.elapsed + interval.close - interval.open)
