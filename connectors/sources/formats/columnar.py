"""Parquet and Arrow files. A reject's line is its row, counted from 1."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from firsttouch.connectors.sources.batches import RawRows, SourceBatch
from firsttouch.connectors.sources.cells.arrays import as_text, shortened
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.formats.nautilus import in_common_names, is_nautilus
from firsttouch.connectors.sources.layouts.recognise import recognise
from firsttouch.connectors.sources.layouts.table_head import TableHead, unique_names
from firsttouch.connectors.sources.mapping.mapper import RowMapper
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, Place

SAMPLE_ROWS = 20
_CHECKED_ROWS = 256
_NO_TEXT = "(a list, or some other value that has no text)"
_REPEATING = ("symbol", "kind", "side", "exchange", "date")

_Stored = Callable[[int, list[str] | None], Iterator[pa.RecordBatch]]
"""Reads a file from its start, given how many rows at a time and which columns are enough."""


def read_parquet(
    source: pa.NativeFile, name: str, context: ReadContext, chunk_rows: int, advance: Callable[[float], None]
) -> Iterator[SourceBatch]:
    def batches(rows: int, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        # Without a buffer size, a row group is read whole, however large it is.
        file = pq.ParquetFile(
            source, metadata=metadata, read_dictionary=texts, buffer_size=2**20, pre_buffer=False
        )
        if not metadata.num_rows:
            return
        done, checked = 0, 0
        checks = _check_lengths(source, metadata, columns or [])
        stored = file.iter_batches(rows, columns=columns)
        while done < metadata.num_rows:
            while checked < min(done + rows, metadata.num_rows):
                checked += next(checks, metadata.num_rows)
            if (batch := next(stored, None)) is None:
                return
            yield batch
            done += len(batch)
            advance(done / metadata.num_rows)

    with pq.ParquetFile(source) as file:
        metadata, schema = file.metadata, file.schema_arrow
    if len(set(schema.names)) < len(schema.names):
        raise InputError("two columns have the same name")
    # Text that is stored once for many rows stays so until its length is known.
    leaves = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_row_groups else ()
    texts = [
        one.path_in_schema for one in leaves if one.physical_type == "BYTE_ARRAY" and one.has_dictionary_page
    ]
    yield from _read(batches, schema, name, context, chunk_rows)


def _check_lengths(source: pa.NativeFile, metadata: pq.FileMetaData, columns: list[str]) -> Iterator[int]:
    """Goes through the text that is stored as changes from the row before, and yields each count of rows.

    A long text then takes no room in the file, but does in every row, so only a few are read at a time.
    """
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(metadata.num_columns))
    names = {one.path_in_schema for one in chunks if "DELTA_BYTE_ARRAY" in one.encodings} & set(columns)
    if not names:
        return
    file = pq.ParquetFile(source, metadata=metadata, buffer_size=2**20, pre_buffer=False)
    for batch in file.iter_batches(_CHECKED_ROWS, columns=sorted(names), use_threads=False):
        if batch.get_total_buffer_size() > _CHECKED_ROWS * len(names) * 8 * MAX_SYMBOL_LENGTH:
            name = max(names, key=lambda name: batch[name].nbytes)
            raise InputError(f"{quoted(name)} holds text that is longer than {MAX_SYMBOL_LENGTH} characters")
        yield len(batch)


def read_arrow(
    source: pa.NativeFile, name: str, context: ReadContext, chunk_rows: int, advance: Callable[[float], None]
) -> Iterator[SourceBatch]:
    def reader() -> Any:
        source.seek(0)
        return pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)

    def batches(rows: int, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        file = reader()
        for index, batch in enumerate(
            file if is_stream else map(file.get_batch, range(file.num_record_batches))
        ):
            advance(source.tell() / source.size() if is_stream else index / file.num_record_batches)
            yield batch

    is_stream = source.read(6) != b"ARROW1"
    yield from _read(batches, reader().schema, name, context, chunk_rows)


def _read(
    stored: _Stored, schema: pa.Schema, name: str, context: ReadContext, rows: int
) -> Iterator[SourceBatch]:
    def batches(rows: int, columns: list[str] | None) -> Iterator[dict[str, pa.Array]]:
        for batch in stored(rows, None if is_nautilus(schema) else columns):
            # Arrow trusts the offsets in a file, and compiled code would follow damaged ones out of bounds.
            batch.validate(full=True)
            batch = in_common_names(batch, schema.metadata) if is_nautilus(schema) else batch
            yield dict(zip(unique_names(batch.schema.names), batch.columns, strict=True))

    def first() -> dict[str, pa.Array]:
        return next(batches(SAMPLE_ROWS, None), {})

    def cells(column: str, array: pa.Array) -> pa.Array:
        array = shortened(array)
        is_wanted_plain = pa.types.is_dictionary(array.type) and column not in repeating
        return array.dictionary_decode() if is_wanted_plain else array

    names = (list(first()) if is_nautilus(schema) else []) or unique_names(schema.names)
    layout = recognise(
        TableHead(names, lambda: sample_rows(first().values()), path=context.path), context.options
    )
    for field in schema:
        if (
            field.name in layout.used_columns()
            and pa.types.is_fixed_size_binary(field.type)
            and field.type.byte_width > MAX_SYMBOL_LENGTH
        ):
            raise InputError(f"every {quoted(field.name)} is longer than {MAX_SYMBOL_LENGTH} characters")
    repeating = [*map(layout.columns.get, _REPEATING), *layout.watched]
    mapper, used, done = RowMapper(layout, context), layout.used_columns(), 0
    for columns in batches(rows, used):
        for start in range(0, len(columns[used[0]]), rows):
            part = {column: cells(column, columns[column][start : start + rows]) for column in used}
            yield mapper.map(RawRows(part, places_from(name, done + 1)))
            done += len(part[used[0]])


def sample_rows(columns: Iterable[pa.Array | None]) -> list[list[str]]:
    def cells(column: pa.Array | None) -> list[str]:
        try:
            texts: list[str] = [] if column is None else as_text(shortened(column[:SAMPLE_ROWS])).to_pylist()
        except InputError:
            return [_NO_TEXT] * len(column[:SAMPLE_ROWS]) if column is not None else []
        return texts

    texts = [cells(column) for column in columns]
    length = max(map(len, texts), default=0)
    return [[column[row] if column else "" for column in texts] for row in range(length)]


def places_from(name: str | None, first_line: int) -> Callable[[int], Place]:
    return lambda row: Place(name, first_line + row)
