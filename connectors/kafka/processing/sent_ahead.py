"""Keeps rows that an earlier release has committed from being sent again.

That release used some ticks at once which this one holds. If its worker was killed just then, the rows of
those ticks are in the topics before this release has computed them.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any
from zlib import crc32

from firsttouch.connectors.kafka.apps.records import SentAhead
from firsttouch.connectors.kafka.client.sending import KeyAndValue
from firsttouch.connectors.wire.rows import decode_row

SEQ_COLUMNS = {"bars": "start_seq", "signals": "entry_seq", "labels": "entry_seq", "rejects": "seq"}
"""For each table, what tells a symbol's rows apart."""


def seq_and_checksum(table: str, row: Mapping[str, Any], columns: Sequence[str]) -> tuple[int, int]:
    return row[SEQ_COLUMNS[table]], crc32(repr([row.get(column) for column in columns]).encode())


def drift_warning(symbol: str) -> str:
    return (
        f"The earlier release's last rows for {symbol} came from a tick that this one judged otherwise. "
        "They stand as they were sent, so a signal among them may get no label"
    )


class SentAheadFilter:
    """Drops each of those rows when it is computed, and notes the symbols whose rows came out otherwise."""

    def __init__(self, stored: SentAhead) -> None:
        self.differing = set(stored.differing)
        self._rows = deepcopy(stored.rows)
        self._columns = stored.columns

    @property
    def symbols(self) -> set[str]:
        """Those with rows that have yet to be computed."""
        return {symbol for symbols in self._rows.values() for symbol in symbols}

    def to_state(self) -> SentAhead:
        return SentAhead(deepcopy(self._rows), self._columns, sorted(self.differing))

    def unsent(self, table: str, messages: list[KeyAndValue]) -> list[KeyAndValue]:
        if not self._rows.get(table):
            return messages
        return [(key, value) for key, value in messages if not self._was_sent(table, key or b"", value)]

    def _was_sent(self, table: str, key: bytes, value: bytes) -> bool:
        if not (sent := self._rows[table].get(symbol := key.decode())):
            return False
        seq, checksum = seq_and_checksum(table, decode_row(value), self._columns[table])
        if seq is None:
            return False
        if (seq, checksum) != sent[0]:
            self.differing.add(symbol)
        # A label can come at any later time. The other tables' rows come in the order of their seqs.
        left = [one for one in sent if one[0] > seq or (one[0] != seq and table in ("labels", "rejects"))]
        if left:
            self._rows[table][symbol] = left
        else:
            del self._rows[table][symbol]
        return seq in dict(sent)
