"""Sends ticks to a topic exactly once, from any source: across failovers, restarts and repeated input.

Each call is one transaction. After any failure a new producer settles that transaction, and what has come
into the topic since the last known commit shows whether it went through.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sized
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic

import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition, errors
from numpy.typing import NDArray

from firsttouch.connectors.kafka.apps.topics import batch_limits, check_name, create_topic, partition_counts
from firsttouch.connectors.kafka.client import tasks
from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS, Cluster
from firsttouch.connectors.kafka.client.reading import written_ends
from firsttouch.connectors.kafka.client.sending import MAX_BATCH_BYTES, send
from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError, describe, raise_if_denied
from firsttouch.connectors.kafka.publishing.other_producers import OtherProducers
from firsttouch.connectors.kafka.publishing.retention import DeletedTicks
from firsttouch.connectors.kafka.publishing.routing import Router, TickFormat
from firsttouch.connectors.kafka.publishing.topic_ticks import Mask, TopicTicks
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import ROW_KINDS, TickBatch

log = logging.getLogger("firsttouch")

_GIVE_UP_SECONDS = 300
# A sender that is killed holds up the topic's readers for this long, unless it is started again.
_TRANSACTION_TIMEOUT_MS = 30_000
_LONGEST_PAUSE = 5.0
_SETTLE_SECONDS = 5
_MANY_OFFSETS = 1_000_000

_Job = Callable[[AIOKafkaProducer], Awaitable[None]]


@dataclass(frozen=True)
class SendOptions:
    """Where ticks go, and in what form. `partitions` and `replicas` are for a topic that is not there yet."""

    topic: str
    partitions: int | None = None
    replicas: int | None = None
    tick_format: TickFormat = "frames"
    frame_ticks: int = 1000
    again: bool = False
    """Send rows even if the topic held them at the start."""


@dataclass
class SendCounts:
    """What a sender has done. It is kept up to date, so it also tells how far a failed one came."""

    partitions: int = 0
    partitions_used: set[int] = field(default_factory=set)
    messages: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    """Those that were committed, by the name of their kind."""
    already_there: int = 0
    taken_as_deleted: Counter[str] = field(default_factory=Counter)
    """By symbol, the rows that were not sent because they are older than what retention has kept."""


class TickSender:
    """Sends batches in order, without the rows that the topic already holds. `open_sender` makes one."""

    def __init__(self, cluster: Cluster, router: Router, options: SendOptions, counts: SendCounts) -> None:
        self._cluster = cluster
        self._router = router
        self._topic = options.topic
        self._counts = counts
        self._there = TopicTicks(cluster, options.topic, router)
        self._deleted = DeletedTicks(router.partition_of)
        self._others = OtherProducers(cluster, options.topic)
        self._again = options.again
        self._next_offsets = None if options.again else dict.fromkeys(range(router.partitions), 0)
        """For each partition, the offset after all that has been compared or that we have committed."""
        self._last_commit: dict[int, int] = {}
        """Where the rows of the last commit that was asked for end."""
        self._marked: set[int] = set()
        """The partitions in which our own commit marker lies past the next offset."""
        self._jobs = asyncio.Queue[tuple[_Job, asyncio.Future[None]]]()
        self._serving: asyncio.Task[None] | None = None
        self._has_begun = False
        self.opening_rows = 0
        """So many first rows must go in one `send`, or a later run could not tell whether they went."""

    async def unsent(self, batch: TickBatch) -> NDArray[np.intp]:
        """The rows that `send` would send, for a caller that paces them. Give `send` only those."""
        is_new = np.ones(len(batch), np.bool_)

        async def compare(_: AIOKafkaProducer) -> None:
            await self._compare(batch, is_new)

        await self._run(compare)
        return np.flatnonzero(is_new)

    async def send(self, batch: TickBatch) -> None:
        """Returns once every row is committed. A failure leaves all of them in the topic, or none."""
        is_new = np.ones(len(batch), np.bool_)

        async def commit(producer: AIOKafkaProducer) -> None:
            await self._compare(batch, is_new)
            if is_new.any():
                await self._commit(producer, batch if is_new.all() else batch.take(np.flatnonzero(is_new)))

        await self._run(commit)

    async def _compare(self, batch: TickBatch, is_new: Mask) -> None:
        counts, before = self._counts, int(is_new.sum())
        is_first = len(batch) > 0 and not self._has_begun
        try:
            await self._there.match(batch, is_new)
            if is_first:
                await self._keep_rows_at_the_seam(batch, is_new)
                self._has_begun = True
        finally:
            counts.already_there += before - int(is_new.sum())
        are_old = self._deleted.among(batch, is_new)
        if is_first and (symbol := self._deleted.symbol_in_doubt(batch)):
            raise LiveError(
                f"retention has deleted messages of {self._topic} and kept none of {symbol}, so there is no "
                "telling whether these ticks were sent before. If they were, a worker could count the last "
                "of them twice. If they are new to the topic or to its workers, pass --again"
            )
        codes, numbers = np.unique(batch.symbol_codes()[are_old], return_counts=True)
        counts.taken_as_deleted.update(
            {batch.symbols[c]: int(n) for c, n in zip(codes, numbers, strict=True)}
        )
        is_new &= ~are_old

    async def _keep_rows_at_the_seam(self, batch: TickBatch, is_new: Mask) -> None:
        """Where one file ends and the next begins within a timestamp, an equal trade is another trade.

        That is taken to be so if the input lacks some of the topic's rows of its first timestamp, and
        goes on with a new row. An input that overlaps the topic would repeat them all.
        """
        count = int((batch.ts != batch.ts[0]).argmax())
        opening = batch.take(np.arange(count))
        if count and is_new[count] and not is_new[:count].all() and await self._there.has_unmatched(opening):
            log.info(
                "the input begins within a timestamp that %s has, so %d rows that equal the topic's are "
                "taken for other trades",
                self._topic,
                count - is_new[:count].sum(),
            )
            await self._there.use_up(opening)
            is_new[:count], self.opening_rows = True, count + 1

    async def _commit(self, producer: AIOKafkaProducer, batch: TickBatch) -> None:
        routed, limit = self._router.messages(batch), self._router.limit
        if self._router.tick_format == "avro":
            registry = self._cluster.registry
            assert registry is not None
            routed = {number: await registry.write_ticks(self._topic, one) for number, one in routed.items()}
        await producer.begin_transaction()
        try:
            written = await asyncio.gather(
                *(send(producer, self._topic, number, values, limit) for number, values in routed.items())
            )
            ends = {number: offsets.stop for number, offsets in zip(routed, written, strict=True)}
            await self._others.check(producer, batch, self._shared_offsets(routed, ends))
        except asyncio.CancelledError:
            await tasks.close(producer.abort_transaction)
            raise
        self._last_commit = ends
        async with asyncio.timeout(DEADLINE_SECONDS):
            await producer.commit_transaction()
        assert self._next_offsets is not None
        self._next_offsets |= self._last_commit
        self._marked.update(routed)
        self._counts.partitions_used.update(routed)
        self._counts.messages += sum(map(len, routed.values()))
        for kind, count in zip(ROW_KINDS, np.bincount(batch.column("kind")).tolist(), strict=False):
            self._counts.rows[kind.name] += count

    def _shared_offsets(self, routed: Mapping[int, Sized], ends: Mapping[int, int]) -> dict[int, range]:
        """The offsets up to `ends`, in the partitions that have gained more than our own messages."""
        assert self._next_offsets is not None
        gained = {number: range(self._next_offsets[number], end) for number, end in ends.items()}
        return {
            number: offsets
            for number, offsets in gained.items()
            if len(offsets) > len(routed[number]) + (number in self._marked)
        }

    async def settle(self) -> None:
        """Waits until readers can see the last commit, which is a moment after Kafka has confirmed it."""

        async def wait_for_marks(_: AIOKafkaProducer) -> None:
            wanted = {TopicPartition(self._topic, number): end for number, end in self._last_commit.items()}
            with suppress(*TRANSIENT):
                async with asyncio.timeout(_SETTLE_SECONDS):
                    while wanted:
                        ends = await written_ends(self._cluster, wanted)
                        wanted = {where: end for where, end in wanted.items() if ends[where] <= end}

        await self._run(wait_for_marks)

    def start(self, name: str) -> asyncio.Task[None]:
        """The clients live in a task of their own, so that dropping them ends none of the caller's tasks."""
        self._serving = asyncio.create_task(self._serve(f"{self._topic}.{name}"))
        return self._serving

    async def _run(self, job: _Job) -> None:
        assert self._serving is not None
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._jobs.put_nowait((job, done))
        await asyncio.wait([done, self._serving], return_when=asyncio.FIRST_COMPLETED)
        (done if done.done() else self._serving).result()

    async def _serve(self, transactional_id: str) -> None:
        current, failing_since = None, None
        while True:
            try:
                async with (
                    self._cluster.attempt(),
                    self._cluster.producer(
                        transactional_id=transactional_id,
                        transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
                        max_batch_size=MAX_BATCH_BYTES,
                    ) as producer,
                ):
                    await self._catch_up()
                    while True:
                        if current is None:
                            failing_since = None
                            current = await self._jobs.get()
                        job, done = current
                        await job(producer)
                        done.set_result(None)
                        current = None
            except TRANSIENT as error:
                raise_if_denied(error)
                failing_since = failing_since or monotonic()
                failing = monotonic() - failing_since
                if failing > _GIVE_UP_SECONDS or isinstance(error, errors.MessageSizeTooLargeError):
                    raise
                log.warning("%s; going on from what is in %s", describe(error), self._topic)
                await asyncio.sleep(min(0.2 + failing / 4, _LONGEST_PAUSE))

    async def _catch_up(self) -> None:
        """Call it with a new producer. By then, no earlier one of the same name can add a row."""
        partitions = [TopicPartition(self._topic, number) for number in range(self._router.partitions)]
        ends = {
            where.partition: end for where, end in (await written_ends(self._cluster, partitions)).items()
        }
        # A broker that has just woken from a hang may give an old end.
        ends |= {number: max(ends[number], end) for number, end in self._last_commit.items()}
        if self._next_offsets is None:
            self._next_offsets = ends
        if (count := sum(ends.values()) - sum(self._next_offsets.values())) > _MANY_OFFSETS:
            log.info("reading up to %s messages of %s, to send no tick twice", f"{count:,}", self._topic)
        self._marked.clear()
        # What retention deletes while we run is no sign that the rows still to come were sent.
        deleted = None if self._again or self._has_begun else self._deleted
        await self._there.read(self._next_offsets, ends, deleted)
        if self._there.has_unread_avro:
            log.warning("%s seems to hold Avro, which is compared only with --schema-registry", self._topic)


