"""Tells which of a sender's rows a topic already holds.

Rows are compared by what they say, so it does not matter who sent them, in what format, or from which file.
Each row in the topic answers for one row of the input, because identical trades are real.

The topic is read once, to note the symbols and times in each stretch of it. A stretch is read again only
when the input comes to those, so the memory does not grow with the topic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import KafkaRecords, open_partition
from firsttouch.connectors.kafka.client.record_batches import KafkaRecord
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.publishing.retention import DeletedTicks
from firsttouch.connectors.kafka.publishing.routing import Router
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.batches import are_candles, are_events, compared_values
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.sources.text_hash import text_hash
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.connectors.wire.decoded import merged
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.encodings import AVRO_MARK
from firsttouch.engine.ticks import MAX_SYMBOLS, Place, TickBatch

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_STRETCHES_KEPT = 32
_cached_hash = lru_cache(MAX_SYMBOLS)(text_hash)


def _is_avro(record: KafkaRecord) -> bool:
    return (record.value or b"").startswith(AVRO_MARK)


class RowKeys(NamedTuple):
    """What rows are compared by. A hash covers the symbol, kind and time, and the row's main values."""

    hashes: Hashes
    symbols: Hashes
    ts: NDArray[np.int64]

    @classmethod
    def of(cls, batch: TickBatch) -> Self:
        symbols = np.array(list(map(_cached_hash, batch.symbols)), np.uint64)[batch.symbol_codes()]
        # A new download may have other prices for the same candle.
        is_candle = are_candles(batch) | (batch.column("candle_open") > 0)
        values = [np.where(is_candle, 0.0, one).astype(np.float64) for one in compared_values(batch)]
        hashes = symbols.copy()
        if len(events := np.flatnonzero(are_events(batch))):
            hashes[events] += np.array(
                [text_hash(one or "") for one in batch.column("event_id")[events]], np.uint64
            )
        for column in (batch.column("kind").astype(np.int64), batch.ts.astype(np.int64), *values):
            hashes = (hashes ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            hashes = (hashes ^ hashes >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
            hashes ^= hashes >> np.uint64(32)
        return cls(hashes, symbols, batch.ts)

    def sorted(self) -> tuple[NDArray[np.intp], "RowKeys"]:
        """By hash, with equal rows in their own order."""
        order = np.argsort(self.hashes, stable=True)
        return order, RowKeys(self.hashes[order], self.symbols[order], self.ts[order])


@dataclass(eq=False)
class _Stretch:
    """Some consecutive messages of a partition, and a bit for each of their rows that has been matched."""

    partition: int
    offsets: range
    symbols: Hashes
    earliest: int
    latest: int
    matched: NDArray[np.uint8] | None = None

    def unmatched(self, count: int) -> Mask:
        return (
            np.ones(count, np.bool_)
            if self.matched is None
            else np.unpackbits(self.matched, count=count) == 0
        )


class TopicTicks:
    """The rows in chosen offsets of a topic. A call that Kafka's errors cut short can be made again."""

    def __init__(self, cluster: Cluster, topic: str, router: Router) -> None:
        self._own_columns = own_columns(router.config)
        self.has_unread_avro = False
        self._cluster = cluster
        self._topic = topic
        self._stretches: list[_Stretch] = []
        self._loaded: dict[_Stretch, RowKeys] = {}

    async def read(
        self, next_offsets: dict[int, int], ends: dict[int, int], deleted: DeletedTicks | None
    ) -> None:
        """Takes in each partition from its next offset to its end, and moves the next offset along."""
        for partition, end in ends.items():
            if next_offsets[partition] >= end:
                continue
            async with open_partition(self._cluster, self._topic, partition) as reader:
                if (start := (await reader.bounds())[0]) > next_offsets[partition] and deleted:
                    deleted.note_deletion(partition)
                async for records in reader.read(max(start, next_offsets[partition]), end):
                    if not self._cluster.registry and any(map(_is_avro, records)):
                        self.has_unread_avro = True
                    offsets = range(records[0].offset, records[-1].offset + 1)
                    if len(batch := self._decoded(records)):
                        symbols = np.array(list(map(_cached_hash, batch.symbols)), np.uint64)
                        times = int(batch.ts.min()), int(batch.ts.max())
                        self._stretches.append(_Stretch(partition, offsets, symbols, *times))
                        if deleted:
                            deleted.note_kept(partition, batch, records[0].timestamp)
                    next_offsets[partition] = offsets.stop
            next_offsets[partition] = end

    async def match(self, batch: TickBatch, is_new: Mask) -> None:
        """Clears `is_new` for each row that the topic holds. The topic's row is then used up."""
        if not (stretches := list(self._near(batch))):
            return
        order, keys = RowKeys.of(batch).sorted()
        for stretch in stretches:
            rows = np.flatnonzero(is_new[order] & (keys.ts >= stretch.earliest) & (keys.ts <= stretch.latest))
            if not len(rows):
                continue
            wanted, held = keys.hashes[rows], (await self._keys(stretch)).hashes
            free = np.flatnonzero(unmatched := stretch.unmatched(len(held)))
            # The nth of equal rows in the batch meets the nth in the topic.
            at = held[free].searchsorted(wanted) + np.arange(len(rows)) - wanted.searchsorted(wanted)
            found = np.flatnonzero(at < len(free))
            found = found[held[free[at[found]]] == wanted[found]]
            is_new[order[rows[found]]] = unmatched[free[at[found]]] = False
            stretch.matched = np.packbits(~unmatched)

    async def has_unmatched(self, rows: TickBatch) -> bool:
        """Whether the topic holds other rows of these rows' symbols and times."""
        return any([(await self._alike(stretch, rows)).any() for stretch in self._near(rows)])

    async def use_up(self, rows: TickBatch) -> None:
        """No row of these rows' symbols and times matches from now on."""
        for stretch in self._near(rows):
            alike = await self._alike(stretch, rows)
            stretch.matched = np.packbits(alike | ~stretch.unmatched(len(alike)))

    async def _alike(self, stretch: _Stretch, rows: TickBatch) -> Mask:
        held, wanted = await self._keys(stretch), RowKeys.of(rows)
        alike: Mask = np.isin(held.ts, wanted.ts) & np.isin(held.symbols, wanted.symbols)
        return alike & stretch.unmatched(len(alike))

    def _near(self, batch: TickBatch) -> Iterator[_Stretch]:
        """The stretches that share a symbol and a span of time with the batch."""
        if not len(batch) or not self._stretches:
            return
        earliest, latest = int(batch.ts.min()), int(batch.ts.max())
        symbols = np.array(list(map(_cached_hash, batch.symbols)), np.uint64)
        for one in self._stretches:
            if one.earliest <= latest and earliest <= one.latest and np.isin(one.symbols, symbols).any():
                yield one

    async def _keys(self, stretch: _Stretch) -> RowKeys:
        if (keys := self._loaded.pop(stretch, None)) is None:
            async with open_partition(self._cluster, self._topic, stretch.partition) as reader:
                if (await reader.bounds())[0] > stretch.offsets.start:
                    raise LiveError(
                        f"retention deleted messages of {self._topic} while they were being compared with "
                        "the input. No tick was sent twice; run the command again"
                    )
                read = reader.read(stretch.offsets.start, stretch.offsets.stop)
                records = [record async for polled in read for record in polled]
            keys = RowKeys.of(self._decoded(records)).sorted()[1]
        if len(self._loaded) == _STRETCHES_KEPT:
            del self._loaded[next(iter(self._loaded))]
        self._loaded[stretch] = keys
        return keys

    def _decoded(self, records: KafkaRecords) -> TickBatch:
        return decoded_ticks(records, self._own_columns)


def decoded_ticks(records: KafkaRecords, columns: Sequence[str] = ()) -> TickBatch:
    # A new decoder each time, since one would drop the trade ids that it has met before.
    decoder = Decoder(MessageReader(ReadOptions()), ReadOptions(), columns)
    values = [record.value for record in records]
    return merged(decoder.decode(values, lambda number: Place(offset=number))).batch
