import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.replay import job_process, pool
from firsttouch.connectors.storage.output import read_run
from support.replays import SHORT_BARS, contents, tape, write_csv

CONFIG = SHORT_BARS | {
    "meta": {"gate": False},
    "symbols": {"AURUM2": {"meta": {"model": "none"}}, "CINDER": {"meta": {"model": "none"}}},
    "groups": {"pair": {"symbols": ["AURUM", "CINDER2", "NEVER"]}},
}


def six_symbols():
    """Each symbol has a twin that trades at the same instants, so only arrival order can break ties."""
    twins = pd.concat([tape(), tape().assign(symbol=lambda ticks: ticks.symbol + "2")])
    ticks = twins.sort_index(kind="stable").reset_index(drop=True)
    return ticks[(ticks.symbol != "BOREAL2") | (ticks.index > 12_000)]


@pytest.mark.parametrize("fork", [True, False] if sys.platform == "linux" else [False])
@pytest.mark.slow
def test_several_jobs_write_the_same_bytes_as_one_state_included(tmp_path, monkeypatch, fork):
    monkeypatch.setattr(pool, "can_fork", lambda: fork)
    ticks, junk = six_symbols(), dict.fromkeys([100, 8_000, 15_000], "?,AURUM,?,?,1")
    first = write_csv(tmp_path / "first.csv", ticks.loc[:10_000], junk)
    overlapping = [
        write_csv(tmp_path / f"later{number}.csv", ticks.loc[start : end - 1], junk)
        for number, (start, end) in enumerate([(7_000, 12_000), (12_000, 16_000), (16_000, 30_000)])
    ]
    for name, jobs in {"one": (1, 1), "several": (3, 2) if fork else (1, 2)}.items():
        for inputs, count in zip([first, overlapping], jobs, strict=True):
            ft.replay(inputs, CONFIG, jobs=count, out=tmp_path / name, state=tmp_path / name / "state")
    run = read_run(tmp_path / "several")
    assert all(symbol["labels"] for symbol in run["symbols"].values())
    assert run["tables"]["positions"]["rows"] > 50
    assert sum(run["counts"]["unreadable"].values()) == 3
    assert run["counts"]["rejected"] and run["warnings"] and run["this_run"]["skipped"]
    assert run == read_run(tmp_path / "one")
    assert contents(tmp_path / "several") == contents(tmp_path / "one")


def test_symbols_of_the_state_that_are_absent_today_are_kept(tmp_path):
    ticks = tape()
    days = [ticks[:3_000], ticks[3_000:].query("symbol == 'AURUM'"), ticks[3_000:].query("symbol != 'AURUM'")]
    for jobs in (1, 4):
        for day in days:
            ft.replay(
                day, SHORT_BARS, jobs=jobs, out=tmp_path / str(jobs), state=tmp_path / str(jobs) / "state"
            )
    assert read_run(tmp_path / "4")["counts"]["ticks"] == len(ticks)
    assert contents(tmp_path / "4") == contents(tmp_path / "1")


def test_a_symbol_of_the_state_that_has_only_quotes_is_kept(tmp_path):
    ticks = tape().query("symbol == 'AURUM'").astype({"symbol": str})
    quote = pd.DataFrame({"ts": ticks.ts[:1], "symbol": "QUOTED", "bid": 1.0, "ask": 1.1})
    ft.replay(ticks[:1000], quotes=quote, state=tmp_path / "state")
    assert ft.replay(ticks[1000:], jobs=2, state=tmp_path / "state").run["symbols"]["QUOTED"]["quotes"] == 1


@pytest.mark.slow
def test_own_functions_run_in_another_process_too_and_may_print():
    features = {"process": lambda event: print("noise") or os.getpid()}
    signals = ft.replay(tape(), SHORT_BARS, features=features, jobs=2).signals
    assert signals.f_process.nunique() == 2
    np.testing.assert_array_equal(signals.id, ft.replay(tape(), SHORT_BARS).signals.id)


@pytest.mark.slow
def test_an_error_in_a_worker_is_reported_and_nothing_is_written(tmp_path):
    parent = os.getpid()
    features = {"broken": lambda event: 1 / (os.getpid() == parent)}
    with pytest.raises(ft.ExtensionError, match="division by zero"):
        ft.replay(tape(), SHORT_BARS, features=features, jobs=2, out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a forked worker")
def test_a_worker_that_dies_is_reported_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "can_fork", lambda: True)
    monkeypatch.setattr(job_process, "serve", lambda requests, replies: os._exit(9))
    with pytest.raises(ft.FirsttouchError, match=r"ended unexpectedly \(status 9"):
        ft.replay(tape(), jobs=2, out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


KILLED_WITH_WORKERS = """
import os, signal, sys
import firsttouch as ft
from firsttouch.connectors.replay.pool import JobPool
from firsttouch.replay_data import SAMPLE
JobPool.finish = lambda pool: os.kill(os.getpid(), signal.SIGKILL)
ft.replay(SAMPLE, jobs=3, out=sys.argv[1])
"""


@pytest.mark.slow
def test_workers_do_not_outlive_a_killed_parent(tmp_path):
    # Its output ends only when every process that shares it has gone.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WITH_WORKERS, tmp_path], capture_output=True, timeout=300
    )
    assert killed.returncode == -signal.SIGKILL
    assert len(ft.replay(tape(), out=tmp_path).bars) > 0


def test_an_object_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(ft.ExtensionError, match="use one job"):
        ft.replay(tape(), features={"locked": lambda event: lock.locked()}, jobs=2)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, 10**6])
def test_a_senseless_number_of_jobs_is_refused(jobs):
    with pytest.raises(ft.ConfigError, match="--jobs"):
        ft.replay(tape(), jobs=jobs)
