"""Text in blocks of whole lines."""

import codecs
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from firsttouch.engine.errors import InputError

FIRST_BLOCK_BYTES = 2**18
"""A file's conventions are inferred from its first block, so its size must not depend on the other files."""


class Readable(Protocol):
    """A stream of bytes."""

    def read(self, size: int, /) -> bytes: ...


class TextBlock(NamedTuple):
    """Some whole lines of a file: the number of the first, how many there are, and their bytes."""

    first_line: int
    lines: int
    text: bytes


class LineReader:
    """Cuts a stream into blocks of whole lines. `head` is what has already been read from it."""

    def __init__(self, head: bytes, stream: Readable, block_bytes: int) -> None:
        self._old_mac = b"\r" in head and b"\n" not in head
        self.head = self._with_line_feeds(head.removeprefix(codecs.BOM_UTF8))
        self._stream, self.block_bytes = stream, block_bytes

    def blocks(self, longest: int) -> Iterator[TextBlock]:
        line, rest, fresh, self.head = 1, b"", self.head, b""
        while fresh:
            following = self._with_line_feeds(self._stream.read(self.block_bytes))
            cut = fresh.rfind(b"\n") + 1 if following else len(fresh)
            text, rest = (
                (b"".join((rest, memoryview(fresh)[:cut])), fresh[cut:]) if cut else (b"", rest + fresh)
            )
            _refuse_long_lines(text or rest, line, longest)
            if text:
                count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10)) + (text[-1] != 10)
                yield TextBlock(line, count, text)
                line += count
            fresh = following

    def _with_line_feeds(self, text: bytes) -> bytes:
        return text.replace(b"\r", b"\n") if self._old_mac else text


def _refuse_long_lines(text: bytes, first_line: int, longest: int) -> None:
    start = 0
    while len(text) - start > longest:
        end = text.rfind(b"\n", start, start + longest + 1)
        if end < 0:
            line = first_line + text.count(b"\n", 0, start)
            raise InputError(f"line {line} is longer than {longest // 2**20} MB, which is the limit")
        start = end + 1
