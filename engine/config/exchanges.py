"""What pandas_market_calendars says of an exchange: its hours, and the years whose holidays it knows."""

import warnings
from collections import Counter
from datetime import MAXYEAR, MINYEAR, date
from functools import cache
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.errors import nearest

if TYPE_CHECKING:
    import pandas as pd

# The library has several calendars for these exchanges, and only one has the hours around the regular ones.
_WITH_EXTENDED_HOURS = {"XNYS": "NYSE", "XEUR": "EUREX_PrePost", "EUREX": "EUREX_PrePost"}
_REGULAR = ("market_open", "market_close")

# Holidays that follow the moon or a decree are listed by date, and the library does not say when a list
# ends. A calendar that lists this many in a typical one of these years cannot do without its list.
_TYPICAL_YEARS, _LISTED_A_YEAR = range(2021, 2026), 3
# A list that reaches this year was worked out ahead, for a holiday that comes every year.
_WORKED_OUT_AHEAD = 2040


@cache
def calendar(name: str, *, extended: bool = False) -> Any:
    # It takes half a second to import, which only a config with a calendar pays.
    import pandas_market_calendars as library

    if name not in (names := library.get_calendar_names()):
        by_lower = {known.lower(): known for known in names}
        raise ValueError(f'there is no such calendar; the nearest is "{by_lower[nearest(name, by_lower)]}"')
    # It warns of lunch breaks that have been abolished, which `opens_and_closes` allows for.
    with warnings.catch_warnings(action="ignore"):
        exchange = library.get_calendar(_WITH_EXTENDED_HOURS.get(name, name) if extended else name)
    if not exchange.regular_market_times.keys() >= set(_REGULAR):
        raise ValueError("the calendar library lacks this exchange's opening or closing time; give hours")
    return exchange


def has_extended_hours(name: str) -> bool:
    return {"pre", "post"} <= set(calendar(name, extended=True).regular_market_times)


def opens_and_closes(name: str, first: date, last: date, *, extended: bool) -> "pd.DataFrame":
    """A row for each trading day, of opens and closes in turn. With no lunch, the last pair is empty."""
    import pandas as pd

    exchange = calendar(name, extended=extended)
    with warnings.catch_warnings(action="ignore"):
        table = exchange.schedule(first, last, market_times="all")
    opens, closes = (nanoseconds(table[one]) for one in (("pre", "post") if extended else _REGULAR))
    stops = resumes = closes
    if "break_start" in table:
        stops, resumes = (nanoseconds(table[one]).clip(opens, closes) for one in ("break_start", "break_end"))
        has_break = (stops < resumes) & table["break_start"].notna().to_numpy()
        if abolished := exchange.discontinued_market_times.get("break_start"):
            has_break &= table.index < pd.Timestamp(abolished)
        stops, resumes = np.where(has_break, stops, closes), np.where(has_break, resumes, closes)
    return pd.DataFrame(np.column_stack([opens, stops, resumes, closes]), table.index)


@cache
def known_years(name: str, *, extended: bool) -> tuple[int, int]:
    """The first and the last. In any other, the library silently trades through some or all holidays."""
    exchange = calendar(name, extended=extended)
    rules = exchange.regular_holidays
    with warnings.catch_warnings(action="ignore"):
        ruled = set() if rules is None else _days(rules.holidays())
    listed = Counter(day.year for day in _days(exchange.adhoc_holidays) - ruled)
    first, last = MINYEAR, MAXYEAR
    if (typical := median(listed[year] for year in _TYPICAL_YEARS)) >= _LISTED_A_YEAR:
        full_years = [year for year, count in listed.items() if count >= typical / 2]
        first, last = min(full_years), max(full_years)
    elif ruled:
        first, last = min(ruled).year, max(ruled).year
        if max(listed, default=0) >= _WORKED_OUT_AHEAD:
            last = min(last, max(listed))
    # A calendar that the library takes from exchange_calendars may state limits of its own.
    if source := getattr(exchange, "_ec", None):
        first = max(first, getattr(source.bound_min(), "year", first))
        last = min(last, getattr(source.bound_max(), "year", last))
    return first, last


def nanoseconds(times: "pd.Series[Any] | pd.DatetimeIndex") -> NDArray[np.int64]:
    return times.to_numpy("datetime64[ns]").view(np.int64)


def _days(times: Any) -> set[date]:
    import pandas as pd

    return {pd.Timestamp(one).date() for one in times}
