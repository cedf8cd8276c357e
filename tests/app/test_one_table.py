"""`ft.label` and `ft.bars`, and the equity of candles."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.candles import candles, daily
from support.replays import SHORT_BARS, tape

FIXED = {"barriers": {"target": 0.02, "horizon": "5 bars"}}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tz", [None, "Asia/Tokyo"])
def test_a_short_series_is_labelled_long_at_its_closes(tz):
    closes = pd.Series([100, 101, np.nan, 103, 99, 98.0], pd.date_range("2024-01-01", periods=6, tz=tz))
    labels = ft.label(closes, ["2024-01-04", "2024-01-01", "2024-01-03"], {"barriers": {"target": 0.015}})
    assert list(labels.event_ts.dt.tz_convert(tz).dt.day) == [1, 3, 4]
    assert labels[["side", "entry_price", "exit_price", "label"]].to_numpy().tolist() == [
        [1, 100, 103, 1],
        [1, 101, 103, 1],
        [1, 103, 99, -1],
    ]
    assert (
        labels.net_ret.equals(labels.ret)
        and labels.score.isna().all()
        and not any(name.startswith("f_") for name in labels)
    )


def test_candles_need_no_flag_and_events_of_one_time_keep_their_order(tmp_path):
    prices = daily()
    events = pd.DataFrame({"ts": prices.index[9], "target": np.linspace(0.03, 0.001, 12), "rank": range(12)})
    labels = ft.label(prices, events, FIXED)
    assert list(labels.f_rank) == list(range(12)) and set(labels.entry_fill) == {prices.Open.iloc[10]}
    prices.to_csv(path := tmp_path / "A.csv")
    assert ft.label(path, events, FIXED).ret.equals(labels.ret)


def test_labels_are_those_of_a_replay_in_order_of_their_events():
    prices = pd.concat({"B": daily(), "A": daily(seed=1)})
    events = pd.DataFrame({"side": 1, "id": "x"}, prices.index[[*range(150), *range(200, 350)]])
    found = ft.label(prices, events, FIXED)
    config = FIXED | {"meta": {"model": "none"}, "features": {"use": []}}
    expected = ft.replay(prices, config, events=events, from_bars=True).labels
    pd.testing.assert_frame_equal(found, expected.sort_values(["event_ts", "symbol"], ignore_index=True))
    found.loc[0, "ret"] = 0.0


def test_events_with_no_label_are_counted_in_a_warning():
    closes = daily(50).Close
    times = ["2020-01-01", "2024-02-01", closes.index[-1], "2030-01-01", "2030-01-02"]
    with pytest.warns(
        ft.UnlabelledEvents,
        match="4 of 5 events got no label: 2 after_last_price, 1 before_first_price, 1 still open",
    ):
        assert len(ft.label(closes, times, FIXED)) == 1


def test_the_config_may_ask_for_a_model_or_features():
    closes = daily().Close
    asked = ft.label(closes, closes.index[60:150], FIXED | {"meta": {"model": "logistic"}})
    assert asked.score.notna().all() and any(name.startswith("f_") for name in asked)


def test_the_published_values_come_from_closes_and_times_alone(real_data):
    path = real_data / "published" / "dollar_bar_sample.csv"
    closes = pd.read_csv(path, index_col="date_time", parse_dates=True).close
    times, up, down = [], 0.0, 0.0
    for time, move in np.log(closes).diff().dropna().items():
        up, down = max(up + move, 0), min(down + move, 0)
        if down < -0.02 or up > 0.02:
            up, down = (up, 0.0) if down < -0.02 else (0.0, down)
            times.append(time)
    config = {
        "volatility": {"span": 100, "lookback": "1d", "min_returns": 2},
        "barriers": {"min_target": 0.005, "horizon": "1d"},
    }
    with pytest.warns(ft.UnlabelledEvents, match="1 of 9 events"):
        labels = ft.label(closes, times, config)
    assert (len(labels), (labels.barrier == "vertical").sum()) == (8, 2)
    assert list(labels.target.iloc[[0, -1]]) == pytest.approx(
        [0.010166261175903357, 0.006455887663302873], rel=1e-12
    )
    bars = ft.bars(path, config)
    assert len(bars) == len(closes) and bars.volatility.iloc[-1] == pytest.approx(
        0.00896823893217064, rel=1e-12
    )


def test_bars_are_those_of_a_replay():
    pd.testing.assert_frame_equal(ft.bars(tape(), SHORT_BARS), ft.replay(tape(), SHORT_BARS).bars)


def test_candles_are_joined_into_longer_bars():
    minutes = candles(pd.date_range("2024-01-02", periods=240, freq="min"), move=0.001)
    hours = minutes.resample("h").agg(
        {"Open": "first", "High": "max", "Low": "min", "Close": "last", "Volume": "sum"}
    )
    bars = ft.bars(minutes, {"bars": {"kind": "time", "threshold": "1h"}})
    assert bars[["open", "high", "low", "close", "volume"]].to_numpy().tolist() == hours.to_numpy().tolist()


def test_the_equity_of_candles_is_marked_at_each_end_with_the_bets_own_fills():
    prices = daily(120)
    config = {"barriers": {"target": 0.015, "horizon": "4 bars"}, "meta": {"model": "none"}}
    result = ft.replay(prices, config, events=pd.Series([1, -1] * 11, prices.index[:110:5]), from_bars=True)
    ends = prices.index.tz_localize("UTC") + pd.Timedelta("1D")
    expected = pd.Series(0.0, ends)
    for bet in result.labels.itertuples():
        marks = bet.side * (prices.Close.to_numpy() / bet.entry_fill - 1)
        expected += np.select([ends >= bet.exit_order_ts, ends > bet.signal_ts], [bet.net_ret, marks])
    found = result.equity()
    assert len(result.labels) == 22 and list(found.index) == list(ends)
    np.testing.assert_allclose(found.primary, expected, atol=1e-12)
    np.testing.assert_allclose(found.model, expected, atol=1e-12)


def test_a_config_in_the_wrong_place_or_shape_is_named():
    closes = pd.Series(100.0, pd.date_range("2024-01-01", periods=5))
    with pytest.raises(ft.InputError, match="this is a config"):
        ft.label(closes, {"barriers": {"target": 0.01}})
    with pytest.raises(ft.ConfigError, match=r"as in \{'barriers': \{'target': "):
        ft.label(closes, closes.index, {"barriers.target": 0.01})
