"""Asks a partition's leader for its offsets, and for its record batches unopened.

aiokafka's consumer would decompress each batch whole, and copy every record.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from firsttouch.connectors.kafka.client.record_batches import (
    Unpacked,
    committed_records,
    offset_after,
    whole_batches,
)

_FETCH_BYTES = 2 * 2**20
"""A broker still sends a larger batch whole, if it is the first of the fetch."""
_WAIT_MS = 200
_RETRY_SECONDS = 0.05
# Kafka's numbers.
_NOT_A_REPLICA = -1
_EARLIEST, _LATEST = -2, -1

_LASTING = (errors.OffsetOutOfRangeError, errors.TopicAuthorizationFailedError, errors.CorruptRecordException)
"""The answers that asking again will not change."""


class Fetched(NamedTuple):
    """A broker's answer to one fetch. Its records are unpacked as they are taken."""

    records: Iterator[Unpacked]
    next_offset: int
    end: int
    committed_end: int


@dataclass(frozen=True)
class PartitionLeader:
    """Whichever broker leads a partition. A request waits while there is none; the caller sets a deadline."""

    client: AIOKafkaClient
    where: TopicPartition
    read_committed: bool

    async def start(self) -> int:
        return await self._offset(_EARLIEST)

    async def end(self) -> int:
        return await self._offset(_LATEST)

    async def fetch(self, offset: int) -> Fetched:
        partitions = [(self.where.topic, [(self.where.partition, offset, _FETCH_BYTES)])]
        answer = await self._ask(FetchRequest(_WAIT_MS, 1, _FETCH_BYTES, self.read_committed, partitions))
        batches = whole_batches(answer["message_set"] or b"")
        return Fetched(
            records=committed_records(batches, answer["aborted_transactions"] or ()),
            next_offset=offset_after(batches[-1]) if batches else offset,
            end=answer["highwater_offset"],
            committed_end=answer["last_stable_offset"],
        )

    async def _offset(self, which: int) -> int:
        partitions = [(self.where.topic, [(self.where.partition, which)])]
        return int(
            (await self._ask(OffsetRequest(_NOT_A_REPLICA, self.read_committed, partitions)))["offset"]
        )

    async def _ask(self, request: Any) -> dict[str, Any]:
        """The partition's part of the response."""
        client, (topic, partition) = self.client, self.where
        await client.add_topic(topic)
        while True:
            if topic in client.cluster.unauthorized_topics:
                raise errors.TopicAuthorizationFailedError(topic)
            for answer in await self._answers(request):
                if (error := errors.for_code(answer["error_code"])) is errors.NoError:
                    return answer
                if error in _LASTING:
                    raise error(f"topic {topic}, partition {partition}")
            await asyncio.sleep(_RETRY_SECONDS)
            await client.force_metadata_update()

    async def _answers(self, request: Any) -> list[dict[str, Any]]:
        """One, or none if there is no leader or its connection is lost."""
        if (leader := self.client.cluster.leader_for_partition(self.where)) not in (None, -1):
            with suppress(errors.KafkaError):
                response = await self.client.send(leader, request)
                # The fields differ by version, and aiokafka's `to_object` fails on a null array.
                names = response.SCHEMA.fields[-1].array_of.fields[-1].array_of.names
                return [
                    dict(zip(names, one, strict=True)) for _, answers in response.topics for one in answers
                ]
        return []
