"""Input that must neither stop a worker nor fill its memory."""

import asyncio
import random
import re
import signal
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer

from firsttouch.connectors.kafka.client import reading, tasks
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import open_partition
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.storage.output import read_table
from support.live import BUSY, as_messages, tape
from support.raw_batches import CODECS, produce_raw, raw_batch
from support.workers import wait_until

MB = 2**20


def peak_memory(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_huge_messages_and_bad_headers_are_rejects_also_after_a_recovery(app):
    ticks = tape(3000)
    messages = as_messages(ticks)
    app.broker.create_topic(app.topic, 1, {"max.message.bytes": str(8 * MB)})
    app.broker.produce(app.topic, messages[:1000])
    worker = app.start(*BUSY, "--snapshot-interval", "1h", "--session-timeout", "3s")

    def caught_up(offset):
        wait_until(lambda: app.broker.group_offsets(app.name).get(0) == offset, lambda: worker.output)

    worker.wait_for("ready at offset")
    caught_up(1000)
    before, compressed = peak_memory(worker), [name for name in CODECS if name != "none"]
    # Each of these may be read, but not all at once.
    batches = [raw_batch([b"x" * 15 * MB], "zstd")] * 25
    batches += [raw_batch([bytes(90 * MB)], "zstd")] * 25
    for number, name in enumerate(compressed):
        first, second = messages[1000 + 2 * number :][:2]
        batches.append(raw_batch([first, bytes(20 * MB), second], name))
    batches.append(raw_batch([messages[0], *messages[1010:2000]], "lz4", headers={0: b"\xff"}))
    worker.send_signal(signal.SIGSTOP)  # Stopped, so that one fetch holds many.
    produce_raw(app.broker, app.topic, batches)
    worker.send_signal(signal.SIGCONT)
    caught_up(2056)
    assert peak_memory(worker) - before < 250 * MB
    worker.kill()

    app.broker.produce(app.topic, messages[2000:])
    app.run()
    unread = [(row["offset"], row["reason"]) for row in app.rows("rejects") if row["seq"] is None]
    assert unread == [
        *((offset, "unreadable_message") for offset in range(1000, 1025)),
        *((offset, "too_large") for offset in range(1025, 1050)),
        *((offset, "too_large") for offset in range(1051, 1065, 3)),
        (1065, "bad_header"),
    ]
    live, replayed = app.export(), app.replay(ticks, *BUSY)
    for name in ("bars", "labels"):
        ours, theirs = (read_table(one, name).sort_by("symbol").to_pandas() for one in (live, replayed))
        assert len(ours) > 10 and ours.equals(theirs)


def test_tombstones_alone_set_off_no_alarm_and_junk_does(app):
    app.broker.create_topic(app.topic, 2)
    app.broker.produce(app.topic, [None] * 30, b"AAA", partition=0)
    app.broker.produce(app.topic, [b"junk"] * 30, partition=1)
    assert re.findall(r"partition (\d): NEARLY ALL", app.run().err) == ["1"]
    assert len(app.rows("rejects")) == 60


async def values_in(app, start, end):
    async with open_partition(Cluster(app.broker.address), app.topic, 0) as reader:
        return [record.value async for records in reader.read(start, end) for record in records]


def test_batches_that_are_larger_than_a_fetch_or_cut_by_its_end_are_read(app):
    values = [random.Random(0).randbytes(size) for size in (MB, 3 * MB // 2, 5 * MB, 9)]
    app.broker.create_topic(app.topic, 1, {"max.message.bytes": str(8 * MB)})
    produce_raw(app.broker, app.topic, [raw_batch([value]) for value in values])
    assert tasks.run(values_in(app, 0, 4)) == values


def test_a_read_does_not_wait_for_ever_for_offsets_that_a_partition_has_lost(app, monkeypatch):
    monkeypatch.setattr(reading, "DEADLINE_SECONDS", 2)
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, [b"a", b"b"])
    with pytest.raises(LiveError, match="ends at offset 2, though it had reached 5"):
        tasks.run(values_in(app, 0, 5))


def test_any_range_of_offsets_holds_what_a_committed_consumer_reads(app):
    async def write():
        options = {"bootstrap_servers": app.broker.address, "compression_type": "gzip"}
        async with (
            AIOKafkaProducer(transactional_id=f"{app.name}-a", **options) as first,
            AIOKafkaProducer(transactional_id=f"{app.name}-b", **options) as second,
        ):
            for turn in range(4):
                for producer in (first, second):
                    await producer.begin_transaction()
                    await asyncio.gather(*[await producer.send(app.topic, b"%d" % turn) for _ in range(3)])
                await (first.abort_transaction() if turn % 2 else first.commit_transaction())
                await (second.abort_transaction() if turn < 2 else second.commit_transaction())

    async def read():
        async with open_partition(Cluster(app.broker.address), app.topic, 0) as reader:
            return [
                [(r.offset, r.value) async for records in reader.read(start, stop) for r in records]
                for start, stop in ranges
            ]

    app.broker.create_topic(app.topic)
    asyncio.run(write())
    expected = [(record.offset, record.value) for record in app.broker.consume(app.topic)]
    ranges = [(start, min(start + length, 32)) for start in range(32) for length in (2, 32)]
    assert len(expected) == 12
    assert tasks.run(read()) == [
        [one for one in expected if start <= one[0] < stop] for start, stop in ranges
    ]
