"""What the report shows for each symbol, and for all of them together."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from firsttouch.analysis.arrays import (
    Floats,
    TableArray,
    as_they_became_known,
    by_symbol,
    counted,
    with_columns,
)
from firsttouch.analysis.diagnosis import diagnose
from firsttouch.analysis.equity import Equity, together
from firsttouch.analysis.gates import describe_gates
from firsttouch.analysis.spreads import describe_narrow, narrow_targets, typical_spread
from firsttouch.analysis.verdict import judge
from firsttouch.curves import equity_by_symbol
from firsttouch.engine.config.config import Config
from firsttouch.engine.operators.screen import REASONS
from firsttouch.formatting import UNDEFINED, TextTable, plural, share
from firsttouch.report import scores, text
from firsttouch.report.equity import equity_view
from firsttouch.report.outcomes import outcomes
from firsttouch.report.price_series import price_series
from firsttouch.report.verdict import AUC, MEAN_BET, MODEL_SUM, PRIMARY_SUM, explain
from firsttouch.results import ResultReader
from firsttouch.run_arrays import RunArrays
from firsttouch.terminal import printable

SYMBOL_HEAD = [
    "Symbol",
    "Ticks",
    "Bars",
    "Labels",
    "Won",
    "Score's AUC",
    "Gate open",
    MEAN_BET,
    PRIMARY_SUM,
    MODEL_SUM,
    "Verdict",
]
DIAGNOSES_LISTED = 5
UNREAD = "the row could not be read; the rejects table has its text"


class DrawingLimits(NamedTuple):
    """The most bars and signals of one symbol's price chart, and the most points on any other line."""

    bars: int
    signals: int
    points: int


