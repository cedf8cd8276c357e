"""The work for one row of a sweep: a trial, and the few figures that are kept of it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from firsttouch.analysis.adjusted import adjusted
from firsttouch.analysis.arrays import SIGNAL_COLUMNS, by_symbol, table_array
from firsttouch.analysis.equity import SymbolAccounts
from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.period_returns import PeriodReturns
from firsttouch.connectors.storage.disk import explain_os_errors
from firsttouch.connectors.storage.formats import with_nulls
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import TickBatch
from firsttouch.sweeps.spill import Spill
from firsttouch.sweeps.trial import RunningTrial, Trial

ROWS_HELD = 2_048
"""Bars and labels that wait in memory. Building a table has a fixed cost, so small steps go together."""


class Outcome(NamedTuple):
    """What is kept of a trial. `labels` counts those that no break ended, and `bet` is their mean."""

    labels: int
    bet: MeanBet | None
    """None with no labels."""
    of_candles: bool
    returns: PeriodReturns
    ticks: int
    rejected: int
    symbols: int
    warnings: list[str]

    @property
    def net_ret(self) -> float:
        return self.bet.net_ret if self.bet else math.nan


@dataclass(frozen=True)
class Measurement:
    """A trial and what to measure of it. This and its Outcome are plain data, and share nothing."""

    trial: Trial
    curve: str
    """A field of Equity."""
    period: str | None
    spill_file: Path
    labels_file: Path | None = None


class RunningMeasurement:
    """A measurement that takes a batch at a time, so that many can share one reading of the ticks."""

    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement
        self._running = RunningTrial(measurement.trial)
        self._spill = Spill(measurement.spill_file)
        self._steps: list[Step] = []
        self._rows = 0

    def process(self, batch: TickBatch, progress: float = 0.0) -> None:
        step = self._running.process(batch, progress)
        if rows := sum(map(step.count, ("bars", "labels", "positions", "rejects"))):
            self._steps.append(step)
            self._rows += rows
        if self._rows >= ROWS_HELD:
            self._write_steps()

    def finish(self) -> Outcome:
        self._running.finish()
        self._write_steps()
        engine = self._running.engine
        status = engine.status()
        evaluation = Evaluation.total([one.evaluation for one in status.values()])
        bets, of_candles = evaluation.primary, {symbol for symbol, one in status.items() if one.candles}
        outcome = Outcome(
            labels=bets.taken,
            bet=MeanBet.of_report(evaluation.fills.report(bets)) if bets.taken else None,
            of_candles=bool(of_candles),
            returns=self._period_returns(of_candles),
            ticks=sum(one.ticks for one in status.values()),
            rejected=sum(sum(one.rejected.values()) for one in status.values()),
            symbols=len(status),
            warnings=engine.warnings(),
        )
        if path := self._measurement.labels_file:
            self._write_labels(path)
        self._measurement.spill_file.unlink()
        return outcome

    def _write_steps(self) -> None:
        if self._steps:
            self._spill.add(Step.join(self._steps), whole_labels=self._measurement.labels_file is not None)
        self._steps, self._rows = [], 0

    def _period_returns(self, of_candles: set[str]) -> PeriodReturns:
        engine, spill, returns = self._running.engine, self._spill, PeriodReturns(self._measurement.period)
        unresolved = adjusted(table_array(engine.open_signals().select(SIGNAL_COLUMNS), spill.symbols))
        for code, own in enumerate(by_symbol(unresolved, len(spill.symbols))):
            symbol = spill.symbols[code]
            accounts = SymbolAccounts(own, engine.config.for_symbol(symbol), of_candles=symbol in of_candles)
            only = None
            for stretch, labels in spill.stretches(code):
                accounts.note(labels)
                only = [stretch] if stretch.own == slice(0, len(stretch.bars)) else None
            equity = 0.0
            for stretch in only or (one for one, _ in spill.stretches(code)):
                [curve] = accounts.curves(stretch, [self._measurement.curve])
                returns.add(curve.ts, np.diff(curve.equity, prepend=equity))
                equity = curve.equity[-1]
        return returns

    def _write_labels(self, path: Path) -> None:
        schema = self._running.engine.schemas["labels"]
        with explain_os_errors("write it", path), pq.ParquetWriter(path, schema) as writer:
            for batch in self._spill.whole_labels(schema):
                writer.write_table(with_nulls(pa.Table.from_batches([batch])))
