"""The keys under which messages hold the columns that `engine/ticks.py` declares, and the user's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import CANDLE_CODE, TRADE_CODE, lacking
from firsttouch.connectors.sources.written_keys import COLUMNS_BY_KEY, own_key
from firsttouch.engine.ticks import (
    CANDLE,
    COLUMNS,
    MAX_EVENT_ID_LENGTH,
    MAX_SYMBOL_LENGTH,
    OWN,
    ROW_KINDS,
    TRADE,
    Column,
    TickBatch,
    ValueType,
)

Columns = dict[str, NDArray[Any]]

Symbol = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SYMBOL_LENGTH)]
SymbolOrNone = Annotated[str, msgspec.Meta(max_length=MAX_SYMBOL_LENGTH)]
"""A clock row may have NO_SYMBOL."""

TICKS_VERSION = 1
"""The `schema_version` of ticks. New optional keys and kinds do not raise it, so old messages stay valid."""

KIND_CODES = {kind.name: code for code, kind in enumerate(ROW_KINDS)}
KindName: Any = Literal[tuple(KIND_CODES)]

SURELY_NANOSECONDS = 10**17
"""March 1973. A smaller `ts` is more likely in another unit, unless the message states our version."""

_INT64: Any = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
VALUE_TYPES: dict[ValueType, Any] = {
    ValueType.TIME: _INT64,
    ValueType.PRICE: float,
    ValueType.AMOUNT: float,
    ValueType.SIDE: Literal[-1, 0, 1],
    ValueType.SIGN: Literal[-1, 0, 1],
    ValueType.TEXT: Annotated[str, msgspec.Meta(max_length=MAX_EVENT_ID_LENGTH)] | _INT64,
}
"""The type of one value, for msgspec."""

KEYS = {key: column._replace(name=key) for columns in COLUMNS_BY_KEY for key, column in columns.items()}
"""What each key holds, in any kind of row. An event's `side` comes last, so 0 there differs from none."""

VOLUME, NO_VOLUME = CANDLE.written_as["size"], 1.0
"""As in a file, a candle with no such key counts as 1, and one where it is null or NaN as 0."""
NEEDED_KEYS = [
    [key for key, column in columns.items() if column.name in kind.required and key != VOLUME]
    for kind, columns in zip(ROW_KINDS, COLUMNS_BY_KEY, strict=True)
]
"""For each kind of row."""
_TOLERATED = {
    key for kind, keys in zip(ROW_KINDS, COLUMNS_BY_KEY, strict=True) if not kind.written_as for key in keys
}
ALLOWED_KEYS = [
    set(keys) if kind.written_as else _TOLERATED for kind, keys in zip(ROW_KINDS, COLUMNS_BY_KEY, strict=True)
]
"""For each kind of row. Trades, quotes and the like may have each other's keys, which are then ignored."""


@dataclass(frozen=True, slots=True)
class OwnColumn:
    """One of the user's own columns, as messages hold it."""

    name: str
    """In a batch."""
    key: str
    shared_key: str | None
    """Our own key of the same name, if it holds a float. It gives the value where `key` is left out."""

    @classmethod
    def named(cls, name: str) -> "OwnColumn":
        return cls(OWN + name, own_key(name), name if name in KEYS and KEYS[name].is_float else None)


class UnknownKind(ValueError):
    """A message has a kind of row that this release does not know."""

    def __init__(self, kind: object) -> None:
        super().__init__(f"the kind {kind!r:.60} is not one of {', '.join(KIND_CODES)}")


def is_absent(values: NDArray[Any], column: Column) -> NDArray[np.bool_]:
    absent: NDArray[np.bool_] = (
        np.isnan(values) if column.absent != column.absent else values == column.absent
    )
    return absent


def texts(values: Iterable[str | int | None]) -> NDArray[np.object_]:
    """As a file's cells are read: a number is its digits, and a blank is no value."""
    return np.array([None if value is None else str(value).strip() or None for value in values], object)


def codes_in(kinds: NDArray[np.int8]) -> list[int]:
    packed = kinds.astype(np.int8, copy=False).tobytes()
    return [code for code in KIND_CODES.values() if code in packed]


def to_columns(by_key: Mapping[str, NDArray[Any]], kinds: NDArray[np.int8]) -> Columns:
    """A batch's columns, without any value that a row came with although its kind has none."""
    count = len(kinds)
    columns: Columns = {
        name: np.full(count, COLUMNS[name].absent, COLUMNS[name].dtype) for name in TRADE.required
    }
    for code in codes_in(kinds):
        rows = kinds == code
        for key, column in COLUMNS_BY_KEY[code].items():
            if key in by_key:
                if column.name not in columns:
                    columns[column.name] = np.full(count, column.absent, column.dtype)
                is_given = rows & ~is_absent(by_key[key], KEYS[key]) if column.is_sign else rows
                np.copyto(columns[column.name], by_key[key], where=is_given)
        if code == CANDLE_CODE:
            columns["size"][rows & np.isnan(columns["size"])] = 0.0
    for name, values in by_key.items():
        if name.startswith(OWN):
            columns[name] = np.where(lacking(name, kinds), np.nan, values)
    return {"kind": kinds, **columns} if (kinds != TRADE_CODE).any() else columns


def to_keys(batch: TickBatch) -> dict[str, tuple[NDArray[Any], NDArray[np.bool_]]]:
    """For each key that the batch has, its values and the rows that give it, in the order of `KEYS`.

    A value that a row's kind requires is given even if it is NaN.
    """
    kinds = batch.column("kind")
    found: dict[str, tuple[NDArray[Any], NDArray[np.bool_]]] = {}
    for code in (present := codes_in(kinds)):
        rows, required = kinds == code, ROW_KINDS[code].required
        for key, column in COLUMNS_BY_KEY[code].items():
            if column.name not in batch.columns and column.name not in required:
                continue
            values = batch.column(column.name).astype(column.dtype, copy=False)
            is_given = rows if column.name in required else rows & ~is_absent(values, column)
            if len(present) > 1:
                others, are_given = found.get(key) or (np.array(KEYS[key].absent, column.dtype), False)
                values, is_given = np.where(rows, values, others), is_given | are_given
            found[key] = values, is_given
    ordered = {key: found[key] for key in KEYS if key in found}
    for name in batch.columns:
        if name.startswith(OWN) and (rows := ~lacking(name, kinds)).any():
            own, values = OwnColumn.named(name.removeprefix(OWN)), np.where(rows, batch.columns[name], np.nan)
            # Without its null, an unknown value would be taken from our key of that name.
            ordered[own.key] = values.astype("<f8", copy=False), rows if own.shared_key else ~np.isnan(values)
    return ordered


def message_type(
    name: str,
    symbol: tuple[Any, ...],
    fields: Sequence[tuple[Any, ...]],
    *,
    rename: Mapping[str, str] | None = None,
    strict: bool = True,
) -> Any:
    """A msgspec Struct with `symbol`, these fields and `schema_version`. If strict, it refuses other keys.

    A field is (name, type) or (name, type, default), and the first is `ts`. `symbol` is one without
    its name. Defaults are not written.
    """
    ts, *others = fields
    version = ("schema_version", Literal[TICKS_VERSION] | None, None)
    return msgspec.defstruct(
        name,
        [ts, ("symbol", *symbol), *others, version],
        rename=rename,
        gc=False,
        forbid_unknown_fields=strict,
        omit_defaults=True,
    )
