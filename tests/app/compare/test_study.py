"""The comparison's figures, worked out again from plain replays with scipy, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.tsa.stattools import acf, adfuller

import firsttouch as ft
from firsttouch.analysis.model_scores import ModelScores
from firsttouch.compare import findings, fractional, labelling, tables
from firsttouch.compare.bar_kinds import SAMPLINGS, Sampling
from firsttouch.compare.labelling import LabelledTrial
from firsttouch.compare.study import study
from firsttouch.compare.trials import TicksInMemory
from firsttouch.connectors.sources import table_to_batch
from firsttouch.replay_data import SAMPLE, planted
from firsttouch.sweeps.trial import varied
from support.labels import made_up
from support.tapes import rough_tape, with_quotes

SYMBOL, CODE = "BOREAL", 1


def loaded(frame, config, most_ticks=10**9, most_symbols=10):
    return TicksInMemory([table_to_batch(frame)], config, most_ticks, most_symbols)


@pytest.fixture(scope="module")
def frame():
    return pd.read_parquet(SAMPLE)


@pytest.fixture(scope="module")
def own(frame):
    return frame[frame.symbol == SYMBOL]


@pytest.fixture(scope="module")
def found(frame):
    return study(loaded(frame, ft.Config()), ft.Config())


def cells(table):
    return {title: dict(zip(table.head[1:], rest, strict=True)) for title, *rest in table.rows}


@pytest.mark.slow
def test_every_kind_makes_about_as_many_bars_as_the_config_does(found, frame):
    baseline = ft.replay(frame).bars.symbol.value_counts()[found.symbols]
    for sampled in found.samplings.values():
        assert [one.bars for one in sampled] == pytest.approx(baseline.tolist(), rel=0.03)


@pytest.mark.parametrize("sampling", [SAMPLINGS[0], SAMPLINGS[3], SAMPLINGS[-1]], ids=lambda one: one.name)
def test_the_statistics_of_bars_are_scipys_and_statsmodels(found, own, sampling):
    bars = ft.replay(own, {"bars": {"kind": sampling.kind, **found.samplings[sampling][CODE].settings}}).bars
    every = np.log(bars.close).diff().dropna()
    returns = every[(bars.ts.dt.date == bars.ts.shift().dt.date)[1:]].to_numpy()
    variances = pd.Series([part.var(ddof=1) for part in np.array_split(returns, 20)])
    shown = cells(tables.bar_table(found, CODE))[sampling.name]
    del shown["Size"], shown["Mean rank"]
    assert len(returns) == len(every) - 39
    assert shown == {
        "Bars": f"{len(bars):,}",
        "Serial corr.": f"{acf(returns, nlags=1)[1]:+z.3f}",
        "Variance spread": f"{variances.std() / variances.mean():.2f}",
        "Excess kurtosis": f"{stats.kurtosis(returns):z.1f}",
        "Jarque-Bera": f"{stats.jarque_bera(returns).statistic:,.0f}",
        "JB p": f"{stats.jarque_bera(returns).pvalue:.3f}",
        "Shapiro W": f"{stats.shapiro(returns).statistic:.3f}",
        "JB with pauses": f"{stats.jarque_bera(every).statistic:,.0f}",
    }


def test_where_prices_move_by_the_tick_and_the_pace_varies_time_bars_are_farthest_from_normal():
    found = study(loaded(planted.paces(0, 1500), ft.Config()), ft.Config())
    time, tick = (found.samplings[Sampling(kind, auto=False)][0].statistics for kind in ("time", "tick"))
    assert time.jarque_bera > 20 * tick.jarque_bera and found.sampling.kind != "time"
    assert "Yes for PACES" in " ".join(findings.findings(found))


@pytest.mark.parametrize("method", [labelling.FIXED, labelling.VOLATILITY, labelling.TRIPLE])
def test_balance_and_scores_are_scikit_learns(found, own, method):
    labels = ft.replay(own, found.labellings[method].config).labels
    assert (set(labels.barrier) == {"vertical"}) == (method != labelling.TRIPLE)
    assert (labels.target.nunique() == 1) == (method == labelling.FIXED)
    balance = cells(tables.balance_table(found, CODE))[method]
    assert [balance[key] for key in ("-1", "0", "+1")] == [
        f"{(labels.label == n).mean():.1%}" for n in (-1, 0, 1)
    ]
    scores = cells(tables.score_table("Method", found.labellings, CODE))[method]
    assert scores["AUC (95%)"].startswith(f"{metrics.roc_auc_score(labels.meta_label, labels.score):.3f}")
    assert scores["Log-loss"] == f"{metrics.log_loss(labels.meta_label, labels.score):.4f}"
    assert scores["Base log-loss"] == f"{metrics.log_loss(labels.meta_label, labels.base_rate):.4f}"
    assert scores["F1"] == f"{metrics.f1_score(labels.meta_label, labels.bet_size > 0):.3f}"


@pytest.mark.parametrize("bars", [{}, {"kind": "time", "threshold": "5min"}])
def test_the_two_paths_are_matched_signal_by_signal(own, bars):
    config = ft.Config(bars=bars)
    on_ticks, on_closes = (
        ft.replay(own, {"bars": bars, "barriers": {"path": path}}).labels for path in ("ticks", "closes")
    )
    both = on_ticks.merge(on_closes, on="signal_ts", suffixes=("", "_closes"))
    paths = labelling.compare_paths(loaded(own, config), config)
    assert len(paths) == len(both) > 50
    assert (paths.label_ticks != paths.label_closes).sum() == (both.label != both.label_closes).sum() > 0
    expected = pd.crosstab(both.barrier, both.barrier_closes).to_numpy()
    np.testing.assert_array_equal(pd.crosstab(paths.barrier_ticks, paths.barrier_closes), expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_adf_and_memory_are_those_of_the_books_fixed_width_differences(found, own):
    log_price = np.log(ft.replay(own, found.suggested).bars.close.to_numpy())
    for order in found.orders[CODE][::4]:
        weights = np.cumprod([1.0, *(-(order.d - k + 1) / k for k in range(1, 50))])
        values = np.convolve(log_price, weights, "valid")
        statistic, p, _, _, critical = adfuller(values, maxlag=1, autolag=None)[:5]
        correlation = stats.pearsonr(values, log_price[49:]).statistic
        assert order[1:] == pytest.approx((statistic, p, critical["5%"], correlation), rel=1e-6, abs=1e-12)
    least = fractional.lowest_stationary(found.orders[CODE])
    assert least.d == min(order.d for order in found.orders[CODE] if order.adf < order.critical)
    for labelled in found.feature_sets.values():
        assert labelled.config.for_symbol(SYMBOL).features.fracdiff_order == least.d


def test_on_noise_the_barriers_and_features_are_left_as_they_were(found):
    settings = found.suggested.for_symbol(SYMBOL)
    assert settings.barriers == ft.Config().barriers and settings.features.use == ft.Config().features.use


def test_another_labelling_is_suggested_only_where_it_alone_lets_the_model_foresee():
    def best(triple, fixed):
        edges = {labelling.FIXED: fixed, labelling.TRIPLE: triple}
        return labelling.best_labelling(
            {name: LabelledTrial(None, scored(edge)) for name, edge in edges.items()}
        )

    def scored(edge):
        labels = pd.DataFrame(made_up(0, edge=edge))
        return np.asarray(labels.assign(base_rate=0.5, probability=0.5).to_records(index=False))

    assert [best(0, 0.5), best(0.4, 0.8), best(0, 0)] == [labelling.FIXED, labelling.TRIPLE, labelling.TRIPLE]


def test_foresight_of_bets_that_all_lose_is_no_reason_for_another_labelling():
    def scored(edge):
        labels = pd.DataFrame(made_up(0, edge=edge, drift=-2.0)).assign(base_rate=0.5, probability=0.5)
        return LabelledTrial(None, np.asarray(labels.to_records(index=False)))

    assert ModelScores.of(scored(0.5).labels).foresight.t > 3
    trials = {labelling.FIXED: scored(0.5), labelling.TRIPLE: scored(0)}
    assert labelling.best_labelling(trials) == labelling.TRIPLE


def test_quotes_are_not_counted_as_ticks():
    frame = with_quotes(rough_tape(0, symbols="A", faults=False), 0)
    ticks = loaded(frame, ft.Config())
    assert ticks.counts["A"] == len(ticks.times("A")) == (frame.kind == "trade").sum() < len(frame)


@pytest.mark.parametrize(("fills", "added"), [("auto", True), ("print", False)])
@pytest.mark.slow
def test_fracdiff_is_added_where_the_level_of_the_price_tells_unless_that_could_be_bounce(fills, added):
    random = np.random.default_rng(0)
    level = pd.Series(random.normal(size=30_000)).ewm(alpha=0.02).mean()
    frame = pd.DataFrame(
        {"ts": pd.date_range("2024", periods=len(level), freq="s"), "symbol": "A", "size": 1.0}
    )
    config = ft.Config(
        bars={"kind": "tick", "threshold": 5},
        primary={"kind": "long"},
        features={"use": ["side"]},
        fills={"kind": fills},
    )
    found = study(loaded(frame.assign(price=100 + level), config), config, keep_bars=True)
    assert fractional.fracdiff_saves(found.feature_sets).t > 3
    assert ("fracdiff" in found.suggested.features.use) == added
    assert ("not prices that a trader could get" in findings.findings(found)[0]) != added


def test_a_variation_overrules_a_symbols_own_setting_and_keeps_its_others():
    config = ft.Config(
        symbols={"A": {"bars": {"kind": "time", "threshold": "1min"}, "meta": {"cost_bps": 2}}}
    )
    settings = varied(config, {"bars": {"kind": "tick", "threshold": "auto"}}).for_symbol("A")
    assert (settings.bars.kind, settings.bars.threshold, settings.meta.cost_bps) == ("tick", "auto", 2)


def test_a_compared_symbol_keeps_its_groups_market_features(frame):
    config = ft.Config(groups={"market": {"symbols": ["AURUM", "CINDER"]}})
    ticks = loaded(frame, config, most_symbols=1)
    expected = ft.replay(frame, config).labels.query("symbol == 'AURUM'")
    assert ticks.symbols == ["AURUM"]
    assert ticks.run(config).labels()["score"].tolist() == expected.score.tolist()
