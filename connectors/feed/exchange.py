"""Makes ccxt's clients for one exchange. Only this module imports ccxt."""

import json
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from copy import deepcopy
from typing import Any

from firsttouch.connectors.feed.conventions import conventions_of
from firsttouch.connectors.feed.rows import FeedError
from firsttouch.connectors.kafka.client import tasks
from firsttouch.engine.errors import nearest

try:
    import ccxt.pro
except ModuleNotFoundError as error:
    if not (error.name or "").startswith("ccxt"):
        raise
    raise FeedError(
        '`firsttouch feed` needs ccxt; in your clone of firsttouch, run: pip install ".[feed]"'
    ) from None

NETWORK_ERROR: type[Exception] = ccxt.NetworkError
REFUSALS: tuple[type[Exception], ...] = (
    ccxt.ArgumentsRequired,
    ccxt.AuthenticationError,
    ccxt.BadRequest,
    ccxt.NotSupported,
)
"""Asking again will not help."""

# The cache is emptied after each message, so this only has to hold the largest one.
_CACHED_TRADES = 1_000_000
_SCHEME = re.compile(r"^(http|ws)s?://")


def describe(error: BaseException) -> str:
    cause = f" ({error.__cause__})" if error.__cause__ and str(error.__cause__) else ""
    text = " ".join(f"{error}{cause}".split())
    # A proxy's address may hold a password.
    text = re.sub(r"://[^/@\s]*@", "://", text)[:300]
    return text if isinstance(error, FeedError) else f"{type(error).__name__}: {text}".removesuffix(": ")


class Exchange:
    """An exchange's name and the user's settings for ccxt. `url` stands in for all of its hosts."""

    def __init__(self, name: str, settings: Iterable[str] = (), url: str | None = None) -> None:
        self.name = name.lower()
        if self.name not in ccxt.pro.exchanges:
            raise FeedError(
                f"ccxt has no websocket for an exchange {name!r:.80}; "
                f"the nearest is {nearest(name, ccxt.pro.exchanges)}"
            )
        if url is not None and not re.fullmatch(r"https?://[^/\s]+\S*", url):
            raise FeedError("--url: expected http://HOST or https://HOST, with a port or a path if need be")
        self._class = getattr(ccxt.pro, self.name)
        self._url = url
        self._settings = _nested(settings, [*dir(self._class), "sandbox", "testnet"])
        self.conventions = conventions_of(self._class)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Any]:
        """A new ccxt instance. Nothing of it runs on afterwards."""
        try:
            client = self._class(deepcopy(self._settings))
        except Exception as error:
            raise FeedError(f"{self.name} does not take these --ccxt-option: {describe(error)}") from None
        client.options["tradesLimit"] = _CACHED_TRADES
        if self._url:
            client.urls = _redirected(client.urls, self._url.rstrip("/"))
        async with tasks.task_scope():
            try:
                yield client
            finally:
                # The session first, since ccxt would wait for a stalled socket to answer its goodbye.
                if client.session:
                    await tasks.close(client.session.close)
                await tasks.close(client.close)


def _redirected(urls: Any, base: str) -> Any:
    """https://HOST/PATH becomes BASE/HOST/PATH, and a websocket's address likewise."""
    if isinstance(urls, dict):
        return {key: _redirected(value, base) for key, value in urls.items()}
    if isinstance(urls, list):
        return [_redirected(value, base) for value in urls]
    if isinstance(urls, str) and (scheme := _SCHEME.match(urls)):
        return f"{scheme[1]}{base.removeprefix('http')}/{urls[scheme.end() :]}"
    return urls


def _nested(settings: Iterable[str], known: list[str]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for setting in settings:
        key, has_value, text = setting.partition("=")
        *parents, last = path = key.split(".")
        if not has_value:
            # Not echoed: it may be a secret.
            raise FeedError("--ccxt-option: expected KEY=VALUE")
        if path[0] not in known:
            raise FeedError(f"--ccxt-option {key!r:.80}: unknown; the nearest is {nearest(path[0], known)}")
        level = nested
        for parent in parents:
            if not isinstance(level := level.setdefault(parent, {}), dict):
                raise FeedError(f"--ccxt-option {key!r:.80}: {parent} already has a value")
        try:
            level[last] = json.loads(text)
        except ValueError:
            level[last] = text
    return nested
