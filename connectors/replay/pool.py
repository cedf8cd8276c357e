"""Spreads groups of symbols over jobs, and merges their rows back into arrival order."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.connectors.replay.job import Job, JobFinalState, JobOutput, JobSetup
from firsttouch.connectors.replay.job_process import JobProcess
from firsttouch.connectors.replay.processes import can_fork
from firsttouch.connectors.replay.runner import FinalState, NewTables, ProcessedBatch
from firsttouch.connectors.sources.batches import are_for_every_symbol
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.config.extensions import Extensions, all_own_objects
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import InputError
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.ticks import MAX_SYMBOLS, NO_SYMBOL, Reject, TickBatch

_BATCHES_AHEAD = 2
"""Keeps the other processes busy while this one does its own share, merges and writes."""
_EVERY_JOB = -2


class _SentBatch(NamedTuple):
    """A batch that jobs are working on: for each job, its rows and a function that waits for its output."""

    batch: TickBatch
    parts: list[tuple[NDArray[np.intp], Callable[[], JobOutput]]]


class JobPool:
    """Does an EngineRunner's work with several jobs. Job 0 runs in this process, each other in its own."""

    def __init__(self, engine: Engine, seen: SeenTicks | None, extensions: Extensions, jobs: int) -> None:
        self._engine = engine
        self._seen = seen
        self._extensions = extensions
        self._processes: dict[int, JobProcess] = {}
        self._loads = [0] * jobs
        self._job_of_group: dict[str, int] = {}
        self._job_of_symbol = {NO_SYMBOL: _EVERY_JOB}
        # A job with no load counts as unused, so even a symbol with only rejected quotes needs some.
        self._assign({symbol: max(1, one.ticks + one.quotes) for symbol, one in engine.status().items()})
        self._own_job = Job(self._start(0))

    def run(self, batches: Iterable[TickBatch]) -> Iterator[ProcessedBatch]:
        # The user's code may use libraries that hang after a fork, as OpenMP does.
        if can_fork() and not all_own_objects(self._engine.config):
            # Arrow imports pandas for its first array. Do that here, and not again in each child.
            pa.array([])
            # Fork before the reader starts its thread.
            for number in range(1, len(self._loads)):
                self._processes[number] = JobProcess(self._start(number), fork=True)
        ahead = deque[_SentBatch]()
        for batch in batches:
            ahead.append(self._send(batch))
            if len(ahead) > _BATCHES_AHEAD:
                yield self._collect(ahead.popleft())
        yield from map(self._collect, ahead)

    def finish(self) -> tuple[FinalState, SeenTicks | None]:
        others = [
            self._process(number).finish() for number, load in enumerate(self._loads) if number and load
        ]
        ends = [end() for end in (self._own_job.finish, *others)]
        seen = None
        if self._seen is not None:
            seen = SeenTicks.from_state(ends[0].seen)
            for end in ends[1:]:
                seen.absorb(SeenTicks.from_state(end.seen))
        return _MergedFinalState(ends, partial(Engine, self._engine.config, self._extensions)), seen

    def close(self) -> None:
        for process in self._processes.values():
            process.close()

    def _assign(self, ticks: Mapping[str, int]) -> None:
        """Gives each new group, the busiest first, to the job with the least to do."""
        new = {symbol: count for symbol, count in ticks.items() if symbol not in self._job_of_symbol}
        if len(self._job_of_symbol) + len(new) > MAX_SYMBOLS + 1:
            raise InputError(f"more than {MAX_SYMBOLS:,} symbols; is the symbol column the right one?")
        group_of = self._engine.config.group_of
        groups = Counter[str]()
        for symbol, count in new.items():
            groups[group_of(symbol)] += count
        for group, count in groups.most_common():
            self._loads[self._job_of_group.setdefault(group, self._loads.index(min(self._loads)))] += count
        self._job_of_symbol |= {symbol: self._job_of_group[group_of(symbol)] for symbol in new}

    def _start(self, number: int) -> JobSetup:
        config = self._engine.config
        symbols = [symbol for symbol in self._engine.symbols if self._job_of_symbol[symbol] == number]
        snapshot = (
            self._engine.snapshot(set(map(config.group_of, symbols)), with_fitted=False) if symbols else None
        )
        seen = None if self._seen is None else self._seen.only([*symbols, NO_SYMBOL]).to_state()
        return JobSetup(config, self._extensions, snapshot, seen)

    def _process(self, number: int) -> JobProcess:
        if number not in self._processes:
            self._processes[number] = JobProcess(self._start(number), fork=False)
        return self._processes[number]

    def _send(self, batch: TickBatch) -> _SentBatch:
        codes = batch.symbol_codes()
        if not all(symbol in self._job_of_symbol for symbol in batch.symbols):
            counts = np.bincount(codes, minlength=len(batch.symbols)).tolist()
            self._assign(
                {symbol: count for symbol, count in zip(batch.symbols, counts, strict=True) if count}
            )
        jobs = np.array([self._job_of_symbol.get(symbol, -1) for symbol in batch.symbols], np.int16)
        job_of_row = jobs.take(codes)
        parts = []
        for_all = are_for_every_symbol(batch)
        for number in range(len(self._loads)) if for_all.any() else np.unique(jobs[jobs >= 0]).tolist():
            if len(rows := np.flatnonzero((job_of_row == number) | for_all)):
                share = batch if len(rows) == len(batch) else batch.take(rows)
                # This process does its own share when the result is asked for.
                part = (
                    self._process(number).process(share) if number else partial(self._own_job.process, share)
                )
                parts.append((rows, part))
        return _SentBatch(batch, parts)

    def _collect(self, sent: _SentBatch) -> ProcessedBatch:
        parts = [(rows, result()) for rows, result in sent.parts]
        tables = {}
        for name in {name for _, part in parts for name in part.tables}:
            having = [(rows, part) for rows, part in parts if name in part.tables]
            input_rows = np.concatenate([rows[part.input_rows[name]] for rows, part in having])
            merged = pa.concat_tables(part.tables[name] for _, part in having)
            # A clock row for every symbol reaches them in order of name.
            by_name = np.zeros(len(merged), np.int64)
            if (shared := are_for_every_symbol(sent.batch)[input_rows]).any():
                by_name[shared] = pc.rank(merged["symbol"].filter(shared), tiebreaker="min").to_numpy()
            tables[name] = merged.take(np.lexsort((by_name, input_rows)))
        unseen = None
        if any(part.unseen is not None for _, part in parts):
            is_unseen = np.zeros(len(sent.batch), np.bool_)
            for rows, part in parts:
                is_unseen[rows if part.unseen is None else rows[part.unseen]] = True
            unseen = np.flatnonzero(is_unseen)
        return ProcessedBatch(sent.batch, NewTables(tables, self._engine.schemas), unseen)


class _MergedFinalState:
    """The FinalState of all jobs together."""

    def __init__(self, ends: list[JobFinalState], new_engine: Callable[[], Engine]) -> None:
        self._ends = ends
        self._new_engine = new_engine

    def status(self) -> dict[str, SymbolStatus]:
        return {symbol: status for end in self._ends for symbol, status in end.status.items()}

    def open_signals(self) -> pa.Table:
        return pa.concat_tables(end.open_signals for end in self._ends).sort_by("symbol")

    def waiting_events(self) -> list[Reject]:
        return sorted(
            (one for end in self._ends for one in end.waiting_events), key=lambda one: one.symbol or ""
        )

    def warnings(self) -> list[str]:
        return [warning for end in self._ends for warning in end.warnings]

    def snapshot(self) -> bytes:
        engine = self._new_engine()
        for end in self._ends:
            assert end.snapshot is not None
            engine.absorb(end.snapshot)
        return engine.snapshot()
