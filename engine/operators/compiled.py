"""The ways in which functions are compiled. With NUMBA_DISABLE_JIT=1 they all run as plain Python."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, njit
from numba.core import event
from numba.extending import register_jitable

from firsttouch.engine.operators import numba_pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# Operators allocate nothing, and without numba's reference counting an array costs nothing to pass.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
# The loop. Each other entry point takes a second or two.
_SLOW_TO_COMPILE = "firsttouch.engine.kernel.jit"


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a start is slow. Code that loads from numba's cache does not come here."""

    given = False
    text = "Compiling. This happens once, and takes about half a minute."

    def on_start(self, compiling: Any) -> None:
        if not self.given and compiling.data["dispatcher"].py_func.__module__ == _SLOW_TO_COMPILE:
            self.given = True
            logging.getLogger("firsttouch").warning(self.text)

    def on_end(self, compiling: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)


def entry_point(function: Function) -> Function:
    """For Python to call. Its code is cached on disk, and numba notices edits to its own file only."""
    if config.DISABLE_JIT:
        # Compiled code divides by zero and wraps integers around silently, where numpy would warn.
        return np.errstate(all="ignore")(function)
    pipeline = numba_pipeline.EntryPipeline
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=pipeline, **_OPTIONS)(function)
    try:
        numba_pipeline.cache_on_disk(dispatcher)
    except RuntimeError:
        _NOTICE.text = (
            "Compiling, which takes about half a minute. There is no writable folder to keep the result in, "
            "so this happens at every start; set NUMBA_CACHE_DIR to one."
        )
    return cast(Function, dispatcher)


def hash_of_sources(modules: Iterable[ModuleType]) -> int:
    """For an entry point that calls into these. What a closure holds is part of its key in numba's cache."""
    sources = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)
    return int.from_bytes(hashlib.sha256(sources).digest()[:7])


def compiled(function: Function) -> Function:
    """For other compiled code to call."""
    return _internal(function, forceinline=False)


def hot(function: Function) -> Function:
    """Has LLVM inline it: for what every tick runs, and for what takes all the kernel's arrays."""
    return _internal(function, forceinline=True)


def _internal(function: Function, *, forceinline: bool) -> Function:
    """Unless it is told either way, numba hands `forceinline` down from a function's first caller."""
    if config.DISABLE_JIT:
        return function
    dispatcher = njit(
        forceinline=forceinline,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=numba_pipeline.InternalPipeline,
        **_OPTIONS,
    )(function)
    numba_pipeline.ignore_constants(dispatcher)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Has numba inline it. Only then may it return a view, and LLVM is spared a pass."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def python_and_compiled(function: Function) -> Function:
    """For both Python and compiled code to call. It must name fields as `record["name"]`."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def generated(parameters: str, lines: Sequence[str], **names: Any) -> Callable[..., Any]:
    """A function from lines of source, because numba cannot loop over functions or over field names."""
    scope: dict[str, Any] = {"__name__": __name__, **names}
    exec("\n    ".join([f"def generated({parameters}):", *lines]), scope)
    return cast("Callable[..., Any]", scope["generated"])


def switch(functions: Sequence[Callable[..., Any]], parameters: str, what: str) -> Callable[..., Any]:
    """A compiled function of `number` and these parameters, which calls the function with that number."""
    lines = [f"if number == {number}: return case_{number}({parameters})" for number in range(len(functions))]
    cases = {f"case_{number}": function for number, function in enumerate(functions)}
    return compiled(
        generated(f"number, {parameters}", [*lines, f"raise ValueError('unknown {what}')"], **cases)
    )
