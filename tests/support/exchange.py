"""A stand-in for exchanges on loopback, which the real ccxt talks to. Its markets are made up."""

import asyncio
import ipaddress
import json
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from typing import NamedTuple
from unittest.mock import patch

import pandas as pd
from aiohttp import web

from support import workers

START = 1_700_000_000_000
OFF_LOOPBACK = "tried to leave loopback"


class Trade(NamedTuple):
    """`side` is the aggressor's, and `amount` is in the exchange's own unit."""

    market: str
    id: int
    ms: int
    price: float
    amount: float
    side: int


def is_loopback(host):
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@contextmanager
def only_loopback():
    """Any other look-up or connection is refused before it is made, and fails the test."""
    tried, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def check(host):
        if not is_loopback(host):
            tried.append(host)
            print(OFF_LOOPBACK, host, flush=True)
            raise PermissionError(OFF_LOOPBACK)

    def checked_resolve(host, *arguments, **keywords):
        check(host)
        return resolve(host, *arguments, **keywords)

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            check(address[0])
        return connect(self, address)

    with patch("socket.getaddrinfo", checked_resolve), patch("socket.socket.connect", checked_connect):
        yield
    assert not tried


def _guarded_command(*details):
    with only_loopback():
        workers._command(*details)


class FeedProcess(workers.Process):
    """A command that cannot leave loopback."""

    def __init__(self, log, *arguments, env=None):
        with patch.object(workers, "_command", _guarded_command):
            super().__init__(log, *arguments, env=env)

    def __exit__(self, *_):
        self.kill()
        assert OFF_LOOPBACK not in self.output and "Traceback" not in self.output, self.output


def _iso(ms):
    return pd.Timestamp(ms, unit="ms").isoformat(timespec="microseconds") + "Z"


class Binance:
    """Its history is paged forwards."""

    name = "binance"

    def __init__(self, linear=("BTC",)):
        def market(id, base, quote, **more):
            return {"symbol": id, "baseAsset": base, "quoteAsset": quote, "status": "TRADING", **more}

        swap = {"contractType": "PERPETUAL"}
        self._markets = {
            "/api/": [market(f"{base}USDT", base, "USDT") for base in ("BTC", "ETH")],
            "/fapi/": [market(f"{base}USDT", base, "USDT", marginAsset="USDT", **swap) for base in linear],
            "/dapi/": [market("BTCUSD_PERP", "BTC", "USD", marginAsset="BTC", contractSize=100, **swap)],
        }

    def subscriptions(self, message):
        for market, channel in (stream.split("@") for stream in message.get("params", [])):
            yield {"aggTrade": "trades", "bookTicker": "quotes"}.get(channel, channel), market.upper()

    def _fields(self, t):
        return {"a": t.id, "p": str(t.price), "q": str(t.amount), "T": t.ms, "m": t.side < 0}

    def trade(self, t):
        return {"e": "aggTrade", "s": t.market, **self._fields(t)}

    def quote(self, market, bid, ask, ms):
        return {"u": ms, "s": market, "b": str(bid), "B": "1", "a": str(ask), "A": "1"}

    def answer(self, path, query, now):
        if path.endswith("/time"):
            return {"serverTime": now}
        return {"symbols": next(markets for part, markets in self._markets.items() if part in path)}

    def history(self, path, query, tape):
        trades, limit = tape[query["symbol"]], int(query.get("limit", 500))
        if "fromId" in query:
            trades = [t for t in trades if t.id >= int(query["fromId"])][:limit]
        elif "startTime" in query:
            trades = [t for t in trades if int(query["startTime"]) <= t.ms <= int(query["endTime"])][:limit]
        return [self._fields(t) for t in trades[-limit:]]


