"""The names that people usually give their columns, and the signs of a table that holds no trades."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from firsttouch.connectors.sources.cells.arrays import BLANK
from firsttouch.connectors.sources.layouts.layout import BUYER_OR_NOT, CANDLE_PRICES, ROLES, Layout, SkipRule
from firsttouch.connectors.sources.layouts.sale_conditions import tape_conditions
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import ADJUSTMENT, CANDLE, COLUMNS, EVENT, QUOTE, TRADE

_BUYER_IS_MAKER = "isbuyermaker buyermaker buyerismaker isbuyerthemaker"
_BUYER_IS_TAKER = "isbuy isbuyer isbuyertaker"
_USUAL_NAMES = {
    "ts": "ts timestamp datetime dateandtime tradetime transacttime exchangetime exchangetimestamp tsevent "
    "eventtime time timestamputc datetimeutc timeutc utctime gmttime utc timestampns timestampus timestampms "
    "tsns tsus tsms timens timeus timems timemsc unixtime unixtimestamp unix epoch epochms executedat dt t "
    "成交时间 时间",
    "date": "date tradedate day 日期",
    "symbol": "symbol ticker sym instrument pair productid product contract security ric instrumentname "
    "instrumentid instid market asset code stock stockcode tradingsymbol securityid symbolid "
    "contractname currencypair coin isin indexkey",
    "price": "price tradeprice px lastprice last lastpx ltp lasttradedprice prc p close 成交价 价格",
    "size": "size tradesize qty quantity lastsize lastqty lastquantity lastvolume lastvol lastshares ltq "
    "lasttradedquantity lasttradedqty lasttradesize lasttradeqty lasttradevolume tradeqty tradequantity "
    "tradevolume tradevol volumedelta volume vol shares sz amount q v 数量 成交量",
    "total": "totalvolume totalvol cumvolume cumvol cumulativevolume accvolume accumulatedvolume dayvolume "
    "dailyvolume volumetraded volumetoday totaltradedvolume totalqty cumqty ttq",
    "venue": "",
    "type": "type event eventtype ticktype recordtype msgtype messagetype updatetype",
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
    "ts": f"opentime {_SPELLINGS['ts']} windowstart starttime start",
    "end": "end closetime endtime",
    "price": "close closeprice c last price adjclose adjustedclose",
    "size": "volume cumvol vol v size qty quantity realvolume tickvol tickvolume",
    "total": "",
    "type": "",
    "side": "",
    "id": "",
    "bid": "",
    "ask": "",
    "candle_open": "open openprice o candleopen",
    "candle_high": "high highprice h candlehigh",
    "candle_low": "low lowprice l candlelow",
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
# Fewer than a trade has, since every other column is a feature, and may be called `day` or `t`.
_EVENT_SPELLINGS = {
    "ts": "ts eventts eventtime timestamp datetime dateandtime time t0 tevents",
    "date": "date eventdate tradedate",
    "symbol": "symbol ticker sym instrument pair asset indexkey",
    "primary_side": "side primaryside",
    "target": "target trgt",
    "end": "end t1",
    "event_id": "eventid id",
}
_KNOWN = frozenset(" ".join([*_BAR_SPELLINGS.values(), *_SPELLINGS.values(), "ratio"]).split())
_KNOWN_OF_EVENTS = frozenset(" ".join(_EVENT_SPELLINGS.values()).split())
_CANDLE_PATHS = (
    r"(^|/)(?P<symbol>[A-Z0-9_]+)-\d+(s|m|h|d|w|mo)-\d{4}-\d\d[^/]*$",  # Binance
    r"(^|/)[A-Z0-9_]+_(?P<symbol>[A-Z0-9.!]+),[ _]\d+[SDWM]?(?![A-Za-z0-9])[^/]*$",  # TradingView
    r"(^|/)(?P<symbol>[^/_]+)_([MH]\d\d?|Daily|Weekly|Monthly)(_\d{12}_\d{12})?\.[^/]*$",  # MetaTrader 5
    r"(^|/)(?P<symbol>[A-Z]{6})(1|5|15|30|60|240|1440|10080|43200)\.[^/]*$",  # MetaTrader 4
)
CANDLES = Layout("", "", {}, kind=CANDLE, paths=_CANDLE_PATHS)
"""Candles under the usual names, or with no header. The file's name may give their symbol."""
_NUMBER = re.compile(r"(?i)[-+$€£]?(\d[\d ']*([.,]\d*)*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?|true|false")
_SINGLE_SIZES = _SPELLINGS["size"].partition(" volume ")[0].replace(" tradevolume", "").split()
_QUOTE = re.compile(r"(best)?(bid|ask|offer)(s|price|px|size|sz|qty)?\d*")

_CANCELLED = (
    *(form.format(code) for code in (7, 8, 10, 11, 12) for form in ("{}", "{:02}", "{}.0")),
    "true",
    "y",
    "yes",
)
"""In a column of corrections: TAQ's codes for a trade that was taken back, and for the record of that."""
_FLAGS = {
    "correction": "corr trcorr correction correctionindicator tradecorrectionindicator",
    "cancelled": "cancelled canceled iscancelled iscanceled cancel busted",
    "condition": "cond trscond salecondition",
}
_NOT_A_LABEL = re.compile(
    "price|px|bid|ask|offer|high|low|open|close|last|mid|vwap|size|qty|quantity|vol|amount|value|notional"
    "|turnover|time|side|tick(?!er)|direction|aggress|maker|taker|buy|sell|sign|(?<!ex)change|cond|flag"
    "|initiat|liquidity|status|quality|valid|outlier|spike|suspect"
)
_MOST_WATCHED = 6


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]\s*$", "", name[:200])).lower()


