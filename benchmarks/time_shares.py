"""Where the job's time goes: the compiled loop, the models, other Python, and building the frames."""

import argparse
import time
from collections import Counter
from collections.abc import Callable

import job
import numpy as np
from measuring import print_table
from tick_files import NO_MODEL

import firsttouch as ft
from firsttouch.engine import engine
from firsttouch.engine.models.runner import ModelRunner

SPENT = Counter[str]()


def timed(part: str, function: Callable) -> Callable:
    def call(*arguments: object) -> object:
        started = time.perf_counter()
        result = function(*arguments)
        SPENT[part] += time.perf_counter() - started
        return result

    return call


def milliseconds(ticks: object, config: ft.Config | None) -> np.ndarray:
    SPENT.clear()
    result = timed("replay", ft.replay)(ticks, config)
    timed("frames", lambda: (result.bars, result.signals, result.labels))()
    loop, models, frames = SPENT["loop"], SPENT["models"], SPENT["frames"]
    return 1e3 * np.array([loop, models, SPENT["replay"] - loop - models, frames])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    engine.run_loop, ModelRunner.run = timed("loop", engine.run_loop), timed("models", ModelRunner.run)
    one, many = job.tape(arguments.ticks), job.tape(arguments.ticks, 1000)
    no_bars = {"threshold": 2 * job.dollar_threshold(one, arguments.ticks)}
    cases = {
        "the job's ticks, with no bar ever closing": (one, job.config(one, bars=no_bars)),
        "the job": (one, job.config(one)),
        "with the default primary, features and model": (one, job.config(one, primary={}, meta={})),
        "no config at all": (one, None),
        "1,000 symbols, with no bar ever closing": (many, job.config(many, bars=no_bars)),
        "the job on 1,000 symbols": (
            many,
            job.config(many, volatility={**NO_MODEL["volatility"], "min_returns": 2}),
        ),
    }
    rounds = [[milliseconds(*case) for case in cases.values()] for _ in range(arguments.rounds)]
    print_table(
        ["ms", "compiled loop", "models", "other Python", "building DataFrames"],
        [[name, *(f"{ms:.0f}" for ms in row)] for name, row in zip(cases, np.median(rounds, 0), strict=True)],
    )


if __name__ == "__main__":
    main()
