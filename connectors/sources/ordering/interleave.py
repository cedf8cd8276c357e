"""Puts quotes among trades by time. The trades keep their order, and come first within one timestamp."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, is_sorted, join, tape_times
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.ordering.merge import (
    MERGE_KEY,
    Batches,
    FileStart,
    MergeInput,
    merge,
    without_keys,
)
from firsttouch.connectors.sources.ordering.merge_keys import Times, keys_of
from firsttouch.engine.errors import InputError

_LOOKED_AT = 2**18
_MOST_HELD = 2**22
"""Rows of each kind. Up to this size, inputs with one block for each symbol are matched up in memory."""
_FEWEST_BEHIND = 16
_NO_TIMES: Times = np.empty(0, np.int64)


def interleave(trades: Batches, quotes: Batches, lateness: int) -> Batches:
    with closing(trades), closing(quotes):
        inputs = _HeldRows(trades), _HeldRows(quotes)
        for one in inputs:
            one.read_up_to(_LOOKED_AT)
        # Files of one symbol go by their own keys, so a wrong stamp moves no other symbol's rows.
        uses_keys = all(_has_keys_in_order(one.rows, lateness) for one in inputs)
        if not uses_keys and _needs_matching_by_symbol(inputs, lateness):
            yield _by_symbol(*(without_keys(one.rows) for one in inputs))
            return
        start = FileStart(_NO_TIMES, frozenset(), ())
        released = (one.release() if uses_keys else map(without_keys, one.release()) for one in inputs)
        streams = [_in_time_order(batches, lateness) for batches in released]
        yield from merge([MergeInput(start, one.__iter__, one.__iter__) for one in streams])


def _has_keys_in_order(rows: SourceBatch, lateness: int) -> bool:
    """A file that starts with one symbol may yet have a block for each."""
    return MERGE_KEY in rows.columns and not _symbol_behind(rows, rows.columns[MERGE_KEY], lateness, fewest=1)


def _needs_matching_by_symbol(inputs: Sequence["_HeldRows"], lateness: int) -> bool:
    """Whether the inputs are out of order, and small enough to have been read whole."""
    if any(_symbol_behind(one.rows, _keys(tape_times(one.rows)), lateness) for one in inputs):
        for one in inputs:
            one.read_up_to(_MOST_HELD)
    return all(one.is_whole for one in inputs) and not all(is_sorted(tape_times(one.rows)) for one in inputs)


class _HeldRows:
    """The first rows of a stream, read ahead to see how it is ordered."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self.rows, self.is_whole = batches, SourceBatch.empty(), False

    def read_up_to(self, count: int) -> None:
        parts = [self.rows]
        while sum(map(len, parts)) < count and not self.is_whole:
            batch = next(self._batches, None)
            self.is_whole = batch is None
            parts += [] if batch is None else [batch]
        self.rows = join(parts)

    def release(self) -> Iterator[SourceBatch]:
        rows, self.rows = self.rows, SourceBatch.empty()
        return chain(iter([rows]), self._batches)


def _keys(ts: Times, past: Times = _NO_TIMES) -> Times:
    return keys_of(past, ts, _NO_TIMES) if len(ts) else ts


def _symbol_behind(
    batch: SourceBatch, keys: Times, lateness: int, fewest: int = _FEWEST_BEHIND
) -> str | None:
    """A symbol most of whose rows come long after later rows."""
    if (behind := tape_times(batch) < keys - lateness).any():
        codes = batch.symbol_codes()
        rows = np.bincount(codes)
        late = np.bincount(codes[behind], minlength=len(rows))
        for code in np.flatnonzero((late >= fewest) & (2 * late > rows)).tolist():
            return str(batch.symbols[code])
    return None


def _in_time_order(batches: Iterator[SourceBatch], lateness: int) -> Batches:
    past, symbols = _NO_TIMES, set[str]()
    for batch in batches:
        if len(batch):
            keys = batch.columns[MERGE_KEY] if MERGE_KEY in batch.columns else _keys(tape_times(batch), past)
            # The middle key, since a wrong stamp at a batch's end has no later rows to expose it.
            past = keys[len(keys) // 2 :][:1].copy()
            symbols.update(filter(None, batch.symbols[:3]) if len(symbols) < 2 else ())
            if len(symbols) > 1 and (symbol := _symbol_behind(batch, keys, lateness)):
                raise InputError(
                    f"the rows of {quoted(symbol)} come after later rows of other symbols, so quotes "
                    "cannot be matched with trades as they are read; give --sort, or one file for each symbol"
                )
        yield batch


def _by_symbol(trades: SourceBatch, quotes: SourceBatch) -> SourceBatch:
    """Each quote goes where its time says, but always between the right two trades of its own symbol."""
    both, count = join([trades, quotes]), len(trades)
    codes, times = both.symbol_codes(), tape_times(both)
    keys, all_trades = times.copy(), _keys(times[:count])
    places: NDArray[np.intp] = np.arange(len(both))
    for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
        traded, quoting = rows[rows < count], rows[rows >= count]
        keys[quoting] = own = _keys(times[quoting])
        after = _keys(times[traded]).searchsorted(own, "right")
        bounds = np.concatenate([[-1], traded, [count]])
        places[quoting] = all_trades.searchsorted(own, "right").clip(bounds[after] + 1, bounds[after + 1])
    return both.take(np.lexsort((keys, np.arange(len(both)) < count, places)))
