"""Keeps a job's rows until all jobs have ended, and then merges them by time."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa

from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, Times
from firsttouch.connectors.storage.disk import explain_os_errors

_TIME = pa.field("merge time", pa.int64())
_ROWS_IN_MEMORY = 2**16
"""Shared among the spills of a merge."""
_SMALLEST_CHUNK = 2**9


class Spill:
    """One job's tables, in chunks: in a file in `folder`, or with None in memory.

    Each attempt at a job has a file of its own, so one that is run again never meets the first's rows.
    """

    def __init__(self, folder: Path | None, jobs: int) -> None:
        self._path = folder and folder / uuid4().hex
        self.chunk_rows = max(_SMALLEST_CHUNK, _ROWS_IN_MEMORY // jobs)
        self._chunks = defaultdict[str, deque[bytes | tuple[int, int]]](deque)
        """For each table: its chunks, or where each starts in the file, and its length."""

    def write(self, name: str, rows: pa.Table, times: Times) -> None:
        chunks = rows.append_column(_TIME, [times]).combine_chunks().to_batches(self.chunk_rows)
        if self._path is None:
            self._chunks[name].extend(chunk.serialize().to_pybytes() for chunk in chunks)
            return
        with explain_os_errors("write there", self._path.parent), self._path.open("ab") as file:
            self._chunks[name].extend((file.tell(), file.write(chunk.serialize())) for chunk in chunks)

    def read(self, name: str, schema: pa.Schema) -> Iterator[pa.Table]:
        """Once."""
        while self._chunks[name]:
            if not isinstance(chunk := self._chunks[name].popleft(), bytes):
                assert self._path is not None
                with explain_os_errors("read a job's rows", self._path), self._path.open("rb") as file:
                    file.seek(chunk[0])
                    chunk = file.read(chunk[1])
            yield pa.table(pa.ipc.read_record_batch(pa.py_buffer(chunk), schema.append(_TIME)))


class _Cursor:
    """The rows of one spill that have been read but not yet merged. Their times never fall."""

    def __init__(self, spill: Spill, name: str, schema: pa.Schema) -> None:
        self._chunks, self._wanted = spill.read(name, schema), spill.chunk_rows // 2
        self._rows, self._latest = schema.empty_table(), EARLIEST
        self.times: Times = np.empty(0, np.int64)
        self.is_read = False

    def fill(self) -> int:
        # Reading on before the rows run out lets a merge of many spills take long steps.
        while len(self.times) < self._wanted and not self.is_read:
            if (chunk := next(self._chunks, None)) is None:
                self.is_read = True
                break
            times = np.maximum.accumulate(chunk[_TIME.name].to_numpy().clip(self._latest))
            self._rows = pa.concat_tables([self._rows, chunk.drop_columns(_TIME.name)])
            self.times, self._latest = np.append(self.times, times), times[-1]
        return len(self.times)

    def pop(self, count: int) -> tuple[pa.Table, Times]:
        rows, times = self._rows[:count], self.times[:count]
        self._rows, self.times = self._rows[count:], self.times[count:]
        return rows, times


def merged(spills: Sequence[Spill], name: str, schema: pa.Schema) -> Iterator[pa.Table]:
    """Each spill's rows keep their order, and at equal times the earlier spill's come first."""
    cursors = [_Cursor(spill, name, schema) for spill in spills]
    while cursors := [cursor for cursor in cursors if cursor.fill()]:
        ends = [(cursor.times[-1], rank) for rank, cursor in enumerate(cursors)]
        limit, last = min((end for end in ends if not cursors[end[1]].is_read), default=max(ends))
        counts = (
            int(cursor.times.searchsorted(limit, "right" if rank <= last else "left"))
            for rank, cursor in enumerate(cursors)
        )
        tables, times = zip(
            *(one.pop(count) for one, count in zip(cursors, counts, strict=True) if count), strict=True
        )
        yield pa.concat_tables(tables).take(np.argsort(np.concatenate(times), kind="stable"))
