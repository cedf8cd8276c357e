"""Sends many messages to one partition, in batches that the topic accepts."""

import asyncio
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from aiokafka.producer.message_accumulator import BatchBuilder

from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS

KeyAndValue = tuple[bytes | None, bytes]

MAX_BATCH_BYTES = 2**20
"""The producer's `max_batch_size`. It lies above every topic's limit here, so those decide."""

_RECORD_OVERHEAD = 24


async def send(
    producer: AIOKafkaProducer, topic: str, partition: int, messages: Iterable[KeyAndValue], limit: int
) -> range:
    """Returns once the broker has accepted all, with the offsets from the first message to past the last.

    aiokafka would commit a transaction even after the broker refused one of its batches.
    """
    first = last = None
    batch, size = producer.create_batch(), 0

    async def flush(full: BatchBuilder) -> None:
        nonlocal first, last
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                written = await (await producer.send_batch(full, topic, partition=partition))
        except MessageSizeTooLargeError:
            raise MessageSizeTooLargeError(f"topic {topic} needs a higher max.message.bytes") from None
        if written.offset < 0:
            # Old brokers answer a resent batch so. Trimming to offset -1 would empty the state topic.
            raise KafkaError(f"the broker did not say where in {topic} a batch went")
        first = written.offset if first is None else first
        last = written.offset + full.record_count()

    for key, value in messages:
        needed = len(key or b"") + len(value) + _RECORD_OVERHEAD
        if size and size + needed > limit:
            await flush(batch)
            batch, size = producer.create_batch(), 0
        size += needed
        if batch.append(key=key, value=value, timestamp=None) is None:
            raise RuntimeError("a batch was full before its limit")
    if size:
        await flush(batch)
    return range(first or 0, last or 0)
