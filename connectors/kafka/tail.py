"""Follows a table's committed rows."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from itertools import groupby, repeat
from typing import Any, TypeVar

from aiokafka import TopicPartition

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.topics import partition_counts, require_topics
from firsttouch.connectors.kafka.client.reading import KafkaRecords, PartitionReader, open_partition
from firsttouch.connectors.kafka.client.record_batches import KafkaRecord
from firsttouch.connectors.storage.older_tables import with_later_columns
from firsttouch.connectors.wire.rows import decode_row, rows_to_table
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import InputError
from firsttouch.engine.tables import schemas, to_rows

T = TypeVar("T")
Show = Callable[[list[dict[str, Any]]], None]


def row_of(record: KafkaRecord, where: TopicPartition) -> dict[str, Any]:
    try:
        return decode_row(record.value)
    except InputError as error:
        place = f"topic {where.topic}, partition {where.partition}, offset {record.offset}"
        raise InputError(f"{place}: {error}") from None


async def tail(
    app: LiveApp, table: str, show: Show, *, last: int | None, follow: bool, symbol: str | None = None
) -> None:
    """Shows the `last` rows, or all with None, and then those that come."""
    topic = app.topics.table(table)
    partitions = [TopicPartition(topic, number) for number in range(app.stored.partitions)]
    # Where each partition goes on after a broker's failure, so that no row is shown twice.
    next_offsets: dict[TopicPartition, int] = {}
    config = app.meta_topic.first_config or Config.from_dict(app.settings.config)

    def show_whole(rows: list[dict[str, Any]]) -> None:
        show(_with_todays_columns(rows, table, config))

    def wanted(records: KafkaRecords) -> KafkaRecords:
        return records if symbol is None else [r for r in records if r.key == symbol.encode(errors="replace")]

    def show_next(records: KafkaRecords, where: TopicPartition) -> None:
        if rows := [row_of(record, where) for record in wanted(records)]:
            show_whole(rows)
        if records:
            next_offsets[where] = records[-1].offset + 1

    async def earlier(where: TopicPartition) -> tuple[int, KafkaRecords]:
        async with open_partition(app.cluster, *where) as reader:
            start, end = await reader.bounds()
            if last is not None:
                return end, await _last(reader, start, end, last, wanted)
            async for records in reader.read(next_offsets.get(where, start), end):
                show_next(records, where)
            return max(end, next_offsets.get(where, 0)), []

    async def later(where: TopicPartition) -> None:
        async with open_partition(app.cluster, *where) as reader:
            reader.seek(next_offsets[where])
            while True:
                show_next(await reader.poll(1), where)
                await asyncio.sleep(0)

    async def on_each_partition(read: Callable[[TopicPartition], Awaitable[T]]) -> list[T]:
        async with app.cluster.admin() as admin:
            require_topics([topic], await partition_counts(admin))
        return await asyncio.gather(*map(read, partitions))

    found = await app.cluster.retrying(lambda: on_each_partition(earlier))
    if last:
        # Workers' clocks order the partitions; within one, only its offsets do.
        placed = (zip(records, repeat(where)) for where, (_, records) in zip(partitions, found, strict=True))
        merged = list(heapq.merge(*placed, key=lambda pair: pair[0].timestamp))
        show_whole([row_of(record, where) for record, where in merged[-last:]])
    if follow:
        next_offsets |= {where: end for where, (end, _) in zip(partitions, found, strict=True)}
        await app.cluster.retrying(lambda: on_each_partition(later))


def _with_todays_columns(rows: list[dict[str, Any]], table: str, config: Config) -> list[dict[str, Any]]:
    """Rows of an earlier release get the columns that came later, as in `export`."""
    whole = []
    for names, neighbours in groupby(rows, tuple):
        alike = list(neighbours)
        schema = schemas([name.removeprefix("f_") for name in names if name.startswith("f_")])[table]
        is_older = set(names) < set(schema.names)
        whole += to_rows(with_later_columns(rows_to_table(alike, schema), config)) if is_older else alike
    return whole


async def _last(
    reader: PartitionReader, start: int, end: int, count: int, wanted: Callable[[KafkaRecords], KafkaRecords]
) -> KafkaRecords:
    """Offsets also count transaction markers, so this looks back in growing steps."""
    found: KafkaRecords = []
    step = 4 * count
    while len(found) < count and end > start:
        before = max(start, end - step)
        found = [record async for records in reader.read(before, end) for record in wanted(records)] + found
        end, step = before, min(4 * step, 100_000)
    return found
