"""Many ticks a message, as a map of columns."""

from collections.abc import Callable, Sequence
from itertools import chain
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import CANDLE_CODE, CLOCK_CODE, EVENT_CODE, TRADE_CODE
from firsttouch.connectors.sources.written_keys import COLUMNS_BY_KEY
from firsttouch.connectors.wire.columns import (
    ALLOWED_KEYS,
    KEYS,
    KIND_CODES,
    NEEDED_KEYS,
    NO_VOLUME,
    SURELY_NANOSECONDS,
    TICKS_VERSION,
    VALUE_TYPES,
    VOLUME,
    OwnColumn,
    SymbolOrNone,
    UnknownKind,
    codes_in,
    message_type,
    texts,
    to_columns,
    to_keys,
)
from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.connectors.wire.single import is_clean
from firsttouch.engine.ticks import (
    NO_SYMBOL,
    ROW_KINDS,
    TRADE,
    Column,
    Place,
    TickBatch,
    ValueType,
    column_named,
)

MAX_FRAME_TICKS = 100_000

_CODE = np.dtype("<i4")
_OF_TRADES = COLUMNS_BY_KEY[TRADE_CODE]
_ONLY_TRADES = [TRADE_CODE]
_SIZES = [(key, column.dtype.itemsize) for key, column in KEYS.items()]
_SIGNS, _SIGNS_OF_TRADES = (
    {key: np.array([-1, 0, 1, one.absent], np.int8).tobytes() for key, one in keys.items() if one.is_sign}
    for keys in (KEYS, _OF_TRADES)
)
"""The bytes that each column of signs may hold. msgspec checks arrays, but not packed values."""


def _field(key: Column) -> tuple[Any, ...]:
    """A column is an array, or its values packed little-endian."""
    if key.name == "ts":
        return key.name, bytes | GenericAlias(list, VALUE_TYPES[key.holds])
    array = GenericAlias(list, VALUE_TYPES[key.holds] | None)
    return key.name, (array if key.holds is ValueType.TEXT else bytes | array) | None, None


_FIELDS = [
    *map(_field, KEYS.values()),
    ("codes", bytes | list[Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]] | None, None),
    ("kind", Any, None),
]
_SYMBOL = (SymbolOrNone | list[SymbolOrNone], NO_SYMBOL)
_FrameMessage = message_type("FrameMessage", _SYMBOL, _FIELDS)


class _Decoders(NamedTuple):
    """For one encoding."""

    only_our_keys: Callable[[Any], Any]
    our_keys: Callable[[Any], Any]
    every_key: Callable[[Any], Any]
    own_column: Callable[[Any], Any]


_TYPES = (
    _FrameMessage,
    message_type("FrameMessage", _SYMBOL, _FIELDS, strict=False),
    dict[str, msgspec.Raw],
    bytes | list[float | bool | None] | None,
)
_DECODERS: dict[Encoding, _Decoders] = {
    "msgpack": _Decoders(*(msgspec.msgpack.Decoder(one).decode for one in _TYPES)),
    "json": _Decoders(*(msgspec.json.Decoder(one).decode for one in _TYPES)),
}


class CheckedFrame(NamedTuple):
    """A frame whose columns fit together."""

    rows: int
    symbols: list[str]
    """Those in use, in order of first appearance."""
    codes: NDArray[np.integer[Any]] | None
    """None if `symbol` was one string."""
    columns: dict[str, Any]
    """The values of each key that the message gave, packed unless they are text.

    The user's own are under their names in a batch.
    """
    unused: Sequence[str]
    """Its keys that mean nothing to its kinds of row, and are not among the user's columns."""


def read_frame(value: bytes, encoding: Encoding, own: Sequence[OwnColumn] = ()) -> CheckedFrame:
    """Raises one of `UNDECODABLE`, with the cause, unless the message is a frame whose columns fit."""
    decoders = _DECODERS[encoding]
    others: dict[str, msgspec.Raw] = {}
    try:
        message = decoders.only_our_keys(value)
    except msgspec.ValidationError:
        message = decoders.our_keys(value)
        others = {k: v for k, v in decoders.every_key(value).items() if k not in message.__struct_fields__}
    rows = len(message.ts) // 8 if isinstance(message.ts, bytes) else len(message.ts)
    if rows > MAX_FRAME_TICKS:
        raise ValueError(f"a frame may hold {MAX_FRAME_TICKS:,} ticks, and this one has {rows:,}")

    kinds = b"" if message.kind is None else _packed_kinds(message.kind, rows)
    present = [code for code in KIND_CODES.values() if code in kinds] if kinds else _ONLY_TRADES
    columns = _our_columns(message, rows, present, states_kinds=bool(kinds))
    symbols, codes = _symbols(message, rows, kinds)
    if not (kinds or own or others) and ALLOWED_KEYS[TRADE_CODE].issuperset(columns):
        return CheckedFrame(rows, symbols, codes, columns, ())

    unused = set(columns).difference(*[ALLOWED_KEYS[code] for code in present])
    for column in own:
        unused.discard(column.shared_key or "")
        if column.key in others:
            try:
                values = decoders.own_column(others.pop(column.key))
            except msgspec.ValidationError as error:
                raise ValueError(f"`{column.key}` must hold numbers: {error}") from None
            if values is not None:
                columns[column.name] = _packed(values, column.key, np.dtype("<f8"), np.nan, rows)
        elif (key := column.shared_key) and key in columns:
            columns[column.name] = columns[key]
    if present != _ONLY_TRADES:
        columns["kind"] = kinds
    if CANDLE_CODE in present and VOLUME not in columns:
        columns[VOLUME] = np.full(rows, NO_VOLUME, "<f8").tobytes()
    return CheckedFrame(rows, symbols, codes, columns, sorted([*unused, *others]))


