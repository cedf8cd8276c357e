"""Avro in and out, on a real broker and a real schema registry."""

import json
import subprocess
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest

from firsttouch.connectors.storage.output import read_table
from firsttouch.engine.tables import to_rows
from support.command_line import firsttouch
from support.live import BETTING, BUSY, assert_same_results, tape, with_market_time, with_quotes
from support.registry import TOOL, Gateway, Registry, avro_message
from support.workers import wait_until

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 16}
PASSWORD = "FIRSTTOUCH_SCHEMA_REGISTRY_PASSWORD"


@pytest.fixture(scope="module")
def registry(kafka_installed, tmp_path_factory):
    fetch = subprocess.run([*TOOL, "--fetch"], capture_output=True, text=True)
    if fetch.returncode:
        pytest.skip(fetch.stderr[-1000:])
    with Registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


def trade_schema(name, **more):
    types = {"ts": {"type": "long", "logicalType": "timestamp-nanos"}, "symbol": "string", "price": DECIMAL}
    types |= {"size": "double", "side": ["null", "int"]}
    fields = [{"name": key, "type": kind} for key, kind in types.items()]
    fields += [{"name": key, "type": ["null", kind], "default": None} for key, kind in more.items()]
    return {"type": "record", "name": name.replace("-", "_"), "fields": fields}


def in_avro(number, schema, ticks):
    return [
        avro_message(
            number, schema, tick | {"price": Decimal(str(tick["price"])), "side": tick["side"] or None}
        )
        for tick in ticks.to_dict("records")
    ]


def caught_up(app, worker, offset):
    wait_until(lambda: worker.metric("firsttouch_streaming"), lambda: worker.output)
    wait_until(lambda: app.broker.group_offsets(app.name).get(0) == offset, lambda: worker.output)


def test_publish_run_tail_and_export_in_avro_give_a_replays_rows(app, registry):
    ticks = with_market_time(with_quotes(tape(3000)))
    options = (*BETTING, "--set", "features.use=['volatility', 'return_5']")
    app.connection += ["--schema-registry", registry.url]
    app.publish(ticks[:2000], "--format", "avro", "--partitions", 2)
    assert "not sent again: 2,000 rows" in app.publish(ticks, "--format", "avro").out
    assert {registry.schema_of(r.value)["name"] for r in app.broker.consume(app.topic)[::500]} == {"tick"}
    app.run(*options, "--out-format", "avro")
    assert_same_results(app.export(), replayed := app.replay(ticks, *options))

    labels = read_table(replayed, "labels")
    messages = [record.value for record in app.broker.consume(f"{app.name}.labels")]
    schema = json.loads(registry.call("GET", f"subjects/{app.name}.labels-value/versions/latest")["schema"])
    assert [field["name"] for field in schema["fields"]] == [*labels.schema.names, "schema_version"]
    assert "f_return_5" in labels.schema.names and registry.schema_of(messages[0]) == schema
    plain = [fastavro.schemaless_reader(BytesIO(message[5:]), schema) for message in messages]
    shown = map(json.loads, app.command("tail", "labels", "--from-start", "--until-end").out.splitlines())
    expected, *found = (
        {row["id"]: (row["exit_ts"], row["net_ret"]) for row in rows}
        for rows in (to_rows(labels), plain, shown)
    )
    assert len(expected) > 5 and found == [expected, expected]

    del app.connection[-2:]
    assert "--schema-registry" in app.refusal()
    assert "--schema-registry" in app.command("tail", "labels", "--until-end").err


def test_schemas_that_evolve_or_refer_to_others_are_read(app, registry):
    ticks, subject = tape(3000), f"{app.topic}-value"
    registry.register(subject, first := trade_schema(app.name))
    registry.call("PUT", f"config/{subject}", compatibility="FULL")
    second = trade_schema(app.name, venue="string")
    reference = {"name": first["name"], "subject": subject, "version": 1}
    many = registry.register(
        f"{subject}-many", {"type": "array", "items": first["name"]}, references=[reference]
    )
    last = [tick | {"price": Decimal(str(tick["price"]))} for tick in ticks[2000:].to_dict("records")]
    messages = [
        *in_avro(registry.register(subject, first), first, ticks[:1000]),
        *in_avro(registry.register(subject, second), second, ticks[1000:2000].assign(venue="X")),
        avro_message(many, {"type": "array", "items": first}, last),
    ]
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, messages)
    app.run(*BUSY, "--schema-registry", registry.url)
    assert_same_results(app.export(), app.replay(ticks, *BUSY))


