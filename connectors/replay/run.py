"""A replay from start to end: read, run the engine, and commit the tables with the state."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from firsttouch.connectors.config_file import load_config
from firsttouch.connectors.fitted.loading import with_model_files
from firsttouch.connectors.replay.config_choice import check_events_fit, fit_to_input, implied_by
from firsttouch.connectors.replay.continuing import Continuation
from firsttouch.connectors.replay.jobs.final_state import FinalState
from firsttouch.connectors.replay.jobs.replay import SharedReplay
from firsttouch.connectors.replay.jobs.workers import Workers, open_workers, or_one_process, require_valid
from firsttouch.connectors.replay.reject_limit import RejectLimit, rows_judged
from firsttouch.connectors.replay.remembered_options import RememberedOptions
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.replay.rows import HeldRows, NewRows, NewTable
from firsttouch.connectors.replay.runner import EngineRunner
from firsttouch.connectors.replay.wrong_stamps import WrongStamps
from firsttouch.connectors.sources import TickStream, open_ticks
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.storage.many_symbols import MOST_INLINE
from firsttouch.connectors.storage.run_counts import describe_symbols, total_counts
from firsttouch.connectors.storage.run_storage import RunStorage
from firsttouch.connectors.storage.state import ReplayState
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import InputError
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.tables import STREAMED_TABLES, rejects_table


class Replay:
    """One replay. Call `run` once, and then read its results.

    `on_rows` gets the new rows as they come, and `on_progress` the share and number of input rows read.
    """

    def __init__(
        self,
        request: ReplayRequest,
        on_rows: Callable[[NewRows], object] | None = None,
        on_progress: Callable[[float, int], object] = lambda share, rows: None,
    ) -> None:
        require_valid(request.jobs, request.scheduler)
        if request.ticks is None and request.quotes is None and request.events is not None:
            raise InputError("events need prices to be labelled on, and none were given")
        self._request = request
        self._on_rows = on_rows
        self._on_progress = on_progress
        self._reject_limit = RejectLimit(request.max_rejected_share)
        self._storage = RunStorage(
            out=request.out, out_format=request.out_format, state=request.state, overwrite=request.overwrite
        )
        self._wrong_stamps = WrongStamps()
        self._to_write: HeldRows | None = None
        self._unreached = Counter[tuple[str, str]]()
        self._new_state: ReplayState | None = None
        self._remembered = RememberedOptions(request.options, {}, request.forget)

    def run(self) -> None:
        try:
            with open_workers(self._request.jobs, self._request.scheduler) as workers, self._storage:
                stream, engine = self._open()
                self._final = self._process(stream, engine, workers)
                self._conclude(stream)
                self._commit()
        except InputError as error:
            if not self._remembered.notes:
                raise
            raise InputError("\n".join([str(error), *self._remembered.notes])) from None

    def _open(self) -> tuple[TickStream, Engine]:
        request, earlier = self._request, self._storage.state
        if earlier:
            self._remembered = RememberedOptions(request.options, earlier.read_options, request.forget)
        options = self._remembered.options
        if request.quotes is None:
            options = replace(options, quote_columns=request.options.quote_columns)
        self._continued = Continuation(request, earlier, self._remembered)
        self._rows, engine = self._continued.counts, self._continued.engine
        stream = open_ticks(
            request.ticks,
            options,
            engine.config if engine else load_config(request.config, request.assignments),
            self._continued.carried,
            quotes=request.quotes,
            adjustments=request.adjustments,
            events=request.events,
            finds_candles=request.finds_candles,
        )
        if earlier and engine:
            # A state keeps its settings: a day with quotes alone does not turn traded symbols into mids.
            self._implied, chosen = implied_by(earlier, options), check_events_fit(stream)
        else:
            self._implied, chosen = fit_to_input(stream)
            engine = Engine(*with_model_files(stream.config, request.extensions))
        if request.state:
            engine.require_storable()
        self.config, self.schemas = engine.config, engine.schemas
        changes = [f"From this run on, {change}." for change in engine.changes]
        self._assumptions = [*changes, *self._remembered.notes, *chosen]
        self._outside_before = engine.outside_session
        self._status_before = engine.status() if earlier else {}
        self._storage.open_tables(self.schemas, stream.files)
        if self._storage.tables:
            self._to_write = HeldRows(self._storage.tables.write)
        return stream, engine

    def _process(self, stream: TickStream, engine: Engine, workers: Workers | None) -> FinalState:
        final: FinalState = engine
        if workers:
            with or_one_process():
                final = self._run_jobs(stream, engine, workers)
        # After jobs, the stream has no prices left: only what concerns no job's symbols, and its last checks.
        engine.give_only(self._request.tables)
        for processed in EngineRunner(engine, self._continued.seen).run(stream):
            self._reject_limit.note(processed, self.config, stream.progress())
            self._rows.note(processed)
            for rows in processed.all_rows():
                self._add(rows)
            self._on_progress(stream.progress(), self._rows.read)
        return final

    def _run_jobs(self, stream: TickStream, engine: Engine, workers: Workers) -> FinalState:
        shared = SharedReplay(self._request, stream, engine, self._continued, workers)
        wants_rows = self._on_rows or self._to_write
        with self._storage.spill_folder() as folder:
            self._reject_limit = shared.run(
                folder, self._request.tables if wants_rows else (), self._on_progress
            )
            with closing(read_ahead(shared.rows())) as merged:
                for rows in merged:
                    self._add(rows)
        return shared.final_state()

    def _add(self, rows: NewRows) -> None:
        if self._on_rows:
            self._on_rows(rows)
        if self._to_write:
            self._to_write.add(rows)
        if rows.count("rejects"):
            self._wrong_stamps.note(rows.table("rejects"))

    def _conclude(self, stream: TickStream) -> None:
        carried, before = self._continued.carried, rows_judged(self._status_before)
        self._reject_limit.check(
            partial(self._judged_since, *before), continues=self._storage.state is not None
        )
        self._rows.read -= carried.adjuster.rows_made + carried.events.rows_made + carried.candles.rows_made
        self._rows.unreadable -= carried.events.rejected
        if not self._request.state and (unreached := self._final.waiting_events()):
            self._unreached.update((one.symbol or "", one.reason) for one in unreached)
            self._rows.added["rejects"] += len(unreached)
            self._add(NewTable("rejects", rejects_table(unreached)))
        self._assumptions += stream.assumptions
        self._input_warnings = [*self._remembered.warnings, *stream.warnings, *self._wrong_stamps.warnings]

    def _judged_since(self, ticks: int, quotes: int) -> tuple[int, int]:
        now = rows_judged(self._final.status())
        return now[0] - ticks, now[1] - quotes

    def _commit(self) -> None:
        storage = self._storage
        if self._request.state:
            self._new_state = self._continued.next_state(self._final.snapshot(), self._implied)
        if storage.tables and self._to_write:
            self._to_write.flush()
            storage.tables.write("open", self.open_signals())
        if self._request.out or self._request.state:
            storage.commit(self.run_json, self._new_state)

    def open_signals(self) -> pa.Table:
        return self._final.open_signals()

    @cached_property
    def counts(self) -> dict[str, Any]:
        """Those of all symbols together, from the state's start."""
        events = self._continued.carried.events
        counts = total_counts(self._status.values(), self._rows.unreadable)
        rejected = Counter(counts["rejected_events"]) + events.rejected_before + events.rejected
        return counts | {
            "rejected_events": dict(sorted(rejected.items())),
            "waiting_events": counts["waiting_events"] + len(events.waiting),
            "ambiguous": self._rows.ambiguous,
        }

    @property
    def warnings(self) -> list[str]:
        return [*self._input_warnings, *sorted(set(self._final.warnings()))]

    @cached_property
    def _status(self) -> dict[str, SymbolStatus]:
        status = self._final.status()
        # With no state, the events that waited in the engine have become rejects.
        for (symbol, reason), count in self._unreached.items():
            rejected = dict(Counter(status[symbol].rejected_events) + Counter({reason: count}))
            status[symbol] = replace(status[symbol], rejected_events=rejected, waiting_events=0)
        return status

    @cached_property
    def run_json(self) -> dict[str, Any]:
        """The contents of run.json. Counts run from the state's start; "this_run" has this input's alone."""
        described = describe_symbols(self._status, self._rows.unreadable)
        outside = Counter(outside_session=described["counts"]["outside_session"] - self._outside_before)
        return {
            "counts": self.counts,
            "this_run": {
                "rows_read": self._rows.read,
                "skipped": dict(sorted((self._rows.skipped + outside).items())),
                "events": dict(sorted((+self._continued.carried.events.this_run).items())),
                "added": {name: self._rows.added[name] for name in STREAMED_TABLES},
                "kept_earlier_rows": self._storage.added_to_tables,
                **self._symbols_in_this_run(),
            },
            "assumptions": self._assumptions,
            "warnings": self.warnings,
            "evaluation": described["evaluation"],
            "config": self.config.to_dict(),
            "symbols": described["symbols"],
            "state": self._new_state.stamp if self._new_state else None,
        }

    def _symbols_in_this_run(self) -> dict[str, Any]:
        """Only for tables that begin after their state did, since the other counts then cover more."""
        before, now = self._status_before, self._status
        if not before or self._storage.added_to_tables or len(now) > MOST_INLINE:
            return {}
        counts = {}
        for symbol, status in now.items():
            ticks, quotes = rows_judged({symbol: status})
            ticks_before, quotes_before = rows_judged({symbol: before[symbol]} if symbol in before else {})
            counts[symbol] = {"ticks": ticks - ticks_before, "quotes": quotes - quotes_before}
        return {"symbols": counts}
