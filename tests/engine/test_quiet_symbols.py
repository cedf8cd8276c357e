"""Clock rows and a group's ticks let time pass for a symbol that has no tick."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.tapes import EVERY_TICK, SECOND, START, merged, run, ticks

ONE_BET = merged(EVERY_TICK, bars={"threshold": 40}, barriers={"horizon": "15min"})
GROUP = {"groups": {"both": {"symbols": ["A", "B"]}}}
QUIET = [100, 100.01] * 20


def at(seconds):
    return pd.Timestamp(START + int(seconds * SECOND), tz="UTC")


def after_rows(config, *rows):
    engine = ft.Engine(config)
    steps = [engine.process(row) for row in rows]
    return steps[0].join(steps), engine


def clock_rows(start, stop, every=10):
    return [ft.Clock(at(seconds)) for seconds in range(start, stop, every)]


@pytest.mark.parametrize("symbol", ["", "A"])
def test_clock_rows_let_a_deadline_pass_once_no_late_tick_can_come(symbol):
    rows = [ft.Clock(at(seconds), symbol) for seconds in range(44, 955, 10)]
    assert after_rows(ONE_BET, ticks(QUIET), *rows[:-1])[0].labels.empty
    step, _ = after_rows(ONE_BET, ticks(QUIET), *rows)
    [label] = step.labels.itertuples()
    assert (label.barrier, label.exit_seq, label.exit_order_ts, label.resolved_ts) == (
        "vertical",
        39,
        at(939),
        at(954),
    )
    assert step.positions[["ts", "position"]].values.tolist() == [[at(39), 1], [at(939), 0]]


def test_a_clock_row_for_another_symbol_moves_nothing():
    rows = [ft.Clock(at(seconds), "B") for seconds in range(40, 2000, 10)]
    step, engine = after_rows(ONE_BET, ticks(QUIET), *rows)
    assert step.labels.empty and engine.symbols == ["A"]


def test_a_groups_ticks_let_a_quiet_members_deadline_pass():
    both = pd.concat([ticks(QUIET), ticks(QUIET * 50, symbol="B")]).sort_values("ts", kind="stable")
    [label] = run(both, ONE_BET, **GROUP)[0].labels.query("symbol == 'A'").itertuples()
    assert (label.barrier, label.exit_order_ts, label.resolved_ts) == ("vertical", at(939), at(945))
    assert run(both, ONE_BET)[0].labels.query("symbol == 'A'").empty


def test_a_member_that_lags_its_group_does_not_go_back_before_time_that_has_passed():
    config = merged(ONE_BET, groups={"both": {"symbols": ["A", "B"], "interval": "1h"}})
    rows = ticks(QUIET), ticks(QUIET * 25, symbol="B"), ticks(QUIET, 800 + np.arange(40))
    positions = after_rows(config, *rows)[0].positions.query("symbol == 'A'")
    assert positions.position.tolist() == [1, 0, 1]
    assert positions.ts.is_monotonic_increasing


def test_a_clock_row_closes_a_time_bar_whose_signal_enters_at_its_last_tick():
    config = merged(ONE_BET, bars={"kind": "time", "threshold": "1min"})
    step, _ = after_rows(config, ticks([100, 100.5], [0, 70]), *clock_rows(80, 140))
    assert step.signals[["id", "signal_ts"]].values.tolist() == [["A:1", at(70)], ["A:1.1", at(130)]]


@pytest.mark.parametrize("wrong", [3600, 10**9])
def test_a_clock_row_that_is_far_ahead_is_rejected_and_ends_no_bet(wrong):
    for following in (ft.Clock(at(45)), ticks([100], [45])):
        step, _ = after_rows(
            ONE_BET, ticks(QUIET), ft.Clock(at(wrong)), following, ticks(QUIET, 46 + np.arange(40))
        )
        assert step.rejects[["reason", "ts"]].values.tolist() == [["future", at(wrong)]]
        assert step.labels.empty


def test_a_wrong_clock_row_that_was_believed_costs_eight_ticks():
    step, _ = after_rows(ONE_BET, ticks(QUIET[:4]), ft.Clock(at(3600)), ticks(QUIET, 4 + np.arange(40)))
    assert step.rejects.seq.tolist() == list(range(4, 12))
    assert step.rejects.detail.str.contains("a clock row was stamped 2024-01-02T01:00").all()


def test_time_does_not_pass_a_held_tick():
    config = merged(ONE_BET, ticks={"spike_filter": True})
    rows = ticks([*QUIET, 103]), *clock_rows(50, 2000), ticks([103] * 3, [2000, 2001, 2002])
    assert after_rows(config, *rows)[0].labels[["barrier", "exit_seq"]].values.tolist() == [
        ["profit_take", 40]
    ]


def test_a_clock_row_reaches_every_symbol_also_when_it_lets_a_members_held_tick_through():
    def tape(symbol):
        return ticks(QUIET, symbol=symbol)

    rows = pd.concat(map(tape, "ABC")).sort_values("ts", kind="stable"), ticks([100], [1000])
    step, engine = after_rows(merged(ONE_BET, **GROUP), *rows, ft.Clock(at(1010)), ft.Clock(at(1011)))
    assert (sorted(step.labels.symbol), engine.pending) == (["A", "B", "C"], 0)
