"""docker-compose.yml is valid, and its commands work. No container is run."""

import json
import shutil
import subprocess
import sys

import pytest

from firsttouch.connectors.storage.output import read_table
from firsttouch.engine.tables import to_rows
from firsttouch.replay_data import SAMPLE
from support.broker import ROOT, free_port
from support.live import App
from support.workers import Process, wait_until


@pytest.fixture(scope="module")
def services():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if version.returncode == 0 and not version.stdout.startswith("1."):
                arguments = [*command, "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
                return json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)[
                    "services"
                ]
    return pytest.skip("no docker-compose of version 2 or later, which checks docker-compose.yml")


def test_only_the_broker_has_a_port_and_only_on_loopback_so_workers_can_scale(services):
    ports = {
        name: [port["host_ip"] for port in service.get("ports", [])] for name, service in services.items()
    }
    assert ports == {"kafka": ["127.0.0.1"], "publisher": [], "worker": []}


def test_the_image_is_the_kafka_that_the_tests_run_on(services):
    image, version = services["kafka"]["image"].split(":")
    assert image == "apache/kafka" and f'KAFKA = "{version}"' in (ROOT / "tools" / "kafka-broker").read_text()


def test_its_commands_label_the_sample_as_a_replay_does(services, broker, tmp_path):
    port = str(free_port())

    def here(command):
        """Only the addresses change."""
        text = json.dumps(command).replace("kafka:19092", broker.address)
        return json.loads(text.replace("0.0.0.0", "127.0.0.1").replace("9464", port))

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
