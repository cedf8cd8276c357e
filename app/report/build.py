"""Builds the report within its size limit, and writes it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
import pandas as pd
import sklearn

from firsttouch import __version__
from firsttouch.config_text import commented_toml
from firsttouch.connectors.storage.disk import OutputError
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.operators.orders import FILL_KINDS
from firsttouch.formatting import META, PRIMARY, TextTable, plural
from firsttouch.replay_data.generate import INSTRUMENTS
from firsttouch.report import page
from firsttouch.report.models import own_chances
from firsttouch.report.price_series import DrawingLimits
from firsttouch.report.signal_rows import endings
from firsttouch.report.views import SYMBOL_HEAD, ReportViews
from firsttouch.results.reader import ResultReader, ResultSource
from firsttouch.terminal import printable

MOST_SYMBOLS = 1000
# For the whole page. Only the drawing is thinned: every figure comes from all rows.
BARS, SIGNALS, POINTS = 200_000, 30_000, 20_000
# About how many numbers a signal takes beside its features, and with the default ones.
SIGNAL_VALUES, USUAL_SIGNAL_VALUES = 24, 36
POINTS_ON_A_LINE = 400
NOTES_LISTED = 10
LONGEST_CONFIG = 100_000
SCRIPTS = [
    f"{name}.js"
    for name in (
        *(
            "clock",
            "signal_text",
            "price_traces",
            "price_window",
            "price",
            "signal_card",
            "signal_table",
            "explorer",
        ),
        *("models", "equity", "bars", "outcomes", "scores", "importance", "running", "rejects", "report"),
    )
]
OWN_MODELS = (
    "Your own models bet size 1 where their chance is above 0.5. "
    "This page cannot check that their chances are out of sample."
)


class _RequiredCounts(TypedDict):
    """The counts that the report reads from run.json."""

    ticks: int
    labels: int


class _ThisRun(TypedDict):
    """The counts of the last run alone that the report reads."""

    rows_read: int
    skipped: dict[str, int]
    kept_earlier_rows: bool
    symbols: NotRequired[dict[str, dict[str, int]]]


class _RequiredRunKeys(msgspec.Struct):
    """The keys of run.json that the report reads. A file without them is damaged."""

    config: dict[str, Any]
    counts: _RequiredCounts
    symbols: dict[str, _RequiredCounts]
    this_run: _ThisRun
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


def write(
    source: ResultSource, path: str | os.PathLike[str] | None, beside: Mapping[str, "pd.Series[float]"]
) -> Path:
    results = ResultReader(source)
    if path is None and results.folder is None:
        raise ConfigError('a result in memory has no folder: give a path, such as "report.html"')
    target = Path(results.folder or "", "report.html") if path is None else Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{target}: the report's name must end in .html")
    try:
        msgspec.convert(results.run, _RequiredRunKeys)
    except msgspec.ValidationError as error:
        raise OutputError(f"{Path(results.folder or '', 'run.json')}: damaged: {error}") from None

    views = ReportViews(results, own_chances(results, beside))
    # scikit-learn's checks of its arguments cost more than its work does, for a thousand small symbols.
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        # With many symbols the first try would be too large, so start with half of the detail.
        scale = 1.0 if len(views.symbols) <= MOST_SYMBOLS / 2 else 0.5
        while len(html := _page(views, scale)) > page.MOST_BYTES and scale > 0.01:
            scale /= 2
    page.replace_file(target, html)
    return target


def _page(views: ReportViews, scale: float) -> bytes:
    symbols = views.symbols
    busiest = sorted(
        range(len(symbols)), key=lambda code: (-len(views.labels[code]), -views.input.ticks[code])
    )
    shown = sorted(busiest[:MOST_SYMBOLS])
    values = max(SIGNAL_VALUES + len(views.details.feature_names), USUAL_SIGNAL_VALUES)
    limits = DrawingLimits(
        _fair_share([len(views.bars[code]) for code in shown], int(BARS * scale)),
        _fair_share(
            [len(views.with_breaks[code]) + len(views.unresolved[code]) for code in shown],
            int(SIGNALS * scale) * USUAL_SIGNAL_VALUES // values,
        ),
        min(max(int(POINTS * scale) // max(len(shown), 1), 10), POINTS_ON_A_LINE),
    )
    together = views.together(POINTS_ON_A_LINE)
    if views.single:
        names, packed = (
            [printable(symbols[0])],
            [page.pack(together | {"series": views.price_series(0, limits)})],
        )
    else:
        names, packed, rows = [f"All {plural(len(symbols), 'symbol')}" if symbols else "None"], [], []
        for code in shown:
            view = views.alone(code, limits)
            rows.append(view.pop("row"))
            names.append(rows[-1][0])
            packed.append(page.pack(view))
        together["symbols"] = TextTable(SYMBOL_HEAD, rows) if rows else None
        together["series_of"] = 1 + shown.index(busiest[0]) if shown else None
        packed.insert(0, page.pack(together))
    index = {
        "names": names,
        "subtitle": _subtitle(views),
        "sample": _sample_note(views),
        "notes": _notes(views),
        "endings": endings(),
        "fill_kinds": FILL_KINDS,
        "models": [PRIMARY, META, *views.others],
        **_provenance(views),
    }
    return page.render("report", SCRIPTS, index, packed)


def _fair_share(counts: Sequence[int], budget: int) -> int:
    """The largest cap on each count that keeps their sum within the budget."""
    for position, count in enumerate(ordered := sorted(counts)):
        if count > (equal := budget // (len(ordered) - position)):
            return max(equal, 2)
        budget -= count
    return max([*counts, 2])


def _subtitle(views: ReportViews) -> str:
    traded = [bars for bars in views.bars if len(bars)]
    noun = "candle" if views.symbols and all(views.of_candles) else "tick"
    ticks = "about " * (not views.input.is_exact) + plural(sum(views.input.ticks), noun)
    parts = [ticks, plural(sum(map(len, traded)), "bar")]
    if traded:
        times = min(bars["start_ts"][0] for bars in traded), max(bars["ts"][-1] for bars in traded)
        parts.append("{:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M} UTC".format(*map(pd.Timestamp, times)))
    return ", ".join(parts)


def _sample_note(views: ReportViews) -> str:
    """run.json names no input, so the sample is known by its made-up symbols."""
    if not views.symbols or not {one.symbol for one in INSTRUMENTS}.issuperset(views.symbols):
        return ""
    planted = ", ".join(one.symbol for one in INSTRUMENTS if one.has_planted_edge)
    return (
        f"These are the symbols of the synthetic sample. An edge is planted in {planted}, and the others are "
        "noise. No real market is this easy."
    )


def _notes(views: ReportViews) -> list[str]:
    notes = [printable(warning) for warning in views.run.get("warnings", [])[:NOTES_LISTED]]
    held = sum(map(len, views.with_breaks))
    if ended := held - len(views.all_labels):
        notes.append(
            f"Breaks ended {plural(ended, 'bet')}. Those are drawn, and are held until then in the equity "
            "curves, but are in no other figure."
        )
    if (counted := views.run["counts"].get("labels", 0)) != held:
        notes.append(
            f"These tables hold {held:,} of the {counted:,} labels that the engine made. "
            "The figures cover only those, so they differ from run.json's."
        )
    if len(views.symbols) > MOST_SYMBOLS:
        notes.append(
            f"Only the {MOST_SYMBOLS:,} symbols with the most labels can be picked. "
            f"The figures for all symbols cover all {len(views.symbols):,}."
        )
    return notes


def _provenance(views: ReportViews) -> dict[str, Any]:
    config = commented_toml(views.config)
    return {
        "config": config if len(config) <= LONGEST_CONFIG else "Too long to show. It is in run.json.",
        "assumptions": [printable(note) for note in views.run.get("assumptions", [])[:NOTES_LISTED]],
        "own_models": OWN_MODELS if views.others else "",
        "version": __version__,
    }
