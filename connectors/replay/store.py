"""An output folder and a state file, either optional, that move forward together.

The two may be on different filesystems, so no one rename covers both. The new state is written beside the
old one first. The folder's commit, whose run.json names that state, then decides for both: a new state
that the folder names takes the old one's place, now or at the start of the next run.
"""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from firsttouch.connectors.storage import folder as layout
from firsttouch.connectors.storage.disk import OutputError, explained, locked, made, sync, write_durably
from firsttouch.connectors.storage.formats import FORMATS
from firsttouch.connectors.storage.output import OutputWriter
from firsttouch.connectors.storage.state import State, read_state
from firsttouch.engine.errors import SnapshotError


class Store:
    def __init__(self, out: Path | None, out_format: str | None, state: Path | None, overwrite: bool) -> None:
        if out_format and not out:
            raise OutputError("--out-format needs --out DIR, the folder for the tables")
        self.out = out
        self.state_path = state
        self.state: State | None = None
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
        with explained("keep the state there", self.state_path), ExitStack() as stack:
            if path.is_dir() or (self.out and path == self.out.resolve()):
                raise OutputError(f"{self.state_path}: --state needs a file, not a folder")
            self._refuse_output(path, "--state", FORMATS)
            stack.enter_context(made(path.parent))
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
            self._refuse_output(path.resolve(), "an input", replaced)
        if not continuing or writer.earlier is None:
            return
        if self.state and writer.earlier.get("state") == self.state.stamp:
            writer.keep_earlier_rows()
            self.added_to_tables = True
        elif not self._overwrite:
            raise OutputError(self._mismatch(writer.earlier.get("state")))

    def commit(self, run: Mapping[str, Any], state: State | None) -> None:
        if state is None or self.state_path is None:
            if self.tables:
                self.tables.commit(run)
            return
        with explained("keep the state there", self.state_path):
            try:
                # 1. The new state is on the disk, but not yet in force.
                write_durably(self._next, state.to_bytes())
                with suppress(FileNotFoundError):
                    shutil.copymode(self._current, self._next)
                sync(self._next.parent)
                # 2. The folder commits, for both.
                if self.tables:
                    self.tables.commit(run)
            except BaseException:
                if not self._adopt_committed_state():
                    self._next.unlink(missing_ok=True)
                raise
            # 3. The new state takes the old one's place.
            self._adopt_state()

    def _adopt_committed_state(self) -> bool:
        """Ends a commit that was cut off after the folder's part."""
        if self.out is None or not self._next.exists():
            return False
        try:
            committed = layout.read_run(self.out).get("state") == read_state(self._next).stamp
        except (layout.NoRun, SnapshotError):
            return False
        if committed:
            self._adopt_state()
        return bool(committed)

    def _adopt_state(self) -> None:
        os.replace(self._next, self._current)
        sync(self._current.parent)

    def _refuse_output(self, path: Path, role: str, formats: Iterable[str]) -> None:
        names = [layout.RUN, *(name for out_format in formats for name in layout.file_names(out_format))]
        if self.out and path.name in names and path.parent == self.out.resolve():
            raise OutputError(f"{path}: {role} may not have a table's name in --out; choose another --out")

    def _mismatch(self, theirs: Any) -> str:
        way_out = "continue in a new --out"
        if not isinstance(theirs, dict):
            problem = "holds a run made without --state, which cannot be added to"
            way_out = "choose another --out"
        elif self.state is None:
            problem = f"continues a state file, but {self.state_path} does not exist"
            way_out = "check the path, or start again in a new --out"
        elif theirs.get("first_id") != self.state.stamp["first_id"]:
            problem = f"continues another state than {self.state_path}"
        elif theirs["runs"] < self.state.runs:
            problem = (
                f"is behind {self.state_path}, whose later rows went elsewhere; adding would leave a gap"
            )
            way_out = "give the --out of its last run, or a new one"
        else:
            problem = f"holds rows that {self.state_path} has not seen, so adding could repeat them"
            way_out = "give the latest state, or a new --out"
        return f"{self.out}: {problem}; {way_out}. --overwrite discards its tables"
