"""The labelling job in finmlkit, on the tick path: by its bare kernels, and by its kits."""

import numpy as np
import pandas as pd
from finmlkit.bar.data_model import TradesData
from finmlkit.bar.kit import DollarBarKit
from finmlkit.bar.logic import _dollar_bar_indexer
from finmlkit.feature.core.volatility import ewms
from finmlkit.label.kit import TBMLabel
from finmlkit.label.tbm import triple_barrier
from finmlkit.sampling.filters import cusum_filter
from numba import njit
from peer_rounds import serve


def kernels(job: dict) -> tuple[int, int, int]:
    """Its fastest route, which makes no table and no open, high, low or volume."""
    closes_at = _as_array(_dollar_bar_indexer(job["price"], job["size"], float(job["threshold"])))[1:]
    events, targets = _events(job, closes_at)
    width, horizon_s = float(job["barriers"]), job["horizon_ns"] / 1e9
    labels = triple_barrier(
        job["ts"], job["price"], closes_at[events], targets, (width, width), horizon_s, 0.0, None, 0.0
    )[0]
    return len(closes_at), len(events), len(labels)


def kits(job: dict) -> tuple[int, int, int]:
    """They make tables, and also take a median for each bar."""
    trades = TradesData(job["ts"], job["price"], job["size"], dt_index=job["index"], timestamp_unit="ns")
    kit = DollarBarKit(trades, float(job["threshold"]))
    bars, closes_at = kit.build_ohlcv(), kit.bar_close_indices
    events, targets = _events(job, closes_at)
    features = pd.DataFrame({"target": targets, "event_idx": closes_at[events]}, index=bars.index[events])
    width, horizon = float(job["barriers"]), pd.Timedelta(int(job["horizon_ns"]))
    labeller = TBMLabel(features, "target", 0.0, (width, width), horizon, min_close_time=pd.Timedelta(0))
    return len(bars), len(events), len(labeller.compute_labels(trades)[1])


def given_events(job: dict) -> tuple[int]:
    """Its bare kernel, which gives four arrays and no table."""
    entries = np.searchsorted(job["ts"], job["event_ts"], "right") - 1
    targets, horizon = np.full(len(entries), job["target"]), float(job["horizon_s"])
    return (
        len(
            triple_barrier(job["ts"], job["price"], entries, targets, (1.0, 1.0), horizon, 0.0, None, 0.0)[0]
        ),
    )


@njit
def _as_array(positions: list[int]) -> np.ndarray:
    """Its indexer gives a numba list, which numpy takes longer to read than the indexer took to make."""
    return np.asarray(positions)


def _events(job: dict, closes_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bars that CUSUM picks, and the volatility at each."""
    close, lookback = job["price"][closes_at], int(job["lookback"])
    volatility = ewms(np.append([np.nan] * lookback, close[lookback:] / close[:-lookback] - 1), 100)
    events = cusum_filter(close, float(job["multiple"]) * np.where(volatility > 0, volatility, np.inf))
    # It reads unset memory for an event with no later tick inside its horizon, such as a day's last.
    entries = closes_at[events]
    events = events[job["ts"].take(entries + 1, mode="clip") - job["ts"][entries] < job["horizon_ns"]]
    return events, volatility[events]


serve(kernels, kits, given_events)
