"""Permutation importance, out of sample: the AUC that a model loses when one feature is shuffled.

A run's tables hold a model's forecasts and not the model, which may also have changed with every label. So
each stretch of labels gets a surrogate, fitted to the forecasts of the stretch just before it. It sees no
outcome and nothing later, and is scored on the outcomes of labels that it has not seen.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis import significance
from firsttouch.analysis.arrays import Floats, TableArray, evenly_spaced
from firsttouch.analysis.significance import Estimate
from firsttouch.analysis.surrogate import Surrogate

STRETCHES = 20
SHORTEST_STRETCH, LONGEST_STRETCH = 40, 400
FEWEST_LABELS = 3 * SHORTEST_STRETCH
SHUFFLES = 4
CLIP = 3.0
_FOR_BLOCKS = ["entry_ts", "resolved_ts"]


class Shuffled(NamedTuple):
    """What shuffling did to one symbol's labels. It has a row for each label that was scored."""

    labels: TableArray
    losses: Floats
    """A column for each feature, whose mean is the AUC lost."""
    fidelity: float
    """The correlation of the surrogates' forecasts with the model's."""


class Importance(NamedTuple):
    """The AUC lost for each feature, with intervals that hold for all of the features at once."""

    features: list[Estimate]
    labels: int
    fidelity: float


def shuffle_features(labels: TableArray, features: Floats, forecasts: Floats) -> Shuffled | None:
    """For one symbol's labels in order of entry. None if they are too few, or all ended alike."""
    if len(labels) < FEWEST_LABELS:
        return None
    random = np.random.default_rng(0)
    rows, intact, shuffled = [], [], []
    for before, stretch in _stretches(len(labels)):
        # Replacements come from earlier labels too, since later features can tell how these bets ended.
        earlier = features[random.integers(stretch[0], size=SHUFFLES * len(stretch))]
        known, inputs, others = _standardised([features[before], features[stretch], earlier])
        surrogate = Surrogate.fit(known, forecasts[before])
        rows.append(stretch)
        intact.append(surrogate.predict(inputs))
        shuffled.append([surrogate.predict_swapped(inputs, some) for some in np.split(others, SHUFFLES)])
    scored, predicted = np.concatenate(rows), np.concatenate(intact)
    won = labels["meta_label"][scored] == 1
    if won.all() or not won.any():
        return None
    after = np.mean([significance.auc_terms(won, one.T) for one in np.concatenate(shuffled, axis=1)], axis=0)
    losses = len(won) * (significance.auc_terms(won, predicted) - after).T
    # Where shuffling changed nothing, only rounding is left, and a t test would make much of it.
    losses[np.abs(losses) < 1e-9] = 0.0
    return Shuffled(labels[_FOR_BLOCKS][scored], losses, _correlation(predicted, forecasts[scored]))


def importance(symbols: Sequence[Shuffled]) -> Importance:
    """The mean over symbols, weighted by their labels."""
    labels = np.concatenate([one.labels for one in symbols])
    terms = np.concatenate([one.losses for one in symbols]) / len(labels)
    return Importance(
        [significance.total(labels, column, one_of=terms.shape[1]) for column in terms.T],
        len(labels),
        sum(one.fidelity * len(one.labels) for one in symbols) / len(labels),
    )


def _stretches(count: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Pairs of neighbouring stretches. A long run gives an evenly spaced share of them."""
    parts = max(min(STRETCHES, count // SHORTEST_STRETCH), -(-count // LONGEST_STRETCH))
    stretches = np.array_split(np.arange(count), parts)
    return ((stretches[first], stretches[first + 1]) for first in evenly_spaced(parts - 1, STRETCHES))


def _standardised(tables: list[Floats]) -> list[Floats]:
    """All in the units of the first and last, which are of earlier labels. A missing value is the mean."""
    earlier = np.ma.masked_invalid(np.concatenate([tables[0], tables[-1]]))
    mean, deviation = earlier.mean(axis=0).filled(0), earlier.std(axis=0).filled(0)
    deviation[deviation <= 1e-12 * np.abs(mean)] = np.inf
    with np.errstate(invalid="ignore"):
        return [np.nan_to_num((table - mean) / deviation).clip(-CLIP, CLIP) for table in tables]


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else 0.0
