"""A partition's counts, summed over its symbols."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.engine.status import SymbolStatus


@dataclass(frozen=True)
class PartitionStats:
    """Counts for the metrics and the log.

    `rejected` includes messages that could not be read, and `rejected_other` is quotes, clock rows and
    adjustments. Given events are in `rejected_events` alone. `clock` is the newest event time. `evidence` is
    the most that any symbol's gate has. `long` and `short` are sums of positions, both 0 or more.
    """

    symbols: int = 0
    trusted: int = 0
    evidence: float | None = None
    long: float = 0.0
    short: float = 0.0
    ticks: int = 0
    quotes: int = 0
    used: int = 0
    pending: int = 0
    open: int = 0
    breaks: int = 0
    candles: int = 0
    wild_candle_prices: int = 0
    waiting_events: int = 0
    clock: int | None = None
    rejected: Counter[str] = field(default_factory=Counter)
    rejected_other: Counter[str] = field(default_factory=Counter)
    rejected_events: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    evaluation: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: Pipeline, symbols: Collection[SymbolStatus]) -> Self:
        rejected, rejected_other, rejected_events = pipeline.unread.copy(), Counter[str](), Counter[str]()
        for status in symbols:
            rejected.update(status.rejected)
            rejected_other.update(status.rejected_quotes)
            rejected_other.update(status.rejected_other)
            rejected_events.update(status.rejected_events)
        in_warm_state = pipeline.warm_events.waiting if pipeline.warm_events else 0
        return cls(
            symbols=len(symbols),
            trusted=sum(bool(status.gate and status.gate.trusted) for status in symbols),
            evidence=max((status.gate.evidence for status in symbols if status.gate), default=None),
            long=math.fsum(status.position for status in symbols if status.position > 0),
            short=math.fsum(-status.position for status in symbols if status.position < 0),
            ticks=sum(status.ticks for status in symbols),
            quotes=sum(status.quotes for status in symbols),
            used=sum(status.used for status in symbols),
            pending=sum(status.pending for status in symbols),
            open=sum(status.open for status in symbols),
            breaks=sum(status.breaks for status in symbols),
            candles=sum(status.candles for status in symbols),
            wild_candle_prices=sum(status.wild_candle_prices for status in symbols),
            waiting_events=in_warm_state + sum(status.waiting_events for status in symbols),
            clock=max((status.clock for status in symbols if status.clock is not None), default=None),
            rejected=rejected,
            rejected_other=rejected_other,
            rejected_events=rejected_events,
            skipped=pipeline.skipped + Counter(outside_session=pipeline.engine.outside_session),
            evaluation=Evaluation.total(status.evaluation for status in symbols).report(),
        )
