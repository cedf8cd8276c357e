"""The long fault run: counts the rows that faults lose, double or change, against a replay of the same ticks.

python benchmarks/live_faults.py [TICKS.parquet] [--quotes PATH] [--faults 38] [--seed 0]
"""

import argparse
import random
import sys
import time
from pathlib import Path

from live_setup import live_app
from measuring import print_table

from firsttouch.connectors.storage.output import read_table
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.replay_data import SAMPLE
from support.faults import FAULTS, FaultRun
from support.live import assert_same_results, damage, merged

# Shorter bars than the default and no gate, so that nearly every transaction holds rows of each table.
SETTINGS = ("--set", "bars.ticks_per_bar=20", "--set", "meta.gate=false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "ticks", nargs="?", type=Path, default=SAMPLE, help="in our own columns, 3 symbols or more"
    )
    parser.add_argument("--quotes", type=Path)
    parser.add_argument("--faults", type=int, default=2 * len(FAULTS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    faults = [FAULTS[number % len(FAULTS)] for number in range(args.faults)]
    random.Random(args.seed).shuffle(faults)
    began = time.monotonic()

    def report(fault: str) -> None:
        print(f"{time.monotonic() - began:5.0f} s  {run.done.total():3}  {fault}", file=sys.stderr)

    ticks = merged(args.ticks, args.quotes)
    # A model may rightly propose no bet at all. Without one, this symbol's position keeps changing.
    settings = (*SETTINGS, "--set", f"symbols.{min(ticks['symbol'].unique())}.meta.model=none")
    with live_app() as app:
        run = FaultRun(app, ticks, args.seed, settings)
        run.run(faults, report)
        replayed = app.replay(args.ticks, *(("--quotes", args.quotes) if args.quotes else ()), *settings)
        found = damage(app, replayed)
        header = ["faults", "rows", "lost", "doubled", "changed"]
        print_table(header, [[run.done.total(), *(f"{count:,}" for count in found)]])
        print(", ".join(f"{len(read_table(replayed, name)):,} {name}" for name in STREAMED_TABLES))
        print(", ".join(f"{run.done[fault]} {fault}" for fault in FAULTS))
        assert_same_results(app.export(), replayed)
    sys.exit(any(found[1:]))


if __name__ == "__main__":
    main()
