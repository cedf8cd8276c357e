"""Candles, given events and the user's columns, in single messages and frames."""

import json
import math
import random

import msgpack
import numpy as np
import pytest

from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import ROW_KINDS, Place, column_named
from support.awkward_tables import AWKWARD_NAMES

NOW, MINUTE = 1_700_000_040 * 10**9, 60 * 10**9
AT = {"ts": NOW, "symbol": "A"}
TRADE = AT | {"price": 10.5, "size": 3.0}
CANDLE = AT | {"kind": "candle", "close": 10.5, "end": NOW + MINUTE}
EVENT = AT | {"kind": "event"}
MESSAGES = [
    TRADE | {"side": -1, "mood": 0.25},
    CANDLE | {"open": 10.0, "high": 11.0, "low": 9.0, "volume": 70.0, "primary_side": 1, "mood": -1.5},
    EVENT | {"side": -1, "target": 0.02, "end": NOW + 5 * MINUTE, "id": "first", "mood": 2.0},
    AT | {"kind": "quote", "bid": 10.0},
    EVENT,
    EVENT | {"side": 0},
    CANDLE | {"volume": 0.0},
    TRADE,
]
ROWS = [
    TRADE | {"side": -1, "f_mood": 0.25},
    AT
    | {"kind": "candle", "price": 10.5, "size": 70, "end": NOW + MINUTE, "primary_side": 1, "f_mood": -1.5}
    | {"candle_open": 10, "candle_high": 11, "candle_low": 9},
    EVENT | {"primary_side": -1, "target": 0.02, "end": NOW + 5 * MINUTE, "event_id": "first", "f_mood": 2},
    AT | {"kind": "quote", "bid": 10},
    EVENT,
    EVENT | {"primary_side": 0},
    AT | {"kind": "candle", "price": 10.5, "size": 0, "end": NOW + MINUTE},
    TRADE,
]


def as_json(value):
    return json.dumps(value).encode()


PACKS = pytest.mark.parametrize("pack", [msgpack.packb, as_json])


def frame_of(messages):
    return {key: [one.get(key) for one in messages] for key in {key for one in messages for key in one}}


def decoder_for(own=("mood",), *, fast=False, **options):
    """With `fast` there is no reader to fall back on."""
    options, config = ReadOptions.of(**options), Config.from_dict({"features": {"columns": own}})
    return Decoder(None if fast else MessageReader(options, config), options, own_columns(config))


def batches(messages, decoder):
    values = [as_json(one) if isinstance(one, dict) else one for one in messages]
    return [one.batch for one in decoder.decode(values, lambda number: Place(offset=number))]


def rows_of(batch):
    """What each row gives, under the engine's names."""
    for row, code in enumerate(batch.symbol_codes()):
        values = {name: column.item(row) for name, column in batch.columns.items()}
        given = {name: x for name, x in values.items() if x == x and x != column_named(name).absent}
        kind = {"kind": ROW_KINDS[given["kind"]].name} if "kind" in given else {}
        yield given | kind | {"symbol": batch.symbols[code]}


def rows(messages, decoder=None, **how):
    found = batches(messages, decoder or decoder_for(**how))
    assert [reject for batch in found for reject in batch.unread] == []
    return [row for batch in found for row in rows_of(batch)]


def encodings(batch):
    alone = [encode_frame(batch.take(np.array([row]))) for row in range(len(batch))]
    return [encode_frame(batch)], alone, encode_ticks(batch, "msgpack"), encode_ticks(batch, "json")


@PACKS
def test_every_form_takes_the_fast_path_and_gives_the_same_rows(pack):
    singles, frame = list(map(pack, MESSAGES)), pack(frame_of(MESSAGES))
    assert rows(singles, fast=True) == rows([frame], fast=True) == ROWS
    assert [row for one in singles for row in rows([one], fast=True)] == ROWS
    assert rows([*singles, frame, pack(frame_of([TRADE])), *singles], fast=True) == [*ROWS * 2, TRADE, *ROWS]
    assert len(batches(singles, decoder_for(fast=True))) == 1


def test_what_publish_encodes_has_the_documented_keys_and_decodes_to_the_same_rows():
    [batch] = batches(MESSAGES, decoder_for())
    assert list(map(json.loads, encode_ticks(batch, "json"))) == MESSAGES
    assert set(msgpack.unpackb(encode_frame(batch))) == {*frame_of(MESSAGES), "schema_version"}
    for messages in encodings(batch):
        assert rows(messages, fast=True) == ROWS


def test_times_before_1973_survive():
    early = [CANDLE | {"ts": -5 * MINUTE, "end": -4 * MINUTE}, EVENT | {"end": 7}]
    [batch] = batches([one | {"schema_version": 1} for one in early], decoder_for(fast=True))
    for messages in encodings(batch):
        assert [(row["ts"], row["end"]) for row in rows(messages, fast=True)] == [
            (one["ts"], one["end"]) for one in early
        ]


