import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.ticks import Place, TickBatch
from support.tapes import run, ticks

QUIET = [100, 100.01] * 20
DAY = 86_400
FILTERED = {"spike_filter": True}


def reasons(step):
    return dict(zip(step.rejects.seq, step.rejects.reason, strict=True))


def test_bad_prices_and_sizes_are_rejected_and_take_a_seq():
    frame = ticks([100, np.nan, 0, -1, np.inf, 1e308, 100, 100, 100], sizes=[1, 1, 1, 1, 1, 1, -1, np.nan, 0])
    step, _ = run(frame)
    assert reasons(step) == {**dict.fromkeys(range(1, 6), "bad_price"), 6: "bad_size", 7: "bad_size"}
    assert step.bars.end_seq.tolist() == [0, 8]


def test_a_missing_time_is_rejected():
    step = ft.Engine().process(ft.Tick(pd.NaT, "A", 100, 1))
    assert reasons(step) == {0: "bad_time"}
    assert step.rejects.ts.isna().all()


def test_a_slightly_late_tick_is_used_at_the_clock_and_a_later_one_is_rejected():
    frame = ticks([100, 101, 102], [10, 5, 4.999])
    step, _ = run(frame)
    assert step.bars.ts.tolist() == [frame.ts[0]] * 2
    assert reasons(step) == {2: "late"}


@pytest.mark.parametrize("position", [0, 1, 5])
def test_one_wild_stamp_does_not_make_the_rest_late(position):
    seconds = np.arange(12)
    seconds[position] += 4000 * DAY
    step, engine = run(ticks([100] * 12, seconds), bars={"threshold": 11})
    assert reasons(step) == {position: "future"}
    assert step.bars.ticks.tolist() == [11]
    assert step.bars.start_ts[0].year == 2024
    assert engine.pending == 0


@pytest.mark.parametrize("wild", [[0], [0, 1], [0, 2]])
def test_wild_first_stamps_that_rows_already_stand_on_do_not_hold_up_the_rest(wild):
    seconds = np.arange(40)
    seconds[wild] += 4000 * DAY
    sections = {"volatility": {"lookback": "3s", "min_returns": 2}, "barriers": {"horizon": "5s"}}
    step, engine = run(ticks([100] * 40, seconds), **sections)
    assert len(step.rejects) <= 1
    assert step.bars.volatility.iloc[-1] == 0
    assert engine.open_signals()["entry_seq"].to_pylist() == list(range(34, 40))


def test_a_wild_stamp_among_the_confirming_ticks_reaches_no_row():
    for position in (41, 42, 43):
        seconds = np.arange(48)
        seconds[position] += 4000 * DAY
        step, _ = run(ticks([*QUIET, *[110] * 8], seconds), ticks=FILTERED)
        assert reasons(step) == {position: "future"}
        for times in (step.signals.signal_ts, step.labels.resolved_ts):
            assert times.is_monotonic_increasing
            assert times.max().year == 2024


@pytest.mark.parametrize("before", [[100, 10_000, *QUIET], [*[50, 50.01] * 20, *QUIET[:6]]])
def test_neither_an_early_bad_print_nor_a_gap_blinds_the_filter(before):
    step, _ = run(ticks([*before, 101, *QUIET]), ticks=FILTERED)
    assert reasons(step) == {len(before): "spike"}


def test_an_ordinary_sweep_among_tiny_steps_is_no_spike():
    quiet = [60_000, 60_000.01] * 20
    assert run(ticks([*quiet, 60_005, *quiet]), ticks=FILTERED)[0].rejects.empty


def test_one_stamp_from_long_ago_does_not_unseat_the_first_tick():
    step, _ = run(ticks([100] * 6, [0, -4000 * DAY, 2, 3, 4, 5]), bars={"threshold": 5})
    assert reasons(step) == {1: "late"}
    assert step.bars.start_seq.tolist() == [0]


