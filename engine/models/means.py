"""An exponentially weighted mean, for Python and as a record. A starting weight makes its value a prior."""

import msgspec

from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, Record, RecordType

SLOW_KEEP = 1 - 1 / 2000

MEAN = RecordType(value=FLOAT, weight=FLOAT)


def _add(mean: Record, value: float, keep: float) -> None:
    mean.weight = mean.weight * keep + 1
    mean.value += (value - mean.value) / mean.weight


add = compiled(_add)


class Mean(msgspec.Struct, array_like=True):
    """For the models that run in Python."""

    value: float = 0.0
    weight: float = 0.0

    add = _add
