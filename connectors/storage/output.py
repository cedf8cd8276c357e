"""Writes the tables and run.json to a folder, and reads them back."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa

from firsttouch.connectors.storage.disk import (
    OutputError,
    ensure_folder,
    explain_os_errors,
    locked,
    sync,
    write_durably,
)
from firsttouch.connectors.storage.folder import (
    FORMAT,
    FORMAT_VERSION,
    LOCK_FILE,
    READY_FOLDER,
    RUN_FILE,
    STAGING_FOLDER,
    TYPES,
    Folder,
    NoRunError,
    file_names,
    finish_commit,
    read_chunks,
    read_run,
    read_run_file,
    read_table,
    stored_schema,
    table_schema,
    written_files,
)
from firsttouch.connectors.storage.formats import FORMATS, TableWriter
from firsttouch.connectors.storage.many_symbols import MOST_INLINE, SYMBOLS_FILE, write_symbols
from firsttouch.engine.errors import nearest
from firsttouch.engine.tables import TABLES
from firsttouch.engine.version import __version__

__all__ = ["OutputError", "OutputWriter", "read_run", "read_table"]

_TYPE_NAMES = {kind: name for name, kind in TYPES.items()}


class OutputWriter:
    """Writes a run's tables to a folder. Nothing shows there until `commit`, so a failure changes nothing.

    An earlier run's tables are replaced. Unless `overwrite` is set, it refuses to replace files that
    firsttouch did not write, or tables that a state file adds to.

    With `continuing`, a state's tables are not refused: the caller checks `earlier`, and calls
    `keep_earlier_rows` to add to them. An `out_format` of None then means the folder's current format.
    """

    def __init__(
        self,
        folder: Folder,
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
        self._staging = self.folder / STAGING_FOLDER
        self._tables: dict[str, TableWriter] = {}

    @property
    def out_format(self) -> str:
        inherited = self.earlier["out_format"] if self.earlier and self._continuing else "parquet"
        return self._asked_format or inherited

    def __enter__(self) -> Self:
        with explain_os_errors("write there", self.folder), ExitStack() as stack:
            stack.enter_context(ensure_folder(self.folder))
            stack.enter_context(locked(self.folder / LOCK_FILE, self.folder))
            finish_commit(self.folder)
            with suppress(NoRunError):
                self.earlier = read_run_file(self.folder)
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
            if name == "open" or name not in self.earlier["tables"]:
                continue
            entry, schema = self.earlier["tables"][name], stored_schema(self.earlier, name)
            path = self.folder / f"{name}.{self.earlier['out_format']}"
            if not path.is_file() or path.stat().st_size != entry["bytes"]:
                raise OutputError(
                    f"{path}: missing or changed since the last run, so it cannot be added to; "
                    "put it back, or continue in a new --out"
                )
            # Keep the columns of features that the config no longer names, such as an unused override's.
            wanted = self._schemas[name]
            gone = [field for field in schema if field.name not in wanted.names]
            self._schemas = {**self._schemas, name: pa.schema([*wanted, *gone])}
            if same_text_format and schema == self._schemas[name]:
                with explain_os_errors("write there", self.folder):
                    shutil.copyfile(path, self._staging / path.name)
                    self._table(name, entry["rows"])
            else:
                for chunk in read_chunks(
                    self.folder, self.earlier, name, table_schema(self.earlier, name).names
                ):
                    self.write(name, chunk)

    def write(self, name: str, rows: pa.Table) -> None:
        with explain_os_errors("write there", self.folder):
            self._table(name).write(rows)

    @contextmanager
    def spill_folder(self) -> Iterator[Path]:
        """For jobs' rows. It lies among the unfinished tables, so after a kill the next run removes it."""
        folder = self._staging / f"jobs-{uuid4().hex}"
        with explain_os_errors("write there", self.folder):
            folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self, run: Mapping[str, Any]) -> None:
        """Puts the tables in place, with `run` and a description of the tables in run.json."""
        with explain_os_errors("write there", self.folder):
            # 1. Every file is whole and on the disk.
            header = {
                "format": FORMAT,
                "format_version": FORMAT_VERSION,
                "version": __version__,
            }
            footer = {"out_format": self.out_format, "tables": {name: self._finish(name) for name in TABLES}}
            if len(run.get("symbols", ())) > MOST_INLINE:
                run = dict(run)
                run["symbols_file"] = write_symbols(self._staging / SYMBOLS_FILE, run.pop("symbols"))
            text = json.dumps({**header, **run, **header, **footer}, indent=2, allow_nan=False)
            write_durably(self._staging / RUN_FILE, text.encode() + b"\n")
            for staged in self._staging.iterdir():
                with suppress(FileNotFoundError):
                    shutil.copymode(self.folder / staged.name, staged)
            sync(self._staging)
            # 2. One rename commits them.
            os.replace(self._staging, self.folder / READY_FOLDER)
            sync(self.folder)
            # 3. They move into place.
            finish_commit(self.folder)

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
        ours = [RUN_FILE, *written_files(self.earlier)] if self.earlier else []
        for name in [*file_names(self.out_format), RUN_FILE, SYMBOLS_FILE]:
            path = self.folder / name
            if path.is_dir():
                raise OutputError(f"{path}: is a folder, where a file must go; choose another --out")
            if path.exists() and name not in ours and not self._overwrite:
                raise OutputError(
                    f"{path}: exists, and no {RUN_FILE} there says that firsttouch wrote it; "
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
