"""Parquet and Arrow files. A reject's line is its row, counted from 1."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from firsttouch.connectors.sources.batches import RawRows, SourceBatch
from firsttouch.connectors.sources.cells.arrays import as_text
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.recognise import TableHead, recognise, unique_names
from firsttouch.connectors.sources.mapping.mapper import RowMapper
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import Place

SAMPLE_ROWS = 20


def read_parquet(
    source: pa.NativeFile, name: str, context: ReadContext, chunk_rows: int, advance: Callable[[float], None]
) -> Iterator[SourceBatch]:
    def reader(**options: object) -> pq.ParquetFile:
        # Without a buffer size, a row group is read whole, however large it is.
        return pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False, **options)

    def first_rows() -> list[list[str]]:
        batch = next(file.iter_batches(SAMPLE_ROWS), None) if total else None
        return [] if batch is None else sample_rows(batch.columns)

    file = reader()
    total, names = file.metadata.num_rows, file.schema_arrow.names
    if len(set(names)) < len(names):
        raise InputError("two columns have the same name")
    layout = recognise(TableHead(names, first_rows, path=context.path), context.options)
    repeating = [
        layout.columns[role]
        for role in ("symbol", "kind", "side", "exchange", "date")
        if role in layout.columns
    ]
    texts = [
        one for one in repeating if file.schema_arrow.field(one).type in (pa.string(), pa.large_string())
    ]
    batches = reader(metadata=file.metadata, read_dictionary=texts).iter_batches(
        chunk_rows, columns=layout.used_columns()
    )
    for batch, done in _mapped(batches, None, RowMapper(layout, context), name, chunk_rows):
        advance(done / max(total, 1))
        yield batch


def read_arrow(
    source: pa.NativeFile, name: str, context: ReadContext, chunk_rows: int, advance: Callable[[float], None]
) -> Iterator[SourceBatch]:
    def batches() -> Iterator[pa.RecordBatch]:
        source.seek(0)
        if is_stream:
            for batch in pa.ipc.open_stream(source):
                advance(source.tell() / source.size())
                yield _checked(batch)
        else:
            file = pa.ipc.open_file(source)
            for index in range(file.num_record_batches):
                advance(index / file.num_record_batches)
                yield _checked(file.get_batch(index))

    is_stream = source.read(6) != b"ARROW1"
    first = next(batches(), None)
    if first is None:
        return
    names = unique_names(first.schema.names)
    sample = sample_rows(first.columns)
    layout = recognise(TableHead(names, lambda: sample, path=context.path), context.options)
    for batch, _ in _mapped(batches(), names, RowMapper(layout, context), name, chunk_rows):
        yield batch


def sample_rows(columns: Iterable[pa.Array | None]) -> list[list[str]]:
    def cells(column: pa.Array | None) -> list[str]:
        try:
            texts: list[str] = [] if column is None else as_text(column[:SAMPLE_ROWS]).to_pylist()
        except InputError:
            return []
        return texts

    texts = [cells(column) for column in columns]
    length = max(map(len, texts), default=0)
    return [[column[row] if column else "" for column in texts] for row in range(length)]


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow trusts the offsets in a file, and compiled code would follow damaged ones out of bounds."""
    batch.validate(full=True)
    return batch


def _mapped(
    batches: Iterable[pa.RecordBatch], names: list[str] | None, mapper: RowMapper, name: str, chunk_rows: int
) -> Iterator[tuple[SourceBatch, int]]:
    done, used = 0, mapper.layout.used_columns()
    for batch in batches:
        columns = dict(zip(names or batch.schema.names, batch.columns, strict=True))
        if names is None:
            _checked(batch)
        for start in range(0, len(batch), chunk_rows):
            part = {column: columns[column][start : start + chunk_rows] for column in used}
            batch = mapper.map(RawRows(part, places_from(name, done + 1)))
            done += min(chunk_rows, len(batch) - start)
            yield batch, done


def places_from(name: str | None, first_line: int) -> Callable[[int], Place]:
    return lambda row: Place(name, first_line + row)
