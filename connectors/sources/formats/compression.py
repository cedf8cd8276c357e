"""Compressed streams, known by their first bytes."""

import lzma
import zlib
from typing import IO, Any

import pyarrow as pa

DAMAGE = (OSError, EOFError, pa.ArrowException, zlib.error, lzma.LZMAError)
"""What reading a damaged stream may raise."""
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd", b"BZh": "bz2"}


def decompressed(stored: IO[bytes]) -> Any:
    magic = stored.read(6)
    stored.seek(0)
    if magic == b"\xfd7zXZ\0":
        return lzma.open(stored)
    codec = next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)
    return pa.CompressedInputStream(pa.PythonFile(stored, "r"), codec) if codec else stored
