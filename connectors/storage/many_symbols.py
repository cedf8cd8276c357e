"""Keeps run.json small: the figures of many symbols go into a compressed file beside it."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from firsttouch.connectors.storage.disk import OutputError, explain_os_errors, write_durably

SYMBOLS_FILE = "run.symbols.jsonl.gz"
MOST_INLINE = 1_000


def write_symbols(path: Path, symbols: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Writes a line for each symbol, and returns what run.json says of the file."""
    text = msgspec.json.Encoder().encode_lines([{"symbol": name, **own} for name, own in symbols.items()])
    write_durably(path, gzip.compress(text, compresslevel=6, mtime=0))
    return {"name": SYMBOLS_FILE, "crc32": zlib.crc32(text)}


def read_symbols(path: Path, described: Any) -> dict[str, Any]:
    with explain_os_errors("read it", path):
        stored = path.read_bytes()
    try:
        text = gzip.decompress(stored)
        if zlib.crc32(text) == described["crc32"]:
            return {one.pop("symbol"): one for one in msgspec.json.Decoder().decode_lines(text)}
    except (OSError, EOFError, zlib.error, KeyError, TypeError, msgspec.DecodeError):
        pass
    raise OutputError(f"{path}: damaged, or changed since it was written")
