"""On which weekdays daily prices are stamped, which shows whether a stamp stands for another day."""

import numpy as np

from firsttouch.connectors.sources.ordering.merge_keys import Times
from firsttouch.engine.config.durations import DAY

MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6
CLEARLY = 4
"""How many times as common one weekday must be as another. Some markets hold a rare weekend session."""
FROM_TUESDAY_TO_SATURDAY = (
    "these closes are stamped at midnight from Tuesday to Saturday, so each may end the day before; "
    "give --bar-stamp close if it does, or --bar-stamp open if it stands for the day that starts then"
)


def trades_on(stamps: Times, day: int, *, and_not: int) -> bool:
    """Whether sorted local stamps, each there once, clearly fall on one weekday and not on the other."""
    days, spanned = count_by_weekday(stamps), count_by_weekday(np.arange(stamps[0], stamps[-1], DAY))
    is_missing = spanned[and_not] and not (days[and_not] or days[SUNDAY])
    return days[day] > (0 if is_missing else CLEARLY * days[and_not] + 1)


def count_by_weekday(local: Times) -> list[int]:
    """How many stamps fall on each, from Monday."""
    counts: list[int] = np.bincount((local // DAY + 3) % 7, minlength=7).tolist()
    return counts
