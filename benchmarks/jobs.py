"""Two jobs against one, at default settings, with start-up and the writing of the tables included.

Targets: 1.5 times as fast on a run of 20 s or more over a file for each symbol, and 0.9 on any input.
The long run's files are sized to this machine, and take a few GB in TMPDIR.
"""

import argparse
import logging
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from measuring import print_table
from tick_files import write_by_symbol, write_ticks

import firsttouch as ft
from firsttouch.connectors.replay.jobs.work import WORK_WORTH_A_PROCESS
from firsttouch.engine.tables import TABLES

SYMBOLS = 20
SHORT_RUN_TICKS = 10_000_000

Run = Callable[[Path, int], str]
"""Replays into a folder with so many jobs, and returns what it said on stderr."""


def command(ticks: Path, out: Path, jobs: int) -> str:
    line = [sys.executable, "-m", "firsttouch", "replay", ticks, "--out", out, "--jobs", str(jobs)]
    return subprocess.run(line, check=True, capture_output=True, text=True).stderr


def from_python(ticks: pd.DataFrame, out: Path, jobs: int) -> str:
    ft.replay(ticks, out=out, jobs=jobs)
    return "one process"


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compare(name: str, run: Run, folder: Path, rounds: int) -> list[object]:
    times: dict[int, list[tuple[float, float]]] = {1: [], 2: []}
    for _ in range(rounds):
        for jobs, own in times.items():
            wall, cpu = time.perf_counter(), cpu_seconds()
            said = run(folder / f"out{jobs}", jobs)
            own.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    for table in TABLES:
        if (
            not ft.read_table(folder / "out1", table)
            .sort_by("symbol")
            .equals(ft.read_table(folder / "out2", table).sort_by("symbol"))
        ):
            raise SystemExit(f"{name}: a symbol's {table} differ between one job and two")
    (one, one_cpu), (two, two_cpu) = (
        map(statistics.median, zip(*own, strict=True)) for own in times.values()
    )
    return [
        name,
        f"{ft.read_run(folder / 'out1')['counts']['ticks']:,}",
        "no" if "one process" in said else "yes",
        f"{one:.2f} s ({one_cpu:.1f})",
        f"{two:.2f} s ({two_cpu:.1f})",
        f"{one / two:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=23, help="how long one job should take in the long run"
    )
    parser.add_argument("--rounds", type=int, default=2, help="the short runs get one more")
    arguments = parser.parse_args()
    logging.getLogger("firsttouch.jobs").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_by_symbol(folder / "small", SHORT_RUN_TICKS, SYMBOLS)
        ticks_a_byte = SHORT_RUN_TICKS / sum(file.stat().st_size for file in small.iterdir())
        least = write_by_symbol(folder / "least", int(2.2 * WORK_WORTH_A_PROCESS * ticks_a_byte), SYMBOLS)
        mixed = write_ticks(folder / "mixed.parquet", SHORT_RUN_TICKS, SYMBOLS)
        short_runs: dict[str, Run] = {
            "a small folder": partial(command, small),
            "one file of many symbols": partial(command, mixed),
            "one symbol": partial(command, write_ticks(folder / "one.parquet", SHORT_RUN_TICKS)),
            "a DataFrame": partial(from_python, pd.read_parquet(mixed)),
        }
        ft.replay(small)
        started = time.perf_counter()
        count = ft.replay(least, out=folder / "out1").counts["ticks"]
        ticks_a_second = count / (time.perf_counter() - started)
        count = max(count, int(round(arguments.seconds * ticks_a_second, -6)))
        long = write_by_symbol(folder / "long", count, SYMBOLS)
        shared = {"a long run over a folder": long, "about the smallest folder that is shared out": least}
        rows = [
            compare(name, partial(command, ticks), folder, arguments.rounds) for name, ticks in shared.items()
        ]
        rows += [compare(name, run, folder, arguments.rounds + 1) for name, run in short_runs.items()]
    print(f"Synthetic ticks in Parquet, on {os.cpu_count()} cores. A folder has {SYMBOLS} files.")
    print("Medians of wall time, with CPU seconds in brackets. Each symbol's rows are equal.\n")
    print_table(["input", "ticks", "shared out", "one job", "two jobs", "gain"], rows)


if __name__ == "__main__":
    main()
