"""The built-in features of an event, from the bars up to its own. One that cannot be computed yet is 0."""

import math

from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.feature_names import Kind
from firsttouch.engine.operators import history as bar_history
from firsttouch.engine.operators.compiled import INT, Record, Records, compiled, record

REGIME_WINDOW = 20

PLANNED_FEATURE = record(kind=INT, window=INT, column=INT)


@compiled
def of_bars(kind: int, window: int, symbol: Record, past: Records) -> float:
    history = symbol.history
    if kind == Kind.FRACDIFF:
        return _fracdiff(history, past, window, symbol.rule.fracdiff_order)
    if kind == Kind.VOLATILITY:
        return float(symbol.volatility.value)
    if kind == Kind.HIT_RATE:
        return float(symbol.books[0].hit_rate)
    if kind == Kind.LAG:
        return float(bar_history.log_return(history, past, window) / symbol.volatility.value)
    if kind == Kind.BAND:
        return bar_history.z_score(history, past, min(window, history.bars))
    if kind == Kind.FLOW:
        return _flow(history, past, min(window, history.bars))

    window = min(window, history.bars - 1)
    latest, earlier = bar_history.ago(history, past, 0), bar_history.ago(history, past, window)
    if kind == Kind.RETURN:
        return float((latest.log_close - earlier.log_close) / symbol.volatility.value)
    if kind == Kind.DURATION:
        return math.log1p((latest.ts - earlier.ts) / SECOND / window)
    if kind == Kind.AUTOCORRELATION:
        return _autocorrelation(history, past, window, (latest.log_close - earlier.log_close) / window)
    if kind == Kind.EFFICIENCY:
        return float(abs(latest.log_close - earlier.log_close) / _distance(history, past, window))
    if kind == Kind.VOLATILITY_RATIO:
        return float(_distance(history, past, window) / window / symbol.volatility.long_run_move)
    return 0.0


@compiled
def of_market(kind: int, interval: Record) -> float:
    if kind == Kind.MARKET_RETURN:
        return float(interval.mean)
    if kind == Kind.MARKET_DISPERSION:
        return float(interval.dispersion)
    if kind == Kind.MARKET_RISES:
        return float(interval.rises)
    return float(interval.volatile if kind == Kind.MARKET_VOLATILE else interval.coverage)


@compiled
def is_volatile(symbol: Record, past: Records) -> bool:
    """Whether recent bars moved more than the symbol's bars usually do."""
    window = min(REGIME_WINDOW, symbol.history.bars - 1)
    return bool(_distance(symbol.history, past, window) > window * symbol.volatility.long_run_move)


@compiled
def _distance(history: Record, past: Records, window: int) -> float:
    total = 0.0
    for bars in range(window):
        total += abs(bar_history.log_return(history, past, bars))
    return total


@compiled
def _flow(history: Record, past: Records, window: int) -> float:
    bought = volume = 0.0
    for bars in range(window):
        bar = bar_history.ago(history, past, bars)
        bought += bar.buy_volume
        volume += bar.volume
    return 2 * bought / volume - 1


@compiled
def _autocorrelation(history: Record, past: Records, window: int, mean: float) -> float:
    products = squares = later = 0.0
    for bars in range(window):
        deviation = bar_history.log_return(history, past, bars) - mean
        products += deviation * later
        squares += deviation * deviation
        later = deviation
    return products / squares


@compiled
def _fracdiff(history: Record, past: Records, window: int, order: float) -> float:
    total, weight = 0.0, 1.0
    for bars in range(window):
        total += weight * bar_history.ago(history, past, bars).log_close
        weight *= (bars - order) / (bars + 1)
    return total
