"""Runs tasks in other processes. Joblib and Dask get the same tasks, as bytes."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from firsttouch.connectors.sources.files import TickFile
from firsttouch.engine.errors import ConfigError, ExtensionError

Result = TypeVar("Result")

MAX_JOBS = 256

log = logging.getLogger("firsttouch.jobs")


class OneProcess(Exception):
    """The work cannot be shared out, or would gain nothing. The message completes "..., since"."""


class Workers(Protocol):
    """Processes that call `run_task`."""

    count: int
    """How many tasks can run at once."""
    is_local: bool
    """They run on this machine, and have yet to be started."""

    def require_access(self, files: Sequence[TickFile], folder: Path | None) -> None:
        """Raises unless they can read these files, and write in the folder."""

    def run(self, tasks: Sequence[bytes]) -> Generator[tuple[int, bytes], None, None]:
        """Each task's number and result, as it ends. Closing it gives up the others."""


def require_valid(jobs: object, scheduler: object) -> None:
    if jobs not in range(1, MAX_JOBS + 1):
        raise ConfigError(f"--jobs {jobs!r}: expected a whole number from 1 to {MAX_JOBS}")
    if jobs != 1 and scheduler is not None:
        raise ConfigError("--jobs is for this machine, and --scheduler uses all of a cluster; give only one")


@contextmanager
def open_workers(jobs: int, scheduler: Any) -> Iterator[Workers | None]:
    """None for one job."""
    if scheduler is not None:
        from firsttouch.connectors.replay.jobs.cluster import connected

        with connected(scheduler) as cluster:
            yield cluster
    elif jobs > 1:
        from firsttouch.connectors.replay.jobs.local import LocalWorkers

        yield LocalWorkers(int(jobs))
    else:
        yield None


@contextmanager
def or_one_process() -> Iterator[None]:
    """Says why the block gave up sharing out the work. The caller then does it all."""
    try:
        yield
    except OneProcess as reason:
        log.warning("Running in one process, since %s.", reason)


def run_all(
    workers: Workers, tasks: Sequence[Callable[[], Result]]
) -> Generator[tuple[int, Result], None, None]:
    """Each task's number and result, as it ends.

    A task works on a copy of all it holds, and may run twice.
    """
    import cloudpickle

    try:
        packed = list(map(cloudpickle.dumps, tasks))
    except Exception as error:
        raise ExtensionError(
            f"your model, primary or features cannot be sent to other processes ({error}); use one job"
        ) from error
    with closing(workers.run(packed)) as results:
        for number, result in results:
            yield number, cloudpickle.loads(result)


def run_task(number: int, packed: bytes) -> tuple[int, bytes]:
    """In a worker."""
    import cloudpickle

    try:
        task = cloudpickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise ExtensionError(
            f"a worker cannot load your model, primary or features ({error}); install their modules there"
        ) from None
    return number, cloudpickle.dumps(task())
