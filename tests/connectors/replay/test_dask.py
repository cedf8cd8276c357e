"""Replays and sweeps on a real Dask cluster."""

import os
import signal
import socket
import sys
import time
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import firsttouch as ft
from support.command_line import firsttouch
from support.dask_cluster import DaskCluster
from support.jobs import (
    assert_same_by_symbol,
    killing_the_paused,
    pausing_feature,
    six_symbols,
    write_by_symbol,
)
from support.replays import SHORT_BARS, contents

CLUSTER = "firsttouch.connectors.replay.jobs.cluster"
GRID = {"barriers.profit_take": [1, 2, 3], "ticks.max_lateness": ["1s", "2s"]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as running:
        running.add_worker()
        yield running


@pytest.fixture(autouse=True)
def ticks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_by_symbol("in", six_symbols(), "{}.parquet")


@pytest.fixture
def doomed(cluster, tmp_path):
    """Options with which a second worker hangs in the middle of a task, and is killed there."""
    worker, marker = cluster.add_worker(DOOMED="yes"), tmp_path / "paused"
    pause = pausing_feature(marker)
    with killing_the_paused(marker):
        yield {"features": {"pause": lambda event: pause(event) if os.getenv("DOOMED") else event.volatility}}
    assert int(os.readlink(marker)) == worker.pid and worker.wait(10) == -signal.SIGKILL


@pytest.mark.slow
def test_a_replay_loses_no_row_to_a_worker_that_is_killed(cluster, doomed):
    ft.replay("in", SHORT_BARS, out="several", state="several.state", scheduler=cluster.address, **doomed)
    ft.replay("in", SHORT_BARS, out="one", state="one.state", **doomed)
    assert_same_by_symbol("several", "one")
    assert Path("several.state").read_bytes() == Path("one.state").read_bytes()
    assert sorted(os.listdir("several")) == sorted(os.listdir("one"))


@pytest.mark.slow
def test_a_sweep_loses_no_row_to_a_worker_that_is_killed(cluster, doomed):
    ft.sweep("in", GRID, SHORT_BARS, out="several", keep_labels=True, scheduler=cluster.client, **doomed)
    ft.sweep("in", GRID, SHORT_BARS, out="one", keep_labels=True, **doomed)
    assert contents(Path("several")) == contents(Path("one"))
    assert len(os.listdir("several/sweep_labels")) == 6


@pytest.mark.slow
def test_without_out_the_rows_come_back_and_the_client_stays_open(cluster):
    where = {"features": {"process": lambda event: os.getpid()}, "scheduler": cluster.client}
    signals = ft.replay("in", SHORT_BARS, **where).signals
    assert os.getpid() not in set(signals.f_process)
    assert sorted(signals.id) == sorted(ft.replay("in", SHORT_BARS).signals.id)
    one, several = {}, {}
    ft.sweep("in", GRID, SHORT_BARS, keep_labels=several, scheduler=cluster.client)
    ft.sweep("in", GRID, SHORT_BARS, keep_labels=one)
    pd.testing.assert_frame_equal(pd.concat(several), pd.concat(one))


@pytest.mark.slow
@pytest.mark.parametrize("command", [["replay"], ["sweep", "--grid", "barriers.profit_take=1,2"]])
def test_the_commands_print_the_same(cluster, command):
    command = [*command, "in", "--set", "bars.ticks_per_bar=10"]
    assert firsttouch(*command, "--scheduler", cluster.address)[:] == (0, firsttouch(*command).out, "")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs between processes")
def test_workers_must_see_the_files_and_the_output_folder(cluster):
    with pytest.raises(ft.FirsttouchError, match=r"the worker tcp.* cannot read /proc/self/cwd/in/AURUM"):
        ft.replay("/proc/self/cwd/in", scheduler=cluster.address)
    with pytest.raises(ft.FirsttouchError, match="cannot write in /proc/self/cwd/out"):
        ft.replay("in", out="/proc/self/cwd/out", scheduler=cluster.address)
    assert os.listdir() == ["in"]


@pytest.mark.slow
def test_workers_must_have_your_modules(cluster, monkeypatch, tmp_path):
    Path("only_here.py").write_text("def feature(event):\n    return 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ft.ExtensionError, match=r"a worker cannot load.*only_here"):
        ft.replay("in", features={"one": __import__("only_here").feature}, scheduler=cluster.client)
    with pytest.raises(ft.FirsttouchError, match=r"on a worker, features.custom.one: cannot import"):
        ft.replay("in", {"features": {"custom": {"one": "only_here:feature"}}}, scheduler=cluster.client)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "message"),
    [("__version__ = '0.0.1'", r"has firsttouch 0\.0\.1"), ("raise ModuleNotFoundError", "lacks firsttouch")],
)
def test_workers_must_have_the_same_firsttouch(cluster, tmp_path, code, message):
    Path("other/firsttouch/engine").mkdir(parents=True)
    for name in ("__init__.py", "engine/__init__.py", "engine/version.py"):
        Path("other/firsttouch", name).write_text(code)
    worker = cluster.add_worker(PYTHONPATH=str(tmp_path / "other"))
    try:
        with pytest.raises(ft.FirsttouchError, match=f"the worker tcp.* {message}"):
            ft.replay("in", scheduler=cluster.address)
    finally:
        cluster.remove_worker(worker)