def _our_columns(message: Any, rows: int, present: list[int], *, states_kinds: bool) -> dict[str, Any]:
    columns = {}
    for key, size in _SIZES:
        if (values := getattr(message, key)) is None:
            continue
        if type(values) is bytes and len(values) == rows * size:
            columns[key] = values
        elif states_kinds or key not in TRADE.required or type(values) is bytes or None not in values:
            columns[key] = _packed(values, key, KEYS[key].dtype, KEYS[key].absent, rows)
    for code in present:
        for key in NEEDED_KEYS[code]:
            if key not in columns:
                raise ValueError(f"each {ROW_KINDS[code].name} needs {'an' if key == 'end' else 'a'} `{key}`")
    if message.schema_version is None and rows and _are_all_early(np.frombuffer(columns["ts"], "<i8")):
        raise ValueError(
            "`ts` must be in nanoseconds, and these would all lie before March 1973. If they do, state "
            "`schema_version`"
        )
    for key, allowed in (_SIGNS if EVENT_CODE in present else _SIGNS_OF_TRADES).items():
        if key in columns and columns[key].translate(None, allowed):
            raise ValueError(" and ".join(f"`{one}`" for one in _SIGNS) + " hold only -1, 0 and 1")
    return columns


def _are_all_early(ts: NDArray[np.int64]) -> bool:
    return bool(ts[0] < SURELY_NANOSECONDS and ts.max() < SURELY_NANOSECONDS)


def _symbols(message: Any, rows: int, kinds: bytes) -> tuple[list[str], NDArray[np.integer[Any]] | None]:
    names = [message.symbol] if isinstance(message.symbol, str) else message.symbol
    if not all(map(is_clean, names)):
        raise ValueError("a symbol has spaces around it or invisible characters, or is not in Unicode NFC")
    codes: NDArray[np.integer[Any]] | None
    if message.codes is not None:
        codes = np.frombuffer(_packed(message.codes, "codes", _CODE, 0, rows), _CODE)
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
        return names if rows else [], None
    return symbols_in_use(names, codes)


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


def _packed(values: bytes | list[Any], key: str, dtype: np.dtype[Any], absent: Any, rows: int) -> Any:
    if isinstance(values, bytes):
        packed: Any = values
        count = len(values) / dtype.itemsize
    elif dtype.hasobject:
        packed, count = texts(values), len(values)
    else:
        filled = [absent if value is None else value for value in values] if None in values else values
        packed, count = np.array(filled, dtype).tobytes(), len(values)
    if count != rows:
        raise ValueError(f"`{key}` has {count:g} values for {rows} ticks")
    return packed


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

    keys = dict.fromkeys(chain.from_iterable([frame.columns for frame in frames]))
    if "kind" in keys:
        by_key = {key: _joined(frames, key, KEYS.get(key) or column_named(key)) for key in keys}
        columns = to_columns(by_key, by_key["kind"])
    else:
        # Any other key of ours means nothing to a trade.
        columns = {
            key: _joined(frames, key, column_named(key))
            for key in keys
            if key in _OF_TRADES or key not in KEYS
        }
    return TickBatch(list(numbers), codes, columns, place)


def _joined(frames: Sequence[CheckedFrame], key: str, column: Column) -> NDArray[Any]:
    parts: list[Any] = [
        frame.columns[key] if key in frame.columns else np.full(frame.rows, column.absent, column.dtype)
        for frame in frames
    ]
    if column.holds is ValueType.TEXT:
        return np.concatenate(parts)
    return np.frombuffer(bytearray().join(parts), column.dtype)


def encode_frame(batch: TickBatch) -> bytes:
    """One msgpack message for all the rows, of which there must be some."""
    all_codes, kinds = batch.symbol_codes(), batch.column("kind")
    if (all_codes == all_codes[0]).all():
        symbol: str | list[str] = batch.symbols[all_codes[0]]
        codes = None
    else:
        symbol, codes = symbols_in_use(batch.symbols, all_codes)
    message: dict[str, Any] = {"ts": None, "symbol": symbol}
    present = codes_in(kinds)
    for key, (values, is_given) in to_keys(batch).items():
        if key in _SIGNS and len(present) > 1 and EVENT_CODE not in present:
            # Only an event's side can be left out.
            values = np.where(is_given, values, np.int8(_OF_TRADES[key].absent))
        if is_given[0] or is_given.any():
            message[key] = values.tolist() if values.dtype.hasobject else values.tobytes()
    if codes is not None:
        message["codes"] = codes.astype(_CODE, copy=False).tobytes()
    if present != _ONLY_TRADES:
        message["kind"] = ROW_KINDS[present[0]].name if len(present) == 1 else kinds.astype(np.int8).tobytes()
    return msgspec.msgpack.encode(message | {"schema_version": TICKS_VERSION})
