import inspect
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from firsttouch.cli.replay import replay
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE
from firsttouch.connectors.storage.output import read_run, read_table
from support.command_line import firsttouch
from support.jobs import write_by_symbol
from support.replays import contents, tape

SHORT_BARS = ["--set", "bars.ticks_per_bar=10"]


@pytest.fixture(autouse=True)
def _beside_a_tick_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tape().to_parquet("ticks.parquet")


def test_with_no_arguments_it_replays_the_sample_and_says_how_to_keep_the_tables():
    code, out, err = firsttouch("replay")
    assert (code, "Replaying" in err) == (0, False)
    assert "synthetic" in out and "still open" in out and "add --out DIR" in out
    assert os.listdir() == ["ticks.parquet"]


@pytest.mark.slow
def test_a_warm_start_imports_neither_river_nor_scipys_algebra():
    assert firsttouch("replay").code == 0
    command = [sys.executable, "-X", "importtime", "-m", "firsttouch", "replay"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numba" in imported and not imported & {"river", "scipy.linalg", "joblib"}


def test_real_equities_get_labels_with_no_config(real_data):
    assert firsttouch("replay", real_data / "us_equities.parquet", "--out", "out").code == 0
    assert set(read_table("out", "labels")["symbol"].to_pylist()) == {"SPY", "BAC", "IBM"}


@pytest.mark.parametrize("out", [".", "results"])
def test_a_folder_of_ticks_may_hold_its_own_results_and_state(out):
    for _ in range(2):
        finished = firsttouch("replay", ".", "--out", out, "--state", "state", *SHORT_BARS)
        assert finished.code == 0, finished.err
    assert "Nothing was added" in finished.out
    assert read_run(out)["this_run"]["rows_read"] == read_run(out)["counts"]["ticks"] == len(tape())


def test_report_draws_the_run_and_a_later_run_without_it_says_that_the_page_is_old():
    assert "--report needs --out" in firsttouch("replay", "ticks.parquet", "--report").err
    assert "report.html" in firsttouch("replay", "ticks.parquet", "--out", "out", "--report", *SHORT_BARS).out
    assert Path("out/report.html").read_bytes().startswith(b"<!doctype html>")
    assert "is of an earlier run" in firsttouch("replay", "ticks.parquet", "--out", "out").out


def test_an_input_is_never_overwritten():
    Path("ticks.parquet").rename("bars.parquet")
    before = contents(Path())
    code, _, err = firsttouch("replay", "bars.parquet", "--out", ".", "--overwrite")
    assert (code, contents(Path())) == (1, before)
    assert "an input may not have a table's name" in err


def test_the_sample_is_not_poured_into_a_state_of_other_symbols():
    tape().assign(symbol=lambda ticks: "REAL" + ticks.symbol).to_parquet("ticks.parquet")
    firsttouch("replay", "ticks.parquet", "--state", "state")
    assert "the synthetic sample does not belong in state" in firsttouch("replay", "--state", "state").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", "--out", "out"], "absent.csv"),
        (["ticks.parquet", "--out", "ticks.parquet"], "ticks.parquet: is a file, where a folder is needed"),
        (["ticks.parquet", "--state", "ticks.parquet/state"], "is a file, where a folder is needed"),
        (["ticks.parquet", "--state", "ticks.parquet"], "not a state file"),
        (["ticks.parquet", "--out", "x" * 300], "File name too long"),
        (["ticks.parquet", "--config", "absent.toml"], "absent.toml: No such file"),
    ],
)
def test_a_bad_path_is_one_line_and_leaves_nothing_behind(arguments, message):
    code, out, err = firsttouch("replay", *arguments)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert os.listdir() == ["ticks.parquet"]


def test_the_default_share_in_the_help_is_the_one_in_force():
    assert inspect.signature(replay).parameters["max_rejected_share"].default == MAX_REJECTED_SHARE


def test_help_loads_no_heavy_library():
    script = "import sys, firsttouch.cli.main; print({'numpy', 'pyarrow', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


WAITS_FOR_CTRL_C = """
import sys, time
from firsttouch.connectors.replay.jobs import work
work.WORK_WORTH_A_PROCESS = 1
def feature(*context):
    print("waiting", file=sys.stderr, flush=True)
    time.sleep(120)
"""


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.slow
def test_on_a_terminal_a_bar_shows_and_ctrl_c_ends_an_own_module_cleanly(jobs):
    Path("mine.py").write_text(WAITS_FOR_CTRL_C)
    write_by_symbol("in", tape())
    screen, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("firsttouch"), "replay", "in", "--out", "out"]
    command += [*SHORT_BARS, "--set", "features.custom.slow=mine:feature", "--jobs", jobs]
    process = subprocess.Popen(
        command,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        # A shell that runs the tests in the background has Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        process_group=0,
    )
    os.close(terminal)
    shown = b""
    try:
        while b"waiting" not in shown:
            shown += os.read(screen, 4096)
        # A terminal sends it to the jobs too.
        os.killpg(process.pid, signal.SIGINT)
        # The terminal closes only when the workers have gone too.
        with pytest.raises((OSError, EOFError)):
            while chunk := os.read(screen, 4096):
                shown += chunk
            raise EOFError
        assert process.wait() == 130
    finally:
        process.kill()
        os.close(screen)
    assert b"Replaying" in shown and b"interrupted" in shown and b"Traceback" not in shown
    assert b"one process" not in shown and b"Warning" not in shown
    assert not Path("out").exists()
