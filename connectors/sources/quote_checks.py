"""Finds quotes that would be useless or misleading: of no traded symbol, or far from their trades."""

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    SourceBatch,
    are_candles,
    are_priced,
    are_quotes,
    by_symbol,
    symbols_of,
)
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import QUOTE

_FARTHEST = 5.0
"""The ratio of prices past which quotes must be on another scale than their trades."""
_FARTHEST_IF_RENAMED = 1.25
_FEWEST_COMPARED, _COMPARED = 5, 25
"""Trades, each with the quote before it. Among fewer, one bad print could decide."""
_ROWS_COMPARED = 2**18


class _TimeRange:
    """The first and the last time seen."""

    first, last = np.inf, -np.inf

    def take_in(self, ts: NDArray[np.int64]) -> None:
        if len(ts):
            self.first, self.last = min(self.first, ts.min()), max(self.last, ts.max())


class QuoteCheck:
    """Watches a stream's trades and quotes, symbol by symbol. `renamed` says that a guess matched them."""

    def __init__(self, config: Config, *, renamed: bool) -> None:
        self._config = config
        self._farthest = _FARTHEST_IF_RENAMED if renamed else _FARTHEST
        self._traded: set[str] = set()
        self.quoted: set[str] = set()
        self._compared: set[str] = set()
        self._trade_times, self._quote_times = _TimeRange(), _TimeRange()

    def check(self, batch: SourceBatch) -> None:
        if (
            ("kind" not in batch.columns or are_candles(batch).all())
            and not self.quoted
            and batch.columns.keys().isdisjoint(QUOTE.optional)
        ):
            # Most inputs have no quotes, so they pay for no pass over their rows.
            self._traded.update(batch.symbols)
            self._trade_times.take_in(np.append(batch.ts[:1], batch.ts[-1:]))
            return
        is_quote, is_trade = are_quotes(batch), are_priced(batch)
        traded = symbols_of(batch, is_trade)
        self._traded.update(traded)
        self.quoted.update(symbols_of(batch, is_quote))
        self._trade_times.take_in(_first_and_last(batch.ts, is_trade))
        self._quote_times.take_in(_first_and_last(batch.ts, is_quote))
        waiting = set(traded) - self._compared
        if waiting and (waiting := waiting.intersection(symbols_of(batch, batch.column("bid") > 0))):
            is_waiting = np.array([name in waiting for name in batch.symbols])[batch.symbol_codes()]
            for code, rows in by_symbol(batch, is_waiting):
                self._compare(batch.symbols[code], batch.take(rows[:_ROWS_COMPARED]))

    def absorb(self, part: "QuoteCheck") -> None:
        """Takes in the check of other symbols."""
        self._traded |= part._traded
        self.quoted |= part.quoted
        for own, other in ((self._trade_times, part._trade_times), (self._quote_times, part._quote_times)):
            own.first, own.last = min(own.first, other.first), max(own.last, other.last)

    def _compare(self, symbol: str, rows: SourceBatch) -> None:
        trades, sides = np.flatnonzero(rows.price > 0), []
        for name in QUOTE.optional:
            given = np.flatnonzero(rows.column(name) > 0)
            if not len(given) or len(later := trades[trades >= given[0]]) < _FEWEST_COMPARED:
                return
            later = later[:: len(later) // _COMPARED + 1]
            sides.append(rows.column(name)[given[given.searchsorted(later, "right") - 1]] / rows.price[later])
        self._compared.add(symbol)
        bid, ask = (float(np.median(side)) for side in sides)
        if bid > self._farthest or ask < 1 / self._farthest:
            raise InputError(
                f"the quotes of {quoted(symbol)} are about {bid if bid > 1 else ask:.3g} times its trades' "
                "prices, so they are another instrument's, on another scale, or no prices. If the trades' "
                "prices are stored times N, give --price-scale N, and if those of a file of quotes are, "
                "--quote-price-scale N. Give both, with 1 for plain prices, where the two differ. "
                "To ignore a file's own bid and ask, give --columns bid=none,ask=none"
            )

    def warnings(self) -> list[str]:
        found, traded = Notes(), sorted(self._traded)
        others = f", only of {', '.join(map(quoted, traded[:3]))}{' and more' * (len(traded) > 3)}"
        for symbol in sorted(self.quoted):
            at_mid = self._config.for_symbol(symbol).ticks.price == "mid"
            if at_mid and symbol in self._traded:
                found.add('As ticks.price is "mid", both trades and quotes of {} made bars.', quoted(symbol))
            elif not at_mid and symbol not in self._traded:
                found.add(
                    f"The input has quotes but no trades of {{}}{others * bool(traded)}. Quotes alone "
                    'make no bars, unless you set symbols.NAME.ticks.price = "mid".',
                    quoted(symbol),
                )
        trades, quotes = self._trade_times, self._quote_times
        is_apart = quotes.first > trades.last or quotes.last < trades.first
        if is_apart and self.quoted & self._traded:
            found.add("The quotes all lie before or after the trades; check their dates and zone (--tz).")
        return found.sentences()


def _first_and_last(ts: NDArray[np.int64], rows: NDArray[np.bool_]) -> NDArray[np.int64]:
    return ts[[rows.argmax(), len(rows) - 1 - rows[::-1].argmax()]] if rows.any() else ts[:0]
