import numpy as np
import pandas as pd
import pytest
from scipy.special import binom

import firsttouch as ft
from support.tapes import merged, rough_tape, run, ticks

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
