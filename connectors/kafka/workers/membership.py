"""The consumer group. It only hands out partitions: each is then read by a consumer of its own."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterable
from time import monotonic

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS
from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError, describe, raise_if_denied

log = logging.getLogger("firsttouch")


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Keeps a worker in the app's consumer group, and tells it of each rebalance."""

    def __init__(
        self,
        app: LiveApp,
        session_seconds: float,
        before_rebalance: Callable[[], Awaitable[None]],
        after_rebalance: Callable[[set[int]], None],
    ) -> None:
        self.settled = asyncio.Event()
        """Set while this worker knows its partitions and may work on them."""
        self.unsettled_since: float | None = monotonic()
        self._app = app
        self._session_ms = int(session_seconds * 1000)
        self._before_rebalance = before_rebalance
        self._after_rebalance = after_rebalance
        self._client_id = ""
        self._leaving = False

    async def keep(self) -> None:
        """Stays in the group until cancelled."""
        while True:
            try:
                async with self._app.cluster.attempt():
                    await self._join_and_poll()
            except TRANSIENT as error:
                raise_if_denied(error)
                if "InvalidSessionTimeout" in describe(error):
                    raise LiveError(
                        "the broker refuses this --session-timeout; see its group.min.session.timeout.ms"
                    ) from None
                log.warning("lost the consumer group (%s); joining again", describe(error))
                self._unsettle()
                await asyncio.sleep(1)

    async def _join_and_poll(self) -> None:
        topic = self._app.stored.topic
        self._client_id = f"firsttouch-{uuid.uuid4().hex[:12]}"
        async with self._app.cluster.consumer(
            group_id=self._app.topics.app,
            client_id=self._client_id,
            auto_offset_reset="earliest",
            session_timeout_ms=self._session_ms,
            heartbeat_interval_ms=min(500, self._session_ms // 4),
            rebalance_timeout_ms=DEADLINE_SECONDS * 1000 + 5000,
            metadata_max_age_ms=5000,
            retry_backoff_ms=100,
        ) as self._consumer:
            self._consumer.subscribe([topic], listener=self)
            while True:
                await self._consumer.getmany(timeout_ms=500)
                if partitions := self._consumer.partitions_for_topic(topic):
                    self._app.check_partitions(len(partitions))

    def start_leaving(self) -> None:
        self._leaving = True
        self._unsettle()

    async def confirm(self, admin: AIOKafkaAdminClient) -> None:
        """Waits until the broker agrees that this worker is a member.

        A worker that was frozen may have lost its partitions without knowing. Taking one over would corrupt
        nothing, but it would interrupt the new owner.
        """
        while True:
            await self.settled.wait()
            async with asyncio.timeout(DEADLINE_SECONDS):
                (response,) = await admin.describe_consumer_groups([self._app.topics.app])
            (group,) = response.to_object()["groups"]
            clients = [member["client_id"] for member in group["members"]]
            if group["state"] == "Stable" and self._client_id in clients and self.settled.is_set():
                return
            await asyncio.sleep(0.2)

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._unsettle()
        await self._before_rebalance()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # No heartbeat is sent while this runs, and aiokafka only logs what it raises.
        self._consumer.pause(*assigned)
        if not self._leaving:
            self._after_rebalance({where.partition for where in assigned})
            self.unsettled_since = None
            self.settled.set()

    def _unsettle(self) -> None:
        self.settled.clear()
        self.unsettled_since = self.unsettled_since or monotonic()
