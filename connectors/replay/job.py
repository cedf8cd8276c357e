"""One share of the symbols under `replay --jobs`. Its methods take and give only what can be pickled."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from firsttouch.connectors.replay.lane import Lane, Rows
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.engine.ticks import TickBatch


class Start(NamedTuple):
    config: Config
    extensions: Extensions
    snapshot: bytes | None
    seen: Any
    """None without a state."""


class Part(NamedTuple):
    """What a job's share of a batch completed. Arrivals count within that share."""

    tables: dict[str, pa.Table]
    arrivals: dict[str, Rows]
    already_seen: int


class End(NamedTuple):
    status: dict[str, SymbolStatus]
    open_signals: pa.Table
    warnings: list[str]
    snapshot: bytes | None
    seen: Any


class Job:
    def __init__(self, start: Start) -> None:
        config, extensions, snapshot, seen = start
        engine = Engine.restore(snapshot, config, extensions) if snapshot else Engine(config, extensions)
        self._lane = Lane(engine, None if seen is None else SeenTicks.from_state(seen))

    def process(self, batch: TickBatch) -> Part:
        step, unseen = self._lane.process(batch)
        unseen = np.arange(len(batch)) if unseen is None else unseen
        names = [name for name in STREAMED_TABLES if step.count(name)]
        arrivals = {name: unseen[step.arrivals(name)] for name in names}
        return Part({name: step.table(name) for name in names}, arrivals, len(batch) - len(unseen))

    def finish(self) -> End:
        engine, seen = self._lane.engine, self._lane.seen
        stored = (None, None) if seen is None else (engine.snapshot(), seen.to_state())
        return End(engine.status(), engine.open_signals(), engine.warnings(), *stored)
