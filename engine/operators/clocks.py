"""A symbol's clock, and how other stamps stand to it.

A stamp that is wrongly ahead would make the good ticks after it late. So one that is far ahead for this
symbol must be confirmed first, and if a nearer one does make ticks late, the clock soon goes back.
"""

from firsttouch.engine.config.durations import ALWAYS, HOUR, SECOND, parse_duration
from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators import candles, gaps
from firsttouch.engine.operators.compiled import compiled, hot, python_and_compiled
from firsttouch.engine.operators.record import INT, Field, Record, Records, RecordType, unstored

# The years 1780 to 2159: near enough that no deadline overflows.
FARTHEST_TIME = 6 * 10**18
# A jump of the clock is in doubt for this many ticks, and is undone after this many late ones in a row.
DOUBTED_TICKS = LATE_TICKS_TO_REWIND = 8

CLOCK = RecordType(
    # A gap of up to `routine_gap` needs no look.
    params=unstored(max_lateness=INT, routine_gap=INT),
    started=INT,
    # The time of the last used tick.
    ts=INT,
    # When it was known to be good: for a held tick, the time of the one that confirmed it.
    known_ts=INT,
)

# The clock's last move by more than a routine gap: the tick that made it or that it came after, and what
# stood before. `late_ticks` counts those in a row that it has made late.
JUMP = RecordType(
    seq=Field(INT, default=-DOUBTED_TICKS),
    by_tick=INT,
    from_ts=INT,
    to_ts=INT,
    gaps_before=gaps.GAPS,
    late_ticks=INT,
)

PASSED = RecordType(
    # How far the symbol's time has moved with no tick. Unless a clock row said so, it is only implied: by
    # the group's ticks, or by an event.
    ts=Field(INT, default=ALWAYS),
    is_implied=Field(INT, stored_as="by_group"),
    # The last clock row's stamp, and the gap before it.
    row_ts=Field(INT, default=ALWAYS),
    row_gap=INT,
    # How far the rest of the group had come when the symbol last had a tick that was far ahead.
    group_ts=Field(INT, default=ALWAYS),
)


