"""Finds an exchange's market, and turns its ccxt trades into rows."""

import logging
from collections.abc import Iterable, Mapping
from math import inf, nextafter
from typing import Any

from firsttouch.connectors.feed.conventions import Conventions
from firsttouch.connectors.feed.rows import MILLISECOND, FeedError, Row
from firsttouch.engine.errors import nearest

log = logging.getLogger("firsttouch")

Parsed = Mapping[str, Any]

_SIDES = {"buy": 1, "sell": -1}


class Instrument:
    """One market. `symbol` is ccxt's name for it, and `name` is the symbol of its rows."""

    def __init__(self, market: Parsed, name: str, conventions: Conventions) -> None:
        self.symbol: str = market["symbol"]
        self.name = name
        self.is_contract = bool(market.get("contract"))
        self.unreadable = 0
        # An inverse option is only priced in the coin. Its size is not money.
        self._is_inverse = bool(
            market.get("inverse") and not market.get("option") and conventions.amount != "underlying"
        )
        self._unit = 1.0
        if self.is_contract and conventions.amount in ("contracts", None):
            if not market.get("contractSize"):
                raise FeedError(f"{self.symbol}: ccxt has no contract size for it, so volume would be wrong")
            self._unit = float(market["contractSize"])
        if self._is_inverse or self._unit != 1:
            worth = f"{self._unit:g} {market['quote' if self._is_inverse else 'base']}"
            doubt = " That is ccxt's rule, not checked for this exchange." * (conventions.amount is None)
            log.info("%s: a size of 1 is %s, and is sent in %s.%s", name, worth, market["base"], doubt)

    def trades(self, parsed: Iterable[Parsed]) -> list[Row]:
        """In time order. ccxt's side is the aggressor's, also where the exchange gives the maker's."""
        rows = []
        for trade in parsed:
            ms, price, amount = trade.get("timestamp"), trade.get("price"), _amount(trade)
            if not (ms and price and amount is not None):
                if not self.unreadable:
                    log.warning("%s: left out a trade with no time, price or size: %.300r", self.name, trade)
                self.unreadable += 1
                continue
            price, side = float(price), _SIDES.get(trade.get("side") or "", 0)
            ts, size = int(ms) * MILLISECOND, self._size(float(amount), price)
            rows.append(Row(ts, self.name, price=price, size=size, side=side, id=trade.get("id")))
        # ccxt sorts ids as text, which puts 10 before 9.
        are_numbered = all(str(row.id).isdecimal() for row in rows)
        return sorted(rows, key=lambda row: (row.ts, int(row.id or 0) if are_numbered else 0))

    def _size(self, amount: float, price: float) -> float:
        worth = amount * self._unit
        if not self._is_inverse:
            return worth
        # Round up where division fell short, so that 1,000 contracts still reach a threshold of 1,000.
        size = worth / price
        return nextafter(size, inf) if size * price < worth else size


def _amount(trade: Parsed) -> Any:
    """ccxt leaves it out of Kraken Futures' history of inverse contracts."""
    if trade.get("amount") is None and isinstance(raw := trade.get("info"), dict):
        return raw.get("size", raw.get("quantity"))
    return trade.get("amount")


def find_instruments(
    exchange: str, markets: Mapping[str, Parsed], wanted: Iterable[str], conventions: Conventions
) -> list[Instrument]:
    """Each of `wanted` is ccxt's symbol or the exchange's own, and may end in =NAME."""
    # Where a spot market and a contract share an id, it means the spot market, as it does in ccxt.
    spot_last = sorted(markets.values(), key=lambda market: bool(market.get("spot")))
    known = {str(market[key]).lower(): market for key in ("id", "symbol") for market in spot_last}
    if not known:
        raise FeedError(f"{exchange} lists no markets")
    found: dict[str, Instrument] = {}
    for text in wanted:
        symbol, is_named, name = text.partition("=")
        if (market := markets.get(symbol) or known.get(symbol.lower())) is None:
            like = known[nearest(symbol, known)]["symbol"]
            raise FeedError(f"{exchange} has no symbol {symbol!r:.80}; the nearest is {like}")
        # Two exchanges' trades of one pair must not merge in a topic.
        name = name if is_named else f"{market['symbol']}@{exchange}"
        if not (name[:1].isalnum() and name.isprintable() and name == name.strip() and len(name) <= 80):
            raise FeedError(f"{text!r:.120}: a name starts with a letter or digit, and has at most 80")
        if name in found or any(one.symbol == market["symbol"] for one in found.values()):
            raise FeedError(f"{text!r:.120}: that market or name is given twice")
        if market.get("active") is False:
            log.warning("%s says that %s is not trading", exchange, market["symbol"])
        found[name] = Instrument(market, name, conventions)
    return list(found.values())
