"""How much of the best of many trials is luck.

Returns have a row for each period and a column for each trial.

Bailey and López de Prado, The Deflated Sharpe Ratio (2014). Bailey, Borwein, López de Prado and Zhu, The
Probability of Backtest Overfitting (2017).
"""

import math
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats
from firsttouch.analysis.equity_stats import sharpe_ratio, sharpe_variance

FEWEST_ACTIVE_PERIODS = 10
FEWEST_BLOCKS, MOST_BLOCKS = 8, 16
SHORTEST_BLOCK = 2
_SPLITS_AT_ONCE = 256


class Deflation(NamedTuple):
    """Each trial's deflated Sharpe ratio, and the Sharpe ratio that the best of them gets by luck alone."""

    chances: Floats
    luck: float
    trials: int
    """Those that count as tries: the ones that differ, and whose returns are not flat."""


def deflate(returns: Floats) -> Deflation:
    """NaN for a trial that gained or lost in too few periods."""
    tried = distinct_trials(returns)
    luck = expected_best(_variance_by_luck(tried), tried.shape[1])
    return Deflation(np.array([deflated_sharpe_ratio(one, luck) for one in returns.T]), luck, tried.shape[1])


def distinct_trials(returns: Floats) -> Floats:
    columns = {one.tobytes(): n for n, one in enumerate(returns.T) if not math.isnan(sharpe_ratio(one))}
    return returns[:, list(columns.values())]


def expected_best(variance: float, trials: int) -> float:
    """The expected highest of so many normal values around 0."""
    if trials < 2:
        return 0.0
    quantile, gamma = NormalDist().inv_cdf, np.euler_gamma
    best = (1 - gamma) * quantile(1 - 1 / trials) + gamma * quantile(1 - 1 / (trials * math.e))
    return math.sqrt(variance) * best


def deflated_sharpe_ratio(returns: Floats, luck: float) -> float:
    """The chance that the true Sharpe ratio is above `luck`."""
    if math.isnan(sharpe := sharpe_ratio(returns)) or np.count_nonzero(returns) < FEWEST_ACTIVE_PERIODS:
        return math.nan
    # A few lucky gains look like positive skew, which would narrow the error. So skew may only widen it.
    variance = max(sharpe_variance(returns), 1.0) * _noise_variance(returns)
    return NormalDist().cdf((sharpe - luck) / math.sqrt(variance))


def overfitting_probability(returns: Floats) -> float:
    """The share of splits in which the best trial of one half is below the median in the other half.

    The periods are cut into blocks, and each choice of half of them is a split. NaN with fewer than two
    distinct trials, or too few periods.
    """
    returns = distinct_trials(returns)
    count = min(MOST_BLOCKS, len(returns) // SHORTEST_BLOCK // 2 * 2)
    if returns.shape[1] < 2 or count < FEWEST_BLOCKS:
        return math.nan
    blocks = np.array_split(returns, count)
    moments = [np.array([(block**power).sum(axis=0) for block in blocks]) for power in range(3)]
    halves = np.array(list(combinations(range(count), count // 2)))
    chosen = np.eye(count)[halves].sum(axis=1)
    below = 0.0
    for part in np.array_split(chosen, len(chosen) // _SPLITS_AT_ONCE + 1):
        within, outside = (_sharpe_ratios(*(half @ sums for sums in moments)) for half in (part, 1 - part))
        of_best = np.take_along_axis(outside, within.argmax(axis=1, keepdims=True), axis=1)
        better_less_worse = np.sign(outside - of_best).sum(axis=1)
        # The median itself counts half, so that noise gives one half for any number of trials.
        below += float((np.sign(better_less_worse) + 1).sum()) / 2
    return below / len(chosen)


def _sharpe_ratios(periods: Floats, sums: Floats, squares: Floats) -> Floats:
    """0 where the returns are flat."""
    deviations = np.sqrt(np.maximum(squares - sums**2 / periods, 0) / (periods - 1))
    ratios: Floats = np.divide(sums / periods, deviations, out=np.zeros_like(sums), where=deviations > 0)
    return ratios


def _noise_variance(returns: Floats) -> float:
    """The variance of the Sharpe ratio of noise, widened for positive serial correlation."""
    centred = returns - returns.mean()
    serial = max(float(centred[1:] @ centred[:-1] / (centred @ centred)), 0.0)
    return (1 + serial) / (1 - serial) / (len(returns) - 1)


def _variance_by_luck(returns: Floats) -> float:
    """The variance among these trials' Sharpe ratios if none had an edge. Correlated trials have little.

    The paper takes the variance that is observed. That also holds real differences, such as what each trial
    pays in spread, and one setting that surely loses would then hide every real gain.
    """
    if returns.shape[1] < 2:
        return 0.0
    errors = np.sqrt([_noise_variance(one) for one in returns.T])
    scaled = (returns - returns.mean(axis=0)) / returns.std(axis=0) * errors
    return float(scaled.var(axis=1, ddof=1).mean())
