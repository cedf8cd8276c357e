"""Gives rows that were written before there were fills and adjustments the values that are true of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.tables import TIME


def with_later_columns(rows: pa.Table, config: Config) -> pa.Table:
    """`rows` are of any table, in today's columns. Older ones are NaN or null in those added since."""
    for position, name in enumerate(rows.column_names):
        if name in ("adjustment", "exit_adjustment"):
            rows = rows.set_column(position, name, pc.if_else(pc.is_nan(rows[name]), 1.0, rows[name]))
    lacks_fills = "fill_kind" in rows.column_names and rows["fill_kind"].null_count
    return _with_print_fills(rows, config) if lacks_fills else rows


def _with_print_fills(labels: pa.Table, config: Config) -> pa.Table:
    """Labels with no `fill_kind` filled at the print, and at once."""
    symbols = pc.unique(labels["symbol"])
    codes = pc.index_in(labels["symbol"], symbols).to_numpy()
    settings = [config.for_symbol(symbol) for symbol in symbols.to_pylist()]
    cost = np.array([one.meta.cost_bps / 10_000 for one in settings])[codes]
    horizon = np.array([_horizon_between_ticks(one) for one in settings], np.int64)[codes]

    entry_ts, signal_ts, resolved_ts = (
        labels[name].cast(pa.int64()).to_numpy() for name in ("entry_ts", "signal_ts", "resolved_ts")
    )
    at_deadline = (horizon > 0) & pc.equal(labels["barrier"], "vertical").to_numpy()
    exit_order_ts = np.where(at_deadline, np.clip(entry_ts + horizon, signal_ts, resolved_ts), resolved_ts)

    is_older = labels["fill_kind"].is_null()
    for name, values in {
        "exit_order_ts": pa.array(exit_order_ts, TIME),
        "entry_fill": labels["entry_price"],
        "exit_fill": labels["exit_price"],
        "fill_kind": "print",
        "net_ret": labels["ret"].to_numpy() - cost,
    }.items():
        column = pc.if_else(is_older, values, labels[name])
        labels = labels.set_column(labels.schema.get_field_index(name), name, column)
    return labels


def _horizon_between_ticks(settings: Settings) -> int:
    """In nanoseconds, or 0 if a bet ends only at a tick. Otherwise its exit order leaves at the deadline."""
    _, nanoseconds = parse_span(settings.barriers.horizon)
    return nanoseconds if settings.barriers.path == "ticks" else 0
