"""Tells which of a sender's rows a topic probably held, before retention deleted them."""

from collections.abc import Callable
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import by_symbol
from firsttouch.engine.operators.gaps import FAR_AHEAD
from firsttouch.engine.ticks import NO_SYMBOL, TickBatch

_STAMPS = 15
"""A time is the median of this many stamps, so that a wrong one does not decide it."""
_NEVER = np.iinfo(np.int64).min
_ALWAYS = np.iinfo(np.int64).max


class DeletedTicks:
    """Knows where the kept rows begin, in the partitions that have lost their start.

    An older row cannot be compared. Sending it could only double a tick, or give a worker one that is late.
    """

    def __init__(self, partition_of: Callable[[str], int]) -> None:
        self._partition_of = partition_of
        self._first_of_partition: dict[int, list[int]] = {}
        self._first_of_symbol: dict[str, list[int]] = {}
        self._kept_symbols: set[str] = set()
        self._kept_since: dict[int, int] = {}
        """When each partition's first kept message was written."""
        self._latest = _NEVER
        self._input_was_sent = False
        self._caught_up: set[str] = set()
        """The symbols whose input has come to the kept rows. An old row after that is only late."""

    def note_deletion(self, partition: int) -> None:
        self._first_of_partition.setdefault(partition, [])

    def note_kept(self, partition: int, batch: TickBatch, written_ms: int) -> None:
        """Call it with each partition's rows in order, and Kafka's timestamp of their first message."""
        self._kept_symbols.update(batch.symbols)
        if written_ms > 0:
            self._kept_since.setdefault(partition, min(written_ms * 10**6, _ALWAYS))
        last = batch.ts[-_STAMPS:].tolist()
        self._latest = max(self._latest, *(ts for ts in last if ts <= median_low(last) + FAR_AHEAD))
        if (first := self._first_of_partition.get(partition)) is None:
            return
        first += batch.ts[: _STAMPS - len(first)].tolist()
        for code, rows in by_symbol(batch, np.ones(len(batch), np.bool_)):
            first = self._first_of_symbol.setdefault(batch.symbols[code], [])
            first += batch.ts[rows[: _STAMPS - len(first)]].tolist()

    def among(self, batch: TickBatch, is_new: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Of the rows that the topic does not hold, those from before their symbol's first kept ones."""
        if not self._first_of_partition:
            return np.zeros(len(batch), np.bool_)
        self._input_was_sent |= bool((~is_new | self._are_old(batch)).any())
        are_old = self._are_old(batch)
        are_kept = ~is_new & ~are_old
        for code, rows in by_symbol(batch, are_old | are_kept):
            if are_kept[rows].any():
                are_old[rows[are_kept[rows].argmax() :]] = False
                self._caught_up.add(batch.symbols[code])
        return are_old & is_new

    def symbol_in_doubt(self, batch: TickBatch) -> str | None:
        """One whose rows may all have been sent and deleted, with no kept row to tell by.

        Call it with the input's first batch, after `among`.
        """
        if self._input_was_sent or not self._kept_symbols.isdisjoint(set(batch.symbols) - {NO_SYMBOL}):
            return None
        for code, rows in by_symbol(batch, np.ones(len(batch), np.bool_)):
            symbol = batch.symbols[code]
            partition = self._partition_of(symbol)
            # A tick cannot have been sent before it happened.
            is_early = batch.ts[rows].min() < self._kept_since.get(partition, _ALWAYS)
            if is_early and symbol != NO_SYMBOL and partition in self._first_of_partition:
                return symbol
        return None

    def _are_old(self, batch: TickBatch) -> NDArray[np.bool_]:
        until = np.array(list(map(self._deleted_until, batch.symbols)), np.int64)
        are_old: NDArray[np.bool_] = batch.ts <= until[batch.symbol_codes()]
        return are_old

    def _deleted_until(self, symbol: str) -> int:
        if symbol in self._caught_up:
            return _NEVER
        if stamps := self._first_of_symbol.get(symbol):
            return median_low(stamps)
        # A symbol with no kept row may be new to the topic, unless other rows of its input were sent.
        stamps = self._first_of_partition.get(self._partition_of(symbol))
        if stamps is None or not self._input_was_sent:
            return _NEVER
        return median_low(stamps) if stamps else self._latest
