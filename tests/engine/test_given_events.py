"""The user's own events and columns."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.operators.waiting_events import MOST_WAITING
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import Place, TickBatch
from support.tapes import EVERY_TICK, SECOND, SESSION, START, merged

GIVEN = merged(EVERY_TICK, events={"kind": "given"})
WARM_UP = [100 + number % 2 / 100 for number in range(40)]


def at(seconds):
    return START + int(seconds * SECOND)


def tick(seconds, price=100.0, **columns):
    return ft.Tick(at(seconds), "A", price, 1.0, columns=columns)


def event(seconds, **given):
    return ft.GivenEvent(at(seconds), "A", **given)


def warm_up():
    """Ticks up to second 39, after which the screen knows the usual move and gap."""
    return [tick(second, price) for second, price in enumerate(WARM_UP)]


def run(*rows, **sections):
    engine = ft.Engine(merged(GIVEN, **sections))
    return Step.join(map(engine.process, rows)), engine


def seconds_of(times):
    return ((times.astype("int64") - START) / SECOND).tolist()


def test_events_between_the_same_ticks_are_signals_at_once_with_ids_of_their_own():
    step, _ = run(tick(0), tick(1, 100.5), event(1.2, id="x"), event(1.7, side=-1, id=7))
    signals = step.signals
    assert (signals.id.tolist(), signals.event_id.tolist()) == (["A:1", "A:1.1"], ["x", "7"])
    assert (signals.entry_price.tolist(), signals.side.tolist()) == ([100.5, 100.5], [1, -1])
    assert seconds_of(signals.event_ts) == seconds_of(signals.signal_ts) == [1.2, 1.7]


def test_a_horizon_counts_from_the_event_and_an_end_replaces_it():
    rows = tick(0), event(0.9), event(0.9, end=at(1.5)), event(0.9, target=0.001)
    step, _ = run(*rows, tick(1), tick(2.5, 100.2), tick(3), barriers={"horizon": "2s"})
    ends = step.labels.set_index("id").sort_index()
    assert ends.exit_seq.tolist() == [2, 1, 2]
    assert ends.barrier.tolist() == ["vertical", "vertical", "profit_take"]


def test_a_gap_through_a_barrier_ends_at_the_traded_price():
    step, _ = run(tick(0), event(0), tick(1, 90))
    assert step.labels[["barrier", "exit_price"]].values.tolist() == [["stop_loss", 90]]


@pytest.mark.parametrize(
    ("rows", "sections", "reason"),
    [
        ([event(0, id="x"), tick(1)], {}, "before_first_price"),
        ([tick(0), event(0, id="x")], {"barriers": {"target": "volatility"}}, "no_target"),
        ([tick(0), event(0, id="x", target=0.001)], {"barriers": {"min_target": 0.002}}, "no_target"),
        ([tick(0), event(0, id="x", side=0)], {}, "no_side"),
        ([tick(0), event(0, id="x")], {"primary": {"kind": "bollinger"}}, "no_side"),
        ([tick(0), event(0, id="x")], {"primary": {"kind": "online"}}, "no_side"),
        ([tick(0), event(0, id="x", target=-0.01)], {}, "bad_target"),
        ([tick(0), event(0, id="x", end=at(0))], {}, "bad_end"),
        ([tick(0), tick(6), event(0, id="x")], {}, "late"),
        ([tick(0), event(0, id="x")], {"events": {"kind": "cusum"}}, "unexpected_event"),
    ],
)
def test_an_event_that_cannot_be_labelled_is_a_reject_that_says_why(rows, sections, reason):
    step, engine = run(*rows, **sections)
    assert step.signals.empty
    assert step.rejects[["reason", "event_id"]].values.tolist() == [[reason, "x"]]
    assert seconds_of(step.rejects.event_ts) == [0]
    assert engine.status()["A"].rejected_events == {reason: 1}


def test_an_event_that_is_a_little_late_is_used_at_the_clocks_time():
    step, _ = run(tick(0), tick(4, 100.5), event(1), tick(6), tick(7), barriers={"horizon": "2s"})
    [label] = step.labels.itertuples()
    assert (label.entry_price, label.exit_seq) == (100.5, 2)
    assert (seconds_of(step.labels.event_ts), seconds_of(step.labels.signal_ts)) == ([1], [4])


def test_an_event_that_comes_long_before_its_time_waits_for_the_last_price_up_to_it():
    later = [tick(second, 100 + second / 1000) for second in (40, 50, 60, 70, 80, 90, 100, 100, 101)]
    step, engine = run(*warm_up(), event(100), *later[:-1])
    assert step.signals.empty and engine.status()["A"].waiting_events == 1
    assert [reject.reason for reject in engine.waiting_events()] == ["after_last_price"]
    signals = ft.Engine.restore(engine.snapshot()).process(later[-1]).signals
    assert (signals.entry_seq.tolist(), seconds_of(signals.signal_ts)) == ([47], [100])


@pytest.mark.parametrize(("later", "entry_price", "known"), [(100, 100.01, 42), (105, 105, 43)])
def test_an_event_behind_a_held_tick_is_known_only_when_that_has_been_judged(later, entry_price, known):
    rows = tick(40, 105), event(40.5), *(tick(second, later) for second in (41, 42, 43))
    signals = run(*warm_up(), *rows, ticks={"spike_filter": True})[0].signals
    assert (signals.entry_price.tolist(), seconds_of(signals.signal_ts)) == ([entry_price], [known])


def test_a_waiting_event_keeps_its_id_and_place_across_a_snapshot():
    columns = {"kind": np.array([6], np.int8), "ts": np.array([at(0)]), "event_id": np.array(["x"], object)}
    engine = ft.Engine(GIVEN)
    engine.process(TickBatch(["A"], None, columns, lambda row: Place("events.csv", 2)))
    rejects = ft.Engine.restore(engine.snapshot()).process(tick(1)).rejects
    assert rejects[["event_id", "file", "line"]].values.tolist() == [["x", "events.csv", 2]]


def test_only_so_many_events_wait():
    times = pd.to_datetime(at(0) + np.arange(MOST_WAITING + 1), utc=True)
    step, engine = run(pd.DataFrame({"ts": times, "symbol": "A", "kind": "event"}))
    assert (step.rejects.reason.tolist(), len(engine.waiting_events())) == (["too_many_events"], MOST_WAITING)


def test_with_flat_at_close_a_nights_event_runs_in_the_next_session():
    close = (pd.Timestamp("2024-01-02 09:05", tz=SESSION["tz"]).value - START) / SECOND
    rows = (
        tick(close - 1),
        event(close + 10),
        event(close + 3600),
        tick(close + 86_300),
        tick(close + 172_700),
    )
    step, _ = run(*rows, session=SESSION | {"flat_at_close": True})
    assert step.rejects.reason.tolist() == ["no_time_left"]
    assert step.labels[["barrier", "exit_seq"]].values.tolist() == [["close", 1]]


def test_an_events_side_is_not_put_to_the_users_primary():
    engine = ft.Engine(GIVEN | {"primary": {}}, primary=lambda event: -1)
    step = Step.join(map(engine.process, [tick(0), event(0, side=1), event(0)]))
    assert step.signals.side.tolist() == [1, -1]


def test_a_column_is_the_events_own_value_or_else_the_last_known_one():
    rows = [tick(0), event(0), tick(1, funding=1.0), tick(2), event(2), event(2, columns={"funding": 5.0})]
    step, _ = run(*rows, event(2), tick(3, funding=2.0), features={"columns": ["funding"]})
    np.testing.assert_array_equal(step.signals.f_funding, [np.nan, 1, 5, 1])


def test_the_ticks_that_confirm_a_held_one_do_not_lend_it_their_columns():
    rows = [tick(second, 105, funding=float(second)) for second in range(40, 44)]
    sections = {"ticks": {"spike_filter": True}, "features": {"columns": ["funding"]}}
    step, _ = run(*warm_up(), *rows, events={"kind": "every_bar"}, **sections)
    assert step.signals.f_funding.tolist()[40:] == [40, 41, 42, 43]


def test_a_column_replaces_the_built_in_feature_of_its_name():
    step, _ = run(tick(0), event(0, columns={"volatility": 7.0}), features={"columns": ["volatility"]})
    assert step.signals.f_volatility.tolist() == [7]


def test_a_column_that_the_config_does_not_name_is_refused():
    with pytest.raises(ft.InputError, match=r"features\.columns does not name 'mood'"):
        run(tick(0, mood=1.0))


def test_a_subclass_of_a_row_type_is_taken():
    class Trade(ft.Tick):
        pass

    assert run(Trade(*tick(0)))[0].count("bars") == 1
