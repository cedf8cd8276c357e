import json
import random
import struct

import msgpack
import numpy as np
import pytest

from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.frames import MAX_FRAME_TICKS, encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.ticks import NO_SIGN, Place, TickBatch

NOW = 1_700_000_000_123_456_789
TICK = {"ts": NOW, "symbol": "AAA", "price": 10.5, "size": 3}
FRAME = {"ts": [NOW, NOW + 1], "symbol": "AAA", "price": [10.5, 11], "size": [3, 4]}
BINANCE = {"e": "trade", "s": "XUSDT", "t": 7, "p": "2.5", "q": "4", "T": 1_700_000_000_000, "m": True}


def as_json(value):
    return json.dumps(value).encode()


def batches_of(messages, sizes=None, **options):
    options = ReadOptions.of(**options)
    decoder, start = Decoder(MessageReader(options), options), 0
    while start < len(messages):
        stop = start + (sizes() if sizes else len(messages))
        yield from decoder.decode(messages[start:stop], lambda n, start=start: Place(offset=start + n))
        start = stop


def decoded(messages, sizes=None, **options):
    """Ticks and rejects as one list, in the order of their messages."""
    found = []
    for batch, _ in batches_of(messages, sizes, **options):
        found += [(reject.place.offset, reject.reason, reject.payload) for reject in batch.unread]
        for row, code in enumerate(batch.symbol_codes()):
            side = batch.column("side")[row]
            primary_side = batch.column("primary_side")[row]
            numbers = repr(float(batch.price[row])), float(batch.size[row]), side, primary_side
            found.append((batch.place(row).offset, batch.ts[row], batch.symbols[code], *numbers))
    return sorted(found, key=lambda row: row[0])


@pytest.mark.parametrize("pack", [msgpack.packb, as_json])
def test_a_map_is_one_tick_with_its_nanoseconds_exact(pack):
    messages = [pack(TICK), pack(TICK | {"side": -1, "primary_side": 0, "symbol": "é"})]
    assert decoded(messages) == [(0, NOW, "AAA", "10.5", 3, 0, NO_SIGN), (1, NOW, "é", "10.5", 3, -1, 0)]


