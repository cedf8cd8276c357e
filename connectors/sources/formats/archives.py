"""The members of zip and tar archives."""

import io
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from firsttouch.connectors.sources.formats.compression import DAMAGE, decompressed
from firsttouch.engine.errors import InputError


class Member(NamedTuple):
    """A file in an archive."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def members_of(path: Path, is_wanted: Callable[[str], bool]) -> list[Member] | None:
    """None if the file is no archive."""
    head = b""
    with path.open("rb") as file, suppress(*DAMAGE):
        head = decompressed(file).read(262)
    try:
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _zip_members(path, is_wanted)
        return _UnpackedTar(path).members(is_wanted) if head[257:] == b"ustar" else None
    except (zipfile.BadZipFile, tarfile.TarError, NotImplementedError, ValueError, *DAMAGE) as error:
        if isinstance(error, InputError) or getattr(error, "errno", None):
            raise
        raise InputError(f"{path}: the archive is damaged or cut short ({error})") from None


def _zip_members(path: Path, is_wanted: Callable[[str], bool]) -> list[Member]:
    def directory() -> zipfile.ZipFile:
        return _zip_directory(path, key) if len(listed) > 16 else zipfile.ZipFile(path)

    def open_member(name: str) -> IO[bytes]:
        try:
            return directory().open(name)
        except (RuntimeError, ValueError, KeyError) as error:
            raise InputError(f"cannot be unpacked ({error!r:.200}); unzip it first") from None

    with zipfile.ZipFile(path) as archive:
        key, listed = object(), [one for one in archive.infolist() if one.filename and not one.is_dir()]
    if any(one.filename in ("[Content_Types].xml", "content.xml") for one in listed):
        raise InputError(f"{path}: this is a spreadsheet's own format; save it as CSV")
    return [
        Member(one.filename, one.file_size, partial(open_member, one.filename))
        for one in listed
        if is_wanted(one.filename)
    ]


@lru_cache(maxsize=2)
def _zip_directory(path: Path, key: object) -> zipfile.ZipFile:
    """Kept, since listing a large archive anew for each of its members would take quadratic time."""
    return zipfile.ZipFile(path)


class _UnpackedTar:
    """A tar archive can only be read from its start, so its members are copied to a temporary folder."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, Path(tempfile.mkdtemp(prefix="firsttouch-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def members(self, is_wanted: Callable[[str], bool]) -> list[Member]:
        found = {}
        with (
            self._path.open("rb") as file,
            tarfile.open(fileobj=(stream := decompressed(file)), mode="r|") as archive,
        ):
            for number, one in enumerate(archive):
                name = one.name.removeprefix("./")
                if one.isfile() and is_wanted(name) and (contents := archive.extractfile(one)):
                    # By number, since a member's own name could point anywhere.
                    with (self._folder / str(number)).open("wb") as copy:
                        shutil.copyfileobj(contents, copy)
                    found[name] = Member(name, one.size, partial(self._open, number))
            # The checksum of a compressed stream is at its end.
            while stream.read(io.DEFAULT_BUFFER_SIZE):
                pass
        return list(found.values())

    def _open(self, number: int) -> IO[bytes]:
        return (self._folder / str(number)).open("rb")
