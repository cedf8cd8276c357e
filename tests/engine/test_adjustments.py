"""Splits, dividends and rolls: stated ones change no label, and others are breaks."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.ticks import TickBatch
from support.tapes import (
    CASES,
    DAY,
    EVERY_TICK,
    SECOND,
    START,
    as_unsplit,
    brisk_config,
    merged,
    rough_tape,
    run,
    ticks,
    with_quotes,
    with_splits,
)

QUIET = np.array([100, 100.01] * 20)
WIDE = {"barriers": {"target": 0.1, "horizon": "30 bars"}, "ticks": {"spike_filter": True}}


def two_days(ratio, *rows):
    """Forty ticks on each day, the second's at this ratio, and these rows between them."""
    today, tomorrow = ticks(QUIET), ticks(QUIET * ratio, 86_400 + np.arange(40))
    engine = ft.Engine(merged(EVERY_TICK, **WIDE))
    steps = [engine.process(one) for one in (today, *rows, tomorrow)]
    return steps[0].join(steps), engine


def row_of(kind, ts):
    return pd.DataFrame(
        {"kind": kind, "ts": [pd.Timestamp(ts, tz="UTC")], "symbol": "A", "price": np.nan, "size": np.nan}
    )


@pytest.mark.parametrize(("kind", "path", "horizon"), CASES)
def test_a_tape_with_stated_splits_gives_the_rows_of_the_tape_without(kind, path, horizon):
    seed = CASES.index((kind, path, horizon))
    tape = rough_tape(seed, faults=False)
    tape = with_quotes(tape, seed) if seed % 3 else tape
    features = {"use": ["return_5", "flow_5", "band_10", "fracdiff", "volatility_ratio_5"]}
    config = brisk_config(kind, path, horizon, "auto", features=features, meta={"gate": False})
    config["groups"] = {"both": {"symbols": ["A", "B"], "interval": "20s"}}
    plain, split = ft.Engine(config).process(tape), ft.Engine(config).process(with_splits(tape))
    assert split.labels.adjustment.nunique() > 1 and split.rejects.seq.equals(plain.rejects.seq)
    as_traded = [
        "threshold",
        "adjustment",
        "exit_adjustment",
        "entry_fill",
        "exit_fill",
        "entry_spread",
        "exit_spread",
    ]
    for name in ("bars", "labels"):
        ours, theirs = (
            as_unsplit(getattr(one, name)).drop(columns=as_traded, errors="ignore") for one in (split, plain)
        )
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6, atol=1e-9)
    pd.testing.assert_frame_equal(split.positions, plain.positions)


@pytest.mark.parametrize(
    "ratio", [0.5, 1 / 3, 10, 0.993, 1.02], ids=["2:1", "3:1", "1:10", "dividend", "roll"]
)
def test_a_stated_ratio_is_no_return_and_prices_stay_as_traded(ratio):
    step, engine = two_days(ratio, ft.Adjustment(START + DAY, "A", ratio))
    plain = two_days(1)[0]
    assert set(step.labels.barrier) == {"vertical"}
    np.testing.assert_allclose(step.labels[["ret", "net_ret"]], plain.labels[["ret", "net_ret"]], atol=1e-12)
    np.testing.assert_allclose(step.bars.volatility, plain.bars.volatility, atol=1e-12)
    assert step.bars.close.tolist() == [*QUIET, *QUIET * ratio]
    assert step.bars.adjustment.tolist() == [1] * 40 + [ratio] * 40
    assert (engine.status()["A"].breaks, engine.warnings()) == (0, [])


def test_the_rounding_of_a_ratio_is_no_uptick():
    engine = ft.Engine(EVERY_TICK)
    engine.process(ticks([100.2, 100.1]))
    engine.process(ft.Adjustment(START + DAY, "A", 1 / 3))
    assert engine.process(ticks([np.nextafter(100.1 * (1 / 3), 100)], [86_400])).bars.buy_volume.tolist() == [
        0
    ]


@pytest.mark.parametrize("ratio", [1 / 2, 2 / 3, 1 / 7, 1 / 20, 10])
def test_a_split_that_nobody_stated_is_a_break(ratio):
    step, engine = two_days(ratio * 1.01)
    broken = step.labels[step.labels.barrier == "break"]
    assert broken.entry_seq.tolist() == list(range(10, 40))
    assert set(zip(broken.exit_seq, broken.exit_price, broken.label, strict=True)) == {(39, 100.01, 0)}
    assert set(step.labels.barrier) == {"vertical", "break"}
    assert step.bars.volatility.max() < 0.01
    status = engine.status()["A"]
    assert status.evaluation.primary.taken == len(step.labels) - len(broken)
    assert status.last_break.ratio == pytest.approx(ratio)
    assert f"with ratio {ratio:.4g}, or 1 if the move was real" in engine.warnings()[0]


@pytest.mark.parametrize(
    ("ratio", "rows"),
    [(0.5, [ft.Adjustment(START + DAY, "A", 1)]), (0.58, [])],
    ids=["stated", "no split's ratio"],
)
def test_a_real_crash_overnight_is_a_loss(ratio, rows):
    labels = two_days(ratio, *rows)[0].labels
    assert labels.ret[labels.barrier == "stop_loss"].tolist() == pytest.approx([ratio - 1] * 30, abs=1e-3)


