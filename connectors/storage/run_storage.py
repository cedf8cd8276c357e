"""Commits a run's output folder and its state file together. Either may be absent.

The two may be on different filesystems, so one rename cannot cover both. The new state is first written
beside the old one. Then the folder is committed, with the new state's id in its run.json. After a crash, the
next run finds that id there and puts the new state in place.
"""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from firsttouch.connectors.storage.disk import (
    OutputError,
    ensure_folder,
    explain_os_errors,
    locked,
    sync,
    write_durably,
)
from firsttouch.connectors.storage.folder import RUN_FILE, NoRunError, file_names, read_run_file
from firsttouch.connectors.storage.formats import FORMATS
from firsttouch.connectors.storage.output import OutputWriter
from firsttouch.connectors.storage.state import ReplayState, read_state
from firsttouch.engine.errors import SnapshotError


class RunStorage:
    """Locks and opens the folder and the state, checks that they belong together, and commits both."""

    def __init__(
        self,
        *,
        out: Path | None = None,
        out_format: str | None = None,
        state: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        if out_format and not out:
            raise OutputError("--out-format needs --out DIR, the folder for the tables")
        self.out = out
        self.state_path = state
        self.state: ReplayState | None = None
        """The state that this run continues."""
        self.tables: OutputWriter | None = None
        self.added_to_tables = False
        self._out_format = out_format
        self._overwrite = overwrite
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self.state_path is None:
            return self
        # Resolved, so that a link to the state stays a link, and both names take the same lock.
        path = Path(os.path.realpath(self.state_path))
        with explain_os_errors("keep the state there", self.state_path), ExitStack() as stack:
            if path.is_dir() or (self.out and path == self.out.resolve()):
                raise OutputError(f"{self.state_path}: --state needs a file, not a folder")
            self._refuse_table_name(path, "--state", FORMATS)
            stack.enter_context(ensure_folder(path.parent))
            stack.enter_context(locked(path.with_name(f".{path.name}.lock"), self.state_path))
            self._current, self._next = path, path.with_name(f".{path.name}.next")
            self._adopt_committed_state()
            self.state = read_state(self.state_path) if path.exists() else None
            if self.state and self.state.has_tables and not self.out:
                raise OutputError(
                    f"{self.state_path}: earlier runs kept their tables, and without --out the rows of this "
                    "one would be lost for good; give the same --out, or a new one"
                )
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def open_tables(self, schemas: Mapping[str, pa.Schema], inputs: Sequence[Path]) -> None:
        if self.out is None:
            return
        continuing = self.state_path is not None
        writer = OutputWriter(
            self.out, self._out_format, schemas, overwrite=self._overwrite, continuing=continuing
        )
        self.tables = self._cleanup.enter_context(writer)
        replaced = {writer.out_format, *([writer.earlier["out_format"]] if writer.earlier else [])}
        for path in inputs:
            self._refuse_table_name(path.resolve(), "an input", replaced)
        if not continuing or writer.earlier is None:
            return
        if self.state and writer.earlier.get("state") == self.state.stamp:
            writer.keep_earlier_rows()
            self.added_to_tables = True
        elif not self._overwrite:
            raise OutputError(self._mismatch(writer.earlier.get("state")))

    def spill_folder(self) -> AbstractContextManager[Path | None]:
        return self.tables.spill_folder() if self.tables else nullcontext()

    def commit(self, run: Mapping[str, Any], state: ReplayState | None) -> None:
        if state is None or self.state_path is None:
            if self.tables:
                self.tables.commit(run)
            return
        with explain_os_errors("keep the state there", self.state_path):
            try:
                # 1. Write the new state beside the old one.
                write_durably(self._next, state.to_bytes())
                with suppress(FileNotFoundError):
                    shutil.copymode(self._current, self._next)
                sync(self._next.parent)
                # 2. Commit the folder. From here on, the new state counts too.
                if self.tables:
                    self.tables.commit(run)
            except BaseException:
                if not self._adopt_committed_state():
                    self._next.unlink(missing_ok=True)
                raise
            # 3. Replace the old state.
            self._adopt_state()

    def _adopt_committed_state(self) -> bool:
        """Puts the new state in place if the folder has been committed with it, and says whether it did."""
        if self.out is None or not self._next.exists():
            return False
        try:
            committed = read_run_file(self.out).get("state") == read_state(self._next).stamp
        except (NoRunError, SnapshotError):
            return False
        if committed:
            self._adopt_state()
        return bool(committed)

    def _adopt_state(self) -> None:
        os.replace(self._next, self._current)
        sync(self._current.parent)

    def _refuse_table_name(self, path: Path, role: str, formats: Iterable[str]) -> None:
        names = [RUN_FILE, *(name for out_format in formats for name in file_names(out_format))]
        if self.out and path.name in names and path.parent == self.out.resolve():
            raise OutputError(f"{path}: {role} may not have a table's name in --out; choose another --out")

    def _mismatch(self, folder_stamp: Any) -> str:
        """Says why the folder cannot be continued with this state, and what to do."""
        advice = "continue in a new --out"
        if not isinstance(folder_stamp, dict):
            problem = "holds a run made without --state, which cannot be added to"
            advice = "choose another --out"
        elif self.state is None:
            problem = f"continues a state file, but {self.state_path} does not exist"
            advice = "check the path, or start again in a new --out"
        elif folder_stamp.get("first_id") != self.state.stamp["first_id"]:
            problem = f"continues another state than {self.state_path}"
        elif folder_stamp["runs"] < self.state.runs:
            problem = (
                f"is behind {self.state_path}, whose later rows went elsewhere; adding would leave a gap"
            )
            advice = "give the --out of its last run, or a new one"
        else:
            problem = f"holds rows that {self.state_path} has not seen, so adding could repeat them"
            advice = "give the latest state, or a new --out"
        return f"{self.out}: {problem}; {advice}. --overwrite discards its tables"
