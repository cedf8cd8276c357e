"""Made-up trades for the loopback exchange, and a feed that records them from a thread."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from firsttouch.connectors.feed.exchange import Exchange
from firsttouch.connectors.feed.feed import Feed, FeedOptions
from firsttouch.connectors.feed.recording import GAPS, open_recording
from firsttouch.connectors.kafka.client import tasks
from support.exchange import START, Trade
from support.workers import wait_until


def made_up(count, market="BTCUSDT", seed=0, start=START):
    """Runs of trades share a millisecond, and many in a run are alike in all but their ids."""
    random = np.random.default_rng(seed)
    pauses = random.integers(1, 200, count) * (random.random(count) < 0.4)
    prices = (30_000 * np.exp(np.cumsum(random.normal(0, 2e-4, count) * (pauses > 0)))).round(1)
    sides = np.where(np.cumsum(pauses) % 2, 1, -1)
    columns = start + np.cumsum(pauses), prices, random.choice([1.0, 1.0, 3.0], count), sides
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Trade(market, number, *row) for number, row in enumerate(rows, 1)]


def as_sent(trades):
    return [(trade.ms * 10**6, trade.price, trade.amount, trade.side) for trade in trades]


def recorded(folder, kind=None):
    """Read with none of our own code, and without a line that is still being written."""
    texts = [path.read_text().rpartition("\n")[0] for path in sorted(folder.glob("*/*.csv"))]
    frames = [pd.read_csv(io.StringIO(text)) for text in texts]
    empty = pd.DataFrame(columns=["ts", "symbol", "price", "size", "side", "bid", "ask", "kind"])
    rows = pd.concat(frames, ignore_index=True) if frames else empty
    return rows if kind is None else rows[rows["kind"] == kind]


def recorded_trades(folder, symbol=None):
    rows = recorded(folder, "trade")
    rows = rows if symbol is None else rows[rows["symbol"] == symbol]
    return list(rows[["ts", "price", "size", "side"]].itertuples(index=False, name=None))


def gaps(folder):
    lines = (folder / GAPS).read_text().splitlines() if (folder / GAPS).exists() else []
    return [json.loads(line) for line in lines]


class Recorder:
    """`feed --out`, without the cost of a process."""

    def __init__(self, server, folder, *symbols, heartbeat=0.3, **options):
        self._folder = folder
        exchange = Exchange(server.dialect.name, ["enableRateLimit=false"], server.url)
        self.feed = Feed(exchange, FeedOptions(symbols, heartbeat=heartbeat, **options))
        self._loop = None

    def __enter__(self):
        async def run():
            self._loop = asyncio.get_running_loop()
            await self.feed.run(partial(open_recording, self._folder))

        self._pool = ThreadPoolExecutor(1)
        self._running = self._pool.submit(tasks.run, run())
        wait_until(lambda: self._loop, "the feed's start")
        return self

    def __exit__(self, *_):
        if not self._running.done():
            self._loop.call_soon_threadsafe(self.feed.stop)
        self._pool.shutdown()
        self._running.result()

    def wait_for(self, count, what="trade"):
        def is_there():
            assert not self._running.done(), self._running.exception()
            return self.feed.counts[what] >= count

        wait_until(is_there, lambda: f"{count} of {what}, with {self.feed.counts}", every=0.02)
