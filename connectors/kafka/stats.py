"""A partition's counts, summed over its symbols."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from firsttouch.connectors.kafka.pipeline import Pipeline
from firsttouch.engine.models.evaluation import Evaluation


@dataclass(frozen=True)
class PartitionStats:
    """Counts for the metrics and the log.

    `rejected` includes messages that could not be read. `clock` is the newest event time.
    """

    symbols: int = 0
    trusted: int = 0
    ticks: int = 0
    used: int = 0
    pending: int = 0
    open: int = 0
    clock: int | None = None
    rejected: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    evaluation: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        symbols = pipeline.engine.status().values()
        rejected = pipeline.unread.copy()
        for status in symbols:
            rejected.update(status.rejected)
        return cls(
            symbols=len(symbols),
            trusted=sum(bool(status.gate and status.gate.trusted) for status in symbols),
            ticks=sum(status.ticks for status in symbols),
            used=sum(status.used for status in symbols),
            pending=sum(status.pending for status in symbols),
            open=sum(status.open for status in symbols),
            clock=max((status.clock for status in symbols if status.clock is not None), default=None),
            rejected=rejected,
            skipped=pipeline.skipped.copy(),
            evaluation=Evaluation.total(status.evaluation for status in symbols).report(),
        )
