"""Helpers for Arrow columns that all the cell readers share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH

Mask = NDArray[np.bool_]

BLANK = ("", "nan", "null", "none", "na", "n/a")
"""How text says that it has no value, once trimmed and in lower case."""


class CellFault(NamedTuple):
    """Cells that cannot be read. `cause` completes a sentence that starts with the cell's value."""

    rows: Mask
    cause: str


def faults_of(*candidates: tuple[Mask, str]) -> list[CellFault]:
    return [CellFault(rows, cause) for rows, cause in candidates if rows.any()]


def is_text(array: pa.Array) -> bool:
    return bool(array.type == pa.string() or array.type == pa.large_string())


def as_text(array: pa.Array) -> pa.Array:
    """Any column as text, with "" for null."""
    if not is_text(array):
        try:
            array = array.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(f"a column of type {array.type} holds no times, numbers or text") from None
    return array.fill_null("") if array.null_count else array


def shortened(array: pa.Array) -> pa.Array:
    """Cuts the text that many rows may share, so that writing it out for each cannot fill the memory.

    What is cut is still too long for a symbol, and is no number or time.
    """
    kind, longest = array.type, MAX_SYMBOL_LENGTH + 1
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        if (values := shortened(own := array.values)) is own:
            return array
        offsets = pa.array(to_numpy(array.offsets))
        return type(array).from_arrays(offsets, values, mask=array.is_null())
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        # Each view is 16 bytes, of which the first four are its length.
        views = np.frombuffer(array.buffers()[1] or b"", "<i4", 4 * len(array), 16 * array.offset).reshape(
            -1, 4
        )
        views = (
            np.where(to_numpy(array.is_null())[:, None], np.int32(0), views) if array.null_count else views
        )
        if not (is_long := views[:, 0] > 4 * longest).any():
            return array
        emptied = pa.py_buffer(np.where(is_long[:, None], np.int32(0), views))
        others = pa.Array.from_buffers(kind, len(array), [None, emptied, *array.buffers()[2:]])
        # The first long text stands in for all.
        first = str(array[int(is_long.argmax())].as_py())[:longest] + "..."
        return pc.if_else(is_long, first, others.cast(pa.large_string()))
    if not pa.types.is_dictionary(kind):
        return array
    values = array.dictionary
    if not len(values) or values.nbytes <= longest or pa.types.is_primitive(values.type):
        return array
    if pc.max(pc.binary_length(values := as_text(shortened(values)))).as_py() <= longest:
        return array
    cut = pc.utf8_replace_slice(values, longest, 2**31, "...")
    values = pc.if_else(pc.greater(pc.utf8_length(values), longest), cut, values)
    return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)


def unlisted(cells: pa.Array) -> pa.Array:
    """Parquet files and frames may hold a row's codes as a list."""
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), ",")
    return cells


def text_bytes(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Cell i is data[offsets[i]:offsets[i + 1]]. Both are read-only, so compiled code sees one signature."""
    array = as_text(array).cast(pa.large_string())
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False
    return offsets, data


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A view where the type allows one."""
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return values


def matches(text: pa.Array, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(text, pattern))


def blank_cells(array: pa.Array) -> Mask:
    """The cells that give no value, in a column of any type."""
    kind = array.type
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or kind == pa.int64():
        not_a_time = np.iinfo(np.int64).min  # pandas' NaT
        return to_numpy(pc.equal(array.view(pa.int64()), not_a_time).fill_null(True))
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_():
        return to_numpy(array.is_null(nan_is_null=True))
    return matches(as_text(array), rf"(?i)^\s*({'|'.join(BLANK)})\s*$")


def distinct(array: pa.Array) -> tuple[list[str], NDArray[np.integer[Any]] | None]:
    """A column's different values as text, and each row's index among them: None if there is only one."""
    if array.type == pa.bool_() and not array.null_count:
        return ["false", "true"], to_numpy(array).view(np.int8)
    if not pa.types.is_dictionary(array.type):
        if not (is_text(array) or pa.types.is_integer(array.type)):
            array = as_text(array)
        if _is_constant(array):
            return as_text(array[:1]).to_pylist(), None
        array = array.dictionary_encode()
    values, indices = array.dictionary, array.indices
    if len(values) > max(len(indices), 16):
        used = indices.dictionary_encode()
        values, indices = values.take(used.dictionary), used.indices
    texts: list[str] = as_text(values).to_pylist()
    if indices.null_count:
        return [*texts, ""], to_numpy(indices.cast(pa.int64()).fill_null(len(texts)))
    if pa.types.is_unsigned_integer(indices.type):
        indices = indices.cast(pa.int32())
    return texts, None if len(texts) == 1 else to_numpy(indices)


def _is_constant(array: pa.Array) -> bool:
    """Compares each cell with the next, which is many times quicker than hashing them all."""
    if array.null_count or not len(array):
        return False
    head = array[:64]
    return bool(head[1:].equals(head[:-1]) and array[1:].equals(array[:-1]))


def look_up(array: pa.Array, meaning: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
    """`meaning` of every cell, asked once for each different value, trimmed and in lower case."""
    texts, codes = distinct(array)
    table = np.array([meaning(text.strip().lower()) for text in texts], dtype)
    return np.full(len(array), table[0]) if codes is None else table.take(codes)
