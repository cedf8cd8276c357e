"""Made-up ticks and configs for the engine's tests."""

import itertools
from typing import get_args

import numpy as np
import pandas as pd

import firsttouch as ft
from firsttouch.engine.config.settings import BarKind
from support import reference

SECOND = 10**9
DAY = 86_400 * SECOND
START = pd.Timestamp("2024-01-02", tz="UTC").value
TABLES = ("bars", "signals", "labels", "rejects", "positions")
BAR_KINDS = get_args(BarKind)
CASES = list(itertools.product(BAR_KINDS, ("ticks", "closes"), ("6 bars", "40s")))

EVERY_TICK = {
    "ticks": {"spike_filter": False},
    "bars": {"kind": "tick", "threshold": 1},
    "events": {"kind": "every_bar"},
    "barriers": {"target": 0.01},
    "fills": {"kind": "print"},
    "primary": {"kind": "long"},
    "meta": {"model": "none"},
}
"""Each tick is a bar and a long signal with a 1% target, labelled as soon as a barrier ends it."""


def merged(base, **sections):
    return {name: {**base.get(name, {}), **sections.get(name, {})} for name in {**base, **sections}}


def ticks(prices, seconds=None, sizes=1.0, symbol="A", **columns):
    """One symbol's ticks, a second apart unless told."""
    seconds = np.arange(len(prices)) if seconds is None else np.asarray(seconds)
    ts = pd.to_datetime(START + (seconds * SECOND).astype(np.int64), utc=True)
    return pd.DataFrame(
        {"ts": ts, "symbol": symbol, "price": np.asarray(prices, float), "size": sizes, **columns}
    )


def run(frame, base=EVERY_TICK, **sections):
    """The step and the engine."""
    engine = ft.Engine(merged(base, **sections))
    return engine.process(frame), engine


def rough_tape(seed, count=3000, symbols="AB", faults=True):
    """Interleaved walks on a price grid, with shared stamps, gaps, zero sizes, and every kind of bad tick."""
    random = np.random.default_rng(seed)

    def sometimes(chance):
        return random.random(count) < chance

    waits = random.exponential(0.6 * SECOND, count) * sometimes(0.6) + 300 * SECOND * sometimes(0.002)
    ts = START + np.cumsum((waits // (SECOND // 4)).astype(np.int64) * (SECOND // 4))
    names = random.choice(list(symbols), count)
    moves = random.integers(-2, 3, count) + 60 * random.choice([-1, 1], count) * sometimes(0.003)
    price = (10_000 + pd.Series(moves).groupby(names).cumsum().to_numpy()) / 100
    size = random.geometric(0.2, count) * 1.0 * sometimes(0.97)
    if faults:
        ts[count // 2 :] += 9 * DAY * (seed % 2)
        ts -= random.integers(0, 10, count) * SECOND * sometimes(0.02)
        ts[50:] += 400 * DAY * sometimes(0.002)[50:]
        price = np.where(sometimes(0.005), price * random.choice([0.9, 1.1], count), price)
        price = np.where(sometimes(0.003), random.choice([np.nan, 0, -1, np.inf], count), price)
        size = np.where(sometimes(0.003), random.choice([np.nan, -1, np.inf], count), size)
    side = random.choice([-1, 1], count) * sometimes(0.5)
    return pd.DataFrame(
        {"ts": pd.to_datetime(ts, utc=True), "symbol": names, "price": price, "size": size, "side": side}
    )


def with_quotes(trades, seed):
    """The tape with quotes between its trades, some one-sided, empty, locked, crossed or stale."""
    random, parts = np.random.default_rng(seed), [trades.assign(kind="trade", place=np.arange(len(trades)))]
    for symbol, own in trades.assign(place=np.arange(len(trades))).groupby("symbol"):
        used = reference.screen(own, ft.Config().ticks)[0]
        near = np.sort(np.append(0, random.integers(len(used), size=2 * len(used))))
        # Some share a trade's stamp, and some the stamp at which an order arrives.
        offsets = random.choice([0, 1, 2, 100, 249, 600, 5000], len(near)) * 10**6
        ts = np.sort(used.ts.to_numpy()[near] + offsets)
        ts[0] = used.ts[0] - 1
        following = np.searchsorted(used.ts, ts, "right")
        bid = np.round(used.price.to_numpy()[np.maximum(following - 1, 0)] - 0.01, 2)
        ask = np.round(bid + random.choice([0.02, 0.01, 0, -0.01], len(ts), p=[0.6, 0.3, 0.05, 0.05]), 2)
        bid = np.where(random.random(len(ts)) < 0.03, 0, bid)
        gives = random.choice(["both", "bid", "ask"], len(ts), p=[0.6, 0.2, 0.2])
        places = np.append(own.place.to_numpy()[used.seq], len(trades))[following] - 0.5
        columns = {"bid": np.where(gives == "ask", np.nan, bid), "ask": np.where(gives == "bid", np.nan, ask)}
        columns |= {"ts": pd.to_datetime(ts, utc=True), "symbol": symbol, "kind": "quote", "side": 0}
        parts.append(pd.DataFrame(columns | {"place": places}))
    return pd.concat(parts).sort_values("place", kind="stable").drop(columns="place").reset_index(drop=True)


def brisk_config(kind, path, horizon, threshold="fixed", **sections):
    """Settings that make many overlapping labels of a `rough_tape`."""
    unit, _, style = kind.partition("_")
    scale = {"tick": 1, "volume": 5, "dollar": 500}.get(unit)
    fixed = "5s" if kind == "time" else scale * {"": 8, "imbalance": 3, "run": 5}[style]
    base = {
        "bars": {"kind": kind, "threshold": fixed if threshold == "fixed" else threshold, "ticks_per_bar": 8},
        "volatility": {"span": 20, "lookback": "2 bars" if "bars" in horizon else "10s", "min_returns": 5},
        "barriers": {"path": path, "horizon": horizon, "profit_take": 1.5},
        "primary": {"window": 5, "width": 0.8},
    }
    return merged(base, **sections)


def joined(steps, table):
    return pd.concat([getattr(step, table) for step in steps], ignore_index=True)
