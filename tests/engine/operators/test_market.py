import numpy as np
import pandas as pd

from support.tapes import rough_tape, run, ticks

GROUP = {"all": {"symbols": ["C", "A", "B"], "interval": "30s"}}
COLUMNS = [f"f_market_{name}" for name in ("return", "dispersion", "rises", "volatile", "coverage")]


def test_market_features_equal_a_batch_computation_over_the_intervals_that_ended_before_entry():
    tape = rough_tape(3, 9000, "ABC", faults=False)
    # No tick waits after a gap, and so misses its interval.
    signals = run(tape, groups=GROUP, bars={"threshold": 7}, ticks={"max_lateness": "20min"})[0].signals

    ended = tape.ts.dt.floor("30s") + pd.Timedelta("30s")
    last = tape.groupby([ended, "symbol"]).price.last().unstack()
    returns = np.log(last.ffill()).diff().dropna()
    mean = returns.mean(axis=1)
    expected = pd.DataFrame(
        {
            "f_market_return": mean,
            "f_market_dispersion": returns.std(axis=1, ddof=0),
            "f_market_rises": (mean > 0).rolling(5, min_periods=1).sum(),
            "f_market_volatile": 1.0 * (mean.abs().ewm(span=10).mean() > mean.abs().ewm(span=1000).mean()),
            "f_market_coverage": last.notna().mean(axis=1)[returns.index],
        }
    )
    at_entry = expected.reindex(signals.entry_ts, method="ffill").fillna(0)
    np.testing.assert_allclose(signals[COLUMNS], at_entry, atol=1e-10)
    assert signals.f_market_volatile.nunique() == 2


def test_a_late_entry_does_not_read_an_interval_that_another_member_has_already_ended():
    a = ticks([100, 100, 101, 105, 105], [0, 1, 31, 61, 91])
    b = ticks([100, 100, 100, 100, 100], [0, 1, 31, 61, 89], symbol="B")
    group = {"both": {"symbols": ["A", "B"], "interval": "30s"}}
    signals = run(pd.concat([a, b]).sort_index(kind="stable"), groups=group)[0].signals.set_index("id")
    assert np.isclose(signals.f_market_return["A:4"], np.log(105 / 101) / 2)
    assert np.isclose(signals.f_market_return["B:4"], np.log(101 / 100) / 2)


def test_a_thin_members_entry_long_before_its_bar_is_known_closed_reads_the_market_as_it_was():
    busy = ticks(100 + np.arange(600) / 100)
    thin = ticks([100] * 20, np.arange(20) * 30 + 0.5, symbol="B")
    step, _ = run(
        pd.concat([busy, thin]).sort_values("ts"),
        groups={"both": {"symbols": ["A", "B"], "interval": "1s"}},
        bars={"kind": "time", "threshold": "1min"},
        barriers={"path": "closes"},
    )
    signals = step.signals[step.signals.symbol == "B"][1:]
    expected = np.log(busy.price).diff()[signals.entry_seq * 30 - 1] / 2
    np.testing.assert_allclose(signals.f_market_return, expected)


def test_part_of_a_group_gives_no_market_features_and_a_warning():
    step, engine = run(rough_tape(0, faults=False), groups=GROUP)
    assert (step.signals[COLUMNS] == 0).all(axis=None)
    assert ["no tick of C" in warning for warning in engine.warnings()] == [True]
    assert engine.symbols == ["A", "B"]


def test_a_group_that_is_not_merged_by_time_is_rejected_and_never_reads_the_future():
    tape = rough_tape(0, symbols="ABC", faults=False).sort_values("symbol", kind="stable")
    step, _ = run(tape, groups=GROUP)
    assert set(step.rejects.reason) == {"behind_group"}
    assert len(step.rejects) > len(tape) / 2


def test_a_wild_first_stamp_does_not_move_the_groups_clock():
    tape = rough_tape(0, symbols="ABC", faults=False)
    tape.loc[0, "ts"] += pd.Timedelta(days=400)
    step, _ = run(tape, groups=GROUP, bars={"threshold": 7})
    assert step.rejects.reason.tolist() == ["future"]


def test_a_weekly_interval_runs_from_monday_to_sunday():
    days = pd.date_range("2024-01-03 12:00", periods=40, tz="UTC")
    prices = pd.Series(100.0 + np.arange(40), days)
    tape = pd.concat(ticks(prices.to_numpy(), symbol=name).assign(ts=days) for name in "AB")
    group = {"both": {"symbols": ["A", "B"], "interval": "1w"}}
    signals = run(tape.sort_values("ts", kind="stable"), groups=group)[0].signals
    weekly = np.log(prices[days.day_name() == "Sunday"]).diff().shift(freq="12h")
    expected = weekly.reindex(signals.entry_ts, method="ffill").fillna(0)
    np.testing.assert_allclose(signals.f_market_return, expected)
    assert expected.nunique() > 4
