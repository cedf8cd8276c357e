"""Workers on a Dask cluster."""

import os
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from firsttouch.connectors.replay.jobs.workers import run_task
from firsttouch.connectors.sources.files import TickFile
from firsttouch.engine.errors import ConfigError, FirsttouchError
from firsttouch.engine.version import __version__

try:
    import distributed
except ImportError:
    raise ConfigError(
        '--scheduler needs Dask; in your clone of firsttouch, run: pip install ".[dask]"'
    ) from None

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 5
NEW_WORKER_SECONDS = 60
"""How long a run waits after its last worker has gone, since a cluster may start another."""
_POLL_SECONDS = 1
_ALL_GONE = "all of its workers have gone; nothing was written"
_VERSION = "firsttouch.engine.version:__version__"


class ClusterError(FirsttouchError):
    """A Dask cluster cannot be reached, or cannot do the work."""


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    """`scheduler` is an address, or a Client, which is left open."""
    with ExitStack() as stack:
        if isinstance(scheduler, distributed.Client):
            client = scheduler
        elif isinstance(scheduler, str) and scheduler.strip():
            client = stack.enter_context(_client_of(scheduler))
        else:
            raise ConfigError(
                f"--scheduler {scheduler!r}: expected a Dask Client, or an address like tcp://HOST:8786"
            )
        if client.status != "running":
            raise ClusterError("scheduler: this Dask Client is closed")
        cluster = Cluster(client)
        try:
            cluster.require_ready()
            yield cluster
        except (distributed.comm.CommClosedError, distributed.CancelledError):
            raise cluster.error(
                "the connection was lost, or the work cancelled; nothing was written"
            ) from None


def _client_of(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from None


class Cluster:
    """Dask runs a task again if its worker dies."""

    is_local = False

    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self.count = 0

    def error(self, problem: str) -> ClusterError:
        return ClusterError(f"the Dask cluster at {self._address}: {problem}")

    def require_ready(self) -> None:
        client = self._client
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise self.error(f"it has no workers; start some with `dask worker {self._address}`") from None
        self.count = sum(client.nthreads().values())
        # With a function of the standard library, which a process that lacks firsttouch can load.
        found = {
            f"the worker {name}": one
            for name, one in client.run(resolve_name, _VERSION, on_error="return").items()
        }
        try:
            found["the scheduler"] = client.run_on_scheduler(resolve_name, _VERSION)
        except ImportError as error:
            found["the scheduler"] = error
        for name, version in found.items():
            if isinstance(version, ImportError):
                raise self.error(f"{name} lacks firsttouch ({version}); install version {__version__} there")
            if isinstance(version, str) and version != __version__:
                raise self.error(
                    f"{name} has firsttouch {version}, and this is {__version__}; they must match"
                )

    def require_access(self, files: Sequence[TickFile], folder: Path | None) -> None:
        one_for_each_path = cloudpickle.dumps(list({file.path: file for file in files}.values()))
        found = self._client.run(
            _lacking_access, one_for_each_path, folder and folder.absolute(), on_error="return"
        )
        # A worker that has just died gives an error, and will get no task.
        for name, problem in found.items():
            if isinstance(problem, str):
                raise self.error(
                    f"the worker {name} cannot {problem}. The input files and --out must be at the same "
                    "paths on every worker, as on a shared disk"
                )

    def run(self, tasks: Sequence[bytes]) -> Generator[tuple[int, bytes], None, None]:
        futures, ended = [], SimpleQueue[Any]()
        try:
            for number, task in enumerate(tasks):
                futures.append(self._client.submit(run_task, number, task, pure=False, priority=-number))
                futures[-1].add_done_callback(ended.put)
            for _ in tasks:
                yield self._result(self._next(ended))
        except distributed.KilledWorker:
            raise self.error(
                "each worker that tried one task died, perhaps for lack of memory; nothing was written"
            ) from None
        except ConfigError as error:
            raise self.error(f"on a worker, {error}") from None
        finally:
            for future in futures:
                future.release()

    def _next(self, ended: SimpleQueue[Any]) -> Any:
        had_workers_at = time.monotonic()
        while time.monotonic() < had_workers_at + NEW_WORKER_SECONDS:
            with suppress(Empty):
                return ended.get(timeout=_POLL_SECONDS)
            if self._has_workers():
                had_workers_at = time.monotonic()
        raise self.error(_ALL_GONE)

    def _result(self, future: Any) -> Any:
        """A result lies on its worker. If that dies first, this waits for another to make it again."""
        seconds = NEW_WORKER_SECONDS
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=seconds)
            if not self._has_workers():
                raise self.error(_ALL_GONE)
            seconds *= 2

    def _has_workers(self) -> bool:
        # If the scheduler has gone, Dask cancels the tasks.
        with suppress(OSError):
            return bool(self._client.scheduler and self._client.nthreads())
        return False


def _lacking_access(files: bytes, folder: Path | None) -> str | None:
    """In a worker."""
    for file in cloudpickle.loads(files):
        try:
            file.open().close()
        except OSError as error:
            return f"read {file.full_path}: {error.strerror}"
    if folder and not os.access(folder, os.W_OK):
        return f"write in {folder}"
    return None
