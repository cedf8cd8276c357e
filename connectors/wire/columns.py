"""How each column that `engine/ticks.py` declares is written in a message."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, ROW_KINDS, TRADE, ValueType

Symbol = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SYMBOL_LENGTH)]
SymbolOrNone = Annotated[str, msgspec.Meta(max_length=MAX_SYMBOL_LENGTH)]
"""A clock row may have NO_SYMBOL."""

TICKS_VERSION = 1
"""The `schema_version` of ticks. New optional keys and kinds do not raise it, so old messages stay valid."""

KIND_CODES = {kind.name: code for code, kind in enumerate(ROW_KINDS)}
KindName: Any = Literal[tuple(KIND_CODES)]

SURELY_NANOSECONDS = 10**17
"""March 1973. A smaller `ts` is more likely in another unit, unless the message states our version."""

_VALUE_TYPES: dict[ValueType, Any] = {
    ValueType.TIME: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    ValueType.PRICE: float,
    ValueType.AMOUNT: float,
    ValueType.SIDE: Literal[-1, 0, 1],
    ValueType.SIGN: Literal[-1, 0, 1],
}


@dataclass(frozen=True, slots=True)
class WireColumn:
    """A declared column, with what its encoders and decoders need to know."""

    name: str
    dtype: np.dtype[Any]
    absent: float
    value_type: Any
    """The type of one value, for msgspec."""
    is_required: bool
    """Of a trade."""
    is_nullable: bool
    """Null stands for `absent`. A side needs no null, since it has 0 for unknown."""

    def is_absent(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        absent: NDArray[np.bool_] = np.isnan(values) if np.isnan(self.absent) else values == self.absent
        return absent


class UnknownKind(ValueError):
    """A message has a kind of row that this release does not know."""

    def __init__(self, kind: object) -> None:
        super().__init__(f"the kind {kind!r:.60} is not one of {', '.join(KIND_CODES)}")


def wire_columns() -> list[WireColumn]:
    """The columns of every kind of row. Those that a trade requires come first."""
    columns = []
    for column in {column.name: column for kind in ROW_KINDS for column in kind.columns}.values():
        is_required = column.name in TRADE.required
        is_nullable = not is_required and column.holds is not ValueType.SIDE
        value_type = _VALUE_TYPES[column.holds] | None if is_nullable else _VALUE_TYPES[column.holds]
        columns.append(
            WireColumn(column.name, column.dtype, column.absent, value_type, is_required, is_nullable)
        )
    return columns


def message_type(name: str, symbol: tuple[Any, ...], fields: Sequence[tuple[Any, ...]]) -> Any:
    """A msgspec Struct with `symbol`, these fields and `schema_version`, which refuses any other key.

    A field is (name, type) or (name, type, default), and the first is `ts`. `symbol` is one without
    its name. Defaults are not written.
    """
    ts, *others = fields
    version = ("schema_version", Literal[TICKS_VERSION] | None, None)
    return msgspec.defstruct(
        name,
        [ts, ("symbol", *symbol), *others, version],
        gc=False,
        forbid_unknown_fields=True,
        omit_defaults=True,
    )
