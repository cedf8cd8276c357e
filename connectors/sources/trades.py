"""Batches on their way from a reader to the engine."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.ticks import Place, Reject, TickBatch

NO_KEY = 0


@dataclass(frozen=True, slots=True)
class Trades(TickBatch):
    """Ticks that may carry `keys`: equal for a trade that was sent twice, and NO_KEY where there is no id."""

    keys: NDArray[np.uint64] | None = None

    def take(self, rows: NDArray[np.integer[Any]]) -> "Trades":
        taken = TickBatch.take(self, rows)
        assert isinstance(taken, Trades)
        return taken if self.keys is None else replace(taken, keys=self.keys[rows])

    def part(self, start: int, stop: int) -> "Trades":
        """A view of some rows, without `unread` and `skipped`."""
        place, rows = self.place, slice(start, stop)
        return Trades(
            self.symbols,
            None if self.codes is None else self.codes[rows],
            {name: values[rows] for name, values in self.columns.items()},
            lambda row: place(start + row),
            keys=None if self.keys is None else self.keys[rows],
        )

    def noting(self, unread: Sequence[Reject], skipped: Mapping[str, int]) -> "Trades":
        """These ticks, with more rows that were left out."""
        if not unread and not any(skipped.values()):
            return self
        return replace(
            self,
            unread=sorted([*self.unread, *unread], key=lambda reject: reject.place.line or 0),
            skipped=dict(Counter(self.skipped) + Counter(skipped)),
        )


def no_trades() -> Trades:
    return Trades.empty()


def join(parts: Sequence[Trades]) -> Trades:
    """The parts one after another."""
    if len(parts) == 1:
        return parts[0]
    unread = [reject for part in parts for reject in part.unread]
    skipped = dict(sum((Counter(part.skipped) for part in parts if part.skipped), Counter[str]()))
    parts = [part for part in parts if len(part)]
    if len(parts) <= 1:
        return replace(parts[0] if parts else no_trades(), unread=unread, skipped=skipped)

    symbols: dict[str, int] = {}
    codes = []
    for part in parts:
        renumbered = np.array([symbols.setdefault(name, len(symbols)) for name in part.symbols], np.int32)
        codes.append(np.full(len(part), renumbered[0]) if part.codes is None else renumbered[part.codes])

    names = dict.fromkeys(name for part in parts for name in part.columns)
    keys = None
    if any(part.keys is not None for part in parts):
        keys = np.concatenate(
            [np.full(len(p), NO_KEY, np.uint64) if p.keys is None else p.keys for p in parts]
        )

    starts = [0, *accumulate(map(len, parts))]
    places = [part.place for part in parts]

    def place(row: int) -> Place:
        index = bisect_right(starts, row) - 1
        return places[index](row - starts[index])

    return Trades(
        list(symbols),
        np.concatenate(codes) if len(symbols) > 1 else None,
        {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        place,
        unread,
        skipped,
        keys,
    )
