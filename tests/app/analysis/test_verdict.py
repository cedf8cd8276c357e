from collections import Counter

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import roc_auc_score

import firsttouch as ft
from firsttouch.analysis import significance
from firsttouch.analysis.arrays import LABEL_COLUMNS, as_they_became_known, table_array
from firsttouch.analysis.verdict import judge
from firsttouch.engine.operators.orders import AT_PRINT
from firsttouch.replay_data import planted
from firsttouch.report.verdict import explain
from support.labels import made_up


def said(labels):
    words = explain(judge(labels), labels, "ABC", [])
    return " ".join([words["headline"], *words["reasons"], *words["details"]])


def engine_labels(ticks, config=None):
    result = ft.replay(ticks, config)
    return as_they_became_known(
        table_array(result.table("labels").select(LABEL_COLUMNS), list(result.run["symbols"]))
    )


def test_the_interval_is_scipys_t_test_on_sums_of_consecutive_labels():
    labels = made_up(0, edge=0.2)
    sizes, net = labels["bet_size"], labels["net_ret"]
    even = []
    for count in range(1, len(sizes) + 1):
        means = np.cumsum(sizes[:count]) / np.arange(1, count + 1)
        owed = (sizes[:count] - means) / (len(sizes) - np.arange(count))
        even.append(means[-1] + owed.sum())
    assert sum(even) == pytest.approx(sizes.sum())
    sums = ((sizes - even) * (net - net.mean())).reshape(30, -1).sum(axis=1)
    expected, found = stats.ttest_1samp(sums, 0), judge(labels).selection
    assert found.value == pytest.approx(sizes @ net - even @ net)
    assert (found.t, found.p, found.blocks) == pytest.approx((expected.statistic, expected.pvalue, 30))
    assert (found.low, found.high) == pytest.approx(30 * np.array(expected.confidence_interval()))


