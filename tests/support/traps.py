"""Importing this lays traps around the steps of a commit and a restore.

A file STEP.ACTION in the folder $TRAPS arms one. The first worker to get there renames it to STEP.ACTION.PID,
and then kills itself, freezes, lingers for a few seconds, or stalls until that file is removed.
The file committed-N there has the input offset of partition N's last commit.
"""

import asyncio
import os
import signal
from pathlib import Path

from aiokafka import AIOKafkaProducer

from firsttouch.connectors.kafka.workers import partition
from firsttouch.connectors.kafka.workers.committer import Committer

TRAPS = Path(os.environ["TRAPS"])


async def trap(step, producer=None):
    for armed in [TRAPS / f"{step}.{action}" for action in ("kill", "freeze", "linger", "stall")]:
        try:
            sprung = armed.rename(f"{armed}.{os.getpid()}")
        except FileNotFoundError:
            continue
        if producer:
            print(
                armed.name,
                "on partition",
                producer._txn_manager.transactional_id.rpartition(".")[2],
                flush=True,
            )
        if armed.suffix == ".linger":
            await asyncio.sleep(2)
        elif armed.suffix == ".stall":
            while sprung.exists():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        else:
            os.kill(os.getpid(), signal.SIGKILL if armed.suffix == ".kill" else signal.SIGSTOP)


def around(owner, name):
    def replace(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **keywords: wrapper(original, *arguments, **keywords))

    return replace


@around(AIOKafkaProducer, "send_batch")
async def _(send_batch, producer, batch, topic, *, partition):
    is_state = topic.endswith(".state")
    if is_state and batch.size() > 1000:
        producer.snapshot_parts = getattr(producer, "snapshot_parts", 0) + 1
        if producer.snapshot_parts == 2:
            await trap("inside_snapshot")
    elif not is_state and not topic.endswith(".meta"):
        await trap("before_rows")
        producer.has_rows = True
    return await send_batch(producer, batch, topic, partition=partition)


@around(AIOKafkaProducer, "send_offsets_to_transaction")
async def _(send_offsets, producer, *arguments):
    if getattr(producer, "has_rows", False):
        await trap("after_rows", producer)
    await send_offsets(producer, *arguments)


@around(AIOKafkaProducer, "commit_transaction")
async def _(commit, producer):
    has_rows, producer.has_rows, producer.snapshot_parts = getattr(producer, "has_rows", False), False, 0
    if not has_rows:
        return await commit(producer)
    await trap("before_commit")
    committing = asyncio.ensure_future(commit(producer))
    # Enough turns of the loop for the request to leave, and too few for an answer to be read.
    for _ in range(8):
        await asyncio.sleep(0)
    await trap("during_commit")
    await committing
    return await trap("after_commit")


@around(Committer, "commit")
async def _(commit, committer, output, *arguments):
    await commit(committer, output, *arguments)
    (note := TRAPS / f"note-{os.getpid()}").write_text(str(output.position.offset))
    note.replace(TRAPS / f"committed-{committer._partition}")


@around(Committer, "_trim")
async def _(trim, *arguments):
    await trap("before_trim")
    return await trim(*arguments)


@around(partition, "recover")
async def _(recover, *arguments, **keywords):
    await trap("restore")
    return await recover(*arguments, **keywords)
