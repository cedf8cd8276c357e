"""Scores of bets and forecasts, defined as in the engine's running evaluation."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, roc_curve

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.engine.models.evaluation import Bets


class Strategy(NamedTuple):
    """A way to bet on labels: a size for each, and the column that holds its probability of a win."""

    sizes: Floats
    chance: str


def evaluate(labels: TableArray, strategy: Strategy) -> dict[str, Any]:
    """The keys of run.json's evaluation, for one strategy."""
    found = _bets(labels, strategy.sizes).report(_bets(labels, np.ones(len(labels))))
    won, chance = known_forecasts(labels, strategy.chance)
    curve = roc(won, chance)
    return found | {"auc": curve and float(auc(*curve)), "log_loss": log_loss(won, chance)}


def log_losses(won: NDArray[Any], chance: Floats) -> Floats:
    """The log-loss of each forecast."""
    losses: Floats = -np.log(np.maximum(np.where(won, chance, 1 - chance), 1e-15))
    return losses


def log_loss(won: NDArray[Any], chance: Floats) -> float | None:
    return float(log_losses(won, chance).mean()) if len(won) else None


def running_r(labels: TableArray, within: NDArray[np.bool_]) -> Floats:
    """After each label: the signed root of the share of the base rate's squared error that was saved."""
    counted = within & ~np.isnan(labels["score"])
    model, base = (
        np.cumsum(np.where(counted, (labels["meta_label"] - labels[column]) ** 2, 0.0))
        for column in ("probability", "base_rate")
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


def roc(won: NDArray[Any], chance: Floats) -> tuple[Floats, Floats] | None:
    """False and true positive rates. None unless there are both wins and losses."""
    return roc_curve(won, chance)[:2] if 0 < won.sum() < len(won) else None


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
