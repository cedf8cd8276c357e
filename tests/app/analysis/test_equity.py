import numpy as np
import pandas as pd
import pytest
from scipy import stats

import firsttouch as ft
from firsttouch.analysis.arrays import LABEL_COLUMNS, as_they_became_known, table_array
from firsttouch.analysis.equity_stats import period_starts, probabilistic_sharpe_ratio
from firsttouch.analysis.spreads import estimated_spread
from support import tapes
from support.bounce import SPREAD, bouncing_walk

BUSY = {
    "bars": {"ticks_per_bar": 20},
    "primary": {"kind": "crossover", "fast": 2, "slow": 5},
    "meta": {"cost_bps": 1.5, "gate": False},
}
NO_MODEL = {"meta": {"model": "none", "cost_bps": 1.5}}


def trending(seed, **options):
    """Long swings, on which a model with no gate finds bets of many sizes."""
    ticks = bouncing_walk(seed, 30_000, **options)
    swings = np.exp(0.01 * np.sin(np.arange(len(ticks)) / 700))
    return ticks.assign(**{name: ticks[name] * swings for name in ("price", "bid", "ask") if name in ticks})


def bet_by_bet(result):
    """The primary's position after each time at which an order left."""
    bets = pd.concat([result.labels, result.open])
    held = {}
    for ts in sorted({*bets.signal_ts, *result.labels.exit_order_ts}):
        sides = bets.side[(bets.signal_ts <= ts) & ~(bets.exit_order_ts <= ts)]
        held[ts] = round(np.rint(sides.mean() / 0.1) * 0.1, 9) if len(sides) else 0.0
    return held


def slowly(result, held):
    """One symbol's curve and turnover, event by event. No two of its ticks may share a stamp."""
    labels, bars = result.labels, result.bars
    slipped = labels.side * (1 - labels.exit_fill / labels.exit_price)
    estimate = max(slipped[labels.ret > 0].mean() + slipped[labels.ret <= 0].mean(), 0)
    estimate = np.nanmax([estimate, result.open.spread.mean()])
    orders, prints = {}, dict(zip(bars.ts, bars.close, strict=True))
    for one in labels.itertuples():
        orders.setdefault(one.signal_ts, []).append((one.side, one.entry_fill, one.entry_spread))
        orders.setdefault(one.exit_order_ts, []).append((-one.side, one.exit_fill, one.exit_spread))
        prints[one.exit_order_ts] = one.exit_price

    def price(ts, way):
        if ts not in orders:
            return prints[ts] * (1 + way * estimate)
        if same := [fill for side, fill, _ in orders[ts] if side == way]:
            return same[0]
        _, fill, spread = orders[ts][0]
        return fill + way * (estimate * fill if np.isnan(spread) else spread)

    events = [(ts, "bar", close) for ts, close in zip(bars.ts, bars.close, strict=True)]
    events += [(ts, "change", value) for ts, value in held.items()] + [(max(prints), "close", 0.0)]
    cash = shares = position = turnover = 0.0
    curve = {}
    for ts, what, value in sorted(events):
        if what == "bar":
            curve[ts] = cash + shares * value
        elif value != position:
            paid, traded = price(ts, np.sign(value - position)), abs(value - position)
            cash += shares * paid - value - traded * 1.5e-4 / 2
            shares, position, turnover = value / paid, value, turnover + traded
    return pd.Series(curve | {max(prints): cash}), turnover


@pytest.mark.parametrize("quotes", [False, True])
@pytest.mark.slow
def test_both_curves_are_those_of_an_account_kept_event_by_event(quotes):
    config = tapes.merged(BUSY, barriers={"target": 0.004})
    result = ft.replay(trending(0, quotes=quotes), config)
    assert len(result.open) and result.positions.position.nunique() > 4
    assert set(result.labels.fill_kind) == {"quotes" if quotes else "trades"}
    published = dict(zip(result.positions.ts, result.positions.position, strict=True))
    for name, held in {"primary": bet_by_bet(result), "model": published}.items():
        expected, turnover = slowly(result, held)
        assert list(result.equity().index) == list(expected.index)
        np.testing.assert_allclose(result.equity()[name], expected, atol=1e-12)
        assert result.equity_stats().turnover[name] == pytest.approx(turnover)


@pytest.mark.parametrize("kind", ["quotes", "trades", "print"])
@pytest.mark.parametrize("stamps", ["200ms", "4s"])
def test_bets_that_never_overlap_add_up_to_their_net_returns_even_within_one_stamp(kind, stamps):
    config = NO_MODEL | {
        "bars": {"kind": "tick", "threshold": 500},
        "events": {"kind": "every_bar"},
        "barriers": {"target": 4e-4, "horizon": "40s"},
        "primary": {"window": 3, "width": 0.5},
        "fills": {"kind": kind},
    }
    ticks = bouncing_walk(1, 40_450, quotes=True)
    result = ft.replay(ticks.assign(ts=(ticks.ts + pd.Timedelta("1s")).dt.floor(stamps)), config)
    labels = result.labels
    assert set(labels.side) == {1, -1} and set(labels.fill_kind) == {kind} and result.open.empty
    assert (labels.signal_ts == labels.exit_order_ts).any() == (stamps == "4s")
    assert result.equity().iloc[-1].tolist() == pytest.approx([labels.net_ret.sum()] * 2, abs=1e-12)
    assert result.equity_stats().turnover.tolist() == [2 * len(labels)] * 2


