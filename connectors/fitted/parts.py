"""What the converters share. They import none of the libraries, and know an object by its class's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firsttouch.engine.models.fitted_format import NODE_TYPES, Nodes, Trees


class Unsupported(Exception):
    """The model, or a part of it, has no plain form. The message says which."""


def is_a(thing: Any, library: str, *classes: str) -> bool:
    """Whether it is an instance of one of these classes of the library, or with none named, of any."""
    return any(
        base.__module__.partition(".")[0] == library and (not classes or base.__name__ in classes)
        for base in type(thing).__mro__
    )


def joined(
    trees: Sequence[Nodes],
    *,
    start: float = 0.0,
    scale: float = 1.0,
    gives_log_odds: bool = True,
    float32_inputs: bool = False,
    float32_sum: bool = False,
) -> Trees:
    if not trees:
        raise Unsupported("it has no trees")
    column, left, right, value, missing = (
        np.concatenate(arrays).astype(kind).tobytes()
        for arrays, kind in zip(zip(*trees, strict=True), NODE_TYPES, strict=True)
    )
    return Trees(
        sizes=[len(tree.left) for tree in trees],
        nodes=(column, left, right, value, missing),
        start=float(start),
        scale=float(scale),
        gives_log_odds=gives_log_odds,
        float32_inputs=float32_inputs,
        float32_sum=float32_sum,
    )
