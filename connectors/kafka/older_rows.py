"""Checks a recovery against rows that were committed under an older row format.

Their digest covers bytes that this release cannot make. So the rows themselves are read back, and compared in
the columns that they have, apart from the meta-model's. Those, and the positions that follow from them, are
taken over as they were published.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from zlib import crc32

from firsttouch.connectors.kafka.app import LiveApp
from firsttouch.connectors.kafka.pipeline import PipelineOutput
from firsttouch.connectors.kafka.reading import open_partition
from firsttouch.connectors.kafka.records import Position
from firsttouch.connectors.kafka.tail import row_of
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.wire.rows import decode_row
from firsttouch.engine.snapshot.published import PREDICTED

_COMPARED = ("bars", "signals", "labels")


def older_readings(read_options: dict[str, Any]) -> list[dict[str, Any]]:
    """Reader flags that keep trades which an earlier release used, and this one skips or rejects."""
    without_kind = {"kind": "none", **ReadOptions.of(**read_options).columns}
    return [read_options | {"keep_flagged": True}, read_options | {"columns": without_kind}]


class OlderRows:
    """What one partition's topics hold between its last snapshot and its last commit."""

    def __init__(self, positions: Mapping[str, float]) -> None:
        """`positions` are those of the snapshot."""
        self.signals: dict[str, dict[str, float]] = {}
        self.positions = dict(positions)
        self._columns: dict[str, list[str]] = {}
        self._counts = Counter[str]()
        self._digests = Counter[str]()

    async def read(
        self, app: LiveApp, partition: int, starts: Mapping[str, int], ends: Mapping[str, int]
    ) -> None:
        for name in (*_COMPARED, "positions"):
            if (start := starts.get(name, 0)) == (end := ends.get(name, 0)):
                continue
            async with open_partition(app.cluster, app.topics.table(name), partition) as reader:
                first, last = await reader.bounds()
                async for records in reader.read(max(start, first), min(end, last)):
                    self._note(name, [row_of(record, reader.where) for record in records])

    def digests_of(self, output: PipelineOutput) -> Counter[str]:
        """Of rows that were computed again, by table."""
        return Counter(
            {
                name: self._digest(name, (decode_row(value) for _, value in messages))
                for name, messages in output.messages.items()
                if name in self._columns
            }
        )

    def agree(self, snapshot: Position, committed: Position, redone: Position, digests: Counter[str]) -> bool:
        """Where retention has deleted some of a table's rows, only their number can be compared."""
        for name in _COMPARED:
            count = committed.rows.get(name, 0)
            is_whole = self._counts[name] == count - snapshot.rows.get(name, 0)
            if redone.rows.get(name, 0) != count or (is_whole and digests[name] != self._digests[name]):
                return False
        return True

    def _note(self, name: str, rows: list[dict[str, Any]]) -> None:
        if name == "positions":
            self.positions |= {row["symbol"]: row["position"] for row in rows}
            return
        if name == "signals":
            self.signals |= {row["id"]: {column: row[column] for column in PREDICTED} for row in rows}
        self._columns.setdefault(name, [column for column in rows[0] if column not in PREDICTED])
        self._counts[name] += len(rows)
        self._digests[name] += self._digest(name, rows)

    def _digest(self, name: str, rows: Iterable[dict[str, Any]]) -> int:
        return sum(crc32(repr([row.get(column) for column in self._columns[name]]).encode()) for row in rows)
