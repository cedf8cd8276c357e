"""A run's tables as numpy structured arrays, which are cheap to slice for a thousand symbols."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS

TableArray = NDArray[Any]
"""A structured array with a field for each column of a table."""
Floats = NDArray[np.float64]
Times = NDArray[np.int64]

BAR_COLUMNS = "symbol start_seq end_seq start_ts ts high low close ticks threshold".split()  # noqa: SIM905
SIGNAL_COLUMNS = (  # noqa: SIM905
    "symbol entry_seq entry_ts entry_price signal_ts side target profit_price stop_price spread "
    "score probability bet_size base_rate trusted volatile"
).split()
LABEL_COLUMNS = (
    SIGNAL_COLUMNS
    + (  # noqa: SIM905
        "exit_seq exit_ts exit_price resolved_ts barrier ret label meta_label uniqueness "
        "entry_fill exit_fill fill_kind net_ret"
    ).split()
)


def table_array(table: pa.Table, symbols: Sequence[str], **more: NDArray[Any]) -> TableArray:
    """Times become nanoseconds, and names their positions in `symbols`, BARRIERS and FILL_KINDS."""
    columns, names = {}, {"symbol": symbols, "barrier": BARRIERS, "fill_kind": FILL_KINDS}
    for name, column in zip(table.schema.names, table.columns, strict=True):
        if name in names:
            column = pc.index_in(column, pa.array(names[name], pa.string())).fill_null(-1)
        elif pa.types.is_timestamp(column.type):
            column = column.cast(pa.int64())
        columns[name] = column.to_numpy()
    columns |= more
    rows = np.empty(len(table), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        rows[name] = values
    return rows


def label_array(
    table: pa.Table, symbols: Sequence[str], others: Mapping[str, Floats] | None = None
) -> TableArray:
    """Labels in the order in which they became known."""
    rows = table_array(table.select(LABEL_COLUMNS), symbols, **(others or {}))
    return rows[np.lexsort((rows["symbol"], rows["resolved_ts"]))]


def by_symbol(rows: TableArray, symbols: int) -> list[TableArray]:
    """Each symbol's rows, in their order."""
    ordered = rows[np.argsort(rows["symbol"], kind="stable")]
    edges = np.searchsorted(ordered["symbol"], np.arange(symbols + 1))
    return [ordered[edges[code] : edges[code + 1]] for code in range(symbols)]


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
