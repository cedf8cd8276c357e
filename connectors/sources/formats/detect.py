"""Opens a tick file and hands it to the reader of its format, which is detected from its first bytes."""

import errno
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import IO, Any

import pyarrow as pa

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.formats.columnar import read_arrow, read_parquet
from firsttouch.connectors.sources.formats.dbn import DbnAsCsv
from firsttouch.connectors.sources.formats.delimited import read_delimited
from firsttouch.connectors.sources.formats.json_lines import looks_like_json, read_json_lines
from firsttouch.connectors.sources.formats.lines import FIRST_BLOCK_BYTES, LineReader
from firsttouch.engine.errors import InputError

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd", b"BZh9": "bz2"}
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
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({str(error)[:200]!r})"
        if getattr(error, "errno", None) == errno.EMFILE:
            cause += ": files that overlap in time are open together, so raise the limit with `ulimit -n`"
        raise InputError(cause) from None


def _read(
    file: TickFile, context: ReadContext, chunk_rows: int, advance: Callable[[float], None], stack: ExitStack
) -> Iterator[SourceBatch]:
    stored = _open(file, stack)
    magic = stored.read(8)
    stored.seek(0)
    if magic.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        source = stack.enter_context(
            pa.PythonFile(stored, "r") if file.member else pa.OSFile(bytes(file.path))
        )
        reader = read_parquet if magic.startswith(b"PAR1") else read_arrow
        yield from reader(source, file.name, context, chunk_rows, advance)
        return

    stream: Any = stored
    if codec := next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None):
        stream = stack.enter_context(pa.CompressedInputStream(pa.PythonFile(stored, "r"), codec))
    if context.options.encoding:
        stream = pa.transcoding_input_stream(pa.input_stream(stream), context.options.encoding, "utf-8")
    first_bytes = chunk_rows * _BYTES_A_ROW if chunk_rows <= PEEK_ROWS else FIRST_BLOCK_BYTES
    head = stream.read(first_bytes)
    if re.match(rb"DBN[\x00-\x08]", head):
        stream = DbnAsCsv(head, stream)
        head = stream.read(first_bytes)

    lines = LineReader(head, stream, chunk_rows * _BYTES_A_ROW)
    read_text = read_json_lines if looks_like_json(lines.head) else read_delimited
    del head
    for batch in read_text(lines, file.name, context):
        advance(stored.tell() / max(file.size, 1))
        yield batch


def _open(file: TickFile, stack: ExitStack) -> IO[bytes]:
    if file.member is None:
        return stack.enter_context(io.BufferedReader(io.FileIO(file.path)))
    try:
        return stack.enter_context(stack.enter_context(zipfile.ZipFile(file.path)).open(file.member))
    except (RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"cannot be unpacked ({error!r:.200}); unzip it first") from None