class Coinbase:
    """It gives the maker's side, and its history is paged backwards."""

    name = "coinbaseexchange"

    def __init__(self, markets=("BTC-USD", "ETH-USD")):
        self._markets = markets

    def subscriptions(self, message):
        for channel in message["channels"]:
            for market in message["product_ids"]:
                yield {"matches": "trades", "ticker": "quotes"}.get(channel, channel), market

    def _fields(self, t):
        side = "sell" if t.side > 0 else "buy"
        return {
            "trade_id": t.id,
            "side": side,
            "size": str(t.amount),
            "price": str(t.price),
            "time": _iso(t.ms),
        }

    def trade(self, t):
        orders = {"maker_order_id": "m", "taker_order_id": "t"}
        return {"type": "match", "product_id": t.market, **orders, **self._fields(t)}

    def quote(self, market, bid, ask, ms):
        prices = {"price": str(bid), "best_bid": str(bid), "best_ask": str(ask)}
        return {"type": "ticker", "product_id": market, "time": _iso(ms), **prices}

    def answer(self, path, query, now):
        if path.endswith("/time"):
            return {"epoch": now / 1000}
        return [{"id": id, "status": "online"} for id in self._markets] if path.endswith("/products") else []

    def history(self, path, query, tape):
        trades = [t for t in tape[path.split("/")[-2]] if t.id < int(query.get("after", 2**62))]
        return [self._fields(t) for t in reversed(trades[-int(query.get("limit", 100)) :])]


