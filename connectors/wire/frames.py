"""Many ticks a message, as a map of columns."""

from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import ADJUSTMENT_CODE, CLOCK_CODE, TRADE_CODE
from firsttouch.connectors.wire.columns import (
    KIND_CODES,
    SURELY_NANOSECONDS,
    TICKS_VERSION,
    SymbolOrNone,
    UnknownKind,
    WireColumn,
    message_type,
    wire_columns,
)
from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.connectors.wire.single import is_clean, with_kinds
from firsttouch.engine.ticks import NO_SYMBOL, QUOTE, ROW_KINDS, TRADE, Place, TickBatch

MAX_FRAME_TICKS = 100_000

_COLUMNS = wire_columns()
_REQUIRED = [column for column in _COLUMNS if column.is_required]
_OPTIONAL = [column for column in _COLUMNS if not column.is_required]
_CODES = WireColumn(
    "codes",
    np.dtype("<i4"),
    0,
    Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)],
    is_required=False,
    is_nullable=False,
)
_PACKED_ABSENT = {column.name: np.array(column.absent, column.dtype).tobytes() for column in _COLUMNS}
_PACKED_SIGNS = {
    column.name: b"\xff\x00\x01" + _PACKED_ABSENT[column.name] for column in TRADE.columns if column.is_sign
}
"""The bytes that each column of signs may hold. msgspec checks arrays, but not packed values."""


def _field(column: WireColumn) -> tuple[Any, ...]:
    """A column is an array, or its values packed little-endian."""
    if column.name in QUOTE.required:
        return column.name, bytes | GenericAlias(list, column.value_type)
    # Any other row has null where a trade has its price and size.
    value_type = column.value_type | None if column.is_required else column.value_type
    return column.name, bytes | GenericAlias(list, value_type) | None, None


FrameMessage = message_type(
    "FrameMessage",
    (SymbolOrNone | list[SymbolOrNone], NO_SYMBOL),
    [*map(_field, [*_COLUMNS, _CODES]), ("kind", Any, None)],
)

DECODERS: dict[Encoding, Callable[[Any], Any]] = {
    "msgpack": msgspec.msgpack.Decoder(FrameMessage).decode,
    "json": msgspec.json.Decoder(FrameMessage).decode,
}


class CheckedFrame(NamedTuple):
    """A frame whose columns fit together."""

    rows: int
    symbols: list[str]
    """Those in use, in order of first appearance."""
    codes: NDArray[np.integer[Any]] | None
    """None if `symbol` was one string."""
    columns: dict[str, bytes]
    """The packed values of each column that the message gave."""


def check_frame(message: Any) -> CheckedFrame:
    """Takes a `FrameMessage`. Raises ValueError, with the cause, unless its columns fit together."""
    rows = len(message.ts) // 8 if isinstance(message.ts, bytes) else len(message.ts)
    if rows > MAX_FRAME_TICKS:
        raise ValueError(f"a frame may hold {MAX_FRAME_TICKS:,} ticks, and this one has {rows:,}")

    kinds = b"" if message.kind is None else _packed_kinds(message.kind, rows)
    columns = {"kind": kinds} if kinds.count(TRADE_CODE) < len(kinds) else {}
    for column in _REQUIRED:
        values = getattr(message, column.name)
        if values is None and kinds and TRADE_CODE not in kinds:
            values = _PACKED_ABSENT[column.name] * rows
        elif values is None or (not kinds and isinstance(values, list) and None in values):
            raise ValueError(f"each trade needs a `{column.name}`")
        columns[column.name] = _packed(values, column, rows)
    if (
        rows
        and message.schema_version is None
        and np.frombuffer(columns["ts"], "<i8").max() < SURELY_NANOSECONDS
    ):
        raise ValueError(
            "`ts` must be in nanoseconds, and these would all lie before March 1973. If they do, state "
            "`schema_version`"
        )
    for column in _OPTIONAL:
        if (values := getattr(message, column.name)) is not None:
            columns[column.name] = _packed(values, column, rows)
    if ADJUSTMENT_CODE in kinds and message.ratio is None:
        raise ValueError("each adjustment needs a `ratio`")
    for name, allowed in _PACKED_SIGNS.items():
        if name in columns and columns[name].translate(None, allowed):
            raise ValueError(" and ".join(f"`{one}`" for one in _PACKED_SIGNS) + " hold only -1, 0 and 1")

    names = [message.symbol] if isinstance(message.symbol, str) else message.symbol
    if not all(map(is_clean, names)):
        raise ValueError("a symbol has spaces around it or invisible characters, or is not in Unicode NFC")
    codes: NDArray[np.integer[Any]] | None
    if message.codes is not None:
        codes = np.frombuffer(_packed(message.codes, _CODES, rows), _CODES.dtype)
        if rows and not 0 <= codes.min() <= codes.max() < len(names):
            raise ValueError(f"`codes` must index the {len(names)} names in `symbol`")
    elif isinstance(message.symbol, str):
        codes = None
    elif len(names) == rows:
        codes = np.arange(rows)
    else:
        raise ValueError(f"`symbol` has {len(names)} values for {rows} ticks")
    if NO_SYMBOL in names:
        unnamed = np.array([name == NO_SYMBOL for name in names])[0 if codes is None else codes]
        if (unnamed & (np.frombuffer(kinds or bytes(rows), np.int8) != CLOCK_CODE)).any():
            raise ValueError("each row but a clock row needs a `symbol`")
    if codes is None:
        return CheckedFrame(rows, names if rows else [], None, columns)
    return CheckedFrame(rows, *symbols_in_use(names, codes), columns)


