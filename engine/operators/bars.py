"""The bar being built, and the measure that closes it. `thresholds` decides how far the measure must go."""

from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.intrinsics import choose
from firsttouch.engine.operators.record import FLOAT, INT, Record, RecordType, unstored

TIME, PLAIN, IMBALANCE, RUN = range(4)

Measure = tuple[float, float, float]
"""Flow, counterflow and threshold."""

BAR = RecordType(
    # A tick weighs per_tick + size x (per_size + per_value x price).
    params=unstored(style=INT, per_tick=FLOAT, per_size=FLOAT, per_value=FLOAT),
    ticks=INT,
    high=FLOAT,
    low=FLOAT,
    volume=FLOAT,
    value=FLOAT,
    buy_volume=FLOAT,
    # The sum of weights: all of them, signed, or for runs the buys', with the sells' in counterflow.
    flow=FLOAT,
    counterflow=FLOAT,
    threshold=FLOAT,
    # Each tick multiplies the threshold by this.
    decay=FLOAT,
    # The length, in ticks, at which `thresholds.review` looks at a bar that has not closed.
    review_at=INT,
    open=FLOAT,
    start_seq=INT,
    start_ts=INT,
)


def configure(bar: Record, settings: Settings) -> None:
    unit, _, style = settings.bars.kind.partition("_")
    multiplier = settings.ticks.multiplier
    dollar = (0, multiplier, 0) if settings.ticks.inverse else (0, 0, multiplier)
    weights = {"volume": (0, 1, 0), "dollar": dollar}.get(unit, (1, 0, 0))
    bar["params"] = (
        TIME if unit == "time" else {"": PLAIN, "imbalance": IMBALANCE, "run": RUN}[style],
        *weights,
    )


@hot
def begin(bar: Record, seq: int, ts: int, price: float) -> None:
    bar.start_seq, bar.start_ts = seq, ts
    bar.open = bar.high = bar.low = price


@hot
def weight_of(bar: Record, price: float, size: float) -> float:
    return float(bar.params.per_tick + size * (bar.params.per_size + bar.params.per_value * price))


@hot
def measure_with(bar: Record, weight: float, direction: float) -> Measure:
    """The measure as it would stand with this tick."""
    style = bar.params.style
    if style == PLAIN:
        return bar.flow + weight, 0.0, bar.threshold * choose(weight > 0, bar.decay, 1.0)
    bought, sold = choose(direction > 0, weight, 0.0), choose(direction < 0, weight, 0.0)
    # A tick that cannot move the measure does not lower the threshold either.
    threshold = bar.threshold * choose((bought + sold > 0) | (style == TIME), bar.decay, 1.0)
    if style == RUN:
        return bar.flow + bought, bar.counterflow + sold, threshold
    return bar.flow + choose(style == IMBALANCE, bought - sold, 0.0), 0.0, threshold


@hot
def reaches(measure: Measure) -> bool:
    flow, counterflow, threshold = measure
    return bool(choose(counterflow > abs(flow), counterflow, abs(flow)) >= threshold)


@hot
def add(bar: Record, price: float, size: float, direction: float, measure: Measure) -> None:
    bar.flow, bar.counterflow, bar.threshold = measure
    bar.ticks += 1
    bar.high = choose(bar.high > price, bar.high, price)
    bar.low = choose(bar.low < price, bar.low, price)
    bar.volume += size
    bar.value += price * size
    bar.buy_volume += choose(direction > 0, size, 0.0)


@hot
def widen(bar: Record, high: float, low: float) -> None:
    bar.high, bar.low = max(bar.high, high), min(bar.low, low)


@compiled
def clear(bar: Record) -> None:
    bar.ticks = 0
    bar.volume = bar.value = bar.buy_volume = bar.flow = bar.counterflow = 0.0


@compiled
def rescale(bar: Record, ratio: float, size_ratio: float) -> None:
    bar.open *= ratio
    bar.high *= ratio
    bar.low *= ratio
    bar.volume *= size_ratio
    bar.buy_volume *= size_ratio
    bar.value *= ratio * size_ratio
    if bar.params.per_size:
        bar.flow *= size_ratio
        bar.counterflow *= size_ratio
