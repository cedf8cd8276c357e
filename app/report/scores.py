"""The report's tables and curves that set the primary alone against the meta-labelled bets."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import auc

from firsttouch.analysis.arrays import TableArray, evenly_spaced, modelled
from firsttouch.analysis.scores import (
    Strategy,
    evaluate,
    known_forecasts,
    meta_labelled,
    primary_alone,
    roc,
    running_r,
    running_return,
    running_sign_reward,
)
from firsttouch.formatting import UNDEFINED, TextTable, gain, number, share
from firsttouch.report.price_series import MILLISECOND

PRIMARY, META = "Primary alone", "Meta-labelled"
CALIBRATION_BINS = 10
LABELS_IN_A_BIN = 60
# R from a handful of labels swings so far that it would flatten the rest of its line.
LABELS_BEFORE_R = 30


def strategies(labels: TableArray, others: Mapping[str, str]) -> dict[str, Strategy]:
    """`others` maps the names of the user's own models to their columns."""
    found = {PRIMARY: primary_alone(labels)}
    if not np.isnan(labels["score"]).all():
        found[META] = meta_labelled(labels)
    return found | {
        name: Strategy(np.where(labels[column] > 0.5, 1.0, 0.0), column) for name, column in others.items()
    }


def classification(labels: TableArray, by_name: Mapping[str, Strategy]) -> dict[str, Any]:
    columns, matrices = [], []
    for name, strategy in by_name.items():
        one = evaluate(labels, strategy)
        tp, fp, fn, tn = (one[cell] for cell in ("tp", "fp", "fn", "tn"))
        columns.append(
            {
                "Bets taken": f"{tp + fp:,}",
                "Mean bet size": number(strategy.sizes.mean()),
                "Wins: precision": number(one["precision"]),
                "Wins: recall": number(one["recall"]),
                "Wins: F1": number(one["f1"]),
                "Losses: precision": share(tn, tn + fn, ".3f"),
                "Losses: recall": share(tn, tn + fp, ".3f"),
                "Losses: F1": share(2 * tn, 2 * tn + fn + fp, ".3f"),
                "Accuracy": share(tp + tn, len(labels), ".3f"),
                # The primary's probability is only the running win rate, which ranks nothing.
                "AUC": UNDEFINED if name == PRIMARY else number(one["auc"]),
                "Log-loss": number(one["log_loss"]),
                "Cumulative return": gain(one["cumulative_return"]),
                "Sign reward": f"{one['sign_reward']:+,}",
            }
        )
        matrices.append({"name": name, "cells": [[tp, fn], [fp, tn]]})
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return {"report": TextTable(["", *by_name], rows), "matrices": matrices}


def forecasts(labels: TableArray, others: Mapping[str, str], points: int) -> list[dict[str, Any]]:
    """A ROC curve and a calibration curve for each column of chances."""
    found = []
    for name, column in {"Raw score": "score", "Probability": "probability", **others}.items():
        won, chance = known_forecasts(labels, column)
        if (curve := roc(won, chance)) is None:
            continue
        kept = evenly_spaced(len(curve[0]), points)
        bins = min(max(len(won) // LABELS_IN_A_BIN, 1), CALIBRATION_BINS)
        observed, predicted = calibration_curve(won, chance, n_bins=bins, strategy="quantile")
        found.append(
            {
                "name": name,
                "auc": number(auc(*curve)),
                "roc": [rate[kept].round(4) for rate in curve],
                "calibration": [predicted.round(4), observed.round(4)],
            }
        )
    return found


def regimes(labels: TableArray, points: int) -> dict[str, Any]:
    """Running and final return, sign reward and R: for all signals, calm ones and volatile ones."""
    kept, has_model = evenly_spaced(len(labels), points), bool(len(modelled(labels)))
    sizes = [primary_alone(labels).sizes, *[meta_labelled(labels).sizes] * has_model]
    lines, rows = {}, []
    everything = np.ones(len(labels), bool)
    for name, within in {
        "All": everything,
        "Calm": ~labels["volatile"],
        "Volatile": labels["volatile"],
    }.items():
        returns = [running_return(labels, within * size) for size in sizes]
        rewards = [running_sign_reward(labels, within * size) for size in sizes]
        r = running_r(labels, within)
        lines[name] = {
            "return": [line[kept].round(6) for line in returns],
            "sign": [line[kept].astype(np.int64) for line in rewards],
            "r": [np.where(np.cumsum(within) >= LABELS_BEFORE_R, r, math.nan)[kept].round(4)],
        }
        rows.append(
            [
                name,
                f"{within.sum():,}",
                share(labels["meta_label"][within].sum(), within.sum()),
                *(gain(line[-1]) for line in returns),
                *(f"{int(line[-1]):+,}" for line in rewards),
                *[number(r[-1], "+.3f")] * has_model,
            ]
        )
    measures = ["Return, primary", "Return, meta", "Sign reward, primary", "Sign reward, meta", "R"]
    head = ["At entry", "Labels", "Won", *(measures if has_model else ["Return", "Sign reward"])]
    times = labels["resolved_ts"][kept] // MILLISECOND
    return {
        "x": kept + 1,
        "times": times,
        "lines": lines,
        "table": TextTable(head, rows),
        "model": has_model,
    }
