"""One meta-model and one gate for a group."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.step import Step
from firsttouch.replay_data import planted
from support.meta_models import Gate, Holdings
from support.tapes import EVERY_TICK, SECOND, START, brisk_config, merged, rough_tape

POOL = planted.POOL_CONFIG


def buy_all(gate, seed, *, common, drift=0.0, symbols=30, bars=100):
    """Holds each symbol for five bars at a time. Their bars close at random times. Did the gate ever open?"""
    random, count = np.random.default_rng(seed), symbols * bars
    step = 1e-3 / symbols**0.5
    factor = np.cumsum(random.normal(0, step, count))[:, None]
    own = np.cumsum(random.normal(drift * 1e-3 / symbols, step, (count, symbols)), axis=0)
    prices = 100 * (1 + common**0.5 * factor + (1 - common) ** 0.5 * own)
    holdings, entries = [Holdings() for _ in range(symbols)], [[] for _ in range(symbols)]
    for time, symbol in enumerate(random.integers(symbols, size=count).tolist()):
        held, price, bar = holdings[symbol], float(prices[time, symbol]), len(entries[symbol])
        if bar >= 5:
            gate.settle(held, bar - 5, price / entries[symbol][bar - 5] - 1)
        gate.close_bar(held, price)
        if gate.trusted:
            return True
        gate.propose(held, bar, 1, 1.0, usual_move=1e-3 * 5**0.5, exit_cost=0.0)
        held.fill_entry(bar, price)
        entries[symbol].append(price)
    return False


@pytest.mark.parametrize("common", [0, 0.5, 0.95])
@pytest.mark.slow
def test_symbols_that_move_together_open_it_no_more_often_than_one_does(common):
    assert sum(buy_all(Gate(is_pooled=True), seed, common=common) for seed in range(100)) <= 6


@pytest.mark.slow
def test_counting_each_symbols_gain_by_itself_would_open_it_far_more_often():
    class Uncharged(Gate):
        def close_bar(self, holdings, mark):
            holdings.record["surprises_at_mark"] = self.record["pool"]["surprises"]
            super().close_bar(holdings, mark)

    assert sum(buy_all(Uncharged(is_pooled=True), seed, common=0.5) for seed in range(100)) > 20


def test_a_drift_that_independent_symbols_share_opens_it_within_thirty_bars():
    assert all(buy_all(Gate(is_pooled=True), seed, common=0, drift=0.3, bars=30) for seed in range(5))


@pytest.mark.slow
def test_thin_symbols_with_one_edge_are_trusted_only_when_pooled():
    ticks = planted.thin_symbols(0)
    labels = ft.Engine(POOL).process(ticks).labels
    assert labels.trusted.mean() > 0.6 and (labels.bet_size * labels.net_ret).sum() > 0
    assert ft.Engine().process(ticks).labels.trusted.mean() < 0.01


@pytest.mark.slow
def test_a_common_factor_is_no_edge():
    labels = ft.Engine(POOL | {"primary": {"kind": "long"}}).process(planted.common_factor(0, 50)).labels
    assert len(labels) > 2000 and not labels.bet_size.any()


def test_members_share_the_gate_and_keep_their_own_totals():
    engine = ft.Engine(brisk_config("dollar", "ticks", "6 bars") | POOL)
    labels = engine.process(rough_tape(0, symbols="ABC")).labels
    statuses = engine.status()
    assert len({status.gate for status in statuses.values()}) == 1 and statuses["A"].gate.bets > 0
    counted = {symbol: status.evaluation.model.labels for symbol, status in statuses.items()}
    assert counted == labels.groupby("symbol").size().to_dict()


def test_a_group_of_all_has_the_market_features_of_the_symbols_seen_so_far():
    tape, base = rough_tape(0, symbols="CAB", faults=False), brisk_config("dollar", "ticks", "6 bars")
    tape = tape[(tape.symbol != "A") | (tape.index >= 2000)]
    named, of_all = (
        ft.Engine(base | {"groups": {"g": {"symbols": symbols}}})
        .process(ticks)
        .signals.filter(like="f_market")
        for symbols, ticks in ((["B", "C"], tape.loc[:1999]), ("*", tape))
    )
    pd.testing.assert_frame_equal(of_all[: len(named)], named)
    assert of_all.f_market_return[len(named) :].all()


def test_a_signal_is_known_no_earlier_than_the_labels_that_its_model_has_learned_from():
    def tick(symbol, seconds, price):
        return ft.Tick(START + seconds * SECOND, symbol, price, 1.0)

    engine = ft.Engine(merged(EVERY_TICK, meta={"model": "logistic"}) | POOL)
    lagging = [tick("A", 0, 100), tick("B", 0, 100), tick("A", 30, 102), tick("B", 10, 100)]
    step = Step.join(map(engine.process, lagging))
    assert step.signals.signal_ts.iloc[-1] == step.labels.resolved_ts.iloc[0]


class CountingModel:
    """Its score is the number of labels that it has learned, in millionths."""

    learned = 0

    def learn_one(self, x, y, w=1.0):
        self.learned += 1

    def predict_proba_one(self, x):
        return {True: self.learned / 1e6, False: 1 - self.learned / 1e6}


def candles_of(ticks, lengths):
    return pd.concat(
        own.set_index("ts")
        .price.resample(lengths[symbol])
        .ohlc()
        .assign(symbol=symbol, volume=1.0)
        .reset_index()
        for symbol, own in ticks.groupby("symbol", observed=True)
    ).sort_values("ts", kind="stable")


@pytest.mark.parametrize("kind", ["ticks", "events", "candles of several lengths"])
def test_its_model_has_learned_no_label_that_was_unknown_at_the_signal(kind):
    ticks, random = planted.thin_symbols(0, 3, 200), np.random.default_rng(0)
    config, options = POOL | {"barriers": {"horizon": "2min"}}, {}
    if kind == "events":
        options["events"] = ticks[["ts", "symbol"]][5000::300].assign(side=1, target=3e-4)
    if kind.startswith("candles"):
        ticks = candles_of(ticks, {"S000": "2s", "S001": "5s", "S002": "2min"})
        options["from_bars"] = True
    else:
        ticks = ticks[(ticks.symbol != "S000") | (random.random(len(ticks)) < 0.01)]
        config |= {"bars": {"ticks_per_bar": 10}}
    result = ft.replay(ticks, config, model=CountingModel, **options)
    learned = (result.signals.score * 1e6).round()
    known = result.labels.resolved_ts.sort_values().searchsorted(result.signals.signal_ts, "right")
    assert learned.max() > 100 and (learned <= known).all()
    assert result.rejects.empty


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (POOL | {"symbols": {"B": {"meta": {"model": "forest"}}}}, "same meta.model, and that of B differs"),
        (POOL | {"symbols": {"B": {"features": {"use": ["side"]}}}}, "same features.use"),
        ({"groups": {"all": {"symbols": "*"}, "two": {"symbols": ["A", "B"]}}}, "no other group"),
        ({"groups": {"all": {"symbols": ["*", "A"]}}}, "alone for all"),
    ],
)
def test_a_pool_that_cannot_share_a_model_is_refused(config, message):
    with pytest.raises(ft.ConfigError, match=message):
        ft.Config(**config)


def test_a_member_pays_its_own_costs():
    config = brisk_config("dollar", "ticks", "6 bars", meta={"gate": False}) | POOL
    signals = (
        ft.Engine(config | {"symbols": {"B": {"meta": {"cost_bps": 100}}}}).process(rough_tape(0)).signals
    )
    assert signals.groupby("symbol").bet_size.any().to_dict() == {"A": True, "B": False}
