"""CSV, TSV and other delimited text. A row is one line.

A clean block goes straight to Arrow with its columns' types. Any other is first tidied line by line and
then read as text, so that a bad row does not take its neighbours with it.
"""

import codecs
import re
from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from firsttouch.connectors.sources.batches import RawRows, SourceBatch
from firsttouch.connectors.sources.cells.arrays import Mask, matches, to_numpy
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.formats.dialect import Dialect, find_dialect, split_line
from firsttouch.connectors.sources.formats.lines import LineReader, TextBlock
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES
from firsttouch.connectors.sources.layouts.recognise import recognise
from firsttouch.connectors.sources.layouts.table_head import TableHead, unique_names
from firsttouch.connectors.sources.limits import MAX_LINE_BYTES, RAW_TEXT_KEPT
from firsttouch.connectors.sources.mapping.mapper import RowMapper
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, QUOTE, Place, Reject

_DIGIT = re.compile(rb"\d")


def read_delimited(lines: LineReader, name: str, context: ReadContext) -> Iterator[SourceBatch]:
    blocks = lines.blocks(MAX_LINE_BYTES)
    block = next(blocks, TextBlock(1, 0, b""))
    dialect = find_dialect(block.text, context.options)
    try:
        reader = _DelimitedReader(dialect, name, context)
    except InputError:
        if "\ufffd" in "".join(dialect.header or ()):
            raise InputError(
                "the header is not UTF-8 text; give --encoding NAME, such as gbk, shift_jis, cp949 or cp1252"
            ) from None
        raise
    yield reader.read_line_by_line(block)
    for block in blocks:
        batch = reader.read_clean(block)
        yield reader.read_line_by_line(block) if batch is None else batch


