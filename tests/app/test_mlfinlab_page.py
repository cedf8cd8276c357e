"""The examples in docs/mlfinlab.md run, and what the page says of the numbers holds."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft

PAGE = Path(__file__).parents[2] / "docs" / "mlfinlab.md"


@pytest.mark.slow
def test_the_examples_run():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    labels, close, meta = names["labels"], names["close"], names["result"].labels
    assert set(labels["barrier"]) == {"profit_take", "stop_loss", "vertical"}
    assert labels["event_ts"].isin(names["times"]).all()
    assert list(labels["target"]) == list(names["volatility"].asof(pd.DatetimeIndex(labels["event_ts"])))
    assert list(labels["exit_price"]) == list(close.asof(pd.DatetimeIndex(labels["exit_ts"])))
    assert set(meta["side"]) == {1, -1} and (np.sign(meta["f_trend"]) == meta["side"]).all()
    assert "trend" in names["data"].X and np.isfinite(names["scores"]).all()
    assert names["sized"].signals["bet_size"].any() and names["sized"].positions["position"].any()


@pytest.mark.parametrize(("lookback", "days"), [("1d", 1), ("25h", 2)])
def test_on_daily_closes_the_books_returns_span_two_days(lookback, days):
    prices = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 300).cumsum())
    close = pd.Series(prices, pd.date_range("2020-01-01", periods=300))
    config = {"volatility": {"span": 100, "lookback": lookback, "min_returns": 2}}
    expected = close.pct_change(days).ewm(span=100).std()
    np.testing.assert_allclose(ft.bars(close, config)["volatility"], expected, rtol=1e-9)
