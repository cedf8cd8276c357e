"""Follows the best bid and ask, on a connection whose failures leave the trades alone."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from firsttouch.connectors.feed.clock import ExchangeClock
from firsttouch.connectors.feed.exchange import NETWORK_ERROR, Exchange, describe
from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.rows import MILLISECOND, FeedError, Row
from firsttouch.connectors.feed.websocket import Backoff, Connection

log = logging.getLogger("firsttouch")

_MOST_WAITING = 200_000
_REPEAT_AFTER = 10**9
"""A quote whose prices have not changed is passed on this seldom, to show that it still stands."""


class Channel(NamedTuple):
    """A ccxt method, and the attributes in which it may keep each symbol's latest."""

    method: str
    caches: tuple[str, ...]


_CHEAPEST_FIRST = (
    # Kraken's puts them among the tickers, and never returns.
    Channel("watchBidsAsks", ("bidsasks", "tickers")),
    Channel("watchTicker", ("tickers",)),
    Channel("watchOrderBook", ("orderbooks",)),
)


def _top(entry: Any) -> tuple[Any, ...]:
    """The bid, the ask and the time, then the sizes."""
    if "bids" in entry:
        bid, ask = (entry[side][0] if len(entry[side]) else (0, 0) for side in ("bids", "asks"))
        return bid[0], ask[0], entry.get("timestamp"), bid[1], ask[1]
    return tuple(entry.get(key) for key in ("bid", "ask", "timestamp", "bidVolume", "askVolume"))


class Quotes:
    """Puts each symbol's quotes in `waiting`, in time order."""

    def __init__(self, exchange: Exchange, instruments: Sequence[Instrument], clock: ExchangeClock) -> None:
        self.waiting = {one.name: deque[Row](maxlen=_MOST_WAITING) for one in instruments}
        self._exchange = exchange
        self._instruments = instruments
        self._clock = clock
        self._caches: dict[Instrument, tuple[str, ...]] = {}
        self._silent = Counter[Instrument]()
        """How many channels have stayed silent, and so are tried last."""
        self._tops: dict[Instrument, tuple[Any, ...]] = {}
        self._last: dict[Instrument, Row] = {}
        self._heard = 0.0
        self._said: dict[Instrument, str] = {}

    async def follow(self, rest: Any, heartbeat: float, longest_silence: float) -> None:
        backoff = Backoff(heartbeat / 5)
        while True:
            async with self._exchange.client() as client:
                client.set_markets_from_exchange(rest)
                self._caches, self._tops, self._heard = {}, {}, monotonic()
                connection = Connection(client, partial(self._read, client))
                for instrument in self._instruments:
                    connection.start(self._watch(client, instrument))
                began = monotonic()
                while not connection.failure:
                    await asyncio.sleep(min(heartbeat, 1))
                    if monotonic() - self._heard > longest_silence:
                        self._silent.update(self._caches.keys() - self._tops.keys())
                        connection.fail(FeedError(f"none came for {longest_silence:g} s"))
                    elif monotonic() - began > longest_silence:
                        for instrument in self._caches.keys() - self._tops.keys():
                            self._say_missing(instrument, "none has come")
            for instrument in self._caches:
                self._say_missing(instrument, describe(connection.failure))
            await asyncio.sleep(backoff.pause())

    async def _watch(self, client: Any, instrument: Instrument) -> None:
        cause = "ccxt has no channel for them"
        channels = deque(channel for channel in _CHEAPEST_FIRST if client.has.get(channel.method))
        channels.rotate(-self._silent[instrument])
        for channel in channels:
            self._caches[instrument] = channel.caches
            wanted = [instrument.symbol] if channel.method == "watchBidsAsks" else instrument.symbol
            try:
                while True:
                    await getattr(client, channel.method)(wanted, params={})
                    self._read(client)
                    if instrument not in self._tops:
                        raise FeedError(f"{channel.method} gives no bid or ask")
            except NETWORK_ERROR:
                raise
            except Exception as error:
                cause = describe(error)
        self._caches.pop(instrument, None)
        self._say_missing(instrument, cause)

    def _say_missing(self, instrument: Instrument, cause: str) -> None:
        if instrument not in self._said:
            self._said[instrument] = cause
            log.warning("%s: no quotes for now (%s), so fills come from trades", instrument.name, cause)
        # Empty the book, or bets would fill at its last prices.
        if (last := self._last.get(instrument)) and (last.bid or last.ask):
            self._add(instrument, last._replace(ts=self._clock.now() or last.ts, bid=0.0, ask=0.0))

    def _read(self, client: Any) -> None:
        for instrument, caches in self._caches.items():
            entries = (getattr(client, cache).get(instrument.symbol) for cache in caches)
            if (entry := next(filter(None, entries), None)) is None:
                continue
            bid, ask, ms, *_ = top = _top(entry)
            if top == self._tops.get(instrument) or (bid is None and ask is None):
                continue
            self._tops[instrument], self._heard = top, monotonic()
            if self._said.pop(instrument, None):
                log.info("%s: quotes are back", instrument.name)
            ts = int(ms) * MILLISECOND if ms else self._clock.now()
            if ts and ts <= self._clock.latest_credible():
                self._add(
                    instrument, Row(ts, instrument.name, "quote", bid=float(bid or 0), ask=float(ask or 0))
                )

    def _add(self, instrument: Instrument, quote: Row) -> None:
        if last := self._last.get(instrument):
            if (quote.bid, quote.ask) == (last.bid, last.ask) and quote.ts < last.ts + _REPEAT_AFTER:
                return
            quote = quote._replace(ts=max(quote.ts, last.ts))
        self._last[instrument] = quote
        self.waiting[instrument.name].append(quote)
