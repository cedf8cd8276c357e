"""What the report shows for each symbol, and for all of them together."""

from collections.abc import Mapping, Sequence
from typing import Any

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
from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.gates import describe_gates
from firsttouch.analysis.spreads import NarrowTargets, describe_narrow, narrow_targets, typical_spread
from firsttouch.analysis.verdict import judge
from firsttouch.engine.config.config import Config
from firsttouch.formatting import UNDEFINED, plural, share, some_names
from firsttouch.report import scores, text
from firsttouch.report.equity import equity_view, symbol_accounts
from firsttouch.report.former_settings import former_settings
from firsttouch.report.importance import FeatureImportance
from firsttouch.report.input_counts import InputCounts
from firsttouch.report.models import models_of
from firsttouch.report.outcomes import outcomes
from firsttouch.report.price_series import DrawingLimits, price_series
from firsttouch.report.rejects import Rejects
from firsttouch.report.running import running_results
from firsttouch.report.signal_details import SignalDetails
from firsttouch.report.signal_rows import SymbolSignals
from firsttouch.report.verdict import AUC, MEAN_BET, MODEL_SUM, PRIMARY_SUM, explain
from firsttouch.results.reader import ResultReader
from firsttouch.results.run_arrays import RunArrays
from firsttouch.terminal import printable

_FIGURES_OF_A_SYMBOL = (AUC, "Gate open", MEAN_BET, PRIMARY_SUM, MODEL_SUM)
SYMBOL_HEAD = ["Symbol", "Ticks", "Bars", "Labels", "Won", *_FIGURES_OF_A_SYMBOL, "Verdict"]
DIAGNOSES_LISTED = 5
# So a view with lines of full length has 20 examples of each reason to reject.
POINTS_FOR_AN_EXAMPLE = 20


