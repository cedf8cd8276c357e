"""Stretches of ticks, cut so that every reject keeps its place in the stream."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.wire.frames import symbols_in_use
from firsttouch.engine.ticks import Reject, TickBatch


class DecodedBatch(NamedTuple):
    """A batch whose `unread` all arrived before its ticks, which is the order that the engine lists them in.

    `messages()` gives the number of the message that each row came in.
    """

    batch: TickBatch
    messages: Callable[[], NDArray[np.intp]]


def no_ticks(unread: Sequence[Reject] = ()) -> DecodedBatch:
    batch = replace(TickBatch.empty(), unread=unread)
    return DecodedBatch(batch, lambda: np.empty(0, np.intp))


def split_at_rejects(
    decoded: DecodedBatch, rejects: Iterable[tuple[int, Reject]], *, replacing: bool
) -> Iterator[DecodedBatch]:
    """The run, with each reject put before the row that it is paired with, or in place of that row."""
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
