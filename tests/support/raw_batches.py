"""Kafka record batches written byte by byte, as no well-behaved producer would."""

import asyncio
import gzip
import struct
import time

import cramjam
from aiokafka import AIOKafkaProducer, TopicPartition, codec
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.util import calc_crc32c

CODECS = {
    "none": (0, bytes),
    "gzip": (1, lambda plain: gzip.compress(plain, 1)),
    "snappy": (2, codec.snappy_encode),
    "bare snappy": (2, cramjam.snappy.compress_raw),
    "lz4": (3, lambda plain: codec.lz4_encode(plain, 1)),
    "zstd": (4, codec.zstd_encode),
}


def _varint(number):
    number, encoded = (number << 1) ^ (number >> 63), bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _field(value):
    return _varint(-1) if value is None else _varint(len(value)) + value


def raw_batch(values, compression="none", offset=0, headers=None, change=bytes):
    """`headers` has the name of one header for some of the records. `change` alters the compressed bytes."""
    records = []
    for number, value in enumerate(values):
        name = (headers or {}).get(number)
        fields = [b"\0", _varint(number), _varint(number), _field(b"key"), _field(value)]
        fields.append(_varint(0) if name is None else _varint(1) + _field(name) + _field(b""))
        records += [_varint(sum(map(len, fields))), *fields]
    (number, compress), now, last = CODECS[compression], int(time.time() * 1000), len(values) - 1
    checked = struct.pack(">hiqqqhii", number, last, now, now + last, -1, -1, -1, len(values))
    checked += change(bytes(compress(b"".join(records))))
    return struct.pack(">qiibI", offset, len(checked) + 9, -1, 2, calc_crc32c(checked)) + checked


def produce_raw(broker, topic, batches):
    async def send():
        async with AIOKafkaProducer(bootstrap_servers=broker.address) as producer:
            await producer.partitions_for(topic)
            leader = producer.client.cluster.leader_for_partition(TopicPartition(topic, 0))
            for batch in batches:
                request = ProduceRequest(
                    transactional_id=None, required_acks=-1, timeout=30_000, topics=[(topic, [(0, batch)])]
                )
                [(_, [(_, error, *_)])] = (await producer.client.send(leader, request)).topics
                assert not error

    asyncio.run(send())
