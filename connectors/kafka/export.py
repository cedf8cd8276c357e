"""Writes an app's topics as a replay's files.

Each partition is taken at one commit: its rows up to there, and its state rebuilt to there for `open`.
Workers may go on meanwhile.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import pyarrow as pa
from aiokafka.errors import OffsetOutOfRangeError

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.deleted_topics import deleted_topic, emptied_tables
from firsttouch.connectors.kafka.apps.own_code import stored_config
from firsttouch.connectors.kafka.apps.records import Progress
from firsttouch.connectors.kafka.apps.state_topic import StoredPartition, read_stored
from firsttouch.connectors.kafka.apps.topics import partition_counts, require_topics
from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS
from firsttouch.connectors.kafka.client.reading import open_partition
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.connectors.kafka.processing.sent_ahead import drift_warning
from firsttouch.connectors.kafka.tail import row_of
from firsttouch.connectors.kafka.workers.recovery import check_same_topic, recover
from firsttouch.connectors.storage.older_tables import with_later_columns
from firsttouch.connectors.storage.output import OutputWriter
from firsttouch.connectors.storage.run_counts import describe_symbols
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.wire.rows import rows_to_table
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.tables import STREAMED_TABLES, schemas, to_rows


@dataclass
class _ExportTotals:
    """What all partitions add up to, for run.json and the `open` table."""

    features: dict[str, None] = field(default_factory=dict)
    status: dict[str, SymbolStatus] = field(default_factory=dict)
    open: list[pa.Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unread: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    progress: dict[int, Progress] = field(default_factory=dict)
    lag: int = 0
    ambiguous: int = 0
    warm_events: int = 0
    """The warm state's events that still wait, and that no engine has yet."""

    def add(self, engine: Engine) -> None:
        names = engine.schemas["signals"].names
        self.features |= {name.removeprefix("f_"): None for name in names if name.startswith("f_")}
        self.status |= engine.status()
        self.open.append(engine.open_signals())
        self.warnings += [warning for warning in engine.warnings() if warning not in self.warnings]


async def export(app: LiveApp, folder: Path, out_format: str, *, overwrite: bool = False) -> dict[str, Any]:
    """Writes the folder, and returns the contents of its run.json."""
    return await app.cluster.retrying(lambda: _export(app, folder, out_format, overwrite=overwrite))


async def _export(app: LiveApp, folder: Path, out_format: str, *, overwrite: bool) -> dict[str, Any]:
    config = stored_config(app.settings.config, app.own_code)
    totals = _ExportTotals()
    totals.add(Engine(config, app.extensions))
    async with app.cluster.admin() as admin:
        topics = await partition_counts(admin)
    require_topics([app.topics.state], topics)
    for partition in range(app.stored.partitions):
        await _add_partition(app, partition, totals, topics)
    if app.warm:
        # Symbols of the warm state that have had no live tick yet.
        not_yet_live = Engine(config, app.extensions)
        app.warm.move_into(not_yet_live, SeenTicks(), app.warm.not_begun(config, totals.status))
        totals.add(not_yet_live)
        totals.warm_events += len(app.warm.waiting_events)
    tables = schemas(list(totals.features))
    added = Counter[str]()
    with OutputWriter(folder, out_format, tables, overwrite=overwrite) as out:
        for partition, progress in totals.progress.items():
            for name in STREAMED_TABLES:
                count, start = await _copy_rows(
                    app, name, partition, progress, out, tables[name], config, totals
                )
                added[name] += count
                if missing := progress.position.rows.get(name, 0) - count:
                    rows = f"{missing:,} {name} of partition {partition}"
                    # Retention moves a partition's start past every row that it deletes.
                    totals.warnings.append(
                        f"Retention has deleted {rows}."
                        if missing <= start
                        else f"Topic {app.topics.table(name)} was deleted and made again, which lost {rows}."
                    )
        for signals in totals.open:
            out.write("open", rows_to_table(to_rows(signals), tables["open"]))
        run = _run_json(app, config, totals, added)
        out.commit(run)
    return run


