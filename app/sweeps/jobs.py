"""Runs some rows of a sweep over one reading of the ticks: here, or shared among jobs that each read them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

from firsttouch.connectors.replay.jobs.work import files_of, require_worth_it, slowness_of, work_of
from firsttouch.connectors.replay.jobs.workers import OneProcess, Workers, run_all
from firsttouch.connectors.sources import TickStream
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.sources.reading import Reading
from firsttouch.connectors.storage.disk import explain_os_errors
from firsttouch.sweeps.grid import naming
from firsttouch.sweeps.measurement import Measurement, Outcome, RunningMeasurement
from firsttouch.sweeps.trial import RunningTrial

BATCH_ROWS = 2**18
"""A table in memory comes as one batch, whose output would all be held at once."""

OnProgress = Callable[[float, int], object]


class Row(NamedTuple):
    """One combination, by its number and name, and what to measure of it."""

    number: int
    name: str
    measurement: Measurement


class Measured(NamedTuple):
    """What one reading gave: the outcomes by row, and the counts of input rows."""

    outcomes: dict[int, Outcome]
    read: int
    unreadable: int


class RunningRows:
    """The engines of some rows. Making them first shows a bad model or function before the long work."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._running = {}
        for number, name, measurement in rows:
            with naming(name):
                self._running[number, name] = RunningMeasurement(measurement)

    def measure(
        self, batches: Iterable[SourceBatch], progress: Callable[[], float], on_batch: Callable[[int], object]
    ) -> Measured:
        read = unreadable = 0
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                part = batch.part(start, start + BATCH_ROWS)
                for (_, name), one in self._running.items():
                    with naming(name):
                        one.process(part, progress())
            read, unreadable = read + len(batch), unreadable + len(batch.unread)
            on_batch(len(batch))
        outcomes = {}
        for number, name in list(self._running):
            with naming(name):
                outcomes[number] = self._running.pop((number, name)).finish()
        return Measured(outcomes, read, unreadable)


def measure_here(readings: Sequence[tuple[TickStream, list[Row]]], on_progress: OnProgress) -> list[Measured]:
    streams, read = [stream for stream, _ in readings], 0

    def show(rows: int) -> None:
        nonlocal read
        read += rows
        on_progress(sum(stream.progress() for stream in streams) / len(streams), read)

    started = [(stream, RunningRows(rows)) for stream, rows in readings]
    return [running.measure(stream, stream.progress, show) for stream, running in started]


def measure_in_jobs(
    readings: Sequence[tuple[TickStream, list[Row]]],
    workers: Workers,
    folder: Path | None,
    on_progress: OnProgress,
) -> list[Measured]:
    """`folder` is one that the workers can write in, if there is any."""
    files, every = files_of(readings[0][0].reading.inputs), [row for _, rows in readings for row in rows]
    if len(every) == 1:
        raise OneProcess("there is only one combination")
    if workers.is_local:
        # Others take half of the rows, but not the reading, which is about half of a replay.
        require_worth_it(
            work_of(files) * sum(slowness_of(row.measurement.trial.config) for row in every[1:]) / 4
        )
        # On a first start, compile once and not in each job.
        with naming(every[0].name):
            RunningTrial(every[0].measurement.trial)
    workers.require_access(files, folder)
    each = ceil(workers.count / len(readings))
    jobs = [
        _Job(number, stream.reading, rows[first::each], folder and folder.absolute())
        for number, (stream, rows) in enumerate(readings)
        for first in range(min(each, len(rows)))
    ]
    measured: dict[int, Measured] = {}
    with closing(run_all(workers, jobs)) as ended:
        for done, (position, (reading, result, labels)) in enumerate(ended, 1):
            if (number := jobs[position].reading_number) not in measured:
                readings[number][0].finish(reading)
            measured.setdefault(number, result).outcomes.update(result.outcomes)
            for path, data in labels.items():
                with explain_os_errors("write it", path):
                    path.write_bytes(data)
            on_progress(done / len(jobs), sum(one.read for one in measured.values()))
    return [measured[number] for number in range(len(readings))]


@dataclass
class _Job:
    """Each attempt works in a folder of its own, so it is safe to run again."""

    reading_number: int
    reading: Reading
    rows: list[Row]
    folder: Path | None

    def __call__(self) -> tuple[Reading, Measured, dict[Path, bytes]]:
        """With no shared folder, it also returns each file of labels."""
        with tempfile.TemporaryDirectory(prefix="firsttouch-job-", dir=self.folder) as name:
            own, reading = Path(name), self.reading
            running = RunningRows(
                row._replace(measurement=_within(own, row.measurement)) for row in self.rows
            )
            with closing(read_ahead(reading.batches())) as batches:
                measured = running.measure(batches, reading.progress, lambda rows: None)
            return reading, measured, dict(self._labels(own))

    def _labels(self, own: Path) -> Iterator[tuple[Path, bytes]]:
        for path in filter(None, (row.measurement.labels_file for row in self.rows)):
            if self.folder:
                (own / path.name).replace(self.folder / path.name)
            else:
                yield path, (own / path.name).read_bytes()


def _within(folder: Path, measurement: Measurement) -> Measurement:
    labels = measurement.labels_file and folder / measurement.labels_file.name
    return replace(measurement, spill_file=folder / measurement.spill_file.name, labels_file=labels)