@PACKS
def test_an_events_id_is_text(pack):
    messages = [EVENT | {"id": 7}, EVENT | {"id": ""}, EVENT | {"id": "NA"}]
    for form in (map(pack, messages), [pack(frame_of(messages))]):
        assert [row.get("event_id") for row in rows(list(form), fast=True)] == ["7", None, "NA"]


@pytest.mark.parametrize("form", [lambda message: message, lambda message: frame_of([message])])
def test_a_candle_counts_as_one_without_a_volume_and_as_nothing_with_a_blank_one(form):
    messages = [CANDLE, CANDLE | {"volume": None}, CANDLE | {"volume": math.nan}, CANDLE | {"volume": 5}]
    assert [row["size"] for row in rows([msgpack.packb(form(one)) for one in messages])] == [1, 0, 0, 5]


def test_a_trades_id_still_drops_a_trade_that_comes_twice_and_an_events_id_does_not():
    found = rows([TRADE | {"id": 7}, TRADE | {"id": 7}, EVENT | {"id": 7}, EVENT | {"id": 7}])
    assert found == [TRADE, *[EVENT | {"event_id": "7"}] * 2]


def test_a_trade_with_a_key_of_candles_means_what_it_did():
    assert rows([AT | {"close": 10.5, "volume": 3}]) == [TRADE]


@PACKS
def test_a_column_named_as_one_of_our_keys_takes_that_keys_value_unless_it_has_its_own(pack):
    messages = [CANDLE | {"volume": 5}, EVENT | {"volume": 6, "price": 7}, TRADE | {"volume": 8}]
    for form in (map(pack, messages), [pack(frame_of(messages))]):
        found = rows(list(form), own=("volume", "price"), fast=True)
        assert [(row["f_volume"], row.get("f_price")) for row in found] == [(5, None), (6, 7), (8, 10.5)]
        assert [row.get("size") for row in found] == [5, None, 3]
    apart = [CANDLE | {"volume": 5, "f_volume": value} for value in (9, None)]
    for form in (map(pack, apart), [pack(frame_of(apart))]):
        found = rows(list(form), own=("volume",), fast=True)
        assert [(row["size"], row.get("f_volume")) for row in found] == [(5, 9), (5, None)]


@pytest.mark.parametrize(
    "name", ["volume", "f_volume", "ts", "kind", "id", "side", "codes", "own0", "P/E, 1y", "é 名", "class"]
)
def test_a_column_of_any_name_travels_apart_from_ours(name):
    [batch] = batches(MESSAGES, decoder_for())
    values = batch.columns.pop("f_mood")
    values[-1] = math.inf
    batch.columns[f"f_{name}"] = values
    expected = [{f"f_{name}" if key == "f_mood" else key: x for key, x in row.items()} for row in ROWS]
    expected[-1][f"f_{name}"] = math.inf
    for messages in encodings(batch):
        assert rows(messages, own=(name,), fast=True) == expected


def test_a_frames_other_keys_are_named_once_and_its_rows_are_used():
    decoder = decoder_for(own=())
    frame = frame_of([TRADE | {"mood": 1, "id": 5}])
    assert rows([frame, frame], decoder) == [TRADE] * 2
    [note] = decoder.reader.assumptions
    assert "'id', 'mood'." in note and "features.columns" in note


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (frame_of([AT | {"kind": "candle", "close": 1}]), "each candle needs an `end`"),
        (frame_of([AT | {"kind": "candle", "price": 1, "end": NOW}]), "each candle needs a `close`"),
        (frame_of([TRADE | {"mood": "sad"}]), "`mood` must hold numbers"),
        (frame_of([TRADE]) | {"mood": [1, 2]}, "`mood` has 2 values for 1"),
        (frame_of([EVENT]) | {"id": ["a", "b"]}, "`id` has 2 values for 1"),
        (frame_of([EVENT | {"id": "x" * 201}]), "length <= 200"),
        (frame_of([EVENT]) | {"side": b"\x02"}, "only -1, 0 and 1"),
        (frame_of([TRADE]) | {"side": b"\x80"}, "only -1, 0 and 1"),
    ],
)
def test_a_bad_frame_says_why(frame, cause):
    [batch] = batches([msgpack.packb(frame)], decoder_for())
    assert not len(batch) and batch.unread[0].reason == "bad_frame" and cause in batch.unread[0].detail


