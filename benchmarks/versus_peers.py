"""`ft.replay` beside finmlkit on the shared job, and beside finmlkit and mlfinpy on a file of real ticks.

Ticks are in memory, compiled code is warm, rounds interleave, and the median wall time counts.
"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

import job
import pandas as pd
from measuring import median_seconds, print_table
from peers import Peer, arrays_of


def race(title: str, ticks: int, runners: dict, rounds: int) -> None:
    """The first runner is finmlkit, which the others are compared with."""
    seconds = median_seconds(runners, rounds)
    theirs = next(iter(seconds.values()))
    print_table(
        [title, "bars / events / labels", "M ticks/s", "times finmlkit"],
        [
            [
                name,
                " / ".join(f"{n:,}" for n in runners[name]()),
                f"{ticks / taken / 1e6:.1f}",
                f"{theirs / taken:.2f}",
            ]
            for name, taken in seconds.items()
        ],
    )


def on_the_job(count: int, rounds: int) -> None:
    ticks = job.tape(count)
    settings = {"lookback": 1, "multiple": 2.0, "barriers": 5.0, "horizon_ns": pd.Timedelta("1h").value}
    as_text = ticks.astype({"symbol": "str"})
    with closing(
        Peer(
            "finmlkit", "label", [{"threshold": job.dollar_threshold(ticks), **settings, **arrays_of(ticks)}]
        )
    ) as finmlkit:
        runners = {
            "finmlkit": finmlkit,
            "firsttouch, no model": partial(job.label, ticks, job.config(ticks)),
            "the same, symbol column as text": partial(job.label, as_text, job.config(ticks)),
            "default primary, features and model": partial(
                job.label, ticks, job.config(ticks, primary={}, meta={})
            ),
            "the same with `adaptive`": partial(
                job.label, ticks, job.config(ticks, primary={}, meta={"model": "adaptive"})
            ),
        }
        race(f"{count:,} synthetic ticks", count, runners, rounds)


def on_real_ticks(path: Path, rounds: int) -> None:
    """The peers take one symbol at a time. Lacking "auto" and horizons in bars, they get the averages."""
    ticks = pd.read_parquet(path)
    tapes = [own for _, own in ticks.groupby("symbol")]
    settings = [
        {
            "threshold": job.dollar_threshold(own, 100),
            "lookback": 20,
            "multiple": 0.5,
            "barriers": 1.0,
            "horizon_ns": own["ts"].diff(40 * 100).median().value,
            **arrays_of(own),
        }
        for own in tapes
    ]
    with (
        closing(Peer("finmlkit", "label", settings)) as finmlkit,
        closing(Peer("mlfinpy", "label", settings)) as mlfinpy,
    ):
        runners = {
            "finmlkit": finmlkit,
            "mlfinpy, closes only": mlfinpy,
            "firsttouch, default config": partial(job.label, ticks, None),
            "firsttouch, `long` and no model": partial(
                job.label, ticks, {"primary": {"kind": "long"}, "meta": {"model": "none"}}
            ),
        }
        race(f"{len(ticks):,} real ticks", len(ticks), runners, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--real", type=Path, help="a Parquet file of ticks in firsttouch's own columns")
    arguments = parser.parse_args()
    on_the_job(arguments.ticks, arguments.rounds)
    if arguments.real:
        on_real_ticks(arguments.real, max(arguments.rounds // 5, 1))


if __name__ == "__main__":
    main()
