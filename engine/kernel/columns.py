"""Copies out of the loop's records the fields that a table shows, as columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine import tables
from firsttouch.engine.kernel.records import CLOSED_BAR
from firsttouch.engine.operators.compiled import entry_point
from firsttouch.engine.operators.positions import CHANGE
from firsttouch.engine.operators.record import WORD, Records, as_words
from firsttouch.engine.operators.signals import SIGNAL

# A signal's columns that are no field of its record itself, with the path to the field that holds them.
_OF_SIGNALS = {
    **{name: (part, name) for part in ("ending", "outcome") for name in SIGNAL.dtype[part].names or ()},
    "symbol": ("transient", "symbol"),
    "event_ts": ("event", "ts"),
    "entry_fill": ("entry_order", "price"),
    "entry_spread": ("entry_order", "spread"),
    "exit_fill": ("exit_order", "price"),
    "exit_spread": ("exit_order", "spread"),
    "exit_order_ts": ("exit_order", "leaves_ts"),
}


class TableFields:
    """Which word of a record each of a table's columns is. A signal's `id` is there as its `repeat`."""

    def __init__(self, table: str) -> None:
        record = {"bars": CLOSED_BAR, "positions": CHANGE}.get(table, SIGNAL)
        names = [name for name in tables.schemas(())[table].names if name not in tables.SIGNAL_TEXTS]
        self.names = ["repeat" if name == "id" else name for name in names]
        paths = _OF_SIGNALS if record is SIGNAL else {}
        fields = [_field(record.dtype, paths.get(name, (name,))) for name in self.names]
        self._dtypes = [dtype for dtype, _ in fields]
        self._words = np.array([offset // WORD for _, offset in fields])

    def gather(self, records: Records, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """A row of words for each column."""
        words = np.empty((len(self._words), len(rows)), np.int64)
        _gather(as_words(records), rows, self._words, words)
        return words

    def columns(self, words: NDArray[np.int64]) -> Iterator[tuple[str, NDArray[Any]]]:
        return zip(self.names, map(np.ndarray.view, words, self._dtypes), strict=True)


def _field(dtype: np.dtype[Any], path: tuple[str, ...]) -> tuple[np.dtype[Any], int]:
    offset = 0
    for name in path:
        assert dtype.fields is not None
        dtype, within = dtype.fields[name][:2]
        offset += within
    return dtype, offset


FIELDS = {table: TableFields(table) for table in tables.TABLES if table != "rejects"}


@entry_point
def _gather(
    records: NDArray[np.int64], rows: NDArray[np.int64], fields: NDArray[np.int64], words: NDArray[np.int64]
) -> None:
    # A few records at a time stay in the cache while each column is written.
    for start in range(0, len(rows), 16):
        for column in range(len(fields)):
            field = np.uint64(fields[column])
            for position in range(np.uint64(start), np.uint64(min(start + 16, len(rows)))):
                words[column, position] = records[np.uint64(rows[position]), field]