def is_known(name: str, *, of_events: bool = False) -> bool:
    return plain(name) in (_KNOWN_OF_EVENTS if of_events else _KNOWN)


def is_row_number(name: str, names: Sequence[str]) -> bool:
    """Whether a column is the index that pandas saved. A first column with no name is called "1"."""
    if name == "1":
        return names[0] == name and (len(names) < 2 or names[1] != "2")
    return bool(re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name))


def are_numbers(cells: Sequence[str]) -> bool:
    """By a column's first cells, which may all be blank."""
    filled = [cell for cell in cells if cell.lower() not in BLANK]
    numbers = sum(len(cell) < 50 and bool(_NUMBER.fullmatch(cell)) for cell in filled)
    return not filled or 2 * numbers > len(filled)


def kind_of_table(names: Sequence[str]) -> str:
    """What the column names say that the table holds: "bars", "books", "quotes" or "trades"."""
    words = {plain(name) for name in names}
    has_price = not words.isdisjoint(("price", "tradeprice", "px", "last", "lastprice", "lastpx", "prc"))
    candles = ({"open", "high", "low"}, {"o", "h", "l", "c"}, {"openprice", "highprice", "lowprice"})
    # A snapshot of a market has the day's open, high and low beside its last price and its book.
    is_snapshot = not words.isdisjoint(("lastprice", "lastpx", "ltp")) and any(map(_QUOTE.fullmatch, words))
    if any(candle <= words for candle in candles) and words.isdisjoint(_SINGLE_SIZES) and not is_snapshot:
        return "bars"
    if "issnapshot" in words or ("bidpx00" in words and "action" not in words):
        return "books"
    if not has_price and any(_QUOTE.fullmatch(word) for word in words):
        return "books" if words.isdisjoint(f"{_SPELLINGS['bid']} {_SPELLINGS['ask']}".split()) else "quotes"
    return "bars" if not has_price and any(candle <= words for candle in candles) else "trades"


def adjustments_layout(names: Sequence[str]) -> Layout:
    return Layout("", "", _usual_columns(names, (), _ADJUSTMENT_SPELLINGS), kind=ADJUSTMENT)


def events_layout(names: Sequence[str]) -> Layout:
    return Layout("", "", _usual_columns(names, (), _EVENT_SPELLINGS), kind=EVENT)


def _usual_columns(names: Sequence[str], chosen: Sequence[str], spelled: dict[str, str]) -> dict[str, str]:
    by_word: dict[str, list[str]] = {}
    for name in names:
        by_word.setdefault(plain(name), []).append(name)
    columns = {}
    for role, spellings in spelled.items():
        found = next((by_word[word] for word in spellings.split() if word in by_word), None)
        if (
            not found
            or role in chosen
            or (len(found) > 1 and role in (*QUOTE.optional, *CANDLE_PRICES, "type"))
        ):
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
    if "size" in columns or "size" in chosen:
        volume = _usual_columns(names, (), {"total_beside_size": "volume vol"}).get("total_beside_size")
        total = columns.pop("total", volume)
        if total and total != columns.get("size", total) and not bars:
            columns["total_beside_size"] = total
    flags, skips = _usual_columns(names, (), _FLAGS), list[SkipRule]()
    if cancelled := flags.get("cancelled"):
        skips.append(SkipRule(cancelled, ("1", "1.0", "true", "t", "y", "yes")))
    if correction := flags.get("correction"):
        skips.append(SkipRule(correction, _CANCELLED))
        # Together they are TAQ's. Alone, a column of conditions may be in any exchange's letters.
        if condition := flags.get("condition"):
            skips.append(tape_conditions(condition, on_cta=SkipRule(condition, ()))[0])
    return replace(CANDLES if bars else Layout("", "", {}), columns=columns, skips=tuple(skips))


def possible_labels(names: Sequence[str], cells_of: Callable[[str], list[str]]) -> tuple[str, ...]:
    """The columns that might name an instrument or a venue, by their names and their first cells."""

    def is_label(cells: list[str]) -> bool:
        if not any(cells) or any(len(cell) > 32 or re.search(r"\d:\d\d", cell) for cell in cells):
            return False
        return 2 * len(set(cells)) <= len(cells) or all(re.search(r"[^\W\deE]|^\d{4,6}$", c) for c in cells)

    labels = (name for name in names if not _NOT_A_LABEL.search(plain(name)) and is_label(cells_of(name)))
    return tuple(islice(labels, _MOST_WATCHED))


def side_convention(name: str) -> tuple[str, tuple[str, str] | None] | None:
    """Whose side a column gives and with which values, where its name says so."""
    word = plain(name)
    if word in _BUYER_IS_MAKER.split():
        return "maker", BUYER_OR_NOT
    if word in _BUYER_IS_TAKER.split():
        return "aggressor", BUYER_OR_NOT
    return ("maker", None) if word == "makerside" else None