def _packed_kinds(given: Any, rows: int) -> bytes:
    """`kind` is packed, an array of names, or one name for all. msgspec cannot check such a choice."""
    if isinstance(given, bytes):
        kinds, unknown = given, list(given.translate(None, bytes(KIND_CODES.values())))
    else:
        names = given if isinstance(given, list) else [given] * rows
        unknown = [name for name in names if name not in (None, *KIND_CODES)]
        kinds = b"" if unknown else bytes(KIND_CODES[name or TRADE.name] for name in names)
    if unknown:
        raise UnknownKind(unknown[0])
    if len(kinds) != rows:
        raise ValueError(f"`kind` has {len(kinds)} values for {rows} ticks")
    return kinds


def _packed(values: bytes | list[Any], column: WireColumn, rows: int) -> bytes:
    if isinstance(values, list):
        if column.is_nullable or None in values:
            values = [column.absent if value is None else value for value in values]
        values = np.array(values, column.dtype).tobytes()
    if len(values) != rows * column.dtype.itemsize:
        raise ValueError(
            f"`{column.name}` has {len(values) / column.dtype.itemsize:g} values for {rows} ticks"
        )
    return values


def symbols_in_use(
    names: Sequence[str], codes: NDArray[np.integer[Any]]
) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct names that the codes point at, by first appearance, and codes into those."""
    used, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    numbers: dict[str, int] = {}
    renumbered = np.empty(len(used), np.int32)
    for index in np.argsort(first_rows).tolist():
        renumbered[index] = numbers.setdefault(names[used[index]], len(numbers))
    return list(numbers), renumbered[inverse]


def frames_to_batch(frames: Sequence[CheckedFrame], place: Callable[[int], Place]) -> TickBatch:
    numbers: dict[str, int] = {}
    renumbered = [[numbers.setdefault(name, len(numbers)) for name in frame.symbols] for frame in frames]
    codes = None
    if len(numbers) > 1:
        firsts = np.array([new[0] if new else 0 for new in renumbered], np.int32)
        codes, row = np.repeat(firsts, [frame.rows for frame in frames]), 0
        for frame, new in zip(frames, renumbered, strict=True):
            if len(new) > 1:
                codes[row : row + frame.rows] = np.array(new)[frame.codes]
            row += frame.rows

    columns = {}
    for column in _COLUMNS:
        name = column.name
        parts = [frame.columns.get(name, b"") for frame in frames]
        if not column.is_required:
            if not any(parts):
                continue
            parts = [
                part or _PACKED_ABSENT[name] * frame.rows for part, frame in zip(parts, frames, strict=True)
            ]
        columns[name] = np.frombuffer(bytearray().join(parts), column.dtype)
    if any("kind" in frame.columns for frame in frames):
        kinds = b"".join(frame.columns.get("kind", bytes(frame.rows)) for frame in frames)
        columns = with_kinds(columns, np.frombuffer(kinds, np.int8))
    return TickBatch(list(numbers), codes, columns, place)


def encode_frame(batch: TickBatch) -> bytes:
    """One msgpack message for all the rows, of which there must be some."""
    all_codes = batch.symbol_codes()
    if (all_codes == all_codes[0]).all():
        symbol: str | list[str] = batch.symbols[all_codes[0]]
        codes = None
    else:
        symbol, codes = symbols_in_use(batch.symbols, all_codes)
    kinds = [ROW_KINDS[code] for code in np.unique(batch.columns.get("kind", TRADE_CODE)).tolist()]
    required = {name for kind in kinds for name in kind.required}
    optional = {name for kind in kinds for name in kind.optional if name in batch.columns}
    packed: dict[str, bytes | str] = {
        column.name: batch.column(column.name).astype(column.dtype, copy=False).tobytes()
        for column in _COLUMNS
        if column.name in required or column.name in optional
    }
    for name in QUOTE.optional:
        if name in packed and np.isnan(batch.columns[name]).all():
            del packed[name]
    if kinds != [TRADE]:
        packed["kind"] = kinds[0].name if len(kinds) == 1 else batch.columns["kind"].astype(np.int8).tobytes()
    if codes is not None:
        packed["codes"] = codes.astype(_CODES.dtype, copy=False).tobytes()
    return msgspec.msgpack.encode(FrameMessage(symbol=symbol, schema_version=TICKS_VERSION, **packed))
