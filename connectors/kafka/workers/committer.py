"""Writes one partition's rows, progress and snapshots in transactions."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import for_code
from aiokafka.protocol.admin import DeleteRecordsRequest

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.deleted_topics import deleted_topic
from firsttouch.connectors.kafka.apps.records import (
    PartitionSnapshot,
    Progress,
    StateRecord,
    TakeoverMarker,
    encode_record,
)
from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS
from firsttouch.connectors.kafka.client.sending import MAX_BATCH_BYTES, KeyAndValue, send
from firsttouch.connectors.kafka.errors import TRANSIENT, describe
from firsttouch.connectors.kafka.processing.pipeline import PipelineOutput

log = logging.getLogger("firsttouch")

_TRANSACTION_TIMEOUT_MS = 120_000


class Committer:
    """Commits one partition's transactions.

    Discard it after any error, because only the state topic then shows whether the commit went through.
    """

    def __init__(
        self,
        app: LiveApp,
        partition: int,
        producer: AIOKafkaProducer,
        limits: dict[str, int],
    ) -> None:
        self.ends: dict[str, int] = {}
        self.max_reject_bytes = limits[app.topics.table("rejects")]
        self._app = app
        self._partition = partition
        self._producer = producer
        self._limits = limits

    async def mark(self) -> int:
        """Commits a marker, and gives the offset after it. All earlier state lies before that."""
        await self._producer.begin_transaction()
        written = await self._send_state(self._encoded(TakeoverMarker()))
        await self._commit()
        return written.stop

    async def commit(self, output: PipelineOutput, snapshot: PartitionSnapshot | None = None) -> None:
        app, producer = self._app, self._producer
        if output.avro_schemas and app.cluster.registry:
            output = await app.cluster.registry.write_rows(app.topics, output)
        parts = await asyncio.to_thread(self._encoded, snapshot) if snapshot else []
        await producer.begin_transaction()
        # 1. The rows and the snapshot.
        sends = [self._send(app.topics.table(name), rows) for name, rows in output.messages.items()]
        *row_offsets, snapshot_offsets = await asyncio.gather(*sends, self._send_state(parts))
        # 2. The progress, which says where those rows end. The group's offset is only for lag tools.
        for name, written in zip(output.messages, row_offsets, strict=True):
            if written.start < self.ends.get(name, 0):
                raise deleted_topic(app.topics.table(name))
            self.ends[name] = written.stop
        offsets = {TopicPartition(app.stored.topic, self._partition): output.position.offset}
        async with asyncio.timeout(DEADLINE_SECONDS):
            await asyncio.gather(
                self._send_state(self._encoded(Progress(output.position, self.ends))),
                producer.send_offsets_to_transaction(offsets, app.topics.app),
            )
        # 3. Commit.
        await self._commit()
        # 4. Delete the state before the snapshot, which is never read again.
        if snapshot:
            await self._trim(snapshot_offsets.start)

    def _encoded(self, record: StateRecord) -> list[KeyAndValue]:
        return [(None, value) for value in encode_record(record, self._limits[self._app.topics.state])]

    async def _send_state(self, messages: Sequence[KeyAndValue]) -> range:
        return await self._send(self._app.topics.state, messages)

    async def _send(self, topic: str, messages: Sequence[KeyAndValue]) -> range:
        return await send(self._producer, topic, self._partition, messages, self._limits[topic])

    async def _commit(self) -> None:
        async with asyncio.timeout(DEADLINE_SECONDS):
            await self._producer.commit_transaction()

    async def _trim(self, offset: int) -> None:
        # The admin client would first fetch the metadata of every topic in the cluster, each time.
        client, state = self._producer.client, TopicPartition(self._app.topics.state, self._partition)
        request = DeleteRecordsRequest([(state.topic, [(state.partition, offset)])], DEADLINE_SECONDS * 1000)
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                response = await client.send(client.cluster.leader_for_partition(state), request)
            if code := response.to_object()["topics"][0]["partitions"][0]["error_code"]:
                raise for_code(code)()
        except TRANSIENT as error:
            log.warning("partition %d: could not trim %s: %s", self._partition, state.topic, describe(error))


@asynccontextmanager
async def open_committer(app: LiveApp, partition: int, limits: dict[str, int]) -> AsyncIterator[Committer]:
    """Fences the partition's last owner, and settles the transaction that it left open.

    The id is the partition's, not the worker's: aiokafka tells the broker nothing of the consumer group's
    generation, so nothing else would stop a worker that has lost the partition without knowing.
    """
    async with app.cluster.producer(
        transactional_id=f"{app.topics.app}.{partition}",
        transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
        max_batch_size=MAX_BATCH_BYTES,
    ) as producer:
        yield Committer(app, partition, producer, limits)
