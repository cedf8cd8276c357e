"""Owns one partition: takes it over, streams it, and after any failure takes it over again."""

import asyncio
import logging
from time import monotonic

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from firsttouch.connectors.kafka.app import LiveApp
from firsttouch.connectors.kafka.claims import ClaimWriter
from firsttouch.connectors.kafka.committer import Committer, open_committer
from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError, describe, raise_if_denied
from firsttouch.connectors.kafka.membership import Membership
from firsttouch.connectors.kafka.monitor import PartitionMonitor
from firsttouch.connectors.kafka.older_rows import Rows
from firsttouch.connectors.kafka.options import WorkerOptions
from firsttouch.connectors.kafka.pipeline import Pipeline
from firsttouch.connectors.kafka.reading import PartitionReader, open_partition, written_ends
from firsttouch.connectors.kafka.recovery import (
    check_same_topic,
    deleted_input,
    read_stored,
    recover,
    with_settings,
)
from firsttouch.connectors.kafka.stream import PartitionStream, SettingsChanged
from firsttouch.connectors.kafka.tasks import task_scope
from firsttouch.connectors.kafka.topics import batch_limits
from firsttouch.engine.tables import STREAMED_TABLES

log = logging.getLogger("firsttouch")

_LONGEST_PAUSE = 5.0


class PartitionOwner:
    """Runs one partition for as long as the group assigns it to this worker."""

    def __init__(
        self,
        app: LiveApp,
        partition: int,
        membership: Membership,
        claims: ClaimWriter,
        options: WorkerOptions,
    ) -> None:
        self.partition = partition
        self.monitor = PartitionMonitor(partition)
        self.checkpointed = asyncio.Event()
        """Set while there is no uncommitted work, so that the partition can be given up."""
        self.checkpointed.set()
        self._app = app
        self._membership = membership
        self._claims = claims
        self._options = options

    async def run(self) -> None:
        while True:
            try:
                async with task_scope():
                    await self._own()
            except SettingsChanged:
                log.info("partition %d: changing to the settings that another worker stored", self.partition)
            except TRANSIENT as error:
                raise_if_denied(error)
                if not isinstance(error, OffsetOutOfRangeError):
                    log.warning(
                        "partition %d: %s; starting again from the last commit",
                        self.partition,
                        describe(error),
                    )
                    log.debug("the cause in full:", exc_info=error)
                failing = self.monitor.failed(describe(error))
                await asyncio.sleep(min(0.2 + failing / 4, _LONGEST_PAUSE))

    async def _own(self) -> None:
        app, settled = self._app, self._membership.settled
        async with app.cluster.admin() as admin:
            await self._membership.confirm(admin)
            limits = await batch_limits(admin, app.topics.partitioned)
        began = monotonic()
        async with (
            open_committer(app, self.partition, limits) as committer,
            open_partition(app.cluster, app.stored.topic, self.partition) as ticks,
        ):
            stream = await self._take_over(committer, ticks)
            try:
                self.checkpointed.clear()
                await stream.checkpoint()
                self.monitor.took_over(monotonic() - began)
                while True:
                    while settled.is_set():
                        await stream.advance()
                    await stream.checkpoint()
                    self.checkpointed.set()
                    while not settled.is_set():
                        await settled.wait()
                    self.checkpointed.clear()
            finally:
                self.checkpointed.set()

    async def _take_over(self, committer: Committer, ticks: PartitionReader) -> PartitionStream:
        app, options = self._app, self._options
        # 1. The last owner is fenced by now. Find out what it committed.
        stored = await read_stored(app, self.partition, until=await committer.mark())
        await app.meta_topic.refresh()
        settings = app.meta_topic.settings or app.settings
        # 2. Rebuild the state of that moment, under the settings of that moment.
        drifted, unsent = False, Rows()
        if stored is None:
            await self._check_nothing_was_written()
            pipeline = Pipeline.empty(app, self.partition, settings, (await ticks.bounds())[0])
        else:
            await check_same_topic(app, stored, ticks)
            pipeline, drifted, unsent = await recover(app, stored, ticks, accept_drift=options.accept_drift)
            committer.ends = dict(stored.progress.ends)
            await self._claim_all(pipeline)
        # 3. Change to the app's latest settings. They are stored in a snapshot before they give any row.
        pipeline = await with_settings(app, pipeline, settings)
        pipeline.add_rows(unsent)
        if drifted:
            pipeline.state_positions(pipeline.engine.status())
        if (start := (await ticks.bounds())[0]) > pipeline.offset:
            if not options.skip_deleted:
                raise deleted_input(ticks, pipeline.offset, start, can_skip=True)
            log.warning(
                "partition %d: skipping deleted offsets %d to %d", self.partition, pipeline.offset, start - 1
            )
            pipeline.skipped["deleted_offset"] += start - pipeline.offset
            pipeline.offset = start
        self.monitor.restored(pipeline)
        snapshot_offset = None
        if stored is not None and stored.snapshot.settings == settings:
            snapshot_offset = stored.snapshot.position.offset
        return PartitionStream(
            pipeline, ticks, committer, self._claims, options, self.monitor, snapshot_offset
        )

    async def _claim_all(self, pipeline: Pipeline) -> None:
        """An earlier release may have passed over a symbol's messages that the recovery has now read."""
        symbols = pipeline.engine.symbols
        await self._claims.claim([*map(pipeline.engine.config.group_of, symbols), *symbols], self.partition)

    async def _check_nothing_was_written(self) -> None:
        """A snapshot is committed before any row, so rows without one mean that the state was deleted."""
        topics = self._app.topics
        outputs = [TopicPartition(topics.table(name), self.partition) for name in STREAMED_TABLES]
        for where, end in (await written_ends(self._app.cluster, outputs)).items():
            if end:
                raise LiveError(
                    f"topic {where.topic} has rows in partition {self.partition}, but {topics.state} has no "
                    "state for them, so they would all be written again. Run a new --app, or delete all of "
                    f"the topics {topics.app}.* to start this one afresh"
                )
