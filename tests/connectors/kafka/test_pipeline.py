"""What recovery rests on, and the stored formats. No broker takes part in these."""

import json
import random
import zlib
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest

import firsttouch as ft
from firsttouch.connectors.kafka.apps.records import (
    ROW_FORMAT,
    VERSION,
    AppDefinition,
    AppSettings,
    Claim,
    PartitionSnapshot,
    Progress,
    StateRecordReader,
    TakeoverMarker,
    encode_record,
)
from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.connectors.kafka.processing.warm import WarmStart, read_warm_state
from firsttouch.connectors.wire.rows import decode_row, rows_to_table
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.tables import schemas
from support.live import as_messages, tape
from support.live_fixtures import NO_APP, feed, new_pipeline, read_fixture


def read_records(messages):
    reader = StateRecordReader("app.state")
    return [record for message in messages if (record := reader.read(message)) is not None]


def mixed_messages(chance):
    """Ticks in every format, with junk, strays and spikes among them."""
    ticks, messages, row = tape(4000, ["AAA", "BBB", "STRAY"]), [], 0
    ticks.loc[chance.sample(range(500, 4000), 40), "price"] *= 1.3
    while row < len(ticks):
        part = ticks[row : (row := row + chance.randint(1, 60))]
        messages += chance.choice(
            [
                as_messages(part),
                as_messages(part.assign(venue="X"), lambda tick: json.dumps(tick).encode()),
                [msgpack.packb(part.to_dict("list"))],
            ]
        )
        messages += chance.choices([b"junk", None], k=chance.randint(0, 2))
    return messages


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_every_byte_and_the_digest_are_the_same_whatever_the_polls_commits_and_snapshots(seed):
    chance, owners = random.Random(seed), {"STRAY": 1}
    messages, whole, pieces, sent = mixed_messages(chance), new_pipeline(), new_pipeline(), {}
    feed(whole, messages, owners)
    expected = whole.drain()

    while pieces.offset < len(messages):
        feed(pieces, messages[pieces.offset :][: chance.choice([1, 2, 30, 100])], owners)
        if chance.random() < 0.5 or pieces.offset == len(messages):
            for name, rows in (output := pieces.drain()).messages.items():
                sent.setdefault(name, []).extend(rows)
            if chance.random() < 0.5:
                pieces = Pipeline(NO_APP, 0, *read_records(encode_record(pieces.snapshot(), 3000)))

    assert sent == expected.messages and output.position == expected.position
    reasons = {*expected.rejects["reason"].to_pylist()}
    assert reasons >= {"spike", "wrong_partition", "empty_message"} and len(sent["labels"]) > 10


@pytest.mark.slow
def test_a_warm_states_events_give_the_same_bytes_whatever_the_polls_and_snapshots(tmp_path):
    chance, ticks = random.Random(0), tape(3000, ["AAA", "BBB", "NEW"])
    ticks = ticks[(ticks["symbol"] != "NEW") | (ticks.index > 1500)]
    events = ticks[ticks["ts"] == ticks["ts"].cummax()][5:-20:9][["ts", "symbol"]]
    events = events.assign(id=events.index.astype(str), target=np.where(events.index % 5, 0.001, -1))
    config = Config(events={"kind": "given"}, primary={"kind": "long"})
    ft.replay(ticks[:500], config, events=events, state=tmp_path / "state")
    app = SimpleNamespace(**vars(NO_APP) | {"warm": WarmStart(read_warm_state(tmp_path / "state"))})
    clock_rows = ticks[600::50][["ts"]].assign(kind="clock")
    rows = [
        (index, row)
        for frame in (ticks[400:], events[::2].assign(kind="event"), clock_rows)
        for index, row in zip(frame.index, as_messages(frame), strict=True)
    ]
    messages, sent = [row for _, row in sorted(rows, key=lambda one: one[0])], {}
    whole, pieces = (Pipeline.empty(app, 0, AppSettings(config.to_dict(), {}, "msgpack"), 0) for _ in "ab")
    feed(whole, messages)
    expected = whole.drain()

    while pieces.offset < len(messages):
        feed(pieces, messages[pieces.offset :][: chance.choice([1, 2, 30, 100])])
        for name, rows in pieces.drain().messages.items():
            sent.setdefault(name, []).extend(rows)
        if chance.random() < 0.3:
            pieces = Pipeline(app, 0, *read_records(encode_record(pieces.snapshot(), 3000)))

    assert sent == expected.messages and pieces.skipped == whole.skipped
    ids = [decode_row(value)["event_id"] for name in ("signals", "rejects") for _, value in sent[name]]
    assert sorted(filter(None, ids)) == sorted(events["id"][events["ts"] >= ticks["ts"][:500].max()])


