"""A study as tables, for one symbol or, with None, for all together."""

import math

import numpy as np

from firsttouch.analysis.arrays import TableArray, shown_barriers
from firsttouch.analysis.model_scores import ModelScores
from firsttouch.compare import bar_kinds, fractional
from firsttouch.compare.bar_kinds import SampledBars
from firsttouch.compare.labelling import LabelledTrial
from firsttouch.compare.study import Study
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.formatting import UNDEFINED, TextTable, basis_points, gain, number, share
from firsttouch.report import text
from firsttouch.terminal import printable

_BAR_FORMS = {
    "Serial corr.": "+.3f",
    "Variance spread": ".2f",
    "Excess kurtosis": ",.1f",
    "Jarque-Bera": ",.0f",
    "JB p": ".3f",
    "Shapiro W": ".3f",
    "JB with pauses": ",.0f",
}


def bar_table(study: Study, code: int | None) -> TextTable | None:
    """For all symbols together, the bars are summed, the ranks averaged and the rest are medians."""
    if not study.samplings:
        return None
    chosen = slice(None) if code is None else slice(code, code + 1)
    rows = []
    for (sampling, sampled), ranks in zip(
        study.samplings.items(), bar_kinds.mean_ranks(study.samplings), strict=True
    ):
        medians = np.median(
            [[*one.statistics, one.jarque_bera_with_pauses] for one in sampled[chosen]], axis=0
        )
        rows.append(
            [
                sampling.name,
                *([] if code is None else [_size(sampled[code])]),
                f"{sum(one.bars for one in sampled[chosen]):,}",
                *map(number, medians.tolist(), _BAR_FORMS.values()),
                number(ranks[chosen].mean(), ".1f"),
            ]
        )
    return TextTable(["Bar kind", *["Size"] * (code is not None), "Bars", *_BAR_FORMS, "Mean rank"], rows)


def balance_table(study: Study, code: int | None) -> TextTable:
    rows = []
    for name, labelled in study.labellings.items():
        labels = _labels(labelled, code)
        counts = [*((labels["label"] == label).sum() for label in (-1, 0, 1)), labels["meta_label"].sum()]
        shares = [share(count, len(labels)) for count in counts]
        uniqueness = share(labels["uniqueness"].sum(), len(labels), ".2f")
        net = basis_points(labels["net_ret"].mean(), "+") if len(labels) else UNDEFINED
        rows.append([name, f"{len(labels):,}", *shares, uniqueness, net])
    return TextTable(
        ["Method", "Labels", "-1", "0", "+1", "Meta-label 1", "Uniqueness", "Mean bet, net"], rows
    )


def score_table(title: str, variations: dict[str, LabelledTrial], code: int | None) -> TextTable:
    head = [
        title,
        "AUC (95%)",
        "Log-loss",
        "Base log-loss",
        "Foresight t",
        "F1",
        "Gate open",
        "Bets made",
        "Verdict",
    ]
    rows = []
    for name, labelled in variations.items():
        if (found := ModelScores.of(_labels(labelled, code))) is None:
            rows.append([name, *[UNDEFINED] * (len(head) - 2), "no labels"])
            continue
        rows.append(
            [
                name,
                text.with_interval(found.verdict.auc),
                number(found.log_loss, ".4f"),
                number(found.base_log_loss, ".4f"),
                number(found.foresight.t, "+.1f"),
                number(found.meta["f1"]),
                number(found.gate_open, ".0%"),
                gain(found.meta["cumulative_return"]),
                found.verdict.outcome,
            ]
        )
    return TextTable(head, rows)


def path_table(study: Study, code: int | None) -> TextTable:
    paths = study.paths if code is None else study.paths[study.paths["symbol"] == code]
    count = len(BARRIERS)
    pairs = paths["barrier_ticks"] * count + paths["barrier_closes"]
    cells = np.bincount(pairs, minlength=count**2).reshape(count, count)
    shown = shown_barriers(dict(zip(BARRIERS, cells.sum(axis=0) + cells.sum(axis=1), strict=True)))
    cells, names = cells[: len(shown), : len(shown)], [name.replace("_", " ") for name in shown]
    rows = [
        [f"{name} on ticks", *(f"{count:,}" for count in row)] for name, row in zip(names, cells, strict=True)
    ]
    return TextTable(["", *(f"{name} on closes" for name in names)], rows)


def order_table(study: Study, code: int) -> TextTable:
    rows = [
        [
            f"{order.d:.2f}",
            number(order.adf, ".2f"),
            number(order.p),
            number(order.correlation),
            UNDEFINED if math.isnan(order.adf) else "yes" if order.stationary else "no",
        ]
        for order in study.orders[code]
    ]
    return TextTable(["d", "ADF", "p", "Corr. with log price", "Stationary"], rows)


def least_order_table(study: Study) -> TextTable:
    rows = []
    for symbol, orders in zip(study.symbols, study.orders, strict=True):
        least = fractional.lowest_stationary(orders)
        found = [UNDEFINED] * 3
        if least:
            found = [f"{least.d:.2f}", number(least.adf, ".2f"), number(least.correlation)]
        rows.append([printable(symbol), number(orders[0].adf, ".2f"), *found, number(orders[-1].correlation)])
    return TextTable(
        ["Symbol", "ADF of log price", "Least d", "ADF there", "Corr. there", "Corr. at d = 1"], rows
    )


def _labels(labelled: LabelledTrial, code: int | None) -> TableArray:
    labels = labelled.labels
    return labels if code is None else labels[labels["symbol"] == code]


def _size(sampled: SampledBars) -> str:
    if "ticks_per_bar" in sampled.settings:
        return f"~{sampled.settings['ticks_per_bar']:,} ticks"
    threshold = sampled.settings["threshold"]
    return threshold if isinstance(threshold, str) else f"{threshold:,.12g}"
