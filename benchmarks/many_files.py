"""Replaying a folder with one small file for each symbol. The time for each file should not grow.

    python benchmarks/many_files.py [FILES ...]

The ticks are synthetic. Each file has 50, and starts at a random time within the same hour.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import firsttouch as ft


def seconds_for(files: int) -> float:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            times = 1_704_207_600_000 + random.integers(3_600_000) + np.cumsum(random.integers(1, 60_000, 50))
            rows = "".join(f"{ms},{100 + row % 3 / 100},1\n" for row, ms in enumerate(times))
            Path(folder, f"S{number}X.csv").write_text("time,price,size\n" + rows)
        start = time.perf_counter()
        assert ft.replay(folder).counts["ticks"] == 50 * files
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, nargs="*", default=[300, 1000, 3000])
    seconds_for(5)
    first = None
    for files in parser.parse_args().files:
        each = seconds_for(files) / files
        first = first or each
        print(f"{files:>6,} files {each * files:6.1f} s a file takes {each / first:.2f} times the first's")


if __name__ == "__main__":
    main()
