"""A replay with --state is cut off at each thing that it does to the disk."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import firsttouch as ft
from firsttouch.connectors.storage.formats import FORMATS
from firsttouch.connectors.storage.output import OutputError, read_run, read_table
from firsttouch.engine.tables import TABLES
from support.replays import assert_same_results, contents, tape

CONFIG = {"bars": {"ticks_per_bar": 5}, "meta": {"model": "none"}}
TICKS = tape()[:3_000]
FIRST, SECOND = TICKS[:1_500], TICKS[1_500:]


def feed(root, ticks, out_format=None):
    ft.replay(ticks, CONFIG, out=root / "out", state=root / "kept" / "state", out_format=out_format)


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_run")
    assert len(ft.replay(TICKS, CONFIG, out=folder).labels) > 10
    return folder


@contextmanager
def before_each_disk_step(action):
    busy = False

    def intercept(original):
        def step(*arguments, **keywords):
            nonlocal busy
            if not busy:
                busy = True
                try:
                    action()
                finally:
                    busy = False
            return original(*arguments, **keywords)

        return step

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "fsync", "unlink", "rmdir", "mkdir"):
            patch.setattr(os, name, intercept(getattr(os, name)))
        yield


def assert_whole(root, earlier_bars, one_run):
    """Any table in sight is that of the earlier run or of the new one, and read_table sees only one run."""
    bars = (earlier_bars, read_run(one_run)["counts"]["bars"])
    schema = read_table(one_run, "bars").schema
    for path in (root / "out").glob("bars.*"):
        assert sum(map(len, FORMATS[path.suffix[1:]].read(path, schema, schema.names))) in bars
    if earlier_bars:
        counts = read_run(root / "out")["counts"]
        assert counts["bars"] in bars
        lengths = {name: len(read_table(root / "out", name)) for name in TABLES}
        assert all(lengths[name] == counts[name] for name in ("bars", "signals", "labels", "open"))


def assert_rerun_finishes(root, ticks, out_format, one_run):
    feed(root, ticks, out_format)
    assert_same_results(root / "out", one_run)
    assert set(contents(root)) == {"kept/state", "out/run.json", *(f"out/{t}.{out_format}" for t in TABLES)}


@pytest.mark.parametrize(
    ("earlier_format", "out_format"), [(None, "parquet"), ("csv", "csv"), ("csv", "parquet")]
)
@pytest.mark.slow
def test_after_a_kill_at_any_step_a_rerun_gives_the_result_of_one_run(
    tmp_path, one_run, earlier_format, out_format
):
    root = tmp_path / "live"
    root.mkdir()
    ticks, earlier_bars = TICKS, 0
    if earlier_format:
        feed(root, FIRST, earlier_format)
        ticks, earlier_bars = SECOND, read_run(root / "out")["counts"]["bars"]

    # What is on the disk at a moment is just what kill -9 would leave.
    left, known = [], []

    def copy_the_disk():
        if (now := contents(root)) not in known:
            known.append(now)
            left.append(shutil.copytree(root, tmp_path / str(len(left))))

    with before_each_disk_step(copy_the_disk):
        feed(root, ticks, out_format)
    assert len(left) >= 15
    for copy in left:
        assert_whole(copy, earlier_bars, one_run)
        assert_rerun_finishes(copy, ticks, out_format, one_run)


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=["full", "ctrl-c"]
)
@pytest.mark.slow
def test_after_a_failure_at_any_step_a_rerun_gives_the_result_of_one_run(tmp_path, one_run, failure):
    feed(tmp_path / "start", FIRST)
    earlier_bars = read_run(tmp_path / "start" / "out")["counts"]["bars"]
    for failing_step in itertools.count():
        root = shutil.copytree(tmp_path / "start", tmp_path / str(failing_step))
        steps = itertools.count()

        def fail(steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise failure

        try:
            with before_each_disk_step(fail):
                feed(root, SECOND)
        except (OutputError, KeyboardInterrupt) as error:
            assert error is failure or "No space left on device" in str(error)
        if next(steps) <= failing_step:
            break
        assert_whole(root, earlier_bars, one_run)
        assert_rerun_finishes(root, SECOND, "parquet", one_run)
    assert failing_step >= 20


@pytest.mark.parametrize("out_format", FORMATS)
def test_a_write_that_the_system_cuts_short_changes_nothing(tmp_path, one_run, out_format):
    feed(tmp_path, FIRST, out_format)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[f"out/bars.{out_format}"]) + 100, limits[1]))
    try:
        with pytest.raises(OutputError, match="File too large"):
            feed(tmp_path, SECOND)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
    assert_rerun_finishes(tmp_path, SECOND, out_format, one_run)


KILLED_BETWEEN_FOLDER_AND_STATE = """
import os, signal, sys
import firsttouch as ft
replace = os.replace
os.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if str(a).endswith(".next") else replace(a, b)
ft.replay(sys.argv[1], out="out", state="kept/state")
"""


@pytest.mark.slow
def test_a_process_that_is_really_killed_frees_its_locks_and_loses_nothing(tmp_path, one_run):
    root = tmp_path / "live"
    feed(root, FIRST)
    SECOND.to_parquet(tmp_path / "second.parquet")
    command = [sys.executable, "-c", KILLED_BETWEEN_FOLDER_AND_STATE, tmp_path / "second.parquet"]
    assert subprocess.run(command, cwd=root).returncode == -signal.SIGKILL
    # The rest need not be fed again: the state catches up with the folder.
    assert_rerun_finishes(root, SECOND[:100], "parquet", one_run)
