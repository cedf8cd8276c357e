"""File locks, durable writes, and readable messages for disk errors."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from firsttouch.engine.errors import FirsttouchError


class OutputError(FirsttouchError):
    """An output folder or a state file cannot be used as asked."""


@contextmanager
def explain_os_errors(action: str, path: Path) -> Iterator[None]:
    """Turns an OSError into "PATH: cannot ACTION: cause"."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{path}: cannot {action}: {cause}") from error


@contextmanager
def ensure_folder(folder: Path) -> Iterator[None]:
    """Makes a folder and its parents, and removes them again if they are still empty at the end."""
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
    """Refuses if another run holds the lock. The system frees the lock of a process that dies."""
    # Imported here, because reading a folder takes no lock and the import is slow.
    from filelock import FileLock, Timeout

    # A soft lock is a plain file, which a killed process would leave behind.
    lock = FileLock(lock_file, blocking=False, fallback_to_soft=False)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Timeout:
            raise OutputError(
                f"{guarded}: another firsttouch run is using it; wait for that one to end"
            ) from None
        try:
            yield
        finally:
            # Removed while still held. filelock does not count a lock on a file that has been removed.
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
