"""Runs one engine over a stream of batches, skipping the ticks that its saved state has seen."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.replay.rows import NewRows, NewTable
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.engine import Engine
from firsttouch.engine.step import Step
from firsttouch.engine.tables import STREAMED_TABLES, rejects_table
from firsttouch.engine.ticks import TickBatch


class ProcessedBatch(NamedTuple):
    """A batch of ticks and the output rows that it added."""

    batch: TickBatch
    rows: Step
    """Its rejects leave out the batch's unreadable rows."""
    unseen: NDArray[np.intp] | None
    """The batch's rows that went to the engine, as the state had not seen them. None means all."""

    @property
    def already_seen(self) -> int:
        return 0 if self.unseen is None else len(self.batch) - len(self.unseen)

    def all_rows(self) -> list[NewRows]:
        """The rejects of the unreadable rows, and then the step."""
        unread = self.batch.unread
        return [NewTable("rejects", rejects_table(unread)), self.rows] if unread else [self.rows]


@dataclass
class RowCounts:
    """The input rows that a run or a job has read, and the output rows that it has added."""

    read: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    unreadable: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    ambiguous: int = 0

    def note(self, processed: ProcessedBatch) -> None:
        batch = processed.batch
        self.read += len(batch) + len(batch.unread) + sum(batch.skipped.values())
        self.skipped.update(batch.skipped, already_seen=processed.already_seen)
        self.unreadable.update(row.reason for row in batch.unread)
        self.added.update({name: processed.rows.count(name) for name in STREAMED_TABLES})
        self.added["rejects"] += len(batch.unread)
        self.ambiguous += processed.rows.count_ambiguous()

    def absorb(self, other: "RowCounts") -> None:
        self.read += other.read
        self.skipped += other.skipped
        self.unreadable += other.unreadable
        self.added += other.added
        self.ambiguous += other.ambiguous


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