def test_an_unknown_id_is_a_reject_and_stays_one_when_the_id_is_given_out(app, registry):
    ticks, schema, later = tape(900), trade_schema(app.name), trade_schema(app.name, venue="string")
    number = registry.register(app.topic, schema)
    good, unknown = in_avro(number, schema, ticks[:300]), in_avro(number + 1, later, ticks[300:600])
    bad = [good[0][:-3], b"\0\xff\xff\xff\xff", *unknown]
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, [*good, *bad])
    app.connection += ["--schema-registry", registry.url]
    caught_up(app, worker := app.start(*BUSY, "--snapshot-interval", "1h", "--session-timeout", "2s"), 602)
    assert registry.register(app.topic, later) == number + 1
    app.broker.produce(app.topic, in_avro(number + 1, later, ticks[600:]))
    caught_up(app, worker, 902)
    worker.kill()

    app.run()
    unread = [(row["reason"], row["payload"]) for row in app.rows("rejects") if row["seq"] is None]
    assert unread == [("unreadable_message", bad[0]), *(("unknown_schema", message) for message in bad[1:])]
    assert sum(row["ticks"] for row in app.rows("bars")) > 500


def test_a_worker_waits_for_the_registry_and_says_so(app, registry):
    ticks, first, second = tape(2000), trade_schema(app.name), trade_schema(app.name, venue="string")
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, in_avro(registry.register(app.topic, first), first, ticks[:1000]))
    with Gateway(registry, "desk:pässword") as gateway:
        login = ["--schema-registry", gateway.url, "--schema-registry-user", "desk"]
        options = [*BUSY, *login, "--out-format", "avro", "--give-up-after", "1s"]
        worker = app.start(*options, env={PASSWORD: "pässword"})
        worker.wait_for("waiting for the schema registry")
        gateway.open()
        caught_up(app, worker, 1000)
        assert worker.get("/health?strict") == (200, "ok\n")

        gateway.close()
        known = in_avro(registry.register(app.topic, first), first, ticks[1000:1500])
        app.broker.produce(
            app.topic, [*known, *in_avro(registry.register(app.topic, second), second, ticks[1500:])]
        )
        caught_up(app, worker, 1500)
        wait_until(lambda: worker.metric("firsttouch_schema_registry_wait_seconds") > 2, "a wait")
        assert worker.get("/health")[0] == 200 and worker.metric("firsttouch_lag_seconds") > 0
        status, text = worker.get("/health?strict")
        assert status == 503 and "cannot reach the schema registry" in text

        gateway.open()
        caught_up(app, worker, 2000)
        assert worker.metric("firsttouch_schema_registry_wait_seconds") == 0
        assert worker.stop() == 0 and "pässword" not in worker.output
    assert_same_results(app.export("--schema-registry", registry.url), app.replay(ticks, *BUSY))


def test_a_wrong_path_or_password_is_named_and_rejects_nothing(app, registry, monkeypatch):
    monkeypatch.setenv(PASSWORD, "wrong")
    publish = ["publish", *app.connection, "--topic", app.topic, "--format", "avro", "--schema-registry"]
    with Gateway(registry, "desk:right") as gateway:
        gateway.open()
        assert "refused the login" in firsttouch(*publish, gateway.url, "--schema-registry-user", "desk").err
    app.publish(tape(50), "--format", "avro", "--schema-registry", registry.url)
    worker = app.start("--schema-registry", f"http://127.0.0.1:{registry.port}")
    worker.wait_for("Check the path in --schema-registry")
    assert worker.stop() == 0 and not app.rows("rejects")


def test_a_subject_that_refuses_our_schema_stops_the_worker(app, registry):
    subject = f"{app.name}.bars-value"
    registry.register(subject, trade_schema(app.name))
    registry.call("PUT", f"config/{subject}", compatibility="FULL")
    app.broker.create_topic(app.topic)
    assert "refused the schema" in app.refusal("--schema-registry", registry.url, "--out-format", "avro")


def test_without_a_registry_avro_is_rejected_with_a_hint_also_in_a_later_recovery(app, registry):
    schema = trade_schema(app.name)
    messages = in_avro(registry.register(app.topic, schema), schema, tape(600))
    app.broker.create_topic(app.topic)
    worker = app.start(*BUSY, "--snapshot-interval", "1h", "--session-timeout", "2s")
    worker.wait_for("ready at offset")
    app.broker.produce(app.topic, messages[:300])
    caught_up(app, worker, 300)
    worker.kill()
    app.broker.produce(app.topic, messages[300:])
    app.run("--schema-registry", registry.url)
    assert sum("--schema-registry" in (row["detail"] or "") for row in app.rows("rejects")) == 300
    assert app.rows("bars")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--format", "avro"], "needs --schema-registry"),
        (["--schema-registry", "http://desk:hunter2@127.0.0.1:1"], "with no login in it"),
        (["--schema-registry", "http://127.0.0.1:1", "--schema-registry-user", "desk"], PASSWORD),
        (["--schema-registry", "http://registry.invalid", "--schema-registry-user", "desk"], "in the clear"),
        (["--schema-registry", "https://127.0.0.1:1", "--schema-registry-ca", "none.pem"], "cannot read PEM"),
        (["--schema-registry-user", "desk"], "needs --schema-registry"),
    ],
)
def test_bad_flags_are_named_before_anything_connects(options, cause):
    finished = firsttouch("publish", "--brokers", "127.0.0.1:1", *options)
    assert finished.code == 1 and cause in finished.err and "hunter2" not in finished.err
