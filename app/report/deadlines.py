"""When a horizon in time runs out. No table says so for a bet that touched a barrier first."""

import numpy as np

from firsttouch.analysis.arrays import Times
from firsttouch.engine.config.durations import parse_span, sessions_in
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.kernel.schedules import Schedule


def deadlines(starts: Times, known: Times, settings: Settings) -> Times:
    """As the engine's `trading_time.after`, for many bets at once. A session's close can cut them short.

    `known` is when each signal was made, which for a candle is at its end.
    """
    horizon, market = settings.barriers.horizon, settings.session.market
    by_the_clock = starts + parse_span(horizon).ns
    if not market or not len(starts):
        return by_the_clock
    schedule = Schedule(market, [settings])
    schedule.cover(int(starts.min()))
    schedule.cover(int(starts.max()))
    if not len(hours := schedule.intervals()):
        return by_the_clock

    # A daily candle is stamped before its session, and counts from the open.
    opens = hours["open"].take(np.searchsorted(hours["ends_at"], starts, "right"), mode="clip")
    starts = np.where((starts < opens) & (opens < known), opens, starts)

    at_close = hours["elapsed"] + hours["close"] - hours["open"]
    own = hours[np.maximum(np.searchsorted(hours["open"], starts, "right") - 1, 0)]
    elapsed = own["elapsed"] + starts.clip(own["open"], own["close"]) - own["open"]
    wanted, earliest = elapsed + parse_span(horizon).ns, own["first"]
    if sessions := sessions_in(horizon):
        later = hours.take(np.searchsorted(hours["session"], own["session"] + sessions), mode="clip")
        into_session = elapsed - hours["elapsed"][own["first"]]
        wanted, earliest = (
            np.minimum(later["elapsed"] + into_session, at_close[later["last"]]),
            later["first"],
        )
    ending = hours.take(np.maximum(np.searchsorted(at_close, wanted), earliest), mode="clip")
    found: Times = ending["open"] + wanted - ending["elapsed"]
    return np.minimum(found, hours["close"][own["last"]]) if settings.session.flat_at_close else found
