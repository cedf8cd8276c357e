"""`ft.label` beside the fastest peers: a million events on ten million ticks, and candles of 500 symbols.

A peer walks each event's path, so its time grows with how long bets last. Both cases are therefore run twice.
The data are synthetic and in memory, compiled code is warm, rounds interleave, and the median counts.
"""

import argparse
import warnings
from contextlib import closing
from functools import partial

import job
import numpy as np
import pandas as pd
from measuring import median_seconds, print_table
from peers import Peer, arrays_of

import firsttouch as ft

# The shared job's barriers of 5 sigma, and ones that a bet reaches within about a hundred ticks.
TARGETS = (0.0018, 0.00016)
SYMBOLS, DAYS = 500, 2500


def labelled(prices: pd.DataFrame, events: pd.DataFrame, barriers: dict) -> tuple[int]:
    return (len(ft.label(prices, events, {"barriers": barriers})),)


def race(name: str, peer: Peer, ours: partial, rounds: int) -> list[str]:
    with closing(peer):
        theirs, own = median_seconds({"peer": peer, "ours": ours}, rounds).values()
        counts = f"{peer()[0]:,} / {ours()[0]:,}"
    return [name, counts, f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.2f}"]


def on_ticks(count: int, rounds: int) -> list[list[str]]:
    ticks = job.tape(count)
    times = ticks["ts"].iloc[
        np.sort(np.random.default_rng(1).choice(count - 100, count // 10, replace=False))
    ]
    events, rows = pd.DataFrame({"ts": times}), []
    for target in TARGETS:
        given = {"event_ts": arrays_of(events)["ts"], "target": target, "horizon_s": 3600.0}
        ours = partial(labelled, ticks, events, {"target": target, "horizon": "1h"})
        labels = ft.label(ticks[: count // 20], events[: count // 400], {"barriers": ours.args[2]})
        name = f"ticks, bets of {(labels.exit_seq - labels.entry_seq).mean():,.0f} ticks, finmlkit"
        rows.append(race(name, Peer("finmlkit", "given_events", [arrays_of(ticks) | given]), ours, rounds))
    return rows


def daily_candles() -> pd.DataFrame:
    random, shape = np.random.default_rng(0), (DAYS, SYMBOLS)
    close = 100 * np.exp(random.normal(0, 0.015, shape).cumsum(axis=0))
    opening = np.vstack([close[:1], close[:-1]]) * np.exp(random.normal(0, 0.003, shape))
    high, low = (
        extreme(opening, close) * np.exp(sign * random.exponential(0.004, shape))
        for extreme, sign in ((np.maximum, 1), (np.minimum, -1))
    )
    prices = {"open": opening, "high": high, "low": low, "close": close, "volume": np.full(shape, 1e6)}
    return pd.DataFrame(
        {
            "ts": pd.bdate_range("2010-01-04", periods=DAYS, tz="UTC", unit="ns").repeat(SYMBOLS),
            "symbol": pd.Categorical.from_codes(
                np.tile(range(SYMBOLS), DAYS), [f"S{n}" for n in range(SYMBOLS)]
            ),
            **{name: values.ravel() for name, values in prices.items()},
        }
    )


def on_candles(rounds: int) -> list[list[str]]:
    candles, rows = daily_candles(), []
    for name, share in (("one in ten", 0.1), ("each", 1.0)):
        is_event = np.random.default_rng(1).random(len(candles)) < share
        given = {"is_event": is_event, "target": 0.05, "horizon_bars": 20}
        events = candles.loc[is_event, ["ts", "symbol"]]
        ours = partial(labelled, candles, events, {"target": 0.05, "horizon": "20 bars"})
        peer = Peer("ml4t", "given_candles", [arrays_of(candles) | given])
        rows.append(race(f"candles, an event on {name}, ml4t-engineer", peer, ours, rounds))
    return rows


def engine_memory(count: int) -> list[str]:
    """The engine's own arrays, with an event after every tenth tick."""
    ticks, sizes = job.tape(count), []
    rows = ticks.loc[ticks.index.repeat(1 + (ticks.index % 10 == 0))]
    rows["kind"] = pd.Categorical.from_codes(rows.index.duplicated().astype(np.int8), ["trade", "event"])
    barriers = {"target": TARGETS[0], "horizon": "1h"}
    engine = ft.Engine(
        {
            "events": {"kind": "given"},
            "barriers": barriers,
            "primary": {"kind": "long"},
            "meta": {"model": "none"},
        }
    )
    for start in range(0, len(rows), step := len(rows) // 10):
        engine.process(rows[start : start + step])
        sizes.append(sum(array.nbytes for array in engine._memory.arrays) / 2**20)
    return [f"{len(engine.open_signals()):,}", f"{sizes[0]:.1f}", f"{sizes[-1]:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ft.UnlabelledEvents)
    rows = [*on_ticks(arguments.ticks, arguments.rounds), *on_candles(arguments.rounds)]
    print_table(["work", "labels: peer / ours", "peer, s", "ours, s", "times the peer's speed"], rows)
    print_table(
        ["events open at the end", "MB after a tenth", "MB after all"], [engine_memory(arguments.ticks)]
    )


if __name__ == "__main__":
    main()
