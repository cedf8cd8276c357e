"""The errors for a table that holds something else than was asked for."""

from firsttouch.engine.errors import InputError

_OTHER_DATA = {
    "bars": "these are candles (OHLC bars), not trades; to label them, give --from-bars",
    "books": "these are quotes or an order book, and their best bid and ask cannot be found; "
    "if they have them, give --columns bid=NAME,ask=NAME",
    "quote_without_time": "these are quotes with no time, as in Binance's spot book ticker, so they have no "
    "place among trades; record each as ts, symbol, bid and ask, with the time at which it came",
    "trades": "no bid or ask column was found; if there is one, give --columns bid=NAME,ask=NAME",
}


class OtherData(InputError):
    """The table holds something else than was asked for, such as bars."""

    def __init__(self, kind: str) -> None:
        super().__init__(_OTHER_DATA[kind])
        self.kind = kind


class MayBeCloses(InputError):
    """The table is not one of trades, but has prices: with no sizes, or under the name of a close."""
