"""Turns ticks into messages, keyed by group, and chooses each one's partition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from aiokafka.partitioner import murmur2
from numpy.typing import NDArray

from firsttouch.connectors.kafka.client.sending import KeyAndValue
from firsttouch.connectors.sources.batches import are_for_every_symbol
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import MAX_SYMBOLS, TickBatch

TickFormat = Literal["frames", "msgpack", "json", "avro"]


@lru_cache(MAX_SYMBOLS)
def partition_of(key: bytes, partitions: int) -> int:
    """As Kafka's Java producer chooses."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


@dataclass(frozen=True)
class Router:
    """Makes the messages for one topic. `limit` is the bytes that fit in one of its batches."""

    config: Config
    partitions: int
    limit: int
    tick_format: TickFormat
    frame_ticks: int

    def partition_of(self, symbol: str) -> int:
        return partition_of(self.config.group_of(symbol).encode(), self.partitions)

    def messages(self, batch: TickBatch) -> dict[int, list[KeyAndValue]]:
        """By partition. What is to become Avro is still msgpack."""
        used, codes = np.unique(batch.symbol_codes(), return_inverse=True)
        numbers: dict[bytes, int] = {}
        names = (self.config.group_of(batch.symbols[code]) for code in used)
        groups = [numbers.setdefault(name.encode(), len(numbers)) for name in names]
        keys, row_groups = list(numbers), np.array(groups, np.intp)[codes]
        messages: Iterable[tuple[int, bytes]]
        if self.tick_format == "frames":
            messages = _frames(batch, row_groups, self.frame_ticks, self.limit)
        else:
            values = encode_ticks(batch, "json" if self.tick_format == "json" else "msgpack")
            messages = zip(row_groups.tolist(), values, strict=True)
        routed, count = defaultdict[int, list[KeyAndValue]](list), self.partitions
        # A clock row for every symbol goes to every partition, with no key.
        queues = [
            [routed[number] for number in ([partition_of(key, count)] if key else range(count))]
            for key in keys
        ]
        for group, value in messages:
            for queue in queues[group]:
                queue.append((keys[group] or None, value))
        return routed


def _frames(batch: TickBatch, groups: NDArray[np.intp], size: int, limit: int) -> Iterator[tuple[int, bytes]]:
    """The frames of each group, interleaved by their first ticks. None spans a clock row for every symbol."""

    def fitting(rows: NDArray[np.intp]) -> list[bytes]:
        frame = encode_frame(batch.take(rows))
        if len(frame) < limit - 256 or len(rows) == 1:
            return [frame]
        return fitting(rows[: len(rows) // 2]) + fitting(rows[len(rows) // 2 :])

    stretches = np.cumsum(np.diff(are_for_every_symbol(batch), prepend=False))
    numbers = stretches * (groups.max() + 1) + groups
    order = np.argsort(numbers, kind="stable")
    by_group = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    pieces = [rows[start : start + size] for rows in by_group for start in range(0, len(rows), size)]
    for rows in sorted(pieces, key=lambda rows: rows[0]):
        for frame in fitting(rows):
            yield groups[rows[0]], frame
