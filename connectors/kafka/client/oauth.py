"""Bearer tokens for OAUTHBEARER logins, from a token server or from the user's own function.

aiokafka never renews a session. The broker closes a connection whose token has expired, without acting on the
request that it had just been sent, and aiokafka sends that again on a new connection. So it is enough that
each new connection gets a token with time left. No message here quotes a secret, a token or a server's reply.
"""

import asyncio
import base64
import inspect
import json
import re
import ssl
import threading
import traceback
import urllib.request
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from pkgutil import resolve_name
from time import monotonic, time
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote_plus, urlencode, urlsplit

from aiokafka.abc import AbstractTokenProvider

from firsttouch.connectors.kafka.errors import LiveError, Refused, Unreachable, os_reason

_FETCH_SECONDS = 10
_LEAST_PAUSE = 1.0
"""Between two requests for a token. aiokafka retries a login every few milliseconds."""
_UNSTATED_LIFETIME = 5.0
_LARGEST_REPLY = 2**20
# RFC 6749, section 5.2.
_ERROR_CODES = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
)


@dataclass(frozen=True)
class Token:
    """A bearer token, with times in seconds since 1970."""

    text: str = field(repr=False)
    renew_at: float
    expires_at: float

    @classmethod
    def checked(cls, text: object, expires_at: float | None, source: str) -> "Token":
        if not isinstance(text, str) or not re.fullmatch(r"[!-~]+", text.strip()):
            raise Refused(f"{source} gave no token: expected ASCII text without spaces")
        now = time()
        if expires_at is None:
            expires_at = now + _UNSTATED_LIFETIME
        if not expires_at > now:
            raise Refused(f"{source} gave a token that has expired")
        return cls(text.strip(), (now + expires_at) / 2, expires_at)


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Gives all of a process's connections one token, and renews it halfway through its life."""

    def __init__(self, fetch: Callable[[], Token], extensions: Mapping[str, str]) -> None:
        self._fetch = fetch
        self._extensions = dict(extensions)
        self._token: Token | None = None
        self._renewal: Future[Token] | None = None
        self._renewal_began = 0.0

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def forget(self) -> None:
        """After a broker has refused the token."""
        self._token = None

    async def token(self) -> str:
        held = self._token
        if held and time() < held.renew_at:
            return held.text
        renewal = asyncio.wrap_future(self._renew())
        usable = held is not None and time() < held.expires_at
        await asyncio.wait([renewal], timeout=_LEAST_PAUSE if usable else _FETCH_SECONDS + 1)
        if held and time() < held.expires_at and (not renewal.done() or renewal.exception()):
            return held.text
        if not renewal.done():
            raise Unreachable("no token came in time. Check --sasl-token-url or --sasl-token-function")
        return renewal.result().text

    def _renew(self) -> Future[Token]:
        age = monotonic() - self._renewal_began
        if self._renewal is None or age > (_LEAST_PAUSE if self._renewal.done() else _FETCH_SECONDS):
            self._renewal, self._renewal_began = Future(), monotonic()
            # A daemon, so that a function that hangs cannot keep the process from ending.
            threading.Thread(target=self._fetch_into, args=[self._renewal], daemon=True).start()
        return self._renewal

    def _fetch_into(self, renewal: Future[Token]) -> None:
        try:
            self._token = token = self._fetch()
        except Exception as error:
            renewal.set_exception(error)
        else:
            renewal.set_result(token)


class ClientCredentials:
    """Asks a token server for a token, by OAuth 2's client credentials grant."""

    def __init__(self, url: str, client: str, secret: str, scope: str | None, tls: ssl.SSLContext) -> None:
        self._server = f"the token server at {urlsplit(url).netloc}"
        self._client = client
        login = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        self._request = partial(urllib.request.Request, url, urlencode(form).encode(), headers)
        self._opener = opener_for_secrets(url, tls)

    def __call__(self) -> Token:
        asked_at = time()
        try:
            with self._opener.open(self._request(), timeout=_FETCH_SECONDS) as response:
                body = response.read(_LARGEST_REPLY)
        except HTTPError as error:
            raise self._failure(error) from None
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise Refused(
                    f"{self._server}: its certificate is not trusted ({cause.verify_message}); see --tls-ca"
                ) from None
            reason = os_reason(cause) if isinstance(cause, OSError) else "not HTTP"
            raise Unreachable(f"cannot reach {self._server} ({reason}). Check --sasl-token-url") from None
        try:
            reply = json.loads(body)
            text, seconds = reply["access_token"], reply.get("expires_in")
            expires_at = None if seconds is None else asked_at + float(seconds)
        except (ValueError, LookupError, TypeError):
            raise Refused(f"{self._server} did not answer with a token. Check --sasl-token-url") from None
        return Token.checked(text, expires_at, self._server)

    def _failure(self, error: HTTPError) -> Unreachable:
        status = f"HTTP {error.code}"
        with error, suppress(ValueError, LookupError, TypeError, OSError, HTTPException):
            if (code := json.loads(error.read(_LARGEST_REPLY))["error"]) in _ERROR_CODES:
                status += f", {code}"
        if error.code >= 500 or error.code == 429:
            return Unreachable(f"{self._server} is failing ({status})")
        return Refused(
            f"{self._server} gave no token to {self._client!r} ({status}). Check --sasl-user, its secret, "
            "--sasl-scope and --sasl-token-url"
        )


def opener_for_secrets(url: str, tls: ssl.SSLContext) -> urllib.request.OpenerDirector:
    """A redirect would take a secret elsewhere, and a proxy could read it unless TLS hides it."""
    proxies = urllib.request.ProxyHandler(None if urlsplit(url).scheme == "https" else {})
    return urllib.request.build_opener(_NoRedirects, proxies, urllib.request.HTTPSHandler(context=tls))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Makes a redirect an error."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class TokenFunction:
    """Calls the user's function, which returns a token, or a token and the time at which it expires."""

    def __init__(self, name: str) -> None:
        self._source = f"--sasl-token-function {name}"
        if not re.fullmatch(r"[\w.]+:[\w.]+", name):
            # Not echoed: it may be a token.
            raise LiveError("--sasl-token-function: expected MODULE:FUNCTION")
        try:
            self._function = resolve_name(name)
        except (ImportError, AttributeError) as error:
            raise LiveError(f"{self._source}: cannot import it ({error})") from None
        except Exception as error:
            raise LiveError(f"{self._source}: importing it raised {_place(error)}") from None
        if not callable(self._function):
            raise LiveError(f"{self._source}: expected a function, not {type(self._function).__name__}")

    def __call__(self) -> Token:
        try:
            result = self._function()
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
        except Exception as error:
            raise Unreachable(f"{self._source} raised {_place(error)}") from None
        match result:
            case (text, int() | float() as expiry):
                # AWS's signer for MSK counts milliseconds. As seconds, such a number is past the year 5000.
                return Token.checked(text, expiry / 1000 if expiry > 1e11 else expiry, self._source)
            case str():
                return Token.checked(result, None, self._source)
        raise Refused(f"{self._source}: expected a token, or a token and its expiry in seconds since 1970")


def _place(error: Exception) -> str:
    """Without the error's own text, which may quote a secret."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {last.filename}, line {last.lineno}"
