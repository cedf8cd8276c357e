"""Every figure on the page, worked out again from the tables with pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import firsttouch as ft
from support.browser import unpacked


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
        auc = three(metrics.roc_auc_score(scored.meta_label, scored[chance]))
        assert report["AUC"][column] == (auc if column else "-")
        assert report["Log-loss"][column] == three(metrics.log_loss(scored.meta_label, scored[chance]))
        assert report["Bets taken"][column] == f"{taken.sum():,}"
        assert report["Mean bet size"][column] == three(sizes.mean())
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
    assert float(report["AUC"][1]) == pytest.approx(evaluation["meta"]["auc"], abs=0.01)
    for name in ("ret", "slippage", "cost", "net_ret"):
        assert f"{abs(1e4 * evaluation['fills'][f'mean_{name}']):.2f} bp" in view["verdict"]["reasons"][0]
    assert cells(view["regimes"]["table"])["All"][-1] == f"{evaluation['cumulative_r']:+.3f}"
    assert dict(view["verdict"]["figures"])["Gate open"] == f"{evaluation['trusted_share']:.0%}"


def test_the_curves_are_scikit_learns(shown):
    view, labels, _ = shown
    labels = labels.dropna(subset="score")
    for drawn, column in zip(view["forecasts"], ["score", "probability"], strict=True):
        assert drawn["auc"] == three(metrics.roc_auc_score(labels.meta_label, labels[column]))
        rates = np.round(metrics.roc_curve(labels.meta_label, labels[column])[:2], 4)
        assert set(zip(*drawn["roc"], strict=True)) <= set(zip(*rates.tolist(), strict=True))
        assert metrics.auc(*drawn["roc"]) == pytest.approx(float(drawn["auc"]), abs=0.002)
        bins = min(len(labels) // 60, 10)
        observed, predicted = calibration_curve(
            labels.meta_label, labels[column], n_bins=bins, strategy="quantile"
        )
        np.testing.assert_allclose(drawn["calibration"], [predicted, observed], atol=1e-4)
    assert view["verdict"]["figures"][-1][1] == view["forecasts"][0]["auc"]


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
        assert cells(view["regimes"]["table"])[name] == [
            f"{len(some):,}",
            f"{some.meta_label.mean():.1%}",
            *(f"{value:+.2%}" for value in returns),
            *(f"{value:+,}" for value in signs),
            f"{r:+z.3f}",
        ]
        ends = [
            line[-1]
            for measure in ("return", "sign", "r")
            for line in view["regimes"]["lines"][name][measure]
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
    np.testing.assert_allclose(list(shown["lines"].values()), curves.T, atol=1e-6)
    found = ft.equity_stats(mixed_folder, symbols=symbols).loc["model"]
    forms = ["+.2%", "+.2f", ".3f", ".2%", ",.1f"]
    assert cells(shown["table"])["Meta-labelled"] == list(map(format, found, forms))


def test_each_symbol_has_its_own_verdict_and_rejects(mixed_folder):
    _, (together, noise, plain, spells) = unpacked(mixed_folder / "report.html")
    verdicts = {name: row[-1] for name, row in cells(together["symbols"]).items()}
    assert verdicts == {"NOISE": "stayed out", "PLAIN": "no model", "SPELLS": "helped"}
    assert "one of 3 symbols" in spells["verdict"]["details"][-1]
    assert plain["classification"]["report"][0] == ["", "Primary alone"] and not plain["forecasts"]
    assert cells(noise["rejects"])["bad_price"][:2] == ["2", f"{2 / 300_000:.4%}"]
    assert cells(together["rejects"])["bad_price"][:2] == ["2", f"{2 / 1_100_000:.4%}"]
    assert "bad_price" not in cells(spells["rejects"])
