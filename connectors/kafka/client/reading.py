"""Reads the committed messages of one partition, from a known offset."""

import asyncio
import logging
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing
from operator import attrgetter
from time import monotonic
from typing import TYPE_CHECKING

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS, Cluster
from firsttouch.connectors.kafka.client.fetching import Fetched, PartitionLeader
from firsttouch.connectors.kafka.client.poll_size import PollSizer
from firsttouch.connectors.kafka.client.record_batches import KafkaRecord, Unpacked

if TYPE_CHECKING:
    from firsttouch.connectors.kafka.registry.schema_registry import SchemaRegistry

KafkaRecords = list[KafkaRecord]

log = logging.getLogger("firsttouch")

_POLL_BYTES = 4 * 2**20
"""A poll unpacks no further batch once it has this many plain bytes."""
_LONG_TRANSACTION_SECONDS = 3

_offset_of = attrgetter("offset")


class PartitionReader:
    """Reads one partition, and knows its position in it."""

    def __init__(self, leader: PartitionLeader, registry: "SchemaRegistry | None") -> None:
        self.where = leader.where
        self.position = 0
        """The next offset to read. It passes transaction markers and aborted messages too."""
        self.end: int | None = None
        """The partition's end as of the last fetch."""
        self._leader = leader
        self._registry = registry
        self._committed_end = 0
        self._fetching: asyncio.Task[Fetched] | None = None
        self._fetched: Iterator[Unpacked] = iter(())
        self._unpacked = Unpacked([], 0, 0)
        self._silence = 0.0

    async def bounds(self) -> tuple[int, int]:
        """The first offset that retention has kept, and the offset at which committed messages end."""
        async with asyncio.timeout(DEADLINE_SECONDS):
            return await self._leader.start(), await self._leader.end()

    @property
    def has_more(self) -> bool:
        """Whether committed messages are known to be waiting."""
        return self._committed_end > self.position

    def seek(self, offset: int) -> None:
        self.close()
        self.position, self._fetched, self._unpacked = offset, iter(()), Unpacked([], offset, 0)

    def close(self) -> None:
        """Ends the fetch that is under way. A later poll begins another."""
        if self._fetching:
            self._fetching.cancel()
            self._fetching = None

    async def poll(self, seconds: float, limit: int | None = None) -> KafkaRecords:
        """Waits up to `seconds` if nothing has been fetched. Call `seek` before the first poll.

        With a schema registry, Avro comes as msgpack. The position stops at any that must wait for it.
        """
        records = await self._poll(seconds, limit)
        if self._registry is None:
            return records
        translated = await self._registry.read(records)
        if len(translated) < len(records):
            self.seek(records[len(translated)].offset)
        return translated

    async def _poll(self, seconds: float, limit: int | None) -> KafkaRecords:
        if (records := self._take(limit)) is not None:
            return records
        self._fetching = self._fetching or self._fetch(self.position)
        if not self._fetching.done():
            await asyncio.wait([self._fetching], timeout=seconds)
        if not self._fetching.done():
            self._silence += seconds
            if self._silence > DEADLINE_SECONDS:
                raise TimeoutError
            return []
        done, self._fetching, self._silence = self._fetching, None, 0
        self._fetched, next_offset, self.end, self._committed_end = done.result()
        if next_offset < self._committed_end:
            self._fetching = self._fetch(next_offset)
            # Let the request go out now, so that the broker answers it while these records are processed.
            await asyncio.sleep(0)
        return self._take(limit) or []

    def _fetch(self, offset: int) -> asyncio.Task[Fetched]:
        return asyncio.create_task(self._leader.fetch(offset))

    def _take(self, limit: int | None) -> KafkaRecords | None:
        """The next records of the last fetch, or None if nothing of it is left."""
        taken: KafkaRecords = []
        size = self._unpacked.size if self._unpacked.records else 0
        while True:
            records = self._unpacked.records
            # A fetch begins with a whole batch, which may begin before the position.
            first = bisect_left(records, self.position, key=_offset_of)
            stop = len(records) if limit is None else first + limit - len(taken)
            taken += records[first:stop]
            if stop < len(records):
                self.position = records[stop].offset
                return taken
            self.position = max(self.position, self._unpacked.next_offset)
            self._unpacked = Unpacked([], self.position, 0)
            if size >= _POLL_BYTES or len(taken) == limit:
                return taken
            if (unpacked := next(self._fetched, None)) is None:
                return taken if taken or size else None
            self._unpacked, size = unpacked, size + unpacked.size

    async def read(
        self, start: int, end: int, poll_sizer: PollSizer | None = None
    ) -> AsyncIterator[KafkaRecords]:
        """The messages in [start, end). A poll may be empty before the end, so the position decides."""
        self.seek(start)
        moved_at, said = monotonic(), False
        while (before := self.position) < end:
            records = await self.poll(0.02, poll_sizer.messages if poll_sizer else None)
            if self.position > end:
                records = [record for record in records if record.offset < end]
            if records:
                yield records
            if self.position > before:
                moved_at = monotonic()
            elif self.end is not None and not self.has_more:
                waited, name = monotonic() - moved_at, "partition {1} of topic {0}".format(*self.where)
                if self.position >= self.end and waited > DEADLINE_SECONDS:
                    raise KafkaError(f"{name} ends at offset {self.end}, though it had reached {end}")
                if self.position < self.end and waited > _LONG_TRANSACTION_SECONDS and not said:
                    log.info("waiting for a producer's open transaction in %s", name)
                    said = True
            await asyncio.sleep(0)
        self.close()


@asynccontextmanager
async def open_partition(
    cluster: Cluster, topic: str, partition: int, *, read_committed: bool = True
) -> AsyncIterator[PartitionReader]:
    async with cluster.requests() as client:
        leader = PartitionLeader(client, TopicPartition(topic, partition), read_committed)
        with closing(PartitionReader(leader, cluster.registry)) as reader:
            yield reader


async def written_ends(cluster: Cluster, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
    """The ends of all that is written. A committed read would stop short, at the first open transaction."""
    async with cluster.consumer(isolation_level="read_uncommitted") as consumer:
        async with asyncio.timeout(DEADLINE_SECONDS):
            ends: dict[TopicPartition, int] = await consumer.end_offsets(list(partitions))
        return ends
