"""The shapes that events have in Python besides a table: an index, a Series, or a list of times."""

import datetime as dt
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from firsttouch.connectors.sources.layouts.common_names import is_known
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import GivenEvent

_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?")


def as_table(events: Any) -> Any:
    """A table in place of any of these. Paths and tables stay as they are."""
    if isinstance(events, dt.date | np.datetime64) or _is_written_time(events):
        events = [events]
    elif isinstance(events, Iterator | set | frozenset):
        events = list(events)
    if isinstance(events, pa.Array | pa.ChunkedArray):
        return pa.table({"ts": events})
    if isinstance(events, pd.DataFrame):
        for name in events.select_dtypes("timedelta").columns.intersection(["end", "t1"]):
            raise InputError(f"events: {name} holds durations; give times, as the event's time plus each")
    if isinstance(events, pd.Series):
        return _of_series(events)
    if type(events).__name__ == "Series":
        return pa.table({"ts": events.to_arrow()})
    if isinstance(events, pd.MultiIndex):
        return pd.DataFrame(index=events)
    if isinstance(events, list | tuple) and events and all(isinstance(one, GivenEvent) for one in events):
        return pd.DataFrame(
            [{**(one.columns or {}), **one._asdict(), "columns": None} for one in events], dtype=object
        ).drop(columns="columns")
    is_list = isinstance(events, list | tuple) and (not events or _is_time(events[0]))
    is_array = isinstance(events, np.ndarray) and events.ndim == 1 and not events.dtype.names
    if is_list or is_array or isinstance(events, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.DataFrame({"ts": pd.Index(events)}, copy=False)
    return events


def _is_time(value: object) -> bool:
    return isinstance(value, dt.date | np.datetime64 | int | np.integer | None) or _is_written_time(value)


def _is_written_time(value: object) -> bool:
    return isinstance(value, str) and bool(_TIME.fullmatch(value)) and not os.path.exists(value)


def _of_series(values: "pd.Series[Any]") -> pd.DataFrame:
    """Where the index has the times, the values say something of each event, or whether it is one."""
    index = values.index
    if not any(isinstance(index.get_level_values(level), pd.DatetimeIndex) for level in range(index.nlevels)):
        return pd.DataFrame({"ts": values.array}, copy=False)
    if index.nlevels == 1:
        values = values.rename_axis("ts")
    if pd.api.types.is_bool_dtype(values):
        return pd.DataFrame(index=values.index[values.to_numpy(bool, na_value=False)])
    if pd.api.types.is_timedelta64_dtype(values) and index.nlevels == 1:
        return (values + index).to_frame("end")
    if pd.api.types.is_datetime64_any_dtype(values):
        is_own_index = index.nlevels == 1 and pd.Index(values).equals(index)
        return pd.DataFrame(index=values.index) if is_own_index else values.to_frame("end")
    name = "value" if values.name is None else values.name
    if str(name).lower() != "side" and (is_known(str(name), of_events=True) or not _are_sides(values)):
        return values.to_frame(name)
    # A blank here means no signal. In a table it leaves the side to the primary, which could make it long.
    if pd.api.types.is_numeric_dtype(values):
        return values.fillna(0).to_frame("side")
    return values.astype(object).where(values.notna(), "0").astype(str).to_frame("side")


def _are_sides(values: "pd.Series[Any]") -> bool:
    return bool(values.dropna().isin([1, -1, 0, "buy", "sell", "long", "short"]).all())
