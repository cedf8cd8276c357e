import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.tapes import BAR_KINDS, run, ticks

BARE = {"meta": {"model": "none"}}


def instrument(seed, count=200_000):
    random = np.random.default_rng(seed)
    level, lot, gap = [(0.00002, 1e9, 0.001), (60_000, 1e-4, 0.3), (15, 100, 600)][seed % 3]
    prices = level * np.exp(np.cumsum(random.integers(-1, 2, count)) * 1e-4)
    return ticks(prices, np.cumsum(random.exponential(gap, count)), lot * random.lognormal(0, 1.5, count))


def lengths(frame, kind):
    return run(frame, BARE, bars={"kind": kind})[0].bars.ticks


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", BAR_KINDS)
@pytest.mark.slow
def test_auto_reaches_the_length_asked_for_on_any_instrument_and_soon(kind, seed):
    ticks_in = lengths(instrument(seed), kind)
    assert ticks_in.mean() == pytest.approx(100, rel=0.05)
    assert ticks_in[:200].mean() == pytest.approx(100, rel=0.15)
    assert (ticks_in == 1).mean() < 0.05


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("kind", BAR_KINDS)
@pytest.mark.slow
def test_auto_neither_collapses_nor_stalls_when_sizes_and_pace_change_a_hundredfold(kind, factor):
    frame = instrument(1)
    frame.loc[100_000:, "size"] *= factor
    frame.loc[100_000:, "ts"] = frame.ts[100_000] + (frame.ts[100_000:] - frame.ts[100_000]) / factor
    ticks_in = lengths(frame, kind)
    after = ticks_in[ticks_in.cumsum() > 100_000]
    assert after.mean() == pytest.approx(100, rel=0.15)
    assert (after < 5).sum() < 60
    assert after.max() < 4000


@pytest.mark.parametrize("kind", ["volume", "dollar_imbalance", "volume_run"])
def test_ticks_that_weigh_nothing_do_not_wear_the_threshold_down(kind):
    frame = instrument(0)
    frame.loc[:999, "size"] = frame.loc[50_000:149_999, "size"] = 0
    thresholds = run(frame, BARE, bars={"kind": kind})[0].bars.threshold
    assert thresholds.min() > thresholds.median() / 10


@pytest.mark.parametrize("kind", BAR_KINDS)
@pytest.mark.parametrize("trouble", ["auction", "half weigh nothing", "flat start"])
def test_auto_is_not_thrown_by_an_awkward_tape(kind, trouble):
    frame = instrument(1, 20_000)
    if trouble == "auction":
        frame.loc[0, ["size", "ts"]] = 1e3, frame.ts[0] - pd.Timedelta(days=3)
    elif trouble == "half weigh nothing":
        frame.loc[::2, "size"] = 0
    else:
        frame.loc[:5000, "price"] = frame.price[5000]
    # No sign is known on a flat tape, so imbalance and run bars cannot close there.
    ticks_in = lengths(frame, kind)[int(trouble == "flat start") :]
    assert ticks_in.mean() == pytest.approx(100, rel=0.15)
    assert (ticks_in == 1).mean() < 0.05


def test_imbalance_bars_shorten_in_one_sided_flow_and_dollar_bars_in_heavy_flow():
    frame = instrument(0).assign(side=0)
    frame.loc[100_000:100_199, "side"] = 1
    frame.loc[150_000:150_499, "size"] *= 4
    for kind, start, stop in (("tick_imbalance", 100_050, 100_200), ("dollar", 150_100, 150_500)):
        bars = run(frame, BARE, bars={"kind": kind})[0].bars
        assert bars.ticks[bars.end_seq.between(start, stop)].mean() < 50


def test_steered_time_bars_lie_in_one_cell_of_a_round_grid():
    bars = run(instrument(1), BARE, bars={"kind": "time"})[0].bars[1:]
    cell = (bars.threshold * 1e9).astype("int64")
    assert set(bars.threshold) <= {10, 15, 30, 60, 120}
    assert (bars.start_ts.astype("int64") // cell == bars.ts.astype("int64") // cell).all()


@pytest.mark.parametrize(
    ("contract", "dollars"), [({"multiplier": 50}, 40_000), ({"inverse": True, "multiplier": 10}, 40)]
)
def test_dollar_bars_count_contracts_in_dollars(contract, dollars):
    step, _ = run(ticks([200] * 8, sizes=2.0), ticks=contract, bars={"kind": "dollar", "threshold": dollars})
    assert (
        step.bars[["ticks", "volume", "dollar_volume", "vwap"]].values.tolist() == [[2, 4, dollars, 200]] * 4
    )


@pytest.mark.parametrize("kind", BAR_KINDS)
@pytest.mark.slow
def test_auto_on_real_ticks(real_data, kind):
    bars = ft.replay(real_data / "us_equities.parquet", {**BARE, "bars": {"kind": kind}}).bars
    pd.testing.assert_series_equal(
        bars.groupby("symbol").ticks.mean().clip(85, 115), bars.groupby("symbol").ticks.mean()
    )
