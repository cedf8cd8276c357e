"""A cluster to connect to: it makes clients, and runs work that must outlive a broker's failure."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, TypeVar

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from firsttouch.connectors.kafka.client.brokers import Brokers
from firsttouch.connectors.kafka.client.security import Security, SecurityFlags
from firsttouch.connectors.kafka.client.tasks import close, task_scope
from firsttouch.connectors.kafka.errors import (
    TRANSIENT,
    LiveError,
    NotAvailable,
    Refused,
    Unreachable,
    describe,
    is_retriable,
)

if TYPE_CHECKING:
    from firsttouch.connectors.kafka.registry.schema_registry import SchemaRegistry

T = TypeVar("T")

log = logging.getLogger("firsttouch")

DEADLINE_SECONDS = 20
"""The time allowed for any one call to the broker.

It is below the request timeout, so that aiokafka never resends a commit that may still arrive. This version
of the protocol could apply the late copy to the next transaction.
"""

_REQUEST_TIMEOUT_MS = 30_000
_RETRY_SECONDS = 60
_CATCH_UP_SECONDS = 3
_ADDRESS = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", re.ASCII)


class AdminClient(AIOKafkaAdminClient):  # type: ignore[misc]
    """aiokafka's admin client, which can also send a request that it has no method for."""

    async def send(self, request: Any) -> Any:
        return await self._send_request(request)

    async def stop(self) -> None:
        await self.close()


class _RequestClient(AIOKafkaClient):  # type: ignore[misc]
    """aiokafka's client for single requests, which starts and stops as its others do."""

    async def start(self) -> None:
        await self.bootstrap()

    async def stop(self) -> None:
        await self.close()


class Cluster:
    """The brokers' addresses and the security settings. It makes Kafka clients that use them."""

    def __init__(self, brokers: str, security: Security | None = None) -> None:
        self.brokers = brokers
        self.registry: SchemaRegistry | None = None
        self._security = security or Security()
        self._brokers = Brokers(brokers, self._security)

    @classmethod
    def of(cls, brokers: str, **flags: Any) -> Self:
        """Checks the command line's flags, without connecting to anything."""
        addresses = [address.strip() for address in brokers.split(",")]
        if not all((match := _ADDRESS.fullmatch(a)) and 0 < int(match[1]) < 2**16 for a in addresses):
            # Not echoed: a URL may hold a password.
            raise LiveError("--brokers: expected HOST:PORT, or several with commas, and no scheme or login")
        return cls(",".join(addresses), Security.of(SecurityFlags(**flags)))

    def admin(self) -> AbstractAsyncContextManager[AdminClient]:
        return self._client(AdminClient, {})

    def requests(self) -> AbstractAsyncContextManager[AIOKafkaClient]:
        return self._client(_RequestClient, {})

    def producer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaProducer]:
        return self._client(AIOKafkaProducer, {"enable_idempotence": True} | options)

    def consumer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
        safe = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "none"}
        return self._client(AIOKafkaConsumer, safe | options)

    @asynccontextmanager
    async def _client(self, kind: Any, options: dict[str, Any]) -> AsyncIterator[Any]:
        common = {
            # aiokafka would try a list one by one, and wait for a broker that hangs until our deadline.
            "bootstrap_servers": str(await self._brokers.find_answering()),
            "client_id": "firsttouch",
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            # A transaction that follows another closely is told to retry, and waits this long.
            "retry_backoff_ms": 20,
        }
        client = kind(**common | self._security.options | options)
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                await client.start()
            yield client
        finally:
            await close(client.stop)

    async def check(self) -> None:
        """Raises with the cause if no broker lets us in. Waits if one has only just failed."""
        try:
            await self._brokers.wait_until_all_answer()
        except Unreachable as error:
            raise (LiveError if isinstance(error, Refused) else NotAvailable)(describe(error)) from None

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """A task scope for clients. It ends with a transient error soon after any broker hangs."""
        async with task_scope(), self._brokers.interrupted_by_a_hang():
            yield

    async def retrying(self, work: Callable[[], Awaitable[T]]) -> T:
        """Checks the cluster and runs `work`, again and with new clients after each failure of a broker."""
        failing_since = None
        while True:
            await self.check()
            began = monotonic()
            try:
                async with self.attempt():
                    return await work()
            except TRANSIENT as error:
                if failing_since is None or monotonic() - began > _RETRY_SECONDS:
                    failing_since = monotonic()
                if not is_retriable(error) or monotonic() - failing_since > _RETRY_SECONDS:
                    raise
                log.warning("%s; trying again", describe(error))
            await asyncio.sleep(0.5)

    async def confirmed(self, find_fault: Callable[[], Awaitable[T]]) -> T:
        """What `find_fault` gives. If it finds anything, it is asked again a little later.

        A broker that is behind the others, as after a hang, may lack a new topic or give an old end offset.
        """
        if (fault := await find_fault()) and len(self._brokers.alive) > 1:
            await asyncio.sleep(_CATCH_UP_SECONDS)
            return await find_fault()
        return fault
