"""Holds the ticks in memory, and runs the engine on them with one variation of the config after another."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE, too_many_rejects
from firsttouch.connectors.storage.run_counts import rejected_by_reason
from firsttouch.diagnosis import plural
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import InputError
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import TickBatch, nowhere
from firsttouch.report.rows import BAR_COLUMNS, Rows, by_symbol, label_rows, to_rows

Changes = Mapping[str, Mapping[str, Any]]
"""Keys and values, by section."""

# The cheapest run that still makes bars: no event passes this threshold.
BARS_ONLY: Changes = {
    "events": {"kind": "cusum", "threshold": 1e9},
    "primary": {"kind": "long"},
    "features": {"use": ["side"], "custom": {}},
    "meta": {"model": "none"},
}


def varied(config: Config, changes: Changes, each: Mapping[str, Changes] | None = None) -> Config:
    """With `changes` in force for every symbol, whatever its overrides said, and then `each` for some."""
    values = config.to_dict()
    for section, keys in changes.items():
        values[section] |= keys
        for override in values["symbols"].values():
            kept = {key: value for key, value in override.pop(section, {}).items() if key not in keys}
            override |= {section: kept} if kept else {}
    for symbol, sections in (each or {}).items():
        for section, keys in sections.items():
            values["symbols"].setdefault(symbol, {}).setdefault(section, {}).update(keys)
    values["symbols"] = {symbol: override for symbol, override in values["symbols"].items() if override}
    return Config.from_dict(values)


class Run:
    """One pass of the engine. Rows of other symbols than the ones compared are left out."""

    def __init__(self, config: Config, batches: Iterable[TickBatch], symbols: list[str]) -> None:
        self.config, self.symbols, self.engine = config, symbols, Engine(config)
        self.step = Step.join(map(self.engine.process, batches))

    def bars(self) -> list[Rows]:
        table = self.step.table("bars").select([*BAR_COLUMNS, "volume", "dollar_volume"])
        return by_symbol(to_rows(table, self.symbols), len(self.symbols))

    def labels(self) -> Rows:
        rows = label_rows(self.step.table("labels"), self.symbols, self.config)
        kept: Rows = rows[rows["symbol"] >= 0]
        return kept


class Ticks:
    """The first `most_ticks` of a stream, for its `most_symbols` busiest symbols."""

    def __init__(
        self, stream: Iterable[TickBatch], config: Config, most_ticks: int, most_symbols: int
    ) -> None:
        self.notes: list[str] = []
        self._batches: list[TickBatch] = []
        counts, unreadable = Counter[str](), 0
        for batch in stream:
            room = most_ticks - counts.total()
            unreadable += len(batch.unread)
            kept = batch if len(batch) <= room else batch.take(np.arange(room))
            self._batches.append(replace(kept, place=nowhere, unread=()))
            for symbol, count in zip(kept.symbols, np.bincount(kept.symbol_codes()).tolist(), strict=False):
                counts[symbol] += count
            if kept is not batch:
                self.notes.append(f"Only the first {most_ticks:,} ticks were used; --max-ticks sets that.")
                break
        if not (counts := +counts):
            raise InputError("the input held no ticks to compare on")
        if unreadable:
            self.notes.append(f"{plural(unreadable, 'row')} could not be read; a replay lists them.")
        if len(counts) > most_symbols:
            self.notes.append(
                f"Only the {most_symbols:,} busiest of {len(counts):,} symbols were compared; "
                "--max-symbols sets that."
            )
        self.symbols = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))[:most_symbols]
        self.counts = counts
        # The other members of a group feed its market features.
        groups = {config.group_of(symbol) for symbol in self.symbols}
        self._keep({symbol for symbol in counts if config.group_of(symbol) in groups})

    def run(self, config: Config) -> Run:
        return Run(config, self._batches, self.symbols)

    def times(self, symbol: str) -> NDArray[np.int64]:
        return np.concatenate([batch.ts[_rows_of(batch, {symbol})] for batch in self._batches])

    def _keep(self, symbols: set[str]) -> None:
        if len(symbols) < len(self.counts):
            self._batches = [batch.take(_rows_of(batch, symbols)) for batch in self._batches]


def _rows_of(batch: TickBatch, symbols: set[str]) -> NDArray[np.intp]:
    wanted = np.array([symbol in symbols for symbol in batch.symbols], bool)
    return np.flatnonzero(wanted[batch.symbol_codes()])


def require_mostly_used(run: Run) -> None:
    """As in a replay: a comparison on the remainder would mislead."""
    statuses = run.engine.status().values()
    reasons, ticks = rejected_by_reason(statuses), sum(status.ticks for status in statuses)
    if too_many_rejects(reasons.total(), ticks):
        [(reason, _)] = reasons.most_common(1)
        raise InputError(
            f"{reasons.total():,} of {ticks:,} ticks were rejected, most as {reason}. "
            f"To mend it, {REJECT_ADVICE.get(reason, 'correct the input')}."
        )
