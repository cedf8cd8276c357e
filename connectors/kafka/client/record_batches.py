"""Unpacks the record batches of a fetch, within a fixed amount of memory.

aiokafka's C parser reads each batch that is small and well formed. Any other is read here, a record at a
time, so that a record which is too large or damaged becomes a reject and its neighbours are kept.
"""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import google_crc32c
from aiokafka.errors import CorruptRecordException, UnsupportedCodecError
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords

from firsttouch.connectors.kafka.client.decompression import CHUNK_BYTES, UNREADABLE, chunks
from firsttouch.connectors.sources.limits import MAX_MESSAGE_BYTES
from firsttouch.connectors.wire.rejects import cut_short
from firsttouch.engine.ticks import Reject

_SMALL_BATCH_BYTES = 2 * 2**20
_KEPT_BYTES = 2**16
"""Of a record that is too large, its reject keeps about this much."""
_LARGEST_RECORD = MAX_MESSAGE_BYTES + _KEPT_BYTES
_RECORDS_AT_ONCE = 2048

# Kafka's message format 2. Formats 0 and 1 share its first offset, length and format number.
_START = struct.Struct(">qi4xb")
_HEADER = struct.Struct(">q13xhiqqq6xi")
_BYTES_BEFORE_LENGTH_COUNTS = 12
_CHECKSUM_AT = 17
_ATTRIBUTES_AT = 21
_OLD_ATTRIBUTES_AT = 17
_OLD_KEY_AT = (18, 26)
"""In formats 0 and 1."""
_NO_TIMESTAMP = -1
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 7, 8, 16, 32


class KafkaRecord(Protocol):
    """What we use of a record."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


@dataclass(slots=True)
class ParsedRecord:
    """A record that is not as aiokafka gave it. One that cannot be used has a `reject` and no value."""

    offset: int
    timestamp: int
    key: bytes | None = None
    value: bytes | None = None
    reject: Reject | None = None
    avro: bytes | None = None
    """The message as it was sent, if `value` has been made from Avro."""


class Unpacked(NamedTuple):
    """Some consecutive records, or none."""

    records: list[KafkaRecord]
    next_offset: int
    """All before it has now been given or passed over."""
    size: int
    """The plain bytes that were gone through for them."""


class _BatchHeader(NamedTuple):
    """The fields of `_HEADER`."""

    offset: int
    attributes: int
    last_offset_delta: int
    first_timestamp: int
    max_timestamp: int
    producer: int
    records: int

    @property
    def next_offset(self) -> int:
        return self.offset + self.last_offset_delta + 1


def whole_batches(fetched: bytes) -> list[bytes]:
    """A fetch may end in the middle of a batch."""
    batches, at = [], 0
    while at + _START.size <= len(fetched):
        end = at + _BYTES_BEFORE_LENGTH_COUNTS + _START.unpack_from(fetched, at)[1]
        if end < at + _START.size:
            raise CorruptRecordException("a record batch has an impossible length")
        if end > len(fetched):
            break
        batches.append(fetched[at:end])
        at = end
    return batches


def offset_after(batch: bytes) -> int:
    offset, _, message_format = _START.unpack_from(batch)
    return _BatchHeader._make(_HEADER.unpack_from(batch)).next_offset if message_format >= 2 else offset + 1


def committed_records(batches: Iterable[bytes], aborted: Iterable[tuple[int, int]]) -> Iterator[Unpacked]:
    """`aborted` has the producer and the first offset of each aborted transaction."""
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    for batch in batches:
        offset, _, message_format = _START.unpack_from(batch)
        if not _has_right_checksum(batch, message_format):
            raise CorruptRecordException(f"the record batch at offset {offset} has a wrong checksum")
        if message_format < 2:
            yield _old_records(batch, offset, message_format)
            continue
        header = _BatchHeader._make(_HEADER.unpack_from(batch))
        while upcoming and upcoming[-1][1] <= header.offset:
            aborting.add(upcoming.pop()[0])
        if header.attributes & _CONTROL:
            aborting.discard(header.producer)
        elif not (header.attributes & _TRANSACTIONAL and header.producer in aborting):
            yield from _records(batch, header)
            continue
        yield Unpacked([], header.next_offset, len(batch))


def _has_right_checksum(batch: bytes, message_format: int) -> bool:
    if message_format < 2:
        return bool(MemoryRecords(batch).next_batch().validate_crc())
    # aiokafka's check does not use the CPU's instruction for it, and takes ten times as long.
    checksum = 0
    for start in range(_ATTRIBUTES_AT, len(batch), CHUNK_BYTES):
        checksum = google_crc32c.extend(checksum, batch[start : start + CHUNK_BYTES])
    return checksum == int.from_bytes(batch[_CHECKSUM_AT:_ATTRIBUTES_AT])


def _old_records(batch: bytes, last_offset: int, message_format: int) -> Unpacked:
    """Before Kafka 0.11, a compressed batch was the value of one message. It is read or rejected whole."""
    size, found = 0, list[KafkaRecord]()
    try:
        key_at = _OLD_KEY_AT[message_format]
        value_at = key_at + 4 + max(0, struct.unpack_from(">i", batch, key_at)[0]) + 4
        codec = batch[_OLD_ATTRIBUTES_AT] & _CODEC
        for chunk in chunks(codec, memoryview(batch)[value_at:]):
            if (size := size + len(chunk)) > _LARGEST_RECORD:
                detail = f"a batch in Kafka's format {message_format} may have {MAX_MESSAGE_BYTES:,} bytes"
                reject = Reject("too_large", detail=detail)
                found.append(ParsedRecord(last_offset, _NO_TIMESTAMP, reject=reject))
                break
        else:
            for one in MemoryRecords(batch).next_batch():
                timestamp = _NO_TIMESTAMP if one.timestamp is None else one.timestamp
                found.append(ParsedRecord(one.offset, timestamp, one.key, one.value))
    except (*UNREADABLE, CorruptRecordException, UnsupportedCodecError) as error:
        reject = Reject("unreadable_message", detail=f"the batch that ends here is damaged: {error}")
        found = [ParsedRecord(last_offset, _NO_TIMESTAMP, reject=reject)]
    return Unpacked(found, last_offset + 1, len(batch) + size)


def _records(batch: bytes, header: _BatchHeader) -> Iterator[Unpacked]:
    with suppress(*UNREADABLE, CorruptRecordException):
        if (plain := _plain_if_small(batch, header)) is not None:
            return iter([Unpacked(list(DefaultRecordBatch(plain)), header.next_offset, len(plain))])
    return _one_at_a_time(header, _PlainBytes(_chunks(batch, header)))


def _chunks(batch: bytes, header: _BatchHeader) -> Iterator[bytes]:
    return chunks(header.attributes & _CODEC, memoryview(batch)[_HEADER.size :])


def _plain_if_small(batch: bytes, header: _BatchHeader) -> bytes | None:
    """The batch as it would be without compression."""
    if not header.attributes & _CODEC:
        return batch if len(batch) <= _SMALL_BATCH_BYTES else None
    start, parts, size = bytearray(batch[: _HEADER.size]), [], 0
    for chunk in _chunks(batch, header):
        parts.append(chunk)
        if (size := size + len(chunk)) > _SMALL_BATCH_BYTES:
            return None
    struct.pack_into(">h", start, _ATTRIBUTES_AT, header.attributes & ~_CODEC)
    return b"".join([start, *parts])


class _PlainBytes:
    """Reads a batch's bytes in order, as they are decompressed."""

    def __init__(self, source: Iterable[bytes]) -> None:
        self._source = iter(source)
        self._chunk, self._at = b"", 0

    def some(self, most: int) -> bytes:
        """At least one byte."""
        while self._at == len(self._chunk):
            if (chunk := next(self._source, None)) is None:
                raise ValueError("it ends too soon")
            self._chunk, self._at = chunk, 0
        part = self._chunk[self._at : self._at + most]
        self._at += len(part)
        return part

    def take(self, count: int) -> bytes:
        parts = []
        while count > 0:
            parts.append(self.some(count))
            count -= len(parts[-1])
        return b"".join(parts)

    def varint(self) -> int:
        encoded = self.some(1)
        while encoded[-1] >= 0x80 and len(encoded) < 10:
            encoded += self.some(1)
        return _varint(encoded, 0)[0]