@asynccontextmanager
async def open_sender(
    cluster: Cluster, config: Config, options: SendOptions, counts: SendCounts, name: str
) -> AsyncIterator[TickSender]:
    """Creates the topic if need be.

    `name` stands for the source, in the transactional id. A sender fences an earlier one of the same name,
    so give the same name for the same ticks, and another for a source that may run at the same time.
    """
    topic = check_name("--topic", options.topic)
    if options.tick_format == "avro" and not cluster.registry:
        raise LiveError("--format avro needs --schema-registry")

    async def find_or_create() -> tuple[int, int]:
        async with cluster.admin() as admin:
            partitions = (await partition_counts(admin)).get(topic) or await create_topic(
                admin, topic, options.partitions or 1, options.replicas
            )
            return partitions, (await batch_limits(admin, [topic]))[topic]

    counts.partitions, limit = await cluster.retrying(find_or_create)
    if options.partitions not in (None, counts.partitions):
        raise LiveError(
            f"topic {topic} has {counts.partitions} partitions, not {options.partitions}. Changing that "
            "would move symbols, so leave out --partitions or choose a new --topic"
        )
    router = Router(config, counts.partitions, limit, options.tick_format, options.frame_ticks)
    sender = TickSender(cluster, router, options, counts)
    serving = sender.start(name)
    try:
        yield sender
        await sender.settle()
    finally:
        # One cancellation lets it abort its transaction and close.
        serving.cancel()
        await asyncio.wait([serving], timeout=2 * tasks.CLOSE_SECONDS)
        await tasks.cancel([serving])
