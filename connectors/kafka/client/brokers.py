"""Finds a broker that answers, and notices when one hangs.

A broker that is killed closes its connections, and aiokafka moves on by itself. One that hangs, or whose
machine is gone, closes nothing. aiokafka then waits out its request timeout each time that it picks that
broker, and opens no other connection meanwhile.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from time import monotonic
from typing import NamedTuple

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from firsttouch.connectors.kafka.client.security import Security
from firsttouch.connectors.kafka.errors import Refused, Unreachable, describe, os_reason

log = logging.getLogger("firsttouch")

_PROBE_SECONDS = 8.0
_HEAD_START = 0.3
"""What one address gets before the next is tried as well."""
_WATCH_INTERVAL = 1.0
_PROMPT_SECONDS = 2.0
"""A healthy broker answers well within this. Where one does not, the cost is a needless reconnect."""
_FENCING_SECONDS = 20
"""By default Kafka drops a silent broker after 9 s, plus an election if that was the controller."""


class Address(NamedTuple):
    """Where a broker listens."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class NoAnswer(Unreachable):
    """A broker neither answered nor refused the connection."""


class Brokers:
    """The brokers that were listed, and those that the cluster last named as alive."""

    def __init__(self, listed: str, security: Security) -> None:
        self.alive: dict[Address, int] = {}
        """With each one's node id."""
        self._listed = [Address(host, port) for host, port, _ in collect_hosts(listed, randomize=False)]
        self._security = security
        self._last_answer = self._listed[0]
        self._watched: dict[asyncio.Timeout, str] = {}
        """Each block that is running, with the cause if it has been interrupted."""
        self._dropped: dict[Address, list[asyncio.Timeout]] = {}
        """Brokers that have just left the cluster, with the blocks whose clients may still use them."""
        self._watcher: asyncio.Task[None] | None = None
        for address in self._listed:
            security.check_host(address.host)

    async def find_answering(self) -> Address:
        """Raises with the cause if no broker lets us in. aiokafka's own start would only log it."""
        if tokens := self._security.tokens:
            await tokens.token()
        untried = list(dict.fromkeys([self._last_answer, *self._listed, *self.alive]))
        probes: dict[asyncio.Task[Unreachable | None], Address] = {}
        problems: dict[Address, Unreachable] = {}
        try:
            while untried or probes:
                if untried:
                    address = untried.pop(0)
                    probes[asyncio.create_task(self._probe(address, _PROBE_SECONDS))] = address
                done, _ = await asyncio.wait(probes, timeout=_HEAD_START, return_when=asyncio.FIRST_COMPLETED)
                for probe in done:
                    address = probes.pop(probe)
                    if (problem := probe.result()) is None:
                        self._last_answer = address
                        return address
                    problems[address] = problem
        finally:
            for probe in probes:
                probe.cancel()
        listed = [problems[address] for address in dict.fromkeys(self._listed)]
        kind = Refused if any(isinstance(problem, Refused) for problem in listed) else Unreachable
        raise kind("\n".join(map(describe, listed)))

    async def wait_until_all_answer(self) -> None:
        """Gives the cluster time to drop a broker that has only just failed, so that no client picks it."""
        deadline, said = monotonic() + _FENCING_SECONDS, False
        while True:
            answering = await self.find_answering()
            others = {address: node for address, node in self.alive.items() if address != answering}
            found = await asyncio.gather(*(self._probe(address, _PROMPT_SECONDS) for address in others))
            silent = [address for address, problem in zip(others, found, strict=True) if problem]
            if not silent:
                return
            names = ", ".join(f"broker {others[address]} at {address}" for address in silent)
            if monotonic() > deadline:
                if set(silent) >= set(self.alive):
                    raise Refused(
                        f"{answering} answers, but sends clients to {names}, which cannot be reached from "
                        "here. Check the brokers' advertised.listeners"
                    )
                log.warning("going on without an answer from %s", names)
                return
            if not said:
                log.info("no answer from %s; waiting for the cluster to notice", names)
                said = True
            await asyncio.sleep(0.5)

    @asynccontextmanager
    async def interrupted_by_a_hang(self) -> AsyncIterator[None]:
        """The block fails as soon as the cluster has dropped a broker that hangs. New clients avoid it."""
        if self._watcher is None or self._watcher.done():
            # In no block's task scope, since it serves them all.
            self._watcher = asyncio.create_task(self._watch(), context=Context())
        block = asyncio.timeout(None)
        self._watched[block] = ""
        try:
            async with block:
                yield
        except TimeoutError:
            if block.expired():
                raise NoAnswer(self._watched[block]) from None
            raise
        finally:
            del self._watched[block]
            if not self._watched:
                self._watcher.cancel()
                self._watcher = None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_INTERVAL)
            with suppress(errors.KafkaError, OSError):
                connection = await self._connect(await self.find_answering())
                try:
                    while True:
                        await self._interrupt_for_hung_brokers()
                        await asyncio.sleep(_WATCH_INTERVAL)
                        async with asyncio.timeout(_PROMPT_SECONDS):
                            await self._ask_who_is_alive(connection)
                finally:
                    connection.close()

    async def _interrupt_for_hung_brokers(self) -> None:
        while self._dropped:
            address, blocks = self._dropped.popitem()
            if isinstance(await self._probe(address, _PROMPT_SECONDS / 2), NoAnswer):
                for block in blocks:
                    if self._watched.get(block) == "":
                        self._watched[block] = f"the broker at {address} hangs, and has left the cluster"
                        block.reschedule(0)

    async def _connect(self, address: Address) -> AIOKafkaConnection:
        async with asyncio.timeout(_PROBE_SECONDS):
            return await create_conn(*address, client_id="firsttouch", **self._security.options)

    async def _ask_who_is_alive(self, connection: AIOKafkaConnection) -> None:
        metadata = await connection.send(MetadataRequest([]))
        alive = {Address(host, port): node for node, host, port, *_ in metadata.brokers}
        if not alive:
            raise errors.MetadataEmptyBrokerList
        for address in alive:
            self._security.check_host(address.host)
        for address in self.alive.keys() - alive.keys():
            self._dropped[address] = list(self._watched)
        self.alive = alive

    async def _probe(self, address: Address, seconds: float) -> Unreachable | None:
        connection, options = None, self._security.options
        advice = "Check --brokers, and that the broker is running"
        try:
            async with asyncio.timeout(seconds):
                connection = await self._connect(address)
                await self._ask_who_is_alive(connection)
        except Unreachable as no_token:
            return no_token
        except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
            mechanism = options["sasl_mechanism"]
            return Refused(f"{address} does not offer {mechanism} logins; check --sasl and the port")
        except ssl.SSLCertVerificationError as error:
            return Refused(
                f"{address}: its certificate is not trusted ({error.verify_message}); see --tls-ca"
            )
        except (errors.KafkaError, ssl.SSLError, ConnectionResetError) as error:
            return self._refusal(address, error, logged_in=connection is not None)
        except TimeoutError:
            return NoAnswer(f"no Kafka broker at {address} (no answer). {advice}")
        except OSError as error:
            # Only a refusal shows that the broker's machine is there to close its connections.
            kind = Unreachable if isinstance(error, ConnectionRefusedError) else NoAnswer
            return kind(f"no Kafka broker at {address} ({os_reason(error)}). {advice}")
        finally:
            if connection:
                connection.close()
        return None

    def _refusal(self, address: Address, error: Exception, *, logged_in: bool) -> Unreachable:
        failed = isinstance(error, errors.SaslAuthenticationFailed)
        # aiokafka takes the refusal of a token for a login, so it shows only at the next request.
        if (tokens := self._security.tokens) and (failed or logged_in):
            tokens.forget()
            return Refused(
                f"{address} refused the token. Check its issuer, audience and scope, --sasl-extensions, "
                "and this machine's clock"
            )
        if failed:
            user = self._security.options["sasl_plain_username"]
            return Refused(f"{address} refused the login of {user!r}: wrong user name or password")
        if logged_in:
            # A broker that wants a login closes the connection at the same point.
            other = "" if "sasl_mechanism" in self._security.options else ", or wants a login (--sasl)"
            return Unreachable(f"the broker at {address} is starting or stopping{other}")
        return Refused(
            f"{address} closed the connection ({describe(error)}). Check that it is Kafka, and whether "
            "it wants --tls, a client certificate (--tls-cert) or a login (--sasl)"
        )
