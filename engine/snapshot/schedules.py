"""The trading hours in a snapshot: those of the days that its symbols' bars and bets reach."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.schedules import Schedule
from firsttouch.engine.operators.clocks import is_in_range


class StoredSchedule(msgspec.Struct):
    """Each day's opens and closes, from `first_day` on."""

    market: MarketHours
    first_day: date
    days: list[tuple[tuple[int, int], ...]]


def save(memory: Memory, indexes: Sequence[int]) -> list[StoredSchedule]:
    stored = []
    for schedule, users in _in_use(memory, np.array(indexes, np.int64)):
        clocks = memory.symbols["clock"]["ts"][users]
        oldest = min(int(ts) for index in users for ts in (*memory.past_bars(index)["ts"][:1], clocks.min()))
        days = schedule.to_store(oldest, int(clocks.max()))
        stored.append(StoredSchedule(schedule.market, min(days), list(days.values())))
    return sorted(stored, key=lambda one: str(one.market))


def load(stored: list[StoredSchedule], memory: Memory) -> None:
    by_market = {schedule.market: schedule for schedule in memory.templates.schedules}
    for one in stored:
        times = [ts for day in one.days for interval in day for ts in interval]
        first, last = one.market.known_days()
        if (
            not all(is_in_range(a) and a <= b for a, b in pairwise(times))
            or not first.year - 1 <= one.first_day.year <= last.year
        ):
            raise ValueError("its trading hours are out of order")
        by_market[one.market].restore({one.first_day + timedelta(n): day for n, day in enumerate(one.days)})
    memory.lay_out_schedules()


def outrun_snapshot(memory: Memory) -> bool:
    return any(
        schedule.outruns_snapshot(int(memory.symbols["clock"]["ts"][users].max()))
        for schedule, users in _in_use(memory, np.arange(len(memory.symbols)))
    )


def _in_use(memory: Memory, indexes: NDArray[np.int64]) -> Iterator[tuple[Schedule, NDArray[np.int64]]]:
    """Each schedule, with those of these symbols that have had a tick under it."""
    symbols = memory.symbols
    for number, schedule in enumerate(memory.templates.schedules):
        uses_it = (symbols["session"]["params"]["schedule"] == number) & (symbols["clock"]["started"] > 0)
        if len(users := indexes[uses_it[indexes]]):
            yield schedule, users