def test_the_t_statistic_is_statsmodels_with_errors_clustered_by_block():
    labels = made_up(1, symbols=3, horizon=4)
    labels = labels[np.argsort(labels["entry_ts"], kind="stable")]
    clusters = {"groups": np.arange(len(labels)) // (len(labels) // 30)}
    fitted = sm.OLS(labels["net_ret"], np.ones(len(labels))).fit(cov_type="cluster", cov_kwds=clusters)
    assert significance.total(labels, labels["net_ret"]).t == pytest.approx(fitted.tvalues[0])


def test_the_auc_is_scikit_learns_ties_included():
    labels = made_up(2, edge=0.3)
    labels["score"] = labels["score"].round(1)
    assert judge(labels).auc.value == pytest.approx(roc_auc_score(labels["meta_label"], labels["score"]))


def test_knowing_only_which_symbol_wins_more_is_not_called_ranking_or_selection():
    good, bad = made_up(3, drift=0.7), made_up(4, drift=-0.7)
    bad["symbol"] = 1
    for column in ("score", "bet_size"):
        good[column], bad[column] = 0.5 + good[column] / 2, bad[column] / 2
    labels = np.concatenate([good, bad])
    assert roc_auc_score(labels["meta_label"], labels["score"]) > 0.7
    own = [roc_auc_score(one["meta_label"], one["score"]) for one in (good, bad)]
    assert judge(labels).auc.value == pytest.approx(np.mean(own))
    assert judge(labels).outcome == "no selection"
    assert "cannot be told from chance" in said(labels)


@pytest.mark.parametrize("drift", [-1.0, 0.0, 1.0])
@pytest.mark.slow
def test_overlap_and_twin_symbols_rarely_pass_for_skill_where_a_plain_test_is_fooled(drift):
    outcomes, ranked, fooled = Counter(), 0, 0
    for seed in range(150):
        labels = made_up(seed, 900, symbols=3, horizon=15, memory=40, drift=drift)
        verdict = judge(labels)
        outcomes[verdict.selection.direction] += 1
        ranked += verdict.auc.direction != 0
        fooled += stats.pearsonr(labels["bet_size"], labels["net_ret"]).pvalue < 0.05
    assert fooled > 75
    assert outcomes[0] >= 135 and outcomes[1] <= 8
    assert ranked <= 15


@pytest.mark.slow
def test_betting_more_after_losses_is_not_help_however_many_symbols_do_it():
    for seed in range(5):
        symbols = [made_up(100 * seed + code, 200) for code in range(100)]
        for code, labels in enumerate(symbols):
            so_far = np.cumsum(labels["net_ret"]) - labels["net_ret"]
            labels["symbol"], labels["bet_size"] = code, np.clip(0.5 - 20 * so_far, 0, 1)
        with_hindsight = [np.cov(labels["bet_size"], labels["net_ret"])[0, 1] for labels in symbols]
        assert stats.ttest_1samp(with_hindsight, 0).statistic > 5
        assert judge(np.concatenate(symbols)).selection.direction == 0


def test_betting_less_on_a_loser_is_not_help():
    labels = made_up(5, drift=-1.0)
    assert labels["net_ret"] @ labels["bet_size"] > labels["net_ret"].sum() + 0.2
    assert judge(labels).outcome == "lost"
    assert "made no money" in said(labels) and "helped" not in said(labels)


def test_staying_out_of_losing_bets_is_said_in_other_words():
    labels = made_up(6, drift=-1.0)
    labels["trusted"], labels["bet_size"] = False, 0.0
    assert judge(labels).outcome == "stayed out" and "helped" not in said(labels)
    assert f"none of 600 signals, which at size 1 would have lost {-labels['net_ret'].sum():.2%}" in said(
        labels
    )


@pytest.mark.parametrize(
    ("drift", "outcome", "words"),
    [
        (0.0, "helped", "The meta-model helped"),
        (2.0, "helped", "but taking every signal made more"),
        (-0.25, "unclear", "could be luck"),
        (-2.0, "lost", "made no money"),
    ],
)
def test_skill_is_called_help_only_if_the_bets_made_money_beyond_luck(drift, outcome, words):
    labels = made_up(7, edge=0.5, drift=drift)
    if outcome == "unclear":
        labels["net_ret"] += 1e-5 - np.average(labels["net_ret"], weights=labels["bet_size"])
    assert judge(labels).selection.direction == 1 and judge(labels).outcome == outcome
    assert words in said(labels) and ("helped" in said(labels)) == (drift == 0)


def test_skill_at_the_prints_is_not_help():
    labels = made_up(7, edge=0.5)
    labels["fill_kind"] = AT_PRINT
    assert judge(labels).outcome == "prints only" and "helped" not in said(labels)


def test_a_profit_that_any_sizes_would_have_made_is_not_put_down_to_the_model():
    assert judge(made_up(7, drift=1.0)).outcome == "no selection"


def test_larger_bets_on_worse_signals_are_called_harm():
    assert "The meta-model hurt" in said(made_up(8, edge=-0.5))


def test_many_labels_that_all_overlap_are_too_few_to_judge():
    labels = made_up(9, horizon=100, edge=2.0)
    assert "too few to tell from luck" in said(labels)
    assert "nan" not in said(labels)


def test_with_the_gate_off_every_choice_counts():
    labels = made_up(10, edge=0.5)
    labels["bet_size"] = labels["score"] > 0.5
    ungated = labels.copy()
    ungated["trusted"] = False
    assert judge(ungated) == judge(labels) and judge(labels).outcome == "helped"


def test_the_engine_is_found_to_help_on_a_planted_signal():
    assert judge(engine_labels(planted.spells(0, 8000))).outcome == "helped"


@pytest.mark.parametrize("cost", [0, 5])
def test_the_engine_is_not_found_to_help_on_random_walks(cost):
    for seed in range(3):
        labels = engine_labels(planted.random_walk(seed, 6000), {"meta": {"cost_bps": cost}})
        assert len(labels) > 300 and judge(labels).outcome != "helped"
