"""The way into compiled code, and its cache on disk."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import cast

from numba import njit

from firsttouch.engine.config.config import Config
from firsttouch.engine.kernel import loop
from firsttouch.engine.kernel.input import TickFeed
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.kernel.records import Columns, Memory
from firsttouch.engine.operators.compiled import OPTIONS

_COMPILED_FROM = ("config.durations", "feature_names", "kernel.", "ticks", "operators.")


def _cached_loop() -> Callable[[Memory, Columns], int]:
    # numba notices edits to this file only, but a closure's contents are part of its cache key.
    prefixes = tuple(f"firsttouch.engine.{name}" for name in _COMPILED_FROM)
    sources = [
        inspect.getsource(sys.modules[name]) for name in sorted(sys.modules) if name.startswith(prefixes)
    ]
    fingerprint = int.from_bytes(hashlib.sha256("".join(sources).encode()).digest()[:7])

    def run(memory: Memory, ticks: Columns) -> int:
        return loop.run(memory, ticks) if fingerprint else -1

    return cast("Callable[[Memory, Columns], int]", njit(cache=True, nogil=True, **OPTIONS)(run))


run_loop = _cached_loop()


@cache
def compile_now() -> None:
    """Loads the compiled loop, or compiles it."""
    run_loop(Store(Config()).memory, TickFeed.nothing())
