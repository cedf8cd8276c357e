"""Avro messages, to and from the msgpack maps that the rest of firsttouch reads and writes.

A message is framed as Confluent's serializers do it: a zero byte, the schema's id in four, and the record.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from io import BytesIO
from typing import Any

import fastavro
import msgspec
import numpy as np
import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from firsttouch.connectors.wire.columns import KEYS, SURELY_NANOSECONDS
from firsttouch.connectors.wire.encodings import AVRO_MARK
from firsttouch.engine.tables import TIME
from firsttouch.engine.ticks import ValueType

MAX_AVRO_BYTES = 2**20
"""Lower than for other messages, since a byte of Avro can stand for a whole record."""

_FRAMING_BYTES = 5
_NAMESPACE = "firsttouch"
_TIMESTAMP = {"type": "long", "logicalType": "timestamp-nanos"}
_COLUMN_TYPES: dict[pa.DataType, Any] = {
    pa.string(): "string",
    pa.binary(): "bytes",
    pa.bool_(): "boolean",
    pa.int64(): "long",
    pa.float64(): "double",
    TIME: _TIMESTAMP,
}
_VALUE_TYPES: dict[ValueType, Any] = {
    ValueType.TIME: _TIMESTAMP,
    ValueType.PRICE: "double",
    ValueType.AMOUNT: "double",
    ValueType.SIDE: "int",
    ValueType.SIGN: "int",
    ValueType.TEXT: "string",
}
_TICK_KEYS = {"symbol": "string", "kind": "string"} | {
    key: _VALUE_TYPES[one.holds] for key, one in KEYS.items()
}

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(dict[str, Any]).decode


def schema_id(message: bytes | None) -> int | None:
    """None if the message is not framed as Avro."""
    if not message or not message.startswith(AVRO_MARK) or len(message) < _FRAMING_BYTES:
        return None
    return int.from_bytes(message[1:_FRAMING_BYTES], signed=True)


def _instant(nanoseconds: int, value: int, *_: Any) -> int:
    return value * nanoseconds


def _local_time(unit: Any, value: int, *_: Any) -> str:
    return str(np.datetime64(value, unit))


def _decimal(value: bytes, schema: Mapping[str, Any], *_: Any) -> float | int | str:
    """A whole number stays exact, since it may be a trade id."""
    unscaled = int.from_bytes(value, signed=True)
    if scale := schema.get("scale", 0):
        return float(Decimal(f"{unscaled}e-{scale}"))
    return unscaled if abs(unscaled) < 2**63 else str(unscaled)


_UNITS = {"millis": ("ms", 10**6), "micros": ("us", 10**3), "nanos": ("ns", 1)}
# fastavro would give datetimes, which have no nanoseconds. Its table of readers is shared by the process, so
# ours go under names of their own, which `AvroReader` writes into its copy of a schema.
_OWN_READERS: dict[tuple[str, str], Callable[..., Any]] = {
    **{("long", f"timestamp-{name}"): partial(_instant, factor) for name, (_, factor) in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): partial(_local_time, unit) for name, (unit, _) in _UNITS.items()},
    ("bytes", "decimal"): _decimal,
    ("fixed", "decimal"): _decimal,
}
for (_kind, _logical), _read in _OWN_READERS.items():
    LOGICAL_READERS[f"{_kind}-{_NAMESPACE}-{_logical}"] = _read


class AvroReader:
    """Turns messages of one writer's schema into msgpack. Raises ValueError if it cannot use the schema."""

    def __init__(self, schema: str, referenced: Sequence[str] = ()) -> None:
        """`referenced` are the schemas that define its named types, each after those that it needs itself."""
        named: dict[str, Any] = {}
        try:
            for text in referenced:
                fastavro.parse_schema(_with_own_readers(json.loads(text)), named)
            # Only a parsed record carries its named types along. One with a single field has the same bytes.
            field = {"name": "value", "type": _with_own_readers(json.loads(schema))}
            parsed: Any = fastavro.parse_schema({"type": "record", "name": "_", "fields": [field]}, named)
            _check_bounded(parsed, named, {})
        except Exception as error:  # fastavro has no common base for what it raises.
            raise ValueError(f"{error!s:.200}") from None
        self._schema, top = parsed, parsed["fields"][0]["type"]
        is_record = isinstance(top, dict) and top["type"] == "record"
        self._fields: Any = top["fields"] if is_record else []
        self._keys = [str(field.get("column", field["name"])) for field in self._fields]
        self._instants = [
            key for key, field in zip(self._keys, self._fields, strict=True) if _is_instant(field)
        ]
        is_row = is_record and "table" in top
        self._left_out_if_null = (
            [] if is_row else [key for key in self._keys if key in (*_TICK_KEYS, "schema_version")]
        )

    def to_msgpack(self, message: bytes) -> bytes:
        """Raises ValueError if the message does not follow the schema."""
        body = BytesIO(message)
        body.seek(_FRAMING_BYTES)
        try:
            wrapper: Any = fastavro.schemaless_reader(body, self._schema)
            value = wrapper["value"]
            packed = _pack(self._as_map(value) if self._fields else value)
        except Exception as error:
            raise ValueError(f"{error!s:.100}" or "it ends too soon") from None
        if left := len(message) - body.tell():
            raise ValueError(f"{left:,} bytes are left over")
        return packed

    def _as_map(self, record: Any) -> dict[str, Any]:
        values = dict(zip(self._keys, record.values(), strict=True))
        for key in self._left_out_if_null:
            if values[key] is None:
                del values[key]
        for key in self._instants:
            # So small a number would be taken for another unit.
            is_early = type(ts := values.get(key)) is int and ts < SURELY_NANOSECONDS
            if is_early and not values.get("schema_version"):
                values[key] = f"{np.datetime64(ts, 'ns')}Z"
        return values