async def _add_partition(
    app: LiveApp, partition: int, totals: _ExportTotals, topics: Mapping[str, int]
) -> None:
    stored = await _read_stored(app, partition)
    if stored is None:
        totals.warnings.append(f"No worker has started on partition {partition} yet.")
        return
    for topic in map(app.topics.table, stored.progress.ends):
        if topics.get(topic, 0) <= partition:
            raise deleted_topic(topic)
    # The snapshot may name a fitted model that came after the app was opened.
    await app.meta_topic.refresh()
    stopped_cleanly = stored.snapshot.position == stored.progress.position
    if app.stored.topic in topics:
        async with open_partition(app.cluster, app.stored.topic, partition) as ticks:
            if not stopped_cleanly:
                await check_same_topic(app, stored, ticks)
            pipeline, _, unsent = await recover(app, stored, ticks)
            if count := sum(map(len, unsent.values())):
                totals.warnings.append(
                    f"Partition {partition} has {count:,} rows that the earlier release had yet to send. "
                    "They are in the counts, and reach the tables once a worker has run."
                )
            totals.lag += max(0, (await ticks.bounds())[1] - pipeline.offset)
    elif stopped_cleanly:
        pipeline = Pipeline(app, partition, stored.snapshot)
    else:
        raise LiveError(f"topic {app.stored.topic} is gone, and partition {partition} needs it to be rebuilt")
    totals.add(pipeline.engine)
    totals.warnings += map(drift_warning, sorted(pipeline.sent_ahead.differing))
    if waiting := sorted(pipeline.sent_ahead.symbols - pipeline.sent_ahead.differing):
        totals.warnings.append(
            f"The earlier release sent rows for ticks of {', '.join(waiting)} that this one still holds. "
            "Until more ticks come, the counts and `open` do not allow for those rows."
        )
    if pipeline.warm_events:
        totals.warm_events -= pipeline.warm_events.added
    totals.unread += pipeline.unread
    totals.skipped += pipeline.skipped
    totals.progress[partition] = stored.progress


async def _read_stored(app: LiveApp, partition: int) -> StoredPartition | None:
    """Reads a partition's state, and tries again if a worker trims the topic meanwhile."""
    deadline = monotonic() + DEADLINE_SECONDS
    while monotonic() < deadline:
        async with open_partition(app.cluster, app.topics.state, partition) as state:
            with suppress(OffsetOutOfRangeError):
                stored = await read_stored(app.cluster, app.topics, partition)
                if stored is not None or (await state.bounds())[0] == 0:
                    return stored
        await asyncio.sleep(0.05)
    raise LiveError(f"the state of partition {partition} has been deleted from {app.topics.state}")


async def _copy_rows(
    app: LiveApp,
    name: str,
    partition: int,
    progress: Progress,
    out: OutputWriter,
    schema: pa.Schema,
    config: Config,
    totals: _ExportTotals,
) -> tuple[int, int]:
    """Gives the number of rows, and the first offset that the topic still has."""
    count, end = 0, progress.ends.get(name, 0)
    if not end:
        # An app of an earlier release may not have this topic yet.
        return 0, 0
    async with open_partition(app.cluster, app.topics.table(name), partition) as reader:
        start, _ = await reader.bounds()
        if not await emptied_tables(app.cluster, app.topics, partition, {name: end}):
            async for records in reader.read(start, end):
                rows = rows_to_table([row_of(record, reader.where) for record in records], schema)
                out.write(name, with_later_columns(rows, app.meta_topic.first_config or config))
                count += len(records)
                if name == "labels":
                    totals.ambiguous += rows["ambiguous"].to_pylist().count(True)
    if count > progress.position.rows.get(name, 0):
        raise LiveError(
            f"partition {partition} of topic {reader.where.topic} has rows that the app did not write"
        )
    return count, start


def _run_json(app: LiveApp, config: Config, totals: _ExportTotals, added: Counter[str]) -> dict[str, Any]:
    described = describe_symbols(totals.status, totals.unread)
    counts = described["counts"]
    counts["ambiguous"] = totals.ambiguous
    counts["waiting_events"] += totals.warm_events
    screened = counts["ticks"] + counts["quotes"]
    screened += sum(counts["rejected_quotes"].values()) + sum(counts["rejected_other"].values())
    given = [one for name, one in totals.status.items() if config.for_symbol(name).events.kind == "given"]
    screened += sum(one.signals + one.waiting_events for one in given)
    screened += sum(counts["rejected_events"].values())
    totals.skipped += Counter(outside_session=counts["outside_session"])
    if totals.lag:
        totals.warnings.append(f"The app is {totals.lag:,} offsets behind the end of {app.stored.topic}.")
    warm = ["The app began from a replay's state. The counts include that replay; the tables do not."]
    return {
        "config": config.to_dict(),
        **described,
        "this_run": {
            "rows_read": screened + totals.unread.total() + totals.skipped.total(),
            "skipped": dict(totals.skipped),
            "events": {},
            "added": {name: added[name] for name in STREAMED_TABLES},
            "kept_earlier_rows": False,
        },
        "assumptions": warm if app.warm else [],
        "warnings": totals.warnings,
        "state": None,
        "live": {
            "app": app.topics.app,
            "topic": app.stored.topic,
            "offsets": {str(n): progress.position.offset for n, progress in totals.progress.items()},
        },
    }
