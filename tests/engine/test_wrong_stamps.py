"""A wrong stamp costs that tick and at most about twenty more, and the rejects point at it."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.tapes import brisk_config, merged, run, ticks

MOST_LOST = 20
SHIFTS = ["0.7s", "8s", "1min", "1h", "6D", "15D", "40D", "11000D"]
GROUP = {"groups": {"both": {"symbols": ["A", "B"]}}}
NO_LATENESS = {"ticks": {"max_lateness": "0s"}}
CONFIG = brisk_config("dollar", "ticks", "40s", "auto", meta={"model": "none"})


def walk(seconds, seed=0, symbol="A"):
    steps = np.random.default_rng(seed).choice([-0.01, 0.01], len(seconds))
    return ticks(100 + steps.cumsum(), seconds, symbol=symbol)


def poisson(gap, count=600, seed=0):
    return np.random.default_rng(seed).exponential(gap, count).cumsum()


def tape(name):
    """Those with a night have it before position 300."""
    night = 17 * 3600 * (np.arange(600) >= 300)
    weekdays = np.array([day for day in range(840) if day % 7 not in (4, 5)])
    seconds = {"dense": poisson(0.01) + night, "busy": poisson(1) + night, "thin": poisson(900)}
    return walk((seconds | {"daily": weekdays * 86_400})[name])


def moved(frame, row, shift):
    frame = frame.copy()
    frame.loc[row, "ts"] += shift
    return frame


def assert_costs_little(frame, row, shift, config):
    clean, engine = ft.Engine(config), ft.Engine(config)
    expected, step = clean.process(frame), engine.process(moved(frame, row, shift))
    case, rejects = f"row {row} moved by {shift}", step.rejects
    assert expected.rejects.empty
    assert len(rejects) + engine.pending <= MOST_LOST + clean.pending, case

    symbol = frame.symbol[row]
    seq = (frame.symbol[:row] == symbol).sum()
    others = rejects[(rejects.symbol != symbol) | (rejects.seq != seq)]
    assert others.detail.str.contains(f"tick {seq} of {symbol} ").all(), case
    # Bets go on being made and labelled.
    assert len(step.labels) >= 0.6 * len(expected.labels) - 5, case
    assert len(engine.open_signals()) <= len(clean.open_signals()) + 10, case


@pytest.mark.parametrize("sections", [{}, NO_LATENESS], ids=["default", "no lateness"])
@pytest.mark.parametrize("row", [0, 1, 9, 150, 298, 300, 301, 304])
@pytest.mark.parametrize("name", ["dense", "busy", "thin", "daily"])
@pytest.mark.slow
def test_one_symbol(name, row, sections):
    for shift in map(pd.Timedelta, SHIFTS):
        for sign in (1, -1):
            assert_costs_little(tape(name), row, sign * shift, merged(CONFIG, **sections))


@pytest.mark.parametrize("sections", [{}, NO_LATENESS], ids=["default", "no lateness"])
@pytest.mark.parametrize("seq", [0, 1, 9, 40])
@pytest.mark.parametrize("member", ["A", "B"], ids=["dense", "thin"])
@pytest.mark.slow
def test_a_member_of_a_group(member, seq, sections):
    both = pd.concat([walk(poisson(0.5, 8000)), walk(poisson(45, 80, 1), 1, "B")])
    both = both.sort_values("ts", ignore_index=True)
    row = both.index[both.symbol == member][seq]
    for shift in map(pd.Timedelta, [*SHIFTS, "10min"]):
        for sign in (1, -1):
            assert_costs_little(both, row, sign * shift, merged(CONFIG, **GROUP, **sections))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_one_random_stamp_of_a_random_tape_moved_by_a_random_amount(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        gap, names = 10 ** random.uniform(-3, 5), "ABC"[: random.integers(1, 4)]
        seconds = (
            (random.lognormal(0, random.uniform(0, 2), 900) * gap).cumsum()
            if gap < 1000
            else poisson(gap, 900)
        )
        frame = walk(seconds, seed).assign(symbol=random.choice(list(names), 900))
        config = merged(
            brisk_config(
                random.choice(["time", "dollar"]), "ticks", "6 bars", "auto", meta={"model": "none"}
            ),
            ticks={"max_lateness": random.choice(["0s", "100ms", "5s", "1min"]), "spike_filter": False},
            groups={"all": {"symbols": list(names)}} if len(names) > 1 else {},
        )
        row = int(10 ** random.uniform(0, 2.9)) - 1
        shift = pd.Timedelta(seconds=random.choice([-1, 1, 1]) * 10 ** random.uniform(-1, 9))
        engine = ft.Engine(config)
        step = engine.process(moved(frame, row, shift))
        assert len(step.rejects) + engine.pending <= MOST_LOST + 4 * len(names), (gap, row, shift)


@pytest.mark.parametrize("shift", ["1h", "6D"])
def test_a_spy_tick_that_is_ahead_costs_only_itself(real_data, shift):
    spy = pd.read_parquet(real_data / "us_equities.parquet", filters=[("symbol", "==", "SPY")])
    clean = ft.Engine({"meta": {"model": "none"}}).process(spy).rejects
    rejects = ft.Engine({"meta": {"model": "none"}}).process(moved(spy, 200_000, pd.Timedelta(shift))).rejects
    assert rejects.loc[~rejects.seq.isin(clean.seq), ["seq", "reason"]].values.tolist() == [
        [200_000, "future"]
    ]


@pytest.mark.parametrize(
    ("seconds", "most_waiting"),
    [
        (poisson(900), 0),
        (np.arange(600) * 86_400 + np.arange(600) // 5 * 2 * 86_400, 0),
        (np.arange(300) * 7 * 86_400, 0),
        (np.arange(300) * 30 * 86_400, 5),
        (np.arange(1950) * 60 + np.arange(1950) // 390 * 63_000, 12),
    ],
    ids=["thin", "daily", "weekly", "monthly", "minutes with nights"],
)
def test_thin_symbols_and_candles_do_not_wait(seconds, most_waiting):
    step, engine = run(walk(seconds))
    assert (len(step.signals), engine.pending) == (len(seconds), 0)
    assert (step.signals.signal_ts > step.signals.entry_ts).sum() <= most_waiting


def test_ticks_that_thin_out_are_not_dated_before_the_tick_that_let_them_through():
    frame = walk([*range(100), *range(3600, 100_000, 3600)])
    step, _ = run(frame)
    assert step.signals.signal_ts.tolist() == frame.ts[step.input_rows("signals")].tolist()


def test_a_member_that_was_quiet_does_not_wait_while_its_group_trades():
    both = pd.concat([walk(np.arange(5000)), walk([*range(50), 4000.5], symbol="B")]).sort_values("ts")
    signals = run(both, **GROUP)[0].signals.set_index("id")
    assert signals.signal_ts["B:50"] == signals.entry_ts["B:50"]


def test_several_wrong_stamps_in_a_row_are_undone_too():
    frame = moved(tape("busy"), range(100, 106), pd.Timedelta("1h"))
    rejects = ft.Engine(CONFIG).process(frame).rejects
    assert rejects.seq.tolist() == list(range(106, 114))
    assert rejects.detail[1:].str.contains("tick 100 of A").all()


def test_an_earlier_day_does_not_take_the_clock_back():
    day = tape("busy")[:300]
    step = ft.Engine().process(pd.concat([day, day.assign(ts=day.ts - pd.Timedelta("1D"))]))
    assert step.rejects.reason.tolist() == ["late"] * 300