def _with_own_readers(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_with_own_readers, schema))
    if not isinstance(schema, dict):
        return schema
    nested = {
        key: _with_own_readers(schema[key]) for key in ("type", "fields", "items", "values") if key in schema
    }
    if (str(schema.get("type")), str(schema.get("logicalType"))) in _OWN_READERS:
        nested["logicalType"] = f"{_NAMESPACE}-{schema['logicalType']}"
    return schema | nested


def _is_instant(field: Mapping[str, Any]) -> bool:
    branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
    names = (str(branch.get("logicalType")) for branch in branches if isinstance(branch, dict))
    return any(name.startswith(f"{_NAMESPACE}-timestamp") for name in names)


def _check_bounded(schema: Any, named: Mapping[str, Any], records: dict[str, bool]) -> bool:
    """Raises if a few bytes could stand for endless data. Gives whether a value takes any bytes.

    `records` has each record that has been met, and whether its check has ended.
    """
    if isinstance(schema, list):
        for branch in schema:
            _check_bounded(branch, named, records)
        return True
    if isinstance(schema, str):
        return _check_bounded(named[schema], named, records) if schema in named else schema != "null"
    kind = schema["type"]
    if kind in ("record", "error"):
        if records.get(name := schema["name"]) is False:
            raise ValueError(f"the record {name} holds itself")
        if name not in records:
            records[name] = False
            if not sum(_check_bounded(field["type"], named, records) for field in schema["fields"]):
                raise ValueError(f"the record {name} holds no data")
            records[name] = True
    elif kind == "array" and not _check_bounded(schema["items"], named, records):
        raise ValueError("an array's items hold no data")
    elif kind == "map":
        _check_bounded(schema["values"], named, records)
    return kind != "null" and not (kind == "fixed" and schema["size"] == 0)


class AvroWriter:
    """Turns msgpack maps into messages of one schema.

    Every field may be null and has that as its default, so a schema with more or fewer columns is compatible.
    """

    def __init__(self, name: str, types: Mapping[str, Any], **attributes: str) -> None:
        types = {**types, "schema_version": "int"}
        self._names = _field_names(types)
        fields = [
            {"name": self._names[key], "type": ["null", kind], "default": None}
            | ({"column": key} if self._names[key] != key else {})
            for key, kind in types.items()
        ]
        schema = {"type": "record", "name": name, "namespace": _NAMESPACE, **attributes, "fields": fields}
        self.schema = json.dumps(schema)
        self._parsed = fastavro.parse_schema(schema)

    def from_msgpack(self, messages: Iterable[bytes], number: int) -> list[bytes]:
        """`number` is the id that the registry gave to `schema`."""
        framing, written = AVRO_MARK + number.to_bytes(4), []
        for values in map(_unpack, messages):
            body = BytesIO()
            fastavro.schemaless_writer(body, self._parsed, {self._names[key]: values[key] for key in values})
            written.append(framing + body.getvalue())
        return written


def _field_names(keys: Iterable[str]) -> dict[str, str]:
    """Avro's names have only ASCII letters, digits and underscores. A user's column may have any."""
    valid = {key: re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", key) for key in keys}
    names = {key: key for key, name in valid.items() if name == key}
    for key, name in valid.items():
        while key not in names and name in names.values():
            name += "_"
        names.setdefault(key, name)
    return names


@cache
def row_writer(table: str, schema: pa.Schema) -> AvroWriter:
    return AvroWriter(table, {field.name: _COLUMN_TYPES[field.type] for field in schema}, table=table)


def tick_writer(messages: Iterable[bytes]) -> AvroWriter:
    """For these single ticks. Any key that is not ours is a numeric column of the user's."""
    keys = set[str]().union(*map(_unpack, messages)) - {*_TICK_KEYS, "schema_version"}
    return _tick_writer(tuple(sorted(keys)))


@cache
def _tick_writer(own_keys: tuple[str, ...]) -> AvroWriter:
    return AvroWriter("tick", _TICK_KEYS | dict.fromkeys(own_keys, "double"))
