"""Rebuilds a partition's pipeline as it was at the last commit.

The state topic holds a snapshot, and the progress made since. The input between the two is run again, and
the rows that it gives are not sent but checked against the committed digest. older_rows.py has the
check for rows of an earlier release.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.records import ROW_FORMAT, AppSettings, PartitionSnapshot, Position
from firsttouch.connectors.kafka.apps.state_topic import StoredPartition
from firsttouch.connectors.kafka.client.poll_size import PollSizer
from firsttouch.connectors.kafka.client.reading import PartitionReader, written_ends
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.processing.pipeline import Pipeline, PipelineOutput
from firsttouch.connectors.kafka.workers.older_rows import (
    Comparison,
    Difference,
    OlderRows,
    Rows,
    older_readings,
)
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.snapshot.published import as_published

log = logging.getLogger("firsttouch")

_REPLAY_BACKLOG = 4 * 2**20


class Recovered(NamedTuple):
    """A partition's pipeline at its last commit, and whether it computed other rows than were committed."""

    pipeline: Pipeline
    drifted: bool
    unsent: Rows
    """Rows of the committed input that an earlier release had yet to come to."""


async def recover(
    app: LiveApp, stored: StoredPartition, ticks: PartitionReader, *, accept_drift: bool = False
) -> Recovered:
    partition, committed = ticks.where.partition, stored.progress.position
    pipeline = await asyncio.to_thread(Pipeline, app, partition, stored.snapshot)
    if pipeline.offset == committed.offset:
        return Recovered(pipeline, drifted=False, unsent={})
    if (start := (await ticks.bounds())[0]) > pipeline.offset:
        raise deleted_input(ticks, pipeline.offset, start, can_skip=False)
    await app.meta_topic.refresh()
    if stored.progress.row_format == ROW_FORMAT:
        if await _redo(app, pipeline, ticks, committed.offset) == committed:
            return Recovered(pipeline, drifted=False, unsent={})
        snapshot, difference = await asyncio.to_thread(pipeline.snapshot), None
    else:
        snapshot, difference = await _redo_older_rows(app, stored, pipeline, ticks)
    if difference and difference.sent_ahead.rows:
        snapshot = replace(snapshot, sent_ahead=difference.sent_ahead)
    elif not difference:
        cause = (
            f"partition {partition}: offsets {stored.snapshot.position.offset} to {committed.offset} gave "
            "other rows than were committed for them"
        )
        if not accept_drift:
            raise LiveError(
                f"{cause}. The last worker did not stop cleanly, and had another release, another kind of "
                "CPU or other code of your own. Start such a worker once more and stop it with SIGTERM, or "
                "give `firsttouch run` --accept-drift to keep the committed rows and go on from the state "
                "made here"
            )
        log.warning("%s; going on, as --accept-drift allows", cause)
    pipeline = await asyncio.to_thread(Pipeline, app, partition, replace(snapshot, position=committed))
    return Recovered(pipeline, drifted=not difference, unsent=difference.unsent if difference else {})


async def _redo(
    app: LiveApp,
    pipeline: Pipeline,
    ticks: PartitionReader,
    until: int,
    on_rows: Callable[[PipelineOutput], object] = lambda rows: None,
) -> Position:
    poll_sizer = PollSizer()
    async for records in ticks.read(pipeline.offset, until, poll_sizer):
        with poll_sizer.timing():
            # This input was committed, so any stray in it was rejected the first time too.
            pipeline.process(pipeline.decode(records), records, app.meta_topic.owners, reject_strays=True)
            if pipeline.backlog > _REPLAY_BACKLOG:
                on_rows(pipeline.drain())
        poll_sizer.adjust(len(records))
    pipeline.offset = until
    on_rows(output := pipeline.drain())
    return output.position


async def _redo_older_rows(
    app: LiveApp, stored: StoredPartition, pipeline: Pipeline, ticks: PartitionReader
) -> tuple[PartitionSnapshot, Difference | None]:
    """The state at the last commit. With no Difference, it did not give the committed rows."""
    committed, settings = stored.progress.position, stored.snapshot.settings
    positions = {symbol: status.position for symbol, status in pipeline.engine.status().items()}
    older = OlderRows(stored.snapshot.position, committed, positions)
    await older.read(app, pipeline.partition, stored.snapshot_ends, stored.progress.ends)

    async def compare(candidate: Pipeline) -> Difference | None:
        comparison = Comparison(older)
        await _redo(app, candidate, ticks, committed.offset, comparison.note)
        return comparison.difference(candidate.engine.status())

    difference = await compare(pipeline)
    for read_options in [] if difference else older_readings(settings.read_options):
        start = replace(stored.snapshot, settings=replace(settings, read_options=read_options))
        candidate = await asyncio.to_thread(Pipeline, app, pipeline.partition, start)
        if difference := await compare(candidate):
            pipeline = candidate
            break
    snapshot = await asyncio.to_thread(pipeline.snapshot)
    engine = await asyncio.to_thread(as_published, snapshot.engine, older.signals, older.positions)
    return replace(snapshot, settings=settings, engine=engine), difference


async def with_settings(app: LiveApp, pipeline: Pipeline, settings: AppSettings) -> Pipeline:
    if pipeline.settings == settings:
        return pipeline
    snapshot = replace(await asyncio.to_thread(pipeline.snapshot), settings=settings)
    try:
        changed = await asyncio.to_thread(Pipeline, app, pipeline.partition, snapshot)
    except SnapshotError as error:
        raise LiveError(
            f"partition {pipeline.partition} of app {app.topics.app}: {error}. Start the worker with the "
            "config that made the state, or run a new --app"
        ) from None
    for change in changed.engine.changes:
        log.info("partition %d: from offset %d on, %s", changed.partition, changed.offset, change)
    return changed


async def check_same_topic(app: LiveApp, stored: StoredPartition, ticks: PartitionReader) -> None:
    """A topic that was deleted and made again has other messages at the offsets that the state knows."""
    position = stored.progress.position

    async def differs() -> bool:
        if position.offset > (await written_ends(app.cluster, [ticks.where]))[ticks.where]:
            return True
        if not position.last or position.last[0] < (await ticks.bounds())[0]:
            return False
        offset, timestamp = position.last
        found = [record.timestamp async for records in ticks.read(offset, offset + 1) for record in records]
        return found != [timestamp]

    if await app.cluster.confirmed(differs):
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
