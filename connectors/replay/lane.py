"""One engine at work on a stream of batches, passing over the ticks that its saved state has seen."""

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
from firsttouch.engine.ticks import TickBatch

Rows = NDArray[np.intp]


class NewRows(Protocol):
    """What one batch completed."""

    def table(self, name: str) -> pa.Table: ...

    def count(self, name: str) -> int: ...


class ReadyRows:
    """Rows that are tables already."""

    def __init__(self, tables: Mapping[str, pa.Table], schemas: Mapping[str, pa.Schema]) -> None:
        self._tables = tables
        self._schemas = schemas

    def table(self, name: str) -> pa.Table:
        return self._tables[name] if name in self._tables else self._schemas[name].empty_table()

    def count(self, name: str) -> int:
        return len(self._tables.get(name, ()))


class Ending(Protocol):
    """Where the symbols stand after the last batch."""

    def status(self) -> dict[str, SymbolStatus]: ...

    def open_signals(self) -> pa.Table: ...

    def warnings(self) -> list[str]: ...

    def snapshot(self) -> bytes: ...


class Done(NamedTuple):
    batch: TickBatch
    rows: NewRows
    """Without the batch's unreadable rows."""
    already_seen: int
    """How many of the batch's ticks were passed over."""


class Lane:
    def __init__(self, engine: Engine, seen: SeenTicks | None) -> None:
        self.engine = engine
        self.seen = seen

    def run(self, batches: Iterable[TickBatch]) -> Iterator[Done]:
        for batch in batches:
            step, unseen = self.process(batch)
            yield Done(batch, step, 0 if unseen is None else len(batch) - len(unseen))

    def process(self, batch: TickBatch) -> tuple[Step, Rows | None]:
        """Also gives the rows that went to the engine, or None for all."""
        unseen = None if self.seen is None else self.seen.unseen_rows(batch)
        ticks = replace(batch if unseen is None else batch.take(unseen), unread=())
        step = self.engine.process(ticks)
        if self.seen is not None:
            self.seen.note(ticks, self.engine)
        return step, unseen

    def finish(self) -> tuple[Ending, SeenTicks | None]:
        return self.engine, self.seen

    def close(self) -> None:
        pass
