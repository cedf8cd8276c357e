import math
from itertools import combinations

import numpy as np
import pytest
from scipy import signal, stats

from firsttouch.analysis.equity_stats import sharpe_ratio
from firsttouch.analysis.overfitting import (
    deflate,
    deflated_sharpe_ratio,
    expected_best,
    overfitting_probability,
)


@pytest.mark.parametrize(("trials", "luck", "chance"), [(100, 0.1132, 0.9004), (46, None, 0.9505)])
def test_the_papers_worked_example(trials, luck, chance):
    """Five years of daily returns with an annual ratio of 2.5, skew -3 and kurtosis 10."""
    # Kurtosis is skew squared + 1 only if there are two values. 105 low ones in 1,250 give that skew.
    returns = np.zeros(1250)
    returns[np.linspace(5, 1245, 105).astype(int)] = -1
    returns = (returns - returns.mean()) / returns.std(ddof=1) + 2.5 / math.sqrt(250)
    assert (stats.skew(returns), stats.kurtosis(returns, fisher=False)) == pytest.approx((-3, 10), abs=0.01)
    found = expected_best(0.5 / 250, trials)
    assert luck is None or found == pytest.approx(luck, abs=5e-5)
    assert deflated_sharpe_ratio(returns, found) == pytest.approx(chance, abs=1e-4)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
def test_luck_is_the_mean_best_ratio_of_correlated_noise(correlation):
    random, best, luck = np.random.default_rng(0), [], []
    for _ in range(40):
        own = random.normal(size=(400, 30)) * math.sqrt(1 - correlation)
        returns = own + random.normal(size=(400, 1)) * math.sqrt(correlation)
        ratios = returns.mean(axis=0) / returns.std(axis=0)
        best.append(ratios.max() - ratios.mean())
        luck.append(deflate(returns).luck)
    assert np.mean(luck) == pytest.approx(np.mean(best), rel=0.12)


@pytest.mark.parametrize("kind", ["serial", "sparse", "fat"])
def test_awkward_noise_seldom_passes(kind):
    random, passed = np.random.default_rng(1), 0
    for _ in range(100):
        returns = random.standard_t(3 if kind == "fat" else 100, (100, 10))
        if kind == "serial":
            returns = signal.lfilter([1], [1, -0.7], returns, axis=0)
        if kind == "sparse":
            returns *= random.random(returns.shape) < np.linspace(0.01, 0.2, 10)
        passed += (deflate(returns).chances > 0.95).any()
    assert passed <= 5


def test_neither_sure_losers_nor_copies_nor_flat_trials_hide_a_gain():
    returns = np.random.default_rng(2).normal(size=(400, 10)) + np.array([0.3] + [0] * 9)
    alone = deflate(returns)
    assert alone.chances[0] > 0.95
    assert deflate(returns - np.array([0] + [3] * 9)).chances[0] == pytest.approx(alone.chances[0])
    padded = deflate(np.hstack([returns, returns, np.zeros((400, 5))]))
    assert (padded.trials, padded.luck) == (10, pytest.approx(alone.luck))


def test_one_lucky_bet_is_not_judged():
    assert math.isnan(deflated_sharpe_ratio(np.append(np.zeros(99), 1.0), 0))


def plain_pbo(returns, count):
    blocks, logits = np.array_split(np.arange(len(returns)), count), []
    for half in combinations(range(count), count // 2):
        within = np.isin(np.arange(len(returns)), np.concatenate([blocks[one] for one in half]))
        best = np.argmax([sharpe_ratio(one) for one in returns[within].T])
        rank = stats.rankdata([sharpe_ratio(one) for one in returns[~within].T])[best] / (
            returns.shape[1] + 1
        )
        logits.append(math.log(rank / (1 - rank)))
    return np.mean(np.array(logits) <= 0)


@pytest.mark.parametrize(("periods", "blocks"), [(16, 8), (23, 10)])
def test_pbo_is_that_of_the_papers_steps(periods, blocks):
    returns = np.random.default_rng(periods).normal(size=(periods, 6))
    assert overfitting_probability(returns) == pytest.approx(plain_pbo(returns, blocks))


@pytest.mark.parametrize(("edge", "expected"), [(0, 0.276535), (0.15, 0.230847)])
def test_pbo_is_that_of_purgedcv(edge, expected):
    """The figures are from probability_of_backtest_overfitting(returns.T, 16) in purgedcv 0.1.11."""
    returns = np.random.RandomState(0).normal(size=(320, 20))
    returns[:, 0] += edge
    assert overfitting_probability(returns) == pytest.approx(expected, abs=1e-6)


def test_pbo_needs_two_trials_that_differ_and_enough_periods():
    returns = np.random.default_rng(0).normal(size=(100, 2))
    assert math.isnan(overfitting_probability(returns[:15]))
    assert math.isnan(overfitting_probability(returns[:, [0, 0]]))
