"""Keeps a trial's rows in a temporary file, and gives them back a stretch of time at a time.

An equity curve depends on the whole run, for its estimated spread, and a bet's fills are known only when it
ends. So the curve cannot be made as the ticks go by.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from firsttouch.analysis.adjusted import adjusted, adjusted_labels, factor_changes
from firsttouch.analysis.arrays import TableArray, by_symbol, table_array
from firsttouch.analysis.equity import Stretch
from firsttouch.connectors.storage.disk import OutputError
from firsttouch.engine.config.durations import ALWAYS, NEVER
from firsttouch.engine.step import Step

STRETCH_BARS = 16_384

# What an equity curve needs of each table.
COLUMNS = {
    "bars": ["symbol", "end_seq", "start_ts", "ts", "close", "adjustment"],
    "labels": (  # noqa: SIM905
        "symbol entry_seq entry_ts entry_price signal_ts side adjustment bet_size exit_seq exit_ts "
        "exit_price resolved_ts barrier ret exit_order_ts entry_fill exit_fill entry_spread exit_spread "
        "cost net_ret exit_adjustment"
    ).split(),
    "positions": ["symbol", "ts", "position"],
}
# The columns that hold the first and the last time of a row.
_SPANS = {"bars": ("ts", "ts"), "labels": ("entry_ts", "resolved_ts"), "positions": ("ts", "ts")}

_SCHEMA = """
BEGIN;
CREATE TABLE pieces (name TEXT, symbol INTEGER, first INTEGER, last INTEGER, count INTEGER, data BLOB);
CREATE INDEX by_time ON pieces (name, symbol, last, first);
CREATE TABLE whole_labels (data BLOB);
COMMIT;
"""


class Spill:
    """A trial's bars, labels and positions. A symbol's code is its position in `symbols`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.symbols: list[str] = []
        self._dtypes: dict[str, np.dtype[Any]] = {}
        self._adjusted: set[int] = set()
        with self._opened() as file:
            file.executescript(_SCHEMA)

    def add(self, step: Step, *, whole_labels: bool) -> None:
        with self._opened() as file:
            for name, columns in COLUMNS.items():
                if name in self._dtypes and not step.count(name):
                    continue
                table = step.record_columns(name, columns)
                self.symbols = list(dict.fromkeys([*self.symbols, *table["symbol"].unique().to_pylist()]))
                rows = table_array(table, self.symbols)
                self._dtypes[name], (first, last) = rows.dtype, _SPANS[name]
                for factor in {"adjustment", "exit_adjustment"}.intersection(columns):
                    self._adjusted.update(rows["symbol"][rows[factor] != 1].tolist())
                pieces = (
                    (name, code, int(own[first].min()), int(own[last].max()), len(own), own.tobytes())
                    for code, own in enumerate(by_symbol(rows, len(self.symbols)))
                    if len(own)
                )
                file.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", pieces)
            if whole_labels and step.count("labels"):
                batches = [(memoryview(batch.serialize()),) for batch in step.table("labels").to_batches()]
                file.executemany("INSERT INTO whole_labels VALUES (?)", batches)

    def whole_labels(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with self._opened() as file:
            for (data,) in file.execute("SELECT data FROM whole_labels ORDER BY rowid"):
                yield pa.ipc.read_record_batch(data, schema)

    def stretches(self, code: int) -> Iterator[tuple[Stretch, TableArray]]:
        """One symbol's rows in adjusted prices. With each stretch come the labels that began in it."""
        with self._opened() as file:
            changes = self._factor_changes(file, code)
            for start, after, until, stop in _cuts(file, code):
                bars = self._between(file, "bars", code, start, stop)
                labels = self._between(file, "labels", code, start, stop)
                labels = adjusted_labels(labels, np.concatenate([bars, changes]))
                # An earlier piece may hold the position that still stands.
                query = "SELECT max(last) FROM pieces WHERE name = 'positions' AND symbol = ? AND last < ?"
                [since] = file.execute(query, (code, start)).fetchone()
                positions = self._between(file, "positions", code, ALWAYS if since is None else since, stop)
                own = slice(*(int(np.count_nonzero(bars["ts"] <= edge)) for edge in (after, until)))
                began = (labels["entry_ts"] > after) & (labels["entry_ts"] <= until)
                yield Stretch(adjusted(bars), labels, positions, own), labels[began]

    def _factor_changes(self, file: sqlite3.Connection, code: int) -> TableArray:
        """Those of the whole run, since a bet can outlast its stretch."""
        changes, no_labels = (np.empty(0, self._dtypes[name]) for name in ("bars", "labels"))
        if code in self._adjusted:
            for bars in self._pieces(file, "bars", code, ALWAYS, NEVER):
                changes = factor_changes(np.concatenate([changes, bars]), no_labels)
            for labels in self._pieces(file, "labels", code, ALWAYS, NEVER):
                changes = factor_changes(changes, labels)
        return changes

    def _between(self, file: sqlite3.Connection, name: str, code: int, start: int, stop: int) -> TableArray:
        return np.concatenate([np.empty(0, self._dtypes[name]), *self._pieces(file, name, code, start, stop)])

    def _pieces(
        self, file: sqlite3.Connection, name: str, code: int, start: int, stop: int
    ) -> Iterator[TableArray]:
        """The rows whose spans touch this one, in the order in which they came."""
        query = "SELECT rowid FROM pieces WHERE name = ? AND symbol = ? AND last >= ? AND first <= ?"
        first, last = _SPANS[name]
        for piece in sorted(file.execute(query, (name, code, start, stop))):
            [data] = file.execute("SELECT data FROM pieces WHERE rowid = ?", piece).fetchone()
            rows = np.frombuffer(data, self._dtypes[name])
            yield rows[(rows[last] >= start) & (rows[first] <= stop)]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """Only for a moment, since a process may hold fewer open files than a sweep has trials."""
        try:
            with closing(sqlite3.connect(self._path)) as file, file:
                file.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
                yield file
        except sqlite3.OperationalError as error:
            raise OutputError(f"{self._path.parent}: cannot keep the sweep's rows there: {error}") from None


def _cuts(file: sqlite3.Connection, code: int) -> Iterator[tuple[int, int, int, int]]:
    """For each stretch: where its margin starts, the times that its own bars lie between, and where it stops.

    Cuts fall at the ends of pieces, and a margin reaches to the end of the neighbouring piece.
    """
    query = (
        "SELECT last, sum(count) FROM pieces WHERE name = 'bars' AND symbol = ? GROUP BY last ORDER BY last"
    )
    start = after = previous = ALWAYS
    bars, pieces = 0, file.execute(query, (code,))
    if (piece := pieces.fetchone()) is None:
        return
    for following in pieces:
        last, count = piece
        if (bars := bars + count) >= STRETCH_BARS:
            yield start, after, last, following[0]
            start, after, bars = previous, last, 0
        previous, piece = last, following
    yield start, after, NEVER, NEVER
