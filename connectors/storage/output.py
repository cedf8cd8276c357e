"""Writes the five tables and run.json to a folder, and reads them back."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from firsttouch import __version__
from firsttouch.connectors.storage import folder as layout
from firsttouch.connectors.storage.disk import OutputError, explained, locked, made, sync, write_durably
from firsttouch.connectors.storage.folder import read_run, read_table
from firsttouch.connectors.storage.formats import FORMATS, TableWriter
from firsttouch.engine.errors import nearest
from firsttouch.engine.tables import TABLES

__all__ = ["OutputError", "OutputWriter", "read_run", "read_table"]

_TYPE_NAMES = {kind: name for name, kind in layout.TYPES.items()}


class OutputWriter:
    """Nothing shows in the folder until `commit`, and a failure before then leaves it as it was.

    An earlier run's tables are replaced. Files that are not ours, and tables that a state file adds to, are
    refused unless `overwrite` is set. `continuing` leaves that last choice to the caller, who looks at
    `earlier` and may call `keep_earlier_rows`; an `out_format` of None is then the folder's own.
    """

    def __init__(
        self,
        folder: layout.Folder,
        out_format: str | None,
        schemas: Mapping[str, pa.Schema],
        *,
        overwrite: bool = False,
        continuing: bool = False,
    ) -> None:
        if out_format is not None and out_format not in FORMATS:
            raise OutputError(
                f"no output format {out_format!r}; the nearest is {nearest(out_format, FORMATS)!r}"
            )
        self.folder = Path(folder)
        self.earlier: dict[str, Any] | None = None
        """The run.json that was in the folder."""
        self._asked_format = out_format
        self._schemas = schemas
        self._overwrite = overwrite
        self._continuing = continuing
        self._staging = self.folder / layout.STAGING
        self._tables: dict[str, TableWriter] = {}

    @property
    def out_format(self) -> str:
        inherited = self.earlier["out_format"] if self.earlier and self._continuing else "parquet"
        return self._asked_format or inherited

    def __enter__(self) -> Self:
        with explained("write there", self.folder), ExitStack() as stack:
            stack.enter_context(made(self.folder))
            stack.enter_context(locked(self.folder / layout.LOCK, self.folder))
            layout.finish_commit(self.folder)
            with suppress(layout.NoRun):
                self.earlier = read_run(self.folder)
            self._refuse_to_destroy()
            self._discard()
            self._staging.mkdir()
            stack.callback(self._discard)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def keep_earlier_rows(self) -> None:
        """Starts each table but `open` with the rows that it has now. Call it before any `write`."""
        assert self.earlier is not None and not self._tables
        same_text_format = self.earlier["out_format"] == self.out_format != "parquet"
        for name in TABLES:
            if name == "open":
                continue
            entry, schema = self.earlier["tables"][name], layout.stored_schema(self.earlier, name)
            path = self.folder / f"{name}.{self.earlier['out_format']}"
            if not path.is_file() or path.stat().st_size != entry["bytes"]:
                raise OutputError(
                    f"{path}: missing or changed since the last run, so it cannot be added to; "
                    "put it back, or continue in a new --out"
                )
            # A feature that only an override for an absent symbol named may have left the config since.
            wanted = self._schemas[name]
            gone = [field for field in schema if field.name not in wanted.names]
            self._schemas = {**self._schemas, name: pa.schema([*wanted, *gone])}
            if same_text_format and schema == self._schemas[name]:
                with explained("write there", self.folder):
                    shutil.copyfile(path, self._staging / path.name)
                    self._table(name, entry["rows"])
            else:
                for chunk in layout.read_chunks(self.folder, self.earlier, name, schema.names):
                    self.write(name, chunk)

    def write(self, name: str, rows: pa.Table) -> None:
        with explained("write there", self.folder):
            self._table(name).write(rows)

    def commit(self, run: Mapping[str, Any]) -> None:
        """Shows the tables, with `run` and a description of them in run.json."""
        with explained("write there", self.folder):
            # 1. Every file is whole and on the disk.
            header = {
                "format": layout.FORMAT,
                "format_version": layout.FORMAT_VERSION,
                "version": __version__,
            }
            footer = {"out_format": self.out_format, "tables": {name: self._finish(name) for name in TABLES}}
            text = json.dumps({**header, **run, **header, **footer}, indent=2, allow_nan=False)
            write_durably(self._staging / layout.RUN, text.encode() + b"\n")
            for staged in self._staging.iterdir():
                with suppress(FileNotFoundError):
                    shutil.copymode(self.folder / staged.name, staged)
            sync(self._staging)
            # 2. One rename commits them.
            os.replace(self._staging, self.folder / layout.READY)
            sync(self.folder)
            # 3. They move into place.
            layout.finish_commit(self.folder)

    def _table(self, name: str, rows_present: int = 0) -> TableWriter:
        if name not in self._tables:
            path = self._staging / f"{name}.{self.out_format}"
            self._tables[name] = TableWriter(path, self.out_format, self._schemas[name], rows_present)
        return self._tables[name]

    def _finish(self, name: str) -> dict[str, Any]:
        table = self._table(name)
        table.finish()
        sync(table.path)
        columns = {field.name: _TYPE_NAMES[field.type] for field in self._schemas[name]}
        return {"rows": table.rows, "bytes": table.path.stat().st_size, "columns": columns}

    def _refuse_to_destroy(self) -> None:
        ours = [layout.RUN, *layout.file_names(self.earlier["out_format"])] if self.earlier else []
        for name in [*layout.file_names(self.out_format), layout.RUN]:
            path = self.folder / name
            if path.is_dir():
                raise OutputError(f"{path}: is a folder, where a file must go; choose another --out")
            if path.exists() and name not in ours and not self._overwrite:
                raise OutputError(
                    f"{path}: exists, and no {layout.RUN} there says that firsttouch wrote it; "
                    "move it, or choose another --out"
                )
        if self.earlier and self.earlier.get("state") and not (self._continuing or self._overwrite):
            raise OutputError(
                f"{self.folder}: holds tables that `replay --state` adds to, and they would be lost; "
                "replay with that --state, or choose another --out"
            )

    def _discard(self) -> None:
        for table in self._tables.values():
            # After a full disk, closing fails too.
            with suppress(OSError, ValueError):
                table.close()
        shutil.rmtree(self._staging, ignore_errors=True)