class Kraken:
    """Its history is paged by whole seconds."""

    name = "kraken"

    def subscriptions(self, message):
        params = message.get("params", {})
        for market in params.get("symbol", []):
            yield {"trade": "trades", "ticker": "quotes"}.get(params["channel"], params["channel"]), market

    def trade(self, t):
        data = {
            "symbol": t.market,
            "side": "buy" if t.side > 0 else "sell",
            "price": t.price,
            "qty": t.amount,
        }
        return {
            "channel": "trade",
            "type": "update",
            "data": [data | {"trade_id": t.id, "timestamp": _iso(t.ms)}],
        }

    def quote(self, market, bid, ask, ms):
        return {"channel": "ticker", "type": "update", "data": [{"symbol": market, "bid": bid, "ask": ask}]}

    def answer(self, path, query, now):
        pair = {"altname": "XBTUSD", "wsname": "XBT/USD", "base": "XXBT", "quote": "ZUSD", "status": "online"}
        pair |= {"pair_decimals": 1, "lot_decimals": 8}
        assets = {id: {"altname": id[1:], "status": "enabled", "decimals": 8} for id in ("XXBT", "ZUSD")}
        results = {"Time": {"unixtime": now // 1000}, "AssetPairs": {"XXBTZUSD": pair}, "Assets": assets}
        return {"error": [], "result": results.get(path.split("/")[-1], {})}

    def history(self, path, query, tape):
        trades, count = tape["BTC/USD"], int(query.get("count", 1000))
        if "since" in query:
            trades = [t for t in trades if t.ms >= int(query["since"]) * 1000][:count]
        rows = [
            [str(t.price), str(t.amount), t.ms / 1000 + 1e-5, "b" if t.side > 0 else "s", "m", "", t.id]
            for t in trades[-count:]
        ]
        return {"error": [], "result": {"XXBTZUSD": rows, "last": "0"}}


class Okx:
    """Its sizes count contracts."""

    name = "okx"

    def subscriptions(self, message):
        for one in message["args"]:
            yield {"bbo-tbt": "quotes"}.get(one["channel"], one["channel"]), one["instId"]

    def _fields(self, t):
        numbers = {"tradeId": t.id, "px": t.price, "sz": t.amount, "ts": t.ms}
        return {"instId": t.market, "side": "buy" if t.side > 0 else "sell"} | {
            key: str(value) for key, value in numbers.items()
        }

    def trade(self, t):
        return {"arg": {"channel": "trades", "instId": t.market}, "data": [self._fields(t)]}

    def answer(self, path, query, now):
        data = [{"ts": str(now)}] if path.endswith("/time") else []
        if query.get("instType") == "SWAP":
            data = [
                {"instId": f"{pair}-SWAP", "instType": "SWAP", "uly": pair, "state": "live"}
                | {"settleCcy": settle, "ctVal": size, "ctType": kind}
                for pair, settle, size, kind in [
                    ("BTC-USDT", "USDT", "0.01", "linear"),
                    ("BTC-USD", "BTC", "100", "inverse"),
                ]
            ]
        return {"code": "0", "data": data}

    def history(self, path, query, tape):
        trades = tape[query["instId"]]
        if "history" in path:
            trades = [t for t in trades if t.id < int(query["after"])]
        return {"code": "0", "data": [self._fields(t) for t in reversed(trades[-100:])]}


class LoopbackExchange:
    """Serves one dialect from a thread. Its time stands still, unless a trade or the test moves `now`."""

    def __init__(self, dialect):
        self.dialect = dialect
        self.now = START
        self.tape = defaultdict(list)
        self.history_status = 200
        self.history_depth = None
        self.history_requests = 0
        self.snapshot = 0
        """So many past trades answer a subscription."""
        self.refused = set()
        """The channels whose subscribers are hung up on."""
        self._listeners = defaultdict(list)
        self._sockets = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        async def start():
            app = web.Application()
            app.router.add_get("/{path:.*}", self._serve)
            self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", 0).start()

        self._thread.start()
        self._run(start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *_):
        self.drop()
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _serve(self, request):
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._serve_socket(request)
        if "trades" not in request.path.lower():
            return web.json_response(self.dialect.answer(request.path, request.query, self.now))
        self.history_requests += 1
        if self.history_status != 200:
            return web.Response(status=self.history_status)
        kept = defaultdict(list, {key: one[-(self.history_depth or 0) :] for key, one in self.tape.items()})
        return web.json_response(self.dialect.history(request.path, request.query, kept))

    async def _serve_socket(self, request):
        websocket = web.WebSocketResponse(compress=False)
        await websocket.prepare(request)
        self._sockets.append(request.transport)
        async for message in websocket:
            if message.data == "ping":
                await websocket.send_str("pong")
                continue
            if json.loads(message.data).get("method") == "ping":
                await websocket.send_json({"method": "pong"})
            for channel, market in self.dialect.subscriptions(json.loads(message.data)):
                if channel in self.refused:
                    await websocket.close()
                    return websocket
                if channel == "trades" and self.snapshot:
                    for trade in self.tape[market][-self.snapshot :]:
                        await websocket.send_json(self.dialect.trade(trade))
                self._listeners[channel, market].append((websocket, request.transport))
        return websocket

    def wait_for_listener(self, market, channel="trades"):
        def listens():
            return any(not transport.is_closing() for _, transport in self._listeners[channel, market])

        workers.wait_until(listens, f"a subscription to the {channel} of {market}", every=0.01)

    async def _send(self, channel, market, message):
        for websocket, _ in self._listeners[channel, market]:
            with suppress(ConnectionError):
                await websocket.send_str(message if isinstance(message, str) else json.dumps(message))

    def send(self, market, message, channel="trades"):
        self._run(self._send(channel, market, message))

    def trade(self, trades, messages=None):
        """Adds to the history, and tells whoever listens, in `messages` if they are given."""

        async def play():
            for number, trade in enumerate(trades):
                self.tape[trade.market].append(trade)
                self.now = max(self.now, trade.ms)
                message = messages[number] if messages else self.dialect.trade(trade)
                await self._send("trades", trade.market, message)

        self._run(play())

    def quote(self, market, bid, ask, ms):
        self._run(self._send("quotes", market, self.dialect.quote(market, bid, ask, ms)))

    def stall(self):
        """The sockets stay open and answer pings, but get no more trades."""
        for key in [key for key in self._listeners if key[0] == "trades"]:
            self._listeners[key] = []

    def drop(self, missed=()):
        """Breaks every connection. The `missed` trades happen before any can be made again."""

        async def drop():
            self._listeners.clear()
            for transport in self._sockets:
                transport.close()
            for trade in missed:
                self.tape[trade.market].append(trade)
                self.now = max(self.now, trade.ms)

        self._run(drop())
