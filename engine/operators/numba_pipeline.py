"""Changes to how numba compiles and loads our code, for speed alone. All use of its internals is here."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class InternalPipeline(Compiler):  # type: ignore[misc]
    """For a function that only compiled code calls. It stays LLVM code until an entry point links it.

    numba would optimise it with all that it calls, and make machine code for the lot. So a small operator
    would be done again for every caller above it.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _InternalLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _InternalLibrary(JITCodeLibrary):  # type: ignore[misc]
    # With no machine code, there is no address at which to note the function's Python objects.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class EntryPipeline(Compiler):  # type: ignore[misc]
    """For an entry point. An array is passed as seven words, and this lets LLVM drop the unused ones."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


def cache_on_disk(dispatcher: Any) -> None:
    """As `cache=True`, and like that a RuntimeError if there is no folder to write to."""
    dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, scipy included. Our machine code needs none of it.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def ignore_constants(dispatcher: Any) -> None:
    """numba would compile a function again for each constant that it is passed."""
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: typed(
        tuple(map(types.unliteral, arguments)),
        {name: types.unliteral(kind) for name, kind in keywords.items()},
    )
