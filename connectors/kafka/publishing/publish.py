"""Sends the ticks of files to a topic, at full speed or paced by their event time."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from time import monotonic

from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.publishing.pacing import Heartbeats, scheduled
from firsttouch.connectors.kafka.publishing.tick_sender import SendCounts, SendOptions, open_sender
from firsttouch.connectors.kafka.publishing.topic_ticks import RowKeys
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.ticks import Reject

_SLICE_TICKS = 200_000
_SHORTEST_PAUSE = 0.005
_UNREAD_SHOWN = 5


@dataclass(frozen=True)
class PublishOptions(SendOptions):
    """The flags of `firsttouch publish`. `speed` is seconds of event time a second; None has no pauses."""

    speed: float | None = None
    longest_pause: float = 5.0
    heartbeat: int | None = None
    """In nanoseconds of event time."""


@dataclass
class Published(SendCounts):
    """What has been sent, and what the files' reader left out."""

    skipped: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    first_unread: list[Reject] = field(default_factory=list)


async def publish(
    cluster: Cluster, batches: Iterable[SourceBatch], config: Config, options: PublishOptions, done: Published
) -> None:
    # Read before the topic is created, so that an unreadable file leaves nothing behind.
    remaining, first, name = iter(batches), [], "publish"
    for batch in remaining:
        first.append(batch)
        if len(batch):
            # The first row stands for the input, since it stays the same when a file is moved or grows.
            name += f".{RowKeys.of(batch.part(0, 1)).hashes[0]:016x}"
            break
    lateness = parse_duration(config.ticks.max_lateness)
    schedule = scheduled(
        chain(first, remaining),
        speed=options.speed,
        longest_pause=options.longest_pause,
        heartbeats=None if options.heartbeat is None else Heartbeats(options.heartbeat, lateness),
    )
    async with open_sender(cluster, config, options, done, name) as sender:
        delay = None
        for batch, all_due in schedule:
            done.skipped.update(batch.skipped)
            done.unread.update(reject.reason for reject in batch.unread)
            done.first_unread += batch.unread[: _UNREAD_SHOWN - len(done.first_unread)]
            if not len(rows := await sender.unsent(batch)):
                continue
            if delay is None:
                # The pace counts from the first row that is sent, not from those that were there.
                delay = monotonic() - all_due[rows[max(sender.opening_rows - 1, 0)]]
            due, start = all_due[rows] + delay, 0
            while start < len(rows):
                if (wait := due[start] - monotonic()) > 0:
                    await asyncio.sleep(max(wait, _SHORTEST_PAUSE))
                stop = min(int(due.searchsorted(monotonic(), "right")), start + _SLICE_TICKS)
                await sender.send(batch.take(rows[start:stop]))
                start = stop
