"""The report's tables and curves that score each model's bets and forecasts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve

from firsttouch.analysis import significance
from firsttouch.analysis.arrays import TableArray
from firsttouch.analysis.scores import evaluate, known_forecasts, mean_roc
from firsttouch.analysis.significance import Estimate
from firsttouch.formatting import TextTable, gain, number, share
from firsttouch.report.models import Model

CALIBRATION_BINS = 10
LABELS_IN_A_BIN = 60


def aucs_of(labels: TableArray, models: Sequence[Model]) -> dict[str, Estimate]:
    """The one AUC of each model that has one."""
    found = {
        name: significance.auc(_scored(labels, score), score)
        for name, _, score in models
        if score is not None
    }
    return {name: auc for name, auc in found.items() if auc}


def classification(
    labels: TableArray, models: Sequence[Model], aucs: Mapping[str, Estimate]
) -> dict[str, Any]:
    columns, matrices = [], []
    for name, strategy, _ in models:
        one = evaluate(labels, strategy)
        tp, fp, fn, tn = (one[cell] for cell in ("tp", "fp", "fn", "tn"))
        columns.append(
            {
                "Bets taken": f"{tp + fp:,}",
                "Mean size, skipped bets as 0": number(strategy.sizes.mean()),
                "Wins: precision": number(one["precision"]),
                "Wins: recall": number(one["recall"]),
                "Wins: F1": number(one["f1"]),
                "Losses: precision": share(tn, tn + fn, ".3f"),
                "Losses: recall": share(tn, tn + fp, ".3f"),
                "Losses: F1": share(2 * tn, 2 * tn + fn + fp, ".3f"),
                "Accuracy": share(tp + tn, len(labels), ".3f"),
                "AUC": number(aucs[name].value if name in aucs else None),
                "Log-loss": number(one["log_loss"]),
                "Cumulative return": gain(one["cumulative_return"]),
                "Sign reward": f"{one['sign_reward']:+,}",
            }
        )
        matrices.append({"name": name, "cells": [[tp, fn], [fp, tn]]})
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return {"report": TextTable(["", *(model.name for model in models)], rows), "matrices": matrices}


def forecasts(
    labels: TableArray, models: Sequence[Model], aucs: Mapping[str, Estimate], points: int
) -> list[dict[str, Any]]:
    """A ROC curve and a calibration curve for each model that has an AUC."""
    found, false_rates = [], np.linspace(0, 1, points)
    for name, strategy, score in models:
        if score is None or name not in aucs:
            continue
        rates = [false_rates, mean_roc(_scored(labels, score), score, false_rates)]
        won, chance = known_forecasts(labels, strategy.chance)
        bins = min(max(len(won) // LABELS_IN_A_BIN, 1), CALIBRATION_BINS)
        observed, predicted = calibration_curve(won, chance, n_bins=bins, strategy="quantile")
        found.append(
            {
                "name": name,
                "auc": number(aucs[name].value),
                "roc": [np.append(0.0, rate).round(4) for rate in rates],
                "calibration": [predicted.round(4), observed.round(4)],
            }
        )
    return found


def _scored(labels: TableArray, column: str) -> TableArray:
    known = ~np.isnan(labels[column])
    return labels if known.all() else labels[known]