def configure(clock: Record, settings: Ticks) -> None:
    lateness = parse_duration(settings.max_lateness)
    clock["params"] = (lateness, min(max(lateness, SECOND), HOUR // 2))


@compiled
def start(symbol: Record, seq: int, ts: int) -> None:
    """At a symbol's first tick. Its stamp is in doubt as any jump is."""
    symbol.gaps.total = symbol.gaps.weight = 0.0
    symbol.gaps.seq, symbol.gaps.ts = seq, ts
    symbol.jump.gaps_before = symbol.gaps
    symbol.jump.seq, symbol.jump.by_tick = seq, True
    symbol.jump.from_ts, symbol.jump.to_ts = -FARTHEST_TIME, ts
    _set(symbol, ts)


@compiled
def time_to_rewind_to(symbol: Record, ts: int) -> int:
    """The late tick's stamp, or where the clock stood before its jump if the tick is only a little older."""
    from_ts = symbol.jump.from_ts
    return max(ts, from_ts) if jump_made_late(symbol, ts) else ts


@compiled
def rewind(symbol: Record, ts: int) -> None:
    if jump_is_in_doubt(symbol):
        symbol.gaps = symbol.jump.gaps_before
    else:
        gaps.catch_up(symbol)
    symbol.gaps.seq, symbol.gaps.ts = symbol.screen.seq, ts
    symbol.jump.seq, symbol.jump.late_ticks = -DOUBTED_TICKS, 0
    _set(symbol, ts)


@hot
def now(symbol: Record) -> int:
    return int(max(symbol.clock.ts, symbol.passed.ts))


@python_and_compiled
def is_in_range(ts: int) -> bool:
    return -FARTHEST_TIME < ts < FARTHEST_TIME


@compiled
def is_late(symbol: Record, ts: int) -> bool:
    """Time that is only implied makes no tick late. A group has its own rule for members that lag."""
    clock = symbol.clock
    return bool(
        clock.started and would_be_late(clock, ts, clock.ts if symbol.passed.is_implied else now(symbol))
    )


@compiled
def would_be_late(clock: Record, ts: int, clock_ts: int) -> bool:
    """Whether this stamp would be late if the clock stood at `clock_ts`."""
    return bool(ts + clock.params.max_lateness < clock_ts)


@compiled
def jump_is_in_doubt(symbol: Record) -> bool:
    return bool(symbol.screen.seq - symbol.jump.seq < DOUBTED_TICKS)


@compiled
def disputes_jump(symbol: Record, ts: int) -> bool:
    """Whether a late stamp would be in time, had the clock not made its last move."""
    return jump_made_late(symbol, ts) or is_just_behind(symbol, ts)


@compiled
def jump_made_late(symbol: Record, ts: int) -> bool:
    jump = symbol.jump
    return jump_is_in_doubt(symbol) and ts < jump.to_ts and not would_be_late(symbol.clock, ts, jump.from_ts)


@compiled
def jump_was_followed(symbol: Record, late_ts: int) -> bool:
    """Whether a tick has been used since the jump that made this stamp late."""
    return bool(jump_made_late(symbol, late_ts) and symbol.screen.seq > symbol.jump.seq)


@compiled
def is_just_behind(symbol: Record, ts: int) -> bool:
    """With little or no lateness allowed, even a routine gap can be a wrong stamp that makes ticks late."""
    return bool(ts >= symbol.clock.ts - symbol.clock.params.routine_gap)


@compiled
def must_rewind(symbol: Record, ts: int) -> bool:
    return bool(symbol.jump.late_ticks >= LATE_TICKS_TO_REWIND and disputes_jump(symbol, ts))


@compiled
def is_far_behind(clock: Record, ts: int) -> bool:
    return bool(ts < clock.ts - gaps.FAR_AHEAD)


@compiled
def note_jump(symbol: Record, hours: Records, seq: int, ts: int) -> None:
    """Before a tick that comes after more than a routine gap moves the clock."""
    jump = symbol.jump
    gaps.catch_up(symbol)
    jump.from_ts, jump.gaps_before = symbol.clock.ts, symbol.gaps
    jump.seq, jump.by_tick, jump.to_ts = seq, True, ts
    gaps.add(symbol, hours, seq, ts)


@compiled
def time_of_tick(symbol: Record, ts: int) -> int:
    """The time at which a tick with this stamp is used: never before the clock's."""
    if symbol.passed.is_implied and would_be_late(symbol.clock, ts, symbol.passed.ts):
        # The tick lags its group or an event. It keeps its own time, but is known no earlier.
        symbol.passed.ts = ALWAYS
    symbol.jump.late_ticks = 0
    return max(ts, now(symbol))


@compiled
def update_known_ts(symbol: Record, held: Records, hours: Records) -> None:
    """Before the oldest held tick is used: moves `known_ts` to the newest of the ticks that confirmed it."""
    clock, count = symbol.clock, symbol.queue.held
    latest = max(clock.known_ts, now(symbol), candles.complete_ts(held[0]))
    for position in range(1, count - 1):
        # A stamp far ahead may be wrong, so it counts only if the next one agrees with it.
        ts = held[position].ts
        agreed = not would_be_late(clock, held[position + 1].ts, ts)
        if agreed or not gaps.is_far_ahead(symbol, hours, latest, ts):
            latest = max(latest, candles.complete_ts(held[position]))
    clock.known_ts = latest
    if count > 1:
        know_newest(symbol, held, hours)


@compiled
def know_newest(symbol: Record, held: Records, hours: Records) -> None:
    """Moves `known_ts` to the newest held tick, unless its stamp is in doubt."""
    if not gaps.doubts_newest(symbol, held, hours):
        symbol.clock.known_ts = max(symbol.clock.known_ts, candles.complete_ts(held[symbol.queue.held - 1]))


@compiled
def doubts_clock_row(symbol: Record, ts: int) -> bool:
    passed = symbol.passed
    return bool(
        ts - max(symbol.clock.ts, passed.row_ts) > max(gaps.longest_gap(symbol), 3.0 * passed.row_gap)
    )


@compiled
def believe_clock_row(symbol: Record, ts: int) -> None:
    passed = symbol.passed
    if ts > passed.row_ts:
        passed.row_gap = ts - (symbol.clock.ts if passed.row_ts == ALWAYS else passed.row_ts)
        passed.row_ts = ts


@compiled
def pass_time(symbol: Record, ts: int, known_ts: int, is_implied: bool) -> None:
    """Moves time on for a symbol that has had no tick."""
    jump = symbol.jump
    if not is_implied:
        jump.from_ts, jump.gaps_before = symbol.clock.ts, symbol.gaps
        jump.seq, jump.by_tick, jump.to_ts = symbol.screen.seq, False, known_ts
    symbol.passed.ts, symbol.passed.is_implied = ts, is_implied
    symbol.clock.known_ts = max(symbol.clock.known_ts, known_ts)


@compiled
def _set(symbol: Record, ts: int) -> None:
    symbol.clock.started, symbol.clock.ts, symbol.clock.known_ts = True, ts, ts
    symbol.passed.ts = symbol.passed.row_ts = symbol.passed.group_ts = ALWAYS
    symbol.passed.row_gap = 0
