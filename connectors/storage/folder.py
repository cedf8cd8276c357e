"""An output folder on disk: the tables and run.json, replaced all together or not at all.

New files are written in STAGING_FOLDER. Renaming that to READY_FOLDER is the commit. They are then moved into
place one by one, run.json last. Readers prefer a file that is still in READY_FOLDER, and after a crash the
next writer finishes the move.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from firsttouch.connectors.storage.disk import OutputError, explain_os_errors, sync
from firsttouch.connectors.storage.formats import FORMATS, conform, with_nulls
from firsttouch.connectors.storage.many_symbols import SYMBOLS_FILE, read_symbols
from firsttouch.connectors.storage.older_runs import add_later_counts, with_todays_keys
from firsttouch.connectors.storage.older_tables import with_later_columns
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, nearest
from firsttouch.engine.tables import TABLES, TIME, schemas

FORMAT = "firsttouch.run"
FORMAT_VERSION = 3

RUN_FILE = "run.json"
STAGING_FOLDER = ".firsttouch-staging"
READY_FOLDER = ".firsttouch-ready"
LOCK_FILE = ".firsttouch-lock"

TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "time": TIME,
    "bytes": pa.binary(),
}

Folder = str | os.PathLike[str]


class NoRunError(OutputError):
    """The folder has no run.json that firsttouch wrote."""


class _TableEntry(msgspec.Struct):
    """What run.json says about one table's file."""

    rows: int
    bytes: int
    columns: dict[str, str]


def file_names(out_format: str) -> list[str]:
    return [f"{table}.{out_format}" for table in TABLES]


def written_files(run: dict[str, Any]) -> list[str]:
    """What this run wrote beside run.json. A file named as a table that came later is the user's own."""
    tables = [f"{table}.{run['out_format']}" for table in TABLES if table in run["tables"]]
    return tables + [SYMBOLS_FILE] * ("symbols_file" in run)


def read_run(folder: Folder) -> dict[str, Any]:
    """A folder's run.json, with today's keys whichever release wrote it."""
    run = read_run_file(folder)
    if "symbols_file" in run:
        run["symbols"] = read_symbols(_current(Path(folder), SYMBOLS_FILE), run["symbols_file"])
        if _is_older(run):
            add_later_counts(run)
    return run


def read_run_file(folder: Folder) -> dict[str, Any]:
    """The same without `symbols`, if those are in a file of their own."""
    path = _current(Path(folder), RUN_FILE)
    with explain_os_errors("read it", path):
        if not path.is_file():
            problem = f"holds no {RUN_FILE}" if Path(folder).is_dir() else "no such folder"
            raise NoRunError(f"{folder}: {problem}; give the --out folder of a replay or an export")
        try:
            run = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise NoRunError(f"{path}: damaged, or not from firsttouch: {error}") from None
    if not isinstance(run, dict) or run.get("format") != FORMAT:
        raise NoRunError(f"{path}: not from firsttouch")
    if run.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise OutputError(
            f"{path}: output format {run.get('format_version')!r:.20} is from a later release; "
            f"this one reads format {FORMAT_VERSION}, so upgrade firsttouch"
        )
    try:
        tables = msgspec.convert(run["tables"], dict[str, _TableEntry])
        names = [name for name in TABLES if name != "positions" or run["format_version"] > 1]
        _ = FORMATS[run["out_format"]], [TYPES[kind] for t in names for kind in tables[t].columns.values()]
        return with_todays_keys(run) if _is_older(run) else run
    except (KeyError, TypeError, AttributeError, ConfigError, msgspec.ValidationError) as error:
        raise NoRunError(f"{path}: damaged: {error}") from None


def read_table(folder: Folder, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    """One table, with the same types and values whichever format and release it was written in."""
    if name not in TABLES:
        raise OutputError(f"there is no table {name!r}; the nearest is {nearest(name, TABLES)!r}")
    run = read_run_file(folder)
    schema = table_schema(run, name)
    wanted = schema.names if columns is None else list(columns)
    if missing := [column for column in wanted if column not in schema.names]:
        raise OutputError(f"{folder}: {name} has no column {missing[0]!r}")
    chunks = list(read_chunks(Path(folder), run, name, wanted))
    return with_nulls(pa.concat_tables(chunks), schema) if chunks else schema.empty_table().select(wanted)


def read_chunks(folder: Path, run: dict[str, Any], name: str, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Some columns of `table_schema`."""
    if name not in run["tables"]:
        return
    stored = stored_schema(run, name).names
    if set(columns) <= set(stored):
        yield from _stored_chunks(folder, run, name, columns)
        return
    schema, config = table_schema(run, name), Config.from_dict(run["config"])
    for chunk in _stored_chunks(folder, run, name, stored):
        whole = with_later_columns(conform(chunk, schema), config)
        yield pa.table({column: (chunk if column in stored else whole)[column] for column in columns})


def _stored_chunks(
    folder: Path, run: dict[str, Any], name: str, columns: Sequence[str]
) -> Iterator[pa.Table]:
    path = _current(folder, f"{name}.{run['out_format']}")
    rows, expected = 0, run["tables"][name]["rows"]
    with explain_os_errors("read it", path):
        try:
            for chunk in FORMATS[run["out_format"]].read(path, stored_schema(run, name), columns):
                rows += len(chunk)
                yield chunk
        except (ValueError, KeyError, TypeError, msgspec.DecodeError, pa.ArrowException) as error:
            raise OutputError(f"{path}: damaged, or changed since it was written: {error!s:.200}") from None
    if rows != expected:
        raise OutputError(f"{path}: has {rows:,} rows, but {expected:,} were written; it was cut or changed")


def table_schema(run: dict[str, Any], name: str) -> pa.Schema:
    """The columns that a table is read with. Those of an older folder include the ones added since."""
    if not _is_older(run):
        return stored_schema(run, name)
    stored = run["tables"][name]["columns"] if name in run["tables"] else ()
    return schemas([column.removeprefix("f_") for column in stored if column.startswith("f_")])[name]


def stored_schema(run: dict[str, Any], name: str) -> pa.Schema:
    return pa.schema([(column, TYPES[kind]) for column, kind in run["tables"][name]["columns"].items()])


def finish_commit(folder: Path) -> None:
    """Moves committed files into place. Safe to repeat after a crash at any point."""
    ready = folder / READY_FOLDER
    if not ready.exists():
        return
    if (ready / RUN_FILE).exists():
        current = written_files(read_run_file(folder))
        for name in current:
            if (ready / name).exists():
                os.replace(ready / name, folder / name)
        # Remove an earlier run's other files, which could be mistaken for this run's.
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            earlier = json.loads((folder / RUN_FILE).read_bytes())
            if earlier["format"] == FORMAT and earlier["out_format"] in FORMATS:
                for name in set(written_files(earlier)).difference(current):
                    (folder / name).unlink(missing_ok=True)
        os.replace(ready / RUN_FILE, folder / RUN_FILE)
        sync(folder)
    ready.rmdir()


def _is_older(run: dict[str, Any]) -> bool:
    return bool(run["format_version"] < FORMAT_VERSION)


def _current(folder: Path, name: str) -> Path:
    committed = folder / READY_FOLDER / name
    return committed if os.path.exists(committed) else folder / name
