"""Holds the ticks in memory, and runs the engine on them with one variation of the config after another."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.adjusted import adjusted, adjusted_labels
from firsttouch.analysis.arrays import (
    BAR_COLUMNS,
    LABEL_COLUMNS,
    TableArray,
    as_they_became_known,
    by_symbol,
    counted,
    table_array,
)
from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE, too_many_rejects
from firsttouch.connectors.sources.batches import are_ticks
from firsttouch.connectors.storage.run_counts import rejected_by_reason
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import InputError
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import NO_SYMBOL, TickBatch, nowhere
from firsttouch.formatting import plural

ConfigChanges = Mapping[str, Mapping[str, Any]]
"""Keys and values, by section."""

# The cheapest run that still makes bars: no event passes this threshold.
BARS_ONLY: ConfigChanges = {
    "events": {"kind": "cusum", "threshold": 1e9},
    "primary": {"kind": "long"},
    "features": {"use": ["side"], "custom": {}},
    "meta": {"model": "none"},
}


def varied(config: Config, changes: ConfigChanges, each: Mapping[str, ConfigChanges] | None = None) -> Config:
    """A copy of the config with `changes` for all symbols, over any override, and then `each` by symbol."""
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


class Trial:
    """One pass of the engine with one config. It gives the compared symbols' rows, in adjusted prices."""

    def __init__(self, config: Config, batches: Iterable[TickBatch], symbols: list[str]) -> None:
        self.symbols, self.engine = symbols, Engine(config)
        self.step = Step.join(map(self.engine.process, batches))

    def bars(self) -> list[TableArray]:
        return by_symbol(
            adjusted(self.rows("bars", [*BAR_COLUMNS, "volume", "dollar_volume"])), len(self.symbols)
        )

    def labels(self) -> TableArray:
        """Those that no break ended."""
        labels, bars = self.rows("labels", LABEL_COLUMNS), self.rows("bars", BAR_COLUMNS)
        return as_they_became_known(counted(adjusted_labels(labels, bars)))

    def rows(self, table: str, columns: list[str]) -> TableArray:
        """As traded."""
        rows = table_array(self.step.table(table).select(columns), self.symbols)
        kept: TableArray = rows[rows["symbol"] >= 0]
        return kept


class TicksInMemory:
    """The first `most_ticks` of a stream, for its `most_symbols` busiest symbols, kept to be run again."""

    def __init__(
        self, stream: Iterable[TickBatch], config: Config, most_ticks: int, most_symbols: int
    ) -> None:
        self.notes: list[str] = []
        self._batches: list[TickBatch] = []
        self._config = config
        counts, unreadable, room = Counter[str](), 0, most_ticks
        for batch in stream:
            unreadable += len(batch.unread)
            kept = batch if len(batch) <= room else batch.take(np.arange(room))
            self._batches.append(replace(kept, place=nowhere, unread=()))
            # Quotes take memory too, so they count towards the limit, but not towards how busy a symbol is.
            room -= len(kept)
            codes = kept.symbol_codes()[are_ticks(kept, config)]
            for symbol, count in zip(kept.symbols, np.bincount(codes).tolist(), strict=False):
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

    def run(self, config: Config) -> Trial:
        return Trial(config, self._batches, self.symbols)

    def times(self, symbol: str) -> NDArray[np.int64]:
        own = (batch.take(_rows_of(batch, {symbol})) for batch in self._batches)
        return np.concatenate([batch.ts[are_ticks(batch, self._config)] for batch in own])

    def _keep(self, symbols: set[str]) -> None:
        if len(symbols) < len(self.counts):
            self._batches = [batch.take(_rows_of(batch, {*symbols, NO_SYMBOL})) for batch in self._batches]


def _rows_of(batch: TickBatch, symbols: set[str]) -> NDArray[np.intp]:
    wanted = np.array([symbol in symbols for symbol in batch.symbols], bool)
    return np.flatnonzero(wanted[batch.symbol_codes()])


def require_mostly_used(run: Trial) -> None:
    """Applies a replay's limit on rejects, since a comparison on the remaining ticks would mislead."""
    statuses = run.engine.status().values()
    reasons, ticks = rejected_by_reason(statuses), sum(status.ticks for status in statuses)
    if not ticks and run.engine.outside_session:
        raise InputError(
            "all ticks lay outside the session; check [session], and the input's time zone (--tz)"
        )
    if too_many_rejects(reasons.total(), ticks):
        [(reason, _)] = reasons.most_common(1)
        raise InputError(
            f"{reasons.total():,} of {ticks:,} ticks were rejected, most as {reason}. "
            f"To mend it, {REJECT_ADVICE.get(reason, 'correct the input')}."
        )
