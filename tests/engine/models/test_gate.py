"""The gate opens on profit after fills and costs, and rarely by luck."""

import math

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.models.gate import MOST_EVIDENCE, UNTRIED
from firsttouch.replay_data import planted
from support.meta_models import Gate, Holdings

LONG = {"primary": {"kind": "long"}}
PRIMARIES = [{}, LONG, {"primary": {"kind": "crossover"}}, LONG | {"bars": {"ticks_per_bar": 50}}]


def labelled(ticks, config=None):
    return ft.Engine(config).process(ticks).labels.sort_values("entry_seq", ignore_index=True)


def profit(labels):
    return (labels.bet_size * labels.net_ret).sum()


def hold(moves, bars, cost=0.0):
    """Buys at every bar and holds for `bars`. Returns the gate, and whether it ever opened."""
    gate, held, opened, prices = Gate(), Holdings(), False, (100 * np.cumprod(1 + moves)).tolist()
    for bar, price in enumerate(prices):
        if bar >= bars:
            gate.settle(held, bar - bars, price / prices[bar - bars] - 1 - cost)
        gate.close_bar(held, price)
        opened |= gate.trusted
        gate.propose(held, bar, 1, 1.0, usual_move=1e-3 * bars**0.5, exit_cost=cost)
        held.fill_entry(bar, price)
    return gate, opened


@pytest.mark.parametrize(("bars", "freedom"), [(1, 30), (1, 2), (50, 30)], ids=["plain", "gaps", "overlap"])
@pytest.mark.slow
def test_luck_opens_it_about_one_time_in_twenty_at_most(bars, freedom):
    random = np.random.default_rng(0)
    assert sum(hold(1e-3 * random.standard_t(freedom, 1000), bars)[1] for _ in range(100)) <= 6


def test_a_gate_that_has_seen_no_bet_is_shut_with_evidence_of_one():
    assert Gate().status() == Gate(is_pooled=True).status() == UNTRIED


def test_a_gain_that_the_exits_will_take_away_is_no_evidence():
    moves = 1e-3 * (0.3 + np.random.default_rng(0).standard_normal(1000))
    assert hold(moves, 500)[1]
    assert not hold(moves, 500, cost=0.2)[1]


def test_bounce_in_the_marks_and_one_lucky_gap_are_no_evidence():
    bounce = np.tile([1e-3, 1 / 1.001 - 1], 200)
    assert hold(bounce, 7)[0].status().evidence < 1
    assert hold(np.array([0, 0, 5.0, 0]), 2)[0].status().evidence < 2


def test_a_bets_marked_moves_add_up_to_its_net_return():
    gate, held = Gate(), Holdings()
    gate.propose(held, 0, -1, 0.3, usual_move=1e4, exit_cost=0.002)
    before = list(gate.wealths)
    gate.close_bar(held, 101.0)
    assert gate.wealths == before
    held.fill_entry(0, 100.0)
    for mark in (103.0, 95.0):
        gate.close_bar(held, mark)
    gate.settle(held, 0, 0.013)
    gate.close_bar(held, 500.0)
    assert gate.wealths[-1] / before[-1] - 1 == pytest.approx(0.6 * 0.013 / 1e4, rel=1e-3)
    assert gate.status().bets == 1


def test_evidence_is_capped_so_that_losses_soon_shut_it():
    gains = np.full(2000, 1e-3)
    assert hold(gains, 1)[0].status().evidence == pytest.approx(MOST_EVIDENCE, abs=0.5)
    gate, opened = hold(np.concatenate([gains, -gains[:6]]), 1)
    assert opened and not gate.trusted


def test_an_edge_is_still_found_after_long_losses():
    gate, _ = hold(np.concatenate([np.full(5000, -1e-3), np.full(60, 1e-3)]), 1)
    assert gate.trusted and math.isfinite(gate.status().evidence)


