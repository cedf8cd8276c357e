"""Events: the symmetric CUSUM filter on log returns of closes, or every bar."""

from firsttouch.engine.config.settings import Events
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, RecordType, unstored

CUSUM = RecordType(
    params=unstored(every_bar=INT, events_are_given=INT, multiple=FLOAT, fixed=FLOAT), rise=FLOAT, fall=FLOAT
)


def configure(cusum: Record, settings: Events) -> None:
    cusum["params"] = (
        settings.kind == "every_bar",
        settings.kind == "given",
        settings.multiple,
        settings.threshold or 0,
    )


@compiled
def fires(cusum: Record, log_return: float, volatility: float) -> bool:
    params = cusum.params
    if params.every_bar or params.events_are_given:
        return bool(params.every_bar)
    threshold = params.fixed if params.fixed > 0 else params.multiple * volatility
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