@pytest.mark.slow
def test_a_cluster_that_has_no_workers_or_loses_them_all_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(f"{CLUSTER}.FIRST_WORKER_SECONDS", 0.2)
    monkeypatch.setattr(f"{CLUSTER}.NEW_WORKER_SECONDS", 3)
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask") as empty:
        with pytest.raises(ft.FirsttouchError, match="it has no workers; start some"):
            ft.replay("in", scheduler=empty.address)
        empty.add_worker()
        features = {"pause": pausing_feature(tmp_path / "paused")}
        with killing_the_paused(tmp_path / "paused"), pytest.raises(ft.FirsttouchError, match="have gone"):
            ft.replay("in", SHORT_BARS, features=features, out="out", scheduler=empty.address)
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_result_that_is_lost_with_the_last_worker_is_not_waited_for(monkeypatch, tmp_path):
    monkeypatch.setattr(f"{CLUSTER}.NEW_WORKER_SECONDS", 2)
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask") as doomed:
        worker, cluster = doomed.add_worker(), import_module(CLUSTER).Cluster
        next_ended = cluster._next

        def then_kill(self, ended):
            future = next_ended(self, ended)
            doomed.remove_worker(worker)
            return future

        monkeypatch.setattr(cluster, "_next", then_kill)
        with pytest.raises(ft.FirsttouchError, match="have gone"):
            ft.replay("in", scheduler=doomed.address)


@pytest.mark.slow
def test_a_scheduler_that_is_killed_is_reported(tmp_path):
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask") as doomed:
        doomed.add_worker()
        scheduler = doomed.scheduler.pid
        features = {"fatal": lambda event: os.kill(scheduler, signal.SIGKILL) or time.sleep(600)}
        with pytest.raises(ft.FirsttouchError, match="the connection was lost"):
            ft.replay("in", SHORT_BARS, features=features, out="out", scheduler=doomed.address)
    assert not Path("out").exists()


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    monkeypatch.setattr(f"{CLUSTER}.CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        finished = firsttouch("replay", "in", "--scheduler", f"127.0.0.1:{unused.getsockname()[1]}")
    assert finished.code == 1 and "no Dask scheduler answers there" in finished.err


def test_without_dask_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, CLUSTER, raising=False)
    with pytest.raises(ft.ConfigError, match=r'pip install "\.\[dask\]"'):
        ft.replay("in", scheduler="127.0.0.1:1")


@pytest.mark.parametrize(
    "options", [{"scheduler": 8786}, {"scheduler": ""}, {"scheduler": "127.0.0.1:1", "jobs": 2}]
)
def test_senseless_options_are_refused(options):
    with pytest.raises(ft.ConfigError, match="--scheduler"):
        ft.replay("in", **options)
