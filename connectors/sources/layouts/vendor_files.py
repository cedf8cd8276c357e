"""Vendors' downloads. Where two fit, the earlier one is taken."""

from dataclasses import replace

from firsttouch.connectors.sources.layouts.layout import BUYER_OR_NOT, Layout, SkipRule, roles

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


def _binance(title: str, columns: str, signature: str, header: str, shape: str) -> Layout:
    return replace(
        BINANCE,
        title=f"Binance {title}",
        columns=roles(f"{columns}, price, side=is_buyer_maker"),
        signature=signature,
        header=header,
        shape=shape,
        paths=(r"(^|/)(?P<symbol>[A-Z0-9_]+)-(aggTrades|trades)-[^/]*$",),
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
    BITMEX,
    # Bybit took over BitMEX's header, but writes its times as numbers and swaps the two notionals.
    Layout(
        "bybit",
        "Bybit derivatives trades",
        roles("ts=timestamp, symbol, price, size, side, id=trdMatchID"),
        signature=_BITMEX_COLUMNS,
        contracts=True,
        unique_ids=True,
    ),
    # Its ids start at 1 in every file, so they are not unique.
    Layout(
        "bybit",
        "Bybit spot trades",
        roles("ts=timestamp, price, size=volume, side, id"),
        signature="id,timestamp,price,volume,side,rpi",
    ),
    Layout(
        "tardis",
        "Tardis trades, at the exchange's time",
        roles("ts=timestamp, symbol, price, size=amount, side, id, exchange"),
        signature="exchange,timestamp,local_timestamp,id,amount",
        contracts=True,
    ),
    Layout(
        "databento",
        "Databento trades, at the exchange's time (ts_event)",
        roles("ts=ts_event, symbol=symbol|instrument_id, price, size, side"),
        signature="ts_event,action,side,size",
        price_scale=1e9,
        scaled_if_whole=True,
        side_values=("b", "a"),
        skip=SkipRule("action", ("t",), unless=True, reason="not_a_trade"),
    ),
    # Ids are not read: the consolidated tapes hold each print once, and ids for every stock take much memory.
    Layout(
        "polygon",
        "Polygon flat file of trades, at the SIP's time",
        roles("ts=sip_timestamp|participant_timestamp, symbol=ticker, price, size"),
        signature="conditions,participant_timestamp,price,size",
        skip=SkipRule("correction", _VALID_CORRECTIONS, unless=True),
    ),
    Layout(
        "taq",
        "NYSE Daily TAQ trades",
        roles("ts=Time, symbol=Symbol, price=Trade Price, size=Trade Volume"),
        signature="Time,Sale Condition,Trade Volume,Trade Price,Trade Correction Indicator",
        tz=_NEW_YORK,
        needs_day=True,
        packed_clock=True,
        skip=SkipRule("Trade Correction Indicator", _VALID_CORRECTIONS, unless=True),
        trailer="END",
    ),
    Layout(
        "taq",
        "NYSE Daily TAQ trades from WRDS",
        roles("ts=time_m, date, symbol=sym_root, suffix=sym_suffix, price, size"),
        signature="date,time_m,sym_root",
        tz=_NEW_YORK,
        skip=SkipRule("tr_corr", _VALID_CORRECTIONS, unless=True),
    ),
    Layout(
        "lean",
        "Lean US equity trade ticks",
        roles("ts=time, price, size"),
        header="time,price,size,exchange,condition,suspicious",
        shape=_row(r"\d{1,8}(\.\d+)?", r"\d+", _NUMBER, "[a-z_]*", "[^|]*", "[01]"),
        paths=(
            r"(?i)(?P<date>\d{8})_(?P<symbol>[^/]+)_trade_tick\.csv[^/]*$",
            r"/(?P<symbol>[^/]+)/(?P<date>\d{8})_trade\.",
        ),
        other_paths=r"/(future|option|futureoption|indexoption)/\w+/tick/|/india/tick/",
        time_unit="ms",
        tz=_NEW_YORK,
        needs_day=True,
        price_scale=10_000,
        skip=SkipRule("suspicious", ("1",)),
    ),
    Layout(
        "kibot",
        "Kibot ticks with bid and ask",
        roles("ts=time, date, price, size"),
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
        "mlfinlab",
        "mlfinlab ticks",
        roles("ts=Date and Time|date_time, price=Price, size=Volume"),
        signature="Date and Time,Price,Volume",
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
