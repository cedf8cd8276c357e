"""A sweep of 50 settings against 50 replays of a CSV file, its peak memory, and the sequential bootstrap.

Times are CPU times, over all threads. python benchmarks/sweep_speed.py [TICKS]
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from measuring import print_table

import firsttouch as ft
from firsttouch.replay_data import planted

TAKES, HORIZONS = [0.5, 1, 1.5, 2, 3], [f"{bars} bars" for bars in range(10, 110, 10)]
GRID = {"barriers.profit_take": TAKES, "barriers.horizon": HORIZONS}


def cpu_seconds(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def replays(file: Path, model: str) -> None:
    for take, horizon in itertools.product(TAKES, HORIZONS):
        ft.replay(file, {"barriers": {"profit_take": take, "horizon": horizon}, "meta": {"model": model}})


def write_csv(file: Path, ticks: int, copies: int = 1) -> Path:
    """Each copy of the tape follows the one before."""
    tape = planted.random_walk(0, ticks // planted.TICKS_PER_STEP)
    length = tape["ts"].iloc[-1] - tape["ts"].iloc[0]
    with pyarrow.csv.CSVWriter(file, pa.Schema.from_pandas(tape)) as writer:
        for copy in range(copies):
            growth = (tape["price"].iloc[-1] / tape["price"].iloc[0]) ** copy
            moved = tape.assign(ts=tape["ts"] + copy * length, price=(tape["price"] * growth).round(4))
            writer.write(pa.Table.from_pandas(moved))
    return file


def peak_megabytes(file: Path) -> float:
    # The peak that the system reports to a parent would include this process's own.
    code = f"import firsttouch as ft; ft.sweep({os.fspath(file)!r}, {GRID!r})\n"
    code += "print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main(ticks: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = write_csv(Path(folder, "ticks.csv"), ticks)
        ft.replay(file), ft.sweep(file, {"barriers.profit_take": [1]})
        jobs = {
            "50 replays, default config": partial(replays, file, "logistic"),
            "50 replays, no model": partial(replays, file, "none"),
            "sweep": partial(ft.sweep, file, GRID),
            "sweep of the model's curve": partial(ft.sweep, file, GRID, curve="model"),
        }
        seconds = {name: cpu_seconds(job) for name, job in jobs.items()}
        first = next(iter(seconds.values()))
        print_table(
            [f"{ticks:,} ticks", "seconds", "share of the first"],
            [[name, f"{one:.1f}", f"{one / first:.2f}"] for name, one in seconds.items()],
        )
        peaks = {copies: peak_megabytes(write_csv(file, ticks, copies)) for copies in (3, 15)}
        print_table(["ticks", "peak MB"], [[f"{n * ticks:,}", f"{peak:.0f}"] for n, peak in peaks.items()])

    rows: list[list[object]] = []
    random = np.random.default_rng(0)
    for longest in (100, 1_000_000):
        starts = random.integers(0, 1_000_000, 100_000)
        draw = partial(ft.sequential_bootstrap, starts, starts + random.integers(0, longest, len(starts)))
        rows.append([f"up to {longest:,} bars", f"{cpu_seconds(draw):.1f}"])
    print_table(["100,000 labels drawn from 100,000", "seconds"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
