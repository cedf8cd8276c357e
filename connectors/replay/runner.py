"""Runs one engine over a stream of batches, skipping the ticks that its saved state has seen."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import Reject, TickBatch


class NewRows(Protocol):
    """The output rows that one batch added, by table. A Step is one of these."""

    def table(self, name: str) -> pa.Table: ...

    def count(self, name: str) -> int: ...

    def count_ambiguous(self) -> int: ...


class NewTables:
    """NewRows for rows that are already Arrow tables."""

    def __init__(self, tables: Mapping[str, pa.Table], schemas: Mapping[str, pa.Schema]) -> None:
        self._tables = tables
        self._schemas = schemas

    def table(self, name: str) -> pa.Table:
        return self._tables[name] if name in self._tables else self._schemas[name].empty_table()

    def count(self, name: str) -> int:
        return len(self._tables.get(name, ()))

    def count_ambiguous(self) -> int:
        return int(self._tables["labels"]["ambiguous"].to_numpy().sum()) if self.count("labels") else 0


class FinalState(Protocol):
    """The state of all symbols after the last batch. An Engine is one of these."""

    def status(self) -> dict[str, SymbolStatus]: ...

    def open_signals(self) -> pa.Table: ...

    def waiting_events(self) -> list[Reject]: ...

    def warnings(self) -> list[str]: ...

    def snapshot(self) -> bytes: ...


class ProcessedBatch(NamedTuple):
    """A batch of ticks and the output rows that it added."""

    batch: TickBatch
    rows: NewRows
    """Its rejects leave out the batch's unreadable rows."""
    unseen: NDArray[np.intp] | None
    """The batch's rows that went to the engine, as the state had not seen them. None means all."""

    @property
    def already_seen(self) -> int:
        return 0 if self.unseen is None else len(self.batch) - len(self.unseen)


class EngineRunner:
    """Feeds batches to one engine in this process."""

    def __init__(self, engine: Engine, seen: SeenTicks | None) -> None:
        self.engine = engine
        self.seen = seen

    def run(self, batches: Iterable[TickBatch]) -> Iterator[ProcessedBatch]:
        for batch in batches:
            yield ProcessedBatch(batch, *self.process(batch))

    def process(self, batch: TickBatch) -> tuple[Step, NDArray[np.intp] | None]:
        """The step, and which of the batch's rows went to the engine. None means all of them."""
        unseen = None if self.seen is None else self.seen.unseen_rows(batch)
        ticks = replace(batch if unseen is None else batch.take(unseen), unread=())
        step = self.engine.process(ticks)
        if self.seen is not None:
            self.seen.note(ticks, self.engine)
        return step, unseen

    def finish(self) -> tuple[FinalState, SeenTicks | None]:
        return self.engine, self.seen

    def close(self) -> None:
        pass
