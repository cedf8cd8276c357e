"""Notices another producer that sends the same symbols as a sender, at the same time.

Neither has compared its rows with the other's, so both could send the same tick. The one whose copy lies at
the later offset sees the other's before it commits, even in a transaction that is still open.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import closing

import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS, Cluster
from firsttouch.connectors.kafka.client.fetching import PartitionLeader
from firsttouch.connectors.kafka.client.reading import PartitionReader
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.publishing.topic_ticks import decoded_ticks
from firsttouch.engine.ticks import NO_SYMBOL, ROW_KINDS, TickBatch

_SymbolAndKind = tuple[str, int]


class OtherProducers:
    """Knows what others have written between a sender's own messages."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster = cluster
        self._topic = topic
        self._written: dict[_SymbolAndKind, dict[int, range]] = {}
        """By partition, the offsets among which such rows lie. They may have been aborted since."""

    async def check(self, producer: AIOKafkaProducer, batch: TickBatch, shared: Mapping[int, range]) -> None:
        """Call it once `batch` is written. It aborts and raises if that must not be committed.

        `shared` has the offsets since the last commit, for each partition where others have written too.
        """
        if not shared and not self._written:
            return
        own = _counted(batch)
        for partition, offsets in shared.items():
            for rows in await self._count(producer, partition, offsets, read_committed=False) - own:
                places = self._written.setdefault(rows, {})
                places[partition] = range(places.get(partition, offsets).start, offsets.stop)
        if not (common := sorted(own.keys() & self._written)):
            return
        # First, or each of two senders could wait for the other's transaction.
        async with asyncio.timeout(DEADLINE_SECONDS):
            await producer.abort_transaction()
        for rows in common:
            for partition, offsets in self._written[rows].items():
                if rows in await self._count(producer, partition, offsets, read_committed=True):
                    raise LiveError(
                        f"another producer is sending {ROW_KINDS[rows[1]].name} rows of {rows[0]} to "
                        f"{self._topic} too, so they could count twice. Run this again when that has ended"
                    )
            del self._written[rows]
        raise KafkaError(f"another producer began to send {common[0][0]}, and aborted")

    async def _count(
        self, producer: AIOKafkaProducer, partition: int, offsets: range, *, read_committed: bool
    ) -> Counter[_SymbolAndKind]:
        # On the producer's own connections, since this may be needed for every commit.
        leader = PartitionLeader(producer.client, TopicPartition(self._topic, partition), read_committed)
        counts = Counter[_SymbolAndKind]()
        with closing(PartitionReader(leader, self._cluster.registry)) as reader:
            async for records in reader.read(max(offsets.start, (await reader.bounds())[0]), offsets.stop):
                counts += _counted(decoded_ticks(records))
        return counts


def _counted(batch: TickBatch) -> Counter[_SymbolAndKind]:
    """Without the rows for every symbol, such as heartbeats, which each of several senders may send."""
    pairs = batch.symbol_codes().astype(np.int64) * len(ROW_KINDS) + batch.column("kind")
    counts = Counter[_SymbolAndKind]()
    for pair, count in zip(*np.unique(pairs, return_counts=True), strict=True):
        code, kind = divmod(int(pair), len(ROW_KINDS))
        if batch.symbols[code] != NO_SYMBOL:
            counts[batch.symbols[code], kind] += int(count)
    return counts
