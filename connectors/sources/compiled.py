"""The readers' numba decorator. Modules that use it are imported late, since most inputs need none."""

from typing import cast

import numpy as np
from numba import config, njit

from firsttouch.engine.operators.compiled import OPTIONS, Function


def kernel(function: Function) -> Function:
    """Keep a kernel's helpers in its own file, since numba's cache notices no edit in another."""
    if config.DISABLE_JIT:
        # Integers wrap around on purpose. Compiled code does that silently, and numpy warns.
        return np.errstate(over="ignore")(function)
    return cast("Function", njit(cache=True, nogil=True, **OPTIONS)(function))
