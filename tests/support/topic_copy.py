"""Copies topics out of one broker and into another, with every message at its own offset."""

import asyncio
import uuid
from itertools import groupby

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete

# The messages keep their timestamps, which may be far from this machine's clock on either side.
_SETTINGS = {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**63 - 1)}


def dump_topic(broker, topic, partitions):
    """For each partition, its committed messages as [offset, timestamp, key, value]."""
    records = broker.consume(topic)
    return [
        [[r.offset, r.timestamp, r.key, r.value] for r in records if r.partition == partition]
        for partition in range(partitions)
    ]


def load_topics(broker, dumps):
    for topic, partitions in dumps.items():
        broker.create_topic(topic, len(partitions), _SETTINGS)
    starts = {
        TopicPartition(topic, partition): messages[0][0]
        for topic, partitions in dumps.items()
        for partition, messages in enumerate(partitions)
        if messages
    }

    async def load():
        async with (
            AIOKafkaProducer(bootstrap_servers=broker.address) as plain,
            AIOKafkaProducer(bootstrap_servers=broker.address, transactional_id=uuid.uuid4().hex) as producer,
        ):
            for (topic, partition), start in starts.items():
                # A partition that was trimmed starts late. These stand in for what went, and go too.
                for _ in range(start):
                    await plain.send_and_wait(topic, b"", partition=partition)
                await _send(producer, topic, partition, dumps[topic][partition])

    asyncio.run(load())
    trims = {where: RecordsToDelete(start) for where, start in starts.items() if start}
    broker.admin(lambda client: client.delete_records(trims))
    for topic, partitions in dumps.items():
        assert dump_topic(broker, topic, len(partitions)) == partitions, topic


async def _send(producer, topic, partition, messages):
    """A gap in the offsets is where a transaction ended, so each unbroken run goes in one of its own."""
    for _, run in groupby(enumerate(messages), key=lambda pair: pair[1][0] - pair[0]):
        async with producer.transaction():
            for _, (_, timestamp, key, value) in run:
                await producer.send(topic, value, key, partition, timestamp)
