"""What belongs to a signal's row but is no number, and so cannot lie in the loop's memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.tables import SIGNAL_TEXTS


class SignalObjects:
    """The columns SIGNAL_TEXTS, and a waiting event's `place`. One that was never set costs nothing."""

    def __init__(self) -> None:
        self._columns: dict[str, NDArray[np.object_]] = {}
        self._rows = 0

    def grow(self, rows: int) -> None:
        self._rows = rows
        for name, column in self._columns.items():
            self._columns[name] = np.append(column, np.empty(rows - len(column), object))

    def set(self, name: str, rows: NDArray[np.int64] | int, values: Any) -> None:
        if name not in self._columns:
            self._columns[name] = np.empty(self._rows, object)
        self._columns[name][rows] = values

    def get(self, name: str, rows: NDArray[np.int64]) -> list[Any]:
        return self._columns[name][rows].tolist() if name in self._columns else [None] * len(rows)

    def shown(self, rows: NDArray[np.int64]) -> dict[str, NDArray[np.object_]]:
        return {name: self._columns[name][rows] for name in SIGNAL_TEXTS if name in self._columns}

    def clear(self, rows: NDArray[np.int64]) -> None:
        for column in self._columns.values():
            column[rows] = None
