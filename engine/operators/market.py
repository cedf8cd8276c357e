"""Whole-market statistics of a group of symbols, on a grid in event time."""

import math

from firsttouch.engine.config.durations import ALWAYS, NEVER
from firsttouch.engine.operators import clocks, gaps, trading_time
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored

# A tick that was late or held may be older than the newest intervals, and must not read them.
INTERVALS_KEPT = 16
RISES_COUNTED = 5
RECENT_KEEP, LONG_RUN_KEEP = 1 - 2 / 11, 1 - 2 / 1001

INTERVAL = RecordType(ended_at=INT, mean=FLOAT, dispersion=FLOAT, rises=FLOAT, volatile=FLOAT, coverage=FLOAT)

MARKET = RecordType(
    params=unstored(interval=INT, takes_all=INT, is_pooled=INT),
    # Members lie side by side among the symbols.
    # A member's tick from `wakes_ts` on may let another's deadline pass.
    transient=unstored(first=INT, members=INT, wakes_ts=INT),
    ends_at=INT,
    # The last move to a new interval: where the one before began, which member's tick made it, and how many
    # ticks it has made late while no other member bore it out.
    previous_start=Field(INT, default=NEVER),
    moved_by=Field(INT, default=0),
    late_ticks=Field(INT, default=0),
    # In a pool, when the last label or bar that its model has seen was known.
    known_ts=Field(INT, default=ALWAYS),
    intervals=INT,
    rise_bits=INT,
    recent_move=FLOAT,
    recent_weights=FLOAT,
    long_run_move=FLOAT,
    long_run_weights=FLOAT,
    kept=Field(INTERVAL, INTERVALS_KEPT),
)

# `market` is -1 for a symbol in no group. The price and seq are those at the last interval's end, and
# `known` is the newest interval that had ended by the member's last tick.
# Members are taken by name, so that the order in which they came changes no output. `rank` is this one's
# position in that order, and the nth member's `by_name` is the index of the one whose rank is n.
MEMBERSHIP = RecordType(
    transient=unstored(market=INT, rank=INT, by_name=INT), price=FLOAT, seq=INT, known=INTERVAL
)


@compiled
def index_of(market: Record, symbols: Records, rank: int) -> int:
    return int(symbols[market.transient.first + rank].membership.transient.by_name)


@compiled
def starts_at(market: Record) -> int:
    return ALWAYS if market.ends_at == ALWAYS else int(market.ends_at - market.params.interval)


@compiled
def advance(market: Record, symbols: Records, ts: int, mover: int) -> None:
    """Ends the current interval if the member's `ts` lies past it. Intervals with no tick are skipped."""
    if ts < market.ends_at:
        return
    total = squares = 0.0
    priced = traded = 0
    for rank in range(market.transient.members):
        member = symbols[index_of(market, symbols, rank)]
        if member.membership.price > 0:
            change = math.log(member.screen.price / member.membership.price)
            total += change
            squares += change * change
            priced += 1
            traded += member.screen.seq != member.membership.seq
        # A first tick's stamp may yet prove wrong, so a member's prices count from its second tick.
        if member.screen.seq != member.queue.first.seq:
            member.membership.price, member.membership.seq = member.screen.price, member.screen.seq
        # Its next tick must leave the fast path, to be given the new interval.
        member.limits.until = ALWAYS
    if priced >= (2 if market.params.takes_all else market.transient.members):
        mean = total / priced
        _add_interval(market, mean, math.sqrt(max(squares / priced - mean * mean, 0.0)), traded / priced)
    market.previous_start, market.late_ticks = starts_at(market), 0
    market.moved_by = symbols[mover].membership.transient.rank
    length = market.params.interval
    market.ends_at = ts + length - (ts - trading_time.grid_origin(length)) % length


