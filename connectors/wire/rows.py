"""Output rows, one a message: a map of the table's columns and `schema_version`."""

from base64 import b64decode
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import inf, nan
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from firsttouch.connectors.wire.encodings import (
    AVRO_MARK,
    SCHEMA_VERSION,
    UNDECODABLE,
    Encoding,
    can_name_a_field,
    encoding_of,
    later_version,
)
from firsttouch.engine.errors import InputError
from firsttouch.engine.tables import TIME

_ENCODERS = {"msgpack": msgspec.msgpack.Encoder().encode, "json": msgspec.json.Encoder().encode}
_DECODERS = {
    "msgpack": msgspec.msgpack.Decoder(dict[str, Any]).decode,
    "json": msgspec.json.Decoder(dict[str, Any]).decode,
}
# JSON has no NaN and no infinity. msgspec writes null for all three, which is right only for NaN.
_INFINITIES = {inf: "Infinity", -inf: "-Infinity"}


def encode_rows(table: pa.Table, encoding: Encoding) -> list[bytes]:
    columns = [_values(column, encoding) for column in table.columns]
    rows = map(_row_type(tuple(table.schema.names)), *columns)
    return list(map(_ENCODERS[encoding], rows))


@cache
def _row_type(names: tuple[str, ...]) -> Callable[..., Any]:
    # A user's feature may have any name.
    if not all(map(can_name_a_field, names)):
        return lambda *values: dict(zip(names, values, strict=True), schema_version=SCHEMA_VERSION)
    fields = {f"column{number}": name for number, name in enumerate(names)}
    version = ("schema_version", int, SCHEMA_VERSION)
    return msgspec.defstruct("Row", [*fields, version], rename=fields, gc=False)


def _values(column: pa.ChunkedArray, encoding: Encoding) -> Iterable[Any]:
    if column.null_count:
        values: Iterable[Any] = (column.cast(pa.int64()) if column.type == TIME else column).to_pylist()
        has_infinity = column.type == pa.float64()
    else:
        array = column.to_numpy()
        array = array.view(np.int64) if array.dtype.kind == "M" else array
        # A memoryview makes each number only as its row is encoded, which is twice as quick as a list.
        values = array.tolist() if array.dtype.hasobject else array.data
        has_infinity = encoding == "json" and array.dtype.kind == "f" and bool(np.isinf(array).any())
    return [_INFINITIES.get(x, x) for x in values] if has_infinity and encoding == "json" else values


def decode_row(message: bytes | None) -> dict[str, Any]:
    """A row as its encoding gives it, without `schema_version`."""
    try:
        row = _DECODERS[encoding_of(message or b"")](message or b"")
    except UNDECODABLE:
        row = {}
    version = row.pop("schema_version", None)
    if not isinstance(version, int):
        if message and message.startswith(AVRO_MARK):
            raise InputError("a row is in Avro. Give --schema-registry")
        raise InputError("a message is not one of firsttouch's rows")
    if version > SCHEMA_VERSION:
        raise InputError(later_version(version))
    return row


def rows_to_table(rows: Sequence[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """A column that was added after a row was written is NaN or null in that row."""
    columns, is_rejects = [], "reason" in schema.names
    for field in schema:
        values = [row.get(field.name) for row in rows]
        if field.type == pa.float64():
            # Null stands for NaN, except in a reject. There only a screened tick's price and size are known.
            of_tick = field.name in ("price", "size")
            values = [
                float(value)
                if value is not None
                else (nan if not is_rejects or (of_tick and row["seq"] is not None) else None)
                for value, row in zip(values, rows, strict=True)
            ]
        elif field.type == pa.binary():
            values = [b64decode(value) if isinstance(value, str) else value for value in values]
        columns.append(pa.array(values, field.type))
    return pa.table(columns, schema=schema)
