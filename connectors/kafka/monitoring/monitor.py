"""What is known of a partition, for the log, the metrics and the health check."""

import logging
from collections import deque
from collections.abc import Mapping
from time import monotonic, thread_time

from firsttouch.connectors.kafka.apps.records import PartitionSnapshot
from firsttouch.connectors.kafka.monitoring.alarm import RejectAlarm
from firsttouch.connectors.kafka.monitoring.stats import PartitionStats
from firsttouch.connectors.kafka.monitoring.symbol_health import SymbolHealth
from firsttouch.connectors.kafka.processing.pipeline import Pipeline, PipelineOutput
from firsttouch.connectors.kafka.processing.sent_ahead import drift_warning
from firsttouch.engine.status import SymbolStatus, break_warning

log = logging.getLogger("firsttouch")

COMMIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, float("inf"))

_STATS_INTERVAL = 2.0
_MOST_NOTES = 20
_MOST_ENDS = 86_400


class PartitionMonitor:
    """One partition's progress and counts.

    The event loop writes it and the metrics thread reads it, so collections are replaced, not changed.
    """

    def __init__(self, partition: int) -> None:
        self.partition = partition
        self.partitions_here = 1
        self.streaming = False
        self.offset: int | None = None
        """The next input offset, as committed."""
        self.end: int | None = None
        self._behind_since: float | None = None
        self._ends = deque[tuple[float, int]]()
        """When the partition was seen to have each end that has yet to be committed, about once a second."""
        self.rows: dict[str, int] = {}
        self.stats = PartitionStats()
        self.symbol_health = SymbolHealth(partition)
        self.ticks_read = 0
        """The ticks that this worker has read, as opposed to the app since its start."""
        self.commit_counts = [0] * len(COMMIT_BUCKETS)
        self.commit_seconds = 0.0
        self.backlog_bytes = 0
        self.snapshot_bytes = 0
        self.recovery_seconds = 0.0
        self.failures = 0
        self.failing_since: float | None = None
        self.last_failure = ""
        self._ticks_noted = 0
        self._logged: set[str] = set()
        self._logged_breaks: set[str] = set()
        self._logged_drift: set[str] = set()
        self._next_stats = 0.0
        self._stats_offset: int | None = None
        self._alarm = RejectAlarm(partition)

    @property
    def lag(self) -> int | None:
        return None if self.offset is None or self.end is None else max(0, self.end - self.offset)

    @property
    def lag_seconds(self) -> float:
        """How long ago the oldest uncommitted message was first seen to be there."""
        return 0.0 if (since := self._behind_since) is None else monotonic() - since

    def _note_end(self) -> None:
        ends, now = self._ends, monotonic()
        while ends and ends[0][1] <= (self.offset or 0):
            ends.popleft()
        if self.end and self.lag and len(ends) < _MOST_ENDS and (not ends or now - ends[-1][0] >= 1):
            ends.append((now, self.end))
        self._behind_since = ends[0][0] if ends else None

    def restored(self, pipeline: Pipeline) -> None:
        self._ticks_noted = pipeline.ticks
        self._stats_offset = None
        self._alarm.begin()
        self.symbol_health.begin()

    def took_over(self, seconds: float) -> None:
        self.streaming, self.recovery_seconds = True, seconds
        log.info(
            "partition %d: ready at offset %d with %d symbols, after %.1f s",
            *(self.partition, self.offset, self.stats.symbols, seconds),
        )

    def failed(self, cause: str) -> float:
        """Gives the seconds for which the partition has made no progress."""
        self.streaming, self.last_failure = False, cause
        self.failures += 1
        self.failing_since = self.failing_since or monotonic()
        return monotonic() - self.failing_since

    def committed(self, output: PipelineOutput, snapshot: PartitionSnapshot | None, seconds: float) -> None:
        # Only a higher offset ends a failure. The commit at a takeover repeats the last one.
        if self.offset is not None and output.position.offset > self.offset:
            self.failing_since = None
        self.offset, self.rows = output.position.offset, output.position.rows
        self.commit_counts[next(i for i, bound in enumerate(COMMIT_BUCKETS) if seconds <= bound)] += 1
        self.commit_seconds += seconds
        if snapshot:
            self.snapshot_bytes = len(snapshot.engine)
        self._alarm.note(output)

    def observe(self, pipeline: Pipeline, end: int | None, *, at_checkpoint: bool = False) -> None:
        self.end, self.backlog_bytes = end, pipeline.backlog
        self._note_end()
        self.ticks_read += pipeline.ticks - self._ticks_noted
        self._ticks_noted = pipeline.ticks
        if self.streaming and self.lag == 0:
            self.failing_since = None
        if (now := monotonic()) < self._next_stats and not at_checkpoint:
            return
        began = thread_time()
        if pipeline.offset != self._stats_offset:
            statuses = pipeline.engine.status()
            self.stats, self._stats_offset = PartitionStats.of(pipeline, statuses.values()), pipeline.offset
            self.symbol_health.check(statuses, now)
            self._log_news(pipeline, statuses)
        for symbol in sorted(pipeline.sent_ahead.differing - self._logged_drift):
            self._logged_drift.add(symbol)
            log.warning("partition %d: %s", self.partition, drift_warning(symbol))
        self._alarm.check(self.stats, at_checkpoint=at_checkpoint)
        # Adding up very many symbols is slow, so wait long enough to keep it to 3% of the worker's time.
        self._next_stats = now + max(_STATS_INTERVAL, 30 * self.partitions_here * (thread_time() - began))

    def _log_news(self, pipeline: Pipeline, statuses: Mapping[str, SymbolStatus]) -> None:
        """Every break is logged. Of the other notes, only the first few are."""
        breaks = {
            break_warning(symbol, status.breaks, status.last_break)
            for symbol, status in statuses.items()
            if status.last_break
        }
        for sentence in sorted(breaks - self._logged_breaks):
            log.warning("partition %d: %s", self.partition, sentence)
        self._logged_breaks = breaks
        for sentence in [*pipeline.assumptions, *pipeline.engine.warnings()]:
            if sentence not in self._logged and sentence not in breaks and len(self._logged) < _MOST_NOTES:
                self._logged.add(sentence)
                log.info("partition %d: %s", self.partition, sentence)
