"""Made tests/fixtures/first_release. Those files stand for what users stored, so never write them again.

Run in tests/, with the command of an install of commit 3e00286:
`python -m support.first_release_writer OTHER_VENV/bin/firsttouch`.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import msgpack

from support.broker import Broker
from support.first_release import (
    ALPACA_STOPPED_AT,
    APP,
    FOLDER,
    HELD_CONFIG,
    HELD_SNAPSHOT_AT,
    HELD_STOPPED_AT,
    SNAPSHOT_AT,
    STOPPED_AT,
    TOPIC,
    alpaca_messages,
    send_held,
)
from support.live import tape
from support.topic_copy import dump_topic
from support.workers import wait_until

ASSIGNMENTS = ["bars.ticks_per_bar=8", "symbols.CCC.events.kind=every_bar"]
SETTINGS = [word for assignment in ASSIGNMENTS for word in ("--set", assignment)]
PARTITIONS = 2


def make_ticks():
    """Each cut falls just after an off-market print, which the screen then holds."""
    ticks = tape(2_600, symbols=["AAA", "CCC"])
    ticks.loc[[SNAPSHOT_AT - 1, STOPPED_AT - 1], "price"] *= 1.3
    return ticks


def write_replays(
    command, ticks, scratch, formats=("parquet", "csv", "jsonl"), folder=FOLDER, settings=SETTINGS
):
    ticks[:STOPPED_AT].to_parquet(scratch / "day-one.parquet")
    for out_format in formats:
        stored = ["--out", folder / out_format / "out", "--state", folder / out_format / "state"]
        replay = [command, "replay", "day-one.parquet", "--out-format", out_format, *stored, *settings]
        subprocess.run(replay, cwd=scratch, check=True)


def write_app(command, ticks, scratch, broker, folder=FOLDER, settings=SETTINGS):
    """A worker stops cleanly, with a snapshot. The next one commits more ticks and is killed without one."""
    where = ["--brokers", broker.address, "--topic", TOPIC]
    run = [command, "run", *where, "--app", APP, "--metrics-port", "0", *settings]

    def publish(part, *options):
        part.to_parquet(path := scratch / "part.parquet")
        subprocess.run([command, "publish", path, *where, *options], check=True)

    publish(ticks[:SNAPSHOT_AT], "--partitions", str(PARTITIONS))
    subprocess.run([*run, "--until-end"], check=True)
    publish(ticks[SNAPSHOT_AT:STOPPED_AT], "--format", "msgpack")
    commit_and_kill(run, broker, PARTITIONS, "topics", folder)


def write_alpaca_app(command, broker):
    broker.create_topic(TOPIC)
    run = [command, "run", "--brokers", broker.address, "--topic", TOPIC, "--app", APP, "--metrics-port", "0"]
    run += ["--out-format", "json", "--set", "bars.ticks_per_bar=4", "--set", "events.kind=every_bar"]
    subprocess.run([*run, "--until-end"], check=True)
    broker.produce(TOPIC, alpaca_messages()[:ALPACA_STOPPED_AT])
    commit_and_kill(run, broker, 1, "alpaca-topics")


def write_held_app(command, broker):
    broker.create_topic(TOPIC)
    run = [command, "run", "--brokers", broker.address, "--topic", TOPIC, "--app", APP, "--metrics-port", "0"]
    for section, keys in HELD_CONFIG.items():
        for key, value in keys.items():
            nested = (
                {f"{key}.{inner}": value[inner] for inner in value} if section == "groups" else {key: value}
            )
            run += [f"--set={section}.{name}={json.dumps(one)}" for name, one in nested.items()]
    send_held(broker, TOPIC, 0, HELD_SNAPSHOT_AT)
    subprocess.run([*run, "--until-end"], check=True)
    send_held(broker, TOPIC, HELD_SNAPSHOT_AT, HELD_STOPPED_AT)
    commit_and_kill(run, broker, 1, "held-topics")


def commit_and_kill(run, broker, partitions, name, folder=FOLDER):
    ends = {record.partition: record.offset + 1 for record in broker.consume(TOPIC)}
    assert len(ends) == partitions
    with subprocess.Popen([*run, "--snapshot-interval", "1h"]) as worker:
        try:
            wait_until(lambda: broker.group_offsets(APP) == ends, "the commit of all ticks")
        finally:
            worker.kill()

    # The group's offsets are left out: they are only for lag tools.
    topics = [name for name in broker.admin(lambda client: client.list_topics()) if name.startswith(APP)]
    dumps = {topic: dump_topic(broker, topic, partitions) for topic in sorted(topics)}
    dumps[f"{APP}.meta"] = dump_topic(broker, f"{APP}.meta", 1)
    (folder / f"{name}.msgpack.gz").write_bytes(gzip.compress(msgpack.packb(dumps)))


if __name__ == "__main__":
    FOLDER.mkdir()
    (FOLDER / ".gitattributes").write_text("* -text\n")
    (ticks := make_ticks()).to_parquet(FOLDER / "ticks.parquet", compression="zstd")
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        write_replays(sys.argv[1], ticks, Path(scratch))
        write_app(sys.argv[1], ticks, Path(scratch), broker)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        write_alpaca_app(sys.argv[1], broker)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        write_held_app(sys.argv[1], broker)
