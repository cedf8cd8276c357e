"""The trading hours in a snapshot: those of the days that its symbols' bars and bets reach."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.calendars import FIRST_DAY, LAST_DAY, MarketHours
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
        memory.symbols["transient"]["hours_stored_until"][users] = schedule.served_until(days)
        stored.append(StoredSchedule(schedule.market, min(days), list(days.values())))
    return sorted(stored, key=lambda one: str(one.market))


def load(stored: list[StoredSchedule], memory: Memory, indexes: Sequence[int]) -> None:
    by_market = {one.market: one for one in stored}
    for schedule, users in _in_use(memory, np.array(indexes, np.int64)):
        one = by_market[schedule.market]
        times = [ts for day in one.days for interval in day for ts in interval]
        in_order = all(map(is_in_range, times)) and times == sorted(times)
        if not (in_order and FIRST_DAY.year - 1 <= one.first_day.year <= LAST_DAY.year):
            raise ValueError("its trading hours are out of order")
        days = {one.first_day + timedelta(n): day for n, day in enumerate(one.days)}
        schedule.restore(days)
        memory.symbols["transient"]["hours_stored_until"][users] = schedule.served_until(days)
    memory.lay_out_schedules()


def outrun_snapshot(memory: Memory) -> bool:
    symbols = memory.symbols
    return any(
        (symbols["clock"]["ts"][users] >= symbols["transient"]["hours_stored_until"][users]).any()
        for _, users in _in_use(memory, np.arange(len(symbols)))
    )


def _in_use(memory: Memory, indexes: NDArray[np.int64]) -> Iterator[tuple[Schedule, NDArray[np.int64]]]:
    """Each schedule, with those of these symbols that have had a tick under it."""
    symbols = memory.symbols
    for number, schedule in enumerate(memory.templates.schedules):
        uses_it = (symbols["session"]["params"]["schedule"] == number) & (symbols["clock"]["started"] > 0)
        if len(users := indexes[uses_it[indexes]]):
            yield schedule, users
