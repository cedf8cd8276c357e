"""Sends ticks to a topic, keyed by group, at full speed or paced by their event time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from time import monotonic
from typing import Literal

import numpy as np
from aiokafka.partitioner import murmur2
from numpy.typing import NDArray

from firsttouch.connectors.kafka.cluster import Cluster
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.pacing import Heartbeats, scheduled
from firsttouch.connectors.kafka.sending import MAX_BATCH_BYTES, KeyAndValue, send
from firsttouch.connectors.kafka.topics import batch_limits, check_name, create_topic, partition_counts
from firsttouch.connectors.sources.batches import (
    CLOCK_CODE,
    SourceBatch,
    are_adjustments,
    are_events,
    are_for_every_symbol,
    are_priced,
    are_quotes,
)
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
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
    heartbeat: int | None = None
    """In nanoseconds of event time."""


@dataclass
class Published:
    """Counts what has been sent. It is kept up to date, so it also tells how far a failed run came."""

    partitions: int = 0
    partitions_used: set[int] = field(default_factory=set)
    ticks: int = 0
    quotes: int = 0
    """Those of the ticks that are quotes."""
    others: Counter[str] = field(default_factory=Counter)
    """Events, adjustments and clock rows, under those names."""
    messages: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    first_unread: list[Reject] = field(default_factory=list)


@lru_cache(MAX_SYMBOLS)
def partition_of(key: bytes, partitions: int) -> int:
    """As Kafka's Java producer chooses."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


async def publish(
    cluster: Cluster, batches: Iterable[SourceBatch], config: Config, options: PublishOptions, done: Published
) -> None:
    topic = check_name("--topic", options.topic)
    await cluster.check()
    # Before the topic is created, so that an unreadable file leaves nothing behind.
    lateness = parse_duration(config.ticks.max_lateness)
    heartbeats = None if options.heartbeat is None else Heartbeats(options.heartbeat, lateness)
    remaining = iter(batches)
    first = list(islice(remaining, 1))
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
    schedule = scheduled(
        chain(first, remaining),
        speed=options.speed,
        longest_pause=options.longest_pause,
        heartbeats=heartbeats,
    )
    async with cluster.producer(max_batch_size=MAX_BATCH_BYTES) as producer:
        for batch, due in schedule:
            done.skipped.update(batch.skipped)
            done.unread.update(reject.reason for reject in batch.unread)
            done.first_unread += batch.unread[: _UNREAD_SHOWN - len(done.first_unread)]
            start = 0
            while start < len(batch):
                if (wait := due[start] - monotonic()) > 0:
                    await asyncio.sleep(max(wait, _SHORTEST_PAUSE))
                stop = min(int(due.searchsorted(monotonic(), "right")), start + _SLICE_TICKS)
                part = batch.take(np.arange(start, stop))
                routed = _route(part, config, options, done.partitions, limit)
                await asyncio.gather(*(send(producer, topic, n, sent, limit) for n, sent in routed.items()))
                done.partitions_used.update(routed)
                done.ticks += int((are_priced(part) | are_quotes(part)).sum())
                done.others["events"] += int(are_events(part).sum())
                done.others["adjustments"] += int(are_adjustments(part).sum())
                done.others["clock rows"] += int((part.column("kind") == CLOCK_CODE).sum())
                done.quotes += int(are_quotes(part).sum())
                done.messages += sum(map(len, routed.values()))
                start = stop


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
    # A clock row for every symbol goes to every partition, with no key.
    queues = [
        [routed[number] for number in ([partition_of(key, partitions)] if key else range(partitions))]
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
