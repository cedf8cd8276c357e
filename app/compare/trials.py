"""Holds the ticks in memory, and runs the engine on them with one variation of the config after another."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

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
from firsttouch.connectors.sources.batches import are_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import InputError
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import NO_SYMBOL, TickBatch, nowhere
from firsttouch.formatting import plural
from firsttouch.sweeps.trial import NO_MODEL, ConfigChanges, RunningTrial, Trial

# The cheapest run that still makes bars: no event passes this threshold.
BARS_ONLY: ConfigChanges = {
    "events": {"kind": "cusum", "threshold": 1e9},
    "primary": {"kind": "long"},
    "features": {"use": ["side"], "custom": {}},
    **NO_MODEL,
}


class TrialRows:
    """The compared symbols' rows from one trial, in adjusted prices."""

    def __init__(self, config: Config, batches: Iterable[TickBatch], symbols: list[str]) -> None:
        running = RunningTrial(Trial(config))
        self.symbols, self.engine = symbols, running.engine
        self.step = Step.join(map(running.process, batches))
        running.finish()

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

    def run(self, config: Config) -> TrialRows:
        return TrialRows(config, self._batches, self.symbols)

    def times(self, symbol: str) -> NDArray[np.int64]:
        own = (batch.take(_rows_of(batch, {symbol})) for batch in self._batches)
        return np.concatenate([batch.ts[are_ticks(batch, self._config)] for batch in own])

    def _keep(self, symbols: set[str]) -> None:
        if len(symbols) < len(self.counts):
            self._batches = [batch.take(_rows_of(batch, {*symbols, NO_SYMBOL})) for batch in self._batches]


def _rows_of(batch: TickBatch, symbols: set[str]) -> NDArray[np.intp]:
    wanted = np.array([symbol in symbols for symbol in batch.symbols], bool)
    return np.flatnonzero(wanted[batch.symbol_codes()])
