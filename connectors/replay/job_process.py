"""Runs a job in a child process. Requests and replies are pickled over pipes."""

import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import cloudpickle

from firsttouch.connectors.replay.job import Job, JobFinalState, JobOutput, JobSetup
from firsttouch.connectors.replay.processes import ForkedProcess, SpawnedProcess
from firsttouch.engine.errors import ExtensionError, FirsttouchError
from firsttouch.engine.ticks import Place, TickBatch, nowhere


class JobProcess:
    """The parent's handle on a job in a child process.

    Calls run in order on a thread of their own. Each returns a function that waits for its result.
    """

    def __init__(self, start: JobSetup, *, fork: bool) -> None:
        try:
            self._start: bytes | None = cloudpickle.dumps(start)
        except Exception as error:
            raise ExtensionError(
                f"your model, primary or features cannot be sent to other processes ({error}); use one job"
            ) from error
        self._process = ForkedProcess(serve) if fork else SpawnedProcess(serve)
        # The thread starts only at the first call, so more processes can be forked until then.
        self._calls = ThreadPoolExecutor(1)

    def process(self, batch: TickBatch) -> Callable[[], JobOutput]:
        # `place` cannot be pickled. Only rejects need it, so the child asks the parent for each of those.
        rows = TickBatch(batch.symbols, batch.codes, batch.columns)
        return self._calls.submit(self._call, rows, batch.place).result

    def finish(self) -> Callable[[], JobFinalState]:
        return self._calls.submit(self._call, None, nowhere).result

    def close(self) -> None:
        self._process.kill()
        self._calls.shutdown(cancel_futures=True)
        self._process.wait()
        for pipe in (self._process.requests, self._process.replies):
            with suppress(OSError):
                pipe.close()

    def _call(self, batch: TickBatch | None, place: Callable[[int], Place]) -> Any:
        message: object = (self._start, batch)
        self._start = None
        while True:
            try:
                _send(self._process.requests, message)
                kind, value = pickle.load(self._process.replies)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise FirsttouchError(
                    f"a worker process ended unexpectedly (status {self._process.wait()}), perhaps for "
                    "lack of memory; nothing was written. Try fewer --jobs"
                ) from None
            if kind == "result":
                return value
            if kind == "error":
                raise value
            message = place(value)


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """The child's loop. It runs until the parent closes the pipe or dies."""

    def ask_place(row: int) -> Place:
        _send(replies, ("place", int(row)))
        return Place(*pickle.load(requests))

    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            start, batch = pickle.load(requests)
            reply: tuple[str, object]
            try:
                if start:
                    job = Job(pickle.loads(start))
                reply = (
                    "result",
                    job.finish() if batch is None else job.process(replace(batch, place=ask_place)),
                )
            except FirsttouchError as error:
                reply = "error", error
            except Exception:
                reply = "error", RuntimeError(f"a worker process failed:\n{traceback.format_exc()}")
            _send(replies, reply)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
