"""Owns one partition: takes it over, streams it, and after any failure takes it over again."""

import asyncio
import logging
from time import monotonic

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from msgspec.structs import replace

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.claims import ClaimWriter
from firsttouch.connectors.kafka.apps.deleted_topics import deleted_topic, emptied_tables
from firsttouch.connectors.kafka.apps.state_topic import StoredPartition, read_stored
from firsttouch.connectors.kafka.apps.topics import batch_limits, partition_counts
from firsttouch.connectors.kafka.client.cluster import AdminClient
from firsttouch.connectors.kafka.client.reading import PartitionReader, open_partition, written_ends
from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError, describe, raise_if_denied
from firsttouch.connectors.kafka.monitoring.monitor import PartitionMonitor
from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.connectors.kafka.workers.committer import Committer, open_committer
from firsttouch.connectors.kafka.workers.membership import Membership
from firsttouch.connectors.kafka.workers.older_rows import Rows
from firsttouch.connectors.kafka.workers.options import WorkerOptions
from firsttouch.connectors.kafka.workers.recovery import (
    check_same_topic,
    deleted_input,
    recover,
    with_settings,
)
from firsttouch.connectors.kafka.workers.stream import PartitionStream, SettingsChanged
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
                async with self._app.cluster.attempt():
                    await self._own()
            except SettingsChanged:
                log.info("partition %d: changing to the app's new settings", self.partition)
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
            await self._check_topics_exist(admin)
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
        stored = await read_stored(app.cluster, app.topics, self.partition, until=await committer.mark())
        await app.meta_topic.refresh()
        settings = app.meta_topic.settings or app.settings
        # 2. Rebuild the state of that moment, under the settings of that moment.
        drifted, unsent, emptied = False, Rows(), list[str]()
        if stored is None:
            await self._check_nothing_was_written()
            pipeline = Pipeline.empty(app, self.partition, settings, (await ticks.bounds())[0])
        else:
            await check_same_topic(app, stored, ticks)
            if emptied := await emptied_tables(app.cluster, app.topics, self.partition, stored.progress.ends):
                stored = self._without_rows(stored, emptied)
            pipeline, drifted, unsent = await recover(app, stored, ticks, accept_drift=options.accept_drift)
            committer.ends = dict(stored.progress.ends)
            await self._claim_all(pipeline)
        # 3. Change to the app's latest settings. They are stored in a snapshot before they give any row.
        pipeline = await with_settings(app, pipeline, settings)
        pipeline.add_rows(unsent)
        if drifted or "positions" in emptied:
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
        # Stated positions follow from no input, so only a new snapshot can account for them.
        if stored is not None and stored.snapshot.settings == settings and not emptied:
            snapshot_offset = stored.snapshot.position.offset
        return PartitionStream(
            pipeline, ticks, committer, self._claims, options, self.monitor, snapshot_offset
        )

    async def _check_topics_exist(self, admin: AdminClient) -> None:
        async def missing() -> list[str]:
            counts = await partition_counts(admin)
            return [name for name in self._app.topics.partitioned if counts.get(name, 0) <= self.partition]

        if names := await self._app.cluster.confirmed(missing):
            raise LiveError(
                f"topic {names[0]} was deleted while the worker ran. Start it again: it makes a topic that "
                "had no rows anew, and otherwise says how to go on"
            )

    def _without_rows(self, stored: StoredPartition, tables: list[str]) -> StoredPartition:
        for topic in map(self._app.topics.table, tables):
            if not self._options.accept_lost_rows:
                raise deleted_topic(topic)
            log.warning("partition %d: going on without the rows deleted with %s", self.partition, topic)
        ends, snapshot_ends = (
            {name: end for name, end in found.items() if name not in tables}
            for found in (stored.progress.ends, stored.snapshot_ends)
        )
        return StoredPartition(stored.snapshot, replace(stored.progress, ends=ends), snapshot_ends)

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
