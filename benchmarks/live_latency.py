"""Latency from a tick's send to its label being readable, and the time to recover from kill -9.

One worker at default settings takes 20,000 ticks a second, one a message, stamped with the wall clock. So a
label's `resolved_ts` is when the tick that resolved it was sent, and a read_committed consumer times its
arrival. After kill -9 a new process starts at once, and has recovered when a bar under a second old comes.
"""

import argparse
import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing

import msgpack
import numpy as np
from aiokafka import AIOKafkaConsumer
from live_setup import live_app, steady_ticks
from measuring import print_table

from support.live import App

RATE = 20_000


async def ages(app: App, table: str, column: str) -> AsyncIterator[float]:
    """The seconds from each new row's time to its arrival."""
    topic = f"{app.name}.{table}"
    async with AIOKafkaConsumer(
        topic, bootstrap_servers=app.broker.address, isolation_level="read_committed"
    ) as rows:
        async for message in rows:
            yield (time.time_ns() - msgpack.unpackb(message.value)[column]) / 1e9


async def latencies(app: App, seconds: float) -> list[float]:
    found, end = [], time.monotonic() + seconds
    async with aclosing(ages(app, "labels", "resolved_ts")) as labels:
        while time.monotonic() < end:
            found.append(await anext(labels))
    return found


async def caught_up(app: App) -> None:
    began = time.monotonic()
    async with asyncio.timeout(300), aclosing(ages(app, "bars", "ts")) as bars:
        async for age in bars:
            if age < min(1, time.monotonic() - began):
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--kills", type=int, default=3)
    args = parser.parse_args()
    with live_app() as app, steady_ticks(app, symbols=4, rate=RATE, every=0.005, framed=False):
        worker = app.start(fresh=True)
        worker.wait_for("ready at offset")
        asyncio.run(caught_up(app))
        time.sleep(3)
        before, began = worker.metric("firsttouch_ticks_total"), time.monotonic()
        found = 1000 * np.array(asyncio.run(latencies(app, args.seconds)))
        rate = (worker.metric("firsttouch_ticks_total") - before) / (time.monotonic() - began)
        recoveries = []
        for _ in range(args.kills):
            killed = time.monotonic()
            worker.kill()
            worker = app.start(fresh=True)
            asyncio.run(caught_up(app))
            recoveries.append(time.monotonic() - killed)
            time.sleep(5)
    spread = " / ".join(f"{value:.0f}" for value in np.percentile(found, [50, 99, 100]))
    print_table(
        [f"one worker, {round(rate, -3):,.0f} ticks a second", ""],
        [
            [f"tick sent to label readable, p50 / p99 / worst of {len(found):,}", f"{spread} ms"],
            [f"kill -9 to caught up, worst of {args.kills}", f"{max(recoveries):.1f} s"],
        ],
    )


if __name__ == "__main__":
    main()
