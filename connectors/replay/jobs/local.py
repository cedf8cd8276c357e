"""Workers on this machine, through joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TYPE_CHECKING

from firsttouch.engine.errors import FirsttouchError

if TYPE_CHECKING:
    from firsttouch.connectors.sources.files import TickFile

_SECONDS_BETWEEN_LOOKS = 0.5
_POOL_IN_USE = threading.Lock()
"""Joblib has one pool of processes for all threads, and a run ends it."""


class LocalWorkers:
    """Fresh processes for each run, so that none has an older version of the user's modules."""

    is_local = True

    def __init__(self, count: int) -> None:
        self.count = count

    def require_access(self, files: Sequence["TickFile"], folder: Path | None) -> None:
        pass

    def run(self, tasks: Sequence[bytes]) -> Generator[tuple[int, bytes], None, None]:
        with _POOL_IN_USE:
            yield from self._run(tasks)

    def _run(self, tasks: Sequence[bytes]) -> Generator[tuple[int, bytes], None, None]:
        from joblib import Parallel, delayed
        from joblib.externals.loky import get_reusable_executor

        from firsttouch.connectors.replay.jobs.workers import run_task

        # Joblib also limits each process's threads, of Arrow and BLAS, to its share of the cores.
        parallel = Parallel(
            min(self.count, len(tasks)),
            backend="loky",
            return_as="generator_unordered",
            batch_size=1,
            initializer=_start_worker,
            initargs=(os.getpid(),),
        )
        results = parallel(delayed(run_task)(*task) for task in enumerate(tasks))
        try:
            # `yield from` would close it before the warning is turned off.
            for result in results:  # noqa: UP028
                yield result
        except BrokenProcessPool:
            raise FirsttouchError(
                "a job's process ended unexpectedly, perhaps for lack of memory; nothing was written. "
                "Try fewer --jobs"
            ) from None
        finally:
            # This kills the workers if tasks are left, and warns that their work is lost.
            with warnings.catch_warnings(action="ignore"):
                results.close()
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
