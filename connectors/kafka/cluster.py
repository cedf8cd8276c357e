"""How to reach a cluster: addresses, TLS and SASL, and clients made with them."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.protocol.metadata import MetadataRequest

from firsttouch.connectors.kafka.errors import LiveError, NotAvailable, describe
from firsttouch.connectors.kafka.tasks import close

DEADLINE_SECONDS = 20
"""The time allowed for any one call to the broker.

It is below the request timeout, so that aiokafka never resends a commit that may still arrive. This version
of the protocol could apply the late copy to the next transaction.
"""

PASSWORD_VARIABLE = "FIRSTTOUCH_SASL_PASSWORD"
KEY_PASSWORD_VARIABLE = "FIRSTTOUCH_TLS_KEY_PASSWORD"
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_REQUEST_TIMEOUT_MS = 30_000
_PROBE_TIMEOUT_MS = 8_000
_NO_BROKER = "no Kafka broker"
_ADDRESS = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", re.ASCII)


@dataclass(frozen=True)
class Cluster:
    """The brokers' addresses and the security settings. It makes Kafka clients that use them."""

    brokers: str
    security: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        brokers: str,
        *,
        tls: bool = False,
        tls_ca: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        sasl: str | None = None,
        sasl_user: str | None = None,
        sasl_password_file: Path | None = None,
    ) -> Self:
        addresses = [address.strip() for address in brokers.split(",")]
        if not all((match := _ADDRESS.fullmatch(a)) and 0 < int(match[1]) < 2**16 for a in addresses):
            # Not echoed: a URL may hold a password.
            raise LiveError("--brokers: expected HOST:PORT, or several with commas, and no scheme or login")
        security: dict[str, Any] = {}
        if tls or tls_ca or tls_cert or tls_key:
            security |= {"security_protocol": "SSL", "ssl_context": _tls_context(tls_ca, tls_cert, tls_key)}
        if sasl or sasl_user or sasl_password_file:
            protocol = "SASL_SSL" if security else "SASL_PLAINTEXT"
            security |= {"security_protocol": protocol, **_login(sasl, sasl_user, sasl_password_file)}
        return cls(",".join(addresses), security)

    def _options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.brokers,
            "client_id": "firsttouch",
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            # A transaction that follows another closely is told to retry, and waits this long.
            "retry_backoff_ms": 20,
            **self.security,
        }

    def admin(self) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
        client = AIOKafkaAdminClient(**self._options())
        return _started(client, client.close)

    def producer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaProducer]:
        client = AIOKafkaProducer(**self._options() | {"enable_idempotence": True} | options)
        return _started(client, client.stop)

    def consumer(self, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
        safe = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "none"}
        client = AIOKafkaConsumer(**self._options() | safe | options)
        return _started(client, client.stop)

    async def check(self) -> None:
        """Raises with the cause if no broker lets us in. aiokafka's own start would only log it."""
        hosts = [(host, port) for host, port, _ in collect_hosts(self.brokers, randomize=False)]
        problems = []
        for probe in asyncio.as_completed([self._probe(host, port) for host, port in hosts]):
            if (problem := await probe) is None:
                return
            problems.append(problem)
        absent = all(problem.startswith(_NO_BROKER) for problem in problems)
        raise (NotAvailable if absent else LiveError)("\n".join(sorted(problems)))

    async def _probe(self, host: str, port: int) -> str | None:
        where = f"{host}:{port}"
        try:
            connection = await create_conn(host, port, request_timeout_ms=_PROBE_TIMEOUT_MS, **self.security)
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
        except errors.SaslAuthenticationFailed:
            user = self.security["sasl_plain_username"]
            return f"{where} refused the login of {user!r}: wrong user name or password"
        except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
            return (
                f"{where} does not offer {self.security['sasl_mechanism']} logins; check --sasl and the port"
            )
        except ssl.SSLCertVerificationError as error:
            return f"{where}: its certificate is not trusted ({error.verify_message}); see --tls-ca"
        except (errors.KafkaError, ssl.SSLError, ConnectionResetError) as error:
            return (
                f"{where} closed the connection ({describe(error)}). Check that it is Kafka, and whether "
                "it wants --tls, a client certificate (--tls-cert) or a login (--sasl)"
            )
        except OSError as error:
            cause = "no answer" if isinstance(error, TimeoutError) else _reason(error)
            return f"{_NO_BROKER} at {where} ({cause}). Check --brokers, and that the broker is running"
        return None


def _reason(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)


def _tls_context(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if key and not cert:
        raise LiveError("--tls-key needs --tls-cert")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise LiveError(f"--tls-ca {ca}: cannot read PEM certificates ({error.strerror})") from None
    if cert:
        try:
            context.load_cert_chain(cert, key, password=lambda: os.environ.get(KEY_PASSWORD_VARIABLE, ""))
        except OSError as error:
            raise LiveError(
                f"--tls-cert {cert}: cannot read a PEM certificate and its key ({error.strerror}). "
                f"Give the key with --tls-key, and its password, if any, in {KEY_PASSWORD_VARIABLE}"
            ) from None
    return context


def _login(mechanism: str | None, user: str | None, password_file: Path | None) -> dict[str, str]:
    if not mechanism or mechanism.upper() not in MECHANISMS:
        raise LiveError(f"--sasl: expected one of {', '.join(MECHANISMS)}")
    if not user:
        raise LiveError("--sasl needs --sasl-user")
    password = os.environ.get(PASSWORD_VARIABLE, "")
    if password_file:
        try:
            password = password_file.read_text("utf-8-sig").rstrip("\n")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            raise LiveError(f"--sasl-password-file {password_file}: {cause}") from None
    if not password:
        raise LiveError(f"--sasl needs a password, in {PASSWORD_VARIABLE} or in --sasl-password-file")
    return {"sasl_mechanism": mechanism.upper(), "sasl_plain_username": user, "sasl_plain_password": password}


@asynccontextmanager
async def _started(client: Any, stop: Callable[[], Any]) -> AsyncIterator[Any]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            await client.start()
        yield client
    finally:
        await close(stop)