@pytest.mark.parametrize("pack", [msgpack.packb, as_json])
@pytest.mark.parametrize(
    "change", [{"ts": NOW // 10**6}, {"venue": "X"}, {"price": "10.5"}, {"symbol": " AAA "}, {"side": None}]
)
def test_a_map_that_strays_from_the_format_is_read_as_a_file_would_be(pack, change):
    ts = NOW // 10**6 * 10**6 if "ts" in change else NOW
    assert decoded([pack(TICK | change)]) == [(0, ts, "AAA", "10.5", 3, 0, NO_SIGN)]


def test_a_map_that_states_the_version_is_in_nanoseconds_however_small():
    assert decoded([as_json(TICK | {"ts": 1_700_000_000, "schema_version": 1})])[0][1] == 1_700_000_000


def test_reader_flags_apply_to_maps_with_our_field_names():
    assert decoded([as_json(TICK)], price_scale=10)[0][3] == "1.05"


def test_a_frame_may_have_arrays_or_packed_columns_and_one_symbol_or_many():
    packed = {
        "ts": struct.pack("<2q", *FRAME["ts"]),
        "price": struct.pack("<2d", 10.5, 11),
        "side": b"\x01\xff",
    }
    frames = [
        as_json(FRAME | {"side": [1, -1], "symbol": ["AAA", "BBB"]}),
        msgpack.packb(FRAME | packed | {"symbol": ["unused", "BBB", "AAA"], "codes": [2, 1]}),
    ]
    ticks = [(NOW, "AAA", "10.5", 3, 1, NO_SIGN), (NOW + 1, "BBB", "11.0", 4, -1, NO_SIGN)]
    assert decoded(frames) == [(offset, *tick) for offset in (0, 1) for tick in ticks]
    assert [one.batch.symbols for one in batches_of(frames)] == [["AAA", "BBB"]]


def test_what_publish_encodes_decodes_to_the_same_ticks():
    batch = TickBatch(
        ["X", "unused", "Y\tZ"],
        np.array([2, 0, 2], np.int8),
        {
            "ts": np.array([5, NOW, NOW]),
            "price": np.array([0.1 + 0.2, np.nan, 1e-300]),
            "size": np.array([1.0, 2.0, np.inf]),
            "side": np.array([1, 0, -1], np.int8),
            "primary_side": np.array([NO_SIGN, 1, 0], np.int8),
        },
    )
    expected = [
        (5, "Y\tZ", "0.30000000000000004", 1, 1, NO_SIGN),
        (NOW, "X", "nan", 2, 0, 1),
        (NOW, "Y\tZ", "1e-300", np.inf, -1, 0),
    ]
    for messages in ([encode_frame(batch)], encode_ticks(batch, "msgpack"), encode_ticks(batch, "json")):
        assert [tick[1:] for tick in decoded(messages)] == expected


BAD_MESSAGES = {
    "tombstone": (None, "empty_message"),
    "empty": (b"", "empty_message"),
    "text": (b"hello", "unreadable_message"),
    "cut short": (msgpack.packb(TICK)[:-3], "unreadable_message"),
    "two in one": (msgpack.packb(TICK) * 2, "unreadable_message"),
    "lone surrogate": (as_json(TICK | {"symbol": "\ud800"}), "unreadable_message"),
    "not UTF-8": (msgpack.packb(TICK).replace(b"AAA", b"\xff\xfe\xfd"), "unreadable_message"),
    "long symbol": (as_json(TICK | {"symbol": "A" * 201}), "unreadable_symbol"),
    "huge time": (as_json(TICK | {"ts": 10**40}), "unreadable_time"),
    "time past int64": (msgpack.packb(TICK | {"ts": 2**64 - 1}), "unreadable_time"),
    "price of a wrong type": (as_json(TICK | {"price": {"a": 1}}), "unreadable_price"),
    "deep": (b'{"ts":' + b"[" * 100_000, "too_deep"),
    "large": (b" " * (16 * 2**20 + 1), "too_large"),
    "later tick": (as_json(TICK | {"schema_version": 2}), "later_version"),
    "later frame": (msgpack.packb(FRAME | {"schema_version": 2}), "later_version"),
    "frame in seconds": (as_json(FRAME | {"ts": [NOW // 10**9] * 2}), "bad_frame"),
    "frame in microseconds": (msgpack.packb(FRAME | {"ts": [NOW // 10**3] * 2}), "bad_frame"),
    "ragged frame": (msgpack.packb(FRAME | {"size": [1]}), "bad_frame"),
    "frame with part of a value": (msgpack.packb(FRAME | {"ts": bytes(17)}), "bad_frame"),
    "frame with a wild side": (msgpack.packb(FRAME | {"side": b"\x01\x05"}), "bad_frame"),
    "frame with a wild code": (msgpack.packb(FRAME | {"codes": struct.pack("<2i", 0, -1)}), "bad_frame"),
    "frame with a huge time": (as_json(FRAME | {"ts": [1, 2**63]}), "bad_frame"),
    "frame past the limit": (msgpack.packb(FRAME | {"ts": bytes(8 * MAX_FRAME_TICKS + 8)}), "bad_frame"),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_a_bad_message_is_rejected_with_its_bytes_between_its_neighbours(name):
    message, reason = BAD_MESSAGES[name]
    found = decoded([msgpack.packb(TICK), message, msgpack.packb(TICK)])
    assert [row[:2] for row in found] == [(0, NOW), (1, reason), (2, NOW)]
    assert found[1][2] == message


def damaged(message, chance):
    message = bytearray(message)
    for _ in range(chance.choice([0, 0, 1, 1, 3])):
        at = chance.randrange(len(message))
        message[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
    return bytes(message)


@pytest.mark.parametrize("seed", range(5))
def test_damaged_messages_never_raise_and_read_alike_however_they_fall_into_polls(seed):
    chance = random.Random(seed)
    kinds = [
        TICK,
        TICK | {"side": 1, "primary_side": -1},
        FRAME,
        FRAME | {"symbol": ["A", "B"], "codes": [1, 0]},
    ]
    whole = [pack(kind) for kind in kinds for pack in (msgpack.packb, as_json)]
    whole += [as_json([BINANCE | {"t": n}, BINANCE | {"p": "x"}, BINANCE | {"t": n + 50}]) for n in range(3)]
    messages = [damaged(m, chance) for _ in range(80) for m in [chance.choice(whole)] * chance.randint(1, 6)]

    at_once = decoded(messages)
    assert at_once == decoded(messages, lambda: 1) == decoded(messages, lambda: chance.randint(1, 9))
    assert {len(row) for row in at_once} == {3, 7}
    engine = Engine(Config())
    for one in batches_of(messages):
        engine.process(one.batch)
        offsets = [one.batch.place(row).offset for row in range(len(one.batch))]
        assert one.messages().tolist() == offsets == sorted(offsets)
