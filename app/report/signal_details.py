"""The columns of labels and open signals that only the report reads: ids, features and a few more."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, Times
from firsttouch.results.reader import ResultReader
from firsttouch.terminal import printable

_REMARKS = {"event_id": "Event's id", "model": "Scored by", "ambiguous": "Both barriers in one candle"}
DIGITS = 5
LONGEST_NAME = 100

RowIndexes = NDArray[np.intp]


class SignalDetails:
    """Holds them for the rows of the labels table, followed by those of the open signals."""

    def __init__(self, results: ResultReader) -> None:
        tables = [results.table(name, _wanted(results, name)) for name in ("labels", "open")]
        table = pa.concat_tables(tables, promote_options="default").combine_chunks()
        columns = [name for name in table.schema.names if name.startswith("f_")]
        self.feature_names = [printable(name.removeprefix("f_"))[:LONGEST_NAME] for name in columns]
        self.features: Floats = np.empty((len(table), len(columns)))
        for position, name in enumerate(columns):
            self.features[:, position] = table[name].to_numpy()
        self._table = table.drop_columns(columns)

    def event_times(self, rows: RowIndexes) -> Times:
        times: Times = self._table["event_ts"].take(rows).cast(pa.int64()).to_numpy()
        return times

    def of(self, rows: RowIndexes) -> dict[str, Any]:
        """For the page: the ids, and pairs of a name and its values."""
        table = self._table.take(rows)
        remarks = [
            (title, [_as_text(value) for value in table[name].to_pylist()])
            for name, title in _REMARKS.items()
        ]
        features = zip(self.feature_names, _significant(self.features[rows].T), strict=True)
        return {
            "id": [printable(one) for one in table["id"].to_pylist()],
            "features": [(name, values) for name, values in features if not np.isnan(values).all()],
            "remarks": [(title, values) for title, values in remarks if any(values)],
        }


def _wanted(results: ResultReader, table: str) -> list[str]:
    names = results.run["tables"][table]["columns"] if results.folder else results.table(table).schema.names
    remarks = [name for name in _REMARKS if name != "ambiguous" or table == "labels"]
    return ["id", "event_ts", *remarks, *(name for name in names if name.startswith("f_"))]


def _as_text(value: str | bool | None) -> str:
    return "yes" if value is True else printable(value or "")[:LONGEST_NAME]


def _significant(values: Floats) -> Floats:
    """Rounded so that JSON writes few digits. That takes a power of ten which a float holds exactly."""
    with np.errstate(all="ignore"):
        decimals = np.nan_to_num(DIGITS - 1 - np.floor(np.log10(np.abs(values))), posinf=0).clip(0, None)
        return np.where(decimals <= 22, np.round(values * 10**decimals) / 10**decimals, values)
