"""Jobs in real processes on this machine."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import firsttouch as ft
from support.jobs import (
    assert_same_by_symbol,
    killing_the_paused,
    pausing_feature,
    share_out_any_size,
    write_by_symbol,
)
from support.replays import SHORT_BARS, tape

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def ticks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    share_out_any_size(monkeypatch)
    write_by_symbol("in", tape())


def test_own_functions_run_in_other_processes_which_then_end():
    features = {"process": lambda event: print("noise") or os.getpid()}
    signals = ft.replay("in", SHORT_BARS, features=features, jobs=2).signals
    assert sorted(signals.id) == sorted(ft.replay("in", SHORT_BARS).signals.id)
    for process in set(signals.f_process):
        with pytest.raises(ProcessLookupError):
            os.kill(int(process), 0)


def test_a_sweep_gives_the_same_table_and_labels():
    grid, labels = {"barriers.profit_take": [1, 2, 3]}, ({}, {})
    one, several = (ft.sweep("in", grid, SHORT_BARS, jobs=n + 1, keep_labels=labels[n]) for n in (0, 1))
    pd.testing.assert_frame_equal(several, one)
    assert several.attrs == one.attrs
    pd.testing.assert_frame_equal(*(pd.concat(own) for own in labels))


def test_an_error_in_a_job_is_reported_and_nothing_is_written():
    with pytest.raises(ft.ExtensionError, match="division by zero"):
        ft.replay("in", SHORT_BARS, features={"broken": lambda event: 1 / 0}, jobs=2, out="out")
    assert not Path("out").exists()


def test_a_job_that_is_killed_is_reported_and_nothing_is_written(tmp_path):
    features = {"pause": pausing_feature(tmp_path / "paused")}
    with (
        killing_the_paused(tmp_path / "paused"),
        pytest.raises(ft.FirsttouchError, match="ended unexpectedly"),
    ):
        ft.replay("in", SHORT_BARS, features=features, jobs=2, out="out", state="state")
    assert sorted(os.listdir()) == ["in", "paused"]


WITHOUT_A_GUARD = """
import os, time
import firsttouch as ft
from firsttouch.connectors.replay.jobs import work
work.WORK_WORTH_A_PROCESS = 1
print("script", os.getpid(), flush=True)

def feature(event):
    if os.path.exists("hang"):
        print("job", os.getpid(), flush=True)
        time.sleep(600)
    return 1.0

ft.replay("in", {"bars": {"ticks_per_bar": 10}}, features={"one": feature}, jobs=2, out="out")
"""


def test_jobs_end_with_a_killed_script_which_needs_no_main_guard_and_can_be_run_again():
    Path("script.py").write_text(WITHOUT_A_GUARD)
    Path("hang").touch()
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True) as script:
        try:
            assert [script.stdout.readline().split()[0] for _ in range(2)] == ["script", "job"]
        finally:
            script.send_signal(signal.SIGKILL)
        # Its output ends only when every process that shares it has gone.
        script.communicate(timeout=60)
    Path("hang").unlink()
    again = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert again.stdout.count("script") == 1 and again.stderr == ""
    ft.replay("in", SHORT_BARS, features={"one": lambda event: 1.0}, out="one")
    assert_same_by_symbol("out", "one")
    assert sorted(os.listdir("out")) == sorted(os.listdir("one"))
