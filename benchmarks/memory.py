"""Peak memory and time of `firsttouch replay` at 50M and 500M ticks, and of adding a day to each result.

Targets: ten times the ticks takes the same peak memory within 20%, and at most eleven times the time.
The files take about 6 GB in TMPDIR.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tick_files import write_pieces, write_ticks

# Start-up is left out of the time, where it would flatter the ratio. The peak is read from /proc, because
# getrusage would carry over this script's own.
MEASURED = """
import atexit, json, re, sys, time
import firsttouch as ft
from firsttouch.cli.main import main
from firsttouch.replay_data.generate import generate
ft.replay(generate(days=1), {"bars": {"ticks_per_bar": 10}})
started = time.perf_counter()

@atexit.register
def report():
    kilobytes = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(json.dumps([int(kilobytes) / 1024, time.perf_counter() - started]))

main()
"""


class Cost(NamedTuple):
    """One run's peak memory and time."""

    megabytes: float
    seconds: float


def replay(paths: list[Path], out: Path, options: list[str]) -> Cost:
    command = [
        sys.executable,
        "-c",
        MEASURED,
        "replay",
        *paths,
        "--out",
        out,
        "--state",
        out / "state",
        *options,
    ]
    return Cost(*json.loads(subprocess.check_output(command).splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to firsttouch replay.")
    parser.add_argument("--ticks", type=int, default=50_000_000, help="the smaller size")
    parser.add_argument("--rounds", type=int, default=1)
    arguments, options = parser.parse_known_args()
    sizes, added = (arguments.ticks, 10 * arguments.ticks), arguments.ticks // 10
    costs: dict[tuple[str, int], list[Cost]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pieces = write_pieces(folder, arguments.ticks, symbols=3, pieces=10)
        later = write_ticks(folder / "later.parquet", added, symbols=3, start="2026-01-02")
        for _ in range(arguments.rounds):
            for size, paths in zip(sizes, (pieces[:1], pieces), strict=True):
                costs.setdefault(("replay", size), []).append(replay(paths, folder / "out", options))
                costs.setdefault(("add to", size), []).append(replay([later], folder / "out", options))
                shutil.rmtree(folder / "out")
    print(f"Synthetic ticks in Parquet files of {arguments.ticks:,}. Rounds: {arguments.rounds}.")
    print(f"Adding appends {added:,} ticks.")
    for work in ("replay", "add to"):
        small, large = (Cost(*map(statistics.median, zip(*costs[work, size], strict=True))) for size in sizes)
        for size, cost in zip(sizes, (small, large), strict=True):
            print(f"{work} {size:>11,} ticks {cost.megabytes:7.0f} MB {cost.seconds:7.2f} s")
        print(
            f"{'ratio':>24} {large.megabytes / small.megabytes:7.2f}x   {large.seconds / small.seconds:7.2f}x"
        )


if __name__ == "__main__":
    main()
