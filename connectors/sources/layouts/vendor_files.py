"""Vendors' downloads. Where two fit, the earlier one is taken."""

from dataclasses import replace

from firsttouch.connectors.sources.layouts.layout import BUYER_OR_NOT, Layout, SkipRule, roles
from firsttouch.connectors.sources.layouts.sale_conditions import (
    lean_conditions,
    polygon_conditions,
    polygon_crypto_side,
    tape_conditions,
)
from firsttouch.engine.ticks import CANDLE, QUOTE, TRADE

_NEW_YORK = "America/New_York"
_NUMBER = r"\d[\d.,'\s]*(e[+-]?\d+)?"
_ID = f"-?{_NUMBER}"
_EPOCH = r"\d([.,'\s]?\d{3}){4,5}([.,]0+)?"
_SECONDS = r"\d{9,10}([.,]\d+)?"
_YES_OR_NO = "(true|false)"
_US_DATE = r"\d\d?/\d\d?/\d{4}"
_CLOCK = r"\d\d?:\d\d:\d\d([.,]\d+)?"
_VALID_CORRECTIONS = ("", "0", "00", "0.0", "1", "01", "1.0")
"""Correction codes of the trades to keep. Code 1 has the corrected values and the original time."""


def _row(*fields: str) -> str:
    return r"\|".join(fields)


BINANCE = Layout(
    "binance", "", {}, side_means="maker", side_values=BUYER_OR_NOT, contracts=True, unique_ids=True
)
"""The conventions that all of Binance's files and messages share."""


_BINANCE_PATHS = (r"(^|/)(?P<symbol>[A-Z0-9_]+)-(aggTrades|trades|bookTicker)-[^/]*$",)


def _binance(title: str, columns: str, signature: str, header: str, shape: str) -> Layout:
    return replace(
        BINANCE,
        title=f"Binance {title}",
        columns=roles(f"{columns}, price, side=is_buyer_maker"),
        signature=signature,
        header=header,
        shape=shape,
        paths=_BINANCE_PATHS,
        venue="binance",
        spot_mark="is_best_match",
    )


_BITMEX_COLUMNS = "timestamp,symbol,side,size,price,tickDirection,trdMatchID"

BITMEX = Layout(
    "bitmex",
    "BitMEX trades",
    roles("ts=timestamp, symbol, price, size, side, id=trdMatchID, notional=foreignNotional"),
    signature=_BITMEX_COLUMNS,
    shape=r"(.*\|)?[^|]*\d:\d\d.*",
    tz="UTC",
    contracts=True,
    unique_ids=True,
)

_DATABENTO = Layout(
    "databento", "", {}, price_scale=1e9, scaled_if_whole=True, side_values=("b", "a"), quote_sides="both"
)
_DATABENTO_TRADE = "ts=ts_event, symbol=symbol|instrument_id, instrument_id, price, size, side"

# Ids are not read: the consolidated tapes hold each print once, and ids for every stock take much memory.
_POLYGON = Layout(
    "polygon",
    "Polygon flat file of trades, at the SIP's time",
    roles("ts=sip_timestamp|participant_timestamp, symbol=ticker, price, size=decimal_size|size"),
    signature="conditions,participant_timestamp,price,size",
    skips=(SkipRule("correction", _VALID_CORRECTIONS, unless=True),),
)

_LEAN = Layout("lean", "", {}, time_unit="ms", needs_day=True, skips=(SkipRule("suspicious", ("1",)),))
_LEAN_TIME = r"\d{1,8}(\.\d+)?"


def _lean_equities(kind: str, columns: str, header: str, *shape: str) -> Layout:
    return replace(
        _LEAN,
        title=f"Lean US equity {kind} ticks",
        columns=roles(f"ts=time, {columns}"),
        header=f"time,{header},exchange,condition,suspicious",
        shape=_row(_LEAN_TIME, *shape, "[a-z_]*", "[^|]*", "[01]"),
        paths=(
            rf"(?i)(?P<date>\d{{8}})_(?P<symbol>[^/]+)_{kind}_tick\.csv[^/]*$",
            rf"/(?P<symbol>[^/]+)/(?P<date>\d{{8}})_{kind}\.",
        ),
        other_paths=r"/(future|option|futureoption|indexoption)/\w+/tick/|/india/tick/",
        tz=_NEW_YORK,
        price_scale=10_000,
    )


_CANDLE = "price=close, candle_open=open, candle_high=high, candle_low=low"
_LEAN_CANDLES = Layout(
    "lean",
    "Lean US equity candles",
    roles(f"ts=time, size=volume, {_CANDLE}"),
    kind=CANDLE,
    header="time,open,high,low,close,volume",
    tz=_NEW_YORK,
    price_scale=10_000,
)
_LEAN_CANDLE = _row(r"\d+", r"\d+", r"\d+", r"\d+", _NUMBER)
_LEAN_DATED = r"\d{8} \d\d:\d\d"
_LEAN_CRYPTO_CANDLES = replace(
    _LEAN_CANDLES, title="Lean crypto candles", tz="UTC", price_scale=1.0, needs_path=True
)


