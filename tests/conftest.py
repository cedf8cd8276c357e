import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["pytester", "support.skips", "support.slow"]
pytest.register_assert_rewrite("support.faults", "support.first_release", "support.live", "support.pages")


@pytest.fixture(scope="session")
def real_data():
    """Real market data, which belongs to others and so is not in the repository."""
    from support.skips import NO_REAL_DATA

    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("FIRSTTOUCH_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip(NO_REAL_DATA)
    return folder


@pytest.fixture(scope="session")
def kafka_installed():
    from support.broker import TOOL

    if not shutil.which("java"):
        pytest.skip("no Java, which a real Kafka broker needs")
    fetch = subprocess.run([*TOOL, "--fetch"], capture_output=True, text=True)
    if fetch.returncode:
        pytest.skip(fetch.stderr[-1000:])


@pytest.fixture(scope="session")
def broker(kafka_installed, tmp_path_factory):
    """One real Kafka broker for each pytest process. Give each test its own topics."""
    from support.broker import Broker

    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def app(broker, tmp_path):
    """A live app's name and input topic, both unused so far."""
    from support.live import App

    with App(broker, tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="module")
def _running_cluster(kafka_installed, tmp_path_factory):
    from support.broker import ThreeBrokers

    with ThreeBrokers(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def three_brokers(_running_cluster):
    """A healthy cluster, shared by a file's tests. A test may leave its nodes hung or dead."""
    _running_cluster.heal()
    return _running_cluster
