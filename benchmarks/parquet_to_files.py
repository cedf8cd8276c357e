"""A Parquet file to output files with no model, beside pyarrow's read of that file. Target: at most 2x."""

import argparse
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from measuring import median_seconds
from tick_files import NO_MODEL, write_ticks

import firsttouch as ft


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, out = write_ticks(Path(folder, "ticks.parquet"), arguments.ticks), Path(folder, "out")
        seconds = median_seconds(
            {
                "pyarrow.parquet.read_table": lambda: pq.read_table(path),
                "replay to files, 500 ticks a bar": lambda: ft.replay(path, NO_MODEL, out=out),
                "replay to files, 100 ticks a bar": lambda: ft.replay(
                    path, {"meta": NO_MODEL["meta"]}, out=out
                ),
            },
            arguments.rounds,
        )
    read = seconds["pyarrow.parquet.read_table"]
    print(f"{arguments.ticks:,} synthetic ticks, no model, median of {arguments.rounds} rounds")
    for name, taken in seconds.items():
        print(f"{name:36}{taken:8.3f} s{taken / read:7.2f}x")


if __name__ == "__main__":
    main()
