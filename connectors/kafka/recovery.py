"""Rebuilds a partition's pipeline as it was at the last commit.

The state topic holds a snapshot, and the progress made since. The input between the two is run again, and
the rows that it gives are not sent but checked against the committed digest.
"""

import asyncio
import logging
from typing import NamedTuple

from msgspec.structs import replace

from firsttouch.connectors.kafka.app import LiveApp
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.pipeline import Pipeline
from firsttouch.connectors.kafka.poll_size import PollSizer
from firsttouch.connectors.kafka.reading import PartitionReader, open_partition, written_ends
from firsttouch.connectors.kafka.records import AppSettings, PartitionSnapshot, Progress, StateRecordReader
from firsttouch.engine.errors import SnapshotError

log = logging.getLogger("firsttouch")

_REPLAY_BACKLOG = 4 * 2**20


class StoredPartition(NamedTuple):
    """A partition's last snapshot and last progress record, as read from the state topic."""

    snapshot: PartitionSnapshot
    progress: Progress


async def read_stored(app: LiveApp, partition: int, until: int | None = None) -> StoredPartition | None:
    """The last snapshot and progress before the offset `until`, or before the partition's settled end."""
    snapshot = stored = None
    records = StateRecordReader(app.topics.state)
    async with open_partition(app.cluster, app.topics.state, partition) as state:
        start, end = await state.bounds()
        async for messages in state.read(start, end if until is None else until):
            for message in messages:
                record = records.read(message.value)
                if isinstance(record, PartitionSnapshot):
                    snapshot = record
                elif isinstance(record, Progress) and snapshot is not None:
                    stored = StoredPartition(snapshot, record)
    return stored


async def recover(
    app: LiveApp, stored: StoredPartition, ticks: PartitionReader, *, accept_drift: bool = False
) -> Pipeline:
    partition, committed = ticks.where.partition, stored.progress.position
    pipeline = await asyncio.to_thread(Pipeline, app, partition, stored.snapshot)
    if pipeline.offset == committed.offset:
        return pipeline
    if (start := (await ticks.bounds())[0]) > pipeline.offset:
        raise deleted_input(ticks, pipeline.offset, start, can_skip=False)
    await app.meta_topic.refresh()
    poll_sizer = PollSizer()
    async for records in ticks.read(pipeline.offset, committed.offset, poll_sizer):
        with poll_sizer.timing():
            # This input was committed, so any stray in it was rejected the first time too.
            pipeline.process(pipeline.decode(records), records, app.meta_topic.owners, reject_strays=True)
            if pipeline.backlog > _REPLAY_BACKLOG:
                pipeline.drain()
        poll_sizer.adjust(len(records))
    pipeline.offset = committed.offset
    if pipeline.drain().position == committed:
        return pipeline
    cause = (
        f"partition {partition}: offsets {stored.snapshot.position.offset} to {committed.offset} gave other "
        "rows than were committed for them"
    )
    if not accept_drift:
        raise LiveError(
            f"{cause}. The last worker did not stop cleanly, and had another release, another kind of CPU "
            "or other code of your own. Start such a worker once more and stop it with SIGTERM, or give "
            "`firsttouch run` --accept-drift to keep the committed rows and go on from the state made here"
        )
    log.warning("%s; going on, as --accept-drift allows", cause)
    snapshot = await asyncio.to_thread(pipeline.snapshot)
    return await asyncio.to_thread(Pipeline, app, partition, replace(snapshot, position=committed))


async def with_settings(app: LiveApp, pipeline: Pipeline, settings: AppSettings) -> Pipeline:
    if pipeline.settings == settings:
        return pipeline
    snapshot = replace(await asyncio.to_thread(pipeline.snapshot), settings=settings)
    try:
        return await asyncio.to_thread(Pipeline, app, pipeline.partition, snapshot)
    except SnapshotError as error:
        raise LiveError(
            f"partition {pipeline.partition} of app {app.topics.app}: {error}. Start the worker with the "
            "config that made the state, or run a new --app"
        ) from None


async def check_same_topic(app: LiveApp, stored: StoredPartition, ticks: PartitionReader) -> None:
    """A topic that was deleted and made again has other messages at the offsets that the state knows."""
    position = stored.progress.position
    same = position.offset <= (await written_ends(app.cluster, [ticks.where]))[ticks.where]
    if same and position.last and position.last[0] >= (await ticks.bounds())[0]:
        offset, timestamp = position.last
        found = [record.timestamp async for records in ticks.read(offset, offset + 1) for record in records]
        same = found == [timestamp]
    if not same:
        raise LiveError(
            f"partition {ticks.where.partition} of topic {ticks.where.topic} no longer has the messages that "
            f"the app read before offset {position.offset}: it was replaced or cut back. Run a new --app"
        )


def deleted_input(ticks: PartitionReader, needed: int, start: int, *, can_skip: bool) -> LiveError:
    way_on = "Pass --skip-deleted to go on without them, or run" if can_skip else "Run"
    return LiveError(
        f"partition {ticks.where.partition} of topic {ticks.where.topic}: retention has deleted offsets "
        f"{needed} to {start - 1}, which the app still needs. {way_on} a new --app, which --state starts "
        "warm. Raise the topic's retention above the longest outage that you expect"
    )
