"""One tick a message, as a msgpack or JSON map."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import repeat
from struct import pack
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import TRADE_CODE
from firsttouch.connectors.sources.cells.symbols import cleaned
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
    Columns,
    KindName,
    OwnColumn,
    Symbol,
    SymbolOrNone,
    codes_in,
    is_absent,
    message_type,
    texts,
    to_columns,
    to_keys,
)
from firsttouch.connectors.wire.encodings import Encoding, can_name_a_field
from firsttouch.engine.ticks import (
    CLOCK,
    MAX_SYMBOLS,
    NO_SYMBOL,
    QUOTE,
    ROW_KINDS,
    TRADE,
    Column,
    Place,
    TickBatch,
    ValueType,
)

_CODE = np.dtype(np.int32)
_STRUCT_CODES = {np.dtype("<i8"): "q", np.dtype("<f8"): "d", np.dtype("i1"): "b", _CODE: "i"}
_KIND_CODES: dict[str | None, int] = dict([(None, TRADE_CODE), *KIND_CODES.items()])
_OF_PLAIN_TRADE = [column for column in TRADE.columns if column.name not in (*QUOTE.optional, "candle_open")]


def _trade_field(column: Column) -> tuple[Any, ...]:
    value_type = VALUE_TYPES[column.holds]
    if column.name in TRADE.required:
        return column.name, value_type
    # A side needs no null, since it has 0 for unknown.
    if column.holds is ValueType.SIDE:
        return column.name, value_type, column.absent
    return column.name, value_type | None, None


_TRADE_FIELDS = list(map(_trade_field, _OF_PLAIN_TRADE))
_NEVER_NULL = {name for name, _, *default in _TRADE_FIELDS if default != [None]}
_ROW_FIELDS = [
    _TRADE_FIELDS[0],
    # A volume of null differs from none, so it is left to the reader.
    *((key, float if key == VOLUME else VALUE_TYPES[KEYS[key].holds] | None, None) for key in list(KEYS)[1:]),
    ("kind", KindName | None, None),
]


def _decoders(message: Any) -> dict[Encoding, Callable[[Any], Any]]:
    return {"msgpack": msgspec.msgpack.Decoder(message).decode, "json": msgspec.json.Decoder(message).decode}


# Python reads `tick.price` twice as fast as it runs getattr or attrgetter, which would slow all decoding
# by a fifth. So this code is written out for each field. No input or user's name reaches an eval.
@cache
def _values_of(field: str) -> Callable[[Sequence[Any]], list[Any]]:
    return eval(f"lambda ticks: [tick.{field} for tick in ticks]")  # type: ignore[no-any-return]


def _completeness(code: int, shared: Iterable[str | None]) -> Callable[[Any], bool]:
    """Tests that a row of this kind has all that it needs, and no key that may mean something else there."""
    kind, allowed = ROW_KINDS[code], ALLOWED_KEYS[code].union(shared)
    tests = [f"tick.{key} is not None" for key in NEEDED_KEYS[code]]
    tests += [f"tick.{key} is None" for key in KEYS if key not in allowed]
    if kind is not CLOCK:
        tests.append("tick.symbol != ''")
    if "end" in COLUMNS_BY_KEY[code]:
        tests.append(f"(tick.end is None or tick.end >= {SURELY_NANOSECONDS} or tick.schema_version == 1)")
    return eval(f"lambda tick: {' and '.join(tests)}")  # type: ignore[no-any-return]


class SingleTicks:
    """Decodes our own single messages, which may have these columns of the user's."""

    def __init__(self, own: Sequence[OwnColumn] = ()) -> None:
        # A message with any other of them is left to the reader.
        self._own = {f"own{n}": column for n, column in enumerate(own) if can_name_a_field(column.key)}
        rename = {field: column.key for field, column in self._own.items()}
        fields = [
            (field, float | None, msgspec.UNSET if column.shared_key else None)
            for field, column in self._own.items()
        ]
        self._trade_type = message_type("TradeMessage", (Symbol,), _TRADE_FIELDS + fields, rename=rename)
        self.row_type = message_type(
            "TickMessage", (SymbolOrNone, NO_SYMBOL), _ROW_FIELDS + fields, rename=rename
        )
        self.trade_decoders = _decoders(self._trade_type)
        """For trades with no quote. Most messages are these, and each key not looked at saves time."""
        self.decoders = _decoders(self.row_type)
        """For rows of any kind."""
        self._shared = {column.shared_key for column in own if column.shared_key}
        self._is_complete = {name: _completeness(code, self._shared) for name, code in _KIND_CODES.items()}

    def needs_no_reader(self, tick: Any) -> bool:
        """Whether a row can be used as it is. If not, it is read as a line of a file would be."""
        is_in_nanoseconds = tick.ts >= SURELY_NANOSECONDS or tick.schema_version is not None
        return is_in_nanoseconds and is_clean(tick.symbol) and self.is_complete(tick)

    def is_complete(self, tick: Any) -> bool:
        return self._is_complete[tick.kind](tick)

    def to_batch(self, ticks: Sequence[Any], place: Callable[[int], Place]) -> TickBatch:
        """`ticks` are all from `trade_decoders`, or all from `decoders`."""
        if type(ticks[0]) is self._trade_type:
            columns = _arrays(ticks, _OF_PLAIN_TRADE, _NEVER_NULL)
            columns |= self._own_arrays(ticks)
        else:
            kinds = _array([_KIND_CODES[tick.kind] for tick in ticks], np.dtype("i1"))
            keys = {key: KEYS[key] for code in codes_in(kinds) for key in COLUMNS_BY_KEY[code]}
            by_key = _arrays(ticks, keys.values(), {"ts"})
            if VOLUME in keys:
                by_key.setdefault(VOLUME, np.full(len(ticks), NO_VOLUME))
            columns = to_columns(by_key | self._own_arrays(ticks), kinds)
        names = [tick.symbol for tick in ticks]
        numbers = {symbol: code for code, symbol in enumerate(dict.fromkeys(names))}
        codes = _array([numbers[name] for name in names], _CODE) if len(numbers) > 1 else None
        return TickBatch(list(numbers), codes, columns, place)

    def _own_arrays(self, ticks: Sequence[Any]) -> Columns:
        arrays = {}
        for field, column in self._own.items():
            values = _values_of(field)(ticks)
            if key := column.shared_key:
                ours = _values_of(key)(ticks) if hasattr(ticks[0], key) else repeat(None)
                values = [b if a is msgspec.UNSET else a for a, b in zip(values, ours, strict=False)]
            arrays[column.name] = _array([np.nan if x is None else x for x in values], np.dtype("<f8"))
        return arrays


