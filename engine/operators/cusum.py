"""Events: the symmetric CUSUM filter on log returns of closes, or every bar."""

from firsttouch.engine.config.settings import Events
from firsttouch.engine.operators.compiled import FLOAT, INT, Record, compiled, record

CUSUM = record(rule=record(every_bar=INT, multiple=FLOAT, fixed=FLOAT), rise=FLOAT, fall=FLOAT)


def configure(cusum: Record, settings: Events) -> None:
    cusum["rule"] = (settings.kind == "every_bar", settings.multiple, settings.threshold or 0)


@compiled
def fires(cusum: Record, log_return: float, volatility: float) -> bool:
    rule = cusum.rule
    if rule.every_bar:
        return True
    threshold = rule.fixed if rule.fixed > 0 else rule.multiple * volatility
    if not threshold > 0:
        return False
    cusum.rise = max(0.0, cusum.rise + log_return)
    cusum.fall = min(0.0, cusum.fall + log_return)
    if cusum.fall < -threshold:
        cusum.fall = 0.0
        return True
    if cusum.rise > threshold:
        cusum.rise = 0.0
        return True
    return False
