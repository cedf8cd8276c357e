import json
import math

import msgpack
import pyarrow as pa
import pytest

from firsttouch.connectors.wire.rejects import encode_rejects
from firsttouch.connectors.wire.rows import decode_row, encode_rows, rows_to_table
from firsttouch.engine.errors import InputError
from firsttouch.engine.tables import REJECTS, TIME, rejects_table, schemas, to_rows
from firsttouch.engine.ticks import Place, Reject
from support.awkward_tables import AWKWARD_NAMES, assert_same_table, awkward_table

FLOATS = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -0.0, 3.0, math.nan, math.inf, -math.inf]
TABLE = pa.table(
    {
        "symbol": ['a"\n\u202e'] * 8,
        "ts": pa.array([2**62 + 1] * 8, TIME),
        "trusted": [True, False] * 4,
        "f_my feature": FLOATS,
    }
)


def read_back(messages, schema):
    return rows_to_table([decode_row(message) for message in messages], schema)


@pytest.mark.parametrize("encoding", ["msgpack", "json"])
def test_every_value_comes_back_bit_for_bit(encoding):
    assert repr(to_rows(read_back(encode_rows(TABLE, encoding), TABLE.schema))) == repr(to_rows(TABLE))


def test_json_is_strictly_valid_with_null_for_nan_and_words_for_infinity():
    rows = [json.loads(message, parse_constant=pytest.fail) for message in encode_rows(TABLE, "json")]
    assert [row["f_my feature"] for row in rows] == [*FLOATS[:5], None, "Infinity", "-Infinity"]
    assert rows[0]["ts"] == 2**62 + 1 and rows[0]["schema_version"] == 1


@pytest.mark.parametrize("encoding", ["msgpack", "json"])
def test_a_reject_keeps_its_bytes_and_tells_a_missing_price_from_nan(encoding):
    table = rejects_table(
        [
            Reject("unreadable_message", Place(partition=1, offset=2), payload=b"\xff\x00"),
            Reject("bad_price", Place(partition=1, offset=3), "A", 0, 5, math.nan, math.inf, 1),
            Reject("late", Place(partition=1, offset=4), "A", ts=5, bid=1.5),
        ]
    )
    assert repr(to_rows(read_back(encode_rejects(table, encoding, 1000), REJECTS))) == repr(to_rows(table))


@pytest.mark.parametrize("encoding", ["msgpack", "json"])
def test_a_reject_too_large_for_its_topic_is_cut_and_says_so(encoding):
    payload = bytes(range(256)) * 4000
    table = rejects_table(
        [Reject("too_deep", Place(offset=9), detail="deep", raw="\0" * 1000, payload=payload)]
    )

    (message,) = encode_rejects(table, encoding, 5000)

    (row,) = read_back([message], REJECTS).to_pylist()
    assert 4800 < len(message) < 5000 and payload.startswith(row["payload"])
    assert (row["offset"], row["detail"]) == (9, "deep (cut short: the message has 1,024,000 bytes)")


def test_a_feature_that_came_later_is_nan_in_earlier_rows():
    wider = TABLE.schema.append(pa.field("f_new", pa.float64()))
    assert all(map(math.isnan, read_back(encode_rows(TABLE, "msgpack"), wider)["f_new"].to_pylist()))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (msgpack.packb({"schema_version": 2}), "schema_version 2 is from a later"),
        (b"[1]", "not one"),
        (None, "not one"),
    ],
)
def test_a_row_from_a_later_release_or_another_program_is_refused(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_row(message)


@pytest.mark.parametrize("encoding", ["msgpack", "json"])
def test_a_feature_may_have_any_name(encoding):
    labels = awkward_table("labels", schema=schemas(AWKWARD_NAMES)["labels"])
    rows = list(map(decode_row, encode_rows(labels, encoding)))
    assert_same_table(rows_to_table(rows, labels.schema), labels)