def test_a_halving_with_no_pause_is_a_loss():
    assert "stop_loss" in set(run(ticks([*QUIET, *QUIET / 2]), **WIDE)[0].labels.barrier)


def test_a_change_of_contract_is_a_break_and_the_new_ones_quotes_fill_nothing_before_it():
    config = merged(EVERY_TICK, **WIDE, fills={"kind": "quotes"})
    engine = ft.Engine(config)
    engine.process(ticks(QUIET, bid=QUIET - 0.01, ask=QUIET + 0.01))
    engine.process(row_of("break", START + 40 * SECOND))
    engine.process(ft.Quote(START + 40 * SECOND, "A", 111.99, 112.01))
    step = engine.process(ticks(QUIET + 12, 41 + np.arange(40)))
    assert (step.labels.barrier == "break").sum() == 30
    assert step.labels.net_ret.abs().max() < 0.001
    assert step.bars.volatility.max() < 0.001


def test_no_bet_enters_before_a_break_that_is_already_known():
    frame = ticks([*QUIET, *QUIET / 2], np.arange(80) * 86_400)
    step, _ = run(frame, bars={"kind": "time", "threshold": "1d"}, barriers={"path": "closes"})
    assert 39 not in set(step.signals.entry_seq)
    assert (step.labels.adjustment == step.labels.exit_adjustment).all()


@pytest.mark.parametrize(("opens_at", "closes_at", "breaks"), [(50, 54, 1), (200, 100, 0), (100, 50, 0)])
def test_a_candles_break_is_judged_by_its_open_and_confirmed_by_its_close(opens_at, closes_at, breaks):
    closes, opens = [*QUIET, *[closes_at] * 5], [*QUIET, opens_at, *[closes_at] * 4]
    engine = ft.Engine(EVERY_TICK)
    columns = {"ts": START + np.arange(45) * DAY, "price": np.array(closes, float), "size": np.ones(45)}
    engine.process(TickBatch(["A"], None, columns | {"candle_open": np.array(opens, float)}))
    assert engine.status()["A"].breaks == breaks


def test_adjustments_that_cannot_be_applied_are_rejected():
    engine = ft.Engine(EVERY_TICK)
    engine.process(ticks(QUIET))
    rows = [ft.Adjustment(START + DAY, "A", ratio) for ratio in (0, -1, np.nan, np.inf)]
    rows += [
        ft.Adjustment(START, "A", 0.5),
        *(ft.Adjustment(START + n * DAY, "A", 0.9) for n in range(1, 18)),
    ]
    reasons = [reason for row in rows for reason in engine.process(row).rejects.reason]
    assert reasons == ["bad_ratio"] * 4 + ["late_adjustment", "too_many_adjustments"]


def test_a_second_adjustment_for_one_time_replaces_the_first():
    step, _ = two_days(0.5, *(ft.Adjustment(START + DAY, "A", ratio) for ratio in (0.25, 0.5)))
    assert set(step.bars.adjustment) == {1, 0.5}


@pytest.mark.parametrize("stale", [1, 3])
def test_stale_first_prints_do_not_hide_a_split(stale):
    prices = np.concatenate([QUIET, QUIET[:stale], QUIET / 2])
    step, engine = run(ticks(prices, np.append(np.arange(40), 86_400 + np.arange(40 + stale))), **WIDE)
    assert engine.status()["A"].breaks == 1
    assert step.labels.ret.abs().max() < 0.001


@pytest.mark.parametrize(("row", "days_ahead"), [(50, 5), (50, 15), (52, 1), (52, 15)])
def test_a_wrong_stamp_that_passes_a_split_does_not_lose_it(row, days_ahead):
    days = np.arange(100) + days_ahead * (np.arange(100) == row)
    tape = ticks(np.tile([100, 101], 50) / np.where(np.arange(100) < 53, 1, 2), days * 86_400)
    engine = ft.Engine(merged(EVERY_TICK, **WIDE))
    steps = [engine.process(one) for one in (tape[:53], ft.Adjustment(START + 53 * DAY, "A", 0.5), tape[53:])]
    assert steps[0].join(steps).labels.ret.abs().max() < 0.011
    assert (engine.status()["A"].breaks, engine.status()["A"].rejected_other) == (0, {})


def test_a_wrong_stamp_among_the_first_ticks_does_not_use_up_an_adjustment():
    today = ticks(QUIET, np.arange(40) + 6 * 86_400 * (np.arange(40) == 5))
    engine = ft.Engine(merged(EVERY_TICK, **WIDE))
    rows = (ft.Adjustment(START + DAY, "A", 0.8), today, ticks(QUIET * 0.8, 86_400 + np.arange(40)))
    steps = [engine.process(one) for one in rows]
    step = steps[0].join(steps)
    assert step.rejects[["seq", "reason"]].values.tolist() == [[5, "future"]]
    assert step.labels.ret.abs().max() < 0.001


def test_an_adjustment_that_the_prices_do_not_show_is_named_as_the_cause():
    _, engine = two_days(1, ft.Adjustment(START + DAY, "A", 0.5))
    assert "do not show a stated adjustment" in engine.warnings()[0]
