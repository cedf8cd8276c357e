"""A partition's steady state: poll, process, and commit while the next ticks are processed."""

import asyncio
from time import monotonic

from firsttouch.connectors.kafka.apps.claims import ClaimWriter
from firsttouch.connectors.kafka.apps.records import PartitionSnapshot
from firsttouch.connectors.kafka.client.poll_size import PollSizer
from firsttouch.connectors.kafka.client.reading import PartitionReader
from firsttouch.connectors.kafka.monitoring.monitor import PartitionMonitor
from firsttouch.connectors.kafka.processing.pipeline import Pipeline, PipelineOutput
from firsttouch.connectors.kafka.workers.committer import Committer
from firsttouch.connectors.kafka.workers.options import WorkerOptions

MAX_BACKLOG_BYTES = 16 * 2**20
"""With this much waiting behind a commit, reading stops until the broker has caught up."""

_WORK_BETWEEN_SNAPSHOTS = 1.0
"""In seconds of processing. A recovery repeats about this much work."""

_IDLE_POLL = 0.1
_SLOW_COMMIT_INTERVAL = 0.4


class SettingsChanged(Exception):
    """The app has new settings. The partition must start again from its last commit."""


class PartitionStream:
    """Runs a partition that has been taken over, one poll at a time."""

    def __init__(
        self,
        pipeline: Pipeline,
        ticks: PartitionReader,
        committer: Committer,
        claims: ClaimWriter,
        options: WorkerOptions,
        monitor: PartitionMonitor,
        snapshot_offset: int | None,
    ) -> None:
        """`snapshot_offset` is where the stored snapshot stands, or None if it must be replaced."""
        self._pipeline = pipeline
        self._ticks = ticks
        self._committer = committer
        self._claims = claims
        self._options = options
        self._monitor = monitor
        self._poll_sizer = PollSizer()
        self._committing: asyncio.Task[None] | None = None
        self._sent_offset: int | None = None
        self._sent_at = self._snapshot_at = monotonic()
        self._snapshot_offset = snapshot_offset
        self._snapshot_seconds = 0.0
        ticks.seek(pipeline.offset)

    async def advance(self) -> None:
        pipeline = self._pipeline
        if self._claims.settings != pipeline.settings:
            await self.checkpoint()
            raise SettingsChanged
        waiting = pipeline.offset != self._sent_offset
        seconds = min(max(self._until_commit(), 0.005), _IDLE_POLL) if waiting else _IDLE_POLL
        if records := await self._ticks.poll(seconds, self._poll_sizer.messages):
            with self._poll_sizer.timing():
                runs = pipeline.decode(records)
            if names := pipeline.names_to_claim(runs, records):
                await self._claims.claim(names, pipeline.partition)
                # A symbol keeps the settings of its first tick, so these must be the app's latest.
                if self._claims.settings != pipeline.settings:
                    # No snapshot here: it would hold this poll's trade ids, but not its ticks.
                    await self._finish_commit()
                    raise SettingsChanged
            with self._poll_sizer.timing():
                pipeline.process(
                    runs, records, self._claims.owners, reject_strays=self._options.reject_strays
                )
            self._poll_sizer.adjust(len(records))
        pipeline.offset = self._ticks.position
        self._monitor.observe(pipeline, self._ticks.end)
        if self._committing and (self._committing.done() or pipeline.backlog > MAX_BACKLOG_BYTES):
            await self._finish_commit()
        if not self._committing:
            if self._snapshot_is_due():
                await self._begin_commit(with_snapshot=True)
            elif pipeline.offset != self._sent_offset and self._until_commit() <= 0:
                await self._begin_commit(with_snapshot=False)
        # A poll that finds messages waiting does not yield, so let the commit and heartbeats run.
        await asyncio.sleep(0)

    async def checkpoint(self) -> None:
        """Commits everything with a snapshot, so that the next owner has nothing to redo."""
        await self._finish_commit()
        stale = self._snapshot_offset != self._pipeline.offset
        if stale or self._sent_offset is None:
            await self._begin_commit(with_snapshot=stale)
            await self._finish_commit()
        self._monitor.observe(self._pipeline, self._ticks.end, at_checkpoint=True)

    def _until_commit(self) -> float:
        interval = self._options.commit_interval
        if self._pipeline.backlog > MAX_BACKLOG_BYTES:
            return 0
        # With no rows to show, or while catching up, fewer commits serve better than prompt ones.
        if not self._pipeline.backlog or self._ticks.has_more:
            interval = max(interval, _SLOW_COMMIT_INTERVAL)
        return self._sent_at + interval - monotonic()

    def _snapshot_is_due(self) -> bool:
        """Due after enough work, to keep a recovery short, or enough time, to stay within the retention."""
        if self._snapshot_offset == self._pipeline.offset:
            return False
        worked = self._poll_sizer.busy_seconds > max(_WORK_BETWEEN_SNAPSHOTS, 10 * self._snapshot_seconds)
        return worked or monotonic() - self._snapshot_at > self._options.snapshot_interval

    async def _begin_commit(self, *, with_snapshot: bool) -> None:
        output, snapshot = self._pipeline.drain(self._committer.max_reject_bytes), None
        self._sent_offset, self._sent_at = output.position.offset, monotonic()
        if with_snapshot or self._pipeline.needs_snapshot:
            snapshot = await asyncio.to_thread(self._pipeline.snapshot)
            self._snapshot_offset, self._snapshot_at = output.position.offset, monotonic()
            self._snapshot_seconds = self._snapshot_at - self._sent_at
            self._poll_sizer.busy_seconds = 0
        self._committing = asyncio.create_task(self._commit(output, snapshot))

    async def _commit(self, output: PipelineOutput, snapshot: PartitionSnapshot | None) -> None:
        began = monotonic()
        await self._committer.commit(output, snapshot)
        self._monitor.committed(output, snapshot, monotonic() - began)

    async def _finish_commit(self) -> None:
        if self._committing:
            await self._committing
            self._committing = None
