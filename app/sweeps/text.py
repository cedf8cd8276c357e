"""A sweep's figures as text, for the terminal and the page."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats
from firsttouch.formatting import TextTable, aligned, gain, number, plural
from firsttouch.sweeps.grid import value_text
from firsttouch.sweeps.scoring import Scores
from firsttouch.sweeps.verdict import chance_text, verdict
from firsttouch.terminal import printable

WIDTH = 100
ROWS_PRINTED = 20
NOTES_SHOWN = 10


class Measure(NamedTuple):
    """One figure of every row. `neutral` is the value that is neither good nor bad, if there is one."""

    title: str
    values: Floats
    text: Callable[[float], str]
    neutral: float | None = 0.0


def measures(scores: Scores) -> list[Measure]:
    labels, net_ret = np.array([(one.labels, one.net_ret) for one in scores.outcomes]).T
    return [
        Measure(f"Sharpe per {scores.period}", scores.sharpes, partial(number, form="+.3f")),
        Measure("Deflated Sharpe", scores.deflation.chances, chance_text, neutral=None),
        Measure("Mean bet, bp", 10_000 * net_ret, partial(number, form="+,.2f")),
        Measure("Return", scores.returns.sum(axis=0), gain),
        Measure("Labels", labels, partial(number, form=",.0f"), neutral=None),
    ]


def ranked_table(scores: Scores) -> TextTable:
    """The best row, and then the others by their Sharpe ratios."""
    figures = measures(scores)
    order = sorted(np.argsort(-scores.sharpes, kind="stable").tolist(), key=lambda row: row != scores.best)
    rows = [
        [
            str(row),
            *(printable(value_text(value)) for value in scores.combinations[row].settings.values()),
            *(one.text(one.values[row]) for one in figures),
        ]
        for row in order
    ]
    return TextTable(["Row", *map(printable, scores.grid), *(one.title for one in figures)], rows)


def subtitle(scores: Scores) -> str:
    counts = [(one.ticks, one.rejected, one.symbols) for one in scores.outcomes]
    ticks, rejected, symbols = np.max(counts, axis=0).tolist()
    return (
        f"{plural(len(scores.outcomes), 'setting')} on {plural(ticks, 'tick')} of {plural(symbols, 'symbol')}"
        + f", with up to {rejected:,} rejected" * bool(rejected)
    )


def notes(scores: Scores) -> list[str]:
    shown = [*scores.warnings[:NOTES_SHOWN], *scores.notes[:NOTES_SHOWN]]
    if more := len(scores.warnings) + len(scores.notes) - len(shown):
        shown.append(f"A replay's run.json has {plural(more, 'more note')}.")
    return list(map(printable, shown))


def terminal_text(scores: Scores) -> str:
    head, rows = ranked_table(scores)
    table = list(aligned([head, *rows[:ROWS_PRINTED]]))
    if len(rows) > ROWS_PRINTED:
        table.append(f"and {plural(len(rows) - ROWS_PRINTED, 'more row')}")
    headline, details, _ = verdict(scores)
    blocks = [[subtitle(scores)], table, _wrapped([headline, *details]), _wrapped(notes(scores))]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [textwrap.fill(printable(one), WIDTH) for one in paragraphs]
