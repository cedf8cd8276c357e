"""One tick a message, as a msgpack or JSON map."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from struct import pack
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import TRADE_CODE, lacking
from firsttouch.connectors.sources.cells.symbols import cleaned
from firsttouch.connectors.wire.columns import (
    KIND_CODES,
    SURELY_NANOSECONDS,
    TICKS_VERSION,
    KindName,
    Symbol,
    SymbolOrNone,
    WireColumn,
    message_type,
    wire_columns,
)
from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.engine.ticks import CLOCK, MAX_SYMBOLS, NO_SYMBOL, QUOTE, ROW_KINDS, TRADE, Place, TickBatch

_COLUMNS = wire_columns()
_CODE = np.dtype(np.int32)
_STRUCT_CODES = {np.dtype("<i8"): "q", np.dtype("<f8"): "d", np.dtype("i1"): "b", _CODE: "i"}


def _default(column: WireColumn) -> float | None:
    return None if column.is_nullable else column.absent


def _field(column: WireColumn) -> tuple[Any, ...]:
    return column.name, column.value_type, *(() if column.is_required else (_default(column),))


_OF_PLAIN_TRADE = [
    column for column in _COLUMNS if column.name not in (*QUOTE.optional, "candle_open", "ratio")
]
_NEEDED = {kind.name: kind.required[1:] for kind in ROW_KINDS}
_NEEDED_BY_TRADES = _NEEDED[TRADE.name]

TradeMessage = message_type("TradeMessage", (Symbol,), list(map(_field, _OF_PLAIN_TRADE)))
"""A trade with no quote. Most messages are these, and each key that need not be looked at saves time."""
TickMessage = message_type(
    "TickMessage",
    (SymbolOrNone, NO_SYMBOL),
    [
        *(
            (column.name, column.value_type | None, None)
            if column.name in _NEEDED_BY_TRADES
            else _field(column)
            for column in _COLUMNS
        ),
        ("kind", KindName | None, None),
    ],
)
"""A row of any kind."""


def _decoders(message: Any) -> dict[Encoding, Callable[[Any], Any]]:
    return {"msgpack": msgspec.msgpack.Decoder(message).decode, "json": msgspec.json.Decoder(message).decode}


TRADE_DECODERS, DECODERS = _decoders(TradeMessage), _decoders(TickMessage)

# Python reads `tick.price` twice as fast as it runs getattr or attrgetter, which would slow all decoding
# by a fifth. So this code is written out for each declared column. No input reaches the eval.
_VALUES_OF: dict[str, Callable[[Sequence[Any]], list[Any]]] = {
    column.name: eval(f"lambda ticks: [tick.{column.name} for tick in ticks]") for column in _COLUMNS
}


def needs_no_reader(tick: Any) -> bool:
    """Whether a `TickMessage` can be used as it is. If not, it is read as a line of a file would be."""
    is_in_nanoseconds = tick.ts >= SURELY_NANOSECONDS or tick.schema_version is not None
    return is_in_nanoseconds and is_clean(tick.symbol) and is_complete(tick)


def is_complete(tick: Any) -> bool:
    kind = tick.kind or TRADE.name
    has_symbol = tick.symbol != NO_SYMBOL or kind == CLOCK.name
    return has_symbol and all(getattr(tick, name) is not None for name in _NEEDED[kind])


@lru_cache(MAX_SYMBOLS)
def is_clean(symbol: str) -> bool:
    """Whether the file readers would leave this symbol unchanged."""
    return symbol == cleaned(symbol) and "\ufffd" not in symbol


def ticks_to_batch(ticks: Sequence[Any], place: Callable[[int], Place]) -> TickBatch:
    """`ticks` are all of the type `TradeMessage`, or all of the type `TickMessage`."""
    columns, are_plain = {}, type(ticks[0]) is TradeMessage
    for column in _OF_PLAIN_TRADE if are_plain else _COLUMNS:
        values = _VALUES_OF[column.name](ticks)
        if column.is_nullable and values.count(None) == len(values):
            continue
        if column.is_nullable or (not are_plain and column.name in _NEEDED_BY_TRADES):
            values = [column.absent if value is None else value for value in values]
        columns[column.name] = _array(values, column.dtype)
    if not are_plain and any(kinds := [KIND_CODES[tick.kind or TRADE.name] for tick in ticks]):
        columns = with_kinds(columns, np.array(kinds, np.int8))
    names = [tick.symbol for tick in ticks]
    numbers = {symbol: code for code, symbol in enumerate(dict.fromkeys(names))}
    codes = _array([numbers[name] for name in names], _CODE) if len(numbers) > 1 else None
    return TickBatch(list(numbers), codes, columns, place)


def with_kinds(columns: dict[str, NDArray[Any]], kinds: NDArray[np.int8]) -> dict[str, NDArray[Any]]:
    """The columns with `kind`, and without any value that a row came with although its kind has none."""
    return {"kind": kinds} | {
        one.name: np.where(lacking(one.name, kinds), np.array(one.absent, one.dtype), columns[one.name])
        for one in _COLUMNS
        if one.name in columns
    }


def _array(values: Sequence[float], dtype: np.dtype[Any]) -> NDArray[Any]:
    # Twice as quick as np.array on a list.
    return np.frombuffer(bytearray(pack(f"{len(values)}{_STRUCT_CODES[dtype]}", *values)), dtype)


def encode_ticks(batch: TickBatch, encoding: Encoding) -> list[bytes]:
    """A message for each row."""
    kinds = batch.column("kind")
    ts, *others = (_field_values(batch, column, kinds) for column in _COLUMNS)
    others.append([None if code == TRADE_CODE else ROW_KINDS[code].name for code in kinds.tolist()])
    symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
    ticks = list(map(TickMessage, ts, symbols, *others))
    for row in np.flatnonzero(batch.ts < SURELY_NANOSECONDS):
        ticks[row].schema_version = TICKS_VERSION
    if encoding == "msgpack":
        return list(map(msgspec.msgpack.Encoder().encode, ticks))
    # JSON has no NaN or infinity. Such a tick goes as msgpack, so that the screen sees what a replay would.
    return [
        (msgspec.json if is_finite else msgspec.msgpack).encode(tick)
        for tick, is_finite in zip(ticks, _finite_rows(batch, kinds).tolist(), strict=True)
    ]


def _field_values(batch: TickBatch, column: WireColumn, kinds: NDArray[np.int8]) -> Iterable[Any]:
    if column.name not in batch.columns and not column.is_required:
        return repeat(_default(column))
    values = batch.column(column.name)
    if (is_left_out := _are_left_out(values, column, kinds)).any():
        values = np.where(is_left_out, np.array(None), values)
    listed: list[Any] = values.tolist()
    return listed


def _are_left_out(values: NDArray[Any], column: WireColumn, kinds: NDArray[np.int8]) -> NDArray[np.bool_]:
    """A value that a row's kind requires is sent even if it is NaN."""
    if not (column.is_nullable or column.is_required):
        return np.zeros(len(values), np.bool_)
    is_optional = np.array([column.name not in kind.required for kind in ROW_KINDS]).take(kinds)
    left_out: NDArray[np.bool_] = is_optional & (column.is_absent(values) | column.is_required)
    return left_out


def _finite_rows(batch: TickBatch, kinds: NDArray[np.int8]) -> NDArray[np.bool_]:
    """The rows whose messages hold only finite numbers."""
    finite = np.ones(len(batch), np.bool_)
    for column in _COLUMNS:
        if column.dtype.kind == "f" and column.name in batch.columns:
            values = batch.column(column.name)
            finite &= np.isfinite(values) | _are_left_out(values, column, kinds)
    return finite