def _lean_market(title: str, folder: str, header: str, tz: str) -> Layout:
    """Lean's other markets have plain prices. Newer files end in the suspicious flag."""
    kind = QUOTE if "bid" in header else TRADE
    return replace(
        _LEAN,
        title=f"Lean {title} {kind.name} ticks",
        columns=roles("ts=time, bid, ask" if kind is QUOTE else "ts=time, price, size"),
        kind=kind,
        header=f"time,{header},suspicious",
        shape=_row(_LEAN_TIME, *[_NUMBER] * len(header.split(","))) + r"(\|[01])?",
        paths=(rf"/{folder}/tick/(?P<symbol>[^/]+)/(?P<date>\d{{8}})_{kind.name}\.",),
        needs_path=True,
        tz=tz,
    )


def _lean_futures(ticks: Layout) -> Layout:
    """They are laid out as equities are, but with plain prices, in UTC, and with a file for each contract."""
    name = ticks.kind.name
    return replace(
        ticks,
        title=f"Lean futures {name} ticks",
        shape=_row(_LEAN_TIME, *["[^|]*"] * (ticks.header.count(",") - 1), "[01]"),
        paths=(rf"(?i)(?P<date>\d{{8}})_(?P<symbol>[^/_]+)_tick_{name}_(?P<expiry>\d{{6,8}})\.csv[^/]*$",),
        other_paths="",
        needs_path=True,
        tz="UTC",
        price_scale=1.0,
    )


def _metatrader_flags(cell: str) -> int:
    return int(digits) if (digits := cell.removesuffix(".0")).isdecimal() and len(digits) < 10 else 0


def _metatrader_type(cell: str) -> str:
    """Flags 8 and 16 are a new last price and volume. Other rows repeat the last trade, or leave it blank."""
    return "trade" if _metatrader_flags(cell) & (8 | 16) else "quote"


def _metatrader_side(cell: str) -> int:
    return {32: 1, 64: -1}.get(_metatrader_flags(cell) & (32 | 64), 0)


_LEAN_TRADES = _lean_equities("trade", "price, size", "price,size", r"\d+", _NUMBER)
_LEAN_QUOTES = replace(
    _lean_equities("quote", "bid, ask", "bid,bid_size,ask,ask_size", r"\d+", _NUMBER, r"\d+", _NUMBER),
    kind=QUOTE,
    quote_sides="one",
)

