"""One process's share of the symbols under `replay --jobs`."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.replay.runner import EngineRunner
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.engine.ticks import Reject, TickBatch


class JobSetup(NamedTuple):
    """What a job starts from: the config, and the stored state of its symbols."""

    config: Config
    extensions: Extensions
    snapshot: bytes | None
    seen: Any
    """SeenTicks as plain data, or None if the replay keeps no state."""


class JobOutput(NamedTuple):
    """The output rows that a job's ticks of one batch added."""

    tables: dict[str, pa.Table]
    input_rows: dict[str, NDArray[np.intp]]
    """For each output row, the index of the tick that completed it, among the job's ticks."""
    unseen: NDArray[np.intp] | None
    """The job's ticks that went to the engine. None means all."""


class JobFinalState(NamedTuple):
    """The state of a job's symbols after the last batch."""

    status: dict[str, SymbolStatus]
    open_signals: pa.Table
    waiting_events: list[Reject]
    warnings: list[str]
    snapshot: bytes | None
    seen: Any


class Job:
    """An engine for some of the symbols. Its methods take and return only what can be pickled."""

    def __init__(self, start: JobSetup) -> None:
        config, extensions, snapshot, seen = start
        engine = Engine.restore(snapshot, config, extensions) if snapshot else Engine(config, extensions)
        self._runner = EngineRunner(engine, None if seen is None else SeenTicks.from_state(seen))

    def process(self, batch: TickBatch) -> JobOutput:
        step, unseen = self._runner.process(batch)
        rows = np.arange(len(batch)) if unseen is None else unseen
        names = [name for name in STREAMED_TABLES if step.count(name)]
        input_rows = {name: rows[step.input_rows(name)] for name in names}
        return JobOutput({name: step.table(name) for name in names}, input_rows, unseen)

    def finish(self) -> JobFinalState:
        engine, seen = self._runner.engine, self._runner.seen
        stored = (None, None) if seen is None else (engine.snapshot(with_fitted=False), seen.to_state())
        waiting = engine.waiting_events()
        return JobFinalState(engine.status(), engine.open_signals(), waiting, engine.warnings(), *stored)
