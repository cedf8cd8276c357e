"""What the live benchmarks share: a broker, synthetic ticks, and a steady producer."""

import asyncio
import logging
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from firsttouch.connectors.kafka.client import tasks
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.sending import MAX_BATCH_BYTES, send
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from support.broker import Broker
from support.live import App


@contextmanager
def live_app() -> Iterator[App]:
    """An unused app on a broker of its own."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(f"{folder}/broker") as broker,
        App(broker, Path(folder)) as app,
    ):
        yield app


class Walks:
    """Interleaved random walks on a one-cent grid."""

    def __init__(self, symbols: int) -> None:
        self._names = [f"S{number}" for number in range(symbols)]
        self._cents = np.full(symbols, 50_000)
        self._random = np.random.default_rng(0)

    def at(self, ts: np.ndarray) -> SourceBatch:
        """The next ticks, one for each of these times."""
        count, symbols = len(ts), len(self._names)
        turns = -(-count // symbols)
        cents = self._cents + np.cumsum(self._random.integers(-1, 2, (turns, symbols)), axis=0)
        self._cents = cents[-1]
        size = 100.0 * self._random.geometric(0.3, count)
        side = self._random.choice(np.array([-1, 1], np.int8), count)
        return SourceBatch(
            self._names,
            np.arange(count) % symbols,
            {"ts": ts, "price": cents.ravel()[:count] / 100, "size": size, "side": side},
        )


@contextmanager
def steady_ticks(app: App, symbols: int, rate: int, every: float, *, framed: bool) -> Iterator[None]:
    """Another process sends `rate` ticks a second, each stamped with the moment before its encoding."""
    app.broker.create_topic(app.topic)
    arguments = app.broker.address, app.topic, symbols, round(rate * every), every, framed
    producer = multiprocessing.get_context("spawn").Process(target=_produce, args=arguments, daemon=True)
    producer.start()
    try:
        yield
        assert producer.is_alive(), "the producer failed"
    finally:
        producer.kill()


def _produce(brokers: str, topic: str, symbols: int, count: int, every: float, framed: bool) -> None:
    async def produce() -> None:
        walks = Walks(symbols)
        async with Cluster(brokers).producer(max_batch_size=MAX_BATCH_BYTES) as producer:
            began, turns = time.monotonic(), 0
            while True:
                # After a delay it sends more at once, to keep to the rate.
                due = min(max(1, int((time.monotonic() - began) / every) - turns), 10)
                ticks = walks.at(np.full(due * count, time.time_ns()))
                values = [encode_frame(ticks)] if framed else encode_ticks(ticks, "msgpack")
                await send(producer, topic, 0, [(None, value) for value in values], 10**6)
                turns += due
                await asyncio.sleep(began + turns * every - time.monotonic())

    tasks.run(produce())
