"""A replay's output rows, on their way from the engine to a file or the caller."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Protocol

import pyarrow as pa

from firsttouch.engine.step import Step
from firsttouch.engine.tables import STREAMED_TABLES

_MOST_PARTS_HELD = 16
_MOST_BARS_HELD = 16_384


class NewRows(Protocol):
    """The output rows that one batch added, by table. A Step is one of these."""

    def table(self, name: str) -> pa.Table: ...

    def count(self, name: str) -> int: ...


class NewTable:
    """NewRows of one table, which is already an Arrow table. Ask only for a table that has a count."""

    def __init__(self, name: str, rows: pa.Table) -> None:
        self._tables: Mapping[str, pa.Table] = {name: rows}

    def table(self, name: str) -> pa.Table:
        return self._tables[name]

    def count(self, name: str) -> int:
        return len(self._tables.get(name, ()))


def joined(parts: Iterable[NewRows], name: str) -> list[pa.Table]:
    """One table's rows. Building a table has a fixed cost, so consecutive steps are built as one."""
    tables = []
    for _, alike in groupby((part for part in parts if part.count(name)), type):
        same = list(alike)
        steps = [part for part in same if isinstance(part, Step)]
        tables += [part.table(name) for part in ([Step.join(steps)] if steps else same)]
    return tables


class HeldRows:
    """Hands small steps to `write` several at a time, as a table's name and its rows."""

    def __init__(
        self, write: Callable[[str, pa.Table], None], tables: Sequence[str] = STREAMED_TABLES
    ) -> None:
        self._write, self._tables = write, tables
        self._parts: list[NewRows] = []

    def add(self, rows: NewRows) -> None:
        self._parts.append(rows)
        is_built = not isinstance(rows, Step)
        if is_built or len(self._parts) >= _MOST_PARTS_HELD or rows.count("bars") >= _MOST_BARS_HELD:
            self.flush()

    def flush(self) -> None:
        for name in self._tables:
            for table in joined(self._parts, name):
                self._write(name, table)
        self._parts = []