@compiled
def admits(market: Record, symbols: Records, ts: int, max_lateness: int) -> bool:
    """Whether a tick is in time for its group. If a wrong stamp moved the group on, the group goes back."""
    if ts + max_lateness >= starts_at(market):
        return True
    in_doubt = ts + max_lateness >= market.previous_start
    for index in range(market.transient.first, market.transient.first + market.transient.members):
        member = symbols[index]
        if member.clock.started and member.clock.ts >= starts_at(market):
            in_doubt = in_doubt and member.membership.transient.rank == market.moved_by
            in_doubt = in_doubt and (clocks.jump_is_in_doubt(member) or clocks.is_just_behind(member, ts))
    market.late_ticks = market.late_ticks + 1 if in_doubt else 0
    if market.late_ticks <= clocks.LATE_TICKS_TO_REWIND:
        return False
    market.ends_at, market.late_ticks = market.previous_start + market.params.interval, 0
    if market.previous_start == ALWAYS:
        market.ends_at = ALWAYS
    elif market.intervals and market.kept[(market.intervals - 1) % INTERVALS_KEPT].ended_at == market.ends_at:
        market.intervals -= 1
    forget_passed_time(market, symbols)
    return True


@compiled
def forget_passed_time(market: Record, symbols: Records) -> None:
    """A member's stamp has proved wrong, so the time that the group let pass for the others may be too."""
    market.known_ts = ALWAYS
    for index in range(market.transient.first, market.transient.first + market.transient.members):
        member = symbols[index]
        member.limits.until = ALWAYS
        if member.passed.is_implied:
            member.passed.ts, member.clock.known_ts = ALWAYS, member.clock.ts


@compiled
def latest_ts(market: Record, symbols: Records) -> int:
    """The time of the group's last used tick."""
    latest = ALWAYS
    for index in range(market.transient.first, market.transient.first + market.transient.members):
        if symbols[index].clock.started:
            latest = max(latest, symbols[index].clock.ts)
    return latest


@compiled
def believed_ts(market: Record, symbols: Records, ts: int) -> int:
    """How far an unconfirmed tick moves the group's time: as far as its busiest member would believe."""
    latest, gap = ALWAYS, float(clocks.FARTHEST_TIME)
    for index in range(market.transient.first, market.transient.first + market.transient.members):
        member = symbols[index]
        if member.clock.started:
            latest = max(latest, member.clock.ts)
            if ts <= latest + member.clock.params.routine_gap:
                return ts
    for index in range(market.transient.first, market.transient.first + market.transient.members):
        if symbols[index].clock.started:
            gap = min(gap, gaps.longest_gap(symbols[index]))
    return ts if ts - latest <= gap else latest


@compiled
def wake_for(market: Record, symbols: Records, member: Record) -> None:
    """Has the members' ticks leave the fast path once they can let this member's next deadline pass."""
    if member.limits.due == NEVER:
        return
    ts = member.limits.due + member.clock.params.max_lateness
    if ts < market.transient.wakes_ts:
        market.transient.wakes_ts = ts
        for index in range(market.transient.first, market.transient.first + market.transient.members):
            symbols[index].limits.until = min(symbols[index].limits.until, ts)


@compiled
def catch_up_with_pool(market: Record, member: Record, row_ts: int) -> None:
    """Before the pool's model scores a signal. No member lags by more than this unless a stamp was wrong."""
    if market.known_ts <= row_ts + market.params.interval + member.clock.params.max_lateness:
        member.clock.known_ts = max(member.clock.known_ts, market.known_ts)


@compiled
def show_to_member(membership: Record, market: Record, ts: int) -> None:
    """Gives a member the newest interval that had ended by `ts`, if that is still kept."""
    for age in range(min(market.intervals, INTERVALS_KEPT)):
        interval = market.kept[(market.intervals - 1 - age) % INTERVALS_KEPT]
        if interval.ended_at <= ts:
            membership.known = interval
            return


@compiled
def _add_interval(market: Record, mean: float, dispersion: float, coverage: float) -> None:
    market.recent_weights = market.recent_weights * RECENT_KEEP + 1
    market.recent_move += (abs(mean) - market.recent_move) / market.recent_weights
    market.long_run_weights = market.long_run_weights * LONG_RUN_KEEP + 1
    market.long_run_move += (abs(mean) - market.long_run_move) / market.long_run_weights
    market.rise_bits = (2 * market.rise_bits + (mean > 0)) % 2**RISES_COUNTED

    interval = market.kept[market.intervals % INTERVALS_KEPT]
    interval.ended_at, interval.mean, interval.dispersion = market.ends_at, mean, dispersion
    interval.rises = 0
    for bit in range(RISES_COUNTED):
        interval.rises += (market.rise_bits >> bit) & 1
    interval.volatile = market.recent_move > market.long_run_move
    interval.coverage = coverage
    market.intervals += 1
