"""Every figure on the page, worked out again from the tables with pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import firsttouch as ft
from firsttouch.replay_data import planted
from support import tapes
from support.browser import unpacked
from support.market_days import market_days


@pytest.fixture(params=["All 3 symbols", "NOISE", "SPELLS"])
def shown(request, mixed_folder):
    index, views = unpacked(mixed_folder / "report.html")
    labels, run = pd.read_parquet(mixed_folder / "labels.parquet"), ft.read_run(mixed_folder)
    if request.param in run["symbols"]:
        labels, run = labels[labels.symbol == request.param], run["symbols"][request.param]
    return views[index["names"].index(request.param)], labels, run


def cells(table):
    return {title: rest for title, *rest in table[1]}


def three(value):
    return "-" if np.isnan(value) else f"{value:.3f}"


def auc_within_symbols(labels):
    own = [
        (metrics.roc_auc_score(one.meta_label, one.score), len(one)) for _, one in labels.groupby("symbol")
    ]
    return np.average([auc for auc, _ in own], weights=[count for _, count in own])


def test_the_classification_report_and_matrices_are_scikit_learns(shown):
    view, labels, _ = shown
    report, scored = cells(view["classification"]["report"]), labels.dropna(subset="score")
    for column, (sizes, chance) in enumerate(
        [(np.ones(len(labels)), "base_rate"), (labels.bet_size, "probability")]
    ):
        taken = (sizes > 0) * 1
        expected = metrics.classification_report(
            labels.meta_label, taken, output_dict=True, zero_division=np.nan
        )
        for title, outcome in (("Wins", "1"), ("Losses", "0")):
            for name, key in (("precision", "precision"), ("recall", "recall"), ("F1", "f1-score")):
                assert report[f"{title}: {name}"][column] == three(expected[outcome][key])
        assert report["Accuracy"][column] == three(expected["accuracy"])
        auc = three(auc_within_symbols(scored))
        assert report["AUC"][column] == (auc if column else "-")
        assert report["Log-loss"][column] == three(metrics.log_loss(scored.meta_label, scored[chance]))
        assert report["Bets taken"][column] == f"{taken.sum():,}"
        assert report["Mean size, skipped bets as 0"][column] == three(sizes.mean())
        matrix = metrics.confusion_matrix(labels.meta_label, taken, labels=[1, 0])
        assert view["classification"]["matrices"][column]["cells"] == matrix.tolist()


def test_the_page_agrees_with_run_json(shown):
    view, _, run = shown
    report, evaluation = cells(view["classification"]["report"]), run["evaluation"]
    for column, one in enumerate([evaluation["primary"], evaluation["meta"]]):
        assert view["classification"]["matrices"][column]["cells"] == [
            [one["tp"], one["fn"]],
            [one["fp"], one["tn"]],
        ]
        assert report["Cumulative return"][column] == f"{one['cumulative_return']:+.2%}"
        assert report["Sign reward"][column] == f"{one['sign_reward']:+,}"
        assert report["Log-loss"][column] == three(one["log_loss"])
    for name in ("ret", "slippage", "cost", "net_ret"):
        assert f"{abs(1e4 * evaluation['fills'][f'mean_{name}']):.2f} bp" in view["verdict"]["reasons"][0]
    assert (
        cells(view["running"]["regimes"]["All"]["table"])["Meta-model"][-1]
        == f"{evaluation['cumulative_r']:+.3f}"
    )
    assert dict(view["verdict"]["figures"])["Gate open"] == f"{evaluation['trusted_share']:.0%}"


def test_the_curves_are_scikit_learns(shown):
    view, labels, _ = shown
    labels = labels.dropna(subset="score")
    [drawn] = view["forecasts"]
    assert drawn["auc"] == view["verdict"]["figures"][-1][1] == three(auc_within_symbols(labels))
    assert metrics.auc(*drawn["roc"]) == pytest.approx(float(drawn["auc"]), abs=0.002)
    bins = min(len(labels) // 60, 10)
    observed, predicted = calibration_curve(
        labels.meta_label, labels.probability, n_bins=bins, strategy="quantile"
    )
    np.testing.assert_allclose(drawn["calibration"], [predicted, observed], atol=1e-4)


def test_calm_and_volatile_results_are_those_of_their_labels(shown):
    view, labels, _ = shown
    for name, some in {
        "All": labels,
        "Calm": labels[~labels.volatile],
        "Volatile": labels[labels.volatile],
    }.items():
        scored = some.dropna(subset="score")
        model, base = (
            metrics.brier_score_loss(scored.meta_label, scored[c]) for c in ("probability", "base_rate")
        )
        r = np.sign(base - model) * abs(1 - model / base) ** 0.5
        returns = [some.net_ret.sum(), (some.net_ret * some.bet_size).sum()]
        signs = [int(np.sign(some.net_ret).sum()), int(np.sign(some.net_ret[some.bet_size > 0]).sum())]
        regime = view["running"]["regimes"][name]
        for number, taken in enumerate([some, some[some.bet_size > 0]]):
            assert regime["table"][1][number][1:] == [
                f"{len(taken):,}",
                f"{taken.meta_label.mean():.1%}" if len(taken) else "-",
                f"{returns[number]:+z.2%}",
                f"{signs[number]:+,}",
                f"{r:+z.3f}" if number else "-",
            ]
        ends = [
            line[measure][-1]
            for measure in ("return", "sign", "r")
            for line in regime["lines"]
            if line[measure]
        ]
        assert ends == pytest.approx([*returns, *signs, r], abs=1e-4)


def test_barriers_holding_times_and_uniqueness_are_those_of_the_labels(shown):
    view, labels, _ = shown
    outcomes, held = view["outcomes"], labels.exit_ts - labels.entry_ts
    edges = pd.to_timedelta([edge.replace("d", "D") for edge in outcomes["holding"]["edges"]])
    for code, barrier in enumerate(["profit_take", "stop_loss", "vertical"]):
        some = labels[labels.barrier == barrier]
        _, count, share, ret, net, hold, uniqueness = outcomes["table"][1][code]
        assert (count, share) == (f"{len(some):,}", f"{len(some) / len(labels):.1%}")
        assert [ret, net] == [f"{1e4 * some[name].mean():+z.2f} bp" for name in ("ret", "net_ret")]
        assert uniqueness == three(some.uniqueness.mean())
        assert pd.Timedelta(hold) / held[some.index].median() == pytest.approx(1, abs=0.005)
        binned = pd.cut(held[some.index], edges, right=False).value_counts(sort=False)
        assert outcomes["holding"]["counts"][code] == binned.tolist()
    assert outcomes["uniqueness"] == np.histogram(labels.uniqueness.clip(upper=1), 20, (0, 1))[0].tolist()
    assert sum(outcomes["uniqueness"]) == len(labels)


@pytest.mark.parametrize(("view", "symbols"), [(0, None), (3, "SPELLS")])
def test_the_equity_curves_and_figures_are_those_of_the_folder(mixed_folder, view, symbols):
    shown = unpacked(mixed_folder / "report.html")[1][view]["equity"]
    curves = ft.equity(mixed_folder, symbols=symbols).iloc[np.array(shown["x"]) - 1]
    np.testing.assert_allclose([line["equity"] for line in shown["lines"]], curves.T, atol=1e-6)
    found = ft.equity_stats(mixed_folder, symbols=symbols).loc["model"]
    forms = ["+.2%", "+.2f", ".3f", ".2%", ",.1f"]
    assert cells(shown["table"])["Meta-model"][:5] == list(map(format, found, forms))
    assert min(shown["lines"][1]["drawdown"]) == pytest.approx(-found.max_drawdown, abs=1e-6)


def test_the_spread_and_costs_took_what_a_run_at_the_prints_and_for_free_makes_more(tmp_path):
    ticks, config = market_days(quotes=True), {"bars": {"kind": "tick", "threshold": 20}}
    paid = ft.replay(ticks, config | {"meta": {"cost_bps": 2}})
    free = ft.replay(ticks, config | {"fills": {"kind": "print"}})
    equity = unpacked(ft.write_report(paid, tmp_path / "report.html"))[1][0]["equity"]
    spread, stats = equity["lines"][0]["spread"][-1], paid.equity_stats().loc["primary"]
    assert spread > 0.001
    assert spread + stats.turnover * 1e-4 == pytest.approx(
        free.equity_stats().total_return["primary"] - stats.total_return, abs=2e-6
    )
    assert cells(equity["table"])["Primary alone"][-2:] == [f"{spread:.2%}", f"{stats.turnover * 1e-4:.2%}"]


def test_the_position_is_that_of_the_positions_table(tmp_path):
    config = {"bars": {"kind": "tick", "threshold": 20}, "meta": {"model": "none"}}
    result = ft.replay(market_days(), config)
    [line] = unpacked(ft.write_report(result, tmp_path / "report.html"))[1][0]["equity"]["lines"]
    held = pd.merge_asof(result.bars[["ts"]], result.positions, on="ts", allow_exact_matches=False).position
    assert held.abs().max() == 1
    np.testing.assert_allclose(line["position"][:300], held.fillna(0)[:300], atol=0.005)


def test_a_model_set_beside_has_running_results_and_equity_of_its_own(mixed_folder, tmp_path):
    labels = pd.read_parquet(mixed_folder / "labels.parquet").set_index("id")
    beside = {"oracle": labels.meta_label * 1.0, "never": labels.meta_label * 0.0}
    view = unpacked(ft.write_report(mixed_folder, tmp_path / "report.html", beside=beside))[1][0]
    *_, oracle, never = view["running"]["regimes"]["All"]["lines"]
    assert oracle["return"][-1] == pytest.approx(labels.net_ret[labels.meta_label == 1].sum(), abs=1e-6)
    assert oracle["r"][-1] == 1 and not any(never["return"])
    _, meta, oracle, never = view["equity"]["lines"]
    assert oracle["equity"][-1] > meta["equity"][-1] > 0 and not any(never["equity"])


@pytest.mark.slow
def test_the_planted_feature_mattered_and_none_did_on_noise(tmp_path):
    """Both symbols are random walks, but the sides of one's trades tell where its price is going."""
    noise, told = planted.random_walk(0, 6000), planted.random_walk(1, 6000).assign(symbol="TOLD")
    told["side"] = np.sign(told.price.shift(-1500) - told.price).fillna(0)
    ticks = pd.concat([noise.assign(side=0), told]).sort_values("ts", kind="stable")
    result = ft.replay(ticks.astype({"symbol": str}), {"fills": {"kind": "print"}})
    data = ft.training_set(result)
    tree = DecisionTreeClassifier(min_samples_leaf=40, random_state=0)
    chances = pd.Series(
        cross_val_predict(tree, data.X, data.y, cv=data.cv(), method="predict_proba")[:, 1], data.X.index
    )
    _, (_, noise, told) = unpacked(
        ft.write_report(result, tmp_path / "report.html", beside={"tree": chances})
    )
    assert [model["name"] for model in told["importance"]] == ["Meta-model", "tree"]
    for model in told["importance"]:
        # The flow helps only together with the side, which the band's reading gives away too.
        clear = {one["name"] for one in model["features"] if one["clear"]}
        assert "flow_5" in clear and "flow_5" in model["finding"]
        assert not clear & {"volatility", "volatility_ratio_10", "duration_5", "autocorrelation_20"}
    assert all("no feature clearly mattered" in model["finding"] for model in noise["importance"])