class _DelimitedReader:
    """Reads the blocks of one delimited file, once its dialect is known."""

    def __init__(self, dialect: Dialect, name: str, context: ReadContext) -> None:
        self._dialect, self._name = dialect, name
        self._names = unique_names(dialect.header or [""] * dialect.width)
        head = TableHead(
            self._names, lambda: dialect.sample, has_header=dialect.header is not None, path=context.path
        )
        self._mapper = RowMapper(recognise(head, context.options), context, dialect.delimiter)
        self._as_text = dict.fromkeys(self._mapper.layout.used_columns(), pa.large_string())
        layout = self._mapper.layout
        self._may_be_blank = [*QUOTE.optional, *CANDLE_PRICES, *layout.own_roles]
        self._may_be_blank += ["size"] * (layout.kind is CANDLE)
        needed = [name for role, name in layout.columns.items() if role not in self._may_be_blank]
        optional = {layout.columns.get(role) for role in self._may_be_blank} - set(needed)
        self._never_blank = [name for name in self._as_text if name not in optional]
        self._typed: dict[str, pa.DataType] | None = None
        self._preamble = {line.decode(errors="replace").encode().strip() for line in dialect.preamble}
        titles = [line for line in dialect.preamble if line.strip(b" \r\t,;|")][
            : -1 if dialect.header else None
        ]
        if titles:
            title = quoted(titles[0].decode(errors="replace").strip())
            context.notes.add("Lines above the table were passed over: {}.", title)

    def read_clean(self, block: TextBlock) -> SourceBatch | None:
        """The fast path. None if the block has to be read line by line."""
        if self._typed is None:
            return None
        try:
            table = self._parse(block.text, self._typed)
        except pa.ArrowInvalid:
            return None
        if table.num_rows != block.lines or any(table[name].null_count for name in self._never_blank):
            return None
        name, first_line = self._name, block.first_line
        lines = cache(lambda: block.text.split(b"\n"))
        rows = RawRows(
            _columns(table), lambda row: Place(name, first_line + row), lambda row: _shown(lines()[row])
        )
        return self._mapper.map(rows)

    def read_line_by_line(self, block: TextBlock) -> SourceBatch:
        text = pa.array([block.text.decode(errors="replace")], pa.large_string())
        start = len(self._dialect.preamble) if block.first_line == 1 else 0
        lines = pc.ascii_rtrim(pc.split_pattern(text, "\n").values[start:], "\r")
        name, first_line = self._name, block.first_line + start
        keep = self._are_plain_rows(lines)
        doubtful = np.flatnonzero(~keep)
        tidied = [
            self._tidy(line.encode(), first_line + index)
            for index, line in zip(doubtful.tolist(), lines.take(doubtful).to_pylist(), strict=True)
        ]
        unread = [outcome for outcome in tidied if isinstance(outcome, Reject)]
        mended = pa.array([line if isinstance(line, str) else "" for line in tidied], lines.type)
        kept = pc.replace_with_mask(lines, ~keep, mended) if tidied else lines
        keep[doubtful] = [isinstance(outcome, str) for outcome in tidied]
        if not keep.any():
            return SourceBatch.empty().with_left_out(unread, {})

        indexes = np.flatnonzero(keep)
        columns = _columns(
            self._parse("\n".join([*kept.take(indexes).to_pylist(), ""]).encode(), self._as_text)
        )
        rows = RawRows(
            columns,
            lambda row: Place(name, first_line + int(indexes[row])),
            lambda row: str(lines[int(indexes[row])]),
        )
        batch = self._mapper.map(rows)
        self._typed = self._typed or self._types(columns)
        return batch.with_left_out(unread, {})

    def _are_plain_rows(self, lines: pa.Array) -> Mask:
        delimiter = f"\\x{ord(self._dialect.delimiter):02x}"
        field = f'(?:[^{delimiter}"\\r\ufeff]*|"[^"\\r]*")'
        plain = matches(lines, f"^{field}(?:{delimiter}{field}){{{self._dialect.width - 1}}}$") & matches(
            lines, r"\d"
        )
        titles = pa.array([line.decode() for line in self._preamble], lines.type)
        plain &= ~to_numpy(pc.is_in(pc.ascii_trim_whitespace(lines), titles))
        if trailer := self._mapper.layout.trailer:
            plain &= ~to_numpy(pc.starts_with(lines, trailer))
        return plain

    def _is_title_or_trailer(self, line: bytes) -> bool:
        """Whether it is a title, header or closing line. These come again where files were joined."""
        trailer = self._mapper.layout.trailer.encode()
        return line.strip() in self._preamble or bool(trailer and line.startswith(trailer))

    def _tidy(self, line: bytes, number: int) -> str | Reject | None:
        """The line rewritten so that Arrow can parse it, or its reject, or None if it holds no data."""
        line = line.removeprefix(codecs.BOM_UTF8)
        if not line.strip() or self._is_title_or_trailer(line):
            return None
        dialect = self._dialect
        cells = split_line(line.decode(), dialect.delimiter)
        if cells is None:
            detail = "the row cannot be split into fields"
            return Reject("unreadable_row", Place(self._name, number), detail=detail, raw=_shown(line))
        if not any(cells) or (line.startswith(b"#") and len(cells) != dialect.width):
            return None
        if dialect.header and not _DIGIT.search(line):
            names, own = ([cell.lower() for cell in row if cell] for row in (cells, dialect.header))
            if names == own:
                return None
            if 2 * len(set(names) & set(own)) > len(own):
                raise InputError(
                    f"line {number} is a header with other columns than the first; split the file there"
                )
        if len(cells) < dialect.width or any(cells[dialect.width :]):
            detail = f"the row has {len(cells)} fields where {dialect.width} are expected"
            return Reject("wrong_field_count", Place(self._name, number), detail=detail, raw=_shown(line))
        escaped = (cell.replace('"', '""').replace("\r", " ") for cell in cells[: dialect.width])
        return dialect.delimiter.join(f'"{cell}"' for cell in escaped)

    def _types(self, first: dict[str, pa.Array]) -> dict[str, pa.DataType]:
        columns = self._mapper.layout.columns
        # Columns that may well be blank or words stay text, or whole blocks would go down the slow path.
        required = () if "kind" in columns else self._mapper.reader.required
        numeric = {
            column.name: pa.float64()
            for column in required
            if column.is_float and matches(first[columns[column.name]][:2000], r"\d").mean() > 0.99
        }
        for role in self._may_be_blank:
            if role in columns and matches(first[columns[role]], r"^-?[\d.]*$").all():
                numeric[role] = pa.float64()
        for role in ("ts", "id", "end"):
            if role in columns and matches(first[columns[role]][:100], r"^[1-9]\d{0,18}$").mean() > 0.9:
                numeric[role] = pa.int64()
        if self._mapper.layout.time_format:
            numeric = {role: kind for role, kind in numeric.items() if role not in ("ts", "end")}
        return self._as_text | {columns[role]: kind for role, kind in numeric.items() if role in columns}

    def _parse(self, text: bytes, types: dict[str, pa.DataType]) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=self._dialect.delimiter),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                decimal_point=self._mapper.reader.style.mark,
            ),
        )


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _shown(line: bytes) -> str:
    return line[: 4 * RAW_TEXT_KEPT].decode(errors="replace").rstrip("\r")[:RAW_TEXT_KEPT]
