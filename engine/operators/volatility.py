"""EWMA volatility of bar returns, equal to pandas' `ewm(span, min_periods).std()`."""

import math

from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Volatility
from firsttouch.engine.operators import history as bar_history
from firsttouch.engine.operators.compiled import FLOAT, INT, Record, Records, compiled, record

LONG_RUN_SPANS = 10

VOLATILITY = record(
    rule=record(keep=FLOAT, long_run_keep=FLOAT, lookback_bars=INT, lookback_ns=INT, min_returns=INT),
    # How many bars are old enough to start a return. The last of them does.
    old_bars=INT,
    returns=INT,
    mean=FLOAT,
    variance=FLOAT,
    weights=FLOAT,
    squared_weights=FLOAT,
    value=FLOAT,
    # A slow EWMA of absolute one-bar log returns: what calm and volatile are judged against.
    long_run_move=FLOAT,
    long_run_weights=FLOAT,
)


def configure(volatility: Record, settings: Volatility) -> None:
    volatility["rule"] = (
        1 - 2 / (settings.span + 1),
        1 - 2 / (LONG_RUN_SPANS * settings.span + 1),
        *parse_span(settings.lookback),
        max(settings.min_returns, 2),
    )


@compiled
def update(volatility: Record, history: Record, past: Records) -> None:
    """Takes in the latest bar. `value` is NaN until there are enough returns."""
    rule, latest = volatility.rule, bar_history.ago(history, past, 0)
    if history.bars > 1:
        volatility.long_run_weights = volatility.long_run_weights * rule.long_run_keep + 1
        move = abs(bar_history.log_return(history, past, 0))
        volatility.long_run_move += (move - volatility.long_run_move) / volatility.long_run_weights

    if rule.lookback_bars:
        volatility.old_bars = max(history.bars - rule.lookback_bars, 0)
    else:
        while bar_history.numbered(history, past, volatility.old_bars).ts <= latest.ts - rule.lookback_ns:
            volatility.old_bars += 1
    if volatility.old_bars:
        _add(
            volatility, latest.close / bar_history.numbered(history, past, volatility.old_bars - 1).close - 1
        )

    volatility.value = math.nan
    if volatility.returns >= rule.min_returns:
        squared_total = volatility.weights * volatility.weights
        volatility.value = math.sqrt(
            volatility.variance * squared_total / (squared_total - volatility.squared_weights)
        )


@compiled
def _add(volatility: Record, value: float) -> None:
    keep = volatility.rule.keep
    earlier = volatility.weights * keep
    volatility.weights = earlier + 1
    volatility.squared_weights = volatility.squared_weights * keep * keep + 1
    surprise = value - volatility.mean
    volatility.mean += surprise / volatility.weights
    volatility.variance = (
        earlier * (volatility.variance + surprise * surprise / volatility.weights) / volatility.weights
    )
    volatility.returns += 1
