"""Checks a recovery against rows that were committed under an older row format.

Their digest covers bytes that this release cannot make. So the rows themselves are read back, and compared in
the columns that they have. Left out are the meta-model's, and the times at which rows became known. Those,
and the positions that follow from them, are taken over as they were published.

The releases need not come to a row at the same offset: this one holds some ticks for longer, and a group ends
its quiet members' bets sooner. So for each table and symbol, the rows of one must start with all those of the
other. What the earlier release is ahead by is not sent again, and what it is behind by is sent now.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from firsttouch.connectors.kafka.apps.app import LiveApp
from firsttouch.connectors.kafka.apps.records import Position, SentAhead
from firsttouch.connectors.kafka.client.reading import open_partition
from firsttouch.connectors.kafka.processing.pipeline import PipelineOutput
from firsttouch.connectors.kafka.processing.sent_ahead import SEQ_COLUMNS, seq_and_checksum
from firsttouch.connectors.kafka.tail import row_of
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.wire.rows import decode_row
from firsttouch.engine.snapshot.published import TAKEN_OVER
from firsttouch.engine.status import SymbolStatus

Rows = dict[str, list[dict[str, Any]]]
"""Decoded rows by table."""

_NOT_COMPARED = (*TAKEN_OVER, "resolved_ts")
_LAST_SEQ = {"bars": "end_seq", "signals": "entry_seq", "labels": "exit_seq", "rejects": "seq"}


def older_readings(read_options: dict[str, Any]) -> list[dict[str, Any]]:
    """Reader flags that keep trades which an earlier release used, and this one skips or rejects."""
    without_kind = {"kind": "none", **ReadOptions.of(**read_options).columns}
    return [read_options | {"keep_flagged": True}, read_options | {"columns": without_kind}]


class OlderRows:
    """What one partition's topics hold between its last snapshot and its last commit."""

    def __init__(self, snapshot: Position, committed: Position, positions: Mapping[str, float]) -> None:
        """`positions` are those of the snapshot."""
        self.signals: dict[str, dict[str, Any]] = {}
        self.positions = dict(positions)
        self.counts = Counter(committed.rows) - Counter(snapshot.rows)
        self.columns: dict[str, list[str]] = {"rejects": ["seq"]}
        self.rows: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        """The seq and checksum of each, by table and symbol."""
        self.ticks = Counter[str]()
        """By symbol, the fewest ticks that can have given these rows."""
        self._found = Counter[str]()

    async def read(
        self, app: LiveApp, partition: int, starts: Mapping[str, int], ends: Mapping[str, int]
    ) -> None:
        for name in (*SEQ_COLUMNS, "positions"):
            if (start := starts.get(name, 0)) == (end := ends.get(name, 0)):
                continue
            async with open_partition(app.cluster, app.topics.table(name), partition) as reader:
                first, last = await reader.bounds()
                async for records in reader.read(max(start, first), min(end, last)):
                    self._note(name, [row_of(record, reader.where) for record in records])

    def is_whole(self, table: str) -> bool:
        """Whether retention has deleted none of these rows."""
        return self._found[table] == self.counts[table]

    def _note(self, name: str, rows: list[dict[str, Any]]) -> None:
        if name == "positions":
            self.positions |= {row["symbol"]: row["position"] for row in rows}
            return
        if name == "signals":
            self.signals |= {row["id"]: {column: row[column] for column in TAKEN_OVER} for row in rows}
        columns = self.columns.setdefault(name, [column for column in rows[0] if column not in _NOT_COMPARED])
        self._found[name] += len(rows)
        for row in rows:
            if row[SEQ_COLUMNS[name]] is not None:
                self.rows[name, row["symbol"]].append(seq_and_checksum(name, row, columns))
                self.ticks[row["symbol"]] = max(self.ticks[row["symbol"]], row[_LAST_SEQ[name]] + 1)


class Difference(NamedTuple):
    """The rows that only the earlier release has come to, and those that only this one has."""

    sent_ahead: SentAhead
    unsent: Rows


class Comparison:
    """Sets the rows that are computed again against the older ones."""

    def __init__(self, older: OlderRows) -> None:
        self._older = older
        self._counts = Counter[str]()
        self._matched = Counter[tuple[str, str]]()
        self._rejected = {
            (key[1], seq) for key in older.rows if key[0] == "rejects" for seq, _ in older.rows[key]
        }
        self._unsent: Rows = defaultdict(list)
        self._differs = False

    def note(self, output: PipelineOutput) -> None:
        for name in SEQ_COLUMNS.keys() & output.messages.keys():
            self._counts[name] += len(output.messages[name])
            if self._older.is_whole(name):
                for _, value in output.messages[name]:
                    self._note_row(name, decode_row(value))

    def difference(self, statuses: Mapping[str, SymbolStatus]) -> Difference | None:
        """None if the rows do not agree. The earlier release may be ahead only by ticks that are held.

        Where retention has deleted some of a table's rows, only their number can be compared.
        """
        if self._differs or any(
            symbol not in statuses or statuses[symbol].ticks < ticks
            for symbol, ticks in self._older.ticks.items()
        ):
            return None
        holding = {symbol for symbol, status in statuses.items() if status.pending}
        older, ahead = self._older, SentAhead(columns=self._older.columns)
        for (name, symbol), rows in older.rows.items():
            if name == "rejects":
                rest = [one for one in rows if (symbol, one[0]) in self._rejected and symbol in holding]
            else:
                rest = rows[self._matched[name, symbol] :] if older.is_whole(name) else []
            if rest:
                ahead.rows.setdefault(name, {})[symbol] = rest
        is_explained = all(symbol in holding for symbols in ahead.rows.values() for symbol in symbols)
        counts_agree = all(
            older.is_whole(name) or self._counts[name] == older.counts[name]
            for name in SEQ_COLUMNS.keys() - {"rejects"}
        )
        return Difference(ahead, self._unsent) if is_explained and counts_agree else None

    def _note_row(self, name: str, row: dict[str, Any]) -> None:
        older, key = self._older, (name, row["symbol"])
        if name == "rejects":
            # Their order depends on how long a tick was held.
            if (row["symbol"], row["seq"]) in self._rejected:
                self._rejected.remove((row["symbol"], row["seq"]))
            elif row["seq"] is not None:
                self._unsent[name].append(row)
        elif self._matched[key] < len(sent := older.rows.get(key, [])):
            self._differs |= sent[self._matched[key]] != seq_and_checksum(name, row, older.columns[name])
            self._matched[key] += 1
        elif not self._differs:
            self._unsent[name].append(row | older.signals.get(row.get("id", ""), {}))
