"""Prints every figure of speed in the docs, one benchmark after another. Keep the machine otherwise idle."""

import argparse
import subprocess
import sys
from pathlib import Path

REPLAY = (
    "versus_peers",
    "time_shares",
    "own_events",
    "scaling",
    "parquet_to_files",
    "read_csv",
    "many_files",
    "memory",
    "jobs",
    "starts",
    "sweep_speed",
)
LIVE = ("live_throughput", "live_profile", "live_latency", "live_junk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", help="a Parquet file of real ticks in firsttouch's own columns")
    parser.add_argument("--no-kafka", action="store_true", help="leave out what needs Java and Maven")
    parser.add_argument("--soak", action="store_true", help="end with the 20-minute soak")
    arguments = parser.parse_args()
    for name in (*REPLAY, *(() if arguments.no_kafka else LIVE), *(["live_soak"] * arguments.soak)):
        print(f"\n## {name}\n", flush=True)
        options = ["--real", arguments.real] if name == "versus_peers" and arguments.real else []
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *options], check=True)


if __name__ == "__main__":
    main()
