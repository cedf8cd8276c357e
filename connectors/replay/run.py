"""A replay from start to end: read, run the engine, and commit the tables with the state."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from firsttouch.connectors.config_file import ConfigSource
from firsttouch.connectors.replay.config_choice import choose_config
from firsttouch.connectors.replay.lane import Done, Lane, NewRows, ReadyRows
from firsttouch.connectors.replay.pool import Pool
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE, Backstop
from firsttouch.connectors.replay.store import Store
from firsttouch.connectors.replay.unreadable import UnreadableRows
from firsttouch.connectors.sources import ReadOptions, TickStream, TradeIds, open_ticks
from firsttouch.connectors.storage.run_record import describe
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.storage.state import State
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import ConfigError, SnapshotError
from firsttouch.engine.step import Step
from firsttouch.engine.tables import STREAMED_TABLES, rejects_table

MAX_JOBS = 256
_STEPS_TO_JOIN = 16
_BARS_TO_JOIN = 16_384
"""Building a table has a fixed cost, so small steps are written several at a time."""


@dataclass(frozen=True, kw_only=True)
class Request:
    ticks: Any
    options: ReadOptions = field(default_factory=ReadOptions)
    config: ConfigSource = None
    """None with a state means the state's own."""
    assignments: Sequence[str] = ()
    extensions: Extensions = field(default_factory=Extensions)
    out: Path | None = None
    out_format: str | None = None
    state: Path | None = None
    overwrite: bool = False
    jobs: int = 1
    max_rejected_share: float = MAX_REJECTED_SHARE


class Replay:
    """Call `run` once. `on_rows` gets each batch's new rows, and `on_progress` the share and rows read."""

    def __init__(
        self,
        request: Request,
        on_rows: Callable[[NewRows], object] = lambda rows: None,
        on_progress: Callable[[float, int], object] = lambda share, rows: None,
    ) -> None:
        if request.jobs not in range(1, MAX_JOBS + 1):
            raise ConfigError(f"--jobs {request.jobs!r}: expected a whole number from 1 to {MAX_JOBS}")
        self._request = request
        self._on_rows = on_rows
        self._on_progress = on_progress
        self._backstop = Backstop(request.max_rejected_share)
        self._store = Store(request.out, request.out_format, request.state, request.overwrite)
        self._steps: list[Step] = []
        self._rows_read = 0
        self._added = dict.fromkeys(STREAMED_TABLES, 0)
        self._skipped = Counter[str]()
        self._unreadable = Counter[str]()
        self._new_state: State | None = None

    def run(self) -> None:
        request = self._request
        with self._store as store:
            earlier = store.state
            engine = self._start_engine(earlier)
            self.config, self.schemas = engine.config, engine.schemas
            seen = None
            if request.state:
                engine.require_storable()
                seen = earlier.seen if earlier else SeenTicks()
                seen.begin_input()
            repeats = UnreadableRows(earlier.unreadable_marks if earlier else b"")
            self._unreadable.update(earlier.unreadable if earlier else {})
            trade_ids = TradeIds.from_state(earlier.trade_ids) if earlier else None
            sift = repeats.sift if request.state else iter
            stream = open_ticks(request.ticks, request.options, self.config, trade_ids, sift)
            store.open_tables(self.schemas, stream.files)

            with closing(self._lanes(engine, seen)) as lanes:
                for done in lanes.run(stream):
                    self._keep(done, stream.progress())
                self._backstop.judge()
                self._ending, seen = lanes.finish()

            self._assumptions = list(stream.assumptions)
            if seen is not None:
                self._new_state = self._next_state(earlier, seen, stream, repeats)
            if store.tables:
                self._write_steps()
                store.tables.write("open", self.open_signals())
            if request.out or request.state:
                store.commit(self.record, self._new_state)

    def open_signals(self) -> pa.Table:
        return self._ending.open_signals()

    @cached_property
    def record(self) -> dict[str, Any]:
        """The counts since the state began, and under "this_run" what this input brought."""
        described = describe(self._ending.status(), self._unreadable)
        return {
            "counts": described["counts"],
            "this_run": {
                "rows_read": self._rows_read,
                "skipped": dict(sorted((+self._skipped).items())),
                "added": self._added,
                "kept_earlier_rows": self._store.added_to_tables,
            },
            "assumptions": self._assumptions,
            "warnings": sorted(set(self._ending.warnings())),
            "evaluation": described["evaluation"],
            "config": self.config.to_dict(),
            "symbols": described["symbols"],
            "state": self._new_state.stamp if self._new_state else None,
        }

    def _start_engine(self, earlier: State | None) -> Engine:
        request = self._request
        try:
            config = choose_config(request.config, request.assignments, request.options, earlier)
            if earlier is None:
                return Engine(config or Config(), request.extensions)
            return Engine.restore(earlier.snapshot, config, request.extensions)
        except SnapshotError as error:
            raise SnapshotError(f"{request.state}: {error}") from None

    def _lanes(self, engine: Engine, seen: SeenTicks | None) -> Lane | Pool:
        if self._request.jobs == 1:
            return Lane(engine, seen)
        return Pool(engine, seen, self._request.extensions, int(self._request.jobs))

    def _keep(self, done: Done, progress: float) -> None:
        batch = done.batch
        self._backstop.note(done, progress)
        if unread := batch.unread:
            self._unreadable.update(row.reason for row in unread)
            self._add(ReadyRows({"rejects": rejects_table(unread)}, self.schemas))
        self._add(done.rows)
        self._skipped.update(batch.skipped)
        self._skipped["already_seen"] += done.already_seen
        self._rows_read += len(batch) + len(batch.unread) + sum(batch.skipped.values())
        self._on_progress(progress, self._rows_read)

    def _add(self, rows: NewRows) -> None:
        self._on_rows(rows)
        for name in STREAMED_TABLES:
            self._added[name] += rows.count(name)
        if self._store.tables is None:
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
            if self._store.tables and rows.count(name):
                self._store.tables.write(name, rows.table(name))

    def _next_state(
        self, earlier: State | None, seen: SeenTicks, stream: TickStream, repeats: UnreadableRows
    ) -> State:
        return State(
            snapshot=self._ending.snapshot(),
            seen_ticks=seen.to_state(),
            trade_ids=stream.trade_ids.to_state(),
            unreadable=dict(self._unreadable),
            unreadable_marks=repeats.to_bytes(),
            runs=earlier.runs + 1 if earlier else 1,
            first_id=earlier.stamp["first_id"] if earlier else None,
            has_tables=self._request.out is not None,
        )
