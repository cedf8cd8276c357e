"""The way into the compiled loop, and the key of its cache on disk."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

import numpy as np

from firsttouch.engine import operators, ticks
from firsttouch.engine.config import durations
from firsttouch.engine.config.config import Config
from firsttouch.engine.kernel import admission, bets, fast_path, given_events, limits, loop, records, stages
from firsttouch.engine.kernel.columns import FIELDS
from firsttouch.engine.kernel.input import empty_chunk
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import Arrays, Chunk
from firsttouch.engine.operators import positions
from firsttouch.engine.operators.compiled import entry_point, hash_of_sources


def _loop_entry() -> Callable[[Arrays, Chunk], int]:
    modules = [durations, ticks, records, loop, admission, stages, bets, given_events, limits, fast_path]
    modules += [import_module(f"{operators.__name__}.{one.name}") for one in iter_modules(operators.__path__)]
    sources = hash_of_sources(modules)

    def run(arrays: Arrays, ticks: Chunk) -> int:
        return loop.run(arrays, ticks) if sources else -1

    return entry_point(run)


run_loop = _loop_entry()


@cache
def compile_now() -> None:
    """Loads the compiled loop, or compiles it."""
    arrays = Memory(Config()).arrays
    run_loop(arrays, empty_chunk())
    FIELDS["bars"].gather(arrays.bars, np.zeros(0, np.int64))
    positions.net(arrays.symbols, positions.CHANGE.zeros(0))
