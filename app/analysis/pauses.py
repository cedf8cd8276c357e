"""Pauses in trading, as a symbol's bars, counts or session show them."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from firsttouch.analysis.arrays import TableArray, Times
from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.config.durations import DAY, SECOND
from firsttouch.engine.kernel.schedules import day_of

# Weekdays alone give about 0.7, and weekends alone 0.14.
DAILY_PAUSES = 0.4
FEWEST_PAUSES = 2


def pause_length(bars: TableArray) -> float:
    """Nanoseconds without a tick that count as a pause in trading, such as a night."""
    typical = float(np.median(np.diff(bars["ts"]))) if len(bars) > 1 else 0.0
    return max(3600.0 * SECOND, 10 * typical)


def pauses_daily(counts: Mapping[str, Any]) -> bool:
    """From a symbol's counts in run.json. An outage or two is not enough."""
    if counts["pauses"] < FEWEST_PAUSES:
        return False
    return bool(counts["pauses"] >= DAILY_PAUSES * (counts["last_ts"] - counts["first_ts"]) / DAY)


def sessions_around(bars: TableArray, market: MarketHours) -> list[Times]:
    """For each session from just before the bars to just after them, its rows of open and close."""
    first, last = day_of(int(bars["start_ts"].min())), day_of(int(bars["ts"].max()))
    found = market.sessions(first - timedelta(2), last + timedelta(2)).values()
    return [np.array(session) for session in found if session]
