import numpy as np
import pyarrow.parquet as pq
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE
from firsttouch.replay_data.generate import SEED, generate


def test_the_generator_reproduces_the_bundled_file():
    assert generate().equals(pq.read_table(SAMPLE))


def test_another_seed_gives_another_tape():
    assert generate(seed=1, days=2)["price"][:500] != generate(seed=2, days=2)["price"][:500]


def test_the_sample_stays_small():
    assert SAMPLE.stat().st_size < 2_500_000


def test_each_symbol_has_shared_timestamps_a_price_grid_and_clustered_volatility():
    for _, ticks in pq.read_table(SAMPLE).to_pandas().query("price > 0").groupby("symbol"):
        assert ticks.ts.duplicated().mean() > 0.3
        assert np.allclose(ticks.price * 100, np.round(ticks.price * 100))
        closes = ticks.groupby(ticks.ts.dt.floor("5min")).price.median()
        assert closes.pct_change().abs().autocorr() > 0.1


@pytest.mark.parametrize("seed", [SEED, 200, 201])
def test_the_planted_edge_is_found_and_pays_at_the_quotes_while_the_noise_is_left_alone(seed):
    labels = ft.replay(generate(seed)).labels
    bets = labels[labels.bet_size > 0]
    assert set(labels.fill_kind) == {"quotes"}
    assert set(bets.symbol) == {"AURUM"} and len(bets) > 50
    assert (bets.bet_size * bets.net_ret).sum() > 0.05
