"""The registry of built-in features, and how each is computed from the bars up to the event's own.

A feature that comes out NaN or infinite, as one does that cannot be computed yet, counts as 0.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.operators import history
from firsttouch.engine.operators.compiled import compiled, switch
from firsttouch.engine.operators.record import Record, Records

if TYPE_CHECKING:
    from firsttouch.engine.config.settings import Features

REGIME_WINDOW = 20
# Price impact is in basis points for a million dollars. As a plain ratio it is too small for scikit-learn's
# trees, which take values within 1e-7 as equal.
BPS_PER_MILLION = 1e10

Compute = Callable[[Record, Records, Record, int], float]
"""Takes the symbol, the array of past bars, the signal and the window."""


class Feature(NamedTuple):
    """A built-in feature, and what the config, the kernel and the models must know of it."""

    compute: Compute
    least_window: int = 0
    """Above 0, its name ends in a window of at least this many bars, as return_5 does."""
    window_setting: "Callable[[Features], int] | None" = None
    """Where the window comes from, if it has one that is not in its name."""
    neutral: float | None = None
    """For one that says "up" or "down": the value that says neither. Models multiply it by the side."""
    may_have_direction: bool = False
    """Models get it both as it is and multiplied by the side."""
    needs_side: bool = False
    """It is computed after the primary has chosen the side, so no primary sees it."""
    of_market: bool = False
    """Every member of a group gets it, and no other symbol."""
    reserved: bool = True
    """If not, the user's own feature may have its name, and models treat it as one of those.

    A new feature must not be reserved, since a stored config may already use its name.
    """


FEATURES: dict[str, Feature] = {}


def feature(name: str, **traits: Any) -> Callable[[Compute], Compute]:
    def register(function: Compute) -> Compute:
        FEATURES[name] = Feature(compiled(function), **traits)
        return FEATURES[name].compute

    return register


@feature("return", least_window=1, neutral=0.0)
def _return(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(_log_return_over(symbol.history, past, window) / symbol.volatility.value)


@feature("lag", least_window=1, neutral=0.0)
def _lag(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(history.log_return(symbol.history, past, window) / symbol.volatility.value)


@feature("flow", least_window=1, neutral=0.0)
def _flow(symbol: Record, past: Records, signal: Record, window: int) -> float:
    bought = volume = 0.0
    for bars_ago in range(min(window, symbol.history.bars)):
        bar = history.ago(symbol.history, past, bars_ago)
        bought += bar.buy_volume
        volume += bar.volume
    return 2 * bought / volume - 1


@feature("autocorrelation", least_window=3)
def _autocorrelation(symbol: Record, past: Records, signal: Record, window: int) -> float:
    window = min(window, symbol.history.bars - 1)
    mean = _log_return_over(symbol.history, past, window) / window
    products = squares = later = 0.0
    for bars_ago in range(window):
        deviation = history.log_return(symbol.history, past, bars_ago) - mean
        products += deviation * later
        squares += deviation * deviation
        later = deviation
    return products / squares if squares > 0 else 0.0


@feature("band", least_window=2, neutral=0.0)
def _band(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return history.z_score(symbol.history, past, min(window, symbol.history.bars))


@feature("duration", least_window=1)
def _duration(symbol: Record, past: Records, signal: Record, window: int) -> float:
    window = min(window, symbol.history.bars - 1)
    elapsed = history.ago(symbol.history, past, 0).ts - history.ago(symbol.history, past, window).ts
    return math.log1p(elapsed / SECOND / window)


@feature("volatility_ratio", least_window=1)
def _volatility_ratio(symbol: Record, past: Records, signal: Record, window: int) -> float:
    window = min(window, symbol.history.bars - 1)
    return float(_path_length(symbol.history, past, window) / window / symbol.volatility.long_run_move)


@feature("efficiency", least_window=2)
def _efficiency(symbol: Record, past: Records, signal: Record, window: int) -> float:
    length = _path_length(symbol.history, past, min(window, symbol.history.bars - 1))
    return abs(_log_return_over(symbol.history, past, window)) / length if length > 0 else 0.0


@feature("volatility")
def _volatility(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.volatility.value)


@feature("fracdiff", window_setting=lambda settings: settings.fracdiff_window, may_have_direction=True)
def _fracdiff(symbol: Record, past: Records, signal: Record, window: int) -> float:
    total, weight, log_factor = 0.0, 1.0, math.log(symbol.adjustments.factor)
    for bars_ago in range(window):
        total += weight * (history.ago(symbol.history, past, bars_ago).log_close - log_factor)
        weight *= (bars_ago - symbol.params.fracdiff_order) / (bars_ago + 1)
    return total


@feature("roll_spread", least_window=3, reserved=False)
def _roll_spread(symbol: Record, past: Records, signal: Record, window: int) -> float:
    pairs = min(window, symbol.history.bars - 1) - 1
    if pairs < 2:
        return math.nan
    products = laters = earliers = 0.0
    for bars_ago in range(pairs):
        later = history.log_return(symbol.history, past, bars_ago)
        earlier = history.log_return(symbol.history, past, bars_ago + 1)
        products, laters, earliers = products + later * earlier, laters + later, earliers + earlier
    covariance = (products - laters * earliers / pairs) / (pairs - 1)
    return 2 * math.sqrt(-covariance) if covariance < 0 else 0.0


@feature("quoted_spread", reserved=False)
def _quoted_spread(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(signal.spread)


@feature("kyle_lambda", least_window=1, reserved=False)
def _kyle_lambda(symbol: Record, past: Records, signal: Record, window: int) -> float:
    products = squares = 0.0
    for bars_ago in range(min(window, symbol.history.bars - 1)):
        bar = history.ago(symbol.history, past, bars_ago)
        flow = (2 * bar.buy_volume - bar.volume) * _dollars_per_unit(symbol, bar)
        products += flow * history.log_return(symbol.history, past, bars_ago)
        squares += flow * flow
    return BPS_PER_MILLION * products / squares if squares > 0 else math.nan


@feature("amihud_lambda", least_window=1, reserved=False)
def _amihud_lambda(symbol: Record, past: Records, signal: Record, window: int) -> float:
    total, traded = 0.0, 0
    for bars_ago in range(min(window, symbol.history.bars - 1)):
        bar = history.ago(symbol.history, past, bars_ago)
        dollars = bar.volume * _dollars_per_unit(symbol, bar)
        if dollars > 0:
            total += abs(history.log_return(symbol.history, past, bars_ago)) / dollars
            traded += 1
    return BPS_PER_MILLION * total / traded if traded else math.nan


@feature("vpin", least_window=1, reserved=False)
def _vpin(symbol: Record, past: Records, signal: Record, window: int) -> float:
    imbalance = volume = 0.0
    for bars_ago in range(min(window, symbol.history.bars)):
        bar = history.ago(symbol.history, past, bars_ago)
        imbalance += abs(2 * bar.buy_volume - bar.volume)
        volume += bar.volume
    return imbalance / volume if volume > 0 else math.nan


@feature("time_of_day", reserved=False)
def _time_of_day(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(signal.transient.into_day / (3600 * SECOND))


@feature("side", needs_side=True)
def _side(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(signal.side)


@feature("confidence", needs_side=True)
def _confidence(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(min(signal.confidence, 1e30))


@feature("hit_rate")
def _hit_rate(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.results.hit_rate)


@feature("market_return", of_market=True, neutral=0.0)
def _market_return(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.membership.known.mean)


@feature("market_dispersion", of_market=True)
def _market_dispersion(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.membership.known.dispersion)


@feature("market_rises", of_market=True, neutral=2.5)
def _market_rises(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.membership.known.rises)


@feature("market_volatile", of_market=True)
def _market_volatile(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.membership.known.volatile)


@feature("market_coverage", of_market=True)
def _market_coverage(symbol: Record, past: Records, signal: Record, window: int) -> float:
    return float(symbol.membership.known.coverage)


# Register features above this line.
_by_number = switch([one.compute for one in FEATURES.values()], "symbol, past, signal, window", "feature")


@compiled
def compute(number: int, symbol: Record, past: Records, signal: Record, window: int) -> float:
    """Computes the feature with this position in FEATURES. Those that read bars all have a window."""
    if window > 0 and symbol.history.bars == 0:
        return math.nan
    return float(_by_number(number, symbol, past, signal, window))


@compiled
def is_volatile(symbol: Record, past: Records) -> bool:
    """Whether recent bars moved more than the symbol's bars usually do."""
    window = min(REGIME_WINDOW, symbol.history.bars - 1)
    usual = window * symbol.volatility.long_run_move
    return bool(window > 0 and _path_length(symbol.history, past, window) > usual)


@compiled
def _dollars_per_unit(symbol: Record, bar: Record) -> float:
    """What a size of 1 is worth at the bar's close."""
    return float(symbol.params.dollars_per_size + symbol.params.dollars_per_value * bar.close)


@compiled
def _log_return_over(ring: Record, past: Records, window: int) -> float:
    return float(history.ago(ring, past, 0).log_close - history.ago(ring, past, window).log_close)


@compiled
def _path_length(ring: Record, past: Records, window: int) -> float:
    total = 0.0
    for bars_ago in range(window):
        total += abs(history.log_return(ring, past, bars_ago))
    return total
