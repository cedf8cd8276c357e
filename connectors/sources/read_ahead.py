"""Reads the next batches while the engine works on this one."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 2


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Yields the same items, fetched on another thread. None of them may be None.

    An error is raised at the same item as it would be without the thread.
    """
    pool = ThreadPoolExecutor(1, "firsttouch-reader")
    try:
        # The first item is fetched here: with many files it is slow, and only this thread gets Ctrl-C.
        item = next(items, None)
        coming = deque(pool.submit(next, items, None) for _ in range(_DEPTH - 1))
        while item is not None:
            coming.append(pool.submit(next, items, None))
            yield item
            item = coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()
