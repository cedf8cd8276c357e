"""How speed holds with many symbols, many open barriers, more ticks and quotes; and the cost of one tick."""

import argparse
import time
from functools import partial

import job
import numpy as np
import pandas as pd
from measuring import median_seconds, print_table
from tick_files import NO_MODEL

import firsttouch as ft


def many_symbols(count: int, rounds: int) -> list[str]:
    # Each of 1,000 symbols gets only 20 bars, so volatility must start at once for there to be any labels.
    volatility = {**NO_MODEL["volatility"], "min_returns": 2}
    tapes = {symbols: job.tape(count, symbols) for symbols in (1, 1000)}
    runs = {
        n: partial(job.label, ticks, job.config(ticks, volatility=volatility)) for n, ticks in tapes.items()
    }
    one, many = median_seconds(runs, rounds).values()
    return ["1,000 interleaved symbols, against one", f"{one / many:.2f} of the speed"]


def many_barriers(count: int, rounds: int, trailing: bool = False) -> list[str]:
    """Each bar opens a signal that lives for 10 or 10,000 bars, unless it is touched. Both start full."""
    ticks = job.tape(2 * count)
    runs = {}
    for horizon in (10, 10_000):
        barriers = {"target": 0.5, "horizon": f"{horizon} bars", "trailing": trailing}
        engine = ft.Engine(job.config(ticks, events={"kind": "every_bar"}, barriers=barriers))
        engine.process(ticks[:count])
        runs[len(engine.open_signals())] = partial(_go_on, engine.snapshot(), ticks[count:])
    (few, quick), (many, slow) = median_seconds(runs, rounds).items()
    return [
        f"{many:,} {'trailing stops' if trailing else 'barriers'} open, against {few}",
        f"{quick / slow:.2f} of the speed",
    ]


def _go_on(snapshot: bytes, ticks: object) -> int:
    return len(ft.Engine.restore(snapshot).process(ticks).labels)


def more_ticks(count: int, rounds: int) -> list[str]:
    ticks = job.tape(5 * count)
    runs = {size: partial(job.label, ticks[:size], job.config(ticks)) for size in (count // 2, 5 * count)}
    short, long = median_seconds(runs, rounds).values()
    return [f"{5 * count:,} ticks in memory, against a tenth", f"{long / short:.1f} times the time"]


def with_quotes(count: int, rounds: int) -> list[list[str]]:
    """The job on a fifth of the ticks, with ten quotes after each trade and without."""
    trades = job.tape(count // 5)
    rows = trades.loc[trades.index.repeat(11)].reset_index(drop=True)
    is_quote = np.arange(len(rows)) % 11 > 0
    rows["kind"] = pd.Categorical.from_codes(is_quote.astype(np.int8), ["trade", "quote"])
    rows["bid"], rows["ask"] = (rows.price - 0.01).where(is_quote), (rows.price + 0.01).where(is_quote)
    rows.loc[is_quote, ["price", "size"]] = np.nan
    config = job.config(trades)
    runs = {name: partial(job.label, tape, config) for name, tape in (("trades", trades), ("both", rows))}
    alone, both = median_seconds(runs, rounds).values()
    speeds = (
        f"{len(rows) / both / 1e6:.0f} million rows a second, in {both / alone:.1f} times the trades' time"
    )
    share = f"{(both - alone) / 10 / alone:.2f} of a trade's time"
    return [["Ten quotes to a trade", speeds], ["One quote", share]]


def one_tick() -> list[str]:
    frame, engine, times = job.tape(200_000), ft.Engine(), []
    for row in zip(frame.ts.astype("int64").tolist(), frame.symbol, frame.price, frame["size"], strict=True):
        tick = ft.Tick(*row)
        started = time.perf_counter()
        step = engine.process(tick)
        taken = time.perf_counter() - started
        if not (step.count("bars") or step.count("labels")):
            times.append(taken * 1e6)
    median, tail = np.percentile(times, [50, 99])
    return ["`Engine.process` on one tick that completes nothing", f"p50 {median:.1f} µs, p99 {tail:.1f} µs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    rows = [
        measure(arguments.ticks, arguments.rounds)
        for measure in (many_symbols, many_barriers, partial(many_barriers, trailing=True), more_ticks)
    ]
    print_table(["work", "result"], [*rows, *with_quotes(arguments.ticks, arguments.rounds), one_tick()])


if __name__ == "__main__":
    main()
