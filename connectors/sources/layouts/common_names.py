"""The names that people usually give their columns, and the signs of a table that holds no trades."""

import re
from collections.abc import Sequence
from functools import lru_cache

from firsttouch.connectors.sources.layouts.layout import BUYER_OR_NOT, ROLES, Layout, SkipRule
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import ADJUSTMENT, COLUMNS, QUOTE, TRADE

_BUYER_IS_MAKER = "isbuyermaker buyermaker buyerismaker isbuyerthemaker"
_BUYER_IS_TAKER = "isbuy isbuyer isbuyertaker"
_USUAL_NAMES = {
    "ts": "ts timestamp datetime dateandtime tradetime transacttime exchangetime exchangetimestamp tsevent "
    "eventtime time timestamputc datetimeutc timeutc utctime gmttime utc timestampns timestampus timestampms "
    "tsns tsus tsms timens timeus timems timemsc unixtime unixtimestamp unix epoch epochms executedat dt t",
    "date": "date tradedate day",
    "symbol": "symbol ticker sym instrument pair productid product contract security ric instrumentname "
    "instrumentid instid market asset code stock stockcode tradingsymbol securityid symbolid "
    "contractname currencypair coin isin indexkey",
    "price": "price tradeprice px lastprice last lastpx prc p close",
    "size": "size tradesize qty quantity lastsize lastqty tradevolume volume vol shares sz amount q v",
    "side": "side aggressor aggressorside takerside tradeside buysell "
    f"{_BUYER_IS_MAKER} {_BUYER_IS_TAKER} makerside direction",
    "id": "tradeid aggtradeid trdmatchid matchid execid tid id",
    "bid": "bid bidprice bidpx bestbid bestbidprice bid1 bidprice1 bidpx1 nbb",
    "ask": "ask askprice askpx bestask bestaskprice ask1 askprice1 askpx1 "
    "offer offerprice offerpx bestoffer bestofferprice nbo",
    "exchange": "exchange venue",
}
"""Each role's names as `plain` gives them, best first. A role that is not listed has only its own name."""
_SPELLINGS = {
    role: _USUAL_NAMES.get(role, role.replace("_", ""))
    for role in (*ROLES, "exchange")
    if role not in COLUMNS or COLUMNS[role] in TRADE.columns
}
_BAR_SPELLINGS = _SPELLINGS | {
    "ts": f"closetime endtime {_SPELLINGS['ts']} opentime windowstart",
    "price": "close closeprice c last price",
    "size": "volume cumvol vol v size qty quantity",
    "side": "",
    "id": "",
    "bid": "",
    "ask": "",
    "candle_open": "open openprice o candleopen",
    "adj_close": "adjclose adjustedclose closeadj",
    "split": "stocksplits splitcoefficient splitfactor splitratio",
    "dividend": "dividends dividend dividendamount divcash exdividend",
    "instrument_id": "instrumentid",
}
_ADJUSTMENT_SPELLINGS = {
    "ts": f"{_SPELLINGS['ts']} exdate exdividenddate effectivedate executiondate splitdate rolldate",
    "date": _SPELLINGS["date"],
    "symbol": _SPELLINGS["symbol"],
    "ratio": "ratio",
}
_KNOWN = frozenset(" ".join([*_BAR_SPELLINGS.values(), *_SPELLINGS.values(), "high low ratio"]).split())
_QUOTE = re.compile(r"(best)?(bid|ask|offer)(s|price|px|size|sz|qty)?\d*")

NOT_TRADES = (
    *("heartbeat", "ping", "pong", "status", "subscriptions", "subscribe", "subscribed", "error", "info"),
    *("quote", "quotes", "ticker", "bbo", "book", "depth", "l2update", "orderbook", "candle", "kline", "bar"),
)
"""Values of a `type` column or key that mark a row as something other than a trade."""
_BESIDE_TRADES = ("bid", "ask", "best_bid", "best_ask", "offer", "correction", "cancel")
"""More such values, from time-and-sales exports. Their rows have a price and a size, as trades do."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]\s*$", "", name[:200])).lower()


def is_known(name: str) -> bool:
    return plain(name) in _KNOWN


def kind_of_table(names: Sequence[str]) -> str:
    """What the column names say that the table holds: "bars", "books", "quotes" or "trades"."""
    words = {plain(name) for name in names}
    has_price = not words.isdisjoint(("price", "tradeprice", "px", "last", "lastprice", "lastpx", "prc"))
    candles = ({"open", "high", "low"}, {"o", "h", "l", "c"}, {"openprice", "highprice", "lowprice"})
    if any(candle <= words for candle in candles) and not words & {"size", "qty", "quantity", "lastsize"}:
        return "bars"
    if "issnapshot" in words or ("bidpx00" in words and "action" not in words):
        return "books"
    if not has_price and any(_QUOTE.fullmatch(word) for word in words):
        return "books" if words.isdisjoint(f"{_SPELLINGS['bid']} {_SPELLINGS['ask']}".split()) else "quotes"
    return "bars" if not has_price and any(candle <= words for candle in candles) else "trades"


def adjustments_layout(names: Sequence[str]) -> Layout:
    return Layout("", "", _usual_columns(names, (), _ADJUSTMENT_SPELLINGS), kind=ADJUSTMENT)


def _usual_columns(names: Sequence[str], chosen: Sequence[str], spelled: dict[str, str]) -> dict[str, str]:
    by_word: dict[str, list[str]] = {}
    for name in names:
        by_word.setdefault(plain(name), []).append(name)
    columns = {}
    for role, spellings in spelled.items():
        found = next((by_word[word] for word in spellings.split() if word in by_word), None)
        if not found or role in chosen or (len(found) > 1 and role in (*QUOTE.optional, "candle_open")):
            continue
        if len(found) > 1 and role in ROLES:
            raise InputError(
                f"{' and '.join(map(quoted, found[:2]))} could each be the {role} column; "
                f"give --columns {role}=POSITION"
            )
        columns[role] = found[0]
    return columns


def common_layout(names: Sequence[str], chosen: Sequence[str], *, bars: bool) -> Layout:
    """A layout from the usual column names, without the roles that the user has `chosen` a column for."""
    columns = _usual_columns(names, chosen, _BAR_SPELLINGS if bars else _SPELLINGS)
    kind = _usual_columns(names, (), {"type": "type event eventtype"}).get("type")
    skips = (SkipRule(kind, NOT_TRADES + _BESIDE_TRADES, reason="not_a_trade"),) if kind else ()
    return Layout("", "", columns, skips=skips)


def side_convention(name: str) -> tuple[str, tuple[str, str] | None] | None:
    """Whose side a column gives and with which values, where its name says so."""
    word = plain(name)
    if word in _BUYER_IS_MAKER.split():
        return "maker", BUYER_OR_NOT
    if word in _BUYER_IS_TAKER.split():
        return "aggressor", BUYER_OR_NOT
    return ("maker", None) if word == "makerside" else None
