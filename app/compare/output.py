"""A study as terminal text, a page and a config file."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from firsttouch.analysis.arrays import Floats
from firsttouch.compare import findings, fractional, tables
from firsttouch.compare.one_symbol import narrowed
from firsttouch.compare.study import Study
from firsttouch.config_text import changes_toml
from firsttouch.engine.config.config import Config
from firsttouch.formatting import TextTable, aligned, plural
from firsttouch.report import page, text
from firsttouch.report.suggested_config import SuggestedConfig
from firsttouch.terminal import printable

PAGE, SUGGESTION = "compare.html", "suggested.toml"
WIDTH = 100
QUANTILES = 81


def require_writable(folder: Path) -> None:
    SuggestedConfig(folder / SUGGESTION, "compare").require_writable()


def write(study: Study, given: Config, folder: Path) -> None:
    """`given` is the config that the study started from."""
    codes, names = _views(study)
    index = {
        "names": names,
        "subtitle": f"{plural(study.ticks, 'tick')} of {plural(len(study.symbols), 'symbol')}",
        "notes": [printable(note) for note in study.notes],
        "caution": findings.CAUTION,
    }
    views = [page.pack(_view(study, given, code)) for code in codes]
    page.replace_file(folder / PAGE, page.render("compare", ["compare.js"], index, views))
    paragraphs = [findings.CAUTION, *findings.findings(study)]
    SuggestedConfig(folder / SUGGESTION, "compare").write(study.suggested, paragraphs)


def terminal_text(study: Study) -> str:
    code = _views(study)[0][0]
    blocks = []
    if bars := tables.bar_table(study, code):
        title = "Bar kinds at equal bar counts" + " (medians over symbols; the page has each)" * (
            code is None
        )
        blocks.append([title, *_aligned(bars, leave_out=("JB p", "JB with pauses", "Size"))])
    blocks += [
        ["Ways to label: class balance", *_aligned(tables.balance_table(study, code))],
        ["Ways to label: the meta-model", *_aligned(tables.score_table("Method", study.labellings, code))],
        ["Fractional orders", *_aligned(tables.least_order_table(study))],
        [
            "Fractional orders: the meta-model",
            *_aligned(tables.score_table("Features", study.feature_sets, code)),
        ],
    ]
    for paragraph in [*study.notes, *findings.findings(study), findings.CAUTION]:
        blocks.append(textwrap.wrap(printable(paragraph), WIDTH, break_on_hyphens=False))
    return "\n\n".join("\n".join(block) for block in blocks)


def _views(study: Study) -> tuple[list[int | None], list[str]]:
    names = [printable(symbol) for symbol in study.symbols]
    if len(names) == 1:
        return [0], names
    return [None, *range(len(names))], [f"All {len(names):,} symbols", *names]


def _view(study: Study, given: Config, code: int | None) -> dict[str, Any]:
    drawn, own = code or 0, study if code is None else narrowed(study, code)
    orders, least = study.orders[drawn], fractional.lowest_stationary(study.orders[drawn])
    return {
        "together": code is None,
        "subject": f"all {len(study.symbols):,} symbols together"
        if code is None
        else printable(own.symbols[0]),
        "findings": findings.findings(study, own),
        "best": {
            "bars": own.sampling and own.sampling.name,
            "labelling": own.labelling,
            "features": own.feature_set,
        },
        "pipeline": _pipeline(study, code),
        "changes": changes_toml(given, study.suggested, own.symbols),
        "drawn": printable(study.symbols[drawn]),
        "bars": tables.bar_table(study, code),
        "quantiles": {
            sampling.name: _quantiles(sampled[drawn].returns)
            for sampling, sampled in study.samplings.items()
            if (not sampling.auto or sampling == own.sampling) and sampled[drawn].statistics.shapiro_w > 0
        },
        "jarque_bera": {
            sampling.name: sampled[drawn].statistics.jarque_bera
            for sampling, sampled in study.samplings.items()
        },
        "balance": tables.balance_table(study, code),
        "label_scores": tables.score_table("Method", study.labellings, code),
        "paths": tables.path_table(study, code),
        "path_finding": findings.paths(own),
        "orders": [order._asdict() for order in orders],
        "least": least and least.d,
        "order_table": tables.least_order_table(study) if code is None else tables.order_table(study, code),
        "feature_scores": tables.score_table("Features", study.feature_sets, code),
    }


def _pipeline(study: Study, code: int | None) -> list[str]:
    """The suggested settings. For all symbols together, only the phrases that hold for each."""
    symbols = study.symbols if code is None else [study.symbols[code]]
    first, *others = (text.pipeline(study.suggested.for_symbol(symbol)) for symbol in symbols)
    return [phrase for phrase in first if all(phrase in other for other in others)]


def _quantiles(returns: Floats) -> list[Floats]:
    """Standardised returns against a normal's, out to the most extreme one."""
    farthest = stats.norm.isf(0.5 / len(returns))
    normal = np.linspace(-farthest, farthest, QUANTILES)
    return [
        normal.round(3),
        np.quantile(stats.zscore(returns), stats.norm.cdf(normal), method="hazen").round(3),
    ]


def _aligned(table: TextTable, leave_out: tuple[str, ...] = ("F1", "Gate open")) -> Iterator[str]:
    columns = [column for column in zip(table.head, *table.rows, strict=True) if column[0] not in leave_out]
    return aligned(zip(*columns, strict=True))
