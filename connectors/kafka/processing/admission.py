"""Decides which ticks belong on a partition. The engine sees only those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.kafka.client.reading import KafkaRecords
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.wire.decoded import DecodedBatch, split_at_rejects
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import (
    ADJUSTMENT,
    CANDLE,
    COLUMNS,
    EVENT,
    MAX_SYMBOLS,
    NO_SYMBOL,
    QUOTE,
    ROW_KINDS,
    TRADE,
    Reject,
)

_SHOWN = {
    TRADE.name: ("price", "size", "side"),
    QUOTE.name: QUOTE.optional,
    ADJUSTMENT.name: ("ratio",),
    CANDLE.name: ("price", "size"),
    EVENT.name: ("event_id",),
}
"""The values that a stray's reject holds."""


class Admission:
    """Keeps stray ticks from a partition's engine.

    A stray is a tick whose symbol belongs to another partition, or a group member's tick whose key is not the
    group's name. Using it would label a symbol twice, or compute market features from part of a group. So a
    stray raises, or with `reject_strays` becomes a reject.
    """

    def __init__(self, partition: int, config: Config, symbols: Iterable[str]) -> None:
        self._partition = partition
        self._config = config
        # A group of all symbols needs no key, since the first partition to claim it gets all of them.
        self._group_keys = {s: name.encode() for name, group in config.groups.items() for s in group.named}
        # A clock row for every symbol belongs on every partition.
        self._known = {NO_SYMBOL}
        for symbol in symbols:
            self._known.update(self._with_its_group(symbol))

    def names_to_claim(self, runs: Sequence[DecodedBatch], records: KafkaRecords) -> list[str]:
        """The new symbols and groups. They must be claimed before `admit` is called."""
        names: list[str] = []
        for run in runs:
            symbols = run.batch.symbols
            if self._known.issuperset(symbols) or not self._room:
                continue
            # One tick under a wrong key must not claim its group for the wrong partition.
            if (miskeyed := self._miskeyed(run, records)) is not None:
                symbols = [symbols[code] for code in np.unique(run.batch.symbol_codes()[~miskeyed])]
            for symbol in symbols:
                if symbol not in self._known:
                    names += [self._config.group_of(symbol), *self._with_its_group(symbol)]
        return names

    def admit(
        self, run: DecodedBatch, records: KafkaRecords, owners: Mapping[str, int], *, reject_strays: bool
    ) -> Iterable[DecodedBatch]:
        new = [symbol for symbol in run.batch.symbols if symbol not in self._known]
        miskeyed = self._miskeyed(run, records)
        if not new and miskeyed is None:
            return [run]
        joining = {member for symbol in new for member in self._with_its_group(symbol)}
        if (
            miskeyed is None
            and len(joining) <= self._room
            and all(self._owner(symbol, owners) == self._partition for symbol in new)
        ):
            self._known |= joining
            return [run]
        return split_at_rejects(run, self._refused(run, miskeyed, owners, reject_strays=reject_strays))

    @property
    def _room(self) -> int:
        return max(0, MAX_SYMBOLS + 1 - len(self._known))

    def _with_its_group(self, symbol: str) -> Sequence[str]:
        grouped = symbol in self._group_keys
        return self._config.groups[self._config.group_of(symbol)].symbols if grouped else (symbol,)

    def _owner(self, symbol: str, owners: Mapping[str, int]) -> int:
        found = (owners.get(name, self._partition) for name in (symbol, self._config.group_of(symbol)))
        return next((owner for owner in found if owner != self._partition), self._partition)

    def _miskeyed(self, run: DecodedBatch, records: KafkaRecords) -> NDArray[np.bool_] | None:
        """The rows of members that came under another key than their group's name, if there are any."""
        if not self._group_keys or not len(run.batch):
            return None
        wanted = [self._group_keys.get(symbol) for symbol in run.batch.symbols]
        numbers = {key: number for number, key in enumerate(set(wanted) - {None})}
        if not numbers:
            return None
        messages = run.messages()
        first, last = messages[0], messages[-1]
        keys = np.array([numbers.get(record.key, -1) for record in records[first : last + 1]])
        expected = np.array([numbers.get(key, -1) for key in wanted])[run.batch.symbol_codes()]
        wrong: NDArray[np.bool_] = (expected >= 0) & (keys[messages - first] != expected)
        return wrong if wrong.any() else None

    def _refused(
        self,
        run: DecodedBatch,
        miskeyed: NDArray[np.bool_] | None,
        owners: Mapping[str, int],
        reject_strays: bool,
    ) -> Iterator[tuple[int, Reject]]:
        batch = run.batch
        columns = {name: batch.column(name) for name in COLUMNS}
        for row, code in enumerate(batch.symbol_codes().tolist()):
            symbol = batch.symbols[code]
            if miskeyed is not None and miskeyed[row]:
                group = self._config.group_of(symbol)
                reason, detail = "wrong_key", f"{symbol} is in group {group}, so its key must be {group!r}"
            elif symbol in self._known:
                continue
            elif len(members := self._with_its_group(symbol)) > self._room:
                reason, detail = "too_many_symbols", f"a partition may have {MAX_SYMBOLS:,} symbols"
            elif (owner := self._owner(symbol, owners)) != self._partition:
                reason = "wrong_partition"
                detail = (
                    f"{symbol} is on two partitions: it came first on {owner}, and now on {self._partition}"
                )
            else:
                self._known.update(members)
                continue
            place = batch.place(row)
            if reason != "too_many_symbols" and not reject_strays:
                raise LiveError(
                    f"partition {place.partition}, offset {place.offset}: {detail}. Every producer must key "
                    "a tick by its symbol, or by its group's name, with one partitioner, as `publish` does "
                    "when given the same --config. Publish to a new topic and run a new --app, or "
                    "pass --reject-strays to send such ticks to the rejects topic and go on"
                )
            kind = ROW_KINDS[columns["kind"][row]]
            values = {name: columns[name].item(row) for name in _SHOWN.get(kind.name, ())}
            if kind is EVENT:
                values["event_ts"] = int(batch.ts[row])
            yield row, Reject(reason, place, symbol, ts=int(batch.ts[row]), detail=detail, **values)
