"""A replay as several jobs: gives each its files and state, and merges what they give back."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from firsttouch.connectors.replay.continuing import Continuation
from firsttouch.connectors.replay.jobs.final_state import EngineEnd, FinalState, MergedFinalState
from firsttouch.connectors.replay.jobs.job import WAITING_ROWS, Job, JobResult, Setup, unforeseen
from firsttouch.connectors.replay.jobs.shares import Share, divide, group_of
from firsttouch.connectors.replay.jobs.spill import merged
from firsttouch.connectors.replay.jobs.work import files_of
from firsttouch.connectors.replay.jobs.workers import OneProcess, Workers, run_all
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
        self._shares, carried = divide(reading, engine.config, is_local=workers.is_local), reading.carried
        are_waiting = carried.waiting or carried.events.waiting or carried.candles.rows_made
        if carried.keeps_state and (are_waiting or reading.quotes.inputs or stream.has_events):
            raise OneProcess(WAITING_ROWS)
        known = [
            *(name for one in reading.inputs for name in one.start.symbols_with_rows),
            *continued.symbols,
            *symbols_with_rows(reading.events),
            *reading.adjustments,
            *reading.factors,
        ]
        self._members = defaultdict[str, set[str]](set)
        """By group, the symbols that are known before the jobs start."""
        for symbol in known:
            self._members[group_of(symbol, engine.config)].add(symbol)
        self._unclaimed = set(self._members).difference(*(share.groups for share in self._shares))
        """The groups that no file starts with."""

    def run(
        self, folder: Path | None, kept_tables: Sequence[str], on_progress: Callable[[float, int], object]
    ) -> RejectLimit:
        """The jobs' rows wait in `folder`, or with None in memory. Returns the count of their rejects."""
        request = self._request
        self._workers.require_access(files_of(self._reading.inputs), folder)
        self._setup = Setup(
            self._engine.config,
            # The only snapshots that are loaded with these were made by this very run.
            replace(self._engine.extensions, allow_pickle=True),
            request.tables,
            kept_tables,
            request.max_rejected_share,
            frozenset(self._members),
            folder and folder.absolute(),
            len(self._shares),
        )
        # The largest first, so that no worker is left with much to do at the end.
        order = sorted(range(len(self._shares)), key=lambda number: -self._shares[number].work)
        results: dict[int, JobResult] = {}
        groups: set[str] = set()
        limit, done, read = RejectLimit(request.max_rejected_share), 0.0, 0
        with closing(run_all(self._workers, [self._job(self._shares[number]) for number in order])) as ended:
            for position, result in ended:
                if both := groups & result.job.groups:
                    raise unforeseen(min(both))
                groups |= result.job.groups
                results[order[position]] = result
                done, read = done + result.job.part_of_whole, read + result.counts.read
                limit.absorb(result.reject_limit, done)
                on_progress(done, read)
        self._results = [results[number] for number in sorted(results)]
        self._absorb(self._symbols_of(groups))
        return limit

    def rows(self) -> Generator[NewRows, None, None]:
        spills = [result.spill for result in self._results]
        for name in STREAMED_TABLES:
            for rows in merged(spills, name, self._engine.schemas[name]):
                yield NewTable(name, rows)

    def final_state(self) -> FinalState:
        ends = [result.end for result in self._results]
        if absent := self._snapshot(self._symbols_of(self._unclaimed)):
            ends.append(EngineEnd.of(self._setup.engine(absent), keeps_state=True))
        return MergedFinalState(ends, self._setup.engine)

    def _job(self, share: Share) -> Job:
        seen, symbols = self._continued.seen, self._symbols_of(share.groups)
        return Job(
            self._setup,
            parts.part_of(self._reading, share.inputs, symbols),
            share.groups,
            share.work / sum(one.work for one in self._shares),
            self._snapshot(symbols),
            None if seen is None else seen.only(symbols),
            self._continued.seen_unreadable,
        )

    def _snapshot(self, symbols: set[str]) -> bytes | None:
        """The state that earlier runs left of these symbols."""
        if self._continued.engine is None:
            return None
        return self._engine.snapshot(map(self._engine.config.group_of, symbols), with_fitted=False)

    def _symbols_of(self, groups: Iterable[str]) -> set[str]:
        return {symbol for group in groups for symbol in self._members.get(group, ())}

    def _absorb(self, symbols: set[str]) -> None:
        parts.absorb(self._reading, [result.job.reading for result in self._results], symbols)
        continued = self._continued
        for job, _, counts, *_ in self._results:
            continued.counts.absorb(counts)
            continued.seen_unreadable.absorb(job.seen_unreadable)
            if continued.seen is not None and job.seen is not None:
                continued.seen.absorb(job.seen)
