"""Finds what is not one instrument with a price: several under one symbol, or a spread."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import RawRows, SourceBatch, are_priced, by_symbol
from firsttouch.connectors.sources.cells.arrays import as_text
from firsttouch.connectors.sources.cells.sides import names_a_side
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.notes import quoted, typed
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.engine.errors import InputError

Rows = NDArray[np.intp]
Labels = Callable[[Rows], Mapping[str, Sequence[str]]]
"""Gives, for some rows of a batch, their values in each column that might tell instruments apart."""

_WINDOW = 1000
_ROWS_BETWEEN_WINDOWS = 500_000
_FAR_APART = 0.05
_FEWEST_RETURNS = 6
_SIDE_OF_THE_BOOK = re.compile(r"(?i)(at|on|above|below)[ _]?(the )?(bid|ask|offer)|hit|lift(ed)?")


class LevelCheck:
    """Looks at windows of trades for a symbol whose price flips between levels in step with a label."""

    def __init__(self) -> None:
        self._trades: list[tuple[str, int, float, dict[str, str]]] = []
        self._first: list[tuple[str, int, float, dict[str, str]]] = []
        self._to_pass = 0

    def find(self, batch: SourceBatch, labels: Labels, *, waits: bool) -> tuple[str, str, str, str] | None:
        """The symbol, the column and two of its values. With `waits`, only a full window is judged."""
        self._to_pass -= len(batch)
        if self._to_pass < 0:
            room = _WINDOW - len(self._trades)
            self._trades += _sample(batch, 0, room, labels)
        if waits and len(self._trades) < _WINDOW:
            return None
        trades = self._trades
        if len(trades) >= _WINDOW:
            self._trades, self._first, self._to_pass = [], self._first or trades, _ROWS_BETWEEN_WINDOWS
        # In a file with a block of rows for each instrument, the next block starts where time steps back.
        if not waits and len(batch) > 1 and (steps := np.diff(batch.ts)).min() < 0:
            start = int(steps.argmin()) + 1
            if not trades or start >= _WINDOW:
                trades = [*self._first, *_sample(batch, start, _WINDOW, labels)]
        return _flipping(trades)


def _sample(batch: SourceBatch, start: int, count: int, labels: Labels) -> list[Any]:
    part = batch.part(start, start + 10 * count)
    rows = np.flatnonzero(are_priced(part) & (part.price > 0) & np.isfinite(part.price))[:count]
    if not len(rows):
        return []
    columns = labels(rows + start)
    values = (dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True))
    symbols = (part.symbols[code] for code in part.symbol_codes()[rows].tolist())
    return list(zip(symbols, part.ts[rows].tolist(), part.price[rows].tolist(), values, strict=False))


def _flipping(trades: list[tuple[str, int, float, dict[str, str]]]) -> tuple[str, str, str, str] | None:
    by_name: dict[str, list[Any]] = {}
    for trade in sorted(trades, key=lambda trade: trade[1]):
        by_name.setdefault(trade[0], []).append(trade)
    for symbol, own in by_name.items():
        prices = np.array([trade[2] for trade in own])
        for column in own[0][3]:
            if pair := _levels(prices, [trade[3].get(column, "") for trade in own]):
                return symbol, column, *pair
    return None


def _levels(prices: NDArray[np.float64], labels: list[str]) -> tuple[str, str] | None:
    """Two labels that are at different levels.

    When a label comes back, one instrument's price is nearer to the row before than to that label's last.
    With several it is the other way round. So it is for a side, but a bounce spans only a tick or two.
    """
    last: dict[str, int] = {}
    returns = []
    for row, label in enumerate(labels):
        if last.get(label, row) < row - 1:
            returns.append((row, last[label]))
        last[label] = row
    if len(returns) < _FEWEST_RETURNS or len(levels := np.unique(prices)) < 2 or names_a_side(last):
        return None
    if sum(bool(_SIDE_OF_THE_BOOK.fullmatch(label)) for label in last) >= 2:
        return None
    rows, earlier = np.array(returns).T
    across, along = np.abs(prices[rows] - prices[rows - 1]), np.abs(prices[rows] - prices[earlier])
    gap = np.median(across)
    # Few rows could fall so by chance, and must show it more plainly.
    share, ratio = (0.75, 2 * np.median(along)) if len(rows) >= 50 else (0.9, 5 * along.mean())
    may_be_bounce = gap < 3.5 * np.diff(levels).min() or (len(last) <= 3 and max(map(len, last)) <= 1)
    if (across > along).mean() < share or gap <= ratio:
        return None
    if may_be_bounce and gap < _FAR_APART * np.median(prices):
        return None
    row = int(rows[across.argmax()])
    return labels[row - 1], labels[row]


class InstrumentCheck:
    """Refuses a file that has a spread, or several instruments as one. A live app can only say so."""

    def __init__(self, layout: Layout, context: ReadContext) -> None:
        self._context, self._symbols, self._levels = context, layout.columns.get("symbol"), LevelCheck()
        self._names = list(layout.watched)
        if "exchange" in layout.columns and not layout.title and not context.options.merges_instruments:
            self._names.append(layout.columns["exchange"])

    def check(self, batch: SourceBatch, rows: RawRows, kept: Rows | None) -> None:
        """`kept` says which of `rows` the batch has, if not all."""

        def labels(which: Rows) -> dict[str, list[str]]:
            which = which if kept is None else kept[which]
            return {name: as_text(rows.columns[name].take(which)).to_pylist() for name in self._names}

        infers = self._context.infers
        if self._names and (found := self._levels.find(batch, labels, waits=not infers)):
            symbol, name, first, second = found
            problem = (
                f"the price of {quoted(symbol)} flips between levels as the column {quoted(name)} changes, "
                f"as from {quoted(first)} to {quoted(second)}, so these are several instruments; give "
                f"--columns {typed(('venue=' if self._symbols else 'symbol=') + name)} to keep them apart, "
                "or --columns venue=none if they are one"
            )
            if infers:
                raise InputError(problem)
            self._context.notes.add("Wrong results are likely: {}.", problem)
        if infers and (symbol := next(_spreads(batch), "")):
            way_out = f". To leave it out, give --where '{self._symbols}!={symbol}'"
            raise InputError(
                f"{quoted(symbol)} trades below zero, as a spread does; that is not supported, since returns "
                "need prices above zero" + way_out * (len(batch.symbols) > 1)
            )


def refuse_mixed_files(batches: Batches) -> Batches:
    """Passes merged batches on, and raises if two files give one symbol different prices at one time."""
    check = LevelCheck()

    def judge(batch: SourceBatch, *, waits: bool) -> None:
        def files(rows: Rows) -> dict[str, list[str]]:
            return {"file": [batch.place(row).file or "" for row in rows.tolist()]}

        if found := check.find(batch, files, waits=waits):
            symbol, _, first, second = found
            raise InputError(
                f"{first} and {second} both hold {quoted(symbol)} at the same times, but at different price "
                "levels, as spot and futures would; replay each by itself. If they are one instrument, "
                "give --columns venue=none"
            )

    with closing(batches):
        for batch in batches:
            judge(batch, waits=True)
            yield batch
    judge(SourceBatch.empty(), waits=False)


def _spreads(batch: SourceBatch) -> Iterator[str]:
    """The symbols that trade below zero.

    A few such prices are only bad prints. So is always the same one, or a minority among prices that never
    come near zero.
    """
    # A lone symbol's share of such prices shows in a sample of its rows.
    stride = len(batch) // 4096 + 1 if len(batch.symbols) == 1 and "kind" not in batch.columns else 1
    if not (batch.price[::stride] < 0).any():
        return
    for code, rows in by_symbol(batch, are_priced(batch)):
        prices = batch.price[rows]
        below = prices[(prices < 0) & np.isfinite(prices)]
        if len(below) < max(3, len(rows) / 20) or below.min() == below.max():
            continue
        above = prices[(prices > 0) & np.isfinite(prices)]
        if len(above) < 3 * len(below) or np.quantile(above, 0.05) < np.median(above) / 2:
            yield batch.symbols[code]