@lru_cache(MAX_SYMBOLS)
def is_clean(symbol: str) -> bool:
    """Whether the file readers would leave this symbol unchanged."""
    return symbol == cleaned(symbol) and "\ufffd" not in symbol


def _arrays(ticks: Sequence[Any], keys: Iterable[Column], never_null: set[str]) -> Columns:
    """The values of each key that any of the ticks has."""
    arrays = {}
    for key in keys:
        values = _values_of(key.name)(ticks)
        if key.name not in never_null:
            if values[0] is None and values.count(None) == len(values):
                continue
            absent = NO_VOLUME if key.name == VOLUME else key.absent
            values = [absent if value is None else value for value in values]
        arrays[key.name] = texts(values) if key.holds is ValueType.TEXT else _array(values, key.dtype)
    return arrays


def _array(values: Sequence[float], dtype: np.dtype[Any]) -> NDArray[Any]:
    # Twice as quick as np.array on a list.
    return np.frombuffer(bytearray(pack(f"{len(values)}{_STRUCT_CODES[dtype]}", *values)), dtype)


@cache
def _sent_type(keys: tuple[str, ...]) -> Any:
    fields = [("ts", int), *((key, Any, None) for key in (*keys, "kind"))]
    return message_type("TickMessage", (str, NO_SYMBOL), fields)


def encode_ticks(batch: TickBatch, encoding: Encoding) -> list[bytes]:
    """A message for each row."""
    by_key, kinds = to_keys(batch), batch.column("kind")
    ours = {
        key: (values if is_given.all() else np.where(is_given, values, np.array(None))).tolist()
        for key, (values, is_given) in by_key.items()
        if key in KEYS and key != "ts" and is_given.any()
    }
    names = [None if code == TRADE_CODE else ROW_KINDS[code].name for code in kinds.tolist()]
    symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
    ticks = list(map(_sent_type(tuple(ours)), batch.ts.tolist(), symbols, *ours.values(), names))
    is_early = batch.ts < SURELY_NANOSECONDS
    if "end" in by_key:
        is_early |= (by_key["end"][0] < SURELY_NANOSECONDS) & ~is_absent(by_key["end"][0], KEYS["end"])
    for row in np.flatnonzero(is_early).tolist():
        ticks[row].schema_version = TICKS_VERSION

    is_finite = np.ones(len(batch), np.bool_)
    if by_key.keys() - KEYS.keys():
        ticks = msgspec.to_builtins(ticks)
    for key, (values, is_given) in by_key.items():
        if key not in KEYS:
            for row, value in zip(np.flatnonzero(is_given).tolist(), values[is_given].tolist(), strict=True):
                ticks[row][key] = value
            is_finite &= ~np.isinf(values)
        elif values.dtype.kind == "f":
            is_finite &= np.isfinite(values) | ~is_given
    if encoding == "msgpack":
        return list(map(msgspec.msgpack.Encoder().encode, ticks))
    # JSON has no NaN or infinity. Such a tick goes as msgpack, so that the screen sees what a replay would.
    return [
        (msgspec.json if fits else msgspec.msgpack).encode(tick)
        for tick, fits in zip(ticks, is_finite.tolist(), strict=True)
    ]