def test_a_long_halt_is_held_until_confirmed():
    frame = ticks([100] * 6, [0, 1, *range(30 * DAY, 30 * DAY + 4)])
    assert run(frame[:5])[1].pending == 3
    step, engine = run(frame)
    assert (len(step.bars), engine.pending) == (6, 0)


@pytest.mark.parametrize("prints", [[105], [95], [105, 105], [105, 95], [105, 105, 105]])
def test_prints_off_a_market_that_returns_are_rejected(prints):
    step, _ = run(ticks([*QUIET, *prints, *QUIET]), ticks=FILTERED)
    assert reasons(step) == dict.fromkeys(range(40, 40 + len(prints)), "spike")
    assert step.labels[step.labels.barrier != "vertical"].empty


@pytest.mark.parametrize("ratio", [0.1, 10])
@pytest.mark.parametrize("length", [4, 20])
def test_a_wild_burst_is_rejected(length, ratio):
    step, _ = run(ticks([*QUIET, *[100 * ratio] * length, *QUIET]), ticks=FILTERED)
    assert reasons(step) == dict.fromkeys(range(40, 40 + length), "spike")
    assert step.labels.ret.abs().max() < 0.001


@pytest.mark.parametrize("ratio", [0.1, 0.8, 0.97, 1.5])
def test_a_real_gap_passes_and_a_stale_print_after_it_costs_no_good_tick(ratio):
    prices = np.array([*QUIET, *np.multiply(QUIET * 2, ratio)])
    step, engine = run(ticks(prices), ticks=FILTERED)
    assert (len(step.bars), engine.pending) == (len(prices), 0)
    for position in range(41, 75):
        step, engine = run(ticks(np.insert(prices, position, 100)), ticks=FILTERED)
        assert (reasons(step), engine.pending) == ({position: "spike"}, 0)


def test_what_a_held_tick_brings_is_stamped_with_the_time_that_confirmed_it():
    frame = ticks([*QUIET, 105, 105.01, 105, 105.01])
    step, _ = run(frame, ticks=FILTERED)
    touched = step.labels[step.labels.barrier == "profit_take"]
    assert set(touched.exit_ts) == {frame.ts[40]}
    assert set(touched.resolved_ts) == set(step.signals.signal_ts[40:]) == {frame.ts[43]}


def test_a_held_tick_keeps_its_place_across_batches_and_snapshots():
    def batch(prices, start, file):
        ts = np.arange(start, start + len(prices))
        return TickBatch(
            ["A"],
            None,
            {"ts": ts, "price": np.array(prices, float), "size": np.ones(len(ts))},
            place=lambda row: Place(file, row + 2),
        )

    engine = ft.Engine()
    engine.process(batch([*QUIET, 105], 0, "monday.csv"))
    step = ft.Engine.restore(engine.snapshot()).process(batch([np.nan, 100, 100], 41, "tuesday.csv"))
    assert step.rejects[["file", "line", "seq"]].values.tolist() == [
        ["tuesday.csv", 2, 41],
        ["monday.csv", 42, 40],
    ]


def lone_print_share(spy, config):
    """Of horizontal touches, those by a print over two targets from the prints on both sides of it."""
    step = ft.Engine(config).process(spy)
    touches = step.labels[step.labels.barrier != "vertical"]
    price, at = spy.price.to_numpy(), touches.exit_seq.to_numpy()
    before, after = (price[at] / price[at + shift] - 1 for shift in (-1, 1))
    lone = (before * after > 0) & (np.minimum(abs(before), abs(after)) > 2 * touches.target)
    return lone.mean(), len(step.rejects) / len(spy)


def test_lone_prints_on_spy_decide_almost_no_label(real_data):
    spy = pd.read_parquet(real_data / "us_equities.parquet", filters=[("symbol", "==", "SPY")])
    share, rejected = lone_print_share(spy, None)
    assert share < 0.005
    assert rejected < 0.001
    assert lone_print_share(spy, {"ticks": {"spike_filter": False}})[0] > 0.02