def spelled_loosely(message):
    """Times as text or in milliseconds, and numbers as text."""
    loose = {key: str(value) if isinstance(value, float) else value for key, value in message.items()}
    loose["ts"] = str(np.datetime64(message["ts"], "ns")) + "Z"
    return loose | ({"end": message["end"] // 10**6} if "end" in message else {})


@PACKS
def test_a_message_that_strays_from_the_format_gives_the_same_row(pack):
    assert rows([pack(spelled_loosely(one)) for one in MESSAGES]) == ROWS
    assert rows([pack(EVENT | {"side": "sell", "end": (NOW + MINUTE) // 10**9, "mood": True})]) == [
        EVENT | {"primary_side": -1, "end": NOW + MINUTE, "f_mood": 1}
    ]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_a_column_with_an_awkward_name_arrives(name):
    messages = [{name if key == "mood" else key: x for key, x in one.items()} for one in MESSAGES]
    [batch] = batches([frame_of(messages)], decoder_for(own=(name,)))
    for form in (messages, *encodings(batch)):
        assert [row.get(f"f_{name}") for row in rows(form, own=(name,))] == [
            one.get("f_mood") for one in ROWS
        ]


def test_a_column_named_as_one_of_our_keys_is_read_alike_on_the_slow_path():
    messages = [
        CANDLE | {"volume": 5.0},
        CANDLE | {"volume": 5.0, "f_volume": 9.0},
        TRADE | {"f_volume": 8.0},
    ]
    messages.append(EVENT | {"volume": 6.0})
    for form in (messages, list(map(spelled_loosely, messages))):
        assert [row["f_volume"] for row in rows(form, own=("volume",))] == [5, 9, 8, 6]


@pytest.mark.parametrize("message", [TRADE, CANDLE, EVENT])
def test_a_key_that_the_app_was_not_told_of_is_named_once(message):
    decoder = decoder_for()
    for _ in range(2):
        assert rows([message | {"mood": 1, "sentiment": 2}], decoder) == rows([message | {"mood": 1}])
    [note] = [one for one in decoder.reader.assumptions if "ignored" in one]
    assert "ignored: 'sentiment'." in note


def test_a_trades_key_on_an_event_is_named_too():
    assert rows([EVENT | {"primary_side": 1, "price": 3}], decoder := decoder_for()) == [EVENT]
    assert "ignored: 'primary_side', 'price'." in " ".join(decoder.reader.assumptions)


@pytest.mark.parametrize(
    ("message", "reason", "cause"),
    [
        (AT | {"kind": "candle", "close": 1}, "missing_field", "needs `end`"),
        (CANDLE | {"end": None}, "missing_field", "needs `end`"),
        (AT | {"kind": "candle", "price": 1, "end": NOW}, "missing_field", "needs a `close`"),
        (CANDLE | {"end": "soon"}, "unreadable_end", "'soon'"),
        ({"ts": NOW, "kind": "event"}, "missing_field", "no symbol"),
        (EVENT | {"side": 2}, "unreadable_side", "'2'"),
        (EVENT | {"target": "wide"}, "unreadable_target", "'wide'"),
        (EVENT | {"id": "x" * 201}, "unreadable_id", "longer than 200"),
        (EVENT | {"mood": "sad"}, "unreadable_feature", "'mood'"),
    ],
)
def test_a_bad_message_says_why(message, reason, cause):
    [batch] = batches([message], decoder_for())
    [reject] = batch.unread
    assert not len(batch) and reject.reason == reason and cause in reject.detail
    assert reject.payload == as_json(message)


@pytest.mark.parametrize(("flag", "length"), [({"bar_length": "1min"}, MINUTE), ({"bar_stamp": "close"}, 0)])
def test_flags_give_a_candle_its_end(flag, length):
    [row] = rows([AT | {"kind": "candle", "close": 2}], **flag)
    assert (row["kind"], row["end"]) == ("candle", NOW + length)


BINANCE = {"e": "trade", "s": "A", "t": 7, "p": "10.5", "q": "3", "T": NOW // 10**6}
HOMEMADE = {"when": NOW // 10**6, "what": "A", "px": 1050, "lots": 3, "board": "main"}
HOMEMADE_FLAGS = {"columns": "ts=when,symbol=what,price=px,size=lots", "where": "board=main"}


@pytest.mark.parametrize(
    ("trade", "flags"),
    [
        (BINANCE, {}),
        (BINANCE, {"source": "binance"}),
        (HOMEMADE, HOMEMADE_FLAGS | {"time_unit": "ms", "price_scale": 100, "side_values": "B,S"}),
    ],
)
def test_a_vendors_trades_bring_the_users_columns_and_share_a_topic_with_events(trade, flags):
    found = rows([trade | {"mood": "0.25"}, MESSAGES[2]], **flags)
    assert found == [TRADE | {"f_mood": 0.25}, ROWS[2]]


@pytest.mark.parametrize("seed", range(3))
def test_damaged_messages_never_raise_and_read_alike_however_they_fall_into_polls(seed):
    chance = random.Random(seed)
    whole = [*MESSAGES, *map(spelled_loosely, MESSAGES), frame_of(MESSAGES)]
    messages = [bytearray(chance.choice([msgpack.packb, as_json])(chance.choice(whole))) for _ in range(150)]
    for message in messages[::2]:
        message[chance.randrange(len(message))] = chance.randrange(32, 127)
    messages = list(map(bytes, messages))

    def outcome(polls):
        decoder = decoder_for(own=("mood", "volume"))
        found = [batch for poll in polls for batch in batches(poll, decoder)]
        reasons = sorted(reject.reason for batch in found for reject in batch.unread)
        return [row for batch in found for row in rows_of(batch)], reasons

    at_once = outcome([messages])
    assert at_once == outcome([one] for one in messages) and all(at_once)
