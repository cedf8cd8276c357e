"""Unpacking what a fetch returned. No broker takes part in these."""

import random
import tracemalloc
from types import SimpleNamespace

import cramjam
import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import calc_crc32c

from firsttouch.connectors.kafka.client import decompression
from firsttouch.connectors.kafka.client.reading import PartitionReader
from firsttouch.connectors.kafka.client.record_batches import committed_records, whole_batches
from support.raw_batches import CODECS, raw_batch


def unpacked(*batches):
    return [record for piece in committed_records(batches, []) for record in piece.records]


def outcomes(records):
    return [(r.offset, r.reject.reason if getattr(r, "reject", None) else r.value) for r in records]


@pytest.mark.parametrize("compression", CODECS)
@pytest.mark.parametrize("count", [3, 2500], ids=["small", "large"])
def test_records_are_those_that_aiokafka_reads(compression, count):
    values = [None, b"", *(b"%d" % number * 300 for number in range(count))]
    batch = raw_batch(values, compression, offset=7, headers={2: "é".encode()})
    ours, theirs = (
        [(r.offset, r.timestamp, r.key, r.value) for r in records]
        for records in (unpacked(batch), MemoryRecords(batch).next_batch())
    )
    assert ours == theirs and [value for *_, value in ours] == values


@pytest.mark.slow
@pytest.mark.parametrize("compression", CODECS)
def test_a_huge_record_is_a_reject_and_is_never_held_whole(compression):
    batch = raw_batch([b"before", b"x" * 24 * 2**20, b"after"], compression)
    if compression != "bare snappy":  # Tracing would slow its million steps tenfold.
        tracemalloc.start()
    pieces = list(committed_records([batch], []))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    records = [record for piece in pieces for record in piece.records]
    assert outcomes(records) == [(0, b"before"), (1, "too_large"), (2, b"after")]
    assert (
        records[1].reject.payload.startswith(b"xxx")
        and "the message has 25,165,8" in records[1].reject.detail
    )
    assert peak < 10 * 2**20 and max(piece.size for piece in pieces) < 3 * 2**20


@pytest.mark.parametrize("seed", range(3))
def test_snappy_read_in_pieces_is_snappy_read_whole(seed, monkeypatch):
    monkeypatch.setattr(decompression, "_LARGEST_WHOLE_BLOCK", 0)
    chance = random.Random(seed)
    words = [chance.randbytes(chance.choice([1, 3, 9, 70, 300, 70_000])) for _ in range(12)]
    plain = b"".join(word * chance.choice([1, 2, 5]) for word in chance.choices(words, k=200))
    compressed = memoryview(bytes(cramjam.snappy.compress_raw(plain)))
    assert b"".join(decompression.chunks(2, compressed)) == plain


@pytest.mark.parametrize("compression", CODECS)
def test_a_header_name_that_is_not_utf8_rejects_only_its_record(compression):
    records = unpacked(raw_batch([b"a", b"b", b"c"], compression, headers={0: b"fine", 1: b"\xff"}))
    assert outcomes(records) == [(0, b"a"), (1, "bad_header"), (2, b"c")]
    assert records[1].reject.payload == b"b"


@pytest.mark.parametrize("compression", CODECS)
def test_a_batch_that_is_cut_short_ends_in_one_reject(compression):
    values = [b"%d" % number for number in range(50)]
    damaged = raw_batch(values, compression, change=lambda data: data[: len(data) // 2])
    *whole, (offset, reason), following = outcomes(unpacked(damaged, raw_batch([b"next"], offset=50)))
    assert whole == list(enumerate(values))[:offset]
    assert (reason, following) == ("unreadable_message", (50, b"next"))


def test_a_wrong_checksum_is_an_error_since_another_fetch_may_be_whole():
    with pytest.raises(CorruptRecordException):
        unpacked(raw_batch([b"abc"]).replace(b"abc", b"abd"))


def test_a_fetch_may_end_inside_a_batch():
    first, second = raw_batch([b"a"]), raw_batch([b"b"], offset=1)
    assert all(whole_batches(first + second[:cut]) == [first] for cut in range(len(second)))


def old_batches(values, message_format, compression):
    builder = LegacyRecordBatchBuilder(message_format, CODECS[compression][0], 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 7, b"key", value)
    data = bytes(builder.build())
    # A broker gives a compressed batch the offset of its last message.
    return whole_batches(data if compression == "none" else (len(values) - 1).to_bytes(8) + data[8:])


OLD_FORMATS = [(0, "none"), (0, "gzip"), (1, "none"), (1, "gzip"), (1, "snappy"), (1, "lz4")]


@pytest.mark.parametrize(("message_format", "compression"), OLD_FORMATS)
def test_messages_in_the_formats_before_kafka_0_11_are_read(message_format, compression):
    records = unpacked(*old_batches([b"a", None, b"c"], message_format, compression))
    assert outcomes(records) == [(0, b"a"), (1, None), (2, b"c")]
    assert {(r.key, r.timestamp) for r in records} == {(b"key", 7 if message_format else -1)}


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4"])
def test_a_huge_batch_in_an_old_format_is_a_reject_and_is_never_held_whole(compression):
    batches = old_batches([b"small", bytes(24 * 2**20)], 1, compression)
    tracemalloc.start()
    records = unpacked(*batches)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes(records) == [(1, "too_large")] and peak < 10 * 2**20


def test_offsets_that_compaction_removed_are_passed_over():
    def counting(batch, records):
        """The header still names the last offset that the batch once had."""
        checked = batch[21:23] + (9).to_bytes(4) + batch[27:57] + records.to_bytes(4) + batch[61:]
        return batch[:17] + calc_crc32c(checked).to_bytes(4) + checked

    batches = [counting(raw_batch([b"kept"]), 1), counting(raw_batch([], offset=20), 0)]
    pieces = list(committed_records(batches, []))
    assert [(outcomes(piece.records), piece.next_offset) for piece in pieces] == [
        ([(0, b"kept")], 10),
        ([], 30),
    ]


def test_a_reader_keeps_the_reject_of_a_fetch_that_has_nothing_readable():
    reader = PartitionReader(SimpleNamespace(where=None), None)
    reader._fetched = committed_records([raw_batch([b"a", b"b"], "zstd", change=lambda data: data[:9])], [])
    assert outcomes(reader._take(None)) == [(0, "unreadable_message")] and reader.position == 2
