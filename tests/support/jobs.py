"""Folders with a file for each symbol, and ways to share out even a small one."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from firsttouch.connectors.replay.jobs import local, work, workers
from firsttouch.connectors.storage.output import read_run, read_table
from firsttouch.engine.tables import TABLES
from support.awkward_tables import assert_same_table
from support.replays import tape, write_csv


def six_symbols():
    """Each symbol has a twin that trades at the same instants."""
    ticks = tape().astype({"symbol": str})
    twins = pd.concat([ticks, ticks.assign(symbol=ticks.symbol + "2")])
    return twins.sort_index(kind="stable").reset_index(drop=True)


def write_by_symbol(folder, rows, name="{}.csv", junk=None):
    Path(folder).mkdir(exist_ok=True)
    for symbol, own in rows.groupby("symbol", observed=True):
        path = Path(folder, name.format(symbol))
        own.to_parquet(path, index=False) if path.suffix == ".parquet" else write_csv(path, own, junk)
    return folder


def share_out_any_size(monkeypatch):
    monkeypatch.setattr(work, "WORK_WORTH_A_PROCESS", 1)


def run_jobs_here(monkeypatch):
    """Spares starting processes. Each task still goes as bytes, runs twice, and sees another working folder.

    Returns a list that gets each run's number of tasks.
    """
    counts = []

    def run(self, tasks):
        counts.append(len(tasks))
        for number, task in reversed(list(enumerate(tasks))):
            with monkeypatch.context() as elsewhere:
                elsewhere.chdir(os.sep)
                workers.run_task(number, task)
                result = workers.run_task(number, task)
            yield result

    share_out_any_size(monkeypatch)
    monkeypatch.setattr(local.LocalWorkers, "run", run)
    return counts


def assert_same_by_symbol(folder, expected):
    """Each symbol has the same rows in the same order, and run.json is the same but for the files' sizes."""
    for name in TABLES:
        found, wanted = (read_table(one, name) for one in (folder, expected))
        if name == "rejects":
            # Rows that never reach the engine stand ahead of the batch that they came with.
            keys = [(key, "ascending") for key in ("symbol", "seq", "file", "line")]
            assert_same_table(found.sort_by(keys), wanted.sort_by(keys))
        else:
            assert_same_table(found.sort_by("symbol"), wanted.sort_by("symbol"))
    found, wanted = (read_run(one) for one in (folder, expected))
    for table in (*found["tables"].values(), *wanted["tables"].values()):
        del table["bytes"]
    for key in wanted:
        assert found[key] == wanted[key], key


def pausing_feature(marker):
    """A feature whose first task to reach its 20th event writes its process id to `marker`, and hangs there.

    It does so only outside this process, and only once, so a task that is run again gets through.
    """
    marker, parent, events = str(marker), os.getpid(), []

    def feature(event):
        events.append(event.symbol)
        if len(events) == 20 and os.getpid() != parent:
            with suppress(FileExistsError):
                os.symlink(str(os.getpid()), marker)
                time.sleep(600)
        return event.volatility

    return feature


@contextmanager
def killing_the_paused(marker):
    """Sends SIGKILL to the process that `pausing_feature` holds, and fails if there was none."""
    ended = threading.Event()

    def kill():
        while not ended.wait(0.05):
            if marker.is_symlink():
                os.kill(int(os.readlink(marker)), signal.SIGKILL)
                return True
        return False

    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill)
        try:
            yield
        finally:
            ended.set()
    assert killed.result(), "no task was running when the kill was due"
