"""Reads the committed messages of one partition, from a known offset."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from firsttouch.connectors.kafka.cluster import DEADLINE_SECONDS, Cluster
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.lean_records import KafkaRecord, lean
from firsttouch.connectors.kafka.poll_size import PollSizer

KafkaRecords = list[KafkaRecord]

FETCH_BYTES = 2 * 2**20


class PartitionReader:
    """A consumer that is assigned to one partition, and knows its position in it."""

    def __init__(self, consumer: AIOKafkaConsumer, where: TopicPartition) -> None:
        self.where = where
        self.position = 0
        """The next offset to read. It passes transaction markers and aborted messages too."""
        self._consumer = consumer
        self._last_answer: Any = None
        self._silence = 0.0
        consumer.assign([where])
        consumer.seek(where, 0)
        consumer.pause(where)

    async def bounds(self) -> tuple[int, int]:
        """The first offset that retention has kept, and the offset at which committed messages end."""
        async with asyncio.timeout(DEADLINE_SECONDS):
            start = await self._consumer.beginning_offsets([self.where])
            end = await self._consumer.end_offsets([self.where])
        return start[self.where], end[self.where]

    @property
    def end(self) -> int | None:
        """The partition's end as of the last fetch."""
        end: int | None = self._consumer.highwater(self.where)
        return end

    @property
    def has_more(self) -> bool:
        """Whether committed messages are known to be waiting."""
        return bool((self._consumer.last_stable_offset(self.where) or 0) > self.position)

    def seek(self, offset: int) -> None:
        self.position = offset
        self._consumer.seek(self.where, offset)
        self._consumer.resume(self.where)

    async def poll(self, seconds: float, limit: int | None = None) -> KafkaRecords:
        try:
            fetched = await self._consumer.getmany(timeout_ms=seconds * 1000, max_records=limit)
        except UnicodeDecodeError:
            raise LiveError(
                f"topic {self.where.topic}, partition {self.where.partition}: a message at or after offset "
                f"{self.position} has a header whose name is not UTF-8. Kafka's protocol forbids that, and "
                "aiokafka cannot read past it. Mend the producer, and send the ticks to a new topic"
            ) from None
        self.position = await self._consumer.position(self.where)
        # aiokafka hides a broker that is gone behind empty polls.
        answer = self._consumer.last_poll_timestamp(self.where)
        self._silence = self._silence + seconds if answer == self._last_answer and not fetched else 0
        self._last_answer = answer
        if self._silence > DEADLINE_SECONDS:
            raise TimeoutError
        records: KafkaRecords = fetched.get(self.where, [])
        return records

    async def read(
        self, start: int, end: int, poll_sizer: PollSizer | None = None
    ) -> AsyncIterator[KafkaRecords]:
        """The messages in [start, end). A poll may be empty before the end, so the position decides."""
        self.seek(start)
        while self.position < end:
            records = await self.poll(0.02, poll_sizer.messages if poll_sizer else None)
            if self.position > end:
                records = [record for record in records if record.offset < end]
            if records:
                yield records
            await asyncio.sleep(0)
        self._consumer.pause(self.where)


@asynccontextmanager
async def open_partition(cluster: Cluster, topic: str, partition: int) -> AsyncIterator[PartitionReader]:
    async with cluster.consumer(
        key_deserializer=lean, fetch_max_wait_ms=200, max_partition_fetch_bytes=FETCH_BYTES
    ) as consumer:
        yield PartitionReader(consumer, TopicPartition(topic, partition))


async def written_ends(cluster: Cluster, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
    """The ends of all that is written. A committed read would stop short, at the first open transaction."""
    async with cluster.consumer(isolation_level="read_uncommitted") as consumer:
        async with asyncio.timeout(DEADLINE_SECONDS):
            ends: dict[TopicPartition, int] = await consumer.end_offsets(list(partitions))
        return ends
