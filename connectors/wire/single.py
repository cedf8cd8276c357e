"""One tick a message, as a msgpack or JSON map."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from struct import pack
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.symbols import cleaned
from firsttouch.connectors.wire.columns import (
    SURELY_NANOSECONDS,
    Symbol,
    WireColumn,
    message_type,
    wire_columns,
)
from firsttouch.connectors.wire.encodings import SCHEMA_VERSION, Encoding
from firsttouch.engine.ticks import MAX_SYMBOLS, TRADE, Place, TickBatch

_COLUMNS = wire_columns(TRADE)
_CODE = np.dtype(np.int32)
_STRUCT_CODES = {np.dtype("<i8"): "q", np.dtype("<f8"): "d", np.dtype("i1"): "b", _CODE: "i"}


def _default(column: WireColumn) -> float | None:
    return None if column.is_nullable else column.absent


TickMessage = message_type(
    "TickMessage",
    Symbol,
    [
        (column.name, column.value_type)
        if column.is_required
        else (column.name, column.value_type, _default(column))
        for column in _COLUMNS
    ],
)

DECODERS: dict[Encoding, Callable[[Any], Any]] = {
    "msgpack": msgspec.msgpack.Decoder(TickMessage).decode,
    "json": msgspec.json.Decoder(TickMessage).decode,
}

# Python reads `tick.price` twice as fast as it runs getattr or attrgetter, which would slow all decoding
# by a fifth. So this code is written out for each declared column. No input reaches the eval.
_VALUES_OF: dict[str, Callable[[Sequence[Any]], list[Any]]] = {
    column.name: eval(f"lambda ticks: [tick.{column.name} for tick in ticks]") for column in _COLUMNS
}


def needs_no_reader(tick: Any) -> bool:
    """Whether a `TickMessage` can be used as it is. If not, it is read as a line of a file would be."""
    return (tick.ts >= SURELY_NANOSECONDS or tick.schema_version is not None) and is_clean(tick.symbol)


@lru_cache(MAX_SYMBOLS)
def is_clean(symbol: str) -> bool:
    """Whether the file readers would leave this symbol unchanged."""
    return symbol == cleaned(symbol) and "\ufffd" not in symbol


def ticks_to_batch(ticks: Sequence[Any], place: Callable[[int], Place]) -> TickBatch:
    """`ticks` are of the type `TickMessage`."""
    columns = {}
    for column in _COLUMNS:
        values = _VALUES_OF[column.name](ticks)
        if column.is_nullable:
            if values.count(None) == len(values):
                continue
            values = [column.absent if value is None else value for value in values]
        columns[column.name] = _array(values, column.dtype)
    names = [tick.symbol for tick in ticks]
    numbers = {symbol: code for code, symbol in enumerate(dict.fromkeys(names))}
    codes = _array([numbers[name] for name in names], _CODE) if len(numbers) > 1 else None
    return TickBatch(list(numbers), codes, columns, place)


def _array(values: Sequence[float], dtype: np.dtype[Any]) -> NDArray[Any]:
    # Twice as quick as np.array on a list.
    return np.frombuffer(bytearray(pack(f"{len(values)}{_STRUCT_CODES[dtype]}", *values)), dtype)


def encode_ticks(batch: TickBatch, encoding: Encoding) -> list[bytes]:
    """A message for each row."""
    ts, *others = (_field_values(batch, column) for column in _COLUMNS)
    symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
    ticks = list(map(TickMessage, ts, symbols, *others))
    for row in np.flatnonzero(batch.ts < SURELY_NANOSECONDS):
        ticks[row].schema_version = SCHEMA_VERSION
    if encoding == "msgpack":
        return list(map(msgspec.msgpack.Encoder().encode, ticks))
    # JSON has no NaN or infinity. Such a tick goes as msgpack, so that the screen sees what a replay would.
    return [
        (msgspec.json if is_finite else msgspec.msgpack).encode(tick)
        for tick, is_finite in zip(ticks, _finite_rows(batch).tolist(), strict=True)
    ]


def _field_values(batch: TickBatch, column: WireColumn) -> Iterable[Any]:
    if column.name not in batch.columns and not column.is_required:
        return repeat(_default(column))
    values = batch.column(column.name)
    if column.is_nullable:
        values = np.where(column.is_absent(values), np.array(None), values)
    listed: list[Any] = values.tolist()
    return listed


def _finite_rows(batch: TickBatch) -> NDArray[np.bool_]:
    """The rows whose messages hold only finite numbers."""
    finite = np.ones(len(batch), np.bool_)
    for column in _COLUMNS:
        if column.dtype.kind == "f":
            values = batch.column(column.name)
            finite &= np.isfinite(values) | (column.is_nullable & column.is_absent(values))
    return finite
