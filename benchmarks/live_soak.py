"""Soaks one worker with 1,000 symbols, to show that memory, the state topic and recovery level off.

Bars have 10 ticks, so that each symbol lives through over a thousand bars and a hundred labels. The worker is
not restarted, since that would hide a leak. So "rebuild" is timed here, by the code that a new owner runs:
read the state topic, restore the snapshot and redo the input since. One real kill -9 ends the run.
"""

import argparse
import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from live_latency import caught_up
from live_setup import live_app, steady_ticks
from measuring import print_table

from firsttouch.connectors.kafka.apps.app import find_app
from firsttouch.connectors.kafka.apps.state_topic import read_stored
from firsttouch.connectors.kafka.apps.topics import AppTopics
from firsttouch.connectors.kafka.client import tasks
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import open_partition
from firsttouch.connectors.kafka.workers.recovery import recover
from support.live import BUSY, App

SAMPLES = 10


async def rebuild_seconds(app: App) -> float:
    found = await find_app(Cluster(app.broker.address), AppTopics(app.name))
    began = time.perf_counter()
    async with open_partition(found.cluster, app.topic, 0) as ticks:
        await recover(found, await read_stored(found.cluster, found.topics, 0), ticks)
    return time.perf_counter() - began


def bytes_on_disk(app: App) -> int:
    total = 0
    for segment in (app.broker.folder / "data" / f"{app.name}.state-0").glob("*.log"):
        with suppress(FileNotFoundError):
            total += segment.stat().st_size
    return total


@contextmanager
def problems_printed(app: App) -> Iterator[None]:
    """The workers' logs are deleted with the app, and only they have the cause of a partition's failure."""
    try:
        yield
    finally:
        for worker in app.processes:
            for line in worker.output.splitlines():
                if " INFO " not in line:
                    print(f"worker {worker.pid}: {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=int, default=10_000, help="ticks a second")
    args = parser.parse_args()
    rows = []
    with (
        live_app() as app,
        steady_ticks(app, symbols=1000, rate=args.rate, every=0.1, framed=True),
        problems_printed(app),
    ):
        worker = app.start(*BUSY, fresh=True)
        worker.wait_for("ready at offset")
        tasks.run(rebuild_seconds(app))
        began = time.monotonic()
        for sample in range(1, SAMPLES + 1):
            minute = args.minutes * sample / SAMPLES
            time.sleep(max(0, began + 60 * minute - time.monotonic()))
            sizes = [
                worker.metric("process_resident_memory_bytes"),
                worker.metric("firsttouch_snapshot_bytes") or 0,
                sum(len(record.value) for record in app.broker.consume(f"{app.name}.state")),
                bytes_on_disk(app),
            ]
            counts = (
                worker.metric("firsttouch_ticks_total"),
                worker.metric("firsttouch_rows_total", table="labels"),
            )
            megabytes = [f"{size / 2**20:.1f}" for size in sizes]
            rebuild = tasks.run(rebuild_seconds(app))
            rows.append([f"{minute:g}", *(f"{count:,.0f}" for count in counts), *megabytes, f"{rebuild:.1f}"])
        failures, killed = worker.metric("firsttouch_failures_total"), time.monotonic()
        worker.kill()
        app.start(fresh=True)
        asyncio.run(caught_up(app))
        recovery = time.monotonic() - killed
    header = [
        "minute",
        "ticks",
        "labels",
        "memory MB",
        "snapshot MB",
        "state topic MB",
        "on disk MB",
        "rebuild s",
    ]
    print_table(header, rows)
    print(f"{failures:.0f} partition failures. At the end, kill -9 to caught up took {recovery:.1f} s.")


if __name__ == "__main__":
    main()
