"""Decoded ticks, in batches that are split so that every reject keeps its place in the stream."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.wire.frames import symbols_in_use
from firsttouch.engine.ticks import Reject, TickBatch


class DecodedBatch(NamedTuple):
    """The ticks of some consecutive messages.

    The batch's `unread` all arrived before its ticks, because that is the order in which the engine lists
    them. `messages()` gives the number of the message that each row came in.
    """

    batch: TickBatch
    messages: Callable[[], NDArray[np.intp]]


def no_ticks(unread: Sequence[Reject] = ()) -> DecodedBatch:
    batch = replace(TickBatch.empty(), unread=unread)
    return DecodedBatch(batch, lambda: np.empty(0, np.intp))


def split_at_rejects(
    decoded: DecodedBatch, rejects: Iterable[tuple[int, Reject]], *, replacing: bool
) -> Iterator[DecodedBatch]:
    """Splits a batch at each (row, reject). The reject comes before that row, or with `replacing` instead."""
    messages = decoded.messages()
    start, unread, skipped = 0, list(decoded.batch.unread), decoded.batch.skipped

    def piece(stop: int) -> DecodedBatch:
        rows = np.arange(start, stop)
        batch = decoded.batch.take(rows)
        symbols, codes = symbols_in_use(batch.symbols, batch.symbol_codes())
        batch = replace(batch, symbols=symbols, codes=codes, unread=unread, skipped=skipped)
        return DecodedBatch(batch, lambda: messages[rows])

    for row, reject in rejects:
        if row > start:
            yield piece(row)
            unread, skipped = [], {}
        unread.append(reject)
        start = row + replacing
    yield piece(len(decoded.batch))
