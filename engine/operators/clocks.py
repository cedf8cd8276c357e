"""A symbol's clock: the time of its last used tick, and how other stamps stand to that."""

from firsttouch.engine.config.durations import DAY, parse_duration
from firsttouch.engine.config.settings import Ticks
from firsttouch.engine.operators.compiled import compiled, python_and_compiled
from firsttouch.engine.operators.record import INT, Record, RecordType, unstored

FAR_AHEAD = 7 * DAY
# The years 1780 to 2159: near enough that no deadline overflows.
FARTHEST_TIME = 6 * 10**18

CLOCK = RecordType(
    params=unstored(max_lateness=INT),
    started=INT,
    ts=INT,
    # When the last used tick was known to be good: for a held tick, the time of the one that confirmed it.
    known_ts=INT,
)


def configure(clock: Record, settings: Ticks) -> None:
    clock["params"]["max_lateness"] = parse_duration(settings.max_lateness)


@compiled
def start(clock: Record, ts: int) -> None:
    """Sets the clock, at a symbol's first tick or when its first stamps prove wrong."""
    clock.started, clock.ts, clock.known_ts = True, ts, ts


@python_and_compiled
def is_in_range(ts: int) -> bool:
    return -FARTHEST_TIME < ts < FARTHEST_TIME


@compiled
def is_late(clock: Record, ts: int) -> bool:
    return bool(clock.started and would_be_late(clock, ts, clock.ts))


@compiled
def would_be_late(clock: Record, ts: int, clock_ts: int) -> bool:
    """Whether this stamp would be late if the clock stood at `clock_ts`."""
    return bool(ts < clock_ts - clock.params.max_lateness)


@compiled
def is_far_ahead(clock: Record, ts: int) -> bool:
    return bool(ts > clock.ts + FAR_AHEAD)


@compiled
def is_far_behind(clock: Record, ts: int) -> bool:
    return bool(ts < clock.ts - FAR_AHEAD)


@compiled
def routine_until(clock: Record) -> int:
    """The time before which a stamp needs no confirmation."""
    return int(clock.ts + FAR_AHEAD)


@compiled
def update_known_ts(clock: Record, queue: Record) -> None:
    """Before the oldest held tick is used: moves `known_ts` to the newest of the ticks that confirmed it."""
    latest = max(clock.known_ts, queue.ticks[0].ts)
    for position in range(1, queue.held):
        # A stamp far ahead may be wrong, so it counts only if the next one agrees with it.
        ts = queue.ticks[position].ts
        agreed = position + 1 < queue.held and not would_be_late(clock, queue.ticks[position + 1].ts, ts)
        if ts <= max(latest, clock.ts) + FAR_AHEAD or agreed:
            latest = max(latest, ts)
    clock.known_ts = max(latest, clock.ts)
