"""Vendors' trade and quote messages. Keys are matched exactly: Binance's differ only by case."""

from dataclasses import replace

from firsttouch.connectors.sources.layouts.layout import Layout, SkipRule, roles
from firsttouch.connectors.sources.layouts.sale_conditions import (
    polygon_conditions,
    polygon_crypto_side,
    tape_conditions,
)
from firsttouch.connectors.sources.layouts.vendor_files import BINANCE
from firsttouch.engine.ticks import QUOTE

VENDOR_MESSAGES = (
    replace(
        BINANCE,
        title="Binance aggTrade messages",
        columns=roles("ts=T, symbol=s, price=p, size=q, side=m, id=a"),
        tag=("e", ("aggTrade",)),
        signature="a,p,q,f,l,T,m",
        venue="binance",
        spot_mark="M",
    ),
    replace(
        BINANCE,
        title="Binance trade messages",
        columns=roles("ts=T, symbol=s, price=p, size=q, side=m, id=t"),
        tag=("e", ("trade",)),
        signature="E,s,t,p,q,T,m",
        venue="binance",
        spot_mark="M",
        # Futures report liquidations that never met the book.
        skips=(SkipRule("X", ("insurance_fund", "adl", "na")),),
    ),
    # Only those of futures have this tag, and a time.
    Layout(
        "binance",
        "Binance bookTicker messages",
        roles("ts=T|E, symbol=s, bid=b, ask=a"),
        kind=QUOTE,
        tag=("e", ("bookTicker",)),
    ),
    Layout(
        "coinbase",
        "Coinbase match messages",
        roles("ts=time, symbol=product_id, price, size, side, id=trade_id"),
        tag=("type", ("match", "last_match")),
        signature="maker_order_id,taker_order_id,product_id",
        venue="coinbase",
        side_means="maker",
        unique_ids=True,
    ),
    Layout(
        "coinbase",
        "Coinbase Advanced trades",
        roles("ts=time, symbol=product_id, price, size, side, id=trade_id"),
        signature="trade_id,product_id,price,size,side,time",
        venue="coinbase",
        side_means="maker",
    ),
    Layout(
        "deribit",
        "Deribit trades",
        roles("ts=timestamp, symbol=instrument_name, price, size=amount, side=direction, id=trade_id"),
        signature="instrument_name,amount,direction,trade_id",
        contracts=True,
    ),
    Layout(
        "okx",
        "OKX trade messages",
        roles("ts, symbol=instId, price=px, size=sz, side, id=tradeId"),
        signature="instId,tradeId,px,sz",
        contracts=True,
    ),
    Layout(
        "kraken-futures",
        "Kraken Futures trade messages",
        roles("ts=time, symbol=product_id, price, size=qty, side, id=uid"),
        signature="product_id,qty,seq,time",
        contracts=True,
    ),
    Layout(
        "kraken",
        "Kraken's lists of trades",
        roles("ts=time, symbol, price, size=volume, side, id"),
        header="price,volume,time,side,order_type,misc,id",
        shape=r"[\d.]+\|[\d.]+\|[\d.]+\|[bs]\|[lm](\|.*)?",
    ),
    Layout(
        "polygon",
        "Polygon crypto trade messages",
        roles("ts=t, symbol=pair, price=p, size=s, side=c, id=i, exchange=x"),
        tag=("ev", ("XT",)),
        side_of=polygon_crypto_side,
    ),
    Layout(
        "polygon",
        "Polygon trade messages",
        roles("ts=t, symbol=sym, price=p, size=ds|s, id=i, exchange=x, facility=trfi"),
        tag=("ev", ("T",)),
        skips=(polygon_conditions("c"),),
    ),
    Layout(
        "polygon",
        "Polygon quote messages",
        roles("ts=t, symbol=sym, bid=bp, ask=ap"),
        kind=QUOTE,
        quote_sides="both",
        tag=("ev", ("Q",)),
    ),
    Layout(
        "alpaca",
        "Alpaca trade messages",
        roles("ts=t, symbol=S, price=p, size=s, side=tks, id=i, exchange=x"),
        tag=("T", ("t",)),
        # Options have no tape, and their letters mean something else.
        skips=tape_conditions(
            "c", on_cta=SkipRule("z", ("a", "b")), where=SkipRule("z", ("a", "b", "c", "o"))
        ),
    ),
    Layout(
        "alpaca",
        "Alpaca quote messages",
        roles("ts=t, symbol=S, bid=bp, ask=ap"),
        kind=QUOTE,
        quote_sides="both",
        tag=("T", ("q",)),
    ),
    # Only derivatives have a tick direction, L.
    Layout(
        "bybit",
        "Bybit derivatives publicTrade messages",
        roles("ts=T, symbol=s, price=p, size=v, side=S, id=i"),
        signature="T,s,S,v,p,i,BT,L",
        venue="bybit",
        contracts=True,
    ),
    Layout(
        "bybit",
        "Bybit publicTrade messages",
        roles("ts=T, symbol=s, price=p, size=v, side=S, id=i"),
        signature="T,s,S,v,p,i,BT",
        venue="bybit-spot",
    ),
    Layout(
        "cryptofeed",
        "cryptofeed trades",
        roles("ts=timestamp, symbol, price, size=amount, side, id, exchange"),
        signature="exchange,symbol,side,amount,price,id,timestamp",
        # It passes on Coinbase Advanced's side as it comes.
        maker_where=SkipRule("exchange", ("coinbase",)),
        contracts=True,
    ),
)
