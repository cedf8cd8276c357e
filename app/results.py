"""One way to read a run's tables, whether they are in memory or in an output folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

import pyarrow as pa

from firsttouch.connectors.storage.folder import read_run, read_table
from firsttouch.engine.errors import InputError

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

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if isinstance(self._source, Path):
            return read_table(self._source, name, columns)
        table = self._source.table(name)
        return table if columns is None else table.select(columns)
