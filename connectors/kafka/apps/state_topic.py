"""Reads a partition's last snapshot and progress from the state topic."""

from typing import NamedTuple

from firsttouch.connectors.kafka.apps.records import PartitionSnapshot, Progress, StateRecordReader
from firsttouch.connectors.kafka.apps.topics import AppTopics
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import open_partition


class StoredPartition(NamedTuple):
    """A partition's last snapshot and last progress record, as read from the state topic."""

    snapshot: PartitionSnapshot
    progress: Progress
    snapshot_ends: dict[str, int]
    """The `ends` of the progress record that was committed with the snapshot."""


async def read_stored(
    cluster: Cluster, topics: AppTopics, partition: int, until: int | None = None
) -> StoredPartition | None:
    """The last snapshot and progress before the offset `until`, or before the partition's settled end."""
    snapshot = None
    stored: StoredPartition | None = None
    records = StateRecordReader(topics.state)
    async with open_partition(cluster, topics.state, partition) as state:
        start, end = await state.bounds()
        async for messages in state.read(start, end if until is None else until):
            for message in messages:
                record = records.read(message.value)
                if isinstance(record, PartitionSnapshot):
                    snapshot = record
                elif isinstance(record, Progress) and snapshot is not None:
                    ends = stored.snapshot_ends if stored and stored.snapshot is snapshot else record.ends
                    stored = StoredPartition(snapshot, record, ends)
    return stored
