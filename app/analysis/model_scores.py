"""How the online model did on one set of labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from firsttouch.analysis import scores, significance
from firsttouch.analysis.arrays import TableArray
from firsttouch.analysis.significance import Estimate
from firsttouch.analysis.verdict import Verdict, judge

# The t that a variation needs to replace the user's choice. Several are tried, so it is above the usual 2.
CONVINCING_T = 3.0


@dataclass(frozen=True)
class ModelScores:
    """The meta-model's verdict and scores on one set of labels, for comparing configs."""

    verdict: Verdict
    meta: dict[str, Any]
    log_loss: float | None
    """Of the raw score."""
    base_log_loss: float | None
    gate_open: float
    foresight: Estimate
    """Whether higher scores came before higher net returns. Unlike AUC, it compares across labellings."""

    @classmethod
    def of(cls, labels: TableArray) -> Self | None:
        if not len(labels):
            return None
        won = labels["meta_label"]
        return cls(
            verdict=judge(labels),
            meta=scores.evaluate(labels, scores.meta_labelled(labels)),
            log_loss=scores.log_loss(won, labels["score"]),
            base_log_loss=scores.log_loss(won, labels["base_rate"]),
            gate_open=float(labels["trusted"].mean()),
            foresight=significance.gain_from_varying(labels, "score"),
        )


def log_loss_saved(before: TableArray, after: TableArray) -> Estimate | None:
    """The raw score's mean log-loss in one run less that in another, if both gave the same labels."""
    same = ["symbol", "entry_seq", "meta_label"]
    if not len(before) or not all(np.array_equal(before[name], after[name]) for name in same):
        return None
    old, new = (scores.log_losses(labels["meta_label"], labels["score"]) for labels in (before, after))
    return significance.total(before, (old - new) / len(before))
