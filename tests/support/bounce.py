"""A synthetic tape on which bets look good at the prints and lose at any real fill."""

import numpy as np
import pandas as pd

SPREAD = 4e-4


def bouncing_walk(seed, count=150_000, *, quotes=False, symbol="WALK"):
    """Trades at the bid or the ask of a random walk. With `quotes`, each carries both."""
    random = np.random.default_rng(seed)
    mid = 100 * np.exp(np.cumsum(random.normal(0, 2e-5, count)))
    bid, ask = mid * (1 - SPREAD / 2), mid * (1 + SPREAD / 2)
    side = random.choice([-1, 1], count)
    ts = pd.date_range("2024", periods=count, freq="200ms", tz="UTC")
    ticks = pd.DataFrame({"ts": ts, "symbol": symbol, "price": np.where(side > 0, ask, bid), "size": 1.0})
    return ticks.assign(side=side, **({"bid": bid, "ask": ask} if quotes else {}))
