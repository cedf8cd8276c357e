"""A replay as several jobs: gives each its files and state, and merges what they give back."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from firsttouch.connectors.replay.continuing import Continuation
from firsttouch.connectors.replay.jobs.final_state import EngineEnd, FinalState, MergedFinalState
from firsttouch.connectors.replay.jobs.job import WAITING_ROWS, Job, JobResult, Setup, unforeseen
from firsttouch.connectors.replay.jobs.shares import Share, divide, group_of
from firsttouch.connectors.replay.jobs.spill import merged
from firsttouch.connectors.replay.jobs.workers import OneProcess, Workers, files_of, run_all
from firsttouch.connectors.replay.reject_limit import RejectLimit
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.replay.rows import NewRows, NewTable
from firsttouch.connectors.sources import TickStream, parts
from firsttouch.connectors.sources.ordering.merge import symbols_with_rows
from firsttouch.engine.engine import Engine
from firsttouch.engine.tables import STREAMED_TABLES


class SharedReplay:
    """Call `run`, and then `rows` and `final_state`.

    Making it or running it may raise OneProcess. The stream, the engine and the state are then unchanged.
    """

    def __init__(
        self,
        request: ReplayRequest,
        stream: TickStream,
        engine: Engine,
        continued: Continuation,
        workers: Workers,
    ) -> None:
        self._request, self._engine, self._continued, self._workers = request, engine, continued, workers
        self._reading = reading = stream.reading
        self._files, carried = files_of(reading.inputs), reading.carried
        self._symbols = {
            *(name for one in reading.inputs for name in one.start.symbols_with_rows),
            *continued.symbols,
            *symbols_with_rows(reading.events),
            *reading.adjustments,
            *reading.factors,
        }
        self._shares = divide(reading, self._symbols, engine.config, is_local=workers.is_local)
        self._shared_symbols = set[str]().union(*(share.symbols for share in self._shares))
        are_waiting = carried.waiting or carried.events.waiting or carried.candles.rows_made
        if carried.keeps_state and (are_waiting or reading.quotes.inputs or stream.has_events):
            raise OneProcess(WAITING_ROWS)

    def run(
        self, folder: Path | None, kept_tables: Sequence[str], on_progress: Callable[[float, int], object]
    ) -> RejectLimit:
        """The jobs' rows wait in `folder`, or with None in memory. Returns the count of their rejects."""
        config, request = self._engine.config, self._request
        self._workers.require_access(self._files, folder)
        self._setup = Setup(
            config,
            # The only snapshots that are loaded with these were made by this very run.
            replace(self._engine.extensions, allow_pickle=True),
            request.tables,
            kept_tables,
            request.max_rejected_share,
            frozenset(group_of(symbol, config) for symbol in self._symbols),
            folder and folder.absolute(),
            len(self._shares),
        )
        # The largest first, so that no worker is left with much to do at the end.
        order = sorted(range(len(self._shares)), key=lambda number: -self._shares[number].work)
        results: dict[int, JobResult] = {}
        limit, done, read = RejectLimit(request.max_rejected_share), 0.0, 0
        with closing(run_all(self._workers, [self._job(self._shares[number]) for number in order])) as ended:
            for position, result in ended:
                results[order[position]] = result
                done, read = done + result.job.part_of_whole, read + result.counts.read
                limit.absorb(result.reject_limit, done)
                on_progress(done, read)
        self._results = [results[number] for number in sorted(results)]
        self._absorb([result.job for result in self._results])
        return limit

    def rows(self) -> Iterator[NewRows]:
        spills = [result.spill for result in self._results]
        for name in STREAMED_TABLES:
            for rows in merged(spills, name, self._engine.schemas[name]):
                yield NewTable(name, rows)

    def final_state(self) -> FinalState:
        ends = [result.end for result in self._results]
        if absent := self._snapshot(self._symbols - self._shared_symbols):
            ends.append(EngineEnd.of(self._setup.engine(absent), keeps_state=True))
        return MergedFinalState(ends, self._setup.engine)

    def _job(self, share: Share) -> Job:
        seen = self._continued.seen
        return Job(
            self._setup,
            parts.part_of(self._reading, share.inputs, share.symbols),
            share.groups,
            share.work / sum(one.work for one in self._shares),
            self._snapshot(share.symbols),
            None if seen is None else seen.only(share.symbols),
            self._continued.seen_unreadable,
        )

    def _snapshot(self, symbols: set[str]) -> bytes | None:
        """The state that earlier runs left of these symbols."""
        if self._continued.engine is None:
            return None
        return self._engine.snapshot(map(self._engine.config.group_of, symbols), with_fitted=False)

    def _absorb(self, jobs: list[Job]) -> None:
        [(group, count)] = Counter(group for job in jobs for group in job.groups).most_common(1)
        if count > 1:
            raise unforeseen(group)
        parts.absorb(self._reading, [job.reading for job in jobs], self._shared_symbols)
        continued = self._continued
        for job, _, counts, *_ in self._results:
            continued.counts.absorb(counts)
            continued.seen_unreadable.absorb(job.seen_unreadable)
            if continued.seen is not None and job.seen is not None:
                continued.seen.absorb(job.seen)
