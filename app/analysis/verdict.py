"""Did the meta-model help? Only if its bets made money after fills, and it chose them well.

Betting less loses less when the primary loses, and earns less when it wins. Neither is skill. So the model's
bets are compared with bets of even size and the same total, on the same symbols, while the gate is open.
The difference is the gain from selection: from putting the larger bets on the better signals.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from firsttouch.analysis import significance
from firsttouch.analysis.arrays import TableArray, modelled, positions_by_symbol
from firsttouch.analysis.significance import Estimate
from firsttouch.engine.operators.orders import AT_PRINT

Outcome = Literal[
    "no labels",
    "no model",
    "stayed out",
    "hurt",
    "lost",
    "prints only",
    "too early",
    "unclear",
    "no selection",
    "helped",
]


@dataclass(frozen=True)
class Verdict:
    """Whether the meta-model helped, with the estimates that say so."""

    outcome: Outcome
    profit: Estimate | None = None
    """The sum of size times net return."""
    selection: Estimate | None = None
    auc: Estimate | None = None
    """Of the raw score, within symbols."""

    @property
    def made_money(self) -> bool:
        """Beyond luck, and at prices that a trader could get."""
        return self.outcome in ("helped", "no selection")


def judge(labels: TableArray) -> Verdict:
    scored = modelled(labels)
    if not len(scored):
        return Verdict("no model" if len(labels) else "no labels")
    auc = significance.auc(scored)
    if not scored["bet_size"].any():
        return Verdict("stayed out", auc=auc)
    # A gate that is turned off holds nothing back, whatever `trusted` says.
    ungated = np.unique(scored["symbol"][~scored["trusted"] & (scored["bet_size"] > 0)])
    passed = scored[scored["trusted"] | np.isin(scored["symbol"], ungated)]
    profit = significance.total(passed, passed["bet_size"] * passed["net_ret"])
    varied = any(np.ptp(passed["bet_size"][rows]) > 1e-9 for rows in positions_by_symbol(passed))
    selection = significance.gain_from_varying(passed, "bet_size") if varied else None
    return Verdict(_outcome(passed, profit, selection), profit, selection, auc)


def _outcome(passed: TableArray, profit: Estimate, selection: Estimate | None) -> Outcome:
    direction = selection.direction if selection else 0
    if direction < 0:
        return "hurt"
    if profit.value <= 0:
        return "lost"
    if (passed["fill_kind"] == AT_PRINT).any():
        return "prints only"
    if not profit.judged:
        return "too early"
    if profit.direction <= 0:
        return "unclear"
    return "helped" if direction > 0 else "no selection"
