"""A run's tables as numpy structured arrays, which are cheap to slice for a thousand symbols."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine.operators.barriers import BARRIERS, BREAK
from firsttouch.engine.operators.orders import FILL_KINDS

TableArray = NDArray[Any]
"""A structured array with a field for each column of a table."""
Floats = NDArray[np.float64]
Times = NDArray[np.int64]

BAR_COLUMNS = "symbol start_seq end_seq start_ts ts high low close ticks threshold adjustment".split()  # noqa: SIM905
SIGNAL_COLUMNS = (  # noqa: SIM905
    "symbol entry_seq entry_ts entry_price signal_ts side target profit_price stop_price spread adjustment "
    "score probability bet_size base_rate trusted volatile"
).split()
LABEL_COLUMNS = (
    SIGNAL_COLUMNS
    + (  # noqa: SIM905
        "exit_seq exit_ts exit_price resolved_ts barrier ret label meta_label uniqueness "
        "exit_order_ts entry_fill exit_fill entry_spread exit_spread fill_kind cost net_ret exit_adjustment"
    ).split()
)


def table_array(table: pa.Table, symbols: Sequence[str]) -> TableArray:
    """Times become nanoseconds, and names their positions in `symbols`, BARRIERS and FILL_KINDS."""
    columns, names = {}, {"symbol": symbols, "barrier": BARRIERS, "fill_kind": FILL_KINDS}
    for name, column in zip(table.schema.names, table.columns, strict=True):
        if name in names:
            column = pc.index_in(column, pa.array(names[name], pa.string())).fill_null(-1)
        elif pa.types.is_timestamp(column.type):
            column = column.cast(pa.int64())
        columns[name] = column.to_numpy()
    return _array(columns)


def as_they_became_known(labels: TableArray) -> TableArray:
    return labels[np.lexsort((labels["symbol"], labels["resolved_ts"]))]


def with_columns(rows: TableArray, columns: Mapping[str, NDArray[Any]]) -> TableArray:
    return _array({name: rows[name] for name in rows.dtype.names or ()} | dict(columns)) if columns else rows


def _array(columns: Mapping[str, NDArray[Any]]) -> TableArray:
    rows = np.empty(len(columns["symbol"]), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        rows[name] = values
    return rows


def by_symbol(rows: TableArray, symbols: int) -> list[TableArray]:
    """Each symbol's rows, in their order."""
    ordered = rows[np.argsort(rows["symbol"], kind="stable")]
    edges = np.searchsorted(ordered["symbol"], np.arange(symbols + 1))
    return [ordered[edges[code] : edges[code + 1]] for code in range(symbols)]


def counted(labels: TableArray) -> TableArray:
    """The labels that no break ended. Only those say anything of a bet."""
    kept = labels["barrier"] != BREAK
    return labels if kept.all() else labels[kept]


def shown_barriers(counts: Mapping[str, int]) -> list[str]:
    """The three barriers, and `close` if it has ended any label."""
    return [name for name in BARRIERS if name != "break" and (name != "close" or counts.get(name))]


def modelled(labels: TableArray) -> TableArray:
    """The labels of symbols that have a meta-model."""
    scored = ~np.isnan(labels["score"])
    return labels if scored.all() else labels[scored]


def positions_by_symbol(labels: TableArray) -> list[NDArray[np.intp]]:
    """For each symbol that has labels, their positions in order of entry."""
    order = np.lexsort((labels["entry_seq"], labels["symbol"]))
    return np.split(order, np.flatnonzero(np.diff(labels["symbol"][order])) + 1)


def evenly_spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most this many evenly spaced positions, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
