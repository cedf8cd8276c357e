"""Which daily candle a date means, where the candles are not stamped at midnight."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from firsttouch.connectors.sources.batches import are_candles, by_symbol
from firsttouch.connectors.sources.candles.weekdays import (
    CLEARLY,
    FRIDAY,
    FROM_TUESDAY_TO_SATURDAY,
    MONDAY,
    SATURDAY,
    SUNDAY,
    count_by_weekday,
    trades_on,
)
from firsttouch.connectors.sources.cells.zones import to_local
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.ordering.merge_keys import Times
from firsttouch.engine.config.durations import DAY, HOUR
from firsttouch.engine.errors import InputError

DAY_BEFORE, SAME_DAY, DAY_AFTER = -23 * HOUR, 0, 11 * HOUR
"""By the day on which a candle is stamped: the start, from midnight, of 24 hours that hold its stamp."""

_FEW_ROWS, _MANY_ROWS = 2**12, 2**18
_SHORTEST_DAY = 20 * HOUR
_LONGEST_WEEKEND = 4 * DAY
_EARLIEST_MIDNIGHT = 11 * HOUR
"""In UTC: Auckland's, in summer."""
_EARLIEST_EVENING_OPEN = 17 * HOUR


def daily_stamps(prices: TickInput, *, if_lone: bool) -> Times | None:
    """The first stamps of candles of a day or more. `if_lone` decides where each symbol has only one."""
    if not prices.start.has_candles:
        return None
    # A table of many symbols needs more rows to reach over a weekend.
    for most in (_FEW_ROWS, _MANY_ROWS):
        with closing(prices.peek(most)) as batches:
            batch = next(filter(len, batches)).part(0, _MANY_ROWS)
        gaps = [np.diff(batch.ts[rows]) for _, rows in by_symbol(batch, are_candles(batch))]
        steps = np.concatenate([np.empty(0, np.int64), *gaps])
        steps = steps[steps != 0]
        if not (np.median(np.abs(steps)) >= _SHORTEST_DAY if len(steps) else if_lone):
            return None
        if np.ptp(batch.ts) >= 14 * DAY:
            break
    return batch.ts[are_candles(batch)]


def day_start(prices: Sequence[TickInput], zone: str | None, notes: Notes) -> int:
    """DAY_BEFORE, SAME_DAY or DAY_AFTER, as the weekdays of the stamps show. Raises if they leave doubt."""
    by_hour = {int(one.start.keys[0]) % DAY // HOUR: one for one in prices if len(one.start.keys)}
    starts = set[int]()
    for one in by_hour.values():
        if (stamps := daily_stamps(one, if_lone=True)) is not None:
            starts |= _day_starts(one, to_local(np.unique(stamps), zone), zone, notes)
    if len(starts) > 1:
        raise InputError(
            "some daily candles are stamped on the day that they stand for and others are not, so a date "
            "does not say which it means; give times in place of the dates, or replay each market by itself"
        )
    return starts.pop() if starts else SAME_DAY


def _day_starts(prices: TickInput, local: Times, zone: str | None, notes: Notes) -> set[int]:
    """What the stamps early in the day show, and what those late in it show."""
    if not (local % DAY).any():
        return {_start_of_midnights(local, prices, notes)}
    layout = prices.start.layout
    is_local = bool(zone or (layout and layout.has_local_times))
    is_late = local % DAY >= (_EARLIEST_MIDNIGHT if zone in (None, "UTC") else _EARLIEST_EVENING_OPEN)
    # Beside late stamps, midnight shows nothing: London's is 23:00 UTC in summer, and 00:00 in winter.
    early, late = local[~is_late & ((local % DAY > 0) | ~is_late.any())], local[is_late]
    starts = set[int]()
    for stamps, start_of, other_day in (
        (early, _start_of_early_stamps, "the day before"),
        (late, _start_of_late_stamps, "the next"),
    ):
        if not len(stamps):
            continue
        if (start := start_of(stamps, prices, is_local=is_local)) is None:
            raise _unclear_day(int(stamps[0]), other_day, is_local=is_local)
        starts.add(start)
    return starts


def _unclear_day(stamp: int, other_day: str, *, is_local: bool) -> InputError:
    clock = str(np.datetime64(stamp, "ns"))[11:16] + " UTC" * (not is_local)
    advice = (
        "give --bar-stamp open if it stands for the next, or --bar-stamp close if for its own"
        if is_local
        else "give --tz with the zone of the dates, such as Asia/Tokyo or UTC"
    )
    return InputError(
        f"a date cannot be matched to these daily prices: they are stamped at {clock}, and a stamp may stand "
        f"for its own day or for {other_day}; {advice}"
    )


def _start_of_midnights(stamps: Times, prices: TickInput, notes: Notes) -> int:
    """A close at midnight may only be dated, or may end the day before."""
    layout, stated = prices.start.layout, prices.context.options.bar_stamp
    is_close = bool(layout and layout.bar_stamp == "close")
    is_daily = len(stamps) == 1 or np.median(np.diff(stamps)) <= _LONGEST_WEEKEND
    if not is_daily or not (is_close or (prices.start.has_closes_alone and not stated)):
        return SAME_DAY
    if trades_on(stamps, MONDAY, and_not=SATURDAY):
        return SAME_DAY
    if not (stated or trades_on(stamps, SATURDAY, and_not=MONDAY)):
        notes.add(
            "A close stamped at midnight was taken for the day that starts then. "
            "If it ends the day before, give --bar-stamp close."
        )
        return SAME_DAY
    if not is_close:
        # Beside a session, each has been given to the one that follows it.
        raise InputError(FROM_TUESDAY_TO_SATURDAY)
    return DAY_AFTER


def _start_of_early_stamps(early: Times, prices: TickInput, *, is_local: bool) -> int | None:
    layout, days = prices.start.layout, count_by_weekday(early)
    is_close = bool(layout and layout.bar_stamp == "close")
    if days[SATURDAY] > CLEARLY * days[MONDAY] + 1:
        return DAY_AFTER
    # A close may be the end of the day before, further west, and an event would then enter a day early.
    is_sure = is_local or not is_close or days[MONDAY] > CLEARLY * days[SATURDAY]
    return SAME_DAY if is_sure else None


def _start_of_late_stamps(late: Times, prices: TickInput, *, is_local: bool) -> int | None:
    layout, stated = prices.start.layout, prices.context.options.bar_stamp
    days = count_by_weekday(late)
    weekends, fridays = days[SATURDAY] + days[SUNDAY], days[FRIDAY]
    if fridays > CLEARLY * weekends:
        return SAME_DAY
    starts_on_sunday = weekends > CLEARLY * fridays
    # A local afternoon is its own day's, but stamps from Sunday on may be UTC that has lost its zone.
    is_afternoon = is_local and (late % DAY).max() < _EARLIEST_EVENING_OPEN
    if is_afternoon and not starts_on_sunday:
        return SAME_DAY
    if not layout or layout.bar_stamp != "close":
        return DAY_BEFORE if (starts_on_sunday and not is_afternoon) or (is_local and stated) else None
    # Closes alone may keep the stamps of their candles' opens, or come from a market that trades on Sundays.
    is_sure = stated or not prices.start.has_closes_alone or (is_local and not starts_on_sunday)
    return SAME_DAY if is_sure else None
