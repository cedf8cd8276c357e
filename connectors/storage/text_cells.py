"""How times, bytes and numbers that are not finite are written in CSV and JSON, and read back exactly."""

import base64
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firsttouch.engine.tables import TIME

# Spreadsheets run text that starts like a formula, even in quotes, but not after an apostrophe.
# Text that starts with an apostrophe gets one too, so that reading can always take one off.
_NEEDS_APOSTROPHE = r"^(['\t\r\n]|\s*[=+\-@])"


def to_csv_cells(column: pa.ChunkedArray) -> Any:
    if column.type == pa.binary():
        column = _to_base64(column)
    if column.type == pa.string():
        return pc.replace_substring_regex(column, _NEEDS_APOSTROPHE, r"'\1", max_replacements=1)
    return column


def to_csv_heading(name: str) -> str:
    """A user's feature may have any name. It starts with `f_`, and so never like a formula."""
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def csv_cell_type(kind: pa.DataType) -> pa.DataType:
    return pa.string() if kind in (TIME, pa.binary()) else kind


def from_csv_cells(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        escaped = pc.starts_with(cells, "'")
        cells = pc.if_else(escaped, pc.utf8_slice_codeunits(cells, 1), cells)
    return _from_text(cells, kind)


def to_json_values(column: pa.ChunkedArray, null_is_nan: bool) -> list[Any]:
    """JSON has no infinity, so it goes as text. So does NaN where null already means "unknown"."""
    if column.type == TIME:
        column = pc.replace_substring(column.cast(pa.string()), " ", "T")
    elif column.type == pa.binary():
        column = _to_base64(column)
    values: list[Any] = column.to_pylist()
    if column.type == pa.float64():
        for row in pc.indices_nonzero(pc.invert(pc.is_finite(column))).to_pylist():
            values[row] = None if null_is_nan and math.isnan(values[row]) else str(values[row])
    return values


def from_json_values(values: list[Any], kind: pa.DataType, null_is_nan: bool) -> pa.Array:
    if kind == pa.float64():
        null = math.nan if null_is_nan else None
        values = [null if value is None else float(value) for value in values]
    return _from_text(pa.array(values, csv_cell_type(kind)), kind)


def _to_base64(column: pa.ChunkedArray) -> pa.Array:
    texts = [None if data is None else base64.b64encode(data) for data in column.to_pylist()]
    return pa.array(texts, pa.string())


def _from_text(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == pa.binary():
        return pa.array(
            [None if text is None else base64.b64decode(text) for text in cells.to_pylist()], kind
        )
    if kind == TIME:
        # Arrow writes the first second of the int64 range, where a corrupt time may lie, but cannot read it.
        texts = pc.utf8_rtrim(cells.fill_null("NaT"), "Z").to_pylist()
        nanoseconds = np.array(texts, "datetime64[ns]").view(np.int64)
        return pa.array(nanoseconds, kind, mask=np.asarray(cells.is_null()))
    return cells
