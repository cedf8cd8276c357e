"""The usual marks of a row that is no trade, and the user's own filter."""

import re
from fnmatch import fnmatchcase

from firsttouch.connectors.sources.layouts.layout import SkipRule

NOT_TRADES = (
    *("heartbeat", "ping", "pong", "status", "subscriptions", "subscribe", "subscribed", "error", "info"),
    *("quote", "quotes", "ticker", "bbo", "book", "depth", "l2update", "orderbook", "candle", "kline", "bar"),
)
"""Values of a `type` column or key, or words in a channel's name, that mean something other than trades."""

_TAKEN_BACK = re.compile("cancel|correct|delete|bust")
_OTHER_WORDS = {*NOT_TRADES, "add", "modify", "replace", "imbalance", "halt", "settlement", "settle", "mid"}
_ON_OR_OFF_BOOK = ({"on", "book"}, {"off", "book"})
_QUOTE_WORDS = {"q", "quote", "quotes", "bbo", "nbbo"}


def row_type(cell: str) -> str:
    """What a `type` cell in lower case calls its row: a "trade", "quote", "bid", "ask" or "other"."""
    words = set(re.findall("[a-z0-9]+", re.sub("^(best|quote)(?=bid|ask|offer)", r"\1 ", cell[:100])))
    if _TAKEN_BACK.search(cell[:100]):
        return "other"
    if not words.isdisjoint(("trade", "trades", "fill", "execution")) or words in _ON_OR_OFF_BOOK:
        return "trade"
    if (is_bid := "bid" in words) != (not words.isdisjoint(("ask", "offer"))):
        return "bid" if is_bid else "ask"
    return "quote" if words & _QUOTE_WORDS else "other" if words & _OTHER_WORDS else "trade"


def _as_type(cell: str) -> tuple[str, ...]:
    return (row_type(cell), "side") if cell in ("bid", "ask", "offer") else (row_type(cell),)


def skipped_types(column: str, *types: str) -> SkipRule:
    return SkipRule(column, types, reason="not_a_trade", codes=_as_type)


def split_filter(text: str) -> tuple[str, bool, tuple[str, ...]]:
    """Parses "type!=4,5" into the column, whether these values are the ones kept, and the values."""
    column, equals, values = text.partition("=")
    if not equals or not column.strip(" !"):
        raise ValueError("expected COLUMN=VALUE,... or COLUMN!=VALUE,..., such as type=4,5")
    wanted = tuple(value.strip().lower() for value in values.split(","))
    return column.removesuffix("!").strip(), not column.endswith("!"), wanted


def filter_rule(column: str, values: tuple[str, ...], *, keeps: bool) -> SkipRule:
    return SkipRule(column, values, unless=keeps, reason="filtered", codes=_Matching(values))


class _Matching(tuple[str, ...]):
    """A filter's values. Called with a cell, it gives those that match: 4 matches 4.0, and * any text."""

    def __call__(self, cell: str) -> list[str]:
        return [value for value in self if _number(value) == _number(cell) or _fits(value, cell)]


def _number(text: str) -> str:
    number = re.fullmatch(r"(-?)0*(\d+)(?:[.,]0*|(\.\d*[1-9])0*)?", text) if len(text) < 40 else None
    return "".join(number.groups("")) if number else text


def _fits(pattern: str, cell: str) -> bool:
    return "*" in pattern and fnmatchcase(cell, re.sub(r"([?\[])", r"[\1]", pattern))
