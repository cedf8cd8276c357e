"""Runs aiokafka so that it can always be stopped.

While a broker is down, its clients retry for ever in tasks of their own, `stop()` waits for those, and some
swallow a cancellation. A scope knows every task that began inside it, and cancels until all have ended.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from firsttouch.connectors.kafka.errors import TRANSIENT, LiveError, describe, raise_if_denied

T = TypeVar("T")

CLOSE_SECONDS = 2

_scope: ContextVar[set[asyncio.Task[Any]]] = ContextVar("scope")
log = logging.getLogger("firsttouch")


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like asyncio.run. What Kafka raises comes out as a LiveError."""

    async def scoped() -> T:
        loop = asyncio.get_running_loop()
        loop.set_task_factory(_create_task)
        # Discarded clients leave failed futures behind, whose errors were dealt with elsewhere.
        loop.set_exception_handler(lambda _, context: log.debug("asyncio: %s", context["message"]))
        async with task_scope():
            return await main

    try:
        return asyncio.run(scoped())
    except BrokenPipeError:
        raise
    except TRANSIENT as error:
        raise_if_denied(error)
        raise LiveError(f"Kafka failed: {describe(error)}") from None


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    task = asyncio.Task(coroutine, loop=loop, **options)
    # A task that is given a context belongs to that one's scope, not to the scope of its creator.
    context = options.get("context")
    if (tasks := _scope.get(None) if context is None else context.get(_scope)) is not None:
        tasks.add(task)
        task.add_done_callback(tasks.discard)
    return task


@asynccontextmanager
async def task_scope() -> AsyncIterator[None]:
    """A client must be used only inside the scope that it was started in."""
    outer = _scope.get(None)
    tasks: set[asyncio.Task[Any]] = set()
    token = _scope.set(tasks)
    try:
        yield
    finally:
        _scope.reset(token)
        try:
            while tasks:
                await cancel(tasks)
        finally:
            if outer is not None:
                for task in tasks:
                    outer.add(task)
                    task.add_done_callback(outer.discard)


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    pending = set(tasks)
    while pending:
        for task in pending:
            task.cancel()
        _, pending = await asyncio.wait(pending, timeout=0.1)


async def close(stop: Callable[[], Awaitable[None]]) -> None:
    """Gives a client a moment to close in order. Its scope ends whatever is left."""

    async def quietly() -> None:
        with suppress(Exception):
            await stop()

    await asyncio.wait([asyncio.create_task(quietly())], timeout=CLOSE_SECONDS)
