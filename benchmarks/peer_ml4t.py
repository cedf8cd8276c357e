"""The labelling job in ml4t-engineer's bare kernels, and given events through its public function."""

import numpy as np
import pandas as pd
import polars as pl
from ml4t.engineer.bars.vectorized import _assign_dollar_bar_ids
from ml4t.engineer.config import LabelingConfig
from ml4t.engineer.labeling import triple_barrier_labels
from ml4t.engineer.labeling.numba_ops import _apply_triple_barrier_nb
from numba import njit
from peer_rounds import serve


def kernels(job: dict) -> tuple[int, int, int]:
    """Its fastest route, which makes no table and no open, high, low or volume."""
    ts, price = job["ts"], job["price"]
    bar_ids = _assign_dollar_bar_ids(price, job["size"], float(job["threshold"]))
    closes_at = np.searchsorted(bar_ids, np.arange(1, bar_ids[-1] + 1, dtype=bar_ids.dtype)) - 1
    close = pd.Series(price[closes_at])
    volatility = close.pct_change(int(job["lookback"])).ewm(span=100, min_periods=20).std().to_numpy()
    events = np.flatnonzero(_cusum(np.log(close).diff().to_numpy(), float(job["multiple"]) * volatility))
    entries, widths = closes_at[events], float(job["barriers"]) * volatility[events]
    horizons = np.searchsorted(ts, ts[entries] + job["horizon_ns"], "right") - 1 - entries
    sides, no_trailing = np.ones(len(entries), np.int32), np.zeros(len(entries))
    labels = _apply_triple_barrier_nb(*[price] * 4, entries, widths, widths, horizons, sides, no_trailing)[0]
    return len(closes_at), len(events), len(labels)


@njit
def _cusum(returns: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """It has no CUSUM filter, so it is given a compiled one."""
    fired, rise, fall = np.zeros(len(returns), np.bool_), 0.0, 0.0
    for bar in np.flatnonzero(thresholds > 0):
        rise, fall = max(rise + returns[bar], 0.0), min(fall + returns[bar], 0.0)
        if fall < -thresholds[bar]:
            fired[bar], fall = True, 0.0
        elif rise > thresholds[bar]:
            fired[bar], rise = True, 0.0
    return fired


def frame_of(job: dict) -> pl.DataFrame:
    """Built once, in the untimed first round."""
    if "frame" not in job:
        rows = pl.DataFrame(
            {name: values for name, values in job.items() if getattr(values, "ndim", 0) and name != "index"}
        )
        rows = rows.with_columns(pl.col("ts").cast(pl.Datetime("ns")))
        job["frame"] = rows.with_columns(event_time=pl.when("is_event").then("ts")).drop("is_event")
    return job["frame"]


def given_candles(job: dict) -> tuple[int]:
    """It labels the rows that have an `event_time`."""
    config = LabelingConfig.triple_barrier(
        float(job["target"]), float(job["target"]), int(job["horizon_bars"])
    )
    prices = {"price_col": "close", "open_col": "open", "high_col": "high", "low_col": "low"}
    labels = triple_barrier_labels(frame_of(job), config, timestamp_col="ts", group_col="symbol", **prices)
    return (labels["label"].count(),)


serve(kernels, given_candles)
