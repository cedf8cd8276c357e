"""How long the command takes to start: for its help, warm, and for the first time ever."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from measuring import median_seconds, print_table


def firsttouch(*arguments: str, **environment: str) -> str:
    command = [sys.executable, "-m", "firsttouch", *arguments]
    # An installed package has its bytecode, so a clone must be allowed to write its own.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stderr


def main() -> None:
    firsttouch("replay")
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        notice = firsttouch("replay", NUMBA_CACHE_DIR=cache)
        first = time.perf_counter() - started
    if "Compiling" not in notice:
        raise SystemExit("the first start did not say that it was compiling")
    seconds = median_seconds(
        {
            "`firsttouch --help`": partial(firsttouch, "--help"),
            "`firsttouch replay` of the whole sample, warm": partial(firsttouch, "replay"),
        },
        rounds=7,
    )
    seconds["the same for the first time, compiling"] = first
    print_table(["start", "seconds"], [[name, f"{taken:.2f}"] for name, taken in seconds.items()])


if __name__ == "__main__":
    main()