def _one_at_a_time(header: _BatchHeader, plain: _PlainBytes) -> Iterator[Unpacked]:
    records: list[KafkaRecord] = []
    next_offset, size, unread = header.offset, 0, 0
    for _ in range(header.records):
        if size > _SMALL_BATCH_BYTES or len(records) == _RECORDS_AT_ONCE or unread:
            yield Unpacked(records, next_offset, size)
            records, size = [], 0
        try:
            yield from _pass_over(plain, unread, next_offset)
            length = plain.varint()
            body = plain.take(length if length <= _LARGEST_RECORD else _KEPT_BYTES)
            records.append(_record(header, body, length))
        except UNREADABLE as error:
            detail = f"offsets {next_offset} to {header.next_offset - 1} are in a damaged batch: {error}"
            reject = Reject("unreadable_message", detail=detail)
            if next_offset < header.next_offset:
                records.append(ParsedRecord(next_offset, header.max_timestamp, reject=reject))
            break
        next_offset, size, unread = records[-1].offset + 1, size + len(body), length - len(body)
    yield Unpacked(records, header.next_offset, size)


def _pass_over(plain: _PlainBytes, count: int, next_offset: int) -> Iterator[Unpacked]:
    """Gives way after each chunk, since gigabytes would hold up heartbeats."""
    while count > 0:
        size = len(plain.some(count))
        count -= size
        yield Unpacked([], next_offset, size)


def _record(header: _BatchHeader, body: bytes, length: int) -> ParsedRecord:
    """`body` is the record's `length` bytes, or only their start."""
    time_delta, at = _varint(body, 1)
    offset_delta, at = _varint(body, at)
    timestamp = (
        header.max_timestamp if header.attributes & _APPEND_TIME else header.first_timestamp + time_delta
    )
    record, value = ParsedRecord(header.offset + offset_delta, timestamp), None
    if len(body) < length:
        with suppress(IndexError):
            value = _field(body, _field(body, at)[1])[0]
        detail = cut_short(f"a message may have {MAX_MESSAGE_BYTES:,} bytes", length)
        record.reject = Reject("too_large", detail=detail, payload=value)
        return record
    record.key, at = _field(body, at)
    value, at = _field(body, at)
    headers, at = _varint(body, at)
    for _ in range(headers):
        name, at = _field(body, at)
        at = _field(body, at)[1]
        try:
            (name or b"").decode()
        except UnicodeDecodeError:
            detail = f"the name of a header is not UTF-8: {name!r:.80}"
            record.reject = Reject("bad_header", detail=detail, payload=value)
            return record
    record.value = value
    return record


def _field(body: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = _varint(body, at)
    return (None, at) if length < 0 else (body[at : at + length], at + length)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A zigzag varint, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1), at
    raise ValueError("a number does not end")
