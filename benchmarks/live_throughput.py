"""Ticks a second for one worker, beside a bare aiokafka loop and a Quix Streams app on the same broker.

Each reads the same partition of ticks that are already there, in its own process, and the rounds interleave.
An app's rate is taken between its first and its last commit, so start-up counts against none. The worker has
the default config and model, and all its outputs are written exactly once.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
from aiokafka.errors import KafkaError
from live_setup import Walks, live_app
from measuring import print_table

from firsttouch.connectors.kafka.client import tasks
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.publishing.publish import Published, PublishOptions, publish
from firsttouch.engine.config.config import Config
from support.live import START, App

HERE = Path(__file__).resolve().parent
QUIX = ["quixstreams==3.28.1", "msgspec"]
SYMBOLS = 4
FRAME = 1000
LONGEST_SECONDS = 6


def fill(app: App, topic: str, tick_format: str, ticks: int) -> int:
    """Gives the number of messages."""
    walks, done, chunk = Walks(SYMBOLS), Published(), 200_000
    batches = (walks.at(START + np.arange(n, n + chunk) * 10**7) for n in range(0, ticks, chunk))
    options = PublishOptions(topic, tick_format=tick_format, frame_ticks=FRAME)
    tasks.run(publish(Cluster(app.broker.address), batches, Config(), options, done))
    return done.messages


def bare_rate(app: App, topic: str, messages: int, collector: str) -> float:
    command = [
        sys.executable,
        HERE / "live_bare_loop.py",
        app.broker.address,
        topic,
        str(messages),
        collector,
    ]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def committed_rate(app: App, command: list, group: str, messages: int) -> float:
    """Messages a second, by the offsets that the command commits."""

    async def watch(client) -> float:
        seen: list[tuple[float, int]] = []
        while not seen or (seen[-1][1] < messages and seen[-1][0] - seen[0][0] < LONGEST_SECONDS):
            assert process.poll() is None, log.read_text()
            await asyncio.sleep(0.02)
            try:
                offset = sum(o.offset for o in (await client.list_consumer_group_offsets(group)).values())
            except KafkaError:
                continue
            if offset > (seen[-1][1] if seen else 0):
                seen.append((time.perf_counter(), offset))
        return (seen[-1][1] - seen[0][1]) / (seen[-1][0] - seen[0][0])

    log = app.folder / f"{group}.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=app.folder)
    try:
        return app.broker.admin(watch)
    finally:
        process.kill()
        process.wait()


def worker_rate(app: App, topic: str, messages: int) -> float:
    name = uuid.uuid4().hex
    command = [sys.executable, "-m", "firsttouch", *app.run_arguments("--topic", topic, "--app", name)]
    return committed_rate(app, command, name, messages)


def quix_rate(app: App, python: Path, topic: str, messages: int) -> float:
    name = uuid.uuid4().hex
    rate = committed_rate(
        app, [python, HERE / "live_quix.py", app.broker.address, topic, name], name, messages
    )
    assert app.broker.consume(f"{name}.bars"), "the Quix Streams app built no bars"
    return rate


def quix_python() -> Path:
    folder = HERE.parent / "build" / "peers" / "quixstreams"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *QUIX], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ticks", type=int, default=2_000_000, help="singly; ten times as many go in frames")
    parser.add_argument("--no-quix", action="store_true", help="leave out the peer, which pip must install")
    args = parser.parse_args()
    python = None if args.no_quix else quix_python()
    with live_app() as app:
        singles, frames = (
            fill(app, "singles", "msgpack", args.ticks),
            fill(app, "frames", "frames", 10 * args.ticks),
        )
        jobs = {
            "bare": lambda: bare_rate(app, "singles", singles, "tuned"),
            "worker": lambda: worker_rate(app, "singles", singles),
            "untuned": lambda: bare_rate(app, "singles", singles, "default"),
            "bare frames": lambda: FRAME * bare_rate(app, "frames", frames, "tuned"),
            "worker frames": lambda: FRAME * worker_rate(app, "frames", frames),
        }
        if python:
            jobs["quix"] = lambda: quix_rate(app, python, "singles", singles)
        rounds = [{name: job() for name, job in jobs.items()} for _ in range(args.rounds)]

    def row(title: str, name: str, ours: str | None = None) -> list[object]:
        ratio = f"{statistics.median(r[ours] / r[name] for r in rounds):.2f}x" if ours else ""
        return [title, f"{statistics.median(r[name] for r in rounds):,.0f}", ratio]

    print_table(
        ["reader", "ticks a second", "the worker is"],
        [
            row("**worker, one tick a message**", "worker"),
            row("bare aiokafka loop, with the worker's garbage collector settings", "bare", "worker"),
            row("bare aiokafka loop, with Python's", "untuned", "worker"),
            *([row("Quix Streams, dollar bars only, exactly once", "quix", "worker")] if python else []),
            row(f"**worker, frames of {FRAME:,}**", "worker frames"),
            row("bare aiokafka loop, counting frames unopened", "bare frames", "worker frames"),
            row("worker, one tick a message", "worker", "worker frames"),
        ],
    )


if __name__ == "__main__":
    main()
