"""Finds the adjustments that the prices' own columns show: Adj Close, splits, dividends and contract ids."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch

_NOISE = 2e-5
"""Adj Close is often worked out in 32-bit floats."""
_LARGEST_DIVIDEND = 0.1


class LastRow(NamedTuple):
    """What the next row of a symbol is compared with. A state stores it, so add only to the end."""

    ts: int
    open: float = math.nan
    close: float = math.nan
    adj_close: float = math.nan
    instrument_id: float = math.nan


class ImpliedAdjustment(NamedTuple):
    """An adjustment between the time `since` and a row of a batch. The ratio of a break is NaN."""

    row: int
    since: int
    ratio: float
    source: str


class ImpliedAdjustments:
    """Compares each row with its symbol's last. `stored` has those with which an earlier run ended."""

    def __init__(self, stored: Mapping[str, LastRow]) -> None:
        self._stored = stored
        self.last = dict(stored)
        self._files: dict[str, object] = {}

    def find(self, symbol: str, batch: SourceBatch, rows: NDArray[np.intp]) -> Iterator[ImpliedAdjustment]:
        """`rows` are the symbol's trades and quotes."""
        if len(with_ids := rows[~np.isnan(batch.column("instrument_id")[rows])]):
            return self._rolls(symbol, batch, with_ids)
        has_hints = not batch.columns.keys().isdisjoint(("adj_close", "split", "dividend"))
        return self._of_candles(symbol, batch, rows) if has_hints else iter(())

    def _rolls(self, symbol: str, batch: SourceBatch, rows: NDArray[np.intp]) -> Iterator[ImpliedAdjustment]:
        ts, ids = batch.ts[rows], batch.column("instrument_id")[rows]
        last = self.last.get(symbol, LastRow(0))
        self.last[symbol] = LastRow(int(ts[-1]), instrument_id=float(ids[-1]))
        for at in np.flatnonzero(np.abs(np.diff(ids, prepend=last.instrument_id)) > 0).tolist():
            yield ImpliedAdjustment(int(rows[at]), int(ts[at - 1]) if at else last.ts, math.nan, "")

    def _of_candles(
        self, symbol: str, batch: SourceBatch, rows: NDArray[np.intp]
    ) -> Iterator[ImpliedAdjustment]:
        if not len(rows := rows[(batch.price[rows] > 0) & (batch.price[rows] < math.inf)]):
            return
        last, stored = self.last.get(symbol, LastRow(0)), self._stored.get(symbol)
        ts, opens, closes, adjusted = (
            np.append(value, batch.column(name)[rows])
            for value, name in zip(last, ("ts", "candle_open", "price", "adj_close"), strict=False)
        )
        # A row without an Adj Close keeps the factor of the one before.
        is_known = (adjusted > 0) & (adjusted < math.inf)
        factors = np.where(is_known, adjusted / closes, np.nan)
        factors = factors[np.maximum.accumulate(np.where(is_known, np.arange(len(ts)), 0))]
        adjusted = np.where(is_known, adjusted, factors * closes)
        splits, dividends = batch.column("split")[rows], batch.column("dividend")[rows]

        def candle(at: int) -> LastRow:
            return LastRow(int(ts[at]), float(opens[at]), float(closes[at]), float(adjusted[at]))

        last_file = self._files.get(symbol, self)
        self.last[symbol], self._files[symbol] = candle(-1), batch.place(int(rows[-1])).file
        doubtful = (np.abs(factors[:-1] / factors[1:] - 1) > _NOISE) | (dividends > 0)
        doubtful |= ((splits > 0) & (splits != 1)) | (ts[:-1] == stored.ts if stored else False)
        for at in np.flatnonzero(doubtful).tolist():
            before, row = candle(at), int(rows[at])
            is_one_file = batch.place(row).file == (batch.place(int(rows[at - 1])).file if at else last_file)
            ratios = _ratios(before, candle(at + 1), splits[at], dividends[at], is_one_file=is_one_file)
            if stored and (rewritten := _rewritten_by(stored, before)):
                ratios["the rewritten prices of a new download"] = rewritten
            if ratios:
                yield ImpliedAdjustment(row, before.ts, math.prod(ratios.values()), " and ".join(ratios))


def shows(jump: float, ratio: float) -> bool:
    """Whether a price's jump is nearer to this ratio than to none."""
    return abs(math.log(jump / ratio)) < abs(math.log(jump))


def _ratios(
    before: LastRow, candle: LastRow, split: float, dividend: float, *, is_one_file: bool
) -> dict[str, float]:
    """The ratios between two candles, by the column that gives each."""
    # An open can be wild, so the close must show a split too.
    first = candle.open if 0 < candle.open < math.inf else candle.close
    jumps = first / before.close, candle.close / before.close
    ratios: dict[str, float] = {}
    ratio = (before.adj_close / before.close) / (candle.adj_close / candle.close)
    noise = _rounding(before.adj_close, candle.adj_close) + _rounding(before.close, candle.close)
    if abs(ratio - 1) > _NOISE + noise:
        # Each download starts Adj Close anew from its last day, which makes a false step between two files.
        # The dividends since can only make that a step up.
        is_small = abs(ratio - 1) < _LARGEST_DIVIDEND
        if is_one_file or (ratio < 1 if is_small else shows(jumps[1], ratio)):
            ratios["Adj Close"] = ratio
    taken = math.prod(ratios.values())
    is_new_split = 0 < split < math.inf and split != 1 and not shows(taken, 1 / split)
    if is_new_split and all(shows(jump / taken, 1 / split) for jump in jumps):
        ratios["Stock Splits"] = 1 / float(split)
    # Prices that were adjusted for dividends are no longer whole cents.
    is_as_traded = _is_multiple(before.close, 0.01) and not (is_one_file and ratio > 0) and taken == 1
    if is_as_traded and 0 < dividend < before.close:
        ratio = 1 - float(dividend) / before.close
        if shows(jumps[0] / math.prod(ratios.values()), ratio):
            ratios["Dividends"] = ratio
    return ratios


def _rewritten_by(stored: LastRow, again: LastRow) -> float | None:
    """The ratio by which a new download has adjusted a candle that the state already had."""
    if again.ts != stored.ts or not stored.open > 0:
        return None
    # A candle that was not complete has changed its close, but not its open.
    ratio, of_opens = again.close / stored.close, again.open / stored.open
    return ratio if abs(ratio - 1) > max(_NOISE, 10 * abs(of_opens - ratio)) and of_opens > 0 else None


def _rounding(*prices: float) -> float:
    """How much of the ratio of two prices may be due to the decimals with which they were written."""
    if not all(map(math.isfinite, prices)):
        return 0.0
    steps = (step for step in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6) if all(_is_multiple(p, step) for p in prices))
    return next(steps, 0.0) / 2 * sum(1 / price for price in prices)


def _is_multiple(price: float, step: float) -> bool:
    """To the precision of a 32-bit float, written with six decimals."""
    return math.isfinite(price) and abs(math.remainder(price, step)) <= min(5e-7 + 1e-7 * price, step / 100)
