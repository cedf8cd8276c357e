"""Sends ticks to a topic, keyed by group, at full speed or paced by their event time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic
from typing import Literal

import numpy as np
from aiokafka.partitioner import murmur2
from numpy.typing import NDArray

from firsttouch.connectors.kafka.cluster import Cluster
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.sending import MAX_BATCH_BYTES, KeyAndValue, send
from firsttouch.connectors.kafka.topics import batch_limits, check_name, create_topic, partition_counts
from firsttouch.connectors.sources.batches import are_quotes
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.ticks import MAX_SYMBOLS, Reject, TickBatch

TickFormat = Literal["frames", "msgpack", "json"]

_SLICE_TICKS = 200_000
_SHORTEST_PAUSE = 0.005
_UNREAD_SHOWN = 5


@dataclass(frozen=True)
class PublishOptions:
    """The flags of `firsttouch publish`. `speed` is seconds of event time a second; None has no pauses."""

    topic: str
    partitions: int | None = None
    replicas: int | None = None
    tick_format: TickFormat = "frames"
    frame_ticks: int = 1000
    speed: float | None = None
    longest_pause: float = 5.0


@dataclass
class Published:
    """Counts what has been sent. It is kept up to date, so it also tells how far a failed run came."""

    partitions: int = 0
    partitions_used: set[int] = field(default_factory=set)
    ticks: int = 0
    quotes: int = 0
    """Those of the ticks that are quotes."""
    messages: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    first_unread: list[Reject] = field(default_factory=list)


@lru_cache(MAX_SYMBOLS)
def partition_of(key: bytes, partitions: int) -> int:
    """As Kafka's Java producer chooses."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


async def publish(
    cluster: Cluster, batches: Iterable[TickBatch], config: Config, options: PublishOptions, done: Published
) -> None:
    topic = check_name("--topic", options.topic)
    await cluster.check()
    # Before the topic is created, so that an unreadable file leaves nothing behind.
    remaining = iter(batches)
    batch = next(remaining, None)
    async with cluster.admin() as admin:
        done.partitions = (await partition_counts(admin)).get(topic) or await create_topic(
            admin, topic, options.partitions or 1, options.replicas
        )
        limit = (await batch_limits(admin, [topic]))[topic]
    if options.partitions not in (None, done.partitions):
        raise LiveError(
            f"topic {topic} has {done.partitions} partitions, not {options.partitions}. Changing that would "
            "move symbols, so leave out --partitions or choose a new --topic"
        )
    schedule = _SendSchedule(options)
    async with cluster.producer(max_batch_size=MAX_BATCH_BYTES) as producer:
        while batch is not None:
            done.skipped.update(batch.skipped)
            done.unread.update(reject.reason for reject in batch.unread)
            done.first_unread += batch.unread[: _UNREAD_SHOWN - len(done.first_unread)]
            due, start = schedule.due(batch.ts), 0
            while start < len(batch):
                if (wait := due[start] - monotonic()) > 0:
                    await asyncio.sleep(max(wait, _SHORTEST_PAUSE))
                stop = min(int(due.searchsorted(monotonic(), "right")), start + _SLICE_TICKS)
                part = batch.take(np.arange(start, stop))
                routed = _route(part, config, options, done.partitions, limit)
                await asyncio.gather(*(send(producer, topic, n, sent, limit) for n, sent in routed.items()))
                done.partitions_used.update(routed)
                done.ticks += len(part)
                done.quotes += int(are_quotes(part).sum())
                done.messages += sum(map(len, routed.values()))
                start = stop
            batch = next(remaining, None)


class _SendSchedule:
    """Says when each tick is due. Gaps are capped, so that a night or a corrupt time stalls nothing."""

    def __init__(self, options: PublishOptions) -> None:
        self._options = options
        self._last: tuple[float, float] | None = None

    def due(self, ts: NDArray[np.int64]) -> NDArray[np.float64]:
        if self._options.speed is None or not len(ts):
            return np.zeros(len(ts))
        seconds = ts / SECOND
        last_seconds, last_due = self._last or (seconds[0], monotonic())
        gaps = np.diff(seconds, prepend=last_seconds) / self._options.speed
        due: NDArray[np.float64] = last_due + np.cumsum(gaps.clip(0, self._options.longest_pause))
        self._last = seconds[-1], due[-1]
        return due


def _route(
    batch: TickBatch, config: Config, options: PublishOptions, partitions: int, limit: int
) -> dict[int, list[KeyAndValue]]:
    used, codes = np.unique(batch.symbol_codes(), return_inverse=True)
    numbers: dict[bytes, int] = {}
    groups = [
        numbers.setdefault(config.group_of(batch.symbols[code]).encode(), len(numbers)) for code in used
    ]
    keys, row_groups = list(numbers), np.array(groups, np.intp)[codes]
    messages: Iterable[tuple[int, bytes]]
    if options.tick_format == "frames":
        messages = _frames(batch, row_groups, options.frame_ticks, limit)
    else:
        messages = zip(row_groups.tolist(), encode_ticks(batch, options.tick_format), strict=True)
    routed = defaultdict[int, list[KeyAndValue]](list)
    queues = [routed[partition_of(key, partitions)] for key in keys]
    for group, value in messages:
        queues[group].append((keys[group], value))
    return routed


def _frames(batch: TickBatch, groups: NDArray[np.intp], size: int, limit: int) -> Iterator[tuple[int, bytes]]:
    """The frames of each group, interleaved by their first ticks."""

    def fitting(rows: NDArray[np.intp]) -> list[bytes]:
        frame = encode_frame(batch.take(rows))
        if len(frame) < limit - 256 or len(rows) == 1:
            return [frame]
        return fitting(rows[: len(rows) // 2]) + fitting(rows[len(rows) // 2 :])

    by_group = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    pieces = [rows[start : start + size] for rows in by_group for start in range(0, len(rows), size)]
    for rows in sorted(pieces, key=lambda rows: rows[0]):
        for frame in fitting(rows):
            yield groups[rows[0]], frame