class ReportViews:
    """Holds a run's tables by symbol, and makes the data for each view that the page can show."""

    def __init__(self, results: ResultReader, others: Mapping[str, Floats]) -> None:
        self.run, self.config = results.run, Config.from_dict(results.run["config"])
        self._counts: dict[str, Any] = self.run["symbols"]
        names = (results.table(name, ["symbol"])["symbol"].unique() for name in ("bars", "labels", "open"))
        self.symbols = sorted(self._counts.keys() | {name for some in names for name in some.to_pylist()})
        self.others = {name: f"other_{number}" for number, name in enumerate(others)}
        chances = dict(zip(self.others.values(), others.values(), strict=True))
        rows = _numbered(RunArrays.read(results, self.symbols), chances)
        self.of_candles = rows.of_candles
        self.details = SignalDetails(results)

        self.all_labels = as_they_became_known(counted(rows.labels))
        self.labels = by_symbol(self.all_labels, len(self.symbols))
        tables = (rows.bars, rows.labels, rows.unresolved, rows.positions)
        self.bars, self.with_breaks, self.unresolved, positions = (
            by_symbol(table, len(self.symbols)) for table in tables
        )
        self.input = InputCounts(self.run, self.symbols, self.bars)
        self._rejects = Rejects(results, self.symbols, self.input)
        self._accounts = []
        for code, symbol in enumerate(self.symbols):
            bars, labels, unresolved = self.bars[code], self.with_breaks[code], self.unresolved[code]
            own = RunArrays(bars, labels, unresolved, positions[code], [rows.of_candles[code]])
            self._accounts.append(symbol_accounts(own, self.others, self.config.for_symbol(symbol)))
        self._importance = FeatureImportance(self.labels, self.details, self.others)
        self._narrow = self._narrow_targets()
        self._former = former_settings(results, self.config)

    def together(self, points: int) -> dict[str, Any]:
        view = self._of_labels(self.all_labels, range(len(self.symbols)), points)
        view["rejects"] = self._rejects.view(None, points // POINTS_FOR_AN_EXAMPLE)
        view["pipeline"] = text.pipeline(
            self.config.for_symbol(*self.symbols) if self.single else self.config
        )
        if self.config.symbols and not self.single:
            view["pipeline"].append(f"other settings for {plural(len(self.config.symbols), 'symbol')}")
        view["pipeline"] += self._pools(self.symbols) + self._earlier(self.symbols)
        return view

    def alone(self, code: int, limits: DrawingLimits) -> dict[str, Any]:
        view = self._of_labels(self.labels[code], [code], limits.points)
        if view["verdict"]["outcome"] in ("helped", "hurt"):
            view["verdict"]["details"].append(
                f"This is one of {len(self.symbols):,} symbols, and one in twenty can pass by luck. "
                "Put more trust in the verdict for all of them."
            )
        view["rejects"] = self._rejects.view(code, max(limits.points // POINTS_FOR_AN_EXAMPLE, 2))
        view["pipeline"] = text.pipeline(self.config.for_symbol(self.symbols[code]))
        view["pipeline"] += self._pools([self.symbols[code]]) + self._earlier([self.symbols[code]])
        return view | {"series": self.price_series(code, limits), "row": self._row(code, view["verdict"])}

    def price_series(self, code: int, limits: DrawingLimits) -> dict[str, Any] | None:
        if not len(self.bars[code]):
            return None
        signals = SymbolSignals(self.with_breaks[code], self.unresolved[code], self.details, self.others)
        found = price_series(self.bars[code], signals, self.config.for_symbol(self.symbols[code]), limits)
        return found | {"symbol": printable(self.symbols[code])}

    @property
    def single(self) -> bool:
        return len(self.symbols) == 1

    def _of_labels(self, labels: TableArray, codes: Sequence[int], points: int) -> dict[str, Any]:
        symbols = [self.symbols[code] for code in codes]
        reports = {symbol: gate for symbol in symbols if (gate := self._counts.get(symbol, {}).get("gate"))}
        gates = list(describe_gates(reports, self.config, text.symbols))
        of_candles = any(self.of_candles[code] for code in codes)
        verdict = explain(judge(labels), labels, self.symbols, gates, of_candles=of_candles)
        if not len(labels):
            return {"verdict": verdict | {"reasons": self._why_no_labels(symbols)}}
        models = models_of(labels, self.others)
        aucs, accounts = scores.aucs_of(labels, models), [self._accounts[code] for code in codes]
        return {
            "verdict": verdict,
            "advice": self._advice(symbols),
            "equity": equity_view(accounts, [model.name for model in models], points),
            "outcomes": outcomes(labels),
            "classification": scores.classification(labels, models, aucs),
            "forecasts": scores.forecasts(labels, models, aucs, points),
            "importance": self._importance.view(codes, models, aucs),
            "running": running_results(labels, models, points),
        }

    def _pools(self, symbols: list[str]) -> list[str]:
        pools = sorted({pool for pool in map(self.config.pool_of, symbols) if pool is not None})
        return [f"meta-model pooled in {text.symbols(pools)}"] if pools else []

    def _earlier(self, symbols: list[str]) -> list[str]:
        phrases = sorted({one for symbol in symbols for one in self._former.get(symbol, ())})
        return [f"earlier: {some_names(phrases, text.NAMES_LISTED)}"] if phrases else []

    def _narrow_targets(self) -> dict[str, NarrowTargets]:
        """For the symbols that have them, those with the most labels first."""
        narrow = {}
        for code in sorted(range(len(self.symbols)), key=lambda code: -len(self.labels[code])):
            symbol, own = self.symbols[code], self.labels[code]
            if not len(own) or (self.of_candles[code] and MeanBet.of_labels(own).all_from_trades):
                continue
            target, settings = float(own["target"].mean()), self.config.for_symbol(symbol)
            if found := narrow_targets(target, typical_spread(own), len(self.bars[code]), settings):
                narrow[symbol] = found
        return narrow

    def _advice(self, symbols: list[str]) -> str:
        shown = set(symbols)
        return describe_narrow(
            {name: one for name, one in self._narrow.items() if name in shown}, text.symbols
        )

    def _why_no_labels(self, symbols: list[str]) -> list[str]:
        known = sorted(
            self._counts.keys() & symbols, key=lambda symbol: (-self._counts[symbol]["ticks"], symbol)
        )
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

    def _row(self, code: int, verdict: Mapping[str, Any]) -> list[str]:
        figures, labels = dict(verdict["figures"]), self.labels[code]
        return [
            printable(self.symbols[code]),
            *(f"{count:,}" for count in (self.input.ticks[code], len(self.bars[code]), len(labels))),
            share(float(np.sum(labels["meta_label"])), len(labels)),
            *(figures.get(name, UNDEFINED) for name in _FIGURES_OF_A_SYMBOL),
            verdict["outcome"],
        ]


def _numbered(rows: RunArrays, chances: Mapping[str, Floats]) -> RunArrays:
    """Gives the labels the user's own models' chances, and all signals their `row` in SignalDetails."""
    numbers = np.arange(len(rows.labels) + len(rows.unresolved))
    return rows._replace(
        labels=with_columns(rows.labels, {**chances, "row": numbers[: len(rows.labels)]}),
        unresolved=with_columns(rows.unresolved, {"row": numbers[len(rows.labels) :]}),
    )
