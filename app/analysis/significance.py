"""How sure a sum over labels is, given that labels overlap and symbols move together.

Labels of all symbols are put in order of entry and cut into blocks much longer than a label. Whatever they
share then falls mostly within a block, and the blocks' sums go into an ordinary t test.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from firsttouch.analysis.arrays import Floats, TableArray, positions_by_symbol

FEWEST_BLOCKS, MOST_BLOCKS = 8, 30
SHORTEST_BLOCK = 10
LABELS_IN_A_BLOCK = 3
# The quantile of label lengths that sets the block size. The maximum would let one stuck label set it.
LONG_LABEL = 0.95
SIGNIFICANCE = 0.05


class Estimate(NamedTuple):
    """A value and its 95% interval. `t` and the two-sided `p` are against what chance would give.

    With fewer than FEWEST_BLOCKS, all but `value` and `blocks` are NaN.
    """

    value: float
    low: float
    high: float
    t: float
    p: float
    blocks: int

    @property
    def judged(self) -> bool:
        return not math.isnan(self.p)

    @property
    def direction(self) -> int:
        """+1 or -1 if it is clearly above or below chance, else 0."""
        return int(math.copysign(1, self.t)) if self.p < SIGNIFICANCE else 0


def block_sums(labels: TableArray, terms: Floats) -> Floats:
    order = np.argsort(labels["entry_ts"], kind="stable")
    entries = labels["entry_ts"][order]
    # A label's length is the number of entries during its life, so a night without trades adds nothing.
    lengths = np.searchsorted(entries, labels["resolved_ts"][order], "right") - np.searchsorted(
        entries, entries
    )
    block = max(LABELS_IN_A_BLOCK * float(np.quantile(lengths, LONG_LABEL)), SHORTEST_BLOCK)
    count = min(max(int(len(labels) // block), 1), MOST_BLOCKS)
    return np.add.reduceat(terms[order], np.arange(count) * len(labels) // count)


def total(labels: TableArray, terms: Floats, chance: float = 0.0, *, one_of: int = 1) -> Estimate:
    """Estimates `chance` plus the sum of `terms`, which has one term for each label.

    If it is `one_of` several estimates, the interval and p are widened to hold for all at once (Bonferroni).
    """
    sums = block_sums(labels, terms)
    excess, blocks = float(sums.sum()), len(sums)
    unjudged = Estimate(chance + excess, math.nan, math.nan, math.nan, math.nan, blocks)
    if blocks < FEWEST_BLOCKS:
        return unjudged
    error = float(sums.std(ddof=1)) * math.sqrt(blocks)
    # If all blocks are the same, the error is only rounding, and t would be meaningless.
    if error <= 1e-9 * abs(excess):
        return unjudged
    margin = error * float(special.stdtrit(blocks - 1, 1 - SIGNIFICANCE / one_of / 2))
    value, t = chance + excess, excess / error
    p = min(2 * one_of * float(special.stdtr(blocks - 1, -abs(t))), 1.0)
    return Estimate(value, value - margin, value + margin, t, p, blocks)


def gain_from_varying(labels: TableArray, column: str) -> Estimate:
    """The gain from staking `column` on each signal, over staking the same total evenly within each symbol.

    The even stake is the mean so far, plus the shortfall or excess to date spread over the signals left. The
    whole run's mean would use hindsight: later stakes depend on earlier returns, and over many symbols that
    looks like skill.
    """
    terms = np.zeros(len(labels))
    for rows in positions_by_symbol(labels):
        stakes, returns, seen = labels[column][rows], labels["net_ret"][rows], np.arange(1, len(rows) + 1)
        above_mean = stakes - np.cumsum(stakes) / seen
        above_even = above_mean - np.cumsum(above_mean / seen[::-1])
        terms[rows] = above_even * (returns - returns.mean())
    return total(labels, terms)


def auc(labels: TableArray, column: str = "score") -> Estimate | None:
    """The mean of the symbols' own AUCs, weighted by their labels, with DeLong's terms summed in blocks.

    Pooled over symbols, it would reward a forecast that only knows which symbol wins more often.
    None unless a symbol has both wins and losses.
    """
    terms, counted = np.zeros(len(labels)), 0
    for rows in rankable(labels):
        terms[rows] = len(rows) * auc_terms(labels["meta_label"][rows] == 1, labels[column][rows])
        counted += len(rows)
    if not counted:
        return None
    found = total(labels, terms / counted, chance=0.5)
    return found._replace(low=float(np.clip(found.low, 0, 1)), high=float(np.clip(found.high, 0, 1)))


def rankable(labels: TableArray) -> list[NDArray[np.intp]]:
    """For each symbol that has both wins and losses, its labels' positions in order of entry."""
    return [rows for rows in positions_by_symbol(labels) if 0 < labels["meta_label"][rows].sum() < len(rows)]


def auc_terms(won: NDArray[np.bool_], scores: Floats) -> Floats:
    """Each label's part in the AUC. They add up to its excess over 0.5. Labels run along the last axis."""
    wins, losses = int(won.sum()), int((~won).sum())
    others_below = stats.rankdata(scores, axis=-1)
    others_below[..., won] -= stats.rankdata(scores[..., won], axis=-1)
    others_below[..., ~won] -= stats.rankdata(scores[..., ~won], axis=-1)
    rightly_ordered = np.where(won, others_below / losses, 1 - others_below / wins)
    area = rightly_ordered[..., won].mean(axis=-1, keepdims=True)
    terms: Floats = (rightly_ordered - area) / np.where(won, wins, losses) + (area - 0.5) / len(won)
    return terms
