"""The labelling job in finmlkit, on the tick path, called in the quickest way that we found."""

import numpy as np
import pandas as pd
from finmlkit.bar.data_model import TradesData
from finmlkit.bar.kit import DollarBarKit
from finmlkit.feature.core.volatility import ewms
from finmlkit.label.kit import TBMLabel
from finmlkit.label.tbm import triple_barrier
from finmlkit.sampling.filters import cusum_filter
from peer_rounds import serve


def label(job: dict) -> tuple[int, int, int]:
    trades = TradesData(job["ts"], job["price"], job["size"], dt_index=job["index"], timestamp_unit="ns")
    kit = DollarBarKit(trades, float(job["threshold"]))
    bars = kit.build_ohlcv()
    close = bars["close"].to_numpy()
    volatility = ewms(bars["close"].pct_change(int(job["lookback"])).to_numpy(), 100)
    events = cusum_filter(close, float(job["multiple"]) * np.where(volatility > 0, volatility, np.inf))
    # It reads unset memory for an event with no later tick inside its horizon, such as a day's last.
    entries = kit.bar_close_indices[events]
    events = events[job["ts"].take(entries + 1, mode="clip") - job["ts"][entries] < job["horizon_ns"]]
    features = pd.DataFrame(
        {"target": volatility[events], "event_idx": kit.bar_close_indices[events]}, index=bars.index[events]
    )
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


serve(label, given_events)
