import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy.special import binom

import firsttouch as ft
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.operators import features
from firsttouch.engine.operators.signals import SIGNAL
from support.tapes import SESSION, in_sessions, merged, rough_tape, run, ticks

NAMES = ["return_5", "lag_3", "flow_4", "autocorrelation_12", "band_10", "duration_6"]
NAMES += ["volatility_ratio_7", "efficiency_8", "volatility", "fracdiff"]
EVERY_BAR = {
    "bars": {"kind": "tick", "threshold": 10},
    "events": {"kind": "every_bar"},
    "barriers": {"target": 0.001},
    "ticks": {"spike_filter": False},
    "primary": {"kind": "long"},
    "features": {"use": [*NAMES, "hit_rate"], "fracdiff_order": 0.35, "fracdiff_window": 30},
}


def test_each_feature_equals_its_batch_formula():
    step, _ = run(rough_tape(0, 6000, "A", faults=False), EVERY_BAR)
    bars = step.bars
    log_close = np.log(bars.close)
    move = log_close.diff()
    weights = binom(0.35, np.arange(30)) * (-1) ** np.arange(30)

    def autocorrelation(window):
        centred = window - window.mean()
        return centred[1:] @ centred[:-1] / (centred @ centred)

    expected = {
        "return_5": log_close.diff(5) / bars.volatility,
        "lag_3": move.shift(3) / bars.volatility,
        "flow_4": 2 * bars.buy_volume.rolling(4).sum() / bars.volume.rolling(4).sum() - 1,
        "autocorrelation_12": move.rolling(12).apply(autocorrelation, raw=True),
        "band_10": (bars.close - bars.close.rolling(10).mean()) / bars.close.rolling(10).std(),
        "duration_6": np.log1p(bars.ts.diff(6).dt.total_seconds() / 6),
        "volatility_ratio_7": move.abs().rolling(7).mean() / move.abs().ewm(span=1000).mean(),
        "efficiency_8": log_close.diff(8).abs() / move.abs().rolling(8).sum(),
        "volatility": bars.volatility,
        "fracdiff": log_close.rolling(30).apply(lambda window: window[::-1] @ weights, raw=True),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(
            step.signals[f"f_{name}"][45:], values[45:], rtol=1e-7, atol=1e-7, err_msg=name
        )

    wins = pd.concat([pd.Series([0.5]), step.labels.meta_label]).ewm(span=20, adjust=False).mean().to_numpy()
    resolved_by_entry = np.searchsorted(step.input_rows("labels"), step.input_rows("signals"), "right")
    np.testing.assert_allclose(step.signals.f_hit_rate, wins[resolved_by_entry])
    calm_or_not = move.abs().rolling(20).mean() > move.abs().ewm(span=1000).mean()
    assert step.signals.volatile[45:].tolist() == calm_or_not[45:].tolist()


@pytest.mark.parametrize("model", ["logistic", "forest", "adaptive"])
def test_no_nan_or_infinity_reaches_a_model(model):
    prices = [100] * 60 + [1e-25, 1e25] * 10 + [100] * 60
    frame = ticks(prices, [0] * len(prices), sizes=0.0)
    step, _ = run(
        frame, EVERY_BAR, bars={"threshold": 1}, ticks={"spike_filter": False}, meta={"model": model}
    )
    assert len(step.signals) == len(prices)
    assert np.isfinite(step.signals.filter(regex="^f_|score|probability|bet_size")).all(axis=None)


def test_a_symbol_with_other_features_has_nan_where_it_has_none():
    config = merged(EVERY_BAR, features={"use": ["lag_1"]}, symbols={"B": {"features": {"use": ["side"]}}})
    signals = ft.Engine(config).process(rough_tape(0)).signals
    assert (
        signals.f_lag_1.isna().tolist() == (signals.symbol == "B").tolist() == signals.f_side.notna().tolist()
    )
    assert signals.score.notna().all()


MICROSTRUCTURE = ["roll_spread_12", "kyle_lambda_9", "amihud_lambda_7", "vpin_5"]


@pytest.mark.parametrize("contract", [{}, {"multiplier": 50}, {"multiplier": 10, "inverse": True}])
def test_each_microstructure_feature_equals_its_batch_formula(contract):
    tape = rough_tape(0, 3000, "A", faults=False)
    tape.loc[1000:1029, "size"] = 0.0
    step, _ = run(tape, EVERY_BAR, features={"use": MICROSTRUCTURE}, ticks=contract)
    bars = step.bars
    move, bought = np.log(bars.close).diff(), 2 * bars.buy_volume - bars.volume
    worth = contract.get("multiplier", 1) * (1 if contract.get("inverse") else bars.close)
    flow, dollars = bought * worth / 1e6, (bars.volume * worth / 1e6).replace(0, np.nan)
    expected = {
        "roll_spread_12": 2 * np.sqrt(-move.rolling(11).cov(move.shift()).clip(upper=0)),
        "kyle_lambda_9": (1e4 * move * flow).rolling(9).sum() / (flow**2).rolling(9).sum(),
        "amihud_lambda_7": (1e4 * move.abs() / dollars).rolling(7, min_periods=1).mean(),
        "vpin_5": bought.abs().rolling(5).sum() / bars.volume.rolling(5).sum(),
    }
    for name, values in expected.items():
        assert values.nunique() > 100
        np.testing.assert_allclose(step.signals[f"f_{name}"][13:], values[13:], 1e-7, 1e-9, err_msg=name)


def test_a_split_changes_no_microstructure_feature():
    tape = rough_tape(0, 2000, "A", faults=False).assign(side=lambda tape: tape.side.replace(0, 1))
    tape = tape.assign(ts=ticks(tape.price).ts, bid=tape.price - 0.01, ask=tape.price + 0.02)
    config = merged(EVERY_BAR, features={"use": [*MICROSTRUCTURE, "quoted_spread"]})
    split = tape.copy()
    split.loc[1005:, ["price", "bid", "ask"]] /= 4
    split.loc[1005:, "size"] *= 4
    stated = pd.DataFrame({"ts": [tape.ts[1005]], "symbol": "A", "ratio": 0.25})
    pd.testing.assert_frame_equal(
        ft.replay(split, config, adjustments=stated).signals.filter(regex="^f_"),
        ft.replay(tape, config).signals.filter(regex="^f_"),
        rtol=1e-6,
    )


def test_the_quoted_spread_is_the_signals_and_0_with_no_quote():
    tape = ticks([100.0] * 40, bid=[np.nan] * 20 + [99.9] * 20, ask=[np.nan] * 20 + [100.1] * 20)
    signals = run(tape, EVERY_BAR, features={"use": ["quoted_spread"]})[0].signals
    assert signals.f_quoted_spread.tolist() == pytest.approx([0, 0, 0.002, 0.002])


def test_the_time_of_day_runs_from_the_sessions_open_through_lunch_and_daylight_saving():
    tape, use = in_sessions(rough_tape(0, 6000, "A", faults=False)), {"use": ["time_of_day"]}
    signals = run(tape, EVERY_BAR, features=use)[0].signals
    hours = (signals.entry_ts - signals.entry_ts.dt.normalize()) / pd.Timedelta("1h")
    np.testing.assert_allclose(signals.f_time_of_day, hours)

    signals = run(tape, EVERY_BAR, features=use, session=SESSION)[0].signals
    local = signals.entry_ts.dt.tz_convert(SESSION["tz"])
    assert local.map(pd.Timestamp.utcoffset).nunique() == 2
    hours = (local - local.dt.normalize()) / pd.Timedelta("1h")
    np.testing.assert_allclose(signals.f_time_of_day, hours - 9, atol=1e-9)


def test_an_own_feature_keeps_a_name_that_a_newer_built_in_one_has():
    own, tape = {"time_of_day": lambda event: 99}, ticks([100.0] * 20)
    assert set(ft.Engine(EVERY_BAR, features=own).process(tape).signals.f_time_of_day) == {99}
    with pytest.raises(ft.ConfigError, match="time_of_day is also one of your own"):
        ft.Engine({"features": {"use": ["time_of_day"]}}, features=own)


@pytest.mark.slow
def test_features_of_bars_are_unknown_before_the_first_bar():
    memory = Memory(ft.Config())
    memory.register(["A"])
    symbols, past = memory.arrays.symbols.view(np.recarray), memory.arrays.past.view(np.recarray)
    past.log_close, past.volume = np.arange(len(past)), 1.0
    signals = SIGNAL.zeros(1).view(np.recarray)
    compute = njit(lambda number, s, p, g: features.compute(number, s[0], p, g[0], 5), _nrt=False)
    of_bars = [
        n for n, one in enumerate(features.FEATURES.values()) if one.least_window or one.window_setting
    ]
    assert len(of_bars) > 10 and all(np.isnan(compute(number, symbols, past, signals)) for number in of_bars)
