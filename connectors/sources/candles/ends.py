"""Finds when the candles that give only their open were complete, and merges candles by that time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    NO_TIME,
    SourceBatch,
    are_candles,
    by_symbol,
    insert,
    is_sorted,
    join,
    tape_times,
)
from firsttouch.connectors.sources.candles.lengths import MOST_GAPS, Length, parse_length, shown_length
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.stored_rows import StoredRows
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import SnapshotError

IRREGULAR = "irregular"
WAITING = "end_not_known"
_MOST_HELD = 2**18
"""Past this many rows, the others stop waiting for a candle whose end is not known."""
_FIRST_ROWS = 2**16


class _Stored(msgspec.Struct):
    """CandleEnds as plain data. The field names are stored."""

    lengths: dict[str, str] = {}
    waiting: StoredRows = msgspec.field(default_factory=StoredRows)


class CandleEnds:
    """Settles each symbol's length once, from its first candles, which wait until they show it.

    An irregular candle ends when the next one opens, so it waits for that. With `keeps_state`, candles that
    still wait when the input ends go to the next run.
    """

    def __init__(self, stored: Any = None, *, keeps_state: bool = False) -> None:
        try:
            plain = msgspec.convert(stored or {}, _Stored)
            self._lengths = {
                symbol: None if text == IRREGULAR else parse_length(text)
                for symbol, text in plain.lengths.items()
            }
        except ValueError as error:
            raise SnapshotError(f"the record of candles is damaged: {error}") from None
        self._keeps_state = keeps_state
        self._earlier, self._held = plain.waiting.batch(), SourceBatch.empty()
        self._begun: set[str] = set()
        self._has_mixed_lengths = False
        self.rows_made = len(self._earlier)
        """The rows that came from the state."""
        self.notes = Notes()

    def to_state(self) -> Any:
        lengths = {symbol: str(length or IRREGULAR) for symbol, length in sorted(self._lengths.items())}
        return msgspec.to_builtins(_Stored(lengths, StoredRows.of(self._held)), builtin_types=(bytes,))

    def complete(self, batches: Batches, zones: Mapping[str, str]) -> Batches:
        with closing(batches):
            for batch in batches:
                if not len(batch) or not (
                    len(self._held) or ("end" in batch.columns and are_candles(batch).any())
                ):
                    yield batch
                    continue
                rows = join(
                    [self._held, self._with_earlier(batch)]
                    if len(self._held)
                    else [self._with_earlier(batch)]
                )
                yield from self._released(self._with_ends(rows, zones, has_ended=False), has_ended=False)
        if len(self._held):
            rows = self._with_ends(self._held, zones, has_ended=not self._keeps_state)
            yield from self._released(rows, has_ended=True)
        self._keep_waiting()
        if len(self._held):
            self.notes.add(
                "A candle whose end its stamps do not show yet "
                + ("waits in the state for the next." if self._keeps_state else "was left out.")
            )
            yield SourceBatch.empty().with_left_out((), {WAITING: len(self._held)})

    def _with_earlier(self, batch: SourceBatch) -> SourceBatch:
        """Puts the last run's waiting candles before their symbol's first, unless they are given again."""
        if not len(earlier := self._earlier) or self._begun.issuperset(earlier.symbols):
            return batch
        before, goes_on = np.zeros(len(earlier), np.intp), np.zeros(len(earlier), np.bool_)
        for code, rows in by_symbol(batch, are_candles(batch)):
            if (name := batch.symbols[code]) in earlier.symbols and name not in self._begun:
                self._begun.add(name)
                own = earlier.symbol_codes() == earlier.symbols.index(name)
                goes_on |= own & (earlier.ts < batch.ts[rows[0]])
                before[own] = rows[0]
        if not goes_on.any():
            return batch
        self._earlier, rows = earlier.take(np.flatnonzero(~goes_on)), np.flatnonzero(goes_on)
        # They go by time where the batch does, so that the members of a group stay merged.
        positions = batch.ts.searchsorted(earlier.ts[rows]) if is_sorted(batch.ts) else before[rows]
        return insert(batch, positions, earlier.take(rows))

    def _keep_waiting(self) -> None:
        """The last run's candles wait on, unless this run has come as far."""
        held, earlier = self._held, self._earlier
        reached = {
            held.symbols[code]: int(held.ts[rows].max()) for code, rows in by_symbol(held, are_candles(held))
        }
        names = [earlier.symbols[code] for code in earlier.symbol_codes().tolist()]
        waits = [
            ts > reached[name] if name in reached else name not in self._begun
            for name, ts in zip(names, earlier.ts.tolist(), strict=True)
        ]
        self._held = join([held, earlier.take(np.flatnonzero(waits))])
        self.rows_made -= len(earlier) - sum(waits)

    def _with_ends(self, batch: SourceBatch, zones: Mapping[str, str], *, has_ended: bool) -> SourceBatch:
        if not (unknown := _lack_ends(batch)).any():
            return batch
        for stop in (_FIRST_ROWS, len(batch)):
            # Most symbols show their length in the first rows, which spares sorting them all by symbol.
            is_new = np.array([name not in self._lengths for name in batch.symbols])
            if is_new.any():
                part = batch.part(0, stop)
                for code, rows in by_symbol(part, unknown[:stop] & is_new[part.symbol_codes()]):
                    stamps = part.ts[rows[: MOST_GAPS + 1]].tolist()
                    self._settle(batch.symbols[code], stamps, has_ended=has_ended and stop >= len(batch))

        alike = defaultdict[tuple[Length | None, str | None], list[int]](list)
        for code, name in enumerate(batch.symbols):
            if name in self._lengths:
                alike[self._lengths[name], zones.get(name)].append(code)
        ends = batch.columns["end"]
        for (length, zone), codes in alike.items():
            self._note(length, batch.symbols[codes[0]])
            own = (
                unknown
                if len(codes) == len(batch.symbols)
                else unknown & np.isin(batch.symbol_codes(), codes)
            )
            if length and own.all():
                ends = length.after(batch.ts, zone)
            elif own.any():
                ends = ends.copy() if ends is batch.columns["end"] else ends
                if length:
                    ends[own] = length.after(batch.ts[own], zone)
                for _, rows in () if length else by_symbol(batch, own):
                    ends[rows[:-1]] = np.maximum(batch.ts[rows[1:]], batch.ts[rows[:-1]])
        return replace(batch, columns={**batch.columns, "end": ends})

    def _settle(self, symbol: str, stamps: list[int], *, has_ended: bool) -> None:
        length = shown_length(stamps, has_ended=has_ended)
        if has_ended and len(set(stamps)) == 1:
            length = Length(DAY)
        if length or has_ended or len(stamps) > MOST_GAPS:
            self._lengths[symbol] = length

    def _note(self, length: Length | None, symbol: str) -> None:
        if length:
            self.notes.add(
                "Candles were taken to be stamped at their open, and complete {} later "
                "(--bar-stamp and --bar-length change that).",
                str(length),
            )
        else:
            self.notes.add(
                "The candles of {} have no one length, so each was taken to be complete when the next opens. "
                "If they are stamped at their close, give --bar-stamp close; if with gaps, --bar-length.",
                quoted(symbol),
            )

    def _released(self, batch: SourceBatch, *, has_ended: bool) -> Iterator[SourceBatch]:
        """The rows that no later one can come before. The others are held."""
        waits, times = _lack_ends(batch), tape_times(batch)
        is_merged = is_sorted(batch.ts)
        self._has_mixed_lengths |= is_merged and not is_sorted(times[~waits] if waits.any() else times)
        if not (waits.any() or (is_merged and self._has_mixed_lengths)):
            self._held = SourceBatch.empty()
            yield batch
            return
        if is_merged and not has_ended:
            oldest = (
                batch.ts[waits.argmax()] if waits.any() and len(self._held) < _MOST_HELD else batch.ts[-1]
            )
            waits = waits | (times > oldest)
        self._held = replace(batch.take(np.flatnonzero(waits)), unread=(), skipped={})
        rows = np.flatnonzero(~waits)
        yield batch.take(rows[np.argsort(times[rows], kind="stable")] if is_merged else rows)


def _lack_ends(batch: SourceBatch) -> NDArray[np.bool_]:
    lack: NDArray[np.bool_] = are_candles(batch) & (batch.column("end") == NO_TIME)
    return lack
