"""The meta-model helps where there is something to find, and stays out of the way where there is not."""

import numpy as np
import pytest
from sklearn import metrics

import firsttouch as ft
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.replay_data import planted


def labelled(ticks, config=None):
    engine = ft.Engine(config)
    return engine.process(ticks).labels.sort_values("entry_seq"), engine


def second_half(labels):
    return labels[len(labels) // 2 :]


def auc(labels, column):
    return metrics.roc_auc_score(labels.meta_label, labels[column])


@pytest.mark.slow
def test_on_noise_the_score_knows_nothing_and_the_probability_stays_near_the_base_rate():
    runs = [labelled(planted.random_walk(seed, 15_000))[0] for seed in range(100, 110)]
    assert np.mean([auc(labels, "score") for labels in runs]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([(labels.probability - labels.base_rate).abs().mean() for labels in runs]) < 0.015
    assert np.mean([(labels.probability - labels.base_rate)[:50].abs().mean() for labels in runs]) < 0.03
    assert runs[0].base_rate.iloc[-1] == pytest.approx(runs[0].meta_label.mean(), abs=0.02)


def test_without_a_model_every_size_is_1():
    labels = labelled(planted.random_walk(100, 500), {"meta": {"model": "none"}})[0]
    assert set(labels.bet_size) == {1}


@pytest.mark.parametrize("model", ["logistic", "forest", "adaptive"])
@pytest.mark.slow
def test_on_planted_spells_it_filters_and_is_calibrated(model):
    labels = second_half(labelled(planted.spells(100, 25_000), {"meta": {"model": model}})[0])
    assert auc(labels, "probability") > 0.78
    assert labels.meta_label[labels.bet_size > 0].mean() > labels.meta_label.mean() + 0.2
    misses = (labels.probability - labels.meta_label).groupby(labels.probability // 0.1).sum()
    assert misses.abs().sum() / len(labels) < 0.05


def test_it_recovers_when_the_relation_flips():
    labels = second_half(labelled(planted.spells(100, 25_000, flip=True))[0])
    assert auc(second_half(labels), "probability") > 0.78


@pytest.mark.slow
def test_adaptive_follows_the_forest_where_the_signal_is_not_linear():
    tapes = [planted.paces(seed) for seed in (100, 101, 102)]
    scores = {
        model: np.mean(
            [auc(second_half(labelled(ticks, {"meta": {"model": model}})[0]), "score") for ticks in tapes]
        )
        for model in ("logistic", "forest", "adaptive")
    }
    assert scores["forest"] > scores["logistic"] + 0.03
    assert scores["adaptive"] > scores["forest"] - 0.01


@pytest.mark.slow
def test_a_signal_in_the_market_factor_is_found_only_with_market_features():
    ticks = planted.market(100, 12_000)
    found = [
        auc(second_half(labelled(ticks, config)[0].query("symbol == 'FOLLOWER'")), "score")
        for config in (planted.MARKET_CONFIG, None)
    ]
    assert found[0] > 0.68
    assert found[1] == pytest.approx(0.5, abs=0.06)


def test_costs_make_it_take_fewer_and_smaller_bets():
    ticks = planted.spells(100, 15_000)
    runs = {cost: second_half(labelled(ticks, {"meta": {"cost_bps": cost}})[0]) for cost in (0, 1, 5)}
    taken = [(labels.bet_size > 0).mean() for labels in runs.values()]
    assert taken[0] > taken[1] > taken[2]
    assert (runs[1].bet_size * runs[1].net_ret).sum() > 0 > runs[1].net_ret.sum()
    assert not runs[5].bet_size[runs[5].target <= 5e-4].any()


def test_the_running_evaluation_equals_scikit_learns_on_the_labels():
    ticks = planted.market(0, 6000)
    labels, engine = labelled(ticks, {**planted.MARKET_CONFIG, "meta": {"cost_bps": 1}})
    report = Evaluation.total(status.evaluation for status in engine.status().values()).report()
    won = labels.meta_label
    for name, size, chance in (
        ("primary", 1 + 0 * won, "base_rate"),
        ("meta", labels.bet_size, "probability"),
    ):
        (tn, fp), (fn, tp) = metrics.confusion_matrix(won, size > 0)
        ranking = {"auc": pytest.approx(auc(labels, chance), abs=0.005)} if name == "meta" else {}
        assert report[name] == ranking | {
            "tn": tn,
            "fp": fp,
            "fn": fn,
            "tp": tp,
            "precision": pytest.approx(metrics.precision_score(won, size > 0)),
            "recall": pytest.approx(metrics.recall_score(won, size > 0)),
            "f1": pytest.approx(metrics.f1_score(won, size > 0)),
            "log_loss": pytest.approx(metrics.log_loss(won, labels[chance])),
            "cumulative_return": pytest.approx((size * labels.net_ret).sum()),
            "sign_reward": np.sign(labels.net_ret[size > 0]).sum(),
        }
    explained = 1 - ((won - labels.probability) ** 2).sum() / ((won - labels.base_rate) ** 2).sum()
    assert report["cumulative_r"] == pytest.approx(explained**0.5)
    assert report["trusted_share"] == labels.trusted.mean() > 0
