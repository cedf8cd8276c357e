"""Input from librdkafka, which most producers outside Java are built on."""

import pytest
from confluent_kafka import Producer

from firsttouch.connectors.storage.output import read_run
from support.live import BUSY, as_messages, assert_same_results, tape

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def stored_codecs(app):
    """The codec number of each batch of ticks, from the broker's own log file."""
    (segment,) = (app.broker.folder / "data" / f"{app.topic}-0").glob("*.log")
    log, start, found = segment.read_bytes(), 0, set()
    while start < len(log):
        found.add(log[start + 22] & 7)
        start += 12 + int.from_bytes(log[start + 8 : start + 12])
    return found


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_transactions_count_once_if_committed_and_never_if_aborted(app, codec):
    ticks = tape(3000)
    app.broker.create_topic(app.topic)
    settings = {"bootstrap.servers": app.broker.address, "transactional.id": app.topic, "linger.ms": 50}
    producer = Producer(settings | {"compression.type": codec, "retry.backoff.ms": 10, "log_level": 0})
    producer.init_transactions(60)
    producer.list_topics(app.topic, 60)

    def send(part, end):
        producer.begin_transaction()
        for symbol, message in zip(part["symbol"], as_messages(part), strict=True):
            producer.produce(app.topic, message, symbol, headers={"from": b"librdkafka"})
        assert producer.flush(60) == 0
        end(60)

    for start in (0, 1000, 2000):
        part = ticks[start : start + 1000]
        send(part[:300].assign(size=7.0), producer.abort_transaction)
        send(part, producer.commit_transaction)
    # The topic ends with an aborted transaction.
    send(ticks[-300:].assign(ts=ticks["ts"].max() + 1), producer.abort_transaction)
    assert CODECS[codec] in stored_codecs(app)

    app.run(*BUSY)
    assert_same_results(exported := app.export(), app.replay(ticks, *BUSY))
    assert read_run(exported)["counts"]["ticks"] == len(ticks)
