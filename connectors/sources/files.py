"""Finds the tick files behind paths, folders, globs and archives."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from firsttouch.connectors.sources.formats.archives import members_of
from firsttouch.connectors.sources.layouts.paths import COMPRESSION_ENDINGS, TABLE_ENDINGS
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.tables import TABLES

_COMPRESSION = re.compile(rf"(?i)(\.({COMPRESSION_ENDINGS}))+$")
_DATA = re.compile(rf"(?i)\.({TABLE_ENDINGS}|dbn)$")
_DOCUMENTS = re.compile(
    r"(?i)(read_?me|licen[sc]e|notice|changelog|checksums?|(md5|sha\d+)sums?|manifest|metadata|condition|symbology)"
    r"([._-].*)?"
)
_OUR_PAGES = ("report.html", "compare.html", "suggested.toml")
_STATE_FILE = b"firsttouch state"
_LEAN_OPEN_INTEREST = re.compile(r"\d{8}_openinterest\w*\.zip")
_LEAN_TREE = re.compile(r"/(?:equity|forex|cfd|crypto|cryptofuture|future|option|index)/\w+/(\w+)/")
_LEAN_CANDLES = ("second", "minute", "hour", "daily")
_LEAN_REFERENCE = (
    "factor_files",
    "map_files",
    "fundamental",
    "shortable",
    "universes",
    "margins",
)
_LEAN_DATABASES = {"market-hours", "symbol-properties"}


@dataclass(frozen=True)
class TickFile:
    """A file to read, or one member of an archive."""

    path: Path
    size: int
    open: Callable[[], IO[bytes]]
    member: str | None = None
    """Its name inside an archive."""
    shown_with_member: bool = False
    """The archive has several members, so messages must say which."""
    named: bool = True
    """The user named this very file, rather than a folder, pattern or archive that holds it."""
    shown_path: Path | None = None
    """The path as it was given, where `path` has been made absolute."""

    def __getstate__(self) -> dict[str, object]:
        """Another process may have another working folder."""
        return vars(self) | {"path": self.path.absolute(), "shown_path": self.shown_path or self.path}

    @property
    def name(self) -> str:
        path = self.shown_path or self.path
        name = f"{path}/{self.member}" if self.shown_with_member else str(path)
        return name.encode(errors="replace").decode()

    @property
    def full_path(self) -> str:
        path = Path(os.path.abspath(self.path)).as_posix()
        return f"{path}/{self.member}" if self.member else path

    @property
    def may_be_prose(self) -> bool:
        """Whether it may be passed over if it holds no table, as a note in a folder of ticks would be."""
        name = self.member or self.path.name
        return not self.named and (
            name.lower().endswith(".txt") or not _DATA.search(_COMPRESSION.sub("", name))
        )


def find_files(given: Iterable[str | os.PathLike[str]], notes: Notes) -> list[TickFile]:
    files: dict[tuple[Path, str | None], TickFile] = {}
    for entry in given:
        if not str(entry):
            raise InputError("an empty path was given")
        try:
            path = Path(entry) if os.path.lexists(entry) else Path(entry).expanduser()
            found = [file for one, named in _expand(path, notes) for file in _unpack(one, notes, named=named)]
        except OSError as error:
            raise InputError(f"{error.filename or entry}: {error.strerror or error}") from None
        except (ValueError, RuntimeError) as error:
            raise error if isinstance(error, InputError) else InputError(f"{entry!r}: {error}") from None
        if not found:
            raise InputError(f"{entry}: holds no tick files")
        for file in found:
            files.setdefault((file.path.resolve(), file.member), file)
    if not files:
        raise InputError("no files were given")
    return list(files.values())


def _expand(path: Path, notes: Notes) -> list[tuple[Path, bool]]:
    """The files behind one entry, each with whether the user named that very file."""
    if path.is_file():
        return [(path, True)]
    if path.is_dir():
        matches = [path]
    elif path.exists():
        raise InputError(f"{path}: not a regular file; save the stream to a file first")
    elif not (matches := [Path(match) for match in glob.glob(str(path), recursive=True)]):
        raise InputError(
            f"{path}: {'no file matches' if glob.has_magic(str(path)) else 'no such file or folder'}"
        )

    everything = {file for match in matches for file in (_walk(match) if match.is_dir() else [match])}
    paths = [file for file in sorted(everything, key=_in_natural_order) if file.is_file()]
    ending = None if path.is_dir() or glob.has_magic(path.suffix) else path.suffix
    paths = [file for file in paths if _may_hold_ticks(file.name, notes, ending) and not _is_our_output(file)]
    paths = _without_rest_of_lean_tree(paths, notes)
    _refuse_copies(paths)
    return [(file, False) for file in paths]


def _without_rest_of_lean_tree(paths: list[Path], notes: Notes) -> list[Path]:
    """Lean keeps candles and reference data beside its ticks."""
    found = [_LEAN_TREE.search(Path(os.path.abspath(path)).as_posix()) for path in paths]
    folders = {match[1] for match in found if match}
    candles = [name for name in _LEAN_CANDLES if name in folders]
    if "tick" not in folders and not candles:
        return paths
    if "tick" not in folders and len(candles) > 1:
        raise InputError(
            f"this Lean tree has {' and '.join(candles)} candles; give the folder of one of them"
        )
    unwanted = (*_LEAN_REFERENCE, *(candles if "tick" in folders else ()))
    kept = []
    for path, match in zip(paths, found, strict=True):
        if match and match[0].startswith("/equity/") and match[1] in candles and "_quote." in path.name:
            note_passed_over("candles of quotes", notes)
        elif match and match[1] in unwanted:
            note_passed_over(match[0].strip("/"), notes)
        elif _LEAN_DATABASES.isdisjoint(path.parts):
            kept.append(path)
    return kept


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        is_new = os.path.realpath(parent) not in visited
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name for name in folders if is_new and not name.startswith((".", "__", "_temporary"))
        )
        yield from (Path(parent, name) for name in names if is_new)


def _may_hold_ticks(name: str, notes: Notes, asked_for: str | None = None) -> bool:
    """Judges by the name alone. `asked_for` is the ending that a pattern such as *.log asks for."""
    if name.startswith((".", "~$")) or name in _OUR_PAGES:
        return False
    bare = _COMPRESSION.sub("", name)
    is_data = (
        bool(asked_for and name.endswith(asked_for))
        or bool(_DATA.search(bare))
        or bare != name
        or not re.search(r"\.[A-Za-z]\w*$", bare)
    )
    if (
        is_data
        and not name.startswith("_")
        and not (_DOCUMENTS.fullmatch(name) or _LEAN_OPEN_INTEREST.fullmatch(name))
    ):
        return True
    note_passed_over(name, notes)
    return False


def note_passed_over(name: str, notes: Notes) -> None:
    notes.add("Passed over as holding no ticks: {}.", quoted(name))


def _is_our_output(path: Path) -> bool:
    """An earlier replay may have written its tables or its state into the folder that is being read."""
    with path.open("rb") as file:
        if file.read(len(_STATE_FILE)) == _STATE_FILE:
            return True
    if (
        path.name.partition(".")[0] not in (*TABLES, "run")
        or not (run := path.with_name("run.json")).is_file()
    ):
        return False
    return b'"firsttouch.run"' in run.read_bytes()


def _refuse_copies(paths: Iterable[Path]) -> None:
    seen: dict[Path, Path] = {}
    for path in paths:
        first = seen.setdefault(path.parent / _DATA.sub("", _COMPRESSION.sub("", path.name)), path)
        if first != path and ".tar" not in (*first.suffixes, *path.suffixes):
            raise InputError(
                f"{first} and {path.name} look like two copies of the same ticks, which would count twice; "
                f"name the files to read, or give a pattern such as '{path.parent}/*{path.suffix}'"
            )


def _unpack(path: Path, notes: Notes, *, named: bool) -> list[TickFile]:
    absolute = path.absolute()
    try:
        members = members_of(absolute, lambda name: _may_hold_ticks(name.rpartition("/")[2], notes))
    except InputError as error:
        raise InputError(str(error).replace(str(absolute), str(path), 1)) from None
    if members is None:
        return [TickFile(path, path.stat().st_size, lambda: absolute.open("rb"), named=named)]
    several = len(members) > 1
    return [
        TickFile(path, one.size, one.open, one.name, shown_with_member=several, named=named and not several)
        for one in sorted(members, key=lambda one: _in_natural_order(one.name))
    ]


def _in_natural_order(path: object) -> tuple[list[str], str]:
    """day2 comes before day10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))], str(path)
