"""Sample weights for overlapping labels (López de Prado, Advances in Financial Machine Learning, ch. 4)."""

import numpy as np
import pandas as pd

from firsttouch.analysis.arrays import Floats


def return_attribution(labels: pd.DataFrame, unresolved: pd.DataFrame, *, net: bool) -> Floats:
    """For one symbol: the size of each label's log return, with every move shared among the signals open.

    The number of open signals changes only at entries and exits, so their prices are all that is needed.
    With `net`, each bet bears its share of its spread and costs, so that bounce earns no weight. The weights
    average 1, apart from those of labels that a break ended. Such a bet takes its share, and has no weight.
    """
    entries = np.concatenate([labels["entry_seq"], unresolved["entry_seq"]])
    exits = labels["exit_seq"].to_numpy()
    prices = np.concatenate([labels["entry_price"], unresolved["entry_price"], labels["exit_price"]])
    prices = prices / np.concatenate(
        [labels["adjustment"], unresolved["adjustment"], labels["exit_adjustment"]]
    )
    changes, first = np.unique(np.concatenate([entries, exits]), return_index=True)

    entered, left = (np.searchsorted(np.sort(seqs), changes[:-1], "right") for seqs in (entries, exits))
    running = np.maximum(entered - left, 1)
    shares = np.diff(np.log(prices[first])) / running
    so_far = np.concatenate([[0.0], np.cumsum(shares)])
    at_exit, at_entry = (so_far[np.searchsorted(changes, labels[seq])] for seq in ("exit_seq", "entry_seq"))
    returns = at_exit - at_entry
    # Within one candle, each bet exits at its own barrier's level.
    last_move = np.searchsorted(changes, exits)
    beyond = np.log(prices[len(entries) :] / prices[first][last_move])
    returns += beyond / np.append(1, running)[last_move]
    if net:
        paid = (labels["ret"] - labels["net_ret"]) * labels["uniqueness"]
        returns = labels["side"].to_numpy() * returns - paid.to_numpy()
    counted = (labels["barrier"] != "break").to_numpy()
    weights: Floats = np.abs(returns) * counted
    return weights / weights[counted].mean() if weights.any() else counted.astype(np.float64)


def time_decay(uniqueness: Floats, oldest_weight: float) -> Floats:
    """For labels in entry order: a line in cumulative uniqueness, from `oldest_weight` up to 1.

    Below 0, that share of the oldest gets no weight at all.
    """
    age = 1 - np.cumsum(uniqueness) / uniqueness.sum()
    slope = 1 - oldest_weight if oldest_weight >= 0 else 1 / (1 + oldest_weight)
    weights: Floats = np.clip(1 - slope * age, 0, 1)
    return weights
