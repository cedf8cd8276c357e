"""A state takes other `meta` and `fills` settings."""

import numpy as np
import pandas as pd
import pytest
from river import naive_bayes

import firsttouch as ft
from firsttouch.engine.step import Step
from firsttouch.replay_data import planted
from support.tapes import brisk_config, merged, rough_tape, with_quotes

BASE = brisk_config("dollar", "ticks", "40s", meta={"gate": False}, events={"kind": "every_bar"})
TAPE = with_quotes(rough_tape(2), 2)
BEFORE, AFTER = TAPE[:4000], TAPE[4000:]
OF_BARRIERS = ["entry_seq", "side", "target", "exit_seq", "barrier", "ret", "uniqueness"]


def changed(before, after, ticks=(BEFORE, AFTER)):
    """Both steps as one, the ids that were open at the change, and the engine."""
    engine = ft.Engine(before)
    first = engine.process(ticks[0])
    engine = ft.Engine.restore(engine.snapshot(), after)
    was_open = engine.open_signals()["id"].to_pylist()
    engine = ft.Engine.restore(engine.snapshot())
    return Step.join([first, engine.process(ticks[1])]), was_open, engine


@pytest.mark.parametrize("groups", [{}, planted.POOL_CONFIG], ids=["alone", "pooled"])
@pytest.mark.parametrize(
    ("old", "new"), [("logistic", "adaptive"), ("logistic", "none"), ("none", "logistic")]
)
def test_bars_and_running_bets_carry_on_and_each_signal_names_its_model(old, new, groups):
    before = merged(BASE, meta={"model": old}) | groups
    step, was_open, engine = changed(before, merged(before, meta={"model": new}))
    unchanged = ft.Engine(before).process(TAPE)
    pd.testing.assert_frame_equal(step.bars, unchanged.bars)
    pd.testing.assert_frame_equal(step.labels[OF_BARRIERS], unchanged.labels[OF_BARRIERS])
    labels, earlier = step.labels.set_index("id"), unchanged.labels.set_index("id")
    assert was_open
    pd.testing.assert_frame_equal(labels.loc[was_open], earlier.loc[was_open], check_dtype=False)
    count = ft.Engine(before).process(BEFORE).count("signals")
    assert step.signals.model.fillna("none").tolist() == [old] * count + [new] * (len(step.signals) - count)
    for symbol, status in engine.status().items():
        own = labels[labels.symbol == symbol]
        assert status.evaluation.model.labels == own.model.count()
        made = status.evaluation.report()["meta"]["cumulative_return"]
        assert made == pytest.approx((own.bet_size * own.net_ret).sum())


@pytest.mark.parametrize(
    ("old", "new"), [("auto", "print"), ("print", "auto"), ("auto", "trades"), ("trades", "quotes")]
)
def test_orders_placed_after_a_change_get_the_new_fills_and_costs(old, new):
    before = merged(BASE, fills={"kind": old})
    after = merged(BASE, fills={"kind": new, "latency": "2ms"}, meta={"cost_bps": 3})
    step, was_open, engine = changed(before, after)
    assert set(was_open) <= set(step.labels.id)
    count = ft.Engine(before).process(BEFORE).count("signals")
    later = step.signals[count:][["id"]]
    ours, theirs = (later.merge(one.labels) for one in (step, ft.Engine(after).process(TAPE)))
    columns = ["id", "entry_fill", "exit_fill", "fill_kind", "net_ret"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns])
    own = step.labels[step.labels.symbol == "A"]
    costs = own.side * (own.exit_fill / own.entry_fill - 1) - own.net_ret
    assert engine.status()["A"].evaluation.report()["fills"]["mean_cost"] == pytest.approx(costs.mean())


@pytest.fixture(scope="module")
def trusted():
    engine, ticks = ft.Engine({"meta": {"cost_bps": 0.1}}), planted.spells(0, 6000)
    engine.process(ticks[:500_000])
    assert engine.status()["SPELLS"].gate.trusted
    return engine.snapshot(), ticks[500_000:]


@pytest.mark.parametrize(
    ("config", "keeps_gate", "keeps_learner"),
    [
        ({}, True, True),
        ({"meta": {"gate": False}}, True, True),
        ({"meta": {"cost_bps": 0.2}}, False, True),
        ({"fills": {"latency": "1s"}}, False, True),
        ({"meta": {"model": "adaptive"}}, False, False),
    ],
    ids=str,
)
def test_evidence_counts_only_for_the_model_and_the_costs_that_gave_it(
    trusted, config, keeps_gate, keeps_learner
):
    snapshot, ticks = trusted
    engine = ft.Engine.restore(snapshot, config)
    assert len(engine.changes) == len(config)
    assert engine.status()["SPELLS"].gate.trusted == keeps_gate
    ours, theirs = (one.process(ticks).signals.score[0] for one in (engine, ft.Engine.restore(snapshot)))
    assert np.isclose(ours, theirs, atol=0.02) == keeps_learner


def test_a_config_that_leaves_the_model_out_keeps_it():
    engine = ft.Engine({"meta": {"model": "adaptive", "cost_bps": 2}})
    restored = ft.Engine.restore(engine.snapshot(), {"bars": {"kind": "dollar"}})
    assert (restored.config.meta, restored.changes) == (engine.config.meta, [])


def test_a_model_that_was_imported_is_neither_dropped_nor_imported_unasked():
    snapshot = ft.Engine({"meta": {"model": "river.naive_bayes:GaussianNB", "allow_pickle": True}}).snapshot()
    with pytest.raises(ft.SnapshotError, match="name that model again, or name another"):
        ft.Engine.restore(snapshot, {})
    assert ft.Engine.restore(snapshot, {"meta": {"model": "logistic"}}).config.meta.model == "logistic"


def test_a_model_from_python_can_take_over_and_be_left():
    engine = ft.Engine(BASE)
    engine.process(BEFORE)
    engine = ft.Engine.restore(engine.snapshot(), model=naive_bayes.GaussianNB(), allow_pickle=True)
    assert set(engine.process(AFTER).signals.model) == {"python"}
    assert ft.Engine.restore(engine.snapshot(), merged(BASE, meta={"model": "logistic"})).changes


def test_other_settings_are_still_refused():
    with pytest.raises(ft.SnapshotError, match=r"barriers\.horizon was"):
        changed(BASE, merged(BASE, meta={"cost_bps": 1}, barriers={"horizon": "1h"}))
