"""A pipeline without a broker, and the fixtures of the live formats.

`python -m support.live_fixtures`, run in tests/, writes those of the current versions that are missing.
Once a version is released, its fixture must never be written again.
"""

from pathlib import Path
from types import SimpleNamespace

import msgpack

from firsttouch.connectors.kafka.apps import records
from firsttouch.connectors.kafka.apps.records import (
    AppDefinition,
    AppSettings,
    Claim,
    Progress,
    TakeoverMarker,
    WarmEventsProgress,
    WarmState,
    encode_record,
)
from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.connectors.sources import table_to_batch
from firsttouch.connectors.sources.stored_rows import StoredRows
from firsttouch.connectors.wire.encodings import SCHEMA_VERSION
from firsttouch.connectors.wire.frames import encode_frame
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.tables import schemas
from support.live import as_messages, tape

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "live"
NO_APP = SimpleNamespace(
    own_code=frozenset(), warm=None, extensions=Extensions(), cluster=SimpleNamespace(registry=None)
)


def new_pipeline(encoding="msgpack"):
    return Pipeline.empty(
        NO_APP, 0, AppSettings(Config(bars={"ticks_per_bar": 5}).to_dict(), {}, encoding), 0
    )


def feed(pipeline, values, owners=None):
    """As the next messages of the pipeline's partition."""
    first = pipeline.offset
    polled = [SimpleNamespace(offset=first + n, timestamp=0, key=None, value=v) for n, v in enumerate(values)]
    pipeline.process(pipeline.decode(polled), polled, owners or {}, reject_strays=True)


def read_fixture(name):
    return msgpack.unpackb((FIXTURES / f"{name}.msgpack").read_bytes())


def write_fixtures():
    ticks, rows = tape(1500, ["AAA"]), {}
    for encoding in ("json", "msgpack"):
        pipeline = new_pipeline(encoding)
        feed(pipeline, [*as_messages(ticks[:1200]), b"junk"])
        output = pipeline.drain()
        rows[encoding] = {name: messages[-1][1] for name, messages in output.messages.items()}
    snapshot, batch = pipeline.snapshot(), table_to_batch(ticks[:2])
    events = table_to_batch(ticks[-2:][["ts", "symbol"]].assign(kind="event", id=["a", "b"]))
    warm = WarmState(snapshot.engine, snapshot.seen, ["AAA"], StoredRows.of(events))
    snapshot.warm_events = WarmEventsProgress({"AAA": 1}, {2**63 + 1: 1})
    stored = {
        "meta": [AppDefinition("ticks", 1, snapshot.settings, warm), Claim(0, ["AAA"]), snapshot.settings],
        "state": [TakeoverMarker(), snapshot, Progress(output.position, {"bars": 7})],
    }
    contents = {
        f"state-{records.VERSION}": {
            **{
                topic: [m for record in kept for m in encode_record(record, 2000)]
                for topic, kept in stored.items()
            },
            "next": [encode_frame(table_to_batch(ticks[1200:]))],
            "row_format": records.ROW_FORMAT,
            "columns": {name: schema.names for name, schema in schemas([]).items()},
            "open": pipeline.engine.open_signals()["id"].to_pylist(),
        },
        f"messages-{SCHEMA_VERSION}": {
            "ticks": [encode_frame(batch), *encode_ticks(batch, "msgpack"), *encode_ticks(batch, "json")],
            "prices": ticks["price"][:2].tolist(),
            "rows": rows,
        },
    }
    FIXTURES.mkdir(exist_ok=True)
    for name, content in contents.items():
        if not (path := FIXTURES / f"{name}.msgpack").exists():
            path.write_bytes(msgpack.packb(content))


if __name__ == "__main__":
    write_fixtures()
