"""One table as one file: Parquet, CSV or JSON lines, written and read a chunk at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from firsttouch.connectors.storage import text_cells

CHUNK_ROWS = 32_768
"""Rows to a Parquet row group, and so the most that a writer holds back."""

_CSV_BLOCK_BYTES = 16 * 2**20
_JSON_ROWS = 4_096
_REPETITIVE = ["symbol", "barrier", "fill_kind", "model", "reason", "file", "side", "label", "meta_label"]


class TableFile(Protocol):
    """What each file format provides: writing rows in chunks, and reading them back."""

    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None: ...

    def write(self, rows: pa.Table) -> None: ...

    def finish(self) -> None: ...

    @staticmethod
    def read(path: Path, schema: pa.Schema, columns: Sequence[str]) -> Iterator[pa.Table]: ...


class ParquetFile:
    """A table as Parquet, with a row group for each chunk."""

    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None:
        # Dictionaries and statistics on the other columns would take most of the time and save nothing.
        times = [field.name for field in schema if pa.types.is_timestamp(field.type)]
        self._writer = pq.ParquetWriter(
            file, schema, use_dictionary=_REPETITIVE, write_statistics=["symbol", *times]
        )

    def write(self, rows: pa.Table) -> None:
        self._writer.write_table(with_nulls(rows))

    def finish(self) -> None:
        self._writer.close()

    @staticmethod
    def read(path: Path, schema: pa.Schema, columns: Sequence[str]) -> Iterator[pa.Table]:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, columns, use_threads=False).select(columns)
                yield (
                    _with_floats(rows, lambda own: own.fill_null(math.nan)) if _null_is_nan(schema) else rows
                )


class CsvFile:
    """A table as CSV. Text is always quoted, so only an empty unquoted cell is null, and "NA" is text."""

    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None:
        self._file = file
        if file.tell() == 0:
            file.write(",".join(map(text_cells.to_csv_heading, schema.names)).encode() + b"\n")

    def write(self, rows: pa.Table) -> None:
        cells = pa.table([text_cells.to_csv_cells(column) for column in rows.columns], rows.column_names)
        arrow_csv.write_csv(cells, self._file, arrow_csv.WriteOptions(include_header=False))

    def finish(self) -> None:
        pass

    @staticmethod
    def read(path: Path, schema: pa.Schema, columns: Sequence[str]) -> Iterator[pa.Table]:
        conversion = arrow_csv.ConvertOptions(
            column_types={field.name: text_cells.csv_cell_type(field.type) for field in schema},
            include_columns=columns,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        reading = arrow_csv.ReadOptions(block_size=_CSV_BLOCK_BYTES)
        parsing = arrow_csv.ParseOptions(newlines_in_values=True)
        with arrow_csv.open_csv(path, reading, parsing, conversion) as reader:
            for cells in reader:
                yield pa.table(
                    {
                        name: text_cells.from_csv_cells(cells[name], schema.field(name).type)
                        for name in columns
                    }
                )


class JsonLinesFile:
    """A table as JSON lines, with an object for each row."""

    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None:
        self._file = file
        self._null_is_nan = _null_is_nan(schema)

    def write(self, rows: pa.Table) -> None:
        names = rows.column_names
        for start in range(0, len(rows), _JSON_ROWS):
            columns = rows.slice(start, _JSON_ROWS).columns
            values = [text_cells.to_json_values(column, self._null_is_nan) for column in columns]
            objects = [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
            self._file.write(msgspec.json.Encoder().encode_lines(objects))

    def finish(self) -> None:
        pass

    @staticmethod
    def read(path: Path, schema: pa.Schema, columns: Sequence[str]) -> Iterator[pa.Table]:
        decoder = msgspec.json.Decoder(dict[str, Any])
        with path.open("rb") as file:
            while rows := decoder.decode_lines(b"".join(islice(file, _JSON_ROWS))):
                yield pa.table(
                    {
                        name: text_cells.from_json_values(
                            [row[name] for row in rows], schema.field(name).type, _null_is_nan(schema)
                        )
                        for name in columns
                    }
                )


def _null_is_nan(schema: pa.Schema) -> bool:
    """In rejects, null means that a number is unknown. In the other tables it can stand for NaN."""
    return "reason" not in schema.names


def with_nulls(rows: pa.Table, schema: pa.Schema | None = None) -> pa.Table:
    """Null for NaN, since one NaN makes a mean NaN in DuckDB or polars. `schema` is the whole table's."""

    def nulled(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.if_else(is_nan, None, column) if pc.any(is_nan := pc.is_nan(column)).as_py() else column

    return _with_floats(rows, nulled) if _null_is_nan(schema or rows.schema) else rows


def _with_floats(rows: pa.Table, changed: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> pa.Table:
    columns = [changed(own) if own.type == pa.float64() else own for own in rows.columns]
    return pa.table(columns, schema=rows.schema) if columns else rows


FORMATS: dict[str, type[TableFile]] = {"parquet": ParquetFile, "csv": CsvFile, "jsonl": JsonLinesFile}


class TableWriter:
    """Writes one table in equal chunks, so that the file's bytes do not depend on the sizes of batches."""

    def __init__(self, path: Path, out_format: str, schema: pa.Schema, rows_present: int = 0) -> None:
        self.path = path
        self.rows = rows_present
        self._schema = schema
        self._stream = path.open("ab")
        self._file = FORMATS[out_format](self._stream, schema)
        self._held: list[pa.Table] = []
        self._held_rows = 0

    def write(self, rows: pa.Table) -> None:
        if len(rows) == 0:
            return
        self.rows += len(rows)
        self._held.append(rows if rows.schema == self._schema else conform(rows, self._schema))
        self._held_rows += len(rows)
        if self._held_rows >= CHUNK_ROWS:
            self._flush(self._held_rows - self._held_rows % CHUNK_ROWS)

    def finish(self) -> None:
        if self._held_rows:
            self._flush(self._held_rows)
        self.close()

    def close(self) -> None:
        try:
            self._file.finish()
        finally:
            self._stream.close()

    def _flush(self, count: int) -> None:
        held = pa.concat_tables(self._held)
        for start in range(0, count, CHUNK_ROWS):
            self._file.write(held.slice(start, CHUNK_ROWS).combine_chunks())
        self._held_rows -= count
        self._held = [held.slice(count)] if self._held_rows else []


def conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows in this schema. A column that they lack is NaN or null, as where its value is unknown."""
    if extra := set(rows.column_names) - set(schema.names):
        raise ValueError(f"columns {sorted(extra)} would be lost")

    def blank(kind: pa.DataType) -> pa.Array:
        is_nan = kind == pa.float64() and _null_is_nan(schema)
        return pa.repeat(pa.scalar(float("nan") if is_nan else None, kind), len(rows))

    present = set(rows.column_names)
    return pa.table([rows[f.name] if f.name in present else blank(f.type) for f in schema], schema=schema)
