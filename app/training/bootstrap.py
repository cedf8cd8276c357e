"""The sequential bootstrap (López de Prado, Advances in Financial Machine Learning, chapter 4).

The book draws each label in proportion to its mean, over its bars, of 1 / (1 + the drawn labels on that bar),
and works that out afresh for every draw. Here a label and one of its bars are proposed by the counts of some
time ago, and accepted with the chance (1 + the bar's count then) / (1 + its count now). Counts only grow, so
that is rejection sampling, and the draws have exactly the book's distribution.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firsttouch.engine.errors import ConfigError, InputError

Seed = int | np.random.Generator | None
Integers = NDArray[np.intp]


def sequential_bootstrap(
    first: ArrayLike, last: ArrayLike, size: int | None = None, *, seed: Seed = None
) -> Integers:
    """Positions of labels, drawn with replacement. One that overlaps those drawn so far is less likely.

    Each label covers the bars numbered `first` to `last`, both included. `size` defaults to their number.

    >>> sequential_bootstrap([0, 2, 4], [2, 3, 5], seed=0).shape
    (3,)
    """
    starts, stops = _bars("first", first), _bars("last", last) + 1
    if len(starts) != len(stops):
        raise InputError(f"first has {len(starts):,} labels and last {len(stops):,}")
    if (backwards := stops <= starts).any():
        raise InputError(f"label {backwards.argmax()} ends before it starts")
    size = len(starts) if size is None else size
    if not isinstance(size, int | np.integer) or size < 0:
        raise ConfigError(f"size = {size!r}: expected a whole number, 0 or more")

    # Bars between two neighbouring edges always have the same count, so they are kept as one run.
    edges, runs = np.unique([starts, stops], return_inverse=True)
    begins, ends = runs.reshape(2, -1)
    random, counts = np.random.default_rng(seed), _Counts(len(edges))
    drawn: list[int] = []
    while len(drawn) < size:
        started, ended = (np.bincount(edge[drawn], minlength=len(edges)) for edge in (begins, ends))
        sharing = 1 + np.cumsum(started - ended)[:-1]
        cumulative = np.append(0.0, np.cumsum(np.diff(edges) / sharing))
        sums = cumulative[ends] - cumulative[begins]
        uniqueness = sums / (stops - starts)
        # Few enough that the counts grow little in a round, and most proposals are accepted.
        proposals = 1 + len(drawn) // 2
        labels = random.choice(len(starts), proposals, p=uniqueness / uniqueness.sum())
        places = cumulative[begins[labels]] + random.random(proposals) * sums[labels]
        at = np.clip(np.searchsorted(cumulative, places, "right") - 1, begins[labels], ends[labels] - 1)
        columns = labels, begins[labels], ends[labels], at, sharing[at], random.random(proposals)
        for label, begin, end, run, earlier, uniform in zip(*(one.tolist() for one in columns), strict=True):
            if uniform * (1 + counts.at(run)) < earlier:
                drawn.append(label)
                counts.add_from(begin, 1)
                counts.add_from(end, -1)
    return np.array(drawn[:size], np.intp)


class _Counts:
    """A row of counts that takes logarithmic time to add to and to read: a Fenwick tree."""

    def __init__(self, length: int) -> None:
        self._tree = [0] * length

    def add_from(self, position: int, amount: int) -> None:
        tree, length = self._tree, len(self._tree)
        while position < length:
            tree[position] += amount
            position |= position + 1

    def at(self, position: int) -> int:
        tree, count = self._tree, 0
        while position >= 0:
            count += tree[position]
            position = (position & (position + 1)) - 1
        return count


def _bars(name: str, numbers: ArrayLike) -> NDArray[np.int64]:
    bars = np.asarray(numbers)
    if bars.ndim != 1 or not len(bars) or bars.dtype.kind not in "iu":
        raise InputError(
            f"{name}: expected a bar's number for each label; for times, give bar_times.searchsorted({name})"
        )
    return bars.astype(np.int64)
