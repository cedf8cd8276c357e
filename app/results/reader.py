"""One way to read a run's tables, whether they are in memory or in an output folder."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

import pyarrow as pa

from firsttouch.connectors.storage.folder import read_run, read_table
from firsttouch.engine.errors import ConfigError, InputError, nearest

if TYPE_CHECKING:
    from firsttouch.api import Result

ResultSource = Union["Result", str, os.PathLike[str]]


class ResultReader:
    """Gives run.json's contents and the tables of a Result or an output folder."""

    def __init__(self, source: ResultSource) -> None:
        self._source: Result | Path
        self.run: dict[str, Any]
        if isinstance(source, str | os.PathLike):
            self._source = Path(source).expanduser()
            self.run = read_run(self._source)
        elif all(hasattr(type(source), name) for name in ("run", "table")):
            self._source, self.run = source, source.run
        else:
            raise InputError(
                f"expected the result of ft.replay or an output folder, not {type(source).__name__}"
            )

    @property
    def folder(self) -> Path | None:
        return self._source if isinstance(self._source, Path) else None

    def count(self, name: str) -> int:
        """The number of rows in a table, without reading it."""
        if isinstance(self._source, Path):
            return int(self.run["tables"].get(name, {}).get("rows", 0))
        return int(self.run["counts"]["open"] if name == "open" else self.run["this_run"]["added"][name])

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if isinstance(self._source, Path):
            return read_table(self._source, name, columns)
        table = self._source.table(name)
        return table if columns is None else table.select(columns)


def chosen_symbols(symbols: str | Iterable[str] | None, known: Collection[str], table: str) -> list[str]:
    """Checks a `symbols` keyword against those that are `known` to have rows in `table`."""
    if symbols is None:
        return sorted(known)
    wanted = [symbols] if isinstance(symbols, str) else list(symbols)
    if not wanted:
        raise ConfigError("symbols: is empty; leave it out to take them all")
    for symbol in wanted:
        if symbol not in known:
            by_lower_case = {name.lower(): name for name in sorted(known)}
            hint = f"; the nearest is {by_lower_case[nearest(str(symbol), by_lower_case)]!r}" if known else ""
            raise ConfigError(f"symbols: {symbol!r} has no {table}{hint}")
    return sorted(set(wanted))
