"""Fetches a partition's record batches from its leader, unopened.

aiokafka's consumer would decompress each batch whole, and copy every record.
"""

import asyncio
from collections.abc import Iterator
from typing import Any, NamedTuple

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest

from firsttouch.connectors.kafka.record_batches import (
    Unpacked,
    committed_records,
    offset_after,
    whole_batches,
)

_FETCH_BYTES = 2 * 2**20
_WAIT_MS = 200
_READ_COMMITTED = 1
_RETRY_SECONDS = 0.05


class Fetched(NamedTuple):
    """A broker's answer to one fetch. Its records are unpacked as they are taken."""

    records: Iterator[Unpacked]
    next_offset: int
    end: int
    committed_end: int


async def fetch(client: AIOKafkaClient, where: TopicPartition, offset: int) -> Fetched:
    """Follows a change of leader, and keeps trying while there is none. The caller sets the deadline."""
    partitions = [(where.topic, [(where.partition, offset, _FETCH_BYTES)])]
    request = FetchRequest(_WAIT_MS, 1, _FETCH_BYTES, _READ_COMMITTED, partitions)
    await client.add_topic(where.topic)
    while True:
        if where.topic in client.cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(where.topic)
        if (leader := client.cluster.leader_for_partition(where)) not in (None, -1):
            # A lost connection is tried again, like an answer with an error.
            try:
                response = await client.send(leader, request)
            except errors.KafkaError:
                pass
            else:
                if fetched := _fetched(response, offset):
                    return fetched
        await asyncio.sleep(_RETRY_SECONDS)
        await client.force_metadata_update()


def _fetched(response: Any, offset: int) -> Fetched | None:
    """None if asking again may help."""
    for topic, [(_, code, end, committed_end, *others, data)] in response.topics:
        error = errors.for_code(code)
        if error in (errors.OffsetOutOfRangeError, errors.TopicAuthorizationFailedError):
            raise error(topic)
        if error is errors.NoError:
            batches = whole_batches(data or b"")
            aborted = others[-2 if response.API_VERSION >= 11 else -1] or ()
            next_offset = offset_after(batches[-1]) if batches else offset
            return Fetched(committed_records(batches, aborted), next_offset, end, committed_end)
    return None
