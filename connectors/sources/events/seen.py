"""Recognises the events that an earlier run has dealt with, so that the same file can be given each day."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import NO_TIME, SourceBatch
from firsttouch.connectors.sources.duplicates.trade_ids import Hashes, hash_ids, mix_in
from firsttouch.connectors.sources.text_hash import text_hash
from firsttouch.engine.ticks import Reject

REMEMBERED = 500_000
_ENTRY = np.dtype([("mark", "<u8"), ("ts", "<i8")])
_NEVER_FORGOTTEN = np.iinfo(np.int64).max


def marks_of(events: SourceBatch) -> Hashes:
    """Equal for events with the same symbol, time, side, target, end and id.

    Features do not count, since computing them again may change their last digits.
    """
    if not len(events):
        return np.empty(0, np.uint64)
    symbols = np.array([_mark(name) for name in events.symbols], np.uint64)[events.symbol_codes()]
    ids = hash_ids(pa.array(events.column("event_id"), pa.string()).fill_null(""))
    target = np.nan_to_num(events.column("target"), nan=-1.0).astype(np.float32).astype(np.float64)
    side = events.column("primary_side").astype(np.int64)
    return mix_in(symbols, [np.ascontiguousarray(events.ts), side, target, events.column("end"), ids, side])


def _mark(text: str) -> int:
    return text_hash(text) | 1


class Marks:
    """A collection in which a mark may occur several times. Each occurrence can be claimed once."""

    def __init__(self, marks: Hashes) -> None:
        self._marks, self._left = np.unique(marks, return_counts=True)

    def claim(self, marks: Hashes) -> NDArray[np.bool_]:
        """Which of these were still there. Of equal ones, the first were."""
        found = np.zeros(len(marks), np.bool_)
        if not len(self._marks):
            return found
        order = np.argsort(marks, kind="stable")
        marks = marks[order]
        at = self._marks.searchsorted(marks).clip(max=len(self._marks) - 1)
        repeats = np.arange(len(marks)) - marks.searchsorted(marks)
        found[order] = is_there = (self._marks[at] == marks) & (repeats < self._left[at])
        self._left -= np.bincount(at[is_there], minlength=len(self._left))
        return found


class SeenEvents:
    """Remembers the latest events one by one, since identical ones are each labelled.

    An event from before all that it remembers counts as seen.
    """

    def __init__(self, stored: bytes, forgotten_until: int) -> None:
        self._entries = [np.frombuffer(stored, _ENTRY)]
        self._earlier, self.forgotten_until = Marks(self._entries[0]["mark"]), forgotten_until

    def are_seen(self, events: SourceBatch) -> NDArray[np.bool_]:
        is_forgotten = (events.ts <= self.forgotten_until) & (events.ts != NO_TIME)
        is_seen: NDArray[np.bool_] = self._earlier.claim(marks_of(events)) | is_forgotten
        return is_seen

    def note(self, events: SourceBatch) -> None:
        self._add(marks_of(events), events.ts)

    def new_rejects(self, rejects: Sequence[Reject]) -> list[Reject]:
        """Those that no earlier run has had. An unreadable event is known by its text."""
        marks = np.array([_mark(ascii((one.symbol, one.raw, one.reason))) for one in rejects], np.uint64)
        is_new = ~self._earlier.claim(marks)
        self._add(marks[is_new], np.full(is_new.sum(), _NEVER_FORGOTTEN))
        return [one for one, new in zip(rejects, is_new, strict=True) if new]

    def to_bytes(self) -> bytes:
        """Call it before `forgotten_until` is stored."""
        entries = np.concatenate(self._entries)
        entries = entries[np.lexsort((entries["mark"], entries["ts"]))]
        timed = int(entries["ts"].searchsorted(_NEVER_FORGOTTEN))
        if (extra := timed - REMEMBERED) > 0:
            self.forgotten_until = max(self.forgotten_until, int(entries["ts"][extra - 1]))
        return entries[max(extra, 0) : timed + REMEMBERED].tobytes()

    def _add(self, marks: Hashes, ts: NDArray[np.int64]) -> None:
        self._entries.append(entries := np.empty(len(marks), _ENTRY))
        entries["mark"], entries["ts"] = marks, ts
