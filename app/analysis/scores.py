"""Scores of bets and forecasts, defined as in the engine's running evaluation."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.analysis.significance import rankable
from firsttouch.engine.models.evaluation import Bets


class Strategy(NamedTuple):
    """A way to bet on labels: a size for each, and the column that holds its probability of a win."""

    sizes: Floats
    chance: str


def evaluate(labels: TableArray, strategy: Strategy) -> dict[str, Any]:
    """The keys of run.json's evaluation, for one strategy, but for its AUC."""
    found = _bets(labels, strategy.sizes).report(_bets(labels, np.ones(len(labels))))
    return found | {"log_loss": log_loss(*known_forecasts(labels, strategy.chance))}


def log_losses(won: NDArray[Any], chance: Floats) -> Floats:
    """The log-loss of each forecast."""
    losses: Floats = -np.log(np.maximum(np.where(won, chance, 1 - chance), 1e-15))
    return losses


def log_loss(won: NDArray[Any], chance: Floats) -> float | None:
    return float(log_losses(won, chance).mean()) if len(won) else None


def running_r(labels: TableArray, within: NDArray[np.bool_], chance: str) -> Floats:
    """After each label: the signed root of the share of the base rate's squared error that was saved."""
    counted = within & ~np.isnan(labels["score"])
    model, base = (
        np.cumsum(np.where(counted, (labels["meta_label"] - labels[column]) ** 2, 0.0))
        for column in (chance, "base_rate")
    )
    saved = 1 - np.divide(model, base, out=np.full(len(labels), math.nan), where=base > 0)
    r: Floats = np.sign(saved) * np.sqrt(np.abs(saved))
    return r


def _bets(labels: TableArray, sizes: Floats) -> Bets:
    taken = sizes > 0
    wins, signs = labels["meta_label"][taken].sum(), np.sign(labels["net_ret"][taken]).sum()
    return Bets(int(taken.sum()), int(wins), float(sizes @ labels["net_ret"]), int(signs))


def known_forecasts(labels: TableArray, column: str) -> tuple[NDArray[Any], Floats]:
    """The meta-labels and the forecasts in `column`, where that has one."""
    known = ~np.isnan(labels[column])
    return labels["meta_label"][known], labels[column][known]


def mean_roc(labels: TableArray, column: str, false_rates: Floats) -> Floats:
    """The true positive rates there, averaged over symbols as their AUCs are, so the area is that mean."""
    symbols = rankable(labels)
    curves = [
        np.interp(false_rates, *roc_curve(labels["meta_label"][rows], labels[column][rows])[:2])
        for rows in symbols
    ]
    true_rates: Floats = np.average(curves, axis=0, weights=[len(rows) for rows in symbols])
    return true_rates


def primary_alone(labels: TableArray) -> Strategy:
    """Takes every signal at size 1, with the running win rate as its probability."""
    return Strategy(np.ones(len(labels)), "base_rate")


def meta_labelled(labels: TableArray) -> Strategy:
    """Takes the size and the probability that each signal was published with."""
    return Strategy(labels["bet_size"], "probability")


def running_return(labels: TableArray, sizes: Floats) -> Floats:
    """After each label: the sum so far of size times net return."""
    return np.cumsum(labels["net_ret"] * sizes)


def running_sign_reward(labels: TableArray, sizes: Floats) -> Floats:
    """After each label: the bets taken so far that gained, less those that lost."""
    return np.cumsum(np.sign(labels["net_ret"]) * (sizes > 0))
