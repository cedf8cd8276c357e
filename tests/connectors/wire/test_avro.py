"""Avro to and from our own maps. No registry takes part in these."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import fastavro
import msgpack
import pytest

from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire.avro import AvroReader, row_writer, schema_id
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.engine.tables import STREAMED_TABLES, schemas
from firsttouch.engine.ticks import nowhere
from support.registry import avro_message

MOMENT = datetime(2024, 1, 2, 15, 0, 0, 123000, UTC)
NANOSECONDS = 1_704_207_600_123_000_000
DECIMAL = {"logicalType": "decimal", "precision": 30, "scale": 8}


def record(name="Trade", **types):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in types.items()]}


def long(logical):
    return {"type": "long", "logicalType": logical}


def read(schema, value):
    return AvroReader(json.dumps(schema)).to_msgpack(avro_message(1, schema, value))


def tick_of(message, **options):
    options = ReadOptions.of(**options)
    [(batch, _)] = Decoder(MessageReader(options), options).decode([message], nowhere)
    assert not batch.unread
    return batch.symbols[0], batch.ts[0], batch.price[0], batch.size[0], batch.column("side")[0]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (long("timestamp-millis"), MOMENT, NANOSECONDS),
        (["null", long("timestamp-micros")], MOMENT, NANOSECONDS),
        (long("timestamp-nanos"), NANOSECONDS + 1, NANOSECONDS + 1),
        (long("timestamp-millis"), datetime(1972, 1, 1, tzinfo=UTC), 63_072_000 * 10**9),
        (long("local-timestamp-micros"), datetime(2024, 1, 2, 10, 0, 0, 123000), NANOSECONDS),
        ("long", NANOSECONDS // 10**6, NANOSECONDS),
        (["long", "string"], "2024-01-02T15:00:00.123Z", NANOSECONDS),
    ],
)
def test_times(kind, value, expected):
    schema = record(ts=kind, symbol="string", price="double", size="int")
    message = read(schema, {"ts": value, "symbol": "A", "price": 1.5, "size": 2})
    assert tick_of(message, tz="America/New_York")[1] == expected


@pytest.mark.parametrize("kind", [{"type": "bytes"}, {"type": "fixed", "name": "Price", "size": 16}])
def test_a_decimal_is_the_float_that_its_digits_would_give(kind):
    schema = record(price=["null", kind | DECIMAL], id={"type": "bytes"} | DECIMAL | {"scale": 0})
    message = read(schema, {"price": Decimal("-472.65000001"), "id": Decimal(10**25 + 1)})
    assert msgpack.unpackb(message) == {"price": -472.65000001, "id": str(10**25 + 1)}


def test_other_names_enums_and_nested_records_are_read_as_json_would_be():
    side = {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]}
    day = {"type": "int", "logicalType": "date"}
    trade = record(
        T=long("timestamp-millis"), e="string", s="string", p="string", q="string", t="long", m="boolean"
    )
    binance = {"T": MOMENT, "e": "trade", "s": "XUSDT", "p": "2.5", "q": "4", "t": 7, "m": True}
    wrapped = read(record("Event", stream="string", data=trade), {"stream": "x", "data": binance})
    schema = record(
        timestamp=long("timestamp-millis"), ticker="string", price="double", qty="int", side=side, on=day
    )
    values = {"timestamp": MOMENT, "ticker": "XUSDT", "price": 2.5, "qty": 4, "side": "SELL", "on": date.max}
    assert tick_of(wrapped) == tick_of(read(schema, values)) == ("XUSDT", NANOSECONDS, 2.5, 4, -1)


@pytest.mark.parametrize(
    "holder", [lambda kind: {"type": "array", "items": kind}, lambda kind: record("Two", a=kind)]
)
def test_a_schema_may_refer_to_another(holder):
    trade = record(ts=long("timestamp-millis"))
    is_array = holder(trade)["type"] == "array"
    message = avro_message(1, holder(trade), [{"ts": MOMENT}] if is_array else {"a": {"ts": MOMENT}})
    found = msgpack.unpackb(AvroReader(json.dumps(holder("Trade")), [json.dumps(trade)]).to_msgpack(message))
    assert found[0 if is_array else "a"] == {"ts": NANOSECONDS}


def test_other_users_of_fastavro_still_get_datetimes():
    schema = record(ts=long("timestamp-millis"))
    read(schema, {"ts": MOMENT})
    assert fastavro.schemaless_reader(BytesIO(avro_message(1, schema, {"ts": MOMENT})[5:]), schema) == {
        "ts": MOMENT
    }


@pytest.mark.parametrize(
    "change", [lambda m: m[:-1], lambda m: m + b"x", lambda m: m[:5] + b"\xfe" * 9 + b"\x01"]
)
def test_a_message_that_does_not_follow_its_schema_is_refused(change):
    schema = record(symbol="string", price="double")
    with pytest.raises(ValueError, match=r"\w"):
        AvroReader(json.dumps(schema)).to_msgpack(
            change(avro_message(1, schema, {"symbol": "A", "price": 1}))
        )


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (record(next=["null", "Trade"]), "holds itself"),
        (record(many={"type": "array", "items": "null"}), "hold no data"),
        (record(many={"type": "array", "items": record("Empty")}), "holds no data"),
        (record(price="Missing"), "Missing"),
    ],
)
def test_a_schema_that_could_expand_without_end_is_refused(schema, cause):
    with pytest.raises(ValueError, match=cause):
        AvroReader(json.dumps(schema))


@pytest.mark.parametrize("table", STREAMED_TABLES)
def test_a_tables_schema_has_its_columns_whatever_the_features_are_called(table):
    columns = schemas(["a b", "a_b", "a-b", "é"])[table]
    writer = row_writer(table, columns)
    row = dict.fromkeys(columns.names) | {"schema_version": 1}
    row |= {name: float(number) for number, name in enumerate(columns.names) if name.startswith("f_")}
    row |= {name: 5 for name in columns.names if name.endswith("ts")}
    [message] = writer.from_msgpack([msgpack.packb(row)], 9)

    assert schema_id(message) == 9
    assert list(msgpack.unpackb(AvroReader(writer.schema).to_msgpack(message)).items()) == list(row.items())
    assert all(f["name"].isascii() and f["name"].isidentifier() for f in json.loads(writer.schema)["fields"])
