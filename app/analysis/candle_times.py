"""Moves the rows of a symbol with candles from their stamps to the times at which things happened."""

from collections import Counter

import numpy as np

from firsttouch.analysis.arrays import TableArray
from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.barriers import BARRIERS

_TOUCHED = [BARRIERS.index(name) for name in ("profit_take", "stop_loss")]


def candle_length(delays: Counter[int]) -> int | None:
    """The lower quartile of `delays`, which counts signals by `signal_ts - entry_ts`. None if it is empty.

    No column has a candle's end. But a signal is known at that end, unless something held it up.
    """
    if not delays:
        return None
    values, counts = np.array(sorted(delays.items())).T
    return int(values[np.searchsorted(np.cumsum(counts), (counts.sum() - 1) // 4, "right")])


def in_known_time(
    bars: TableArray, labels: TableArray, unresolved: TableArray, settings: Settings, length: int
) -> tuple[TableArray, TableArray]:
    """The bars stamped at their close, and the labels with each exit at a barrier just before that close.

    If an order left between a bar's end and the next one's open, the bar's close is moved to that order.
    """
    following = np.append(bars["start_ts"][1:], NEVER)
    bars, labels = bars.copy(), labels.copy()
    if length:
        orders = np.concatenate([labels["signal_ts"], unresolved["signal_ts"], labels["exit_order_ts"]])
        orders = np.append(np.sort(orders), NEVER)
        latest = orders.take(orders[:-1].searchsorted(following, "right") - 1, mode="clip")
        latest = np.where((latest <= following) & (latest < bars["ts"] + 2 * length), latest, bars["ts"])
        bars["ts"] = np.maximum(np.minimum(bars["ts"] + length, following), latest)
    if settings.barriers.path == "ticks":
        touched = np.isin(labels["barrier"], _TOUCHED) & (labels["exit_order_ts"] > labels["signal_ts"])
        labels["exit_order_ts"] -= touched
    return bars, labels
