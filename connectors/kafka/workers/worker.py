"""A worker: a member of the app's group, with a task for each partition that it is given."""

import asyncio
import gc
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from time import monotonic
from typing import Any

from aiokafka import TopicPartition

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.claims import ClaimWriter
from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS
from firsttouch.connectors.kafka.client.reading import written_ends
from firsttouch.connectors.kafka.client.tasks import CLOSE_SECONDS, cancel
from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError
from firsttouch.connectors.kafka.monitoring.monitor import PartitionMonitor
from firsttouch.connectors.kafka.workers.membership import Membership
from firsttouch.connectors.kafka.workers.options import WorkerOptions
from firsttouch.connectors.kafka.workers.partition import PartitionOwner
from firsttouch.connectors.sources.messages import compile_readers
from firsttouch.engine.tables import STREAMED_TABLES

log = logging.getLogger("firsttouch")

_REPORT_INTERVAL = 30.0
_UNHEALTHY_AFTER = 10.0
# A rebalance may rightly wait this long for a worker that hangs.
_LONGEST_WAIT = 45.0


class Worker:
    """The process that `firsttouch run` starts. It runs the partitions that the group assigns to it."""

    def __init__(self, app: LiveApp, options: WorkerOptions) -> None:
        self.monitors: list[PartitionMonitor] = []
        self.registry = app.cluster.registry
        if self.registry:
            self.registry.waits_without_limit = True
        self._app = app
        self._options = options
        self._membership = Membership(app, options.session_timeout, self._wait_for_checkpoints, self._assign)
        self._claims = ClaimWriter(app.cluster, app.meta_topic)
        self._owners: dict[PartitionOwner, asyncio.Task[None]] = {}
        self._released: set[asyncio.Task[None]] = set()
        self._stop = asyncio.Event()
        self._context = copy_context()
        self._reported_at = self._awake_at = monotonic()
        self._reported_ticks: dict[PartitionMonitor, int] = {}

    def problem(self, patience: float = _UNHEALTHY_AFTER) -> str | None:
        """Why the worker is not healthy. Any thread may ask."""
        now, unsettled = monotonic(), self._membership.unsettled_since
        for monitor in self.monitors:
            if (since := monitor.failing_since) and now - since > patience:
                cause = monitor.last_failure
                return f"partition {monitor.partition} has failed for {now - since:.0f} s: {cause}"
        if unsettled and now - unsettled > max(patience, _LONGEST_WAIT):
            return f"the consumer group has not settled for {now - unsettled:.0f} s"
        if now - self._awake_at > max(patience, _LONGEST_WAIT):
            return f"the worker has been stuck for {now - self._awake_at:.0f} s"
        return None

    async def run(self) -> None:
        """Until SIGTERM or SIGINT, the end that `until_end` asks for, or a refusal."""
        compile_readers()
        with _less_garbage_collection():
            await self._run()

    async def _run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        watched: list[asyncio.Task[Any]] = [asyncio.create_task(self._stop.wait())]
        if self._options.until_end:
            watched.append(asyncio.create_task(self._wait_for_ends(await self._input_ends())))
        watched += map(
            asyncio.create_task,
            (self._claims.serve(), self._membership.keep(), self._app.meta_topic.follow()),
        )
        try:
            while not any(task.done() for task in [*watched, *self._owners.values()]):
                await asyncio.wait(watched, timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
                self._supervise()
            for task in [*watched, *self._owners.values()]:
                if task.done():
                    task.result()
        finally:
            self._membership.start_leaving()
            await self._wait_for_checkpoints()
            for owner in self._owners:
                if not (owner.checkpointed.is_set() and owner.monitor.streaming):
                    log.info("partition %d: stopping without a last commit; nothing is lost", owner.partition)
            # The partitions close first, then the group is left.
            await _cancel_gently({*self._owners.values(), *self._released})
            await _cancel_gently(set(watched))
            self._report("stopped")

    def _on_signal(self) -> None:
        log.info("committing and leaving; another signal stops at once")
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        self._stop.set()

    def _supervise(self) -> None:
        self._awake_at = monotonic()
        if self._options.give_up_after and (problem := self.problem(self._options.give_up_after)):
            raise LiveError(
                f"giving up: {problem}. Nothing is lost; start the worker again once that is mended"
            )
        if monotonic() - self._reported_at > _REPORT_INTERVAL:
            self._report("running" if all(monitor.streaming for monitor in self.monitors) else "recovering")

    def _assign(self, partitions: set[int]) -> None:
        # If the topic has gained partitions, Membership is about to raise. Until then, ignore the new ones.
        partitions = {number for number in partitions if number < self._app.stored.partitions}
        if partitions != {owner.partition for owner in self._owners} or not partitions:
            log.info(
                "partitions of this worker: %s", ", ".join(map(str, sorted(partitions))) or "none, on standby"
            )
        for owner in [owner for owner in self._owners if owner.partition not in partitions]:
            task = self._owners.pop(owner)
            task.cancel()
            self._released.add(task)
            task.add_done_callback(self._released.discard)
        for partition in partitions - {owner.partition for owner in self._owners}:
            owner = PartitionOwner(self._app, partition, self._membership, self._claims, self._options)
            # Not in the membership's scope, which ends whenever the group is lost.
            self._owners[owner] = asyncio.create_task(owner.run(), context=self._context.copy())
        self.monitors = [owner.monitor for owner in self._owners]
        for monitor in self.monitors:
            monitor.partitions_here = len(self.monitors)

    async def _wait_for_checkpoints(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DEADLINE_SECONDS / 2):
                for owner in list(self._owners):
                    await owner.checkpointed.wait()

    async def _input_ends(self) -> dict[TopicPartition, int]:
        stored = self._app.stored
        partitions = [TopicPartition(stored.topic, number) for number in range(stored.partitions)]
        return await self._app.cluster.retrying(lambda: written_ends(self._app.cluster, partitions))

    async def _wait_for_ends(self, ends: dict[TopicPartition, int]) -> None:
        """Waits until all partitions are committed up to `ends`.

        That includes other workers' partitions, since this worker takes them over if one dies.
        """
        while True:
            await asyncio.sleep(0.1)
            own = {monitor.partition: monitor for monitor in self.monitors}
            if not self._membership.settled.is_set() or any(
                not own[where.partition].streaming or (own[where.partition].offset or 0) < end
                for where, end in ends.items()
                if where.partition in own
            ):
                continue
            others = [where for where in ends if where.partition not in own]
            with suppress(*TRANSIENT):
                offsets = await self._group_offsets(others) if others else {}
                if all(offsets.get(where, -1) >= ends[where] for where in others):
                    log.info("all that was in %s at the start is committed", self._app.stored.topic)
                    return
            await asyncio.sleep(0.3)

    async def _group_offsets(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        cluster = self._app.cluster
        async with cluster.attempt(), cluster.admin() as admin, asyncio.timeout(DEADLINE_SECONDS):
            found = await admin.list_consumer_group_offsets(self._app.topics.app, partitions=partitions)
        return {where: committed.offset for where, committed in found.items()}

    def _report(self, state: str) -> None:
        seconds, self._reported_at = monotonic() - self._reported_at, monotonic()
        ticks = sum(monitor.ticks_read - self._reported_ticks.get(monitor, 0) for monitor in self.monitors)
        self._reported_ticks = {monitor: monitor.ticks_read for monitor in self.monitors}
        totals = ", ".join(
            f"{sum(monitor.rows.get(name, 0) for monitor in self.monitors):,} {name}"
            for name in STREAMED_TABLES
        )
        lag = sum(monitor.lag or 0 for monitor in self.monitors)
        log.info(
            "%s: %s ticks in the last %.0f s, lag %s; these partitions have given %s",
            state,
            f"{ticks:,}",
            seconds,
            f"{lag:,}",
            totals,
        )


async def _cancel_gently(tasks: set[asyncio.Task[Any]]) -> None:
    """One cancellation lets clients close in order. More follow only if that takes too long."""
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=2 * CLOSE_SECONDS)
        await cancel(tasks)


@contextmanager
def _less_garbage_collection() -> Iterator[None]:
    """A poll makes thousands of short-lived records. At Python's default thresholds they trigger collections
    that trace every imported object, which takes longer than all the other work.
    """
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
