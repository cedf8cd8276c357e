"""Made-up ticks in New York's regular hours, and splits of them."""

import numpy as np
import pandas as pd

NEW_YORK = {"hours": "09:30-16:00", "tz": "America/New_York"}
OPENS = pd.bdate_range("2024-01-08", periods=30, tz="UTC") + pd.Timedelta("14h30min")


def market_days(days=6, ticks_a_day=1_200, *, symbol="A", seed=0, quotes=False):
    """A walk whose trades bounce between bid and ask, evenly spaced through each session."""
    random, count = np.random.default_rng(seed), days * ticks_a_day
    into_day = pd.to_timedelta(np.tile(np.arange(ticks_a_day) * (23_400_000 // ticks_a_day), days), "ms")
    mid, side = 100 * np.exp(np.cumsum(random.normal(0, 2e-4, count))), random.choice([-1, 1], count)
    columns = {"ts": (OPENS[:days].repeat(ticks_a_day) + into_day).as_unit("ns"), "symbol": symbol}
    columns |= {"price": mid + 0.01 * side, "size": 100.0, "side": side}
    return pd.DataFrame(columns | ({"bid": mid - 0.01, "ask": mid + 0.01} if quotes else {}))


def split(ticks, day, ratio):
    """The prices from that day on, with no word of it."""
    factor = np.where(ticks["ts"] >= OPENS[day], ratio, 1.0)
    prices = {name: ticks[name] * factor for name in ("price", "bid", "ask") if name in ticks}
    return ticks.assign(**prices, size=ticks["size"] / factor)


def stated(ticks, day, ratio):
    """With an adjustment row an hour before that day's open."""
    row = {"ts": OPENS[day] - pd.Timedelta("1h"), "symbol": ticks["symbol"].iloc[0], "side": 0}
    row = pd.DataFrame([row | {"kind": "adjustment", "ratio": ratio}])
    both = pd.concat([ticks if "kind" in ticks else ticks.assign(kind="trade"), row])
    return both.sort_values("ts", kind="stable", ignore_index=True)
