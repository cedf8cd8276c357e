"""Did the meta-model help?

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

Outcome = Literal[
    "no labels", "no model", "gate shut", "no selection", "too early", "unclear", "helped", "hurt"
]

_BY_DIRECTION: dict[int, Outcome] = {1: "helped", -1: "hurt", 0: "unclear"}


@dataclass(frozen=True)
class Verdict:
    """Whether the meta-model helped, with the estimates that say so."""

    outcome: Outcome
    selection: Estimate | None = None
    auc: Estimate | None = None
    """Of the raw score, within symbols."""


def judge(labels: TableArray) -> Verdict:
    scored = modelled(labels)
    if not len(scored):
        return Verdict("no model" if len(labels) else "no labels")
    auc = significance.auc(scored, within_symbols=True)
    trusted = scored[scored["trusted"]]
    if not len(trusted):
        return Verdict("gate shut", auc=auc)
    if all(np.ptp(trusted["bet_size"][rows]) < 1e-9 for rows in positions_by_symbol(trusted)):
        return Verdict("no selection", auc=auc)
    selection = significance.gain_from_varying(trusted, "bet_size")
    outcome = _BY_DIRECTION[selection.direction]
    return Verdict(outcome if selection.judged else "too early", selection, auc)
