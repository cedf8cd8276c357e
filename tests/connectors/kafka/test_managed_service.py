"""A broker that is run like a managed service: with ACLs, a topic policy and no topics made by itself."""

import os
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from firsttouch.connectors.kafka.client import cluster_size
from support.broker import ROOT, Broker, free_port
from support.live import BUSY, App, assert_same_results, tape
from support.workers import wait_until

TICKS = tape(2000)
# As docs/kafka-security.md lists them.
WORKER = [
    ("topic", "INPUT", "read"),
    ("topic", "INPUT", "describe_configs"),
    ("group", "APP", "read"),
    ("transactional_id", "APP.*", "write"),
    ("topic", "APP.*", "create"),
    ("topic", "APP.*", "read"),
    ("topic", "APP.*", "write"),
    ("topic", "APP.*", "describe_configs"),
    ("topic", "APP.state", "delete"),
]
READER = [("topic", "INPUT", "read"), ("topic", "APP.*", "read")]
PUBLISHER = [("topic", "INPUT", right) for right in ("create", "read", "write", "describe_configs")]
PUBLISHER += [("transactional_id", "INPUT.*", "write")]


@pytest.fixture(scope="module")
def service(kafka_installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "firsttouch"
    jar = max(cache.glob("kafka-*/kafka-clients-*.jar"))
    javac = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-cp", jar, "-d", folder]
    subprocess.run([*javac, ROOT / "tests" / "support" / "ManagedPolicy.java"], check=True)
    users = " ".join(f'user_{user}="made-up"' for user in ("worker", "reader", "publisher"))
    settings = {
        "auto.create.topics.enable": "false",
        "create.topic.policy.class.name": "ManagedPolicy",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        # The listener without logins is the operator's.
        "super.users": "User:ANONYMOUS",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
        ),
    }
    options = [f"--listener=SASL_PLAINTEXT:{(port := free_port())}", f"--classpath={folder}"]
    with Broker(folder / "broker", *options, *(f"--set={k}={v}" for k, v in settings.items())) as broker:
        broker.login_address = f"127.0.0.1:{port}"
        yield broker


@pytest.fixture
def app(service, tmp_path, monkeypatch):
    monkeypatch.setenv("FIRSTTOUCH_SASL_PASSWORD", "made-up")
    with App(service, tmp_path) as fresh:
        yield fresh


def log_in(app, user, rights, permission=AclPermissionType.ALLOW):
    """Grants the rights, and has the app's commands connect as that user."""
    bindings = [
        AclBinding(
            ResourceType[kind.upper()],
            name.removesuffix("*").replace("APP", app.name).replace("INPUT", app.topic),
            ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
            f"User:{user}",
            "*",
            AclOperation[right.upper()],
            permission,
        )
        for kind, name, right in rights
    ]
    admin = AdminClient({"bootstrap.servers": app.broker.address})
    for created in admin.create_acls(bindings).values():
        created.result()
    app.connection = ["--brokers", app.broker.login_address, "--sasl", "PLAIN", "--sasl-user", user]


def test_each_command_works_with_only_its_documented_rights(app):
    for part in (TICKS[:1000], TICKS[1000:]):
        log_in(app, "publisher", PUBLISHER)
        app.publish(part, "--partitions", 2)
        log_in(app, "worker", WORKER)
        assert "WARNING" not in app.run(*BUSY).err

    log_in(app, "reader", READER)
    assert len(app.command("tail", "bars", "--until-end").out.splitlines()) == 10
    assert_same_results(app.export(), app.replay(TICKS, *BUSY))
    assert "denied access" in app.refusal()


@pytest.mark.parametrize("missing", [r for r in WORKER if r[2] in ("read", "write", "create")], ids=" ".join)
def test_a_missing_right_is_named_as_such(app, missing):
    app.publish(TICKS)
    log_in(app, "worker", [right for right in WORKER if right != missing])
    message = app.refusal()
    assert "denied access" in message or "no right to see it" in message


def test_a_worker_that_may_no_longer_read_its_settings_says_so(app):
    app.publish(TICKS)
    log_in(app, "worker", WORKER)
    (password := app.folder / "password").write_text("made-up")
    worker = app.start(*BUSY, "--sasl-password-file", password)
    wait_until(lambda: worker.metric("firsttouch_rows_total", table="bars"), "bars")
    log_in(app, "worker", [("topic", "APP.meta", "describe")], AclPermissionType.DENY)
    assert worker.wait() == 1 and "denied access" in worker.output and f"{app.name}.meta" in worker.output


def test_without_the_right_to_trim_the_state_a_worker_warns_and_goes_on(app):
    app.publish(TICKS)
    log_in(app, "worker", WORKER[:-1])
    assert f"could not trim {app.name}.state" in app.run().err


def test_replicas_are_not_guessed_where_the_cluster_hides_its_size(app, monkeypatch):
    async def before_kafka_4(admin):
        return []

    monkeypatch.setattr(cluster_size, "_registered", before_kafka_4)
    app.publish(TICKS)
    log_in(app, "worker", WORKER)
    assert "cannot tell whether the cluster has more brokers" in app.refusal()
    app.run("--replicas", 1)


@pytest.mark.parametrize(
    ("name", "kept"),
    [("confluent", {"min.insync.replicas": "1"}), ("serverless", {})],
)
def test_topics_are_created_without_the_optional_settings_that_a_service_forbids(app, name, kept):
    app.name, app.topic = name, f"{name}-ticks"
    app.publish(TICKS)
    log = app.run(*BUSY).err

    (line,) = [line for line in log.splitlines() if f"created topic {name}.state" in line]
    assert "does not allow unclean.leader.election.enable=false, segment.bytes=" in line
    lasting = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    for topic in ("state", "meta", "positions", "bars"):
        assert app.broker.own_settings(f"{name}.{topic}") == lasting | kept
    assert_same_results(app.export(), app.replay(TICKS, *BUSY))


def test_a_service_on_which_the_state_would_expire_is_refused(app):
    app.name = "expiring"
    app.publish(TICKS)
    assert "cannot create topic expiring.meta: Retention is at most 90 days" in app.refusal()
    assert not [name for name in app.broker.topics() if name.startswith("expiring")]


def test_a_running_worker_names_an_output_topic_that_is_gone(app):
    app.publish(TICKS[:1000])
    worker = app.start(*BUSY, "--session-timeout", "1s")
    wait_until(lambda: worker.metric("firsttouch_rows_total", table="bars"), "bars")
    app.broker.delete_topic(f"{app.name}.bars")
    # A refused send makes it take the partition over again, without waiting for the deadline of the other.
    app.broker.set_topic(f"{app.name}.state", {"max.message.bytes": "100", "retention.ms": "-1"})
    app.publish(TICKS[1000:1001])

    assert worker.wait() == 1 and f"topic {app.name}.bars was deleted while the worker ran" in worker.output
