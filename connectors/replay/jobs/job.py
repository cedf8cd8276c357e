"""The replay of one share of the files, in a worker."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from firsttouch.connectors.replay.jobs.final_state import EngineEnd
from firsttouch.connectors.replay.jobs.shares import group_of
from firsttouch.connectors.replay.jobs.spill import Spill
from firsttouch.connectors.replay.jobs.workers import OneProcess
from firsttouch.connectors.replay.reject_limit import RejectLimit
from firsttouch.connectors.replay.rows import HeldRows
from firsttouch.connectors.replay.runner import EngineRunner, ProcessedBatch, RowCounts
from firsttouch.connectors.sources.batches import SourceBatch, are_events, is_sorted, join, tape_times
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.ordering.merge import Batches, symbols_with_rows
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, Times, keys_of
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.sources.reading import Reading
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.storage.seen_unreadable import SeenUnreadable
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.ticks import NO_SYMBOL

WAITING_ROWS = (
    "the state keeps the quotes, events and candles that wait for the next run for all symbols together"
)
_SMALLEST_BATCH = 2**16


@dataclass(frozen=True)
class Setup:
    """What all jobs of a replay have in common."""

    config: Config
    extensions: Extensions
    tables: Sequence[str]
    """Those that the engine must make."""
    kept_tables: Sequence[str]
    """Those whose rows the caller wants, apart from the rejects."""
    max_rejected_share: float
    known_groups: frozenset[str]
    """Those that any file starts with, or that the state, the events or the adjustments have."""
    folder: Path | None
    jobs: int

    def engine(self, snapshot: bytes | None = None) -> Engine:
        if snapshot is None:
            return Engine(self.config, self.extensions)
        return Engine.restore(snapshot, self.config, self.extensions)


class JobResult(NamedTuple):
    """`job` is the worker's copy, whose reading and state have reached their end."""

    job: "Job"
    end: EngineEnd
    counts: RowCounts
    reject_limit: RejectLimit
    spill: Spill


@dataclass
class Job:
    """It changes nothing but itself and a file of its own, so it is safe to run again."""

    setup: Setup
    reading: Reading
    groups: set[str]
    """It adds any that turn up later in its files."""
    part_of_whole: float
    snapshot: bytes | None
    seen: SeenTicks | None
    seen_unreadable: SeenUnreadable
    _own_symbols: set[str] = field(default_factory=set)

    def __call__(self) -> JobResult:
        setup = self.setup
        engine, self.snapshot = setup.engine(self.snapshot), None
        engine.give_only(setup.tables)
        counts, limit, rows = RowCounts(), RejectLimit(setup.max_rejected_share), _TimedRows(setup)
        with closing(read_ahead(_enlarged(self.reading.batches(self._require_own)))) as batches:
            for processed in EngineRunner(engine, self.seen).run(batches):
                limit.note(processed, setup.config, self.reading.progress() * self.part_of_whole)
                counts.note(processed)
                rows.add(processed)
        if self.seen is not None and self.reading.carried.candles.to_state()["waiting"]["codes"]:
            raise OneProcess(WAITING_ROWS)
        return JobResult(
            self, EngineEnd.of(engine, keeps_state=self.seen is not None), counts, limit, rows.finish()
        )

    def _require_own(self, batch: SourceBatch) -> None:
        """The shares were made from each file's first rows, and the rest may belie them."""
        if self.seen is not None and "kind" in batch.columns and are_events(batch).any():
            raise OneProcess(WAITING_ROWS)
        if self._own_symbols.issuperset(batch.symbols):
            return
        for symbol in set(symbols_with_rows(batch)) - self._own_symbols:
            if symbol == NO_SYMBOL:
                raise OneProcess("a file has clock rows for every symbol")
            group = group_of(symbol, self.setup.config)
            if group not in self.groups and group in self.setup.known_groups:
                raise unforeseen(symbol)
            self.groups.add(group)
            self._own_symbols.add(symbol)


def unforeseen(symbol: str) -> OneProcess:
    return OneProcess(f"{quoted(symbol)} turned up in a file that starts with other symbols")


class _TimedRows:
    """Spills each output row with the time of the input row that completed it."""

    def __init__(self, setup: Setup) -> None:
        self._spill, self._tables = Spill(setup.folder, setup.jobs), {*setup.kept_tables, "rejects"}
        self._held = HeldRows(self._write, sorted(self._tables))
        self._times = defaultdict[str, list[Times]](list)

    def add(self, processed: ProcessedBatch) -> None:
        batch, step, unseen = processed
        times = tape_times(batch)
        times = times if is_sorted(times) else keys_of(times[:0], times, times[:0])
        self._times["rejects"].append(np.full(len(batch.unread), EARLIEST))
        for name in self._tables:
            rows = step.input_rows(name)
            self._times[name].append(times[rows if unseen is None else unseen[rows]])
        for new in processed.all_rows():
            self._held.add(new)

    def finish(self) -> Spill:
        self._held.flush()
        return self._spill

    def _write(self, name: str, rows: pa.Table) -> None:
        times, later = np.split(np.concatenate(self._times[name]), [len(rows)])
        self._times[name] = [later]
        self._spill.write(name, rows, times)


def _enlarged(batches: Batches) -> Batches:
    """Among many files each is read in small chunks, and the engine has a fixed cost for a batch."""
    held: list[SourceBatch] = []
    with closing(batches):
        for batch in batches:
            held.append(batch)
            if sum(len(one) + len(one.unread) for one in held) >= _SMALLEST_BATCH:
                yield join(held)
                held = []
    yield from [join(held)] if held else []
