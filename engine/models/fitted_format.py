"""A fitted model's bytes: checksummed, versioned, plain data, which needs none of the model's libraries.

The header is that of `stored_header`, and the body is msgpack.
Tags and field names are stored, so they must not change.
"""

import math
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.stored_header import checked_body, with_header

MAGIC, VERSION = b"FTMODEL\n", 1
MAX_BYTES = 128 * 2**20
MAX_COLUMNS, MAX_STEPS = 10_000, 32

# The bits of a node's `missing`.
MISSING_GOES_LEFT, ZERO_IS_MISSING = 1, 2
LEAF = -1

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Operation = Literal["subtract", "divide", "multiply", "add", "at_least", "at_most", "fill", "is_missing"]


class Column(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One input of the classifier: a feature's position, and what a pipeline's steps do to it, in order."""

    feature: int
    steps: Annotated[tuple[tuple[Operation, float], ...], msgspec.Meta(max_length=MAX_STEPS)] = ()


class Linear(msgspec.Struct, tag="linear", forbid_unknown_fields=True):
    """A logistic regression."""

    weights: list[float]
    intercept: float


class Nodes(NamedTuple):
    """Trees as arrays. A child is counted from its tree's first node, and `left` is LEAF in a leaf."""

    column: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    value: NDArray[Any]
    """A leaf's output, or the greatest input that goes left."""
    missing: NDArray[Any]


NODE_TYPES = ("<i4", "<i4", "<i4", "<f8", "u1")


class Trees(msgspec.Struct, tag="trees", forbid_unknown_fields=True):
    """Trees whose outputs, summed with `start` and multiplied by `scale`, are a chance or its log-odds."""

    sizes: list[int]
    nodes: tuple[bytes, bytes, bytes, bytes, bytes]
    """The arrays of Nodes."""
    start: float
    scale: float
    gives_log_odds: bool
    float32_inputs: bool
    float32_sum: bool

    def arrays(self) -> Nodes:
        return Nodes(*(np.frombuffer(data, kind) for data, kind in zip(self.nodes, NODE_TYPES, strict=True)))


class Description(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a model file."""

    kind: Name
    """The class that was fitted."""
    features: Annotated[list[Name], msgspec.Meta(max_length=MAX_COLUMNS)]
    required: list[int]
    """The features in which the original refuses NaN."""
    columns: Annotated[list[Column], msgspec.Meta(max_length=MAX_COLUMNS)]
    classifier: Linear | Trees
    trained_until: Annotated[int, msgspec.Meta(gt=-(2**63), le=2**63 - 1)] | None
    """When the last of its training labels became known, in nanoseconds since 1970 UTC."""


def write(description: Description) -> bytes:
    return with_header(MAGIC, VERSION, msgspec.msgpack.encode(description))


def read(data: bytes) -> tuple[Description, str]:
    """The description and its checksum. Raises ValueError with the cause."""
    if not data.startswith(MAGIC):
        raise ValueError(
            "not a model file. Write one with ft.save_model; a pickle or a library's own will not do"
        )
    if len(data) > MAX_BYTES:
        raise ValueError(f"a model may be at most {MAX_BYTES // 2**20} MB; fit fewer or smaller trees")
    body, _, checksum = checked_body(data, MAGIC, VERSION, "model")
    try:
        description = msgspec.msgpack.decode(body, type=Description)
        _check(description)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise ValueError(f"the model is damaged: {error}") from None
    return description, checksum.hex()


def _check(description: Description) -> None:
    """Compiled code checks no index, so this checks all that it goes by, even under a good checksum."""
    columns, classifier = description.columns, description.classifier
    positions = {*description.required, *(column.feature for column in columns)}
    if not columns or not all(0 <= position < len(description.features) for position in positions):
        raise ValueError("an input has no feature")
    steps = [step for column in columns for step in column.steps]
    if ("divide", 0.0) in steps:
        raise ValueError("a step divides by zero")
    if isinstance(classifier, Linear):
        numbers = [*classifier.weights, classifier.intercept]
        if len(classifier.weights) != len(columns):
            raise ValueError("its weights are not one for each input")
    else:
        numbers = [classifier.start, classifier.scale]
        _check_trees(classifier, len(columns))
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a weight is not a number")


def _check_trees(trees: Trees, columns: int) -> None:
    nodes = trees.arrays()
    if min(trees.sizes, default=0) < 1 or {len(array) for array in nodes} != {sum(trees.sizes)}:
        raise ValueError("its trees' sizes are wrong")
    sizes = np.array(trees.sizes)
    own_size = np.repeat(sizes, sizes)
    position = np.arange(len(own_size)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Each child comes later in the same tree, so a walk visits no node twice.
    is_split = (position < np.minimum(nodes.left, nodes.right)) & (
        np.maximum(nodes.left, nodes.right) < own_size
    )
    is_split &= (nodes.column >= 0) & (nodes.column < columns) & ~np.isnan(nodes.value)
    if not np.where(nodes.left == LEAF, np.isfinite(nodes.value), is_split).all():
        raise ValueError("a tree's node is out of range")
