"""Decompresses a record batch piece by piece, so that the memory does not depend on what it expands to."""

import struct
from collections.abc import Iterator
from functools import partial

import cramjam
import pyarrow as pa

CHUNK_BYTES = 2**20

_NONE, _SNAPPY = 0, 2
_STREAMED_CODECS = {1: "gzip", 3: "lz4", 4: "zstd"}
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER_BYTES = 16
_LARGEST_WHOLE_BLOCK = 8 * 2**20
# Snappy's compressors look back 64 KiB at most.
_SNAPPY_WINDOW = 2**20

UNREADABLE = (ValueError, IndexError, OSError, struct.error, cramjam.DecompressionError)
"""What `chunks` raises on bad bytes."""


def chunks(codec: int, data: memoryview) -> Iterator[bytes]:
    """The plain bytes, a few MB at a time. `codec` is Kafka's number for it."""
    if codec == _NONE:
        yield from (bytes(data[start : start + CHUNK_BYTES]) for start in range(0, len(data), CHUNK_BYTES))
    elif codec == _SNAPPY:
        for block in _snappy_blocks(data):
            if cramjam.snappy.decompress_raw_len(block) <= _LARGEST_WHOLE_BLOCK:
                yield bytes(cramjam.snappy.decompress_raw(block))
            else:
                yield from _large_snappy_block(block)
    elif codec in _STREAMED_CODECS:
        with pa.CompressedInputStream(pa.BufferReader(data), _STREAMED_CODECS[codec]) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")
    else:
        raise ValueError(f"Kafka has no compression with the number {codec}")


def _snappy_blocks(data: memoryview) -> Iterator[bytes]:
    """Java's producer frames small blocks. librdkafka sends one bare block."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield bytes(data)
        return
    at = _XERIAL_HEADER_BYTES
    while at < len(data):
        (size,) = struct.unpack_from(">I", data, at)
        yield bytes(data[at + 4 : at + 4 + size])
        at += 4 + size


def _large_snappy_block(block: bytes) -> Iterator[bytes]:
    """Snappy's libraries only expand a block whole, so this follows its literals and copies itself."""
    at = next(index for index, byte in enumerate(block) if byte < 0x80) + 1
    plain, given = bytearray(), 0
    while at < len(block):
        tag = block[at]
        kind, length = tag & 3, (tag >> 2) + 1
        at += 1
        if kind == 0:
            if (width := length - 60) > 0:
                length = int.from_bytes(block[at : at + width], "little") + 1
                at += width
            plain += block[at : at + length]
            at += length
        else:
            width = (1, 2, 4)[kind - 1]
            back = int.from_bytes(block[at : at + width], "little")
            at += width
            if kind == 1:
                length, back = (tag >> 2 & 7) + 4, back + (tag >> 5 << 8)
            if not 0 < back <= min(len(plain), _SNAPPY_WINDOW):
                raise ValueError("a snappy copy reaches too far back")
            start = len(plain) - back
            # A copy that is longer than its distance repeats itself.
            plain += (plain[start : start + length] * -(-length // back))[:length]
        if len(plain) - given >= CHUNK_BYTES:
            yield bytes(plain[given:])
            del plain[:-_SNAPPY_WINDOW]
            given = len(plain)
    yield bytes(plain[given:])