def test_each_symbol_has_its_own_verdict_and_rejects(mixed_folder):
    _, (together, noise, plain, spells) = unpacked(mixed_folder / "report.html")
    verdicts = {name: row[-1] for name, row in cells(together["symbols"]).items()}
    assert verdicts == {"NOISE": "stayed out", "PLAIN": "no model", "SPELLS": "helped"}
    assert "one of 3 symbols" in spells["verdict"]["details"][-1]
    assert plain["classification"]["report"][0] == ["", "Primary alone"] and not plain["forecasts"]
    assert cells(noise["rejects"]["counts"])["bad_price"][:2] == ["2", f"{2 / 300_000:.4%}"]
    assert cells(together["rejects"]["counts"])["bad_price"][:2] == ["2", f"{2 / 1_100_000:.4%}"]
    assert "bad_price" not in str(spells["rejects"])


def test_a_run_of_candles_is_described_as_what_it_was(tmp_path):
    candles = tapes.candles_with_events(tapes.rough_candles(0, symbols="A"), 0)
    config = {
        "events": {"kind": "given"},
        "primary": {"kind": "long"},
        "barriers": {"horizon": "7min", "target": 0.00001, "trailing": True},
        "groups": {"all": {"symbols": "*", "pool": True}},
    }
    index, [view] = unpacked(ft.write_report(ft.replay(candles, config), tmp_path / "report.html"))
    assert {"your own events", "trailing stop", "meta-model pooled in all"} <= set(view["pipeline"])
    assert "Candles show no spread" in view["verdict"]["reasons"][0] and not view["advice"]
    assert " candles, " in index["subtitle"] and view["verdict"]["headline"].startswith("With no spread paid")
