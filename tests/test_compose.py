"""docker-compose.yml is valid, and its commands work. No container is run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial

import pytest

from firsttouch.connectors.storage.output import read_table
from firsttouch.engine.tables import to_rows
from firsttouch.replay_data import SAMPLE
from support.broker import ROOT, Broker, free_port
from support.exchange import Coinbase, FeedProcess, LoopbackExchange
from support.feeds import made_up
from support.live import App
from support.workers import Process, wait_until


@pytest.fixture(scope="module")
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if version.returncode == 0 and not version.stdout.startswith("1."):
                return [*command, "--file", ROOT / "docker-compose.yml"]
    return pytest.skip("no docker-compose of version 2 or later, which checks docker-compose.yml")


def started(compose, *names, **variables):
    """The services that `up` would start."""
    arguments = [*compose, "config", "--format", "json", *names]
    finished = subprocess.run(arguments, capture_output=True, check=True, env=os.environ | variables)
    return json.loads(finished.stdout)["services"]


@pytest.fixture(scope="module")
def services(compose):
    return started(compose)


def moved(command, broker, port):
    """Only the addresses change."""
    text = json.dumps(command).replace("9464", port).replace("kafka:19092", broker.address)
    return json.loads(text.replace("0.0.0.0", "127.0.0.1"))


def test_only_the_broker_has_a_port_and_only_on_loopback_so_workers_can_scale(services):
    ports = {
        name: [port["host_ip"] for port in service.get("ports", [])] for name, service in services.items()
    }
    assert ports == {"kafka": ["127.0.0.1"], "publisher": [], "worker": []}


def test_the_image_is_the_kafka_that_the_tests_run_on(services):
    image, version = services["kafka"]["image"].split(":")
    assert image == "apache/kafka" and f'KAFKA = "{version}"' in (ROOT / "tools" / "kafka-broker").read_text()


def test_its_commands_label_the_sample_as_a_replay_does(services, broker, tmp_path):
    here = partial(moved, broker=broker, port=str(free_port()))
    app = App(broker, tmp_path)
    app.name = "firsttouch"
    with Process(tmp_path / "worker", *here(services["worker"]["command"]), fresh=True) as worker:
        worker.wait_for("waiting: no topic ticks")
        with Process(tmp_path / "publisher", *here(services["publisher"]["command"])) as publisher:
            wait_until(lambda: worker.metric("firsttouch_rows_total", table="labels"), "a label", every=0.5)
            assert publisher.code is None
        kind, python, *check = here(services["worker"]["healthcheck"]["test"])
        assert (kind, python) == ("CMD", "python")
        subprocess.run([sys.executable, *check], env={}, check=True)
        assert worker.stop() == 0

    assert len({record.partition for record in broker.consume("ticks")}) == 3
    replayed = {row["id"]: row for row in to_rows(read_table(app.replay(SAMPLE), "labels"))}
    labels = app.rows("labels")
    assert labels and [repr(replayed[row["id"]] | {"schema_version": 1}) for row in labels] == list(
        map(repr, labels)
    )


def test_the_readmes_three_commands_give_live_labels(compose, kafka_installed, tmp_path):
    [block] = re.findall(r"```\n(docker compose .*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    build, up, tail = map(shlex.split, block.splitlines())
    variables = dict(word.split("=") for word in up[: up.index("docker")])
    names = [word for word in up[up.index("up") + 1 :] if not word.startswith("-")]
    services = started(compose, *names, **variables)
    assert set(services) == {"kafka", "feed", "worker"}
    assert set(build[3:]) == {name for name, service in services.items() if "build" in service}
    assert '"/src[feed]"' in (ROOT / "Dockerfile").read_text()
    assert tail[:5] == ["docker", "compose", "exec", "worker", "firsttouch"]

    # Its own broker, since these commands use the default names.
    (tmp_path / "broker").mkdir()
    with Broker(tmp_path / "broker") as broker, LoopbackExchange(Coinbase()) as exchange:
        here = partial(moved, broker=broker, port=str(free_port()))
        redirect = {"FIRSTTOUCH_EXCHANGE_URL": exchange.url}
        with (
            FeedProcess(tmp_path / "feed", *here(services["feed"]["command"]), env=redirect) as feed,
            Process(tmp_path / "worker", *here(services["worker"]["command"])) as worker,
        ):
            # As `up --wait` does.
            check = [sys.executable, *here(services["worker"]["healthcheck"]["test"])[2:]]
            wait_until(lambda: not subprocess.run(check, env={}, capture_output=True).returncode, "health")
            with Process(tmp_path / "tail", *here(tail[5:])) as labels:
                for seed, market in enumerate(["BTC-USD", "ETH-USD"]):
                    exchange.wait_for_listener(market)
                    exchange.trade(made_up(15_000, market, seed))
                    labels.wait_for(market.replace("-", "/") + "@coinbaseexchange.*barrier")
            assert feed.stop() == worker.stop() == 0
