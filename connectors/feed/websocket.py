"""One connection to an exchange's websocket, and the pauses between connections."""

import asyncio
import random
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

from firsttouch.connectors.feed.rows import FeedError

_LONGEST_PAUSE = 30.0
_HEALTHY_SECONDS = 60


class Connection:
    """Calls `on_message` after ccxt has handled each message, and notes the first failure.

    What ccxt's `watch` methods return leaves out messages that come together. Left to itself, ccxt would
    also reconnect unnoticed, and stop reading for good when one of its handlers raises.
    """

    def __init__(self, client: Any, on_message: Callable[[], None]) -> None:
        self.failure: BaseException | None = None
        self._tasks: list[asyncio.Task[None]] = []
        route = client.route_message

        def route_message(socket: Any, message: Any) -> None:
            if self.failure:
                return
            try:
                route(socket, message)
                on_message()
            except Exception as error:
                self.fail(error)

        client.route_message = route_message
        client.on_error = lambda _, error: self.fail(error)
        client.on_close = lambda *_: self.fail(FeedError("the connection was closed"))

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        for task in self._tasks:
            task.cancel()

    def start(self, watching: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        self._tasks.append(asyncio.create_task(watching))
        self._tasks[-1].add_done_callback(ended)


class Backoff:
    """Pauses that double, and start short again after a connection that lasted."""

    def __init__(self, shortest: float) -> None:
        self._shortest = self._next = min(shortest, 1.0)
        self._began = monotonic()

    def pause(self) -> float:
        if monotonic() - self._began > _HEALTHY_SECONDS:
            self._next = self._shortest
        seconds = self._next * random.uniform(0.75, 1)
        self._next, self._began = min(self._next * 2, _LONGEST_PAUSE), monotonic() + seconds
        return seconds
