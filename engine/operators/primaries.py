"""The compiled primaries. Each gives a side and how strongly it holds it."""

from firsttouch.engine.config.settings import Primary
from firsttouch.engine.operators import history as bar_history
from firsttouch.engine.operators.compiled import FLOAT, INT, Record, Records, compiled, hot, record
from firsttouch.engine.ticks import NO_SIGN

LONG, BOLLINGER, CROSSOVER, EXTERNAL, ONLINE, USERS_OWN = range(6)
_KINDS = {
    "long": LONG,
    "bollinger": BOLLINGER,
    "crossover": CROSSOVER,
    "external": EXTERNAL,
    "online": ONLINE,
}

# On a price grid, closes land exactly on a band and averages tie. Rounding must not decide those.
ON_THE_BAND = 1e-9
TIED = 1e-13

PRIMARY = record(rule=record(kind=INT, window=INT, width=FLOAT, fast=INT), call=INT)


def configure(primary: Record, settings: Primary) -> None:
    kind = _KINDS.get(settings.kind, USERS_OWN)
    window = {BOLLINGER: settings.window, CROSSOVER: settings.slow}.get(kind, 0)
    primary["rule"] = (kind, window, settings.width, settings.fast)


@hot
def heed(primary: Record, call: int) -> None:
    """Notes an outside call, which stands until the next."""
    if call != NO_SIGN:
        primary.call = (call > 0) - (call < 0)


@compiled
def decide(primary: Record, history: Record, past: Records, target: float) -> tuple[int, float]:
    """The side and the confidence. The primaries that run in Python get 0 here."""
    rule = primary.rule
    if history.bars < rule.window:
        return 0, 0.0
    if rule.kind == LONG:
        return 1, 1.0
    if rule.kind == EXTERNAL:
        return primary.call, 1.0
    if rule.kind == BOLLINGER:
        half_widths = bar_history.z_score(history, past, rule.window) / rule.width
        if abs(half_widths) >= 1 - ON_THE_BAND:
            return -1 if half_widths > 0 else 1, abs(half_widths)
    if rule.kind == CROSSOVER:
        gap = bar_history.above_mean(history, past, rule.window) - bar_history.above_mean(
            history, past, rule.fast
        )
        gap /= bar_history.ago(history, past, 0).close
        if abs(gap) > TIED:
            return 1 if gap > 0 else -1, abs(gap) / target
    return 0, 0.0
