"""What the report shows for each symbol, and for all of them together."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from firsttouch.diagnosis import diagnose, plural
from firsttouch.engine.config.config import Config
from firsttouch.engine.operators.screen import REASONS
from firsttouch.report import scores, text
from firsttouch.report.outcomes import outcomes
from firsttouch.report.rows import BAR_COLUMNS, SIGNAL_COLUMNS, Floats, Rows, by_symbol, label_rows, to_rows
from firsttouch.report.tape import tape
from firsttouch.report.verdict import AUC, explain, judge
from firsttouch.results import Results
from firsttouch.terminal import printable

SYMBOL_HEAD = [
    "Symbol",
    "Ticks",
    "Bars",
    "Labels",
    "Won",
    "Score's AUC",
    "Gate open",
    "Return, primary",
    "Return, meta",
    "Verdict",
]
STARVED_LISTED = 5
UNREAD = "the row could not be read; the rejects table has its text"


class Detail(NamedTuple):
    """The most bars and signals of one symbol's price chart, and the most points on any other line."""

    bars: int
    signals: int
    points: int


class Views:
    def __init__(self, results: Results, others: Mapping[str, Floats]) -> None:
        self.run, self.config = results.run, Config.from_dict(results.run["config"])
        self._counts: dict[str, Any] = self.run["symbols"]
        bars, labels = results.table("bars", BAR_COLUMNS), results.table("labels")
        unresolved = results.table("open", SIGNAL_COLUMNS)
        names = {
            name for table in (bars, labels, unresolved) for name in table["symbol"].unique().to_pylist()
        }
        self.symbols = sorted(names | self._counts.keys())

        self.others = {name: f"other_{number}" for number, name in enumerate(others)}
        columns = dict(zip(self.others.values(), others.values(), strict=True))
        self.all_labels = label_rows(labels, self.symbols, self.config, columns)
        self.labels = by_symbol(self.all_labels, len(self.symbols))
        self.bars = by_symbol(to_rows(bars, self.symbols), len(self.symbols))
        self.unresolved = by_symbol(to_rows(unresolved, self.symbols), len(self.symbols))

        self._rejects: dict[str | None, Counter[str]] = {}
        rejects = results.table("rejects", ["symbol", "reason"]).group_by(["symbol", "reason"])
        for row in rejects.aggregate([([], "count_all")]).to_pylist():
            self._rejects.setdefault(row["symbol"], Counter())[row["reason"]] = row["count_all"]

    def ticks(self, symbol: str) -> int:
        return int(self._counts.get(symbol, {}).get("ticks", 0))

    def together(self, points: int) -> dict[str, Any]:
        view = self._of_labels(self.all_labels, self.symbols, points)
        view["rejects"] = self._rejected(sum(self._rejects.values(), Counter()), self.symbols)
        view["pipeline"] = text.pipeline(
            self.config.for_symbol(*self.symbols) if self.single else self.config
        )
        if self.config.symbols and not self.single:
            view["pipeline"].append(f"other settings for {plural(len(self.config.symbols), 'symbol')}")
        return view

    def alone(self, code: int, detail: Detail) -> dict[str, Any]:
        symbol, bars, labels = self.symbols[code], self.bars[code], self.labels[code]
        settings = self.config.for_symbol(symbol)
        view = self._of_labels(labels, [symbol], detail.points)
        if view["verdict"]["outcome"] in ("helped", "hurt"):
            view["verdict"]["reasons"].append(
                f"This is one of {len(self.symbols):,} symbols, and one in twenty can pass by luck. "
                "Put more trust in the verdict for all of them."
            )
        view["rejects"] = self._rejected(self._rejects.get(symbol, Counter()), [symbol])
        view["pipeline"] = text.pipeline(settings)
        return view | {
            "tape": self.tape(code, detail),
            "row": self._row(symbol, bars, labels, view["verdict"]),
        }

    def tape(self, code: int, detail: Detail) -> dict[str, Any] | None:
        if not len(self.bars[code]):
            return None
        settings = self.config.for_symbol(self.symbols[code])
        found = tape(self.bars[code], self.labels[code], self.unresolved[code], settings, *detail)
        return found | {"symbol": printable(self.symbols[code])}

    @property
    def single(self) -> bool:
        return len(self.symbols) == 1

    def _of_labels(self, labels: Rows, symbols: list[str], points: int) -> dict[str, Any]:
        gates = [gate for symbol in symbols if (gate := self._counts.get(symbol, {}).get("gate"))]
        verdict = explain(judge(labels), labels, gates)
        if not len(labels):
            return {"verdict": verdict | {"reasons": self._why_no_labels(symbols)}}
        return {
            "verdict": verdict,
            "outcomes": outcomes(labels),
            "classification": scores.classification(labels, scores.bettors(labels, self.others)),
            "forecasts": scores.forecasts(labels, self.others, points),
            "regimes": scores.regimes(labels, points),
        }

    def _why_no_labels(self, symbols: list[str]) -> list[str]:
        counted = sorted(self._counts.keys() & symbols, key=lambda symbol: (-self.ticks(symbol), symbol))
        reasons = []
        for symbol in counted[:STARVED_LISTED]:
            counts, name = self._counts[symbol], printable(symbol)
            if counts["labels"]:
                reasons.append(
                    f"{name} has {plural(counts['labels'], 'label')} from before these tables begin."
                )
            else:
                stage, finding, advice = diagnose(counts, self.config.for_symbol(symbol))
                reasons.append(
                    f"{name} stopped at the {stage} stage: {finding}. {advice[0].upper()}{advice[1:]}."
                )
        if len(counted) > STARVED_LISTED:
            reasons.append("Pick another symbol to see its reason.")
        return reasons or ["The input held no ticks to use."]

    def _rejected(self, reasons: Counter[str], symbols: list[str]) -> text.Table:
        ordered = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
        # Rows that could not be read never became ticks, but they were part of the input.
        unreadable = sum(reasons[reason] for reason in self.run["counts"].get("unreadable", ()))
        rows = sum(map(self.ticks, symbols)) + unreadable
        return text.Table(
            ["Reason", "Rows", "Share of the input", "Meaning"],
            [
                [printable(reason), f"{count:,}", text.share(count, rows, ".4%"), REASONS.get(reason, UNREAD)]
                for reason, count in ordered
            ],
        )

    def _row(self, symbol: str, bars: Rows, labels: Rows, verdict: Mapping[str, Any]) -> list[str]:
        figures = dict(verdict["figures"])
        shown = (AUC, "Gate open", "Return, primary alone", "Return, meta-labelled")
        return [
            printable(symbol),
            *(f"{count:,}" for count in (self.ticks(symbol), len(bars), len(labels))),
            text.share(float(np.sum(labels["meta_label"])), len(labels)),
            *(figures.get(name, text.UNDEFINED) for name in shown),
            verdict["outcome"],
        ]
