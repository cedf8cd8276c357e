"""Moves the rows of a symbol with candles from their stamps to the times at which things happened."""

import numpy as np

from firsttouch.analysis.arrays import TableArray
from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.barriers import BARRIERS

_TOUCHED = [BARRIERS.index(name) for name in ("profit_take", "stop_loss")]


def in_known_time(
    bars: TableArray, labels: TableArray, unresolved: TableArray, settings: Settings
) -> tuple[TableArray, TableArray]:
    """The bars stamped at their close, and the labels with each exit at a barrier just before that close.

    No column has a bar's close time. But a signal is known at one, which tells the candles' length, and
    whatever leaves before the next bar opens leaves at this one's close or after it.
    """
    bets = [np.concatenate([labels[name], unresolved[name]]) for name in ("entry_ts", "signal_ts")]
    if not len(bets[0]):
        return bars, labels
    length = int(np.quantile(bets[1] - bets[0], 0.25, method="lower"))
    following = np.append(bars["start_ts"][1:], NEVER)
    bars, labels = bars.copy(), labels.copy()
    if length:
        orders = np.sort(np.concatenate([bets[1], labels["exit_order_ts"]]))
        latest = orders.take(orders.searchsorted(following, "right") - 1, mode="clip")
        latest = np.where((latest <= following) & (latest - bars["ts"] < 2 * length), latest, bars["ts"])
        bars["ts"] = np.maximum(np.minimum(bars["ts"] + length, following), latest)
    if settings.barriers.path == "ticks":
        touched = np.isin(labels["barrier"], _TOUCHED) & (labels["exit_order_ts"] > labels["signal_ts"])
        labels["exit_order_ts"] -= touched
    return bars, labels
