"""Made-up ticks and configs for the engine's tests."""

import itertools
from typing import get_args

import numpy as np
import pandas as pd

import firsttouch as ft
from firsttouch.engine.config.settings import BarKind
from support import reference_screen

SECOND = 10**9
DAY = 86_400 * SECOND
START = pd.Timestamp("2024-01-02", tz="UTC").value
TABLES = ("bars", "signals", "labels", "rejects", "positions")
BAR_KINDS = get_args(BarKind)
CASES = list(itertools.product(BAR_KINDS, ("ticks", "closes"), ("6 bars", "40s")))

SESSION = {"hours": "09:00-09:02, 09:03-09:05", "tz": "America/New_York"}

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


def calm_tape(seed, count, symbols=1):
    """Only the required columns, with long runs of ordinary ticks between faults of every kind."""
    random = np.random.default_rng(seed)

    def rarely():
        return random.random(count) < 0.002

    ts = START + np.cumsum(random.integers(0, SECOND // (20 * symbols), count) + 2 * SECOND * rarely())
    ts -= random.choice([1, SECOND, 60 * SECOND], count) * rarely()
    names = random.integers(symbols, size=count)
    price = (10_000 + pd.Series(random.integers(-1, 2, count)).groupby(names).cumsum().to_numpy()) / 100
    price = np.where(rarely(), price * random.choice([0.9, 1.1, 0, -1, np.nan, np.inf], count), price)
    size = np.where(rarely(), random.choice([0, -1, np.nan, np.inf], count), random.geometric(0.2, count))
    symbol = np.char.add("S", names.astype(str))
    return pd.DataFrame({"ts": pd.to_datetime(ts, utc=True), "symbol": symbol, "price": price, "size": size})


def with_quotes(trades, seed):
    """The tape with quotes between its trades, some one-sided, empty, locked, crossed or stale."""
    random, parts = np.random.default_rng(seed), [trades.assign(kind="trade", place=np.arange(len(trades)))]
    for symbol, own in trades.assign(place=np.arange(len(trades))).groupby("symbol"):
        used = reference_screen.screen(own, ft.Config())[0]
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


def in_sessions(tape):
    """The tape cut into days of six minutes that start just before SESSION opens. Some have an auction."""
    elapsed = tape.ts.astype("int64").to_numpy() - START
    days, into = np.divmod(elapsed, 360 * SECOND)
    # Late ticks stay in their day. The days cross a weekend on which daylight saving starts.
    days = np.minimum.accumulate(days[::-1])[::-1].clip(0)
    local = pd.bdate_range("2024-03-06", periods=days.max() + 1, unit="ns")[days] + pd.Timedelta("08:59:45")
    ts = local.tz_localize(SESSION["tz"]).tz_convert("UTC") + pd.to_timedelta(elapsed - days * 360 * SECOND)
    is_auction = (into > 325 * SECOND) & (np.arange(len(tape)) % 40 == 0)
    return tape.assign(ts=ts, size=tape["size"].where(~is_auction, 5000.0))


def with_quiet_spells(tape, symbol):
    """The tape without every third stretch of one symbol's rows."""
    is_quiet = (tape.symbol == symbol) & (np.arange(len(tape)) // 250 % 3 == 1)
    return tape[~is_quiet].reset_index(drop=True)


def with_clock_rows(tape, seed):
    """Adds a clock row for every symbol each two seconds, fewer in long gaps, and some that are wrong."""
    random, ts, rows = np.random.default_rng(seed), _steady_times(tape), []
    for position in np.flatnonzero(np.diff(ts // (2 * SECOND))):
        gap = ts[position + 1] - ts[position]
        for stamp in (
            np.linspace(0, gap, min(gap // (2 * SECOND) + 2, 14)).astype(np.int64)[1:-1]
            if gap > 2 * SECOND
            else [0]
        ):
            wrong_by = random.choice([0, DAY, -DAY], p=[0.98, 0.01, 0.01]) * (
                position > 100 and gap < 60 * SECOND
            )
            rows.append((position + 0.5, ts[position] + stamp + wrong_by))
    places, stamps = zip(*rows, strict=True)
    return _with_rows(tape, places, stamps, kind="clock", symbol="")


def with_events(tape, seed, share=0.1):
    """Adds events in time order: on a tick's stamp, several between two ticks, and in long gaps."""
    random, ts = np.random.default_rng(seed), _steady_times(tape)
    near = random.integers(30, len(tape) - 1, int(share * len(tape)))
    near = np.concatenate([near, near[::7], np.argsort(np.diff(ts))[-3:]])
    stamps = np.sort(
        ts[near] + ((ts[near + 1] - ts[near]) * random.choice([0, 0.3, 0.9], len(near))).astype(int)
    )

    def sometimes(values):
        return np.where(random.random(len(near)) < 0.5, values, np.nan)

    return _with_rows(
        tape,
        np.searchsorted(ts, stamps, "right") - 0.5,
        stamps,
        kind="event",
        symbol=random.choice(sorted(set(tape.symbol) - {""}), len(near)),
        side=sometimes(random.choice([-1, 1, 0], len(near), p=[0.48, 0.48, 0.04])),
        target=sometimes(random.uniform(0.0002, 0.002, len(near))),
        end=pd.to_datetime(stamps, utc=True)
        + pd.to_timedelta(sometimes(random.integers(1, 90, len(near))), "s"),
        id=[f"e{number}" for number in range(len(near))],
        mood=sometimes(random.normal(size=len(near))),
    )


def rough_candles(seed, count=600, symbols="AB", stamp="open"):
    """Minute candles in order of their ends, with missing minutes, nights, and opens that gap."""
    random, parts = np.random.default_rng(seed), []
    for symbol in symbols:
        minutes = np.cumsum(1 + (random.random(count) < 0.1) + 900 * (random.random(count) < 0.005))
        moves = random.integers(-3, 4, (count, 6))
        moves[:, 0] *= random.choice([0, 1, 5], count, p=[0.6, 0.3, 0.1])
        path = (10_000 + moves.cumsum().reshape(count, 6)) / 100
        end = pd.to_datetime(START + (minutes + 1) * 60 * SECOND, utc=True)
        prices = {"open": path[:, 0], "high": path.max(axis=1), "low": path.min(axis=1), "close": path[:, -1]}
        times = {"ts": end - pd.Timedelta(minutes=int(stamp == "open")), "end": end}
        volume = random.geometric(0.2, count) * 1.0
        parts.append(pd.DataFrame({**times, "symbol": symbol, "kind": "candle", **prices, "volume": volume}))
    return pd.concat(parts).sort_values("end", kind="stable").reset_index(drop=True)


def candles_with_events(candles, seed):
    """Candles come at their ends, so an event comes before the candle that holds it."""
    tape = with_events(candles.assign(stamp=candles.ts, ts=candles.end), seed, share=0.2)
    is_event = tape.kind == "event"
    tape["end"] = tape.end.where(~is_event, tape.ts + 10 * (tape.end - tape.ts))
    return tape.assign(ts=tape.ts.where(is_event, tape.stamp)).drop(columns="stamp")


def with_splits(tape, ratios=(0.5, 4.0, 0.25), stated=True):
    """Splits each symbol at the tape's longest gaps. With `stated`, adjustment rows say so."""
    ts = _steady_times(tape)
    places = np.sort(np.argsort(np.diff(ts), kind="stable")[-len(ratios) :])
    starts, factor = (ts[places] + (ts[places + 1] - ts[places]) // 2), np.ones(len(tape))
    for start, ratio in zip(starts, ratios, strict=True):
        factor[tape.ts.astype("int64") >= start] *= ratio
    tape = tape.assign(**{name: tape[name] * factor for name in ("price", "bid", "ask") if name in tape})
    tape["size"] /= factor
    symbols = sorted(set(tape.symbol) - {""}) if stated else []
    # They come ahead of their time, before the first row.
    for symbol in symbols:
        tape = _with_rows(tape, [-1] * len(ratios), starts, kind="adjustment", symbol=symbol, ratio=ratios)
    return tape


def as_unsplit(table):
    """Bars, signals or labels with the prices and sizes that they would have had with no adjustment."""
    prices = table.filter(regex="^(open|high|low|close|vwap|(entry|profit|stop)_price)$")
    table = table.assign(**prices.div(table.adjustment, axis=0))
    if "exit_price" in table:
        return table.assign(exit_price=table.exit_price / table.exit_adjustment)
    return table.assign(**table.filter(["volume", "buy_volume"]).mul(table.adjustment, axis=0))


def _steady_times(tape):
    """For each row, the least of its own stamp and all later ones."""
    return np.minimum.accumulate(tape.ts.astype("int64").to_numpy()[::-1])[::-1]


def _with_rows(tape, places, stamps, **columns):
    rows = pd.DataFrame({"ts": pd.to_datetime(stamps, utc=True), "side": 0, **columns}, index=places)
    tape = tape if "kind" in tape else tape.assign(kind="trade")
    return pd.concat([tape.reset_index(drop=True), rows]).sort_index(kind="stable").reset_index(drop=True)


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


def market_time_cases(count=3000):
    """By name, a config and a tape for each part of market time."""
    group = {"groups": {"both": {"symbols": ["A", "B"], "interval": "20s"}}}
    pool = {"groups": {"both": group["groups"]["both"] | {"pool": True}}}
    pool_of_all = {"groups": {"all": {"symbols": "*", "interval": "20s", "pool": True}}}
    flat = {"session": SESSION | {"flat_at_close": True}}
    quiet = with_quiet_spells(rough_tape(4, count), "B")
    quoted = with_quotes(quiet, 4)
    days = in_sessions(with_quotes(with_quiet_spells(rough_tape(6, count, faults=False), "B"), 6))
    wrong = rough_tape(8, count, faults=False)
    # Two in the warm-up, and many that are too near to be held.
    wrong.loc[[0, 20], "ts"] += pd.Timedelta("1h")
    wrong.loc[90::90, "ts"] += pd.Timedelta("12s")
    rolls = _steady_times(days)[300::700] + 1
    tapes = {
        "quiet member": (group, quoted),
        "clock rows": ({}, with_clock_rows(quoted, 4)),
        "clock rows in a group": (group, with_clock_rows(quiet, 4)),
        "pool": (pool, quoted),
        "pool of all": (
            pool_of_all,
            with_quiet_spells(rough_tape(9, count, "DCBA"), "A"),
        ),
        "session": ({"session": SESSION}, days),
        "flat at close": (flat | group, with_clock_rows(days, 6)),
        "splits": (group, with_splits(quoted)),
        "breaks": (
            {},
            _with_rows(with_splits(days, stated=False), [-1] * len(rolls), rolls, kind="break", symbol="A"),
        ),
        "wrong stamps": (group | {"ticks": {"max_lateness": "0s"}}, wrong),
    }
    return {
        f"{name}-{kind}": (brisk_config(kind, "ticks", "40s", meta={"gate": False}, **sections), tape)
        for name, (sections, tape) in tapes.items()
        for kind in ("dollar", "time")
    }


def own_input_cases():
    """By name, a config and a tape with given events, the user's own column, or candles."""
    group = {"groups": {"both": {"symbols": ["A", "B"], "interval": "20s"}}}
    given = {"events": {"kind": "given"}, "features": {"columns": ["mood"]}}
    trailing = {"barriers": {"trailing": True, "stop_loss": 3}}
    rough = with_quotes(rough_tape(5), 5)
    rough["mood"] = rough.price.where(np.arange(len(rough)) % 9 == 0)
    events = with_events(rough, 5)
    # Some come long ahead of their time, and some late.
    moved = np.random.default_rng(0).choice([0, 600, 3, -3, -60], len(events), p=[0.8, *[0.05] * 4])
    events["ts"] += pd.to_timedelta(moved * (events.kind == "event"), "s")
    days = in_sessions(rough_tape(6, faults=False))
    candles = rough_candles(7)
    candles["mood"] = candles.volume.where(candles.volume > 5)
    of_candles = {"barriers": {"horizon": "10min"}, "volatility": {"lookback": "2 bars"}}
    tapes = {
        "own column": ({"features": given["features"]}, rough),
        "events": (given, events),
        "events with an online primary": (given | {"primary": {"kind": "online"}}, events),
        "events in a group": (given | group | trailing, with_clock_rows(with_splits(events), 5)),
        "events in sessions": (given | {"session": SESSION | {"flat_at_close": True}}, with_events(days, 6)),
        "candles": (merged(of_candles, features=given["features"], **trailing), candles),
        "candles and events": (of_candles | given, candles_with_events(candles, 7)),
        "candles stamped at the close": (
            of_candles | given,
            candles_with_events(rough_candles(8, stamp="close"), 8),
        ),
    }
    cases = {}
    for (name, (sections, tape)), kind in itertools.product(tapes.items(), ("dollar", "time")):
        bars = {"threshold": "3min" if kind == "time" else 1000} if "candles" in name else {}
        cases[f"{name}-{kind}"] = (
            brisk_config(kind, "ticks", "40s", meta={"gate": False}, bars=bars, **sections),
            tape,
        )
    return cases


def joined(steps, table):
    return pd.concat([getattr(step, table) for step in steps], ignore_index=True)
