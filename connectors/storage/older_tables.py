"""Gives rows that an earlier release wrote their true values in the columns that came later."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.tables import TIME


def with_later_columns(rows: pa.Table, config: Config) -> pa.Table:
    """`rows` are of any table, in today's columns. Older ones are NaN or null in those added since.

    `config` is the one that made them, before any change of model or costs.
    """
    for position, name in enumerate(rows.column_names):
        if name in ("adjustment", "exit_adjustment"):
            rows = rows.set_column(position, name, pc.if_else(pc.is_nan(rows[name]), 1.0, rows[name]))
    if "entry_ts" in rows.column_names and rows["event_ts"].null_count:
        rows = _with_own_events(rows, config)
    lacks_fills = "fill_kind" in rows.column_names and rows["fill_kind"].null_count
    return _with_print_fills(rows, config) if lacks_fills else rows


def _with_own_events(signals: pa.Table, config: Config) -> pa.Table:
    """Signals and labels with no `event_ts` came from the engine's own events, on ticks."""
    codes, settings = _settings_by_row(signals, config)
    models = pa.array([None if one.meta.model == "none" else one.meta.model for one in settings], pa.string())
    costs = np.array([one.meta.cost_bps / 10_000 for one in settings])[codes]
    values = {"event_ts": signals["entry_ts"], "model": models.take(codes), "ambiguous": False, "cost": costs}
    return _filled(signals, signals["event_ts"].is_null(), values)


def _settings_by_row(rows: pa.Table, config: Config) -> tuple[NDArray[np.integer[Any]], list[Settings]]:
    """For each row, a position in the list."""
    symbols = pc.unique(rows["symbol"])
    codes = pc.index_in(rows["symbol"], symbols).to_numpy()
    return codes, [config.for_symbol(symbol) for symbol in symbols.to_pylist()]


def _filled(rows: pa.Table, is_older: pa.ChunkedArray, values: Mapping[str, Any]) -> pa.Table:
    for position, name in enumerate(rows.column_names):
        if name in values:
            rows = rows.set_column(position, name, pc.if_else(is_older, values[name], rows[name]))
    return rows


def _with_print_fills(labels: pa.Table, config: Config) -> pa.Table:
    """Labels with no `fill_kind` filled at the print, and at once."""
    codes, settings = _settings_by_row(labels, config)
    horizon = np.array([_horizon_between_ticks(one) for one in settings], np.int64)[codes]

    entry_ts, signal_ts, resolved_ts = (
        labels[name].cast(pa.int64()).to_numpy() for name in ("entry_ts", "signal_ts", "resolved_ts")
    )
    at_deadline = (horizon > 0) & pc.equal(labels["barrier"], "vertical").to_numpy()
    exit_order_ts = np.where(at_deadline, np.clip(entry_ts + horizon, signal_ts, resolved_ts), resolved_ts)

    values = {
        "exit_order_ts": pa.array(exit_order_ts, TIME),
        "entry_fill": labels["entry_price"],
        "exit_fill": labels["exit_price"],
        "fill_kind": "print",
        "net_ret": pc.subtract(labels["ret"], labels["cost"]),
    }
    return _filled(labels, labels["fill_kind"].is_null(), values)


def _horizon_between_ticks(settings: Settings) -> int:
    """In nanoseconds, or 0 if a bet ends only at a tick. Otherwise its exit order leaves at the deadline."""
    _, nanoseconds = parse_span(settings.barriers.horizon)
    return nanoseconds if settings.barriers.path == "ticks" else 0
