"""Shortens the first start, by making machine code only for the functions that Python calls.

numba optimises each function together with all that it calls, and makes machine code for the lot. So a small
operator would be done again for every caller above it. Here it stays LLVM code until an entry point links it.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class ForLinking(Compiler):  # type: ignore[misc]
    """numba's pipeline, for a function that only compiled code calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    # With no machine code, there is no address at which to note the function's Python objects.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