def test_parts_of_two_writers_may_interleave():
    chance = random.Random(0)
    claims = [Claim(number, [chance.randbytes(20).hex() for _ in range(200)]) for number in range(2)]
    first, second = (encode_record(claim, 1000) for claim in claims)
    assert len(first) > 3 and max(map(len, first + second)) <= 1000
    assert read_records([*first[:2], *second, *first[2:]]) == claims[::-1]


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_state_of_every_version_opens_and_goes_on(version):
    fixture = read_fixture(f"state-{version}")
    meta, state = read_records(fixture["meta"]), read_records(fixture["state"])
    assert [type(record) for record in meta + state] == [
        AppDefinition,
        Claim,
        AppSettings,
        TakeoverMarker,
        PartitionSnapshot,
        Progress,
    ]
    assert (meta[0].topic, meta[0].warm.symbols, state[2].position.offset) == ("ticks", ["AAA"], 1201)
    kinds = {one.config["fills"]["kind"] for one in (meta[0].settings, meta[2], state[1].settings)}
    assert (kinds, state[2].row_format) == {1: ({"print"}, 1), 2: ({"auto"}, 2), 3: ({"auto"}, 3)}[version]
    # Otherwise a worker would take settings of an earlier version for a change.
    assert meta[0].settings == meta[2] == state[1].settings and meta[2].version == VERSION
    assert len(meta[0].warm.events.batch()) == (2 if version >= 3 else 0)

    pipeline = Pipeline(NO_APP, 0, state[1])
    feed(pipeline, fixture["next"])

    labelled = {decode_row(value)["id"] for _, value in pipeline.drain().messages["labels"]}
    assert fixture["open"] and labelled >= {*fixture["open"]}
    assert pipeline.engine.status()["AAA"].ticks == 1500 and pipeline.unread == {"unreadable_message": 1}


def test_the_row_format_is_raised_when_a_column_changes():
    fixture = read_fixture(f"state-{VERSION}")
    columns = {name: schema.names for name, schema in schemas([]).items()}
    assert columns == fixture["columns"] or fixture["row_format"] < ROW_FORMAT


def test_records_are_written_with_the_bytes_of_their_version():
    fixture = read_fixture(f"state-{VERSION}")
    for messages in (fixture["meta"], fixture["state"]):
        stored, parts = [], b""
        for message in messages:
            fields = msgpack.unpackb(message)
            if fields["type"] != "part":
                stored.append(message)
                continue
            parts += fields["data"]
            if fields["index"] == fields["count"] - 1:
                stored, parts = [*stored, zlib.decompress(parts)], b""
        assert [m for record in read_records(messages) for m in encode_record(record, 10**6)] == stored


def test_messages_of_version_1_are_read():
    fixture, pipeline = read_fixture("messages-1"), new_pipeline()
    runs = pipeline.decode([type("Record", (), {"value": value}) for value in fixture["ticks"]])
    assert [price for run in runs for price in run.batch.price] == fixture["prices"] * 3
    for name, message in fixture["rows"]["msgpack"].items():
        both = [decode_row(message), decode_row(fixture["rows"]["json"][name])]
        first, second = rows_to_table(both, pipeline.engine.schemas[name]).to_pandas().astype(str).values
        assert list(map(str, first)) == list(map(str, second)) and ("AAA" in first or "junk" in first)


def test_state_of_a_later_version_is_refused_by_name():
    with pytest.raises(SnapshotError, match="state of version 99, from a later release"):
        read_records([msgpack.packb({"type": "something new", "version": 99})])


@pytest.mark.parametrize("seed", range(40))
def test_damaged_state_is_refused_or_harmless(seed):
    chance, messages = random.Random(seed), read_fixture("state-1")["state"]
    whole = read_records(messages)
    victim = chance.randrange(1, len(messages) - 1)
    at = chance.randrange(len(messages[victim]))
    messages[victim] = messages[victim][:at] + chance.randbytes(2) + messages[victim][at + 2 :]
    try:
        found = read_records(messages)
    except SnapshotError:
        return
    assert all(record in whole for record in found)
