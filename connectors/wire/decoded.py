"""Decoded ticks, with the message that each came in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, join
from firsttouch.connectors.wire.frames import symbols_in_use
from firsttouch.engine.ticks import Reject, TickBatch


class DecodedBatch(NamedTuple):
    """The ticks of some consecutive messages.

    `messages()` gives the number of the message that each row came in. The batch's `unread` may have come
    anywhere among its ticks.
    """

    batch: TickBatch
    messages: Callable[[], NDArray[np.intp]]


def no_ticks(unread: Sequence[Reject] = ()) -> DecodedBatch:
    batch = replace(TickBatch.empty(), unread=unread)
    return DecodedBatch(batch, lambda: np.empty(0, np.intp))


def merged(parts: Sequence[DecodedBatch]) -> DecodedBatch:
    """One batch, with its rows in the order of their messages."""
    if len(parts) == 1:
        return parts[0]
    shared = [field.name for field in fields(TickBatch)]
    batch = join([SourceBatch(**{name: getattr(part.batch, name) for name in shared}) for part in parts])
    if len(with_rows := [part for part in parts if len(part.batch)]) <= 1:
        return (with_rows[0] if with_rows else no_ticks())._replace(batch=batch)
    messages = np.concatenate([part.messages() for part in with_rows])
    order = np.argsort(messages, stable=True)
    return DecodedBatch(batch.take(order), lambda: messages[order])


def split_at_rejects(decoded: DecodedBatch, rejects: Iterable[tuple[int, Reject]]) -> Iterator[DecodedBatch]:
    """Splits a batch at each (row, reject). The reject takes that row's place."""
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
        start = row + 1
    yield piece(len(decoded.batch))
