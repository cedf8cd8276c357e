"""The long fault run: counts the rows that faults lose, double or change, against a replay of the same ticks.

python benchmarks/live_faults.py [TICKS.parquet] [--quotes PATH] [--faults 300] [--seed 0]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import live_setup  # noqa: F401 (finds the tests' support)
from measuring import print_table

from firsttouch.connectors.storage.output import read_table
from firsttouch.engine.tables import STREAMED_TABLES
from support.faults import FAULTS, FaultRun, fault_brokers, fault_tape, schedule
from support.live import App, assert_same_results, damage, merged

# Shorter bars than the default and no gate, so that nearly every transaction holds rows of each table.
SETTINGS = ("--set", "bars.ticks_per_bar=20", "--set", "meta.gate=false")
TRADES_PER_FAULT = 4000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "ticks", nargs="?", type=Path, help="in our own columns, 3 symbols or more; default: a synthetic tape"
    )
    parser.add_argument("--quotes", type=Path)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the logs and the topics")
    args = parser.parse_args()
    if args.ticks:
        ticks = merged(args.ticks, args.quotes)
        # A model may rightly propose no bet at all. Without one, this symbol's position keeps changing.
        settings = (*SETTINGS, "--set", f"symbols.{min(ticks['symbol'].unique())}.meta.model=none")
        replay = [args.ticks, *(("--quotes", args.quotes) if args.quotes else ())]
    else:
        ticks, settings = fault_tape(TRADES_PER_FAULT * (args.faults + 10))
        replay = [ticks]
    began = time.monotonic()

    def report(fault: str) -> None:
        print(f"{time.monotonic() - began:5.0f} s  {run.done.total():3}  {fault}", file=sys.stderr)

    with (
        tempfile.TemporaryDirectory() as temporary,
        fault_brokers((folder := args.keep or Path(temporary)) / "cluster") as brokers,
        App(brokers, folder) as app,
    ):
        run = FaultRun(app, ticks, args.seed, settings)
        run.run(schedule(args.faults, args.seed), report)
        replayed = app.replay(*replay, *settings)
        found = damage(app, replayed)
        header = ["faults", "rows", "lost", "doubled", "changed"]
        print_table(header, [[run.done.total(), *(f"{count:,}" for count in found)]])
        longest = {fault: f"{max(seconds):.1f} s" for fault, seconds in run.pauses.items()}
        kinds = [[fault, run.done[fault], longest.get(fault, "")] for fault in FAULTS]
        print_table(["fault", "times", "longest pause with a broker down"], kinds)
        print("in:", ", ".join(f"{count:,} {kind}" for kind, count in ticks["kind"].value_counts().items()))
        print("out:", ", ".join(f"{len(read_table(replayed, name)):,} {name}" for name in STREAMED_TABLES))
        assert_same_results(app.export(), replayed)
    sys.exit(any(found[1:]))


if __name__ == "__main__":
    main()
