"""A replay from start to end: read, run the engine, and commit the tables with the state."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.fitted.loading import with_model_files
from firsttouch.connectors.replay.config_choice import (
    check_events_fit,
    continuing_config,
    fit_to_input,
    implied_by,
)
from firsttouch.connectors.replay.pool import JobPool
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE, RejectLimit, rows_judged
from firsttouch.connectors.replay.remembered_options import RememberedOptions
from firsttouch.connectors.replay.runner import EngineRunner, NewRows, NewTables, ProcessedBatch
from firsttouch.connectors.replay.wrong_stamps import WrongStamps
from firsttouch.connectors.sources import ReadOptions, TradeIds, open_ticks
from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.candles.ends import CandleEnds
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes
from firsttouch.connectors.storage.many_symbols import MOST_INLINE
from firsttouch.connectors.storage.run_counts import describe_symbols, total_counts
from firsttouch.connectors.storage.run_storage import RunStorage
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.storage.seen_unreadable import SeenUnreadable
from firsttouch.connectors.storage.state import ReplayState
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import ConfigError, InputError, SnapshotError
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.step import Step
from firsttouch.engine.tables import STREAMED_TABLES, rejects_table

MAX_JOBS = 256
_STEPS_TO_JOIN = 16
_BARS_TO_JOIN = 16_384
"""Building a table has a fixed cost, so small steps are written several at a time."""


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    """What to replay and where to keep it: the arguments of `ft.replay` and `firsttouch replay`."""

    ticks: Any
    quotes: Any = None
    adjustments: Any = None
    events: Any = None
    finds_candles: bool = False
    """Candles need no `from_bars`."""
    options: ReadOptions = field(default_factory=ReadOptions)
    forget: Sequence[str] = ()
    """Reader options that the state should no longer remember."""
    config: ConfigSource = None
    """With a state, None means the config that is stored in it."""
    assignments: Sequence[str] = ()
    extensions: Extensions = field(default_factory=Extensions)
    out: Path | None = None
    out_format: str | None = None
    state: Path | None = None
    overwrite: bool = False
    jobs: int = 1
    max_rejected_share: float = MAX_REJECTED_SHARE
    tables: Sequence[str] = STREAMED_TABLES
    """Those that the caller needs. With fewer, there can be no `out` or `state`."""


class Replay:
    """One replay. Call `run` once, and then read its results.

    `on_rows` gets each batch's new rows, and `on_progress` the share and number of input rows read.
    """

    def __init__(
        self,
        request: ReplayRequest,
        on_rows: Callable[[NewRows], object] = lambda rows: None,
        on_progress: Callable[[float, int], object] = lambda share, rows: None,
    ) -> None:
        if request.jobs not in range(1, MAX_JOBS + 1):
            raise ConfigError(f"--jobs {request.jobs!r}: expected a whole number from 1 to {MAX_JOBS}")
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
        self._steps: list[Step] = []
        self._rows_read = 0
        self._added = dict.fromkeys(STREAMED_TABLES, 0)
        self._skipped = Counter[str]()
        self._unreadable = Counter[str]()
        self._unreached = Counter[tuple[str, str]]()
        self._new_state: ReplayState | None = None
        self._remembered = RememberedOptions(request.options, {}, request.forget)

    def run(self) -> None:
        try:
            self._run()
        except InputError as error:
            if not self._remembered.notes:
                raise
            raise InputError("\n".join([str(error), *self._remembered.notes])) from None

    def _run(self) -> None:
        request = self._request
        with self._storage as storage:
            earlier = storage.state
            if earlier:
                self._remembered = RememberedOptions(request.options, earlier.read_options, request.forget)
            options = self._remembered.options
            if request.quotes is None:
                options = replace(options, quote_columns=request.options.quote_columns)
            engine = self._restored_engine(earlier) if earlier else None
            seen = None
            if request.state:
                seen = earlier.seen if earlier else SeenTicks()
                seen.begin_input()
            seen_unreadable = SeenUnreadable(earlier.unreadable_marks if earlier else b"")
            self._unreadable.update(earlier.unreadable if earlier else {})
            self._ambiguous = earlier.ambiguous if earlier else 0
            self._carried = carried = (
                _carried(earlier, engine, seen_unreadable) if request.state else Carried()
            )
            stream = open_ticks(
                request.ticks,
                options,
                engine.config if engine else self._new_config(),
                carried,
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
            self._outside_before = engine.outside_session
            storage.open_tables(self.schemas, stream.files)

            self._status_before = engine.status() if earlier else {}
            before = rows_judged(self._status_before)
            with closing(self._runner(engine, seen)) as runner:
                for processed in runner.run(stream):
                    self._record_batch(processed, stream.progress())
                self._final, seen = runner.finish()
            self._reject_limit.check(partial(self._judged_since, *before), continues=earlier is not None)
            self._rows_read -= (
                carried.adjuster.rows_made + carried.events.rows_made + carried.candles.rows_made
            )
            self._unreadable -= carried.events.rejected
            if seen is None and (unreached := self._final.waiting_events()):
                self._unreached.update((one.symbol or "", one.reason) for one in unreached)
                self._add(NewTables({"rejects": rejects_table(unreached)}, self.schemas))

            changes = [f"From this run on, {change}." for change in engine.changes]
            self._assumptions = [*changes, *self._remembered.notes, *chosen, *stream.assumptions]
            self._input_warnings = [
                *self._remembered.warnings,
                *stream.warnings,
                *self._wrong_stamps.warnings,
            ]
            if seen is not None:
                self._new_state = self._next_state(earlier, seen, seen_unreadable)
            if storage.tables:
                self._write_steps()
                storage.tables.write("open", self.open_signals())
            if request.out or request.state:
                storage.commit(self.run_json, self._new_state)

    def open_signals(self) -> pa.Table:
        return self._final.open_signals()

    @cached_property
    def counts(self) -> dict[str, Any]:
        """Those of all symbols together, from the state's start."""
        events = self._carried.events
        counts = total_counts(self._status.values(), self._unreadable)
        rejected = Counter(counts["rejected_events"]) + events.rejected_before + events.rejected
        return counts | {
            "rejected_events": dict(sorted(rejected.items())),
            "waiting_events": counts["waiting_events"] + len(events.waiting),
            "ambiguous": self._ambiguous,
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
        described = describe_symbols(self._status, self._unreadable)
        outside = Counter(outside_session=described["counts"]["outside_session"] - self._outside_before)
        return {
            "counts": self.counts,
            "this_run": {
                "rows_read": self._rows_read,
                "skipped": dict(sorted((self._skipped + outside).items())),
                "events": dict(sorted((+self._carried.events.this_run).items())),
                "added": self._added,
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

    def _new_config(self) -> Config:
        return load_config(self._request.config, self._request.assignments)

    def _restored_engine(self, earlier: ReplayState) -> Engine:
        request = self._request
        try:
            config = continuing_config(request.config, request.assignments, self._remembered.options, earlier)
            if config is None:
                return Engine.restore(earlier.snapshot, None, request.extensions)
            stored = partial(Engine.stored_config, earlier.snapshot)
            return Engine.restore(earlier.snapshot, *with_model_files(config, request.extensions, stored))
        except SnapshotError as error:
            raise SnapshotError(f"{request.state}: {error}") from None

    def _judged_since(self, ticks: int, quotes: int) -> tuple[int, int]:
        now = rows_judged(self._final.status())
        return now[0] - ticks, now[1] - quotes

    def _runner(self, engine: Engine, seen: SeenTicks | None) -> EngineRunner | JobPool:
        if self._request.jobs == 1:
            engine.give_only(self._request.tables)
            return EngineRunner(engine, seen)
        return JobPool(engine, seen, engine.extensions, int(self._request.jobs))

    def _record_batch(self, processed: ProcessedBatch, progress: float) -> None:
        batch = processed.batch
        self._reject_limit.note(processed, self.config, progress)
        if unread := batch.unread:
            self._unreadable.update(row.reason for row in unread)
            self._add(NewTables({"rejects": rejects_table(unread)}, self.schemas))
        self._add(processed.rows)
        if processed.rows.count("rejects"):
            self._wrong_stamps.note(processed.rows.table("rejects"))
        self._skipped.update(batch.skipped)
        self._skipped["already_seen"] += processed.already_seen
        self._rows_read += len(batch) + len(batch.unread) + sum(batch.skipped.values())
        self._on_progress(progress, self._rows_read)

    def _add(self, rows: NewRows) -> None:
        self._on_rows(rows)
        self._ambiguous += rows.count_ambiguous()
        for name in STREAMED_TABLES:
            self._added[name] += rows.count(name)
        if self._storage.tables is None:
            return
        if not isinstance(rows, Step):
            self._write_steps()
            self._write(rows)
            return
        self._steps.append(rows)
        if len(self._steps) >= _STEPS_TO_JOIN or rows.count("bars") >= _BARS_TO_JOIN:
            self._write_steps()

    def _write_steps(self) -> None:
        if self._steps:
            self._write(Step.join(self._steps))
            self._steps = []

    def _write(self, rows: NewRows) -> None:
        for name in STREAMED_TABLES:
            if self._storage.tables and rows.count(name):
                self._storage.tables.write(name, rows.table(name))

    def _next_state(
        self, earlier: ReplayState | None, seen: SeenTicks, seen_unreadable: SeenUnreadable
    ) -> ReplayState:
        carried = self._carried
        return ReplayState(
            snapshot=self._final.snapshot(),
            seen_ticks=seen.to_state(),
            trade_ids=carried.trade_ids.to_state(),
            waiting_quotes=carried.waiting.to_state() if carried.waiting is not None else None,
            adjustments=carried.adjuster.to_state(),
            reader_memory=carried.memory.to_state(),
            candles=carried.candles.to_state(),
            events=carried.events.to_state(),
            implied=self._implied,
            ambiguous=self._ambiguous,
            bars_as_trades=carried.bars_as_trades,
            read_options=self._remembered.to_store,
            unreadable=dict(self._unreadable),
            unreadable_marks=seen_unreadable.to_bytes(),
            runs=earlier.runs + 1 if earlier else 1,
            first_id=earlier.stamp["first_id"] if earlier else None,
            has_tables=self._request.out is not None,
        )


def _carried(earlier: ReplayState | None, engine: Engine | None, seen_unreadable: SeenUnreadable) -> Carried:
    """For a replay that keeps a state."""
    symbols = engine.symbols if engine else []
    times = engine.clocks(symbols) if engine else []
    clocks = {name: ts for name, ts in zip(symbols, times, strict=True) if ts is not None}
    return Carried(
        trade_ids=TradeIds.from_state(earlier.trade_ids) if earlier else TradeIds(),
        memory=ReaderMemory.from_state(earlier and earlier.reader_memory),
        adjuster=Adjuster(earlier and earlier.adjustments, clocks),
        candles=CandleEnds(earlier and earlier.candles, keeps_state=True),
        events=EventPlacer(earlier and earlier.events, clocks, keeps_state=True),
        waiting=WaitingQuotes(earlier and earlier.waiting_quotes),
        batch_filter=seen_unreadable.skip,
        bars_as_trades=earlier is not None and bool(clocks) and earlier.bars_as_trades,
    )
