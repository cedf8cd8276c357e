"""EWMA volatility of bar returns, equal to pandas' `ewm(span, min_periods).std()`."""

import math

from firsttouch.engine.config.durations import parse_span, sessions_in
from firsttouch.engine.config.settings import Volatility
from firsttouch.engine.operators import history, trading_time
from firsttouch.engine.operators.compiled import compiled, python_and_compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType, unstored

LONG_RUN_SPANS = 10

VOLATILITY = RecordType(
    params=unstored(
        keep=FLOAT,
        long_run_keep=FLOAT,
        lookback_bars=INT,
        lookback_ns=INT,
        lookback_sessions=INT,
        min_returns=INT,
    ),
    # How many bars are at least one lookback old. The latest return starts from the last of them.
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


def configure(volatility: Record, settings: Volatility, *, has_session: bool) -> None:
    volatility["params"] = (
        1 - 2 / (settings.span + 1),
        1 - 2 / (LONG_RUN_SPANS * settings.span + 1),
        *parse_span(settings.lookback),
        sessions_in(settings.lookback) if has_session else 0,
        max(settings.min_returns, 2),
    )


@python_and_compiled
def outgrows_history(symbol: Record) -> bool:
    """Whether the next bar would overwrite one that a return has yet to start from."""
    ring = symbol["history"]
    return bool(ring["bars"] - symbol["volatility"]["old_bars"] + 2 > ring["transient"]["capacity"])


@compiled
def update(volatility: Record, ring: Record, past: Records, hours: Records, ts: int) -> None:
    """Takes in the latest bar, looking back from `ts`. `value` is NaN until there are enough returns."""
    params, latest = volatility.params, history.ago(ring, past, 0)
    if ring.bars > 1:
        volatility.long_run_weights = volatility.long_run_weights * params.long_run_keep + 1
        move = abs(history.log_return(ring, past, 0))
        volatility.long_run_move += (move - volatility.long_run_move) / volatility.long_run_weights

    if params.lookback_bars:
        volatility.old_bars = max(ring.bars - params.lookback_bars, 0)
    else:
        old_ts = trading_time.before(hours, ts, params.lookback_ns, params.lookback_sessions)
        while history.numbered(ring, past, volatility.old_bars).ts <= old_ts:
            volatility.old_bars += 1
    if volatility.old_bars:
        _add(volatility, latest.close / history.numbered(ring, past, volatility.old_bars - 1).close - 1)

    volatility.value = math.nan
    if volatility.returns >= params.min_returns:
        squared_total = volatility.weights * volatility.weights
        volatility.value = math.sqrt(
            volatility.variance * squared_total / (squared_total - volatility.squared_weights)
        )


@compiled
def _add(volatility: Record, value: float) -> None:
    keep = volatility.params.keep
    earlier = volatility.weights * keep
    volatility.weights = earlier + 1
    volatility.squared_weights = volatility.squared_weights * keep * keep + 1
    surprise = value - volatility.mean
    volatility.mean += surprise / volatility.weights
    volatility.variance = (
        earlier * (volatility.variance + surprise * surprise / volatility.weights) / volatility.weights
    )
    volatility.returns += 1