class ReportViews:
    """Holds a run's tables by symbol, and makes the data for each view that the page can show."""

    def __init__(self, results: ResultReader, others: Mapping[str, Floats]) -> None:
        self.run, self.config = results.run, Config.from_dict(results.run["config"])
        self._counts: dict[str, Any] = self.run["symbols"]
        names = (results.table(name, ["symbol"])["symbol"].unique() for name in ("bars", "labels", "open"))
        self.symbols = sorted(self._counts.keys() | {name for some in names for name in some.to_pylist()})
        rows, count = RunArrays.read(results, self.symbols), len(self.symbols)

        self.others = {name: f"other_{number}" for number, name in enumerate(others)}
        columns = dict(zip(self.others.values(), others.values(), strict=True))
        self.all_labels = as_they_became_known(with_columns(counted(rows.labels), columns))
        self.labels = by_symbol(self.all_labels, count)
        self.with_breaks = by_symbol(rows.labels, count)
        self.bars, self.unresolved = by_symbol(rows.bars, count), by_symbol(rows.unresolved, count)
        self._equity = equity_by_symbol(rows, self.symbols, self.config)
        self._narrow = {}
        for code in sorted(range(len(self.symbols)), key=lambda code: -len(self.labels[code])):
            if len(own := self.labels[code]):
                symbol, target = self.symbols[code], float(own["target"].mean())
                settings = self.config.for_symbol(symbol)
                if found := narrow_targets(target, typical_spread(own), len(self.bars[code]), settings):
                    self._narrow[symbol] = found

        self._rejects: dict[str | None, Counter[str]] = {}
        rejects = results.table("rejects", ["symbol", "reason"]).group_by(["symbol", "reason"])
        for row in rejects.aggregate([([], "count_all")]).to_pylist():
            self._rejects.setdefault(row["symbol"], Counter())[row["reason"]] = row["count_all"]

    def ticks(self, symbol: str) -> int:
        return int(self._counts.get(symbol, {}).get("ticks", 0))

    def together(self, points: int) -> dict[str, Any]:
        view = self._of_labels(self.all_labels, together(self._equity), self.symbols, points)
        view["rejects"] = self._rejected(sum(self._rejects.values(), Counter()), self.symbols)
        view["pipeline"] = text.pipeline(
            self.config.for_symbol(*self.symbols) if self.single else self.config
        )
        if self.config.symbols and not self.single:
            view["pipeline"].append(f"other settings for {plural(len(self.config.symbols), 'symbol')}")
        return view

    def alone(self, code: int, limits: DrawingLimits) -> dict[str, Any]:
        symbol, bars, labels = self.symbols[code], self.bars[code], self.labels[code]
        settings = self.config.for_symbol(symbol)
        view = self._of_labels(labels, together([self._equity[code]]), [symbol], limits.points)
        if view["verdict"]["outcome"] in ("helped", "hurt"):
            view["verdict"]["details"].append(
                f"This is one of {len(self.symbols):,} symbols, and one in twenty can pass by luck. "
                "Put more trust in the verdict for all of them."
            )
        view["rejects"] = self._rejected(self._rejects.get(symbol, Counter()), [symbol])
        view["pipeline"] = text.pipeline(settings)
        return view | {
            "series": self.price_series(code, limits),
            "row": self._row(symbol, bars, labels, view["verdict"]),
        }

    def price_series(self, code: int, limits: DrawingLimits) -> dict[str, Any] | None:
        if not len(self.bars[code]):
            return None
        settings = self.config.for_symbol(self.symbols[code])
        found = price_series(
            self.bars[code], self.with_breaks[code], self.unresolved[code], settings, *limits
        )
        return found | {"symbol": printable(self.symbols[code])}

    @property
    def single(self) -> bool:
        return len(self.symbols) == 1

    def _of_labels(
        self, labels: TableArray, equity: Equity, symbols: list[str], points: int
    ) -> dict[str, Any]:
        reports = {symbol: gate for symbol in symbols if (gate := self._counts.get(symbol, {}).get("gate"))}
        gates = list(describe_gates(reports, self.config, text.symbols))
        verdict = explain(judge(labels), labels, self.symbols, gates, has_state=bool(self.run.get("state")))
        if not len(labels):
            return {"verdict": verdict | {"reasons": self._why_no_labels(symbols)}}
        return {
            "verdict": verdict,
            "advice": self._advice(symbols),
            "equity": equity_view(equity, points, has_model=verdict["outcome"] != "no model"),
            "outcomes": outcomes(labels),
            "classification": scores.classification(labels, scores.strategies(labels, self.others)),
            "forecasts": scores.forecasts(labels, self.others, points),
            "regimes": scores.regimes(labels, points),
        }

    def _advice(self, symbols: list[str]) -> str:
        shown = set(symbols)
        return describe_narrow(
            {name: one for name, one in self._narrow.items() if name in shown}, text.symbols
        )

    def _why_no_labels(self, symbols: list[str]) -> list[str]:
        known = sorted(self._counts.keys() & symbols, key=lambda symbol: (-self.ticks(symbol), symbol))
        reasons = []
        for symbol in known[:DIAGNOSES_LISTED]:
            counts, name = self._counts[symbol], printable(symbol)
            if counts["evaluation"]["labels"]:
                reasons.append(
                    f"{name} has {plural(counts['labels'], 'label')} from before these tables begin."
                )
            else:
                reasons.append(diagnose(counts, self.config.for_symbol(symbol)).sentences(name))
        if len(known) > DIAGNOSES_LISTED:
            reasons.append("Pick another symbol to see its reason.")
        return reasons or ["The input held no ticks to use."]

    def _rejected(self, reasons: Counter[str], symbols: list[str]) -> TextTable:
        ordered = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
        # Rows that could not be read never became ticks, but they were part of the input.
        unreadable = sum(reasons[reason] for reason in self.run["counts"].get("unreadable", ()))
        rows = sum(map(self.ticks, symbols)) + unreadable
        return TextTable(
            ["Reason", "Rows", "Share of the input", "Meaning"],
            [
                [printable(reason), f"{count:,}", share(count, rows, ".4%"), REASONS.get(reason, UNREAD)]
                for reason, count in ordered
            ],
        )

    def _row(
        self, symbol: str, bars: TableArray, labels: TableArray, verdict: Mapping[str, Any]
    ) -> list[str]:
        figures = dict(verdict["figures"])
        shown = (AUC, "Gate open", MEAN_BET, PRIMARY_SUM, MODEL_SUM)
        return [
            printable(symbol),
            *(f"{count:,}" for count in (self.ticks(symbol), len(bars), len(labels))),
            share(float(np.sum(labels["meta_label"])), len(labels)),
            *(figures.get(name, UNDEFINED) for name in shown),
            verdict["outcome"],
        ]