@pytest.mark.parametrize("config", PRIMARIES)
def test_on_a_walk_with_bounce_the_bets_lose_and_get_no_size(config):
    labels = labelled(planted.with_spread(planted.random_walk(100, 6000), 100, 5), config)
    assert labels.net_ret.mean() < -3e-4
    assert (labels.bet_size > 0).mean() < 0.02


@pytest.mark.parametrize("config", PRIMARIES)
def test_on_bac_the_bets_lose_and_get_no_size(real_data, config):
    ticks = pd.read_parquet(real_data / "us_equities.parquet", filters=[("symbol", "==", "BAC")])
    labels = labelled(ticks, config)
    assert labels.net_ret.mean() < -3e-4
    assert (labels.bet_size > 0).mean() < 0.02


@pytest.mark.slow
def test_on_noise_hardly_any_signal_gets_a_size():
    short_bars = {"bars": {"ticks_per_bar": 5}}
    runs = [labelled(planted.random_walk(seed, 1000), short_bars) for seed in range(100, 120)]
    assert sum(labels.bet_size.any() for labels in runs) <= 2
    assert (pd.concat(runs).bet_size > 0).mean() < 0.01


def test_on_planted_spells_it_opens_soon_and_the_sized_bets_profit():
    runs = [labelled(planted.spells(seed, 6000)) for seed in range(100, 106)]
    assert all(profit(labels) > 0 > labels.net_ret.sum() for labels in runs)
    assert np.mean([labels.trusted.argmax() for labels in runs]) < 200


@pytest.mark.parametrize("quotes", [False, True])
def test_the_sized_bets_profit_under_a_spread(quotes):
    labels = labelled(planted.with_spread(planted.spells(100, 12_000), 100, 1, quotes=quotes))
    assert set(labels.fill_kind) == {"quotes" if quotes else "trades"}
    assert (labels.bet_size > 0).sum() > 100 and profit(labels) > 0


def test_it_opens_on_a_drift_that_no_feature_predicts():
    labels = labelled(planted.drifting_walk(100, 15_000), LONG)
    assert labels.trusted.iloc[-1] and profit(labels) > 0
    assert (labels.probability - labels.base_rate).abs().mean() < 0.02


def test_it_shuts_after_an_edge_has_ended():
    edge = planted.spells(100, 5000)
    labels = labelled(planted.followed_by(edge, planted.random_walk(100, 10_000)))
    trusted = labels.trusted[labels.entry_seq >= len(edge)]
    assert labels.trusted[labels.entry_seq < len(edge)].any()
    assert trusted.cummin().sum() < 500 < len(trusted)


def test_without_the_gate_every_proposal_is_placed_and_trusted_still_tells_the_evidence():
    ticks, engine = planted.spells(100, 5000), ft.Engine({"meta": {"gate": False}})
    gated, ungated = labelled(ticks), engine.process(ticks).labels.sort_values("entry_seq", ignore_index=True)
    assert gated.bet_size.equals(ungated.bet_size.where(gated.trusted, 0.0))
    assert gated[["probability", "trusted"]].equals(ungated[["probability", "trusted"]])
    assert ungated.bet_size[~ungated.trusted].any() and not ungated.bet_size[:20].any()
    assert engine.status()["SPELLS"].gate.bets == (ungated.bet_size > 0).sum()


def test_snapshots_between_a_signal_its_fills_and_its_label_change_nothing():
    ticks = planted.with_spread(planted.spells(100, 400), 100, 0.05)
    config = {"bars": {"ticks_per_bar": 5}, "fills": {"latency": "1s"}, "meta": {"gate": False}}
    whole, engine, sizes = ft.Engine(config), ft.Engine(config), []
    expected = whole.process(ticks).signals.bet_size
    for start in range(0, len(ticks), 499):
        sizes += engine.process(ticks[start : start + 499]).signals.bet_size.tolist()
        engine = ft.Engine.restore(engine.snapshot())
    assert sizes == expected.tolist() and (expected > 0).sum() > 20
    assert engine.snapshot() == whole.snapshot()
