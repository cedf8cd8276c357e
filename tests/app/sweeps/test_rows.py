"""Each row of a sweep equals its own replay."""

import pickle
import tracemalloc
from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import firsttouch as ft
from firsttouch.connectors.sources import table_to_batch
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.engine.config.config import put
from firsttouch.replay_data import SAMPLE, planted
from firsttouch.sweeps import jobs, measurement, spill
from firsttouch.sweeps.measurement import Measurement
from firsttouch.sweeps.trial import Trial
from support import tapes
from support.bounce import bouncing_walk
from support.candles import daily
from support.jobs import run_jobs_here
from support.market_days import NEW_YORK, market_days, split
from support.replays import write_csv

CASES = tapes.market_time_cases() | tapes.own_input_cases()
BUSY = {"bars": {"ticks_per_bar": 20}, "meta": {"gate": False}}
# A model with no gate finds bets here.
LONG, RISING = BUSY | {"primary": {"kind": "long"}}, planted.drifting_walk(0, 200, drift=0.3)


def assert_rows_equal_replays(ticks, grid, config=None, *, of="primary", **inputs):
    table = ft.sweep(ticks, grid, config, **inputs)
    assert len(table) == np.prod([len(values) for values in grid.values()])
    period = inputs.pop("period", None)
    kept, _ = inputs.pop("keep_labels", None), inputs.pop("curve", None)
    for number, row in table.to_dict("index").items():
        values = pickle.loads(pickle.dumps(config or {}))
        for key in grid:
            put(values, key, row[key])
        result = ft.replay(ticks, values, **inputs)
        if kept is not None:
            pd.testing.assert_frame_equal(kept[number], result.labels)
        labels, stats = result.labels.query("barrier != 'break'"), result.equity_stats(period=period).loc[of]
        assert (row["labels"], row["period"]) == (len(labels), stats.period)
        expected = [labels.net_ret.mean(), stats.sharpe, stats.total_return]
        found = [row["net_ret"], row["sharpe"], row["total_return"]]
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-13)
    assert table.labels.any() and (of == "model" or table.sharpe.notna().any())
    return table


@pytest.fixture
def short_stretches(monkeypatch):
    """So that a short tape has many cuts between batches, pieces and stretches."""
    monkeypatch.setattr(jobs, "BATCH_ROWS", 97)
    monkeypatch.setattr(measurement, "ROWS_HELD", 1)
    monkeypatch.setattr(spill, "STRETCH_BARS", 9)


@pytest.fixture
def readings(monkeypatch):
    counts, read = Counter(), TickInput.read
    monkeypatch.setattr(
        TickInput, "read", lambda self, *more: counts.update([self.name]) or read(self, *more)
    )
    return counts


@pytest.fixture(scope="module")
def walk():
    return bouncing_walk(0, 12_000)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_rough_tapes_in_many_stretches(case, short_stretches):
    (config, tape), curve = CASES[case], "model" if case.endswith("time") else "primary"
    grid = {"barriers.stop_loss": [1, 30], "barriers.horizon": ["20min"]}
    assert_rows_equal_replays(tape, grid, config, of=curve, curve=curve, max_rejected_share=1)


@pytest.mark.slow
def test_long_bets_across_small_dividends(short_stretches):
    """Which side of a dividend a fill was on can depend on rows far beyond its stretch."""
    ticks = tapes.with_splits(
        tapes.rough_tape(3, symbols="A", faults=False), (0.9999, 0.9998, 1.0001, 0.9997)
    )
    config = tapes.brisk_config("tick", "ticks", "40s", barriers={"profit_take": 0, "stop_loss": 0})
    assert_rows_equal_replays(ticks, {"barriers.horizon": ["30 bars", "5min"]}, config)


def test_lists_durations_and_keys_of_one_symbol():
    ticks = pd.read_parquet(SAMPLE)[:40_000].replace({"symbol": {"AURUM": "BRK.B"}})
    grid = {
        "symbols.BRK.B.barriers.profit_take": np.array([1, 3]),
        "barriers.horizon": ["5 bars", timedelta(hours=1)],
    }
    assert assert_rows_equal_replays(ticks, grid, BUSY).sharpe.nunique() == 4


