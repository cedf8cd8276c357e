"""Two ways to start a process that serves requests over a pair of pipes.

Neither uses `multiprocessing`, whose fresh interpreters run the user's script again.
"""

import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import IO, ClassVar

Serve = Callable[[IO[bytes], IO[bytes]], None]
_PIPE_BYTES = 2**20


def can_fork() -> bool:
    """Only with one thread: the child would wait for ever on a lock that another thread held at the fork."""
    return sys.platform == "linux" and threading.active_count() == 1


class SpawnedProcess:
    """A child that is a fresh interpreter. Safe anywhere, but its imports take a second or two."""

    def __init__(self, serve: Serve) -> None:
        code = f"import {__name__}, {serve.__module__}; {__name__}.main({serve.__module__}.{serve.__name__})"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            # Ctrl-C then reaches only the parent, which ends its children.
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self.requests, self.replies = self._process.stdin, self._process.stdout
        self.kill, self.wait = self._process.kill, self._process.wait
        _enlarge_buffer(self.requests)


class ForkedProcess:
    """A child that is a copy of this process, and so is ready at once."""

    _parent_ends: ClassVar[list[IO[bytes]]] = []

    def __init__(self, serve: Serve) -> None:
        (child_reads, writes), (reads, child_writes) = os.pipe(), os.pipe()
        self.requests: IO[bytes] = os.fdopen(writes, "wb")
        self.replies: IO[bytes] = os.fdopen(reads, "rb")
        self._parent_ends[:] = [end for end in self._parent_ends if not end.closed]
        self._parent_ends.extend([self.requests, self.replies])
        self._status: int | None = None
        _enlarge_buffer(self.requests)
        # Python warns of the idle thread pools of Arrow and BLAS, which both prepare for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setsid()
                # Children learn of the parent's death when its pipes close, so no copy may stay open.
                for end in self._parent_ends:
                    end.close()
                serve(os.fdopen(child_reads, "rb"), os.fdopen(child_writes, "wb"))
            finally:
                os._exit(0)
        os.close(child_reads)
        os.close(child_writes)

    def kill(self) -> None:
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status


def main(serve: Serve) -> None:
    # Whatever the user's own code prints must not land among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    serve(sys.stdin.buffer, replies)
    os._exit(0)


def _enlarge_buffer(pipe: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
