"""Locks and durable writes, and what to say when the disk refuses."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from firsttouch.engine.errors import FirsttouchError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


_held: set[IO[bytes]] = set()


def _forget_locks() -> None:
    """A forked process shares its parent's locks, and must not keep them after the parent is killed."""
    while _held:
        _held.pop().close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_locks)


class OutputError(FirsttouchError):
    """An output folder or a state file cannot be used as asked."""


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turns an OSError into "PATH: cannot ACTION: cause"."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{path}: cannot {action}: {cause}") from error


@contextmanager
def made(folder: Path) -> Iterator[None]:
    """Makes a folder and its parents, and takes them away again if they stay empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    existing = missing[-1].parent if missing else folder
    if not existing.is_dir():
        raise OutputError(f"{existing}: is a file, where a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


@contextmanager
def locked(lock_file: Path, guarded: Path) -> Iterator[None]:
    """Keeps other runs out. The system frees the lock of a process that dies."""
    with lock_file.open("wb") as file:
        try:
            if sys.platform == "win32":
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder removes the file, so a lock on one that is no longer there guards nothing.
            held = os.path.samestat(os.fstat(file.fileno()), lock_file.stat())
        except (BlockingIOError, PermissionError, FileNotFoundError):
            held = False
        if not held:
            raise OutputError(f"{guarded}: another firsttouch run is using it; wait for that one to end")
        try:
            _held.add(file)
            yield
        finally:
            _held.discard(file)
            with suppress(OSError):
                lock_file.unlink()


def write_durably(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    sync(path)


def sync(path: Path) -> None:
    """Puts a file's contents, or a folder's entries, on the disk."""
    is_folder = path.is_dir()
    if is_folder and sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
