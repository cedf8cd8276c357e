"""The Sharpe ratio and the other figures of an equity curve."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats, Times
from firsttouch.analysis.equity import Curve
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.operators.trading_time import grid_origin
from firsttouch.formatting import TextTable, gain, number

PERIODS = ("1d", "1h", "10min", "1min", "10s", "1s")
ENOUGH_PERIODS = 30
FEWEST_PERIODS = 3


class EquityStats(NamedTuple):
    """The figures of one curve. The two Sharpe ratios are NaN if it is flat or has too few periods."""

    total_return: float
    sharpe: float
    """For one `period`, and not annualised."""
    probabilistic_sharpe: float
    """The chance that the true Sharpe ratio is above 0."""
    max_drawdown: float
    turnover: float
    period: str
    periods: int


def equity_stats(curve: Curve, period: str | None = None) -> EquityStats:
    """Bars are irregular, so returns are taken by the clock, over `period` or one that suits the curve."""
    period = period or suitable_period(curve.ts)
    returns = period_returns(curve, period)
    return EquityStats(
        total_return=float(curve.equity[-1]) if len(curve.equity) else 0.0,
        sharpe=sharpe_ratio(returns),
        probabilistic_sharpe=probabilistic_sharpe_ratio(returns),
        max_drawdown=float(drawdowns(curve).max(initial=0.0)),
        turnover=curve.turnover,
        period=period,
        periods=len(returns),
    )


def drawdowns(curve: Curve) -> Floats:
    """At each point, the fall from the highest before it. The start, at 0, counts as one."""
    return np.maximum.accumulate(np.maximum(curve.equity, 0.0)) - curve.equity


def require_period(period: object) -> None:
    try:
        if parse_duration(period if isinstance(period, str) else "") <= 0:
            raise ValueError("expected more than zero")
    except ValueError as error:
        raise ConfigError(f"period = {period!r}: {error}") from None


def suitable_period(times: Times) -> str:
    """The longest of PERIODS of which there are enough."""
    return next((one for one in PERIODS if len(_period_ends(times, one)) >= ENOUGH_PERIODS), PERIODS[-1])


def period_returns(curve: Curve, period: str) -> Floats:
    """Periods in which no bar closed, such as nights, are left out."""
    return np.diff(curve.equity[_period_ends(curve.ts, period)], prepend=0.0)


def sharpe_ratio(returns: Floats) -> float:
    if len(returns) < FEWEST_PERIODS or not np.ptp(returns):
        return math.nan
    return float(returns.mean() / returns.std(ddof=1))


def probabilistic_sharpe_ratio(returns: Floats, benchmark: float = 0.0) -> float:
    """The chance that the true Sharpe ratio is above `benchmark`, given the returns' skew and kurtosis.

    López de Prado, Advances in Financial Machine Learning, chapter 14.
    """
    if math.isnan(sharpe := sharpe_ratio(returns)):
        return math.nan
    variance = sharpe_variance(returns) / (len(returns) - 1)
    return NormalDist().cdf((sharpe - benchmark) / math.sqrt(variance)) if variance > 0 else math.nan


def sharpe_variance(returns: Floats) -> float:
    """The variance of the Sharpe ratio's estimate, times the number of periods less one."""
    sharpe, standard = sharpe_ratio(returns), (returns - returns.mean()) / returns.std()
    skew, kurtosis = float(np.mean(standard**3)), float(np.mean(standard**4))
    return 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2


def stats_table(curves: Sequence[Curve], titles: list[str]) -> TextTable:
    """A row for each title. Any further curves are left out."""
    found = [equity_stats(curve) for curve in curves[: len(titles)]]
    head = ["Return", f"Sharpe per {found[0].period}", "Probabilistic Sharpe", "Largest drawdown", "Turnover"]
    rows = [
        [
            title,
            gain(one.total_return),
            number(one.sharpe, "+.2f"),
            number(one.probabilistic_sharpe),
            number(one.max_drawdown, ",.2%"),
            number(one.turnover, ",.1f"),
        ]
        for title, one in zip(titles, found, strict=True)
    ]
    return TextTable(["Equity", *head], rows)


def period_starts(times: Times, period: str) -> Times:
    """For each time, the start of its period on the grid of time bars."""
    length = parse_duration(period)
    return times - (times - grid_origin(length)) % length


def _period_ends(times: Times, period: str) -> Times:
    starts = period_starts(times, period)
    return np.flatnonzero(np.diff(starts, append=starts[-1:] + 1))
