"""Opens a tick file and hands it to the reader of its format, which is detected from its first bytes."""

import errno
import re
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.formats.columnar import read_arrow, read_parquet
from firsttouch.connectors.sources.formats.compression import DAMAGE, decompressed
from firsttouch.connectors.sources.formats.dbn import DbnAsCsv
from firsttouch.connectors.sources.formats.delimited import read_delimited
from firsttouch.connectors.sources.formats.json_lines import looks_like_json, read_json_lines
from firsttouch.connectors.sources.formats.lines import FIRST_BLOCK_BYTES, LineReader
from firsttouch.connectors.sources.formats.tables import MemoryTable, read_table
from firsttouch.connectors.sources.formats.two_levels import (
    read_saved,
    saved_delimiter,
    stored_with_two_levels,
)
from firsttouch.connectors.sources.limits import MAX_LINE_BYTES
from firsttouch.engine.errors import InputError

PEEK_ROWS = 2**9
"""Rows for a quick look at a file's start. Asking for this few also shortens the first block of text."""
_BYTES_A_ROW = 16
"""Turns a number of rows to read at once into a size of text block."""


def read_file(
    file: TickFile, context: ReadContext, chunk_rows: int, advance: Callable[[float], None]
) -> Generator[SourceBatch, None, None]:
    """`advance` is told which share of the file has been read."""
    try:
        with ExitStack() as stack:
            yield from _read(file, replace(context, path=file.full_path), chunk_rows, advance, stack)
    except UnicodeError:
        raise InputError(f"not {context.options.encoding or 'UTF-8'} text (see --encoding)") from None
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({str(error)[:200]!r})"
        if getattr(error, "errno", None) == errno.EMFILE:
            cause += ": files that overlap in time are open together, so raise the limit with `ulimit -n`"
        raise InputError(cause) from None


def _read(
    file: TickFile, context: ReadContext, chunk_rows: int, advance: Callable[[float], None], stack: ExitStack
) -> Iterator[SourceBatch]:
    stored = stack.enter_context(file.open())
    magic = stored.read(8)
    stored.seek(0)
    if magic.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        source = stack.enter_context(
            pa.PythonFile(stored, "r") if file.member else pa.OSFile(bytes(file.path))
        )
        if magic.startswith(b"PAR1") and (frame := stored_with_two_levels(source)) is not None:
            yield from read_table(MemoryTable(frame), context, advance, chunk_rows, file.name)
            return
        reader = read_parquet if magic.startswith(b"PAR1") else read_arrow
        yield from reader(source, file.name, context, chunk_rows, advance)
        return

    stream = stack.enter_context(decompressed(stored))
    if context.options.encoding:
        stream = pa.transcoding_input_stream(pa.input_stream(stream), context.options.encoding, "utf-8")
    first_bytes = chunk_rows * _BYTES_A_ROW if chunk_rows <= PEEK_ROWS else FIRST_BLOCK_BYTES
    head = stream.read(first_bytes)
    if re.match(rb"DBN[\x00-\x08]", head):
        stream, context = DbnAsCsv(head, stream, context.notes), replace(context, raw_prices=True)
        head = stream.read(first_bytes)

    lines = LineReader(head, stream, chunk_rows * _BYTES_A_ROW)
    if delimiter := saved_delimiter(lines.head):
        frame = read_saved(b"".join(block.text for block in lines.blocks(MAX_LINE_BYTES)), delimiter)
        yield from read_table(MemoryTable(frame), context, advance, chunk_rows, file.name)
        return
    read_text = read_json_lines if looks_like_json(lines.head) else read_delimited
    del head
    for batch in read_text(lines, file.name, context):
        advance(stored.tell() / max(file.size, 1))
        yield batch