@pytest.mark.parametrize(
    "grid",
    [
        {"features.use": [["side"], ["side", "return_5"]]},
        {"symbols.WALK.meta.cost_bps": [0, 0.5]},
        {"meta": [{"model": "none", "gate": False}, {"gate": False}]},
    ],
)
def test_a_key_of_the_model_gives_the_models_sharpe_ratio(grid):
    assert (
        assert_rows_equal_replays(RISING.assign(symbol="WALK"), grid, LONG, of="model").sharpe.nunique() == 2
    )


def test_rows_with_other_bars_keep_their_own_period_unless_one_is_given(walk):
    grid = {"bars": [{"kind": "tick", "threshold": 20}, {"kind": "time", "threshold": "100s"}]}
    config = {"volatility": {"lookback": "1 bars", "min_returns": 2}, "primary": {"kind": "long"}}
    assert assert_rows_equal_replays(walk, grid, config).period.nunique() == 2
    assert set(assert_rows_equal_replays(walk, grid, config, period="3min").period) == {"3min"}


@pytest.mark.slow
def test_files_of_trades_quotes_events_and_adjustments_are_each_read_once(tmp_path, readings):
    days = split(market_days(quotes=True), 3, 0.5)
    tables = {
        "ticks": days.drop(columns=["bid", "ask"]),
        "quotes": days[["ts", "symbol", "bid", "ask"]],
        "events": days[["ts", "symbol"]][900::40].assign(mood=1.0, side=1),
        "adjustments": pd.DataFrame({"ts": ["2024-01-11"], "symbol": "A", "ratio": 0.5}),
    }
    files = {name: tmp_path / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(files[name], index=False)
    grid, config = {"fills.kind": ["quotes", "trades"], "ticks.price": ["trade", "mid"]}, BUSY
    ft.sweep(grid=grid, config=config, **files)
    assert readings[str(files["ticks"])] == readings[str(files["quotes"])] == 1
    assert assert_rows_equal_replays(grid=grid, config=config, **files).sharpe.nunique() == 4
    # The session decides when the adjustment's date begins.
    assert_rows_equal_replays(grid={"session": [{}, NEW_YORK]}, config=config, **files)


def test_candles_and_quotes_alone_get_the_settings_that_they_imply(short_stretches):
    assert_rows_equal_replays(daily(600), {"barriers.horizon": ["3 bars", "30d"]}, from_bars=True, symbol="A")
    quotes = bouncing_walk(0, 6000, quotes=True)[["ts", "symbol", "bid", "ask"]]
    assert_rows_equal_replays(quotes, {"ticks.price": ["mid", "trade"]}, BUSY)


@pytest.mark.parametrize(
    "grid",
    [
        {"features.columns": [[], ["mood"]]},
        {"ticks.max_lateness": ["0s", "1min"]},
        {"groups": [{}, {"both": {"symbols": ["A", "B"]}}]},
    ],
)
def test_a_setting_that_changes_the_reading_gets_a_reading_of_its_own(grid):
    config, ticks = LONG, RISING.assign(symbol=np.resize(["A", "B"], len(RISING)))
    ticks["mood"] = np.sin(np.arange(len(ticks)))
    ticks.loc[50::50, "ts"] -= pd.Timedelta("1s")
    kept = {}
    table = assert_rows_equal_replays(ticks, grid, config, of="model", curve="model", keep_labels=kept)
    assert not kept[0].score.equals(kept[1].score) and "read 2 times" in " ".join(table.attrs["notes"])
    with pytest.raises(ft.InputError, match="can be read only once"):
        ft.sweep(pa.Table.from_pandas(ticks).to_reader(), grid, config)


@pytest.mark.parametrize(
    ("hour", "grid", "days"),
    [
        (16, {"barriers.horizon": ["1d", "3d", "10d"]}, [1, 3, 8]),
        (16, {"barriers.path": ["closes", "ticks"]}, [2, 2]),
        (
            16,
            {"barriers": [{}, {"path": "ticks"}], "barriers.target": [0.5], "barriers.horizon": ["2d"]},
            [2, 2],
        ),
        (0, {"session": [{}, NEW_YORK]}, [2, 2]),
    ],
)
def test_dated_events_beside_daily_closes_are_read_for_each_row(hour, grid, days):
    closes, mondays, kept = daily(80).Close, np.array([1, 21, 61]), {}
    stamped = closes.set_axis(closes.index + pd.Timedelta(hours=hour))
    config = {"barriers": {"target": 0.5, "horizon": "2d"}, "primary": {"kind": "long"}}
    ft.sweep(stamped, grid, config, events=closes.index[mondays], keep_labels=kept)
    for row, later in enumerate(days):
        assert list(kept[row].exit_price) == list(closes.iloc[mondays + later])


def test_sizes_in_contracts_are_read_for_each_row(walk):
    ticks = walk.assign(symbol="BTCUSD_PERP", exchange="binance-delivery")
    config = {"bars": {"kind": "dollar", "threshold": float(2000 * ticks["size"].mean())}}
    table = assert_rows_equal_replays(ticks, {"ticks.multiplier": [1, 50]}, config)
    assert "read 2 times" in table.attrs["notes"][0]


@pytest.mark.slow
def test_own_primary_features_and_model():
    walk = RISING
    own = {
        "primary": lambda event: 1 if event.features["span"] > 0 else -1,
        "features": {"span": lambda event: float(event.bars["close"][-1] - event.bars["close"][0])},
    }
    data = ft.training_set(ft.replay(walk, BUSY, **own))
    own["model"] = LogisticRegression().fit(data.X, data.y)
    for curve in ("primary", "model"):
        table = assert_rows_equal_replays(
            walk, {"barriers.stop_loss": [1, 2]}, BUSY, of=curve, curve=curve, **own
        )
        assert table.sharpe.notna().all()


@pytest.mark.slow
def test_kept_labels_are_the_replays_and_join_by_id(walk, tmp_path, short_stretches):
    horizons, kept = ["2 bars", "30 bars"], {}
    config = BUSY | {"barriers": {"profit_take": 0, "stop_loss": 0}}
    ft.sweep(walk, {"barriers.horizon": horizons}, config, keep_labels=kept)
    ft.sweep(walk, {"barriers.horizon": horizons}, config, keep_labels=True, out=tmp_path)
    for row, horizon in enumerate(horizons):
        expected = ft.replay(walk, tapes.merged(config, barriers={"horizon": horizon})).labels
        pd.testing.assert_frame_equal(kept[row], expected)
        pd.testing.assert_frame_equal(
            pd.read_parquet(tmp_path / f"sweep_labels/row-00{row}.parquet"), expected
        )
    both = kept[0].merge(kept[1], on="id")
    assert len(both) == len(kept[1]) > 20
    assert both.entry_ts_x.equals(both.entry_ts_y) and both.side_x.equals(both.side_y)
    assert (both.exit_ts_x < both.exit_ts_y).all()


def test_jobs_give_the_same_table_notes_and_labels(walk, tmp_path, monkeypatch, caplog):
    tasks, path = run_jobs_here(monkeypatch), write_csv(tmp_path / "walk.csv", walk, {5: "junk"})
    grid = {"barriers.profit_take": [1, 2], "ticks.max_lateness": ["1s", "2s"]}
    events, labels = walk[["ts"]][100::50], ({}, {})
    one, several = (
        ft.sweep(path, grid, LONG, events=events, jobs=jobs, keep_labels=own)
        for jobs, own in zip((1, 3), labels, strict=True)
    )
    pd.testing.assert_frame_equal(several, one)
    pd.testing.assert_frame_equal(pd.concat(labels[1]), pd.concat(labels[0]))
    assert tasks == [4] and several.attrs == one.attrs and one.labels.all() and one.attrs["warnings"]
    ft.sweep(walk, {"barriers.profit_take": [1, 2]}, LONG, jobs=2)
    assert tasks == [4] and "one process, since the prices are a table in memory" in caplog.text


@pytest.mark.slow
def test_memory_does_not_grow_with_the_ticks(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "STRETCH_BARS", 2048)
    config = {"bars": {"kind": "tick", "threshold": 2}, "barriers": {"horizon": "5 bars"}}

    def peak(batches):
        ticks = planted.random_walk(0, 50 * batches)
        parts = [table_to_batch(ticks[start : start + 5000]) for start in range(0, len(ticks), 5000)]
        tracemalloc.start()
        work = Measurement(Trial(ft.Config(config)).without_model(), "primary", None, tmp_path / "spill")
        jobs.RunningRows([jobs.Row(0, "", work)]).measure(parts, lambda: 0.0, lambda rows: None)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(2)
    assert peak(80) < 1.2 * peak(10)


@pytest.mark.slow
def test_real_equities(real_data):
    grid = {"barriers.horizon": ["40 bars", "1d"], "bars.ticks_per_bar": [30]}
    assert_rows_equal_replays(real_data / "us_equities.parquet", grid)