VENDOR_FILES = (
    _binance(
        "aggTrades",
        "ts=transact_time, size=quantity, id=agg_trade_id",
        signature="agg_trade_id,transact_time,is_buyer_maker",
        header="agg_trade_id,price,quantity,first_trade_id,last_trade_id,transact_time,is_buyer_maker,is_best_match",
        shape=_row(_ID, _NUMBER, _NUMBER, _ID, _ID, _EPOCH, _YES_OR_NO) + rf"(\|{_YES_OR_NO})?",
    ),
    _binance(
        "trades",
        "ts=time, size=qty, id",
        signature="id,qty,time,is_buyer_maker",
        header="id,price,qty,quote_qty,time,is_buyer_maker,is_best_match",
        shape=_row(_ID, _NUMBER, _NUMBER, _NUMBER, _EPOCH, _YES_OR_NO) + rf"(\|{_YES_OR_NO})?",
    ),
    Layout(
        "binance",
        "Binance bookTicker",
        roles("ts=transaction_time, bid=best_bid_price, ask=best_ask_price"),
        kind=QUOTE,
        signature="update_id,best_bid_price,best_ask_price,transaction_time",
        header="update_id,best_bid_price,best_bid_qty,best_ask_price,best_ask_qty,transaction_time,event_time",
        shape=_row(_ID, _NUMBER, _NUMBER, _NUMBER, _NUMBER, _EPOCH, _EPOCH),
        paths=_BINANCE_PATHS,
    ),
    Layout(
        "binance",
        "Binance klines",
        roles(f"ts=open_time, end=close_time, size=volume, {_CANDLE}"),
        kind=CANDLE,
        signature="open_time,close_time,taker_buy_volume,ignore",
        header="open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,"
        "taker_buy_quote_volume,ignore",
        shape=_row(_EPOCH, *[_NUMBER] * 5, _EPOCH, *[_NUMBER] * 5),
        paths=(r"(^|/)(?P<symbol>[A-Z0-9_]+)-\d+(s|m|h|d|w|mo)-[^/]*$",),
    ),
    BITMEX,
    # Bybit took over BitMEX's header, but writes its times as numbers and swaps the two notionals.
    Layout(
        "bybit",
        "Bybit derivatives trades",
        roles("ts=timestamp, symbol, price, size, side, id=trdMatchID"),
        signature=_BITMEX_COLUMNS,
        venue="bybit",
        contracts=True,
        unique_ids=True,
    ),
    # Its ids start at 1 in every file, so they are not unique.
    Layout(
        "bybit",
        "Bybit spot trades",
        roles("ts=timestamp, price, size=volume, side, id"),
        signature="id,timestamp,price,volume,side,rpi",
        venue="bybit-spot",
    ),
    Layout(
        "tardis",
        "Tardis trades, at the exchange's time",
        roles("ts=timestamp, symbol, price, size=amount, side, id, exchange"),
        signature="exchange,timestamp,local_timestamp,id,amount",
        contracts=True,
    ),
    Layout(
        "tardis",
        "Tardis quotes, at the exchange's time",
        roles("ts=timestamp, symbol, exchange, bid=bid_price, ask=ask_price"),
        kind=QUOTE,
        contracts=True,
        quote_sides="both",
        signature="exchange,timestamp,local_timestamp,ask_amount,bid_amount",
    ),
    replace(
        _DATABENTO,
        title="Databento trades and top of book, at the exchange's time (ts_event)",
        columns=roles(f"{_DATABENTO_TRADE}, type=action, bid=bid_px_00, ask=ask_px_00"),
        signature="ts_event,action,side,size,bid_px_00",
        type_of=lambda action: "trade" if action == "t" else "quote",
    ),
    replace(
        _DATABENTO,
        title="Databento trades, at the exchange's time (ts_event)",
        columns=roles(_DATABENTO_TRADE),
        signature="ts_event,action,side,size",
        skips=(SkipRule("action", ("t",), unless=True, reason="not_a_trade"),),
    ),
    # Its ts_event, price and size are those of the last trade, however long ago.
    replace(
        _DATABENTO,
        title="Databento BBO, at the end of each interval (ts_recv)",
        columns=roles("ts=ts_recv, symbol=symbol|instrument_id, instrument_id, bid=bid_px_00, ask=ask_px_00"),
        kind=QUOTE,
        signature="ts_recv,bid_px_00,ask_px_00",
    ),
    replace(
        _POLYGON,
        signature=f"{_POLYGON.signature},sip_timestamp",
        skips=(*_POLYGON.skips, polygon_conditions("conditions")),
    ),
    # Crypto files have no SIP, and their conditions give the side.
    replace(
        _POLYGON,
        title="Polygon flat file of crypto trades",
        columns={**_POLYGON.columns, "side": "conditions"},
        side_of=polygon_crypto_side,
    ),
    Layout(
        "polygon",
        "Polygon flat file of quotes, at the SIP's time",
        roles("ts=sip_timestamp, symbol=ticker, bid=bid_price, ask=ask_price"),
        kind=QUOTE,
        quote_sides="both",
        signature="sip_timestamp,bid_price,ask_price",
    ),
    Layout(
        "alpaca",
        "a table of Alpaca trades",
        roles("ts=timestamp, symbol, price, size, id, exchange"),
        signature="timestamp,exchange,price,size,id,conditions,tape",
        skips=tape_conditions("conditions", on_cta=SkipRule("tape", ("a", "b"))),
    ),
    Layout(
        "taq",
        "NYSE Daily TAQ trades",
        roles("ts=Time, symbol=Symbol, price=Trade Price, size=Trade Volume"),
        signature="Time,Sale Condition,Trade Volume,Trade Price,Trade Correction Indicator",
        tz=_NEW_YORK,
        needs_day=True,
        packed_clock=True,
        skips=(
            SkipRule("Trade Correction Indicator", _VALID_CORRECTIONS, unless=True),
            *tape_conditions("Sale Condition", on_cta=SkipRule("Source of Trade", ("n",), unless=True)),
        ),
        trailer="END",
    ),
    Layout(
        "taq",
        "NYSE Daily TAQ trades from WRDS",
        roles("ts=time_m, date, symbol=sym_root, suffix=sym_suffix, price, size"),
        signature="date,time_m,sym_root",
        tz=_NEW_YORK,
        skips=(
            SkipRule("tr_corr", _VALID_CORRECTIONS, unless=True),
            *tape_conditions("tr_scond", on_cta=SkipRule("tr_source", ("n",), unless=True)),
        ),
    ),
    replace(_LEAN_TRADES, skips=(*_LEAN.skips, lean_conditions("condition"))),
    _LEAN_QUOTES,
    _lean_futures(_LEAN_TRADES),
    _lean_futures(_LEAN_QUOTES),
    replace(
        _LEAN_CANDLES,
        shape=_row(_LEAN_TIME, _LEAN_CANDLE),
        paths=(
            r"(?i)(?P<date>\d{8})_(?P<symbol>[^/]+)_(?P<length>minute|second)_trade\.csv[^/]*$",
            r"/equity/usa/(?P<length>minute|second)/(?P<symbol>[^/]+)/(?P<date>\d{8})_trade\.",
        ),
        other_paths=r"/(?!equity/usa/)\w+/\w+/(minute|second)/[^/]+/\d{8}_trade\.",
        time_unit="ms",
        needs_day=True,
    ),
    replace(
        _LEAN_CANDLES,
        shape=_row(_LEAN_DATED, _LEAN_CANDLE),
        paths=(r"/equity/usa/(?P<length>daily|hour)/(?P<symbol>[^/]+?)\.(zip|csv)",),
        needs_path=True,
    ),
    replace(
        _LEAN_CRYPTO_CANDLES,
        shape=_row(_LEAN_TIME, *[_NUMBER] * 5),
        paths=(r"/crypto/\w+/(?P<length>minute|second)/(?P<symbol>[^/]+)/(?P<date>\d{8})_trade\.",),
        time_unit="ms",
        needs_day=True,
    ),
    replace(
        _LEAN_CRYPTO_CANDLES,
        shape=_row(_LEAN_DATED, *[_NUMBER] * 5),
        paths=(r"/crypto/\w+/(?P<length>daily|hour)/(?P<symbol>[^/]+?)_trade\.(zip|csv)",),
    ),
    # Etc/GMT+5 is five hours behind UTC all year.
    _lean_market("FXCM", "(forex|cfd)/fxcm", "bid,ask", "Etc/GMT+5"),
    _lean_market("OANDA", "(forex|cfd)/oanda", "bid,ask", "UTC"),
    _lean_market("crypto", r"crypto/\w+", "bid,bid_size,ask,ask_size", "UTC"),
    _lean_market("crypto", r"crypto/\w+", "price,size", "UTC"),
    Layout(
        "kibot",
        "Kibot ticks with bid and ask",
        roles("ts=time, date, price, size, bid, ask"),
        header="date,time,price,bid,ask,size",
        shape=_row(_US_DATE, _CLOCK, _NUMBER, _NUMBER, _NUMBER, r"\d+"),
        date_order="mdy",
        tz=_NEW_YORK,
    ),
    Layout(
        "kibot",
        "Kibot ticks",
        roles("ts=time, date, price, size"),
        header="date,time,price,size",
        shape=_row(_US_DATE, _CLOCK, _NUMBER, r"\d+"),
        needs_source=True,
        date_order="mdy",
        tz=_NEW_YORK,
    ),
    Layout(
        "metatrader",
        "MetaTrader 5 ticks",
        roles(
            "ts=time_msc|time, date, price=last, size=volume_real|volume, bid, ask, type=flags, side=flags"
        ),
        signature="bid,ask,last,volume,flags",
        type_of=_metatrader_type,
        side_of=_metatrader_side,
        quote_sides="one",
    ),
    # Types 4 and 5 execute a visible and a hidden order, whose direction is given.
    Layout(
        "lobster",
        "LOBSTER messages",
        roles("ts=time, price, size, side=direction"),
        header="time,type,order,size,price,direction",
        shape=_row(r"\d{1,5}(\.\d+)?", "[1-7]", _ID, r"\d+", _ID, "-?1") + r"(\|\w*)?",
        paths=(r"(^|/)(?P<symbol>[^/_]+)_(?P<date>[\d-]{10})_\d+_\d+_message_\d+\.",),
        time_unit="s",
        tz=_NEW_YORK,
        needs_day=True,
        price_scale=10_000,
        side_means="maker",
        skips=(SkipRule("type", ("4", "5"), unless=True, reason="not_a_trade"),),
    ),
    Layout(
        "okx",
        "OKX trades",
        roles("ts=created_time, symbol=instrument_name, price, size, side, id=trade_id"),
        signature="instrument_name,trade_id,size,created_time",
        contracts=True,
    ),
    Layout(
        "mlfinlab",
        "mlfinlab ticks",
        roles("ts=Date and Time|date_time, price=Price, size=Volume"),
        signature="Date and Time,Price,Volume",
    ),
    Layout(
        "mlfinlab",
        "mlfinlab bars",
        roles(f"ts=date_time, size=volume|cum_vol, {_CANDLE}"),
        kind=CANDLE,
        signature="date_time,open,high,low,close,cum_ticks",
        bar_stamp="close",
    ),
    *(
        Layout(
            source,
            f"{title} trades",
            roles("ts=timestamp, price, size=volume"),
            header="timestamp,price,volume",
            shape=_row(_SECONDS, _NUMBER, _NUMBER),
            needs_source=True,
        )
        for source, title in (("kraken", "Kraken"), ("bitcoincharts", "bitcoincharts"))
    ),
)