def test_a_losing_bet_that_is_still_open_counts_and_pays_to_get_in_and_out():
    prices = np.array([100, 99, 98, 97.0])
    ticks = tapes.ticks(prices, bid=prices - 0.05, ask=prices + 0.05)
    sections = {"barriers": {"target": 0.5}, "fills": {"kind": "auto"}, "meta": {"cost_bps": 10}}
    result = ft.replay(ticks, tapes.merged(tapes.EVERY_TICK, **sections))
    spread = (0.1 / prices).mean()
    assert result.labels.empty
    assert result.equity().primary.iloc[-1] == pytest.approx(0.97 * (1 - spread) / (1 + spread) - 1 - 0.001)


@pytest.mark.parametrize("primary", ["bollinger", "long", "crossover"])
def test_the_spread_is_estimated_from_trades_whichever_way_the_primary_leans(primary):
    result = ft.replay(
        bouncing_walk(2), NO_MODEL | {"primary": {"kind": primary}, "bars": {"ticks_per_bar": 20}}
    )
    labels = as_they_became_known(table_array(result.table("labels").select(LABEL_COLUMNS), ["WALK"]))
    assert estimated_spread(labels) == pytest.approx(SPREAD, rel=0.15)


@pytest.fixture(scope="module")
def two_symbols():
    both = pd.concat([trending(3, symbol="A"), trending(4, symbol="B", quotes=True)])
    return both.sort_values("ts", kind="stable", ignore_index=True)


def test_symbols_add_up_and_a_folder_gives_the_same_as_its_result(two_symbols, tmp_path):
    result = ft.replay(two_symbols, BUSY, out=tmp_path, out_format="csv")
    whole = result.equity()
    assert whole.iloc[-1].all()
    parts = [result.equity(symbols=one).reindex(whole.index).ffill().fillna(0) for one in "AB"]
    pd.testing.assert_frame_equal(whole, sum(parts))
    pd.testing.assert_frame_equal(ft.equity(tmp_path), whole, check_exact=True)


def test_a_continued_state_covers_its_own_rows_and_its_folder_covers_all(two_symbols, tmp_path):
    config = tapes.merged(BUSY, primary={"kind": "long"}, barriers={"target": 0.004})
    keep = {"state": tmp_path / "state", "out": tmp_path / "out"}
    first = ft.replay(two_symbols[:28_000], config, **keep)
    later, whole = ft.replay(two_symbols[28_000:], **keep), ft.replay(two_symbols, config)
    pd.testing.assert_frame_equal(ft.equity(keep["out"]), whole.equity())

    assert first.run["symbols"]["B"]["position"] > 0
    own = later.equity(symbols="B")
    since = whole.equity(symbols="B").loc[own.index]
    assert own.iloc[0].tolist() == [0, 0]
    # The position that was carried over is held from the first bar on, at the price of buying it there.
    np.testing.assert_allclose(own[1:], (since - since.iloc[0])[1:], atol=2 * SPREAD)
    assert (own.iloc[-1] < since.iloc[-1] - since.iloc[0]).all()
    assert f"cover only the last {len(later.bars):,} bars" in later.summary()


@pytest.mark.parametrize(("asked", "period"), [(None, "1min"), ("10min", "10min")])
def test_the_figures_are_those_of_pandas_and_scipy(two_symbols, asked, period):
    night = pd.to_timedelta((two_symbols.index > 30_000) * 12, "h")
    result = ft.replay(two_symbols.assign(ts=two_symbols.ts + night), BUSY)
    for name, found in result.equity_stats(period=asked).iterrows():
        curve = result.equity()[name]
        ends = curve.resample(period).last().dropna()
        returns = ends - ends.shift(fill_value=0)
        sharpe, skew, excess = returns.mean() / returns.std(), stats.skew(returns), stats.kurtosis(returns)
        error = ((1 + sharpe**2 / 2 - skew * sharpe + excess / 4 * sharpe**2) / (len(returns) - 1)) ** 0.5
        assert (found.period, found.periods) == (period, len(returns))
        assert (found.total_return, found.sharpe) == pytest.approx((curve.iloc[-1], sharpe))
        assert found.probabilistic_sharpe == pytest.approx(stats.norm.cdf(sharpe / error))
        assert found.max_drawdown == pytest.approx((curve.cummax().clip(lower=0) - curve).max())


def test_weekly_periods_start_on_monday():
    days = pd.date_range("2024-01-03", periods=20, unit="ns")
    mondays = days.to_period("W").start_time.as_unit("ns")
    assert period_starts(days.asi8, "1w").tolist() == mondays.asi8.tolist()


def test_the_probabilistic_sharpe_ratio_is_calibrated_on_skewed_returns():
    """Against the true ratio it must be uniform. The formula for normal returns fails this."""
    samples = 1.5 - np.random.default_rng(0).exponential(size=(1000, 2000))
    chances = [probabilistic_sharpe_ratio(returns, benchmark=0.5) for returns in samples]
    assert stats.kstest(chances, "uniform").statistic < 0.05


def test_no_bets_and_no_ticks_give_a_flat_and_an_empty_curve():
    flat = ft.replay(bouncing_walk(0, 3000), {"primary": {"width": 50}})
    assert len(flat.equity()) == len(flat.bars) and not flat.equity().any(axis=None)
    for result in (flat, ft.replay(bouncing_walk(0, 10))):
        found = result.equity_stats()
        assert found.sharpe.isna().all() and not found[["total_return", "max_drawdown"]].any(axis=None)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"period": "daily"}, "period = 'daily'"), ({"period": "0s"}, "zero"), ({"symbols": "walk"}, "'WALK'")],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ft.ConfigError, match=words):
        ft.replay(bouncing_walk(0, 3000)).equity_stats(**options)
