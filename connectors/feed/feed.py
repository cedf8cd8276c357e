"""Follows an exchange's trades from one connection to the next, and sends the rows on."""

import asyncio
import heapq
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from operator import attrgetter
from time import monotonic
from typing import Any

from firsttouch.connectors.feed.clock import ExchangeClock
from firsttouch.connectors.feed.exchange import REFUSALS, Exchange, describe
from firsttouch.connectors.feed.history import History
from firsttouch.connectors.feed.instrument import Instrument, find_instruments
from firsttouch.connectors.feed.quotes import Quotes
from firsttouch.connectors.feed.rows import FeedError, Gap, Row, Sink, iso_time
from firsttouch.connectors.feed.symbol_feed import SymbolFeed
from firsttouch.connectors.feed.websocket import Backoff, Connection
from firsttouch.connectors.kafka.client import tasks

log = logging.getLogger("firsttouch")

_BATCH_SECONDS = 0.05
_SILENT_HEARTBEATS = 12
_FIRST_TRADES_SECONDS = 5
"""A new connection gets this long for a trade of each symbol, which shows where its gap ends."""

OpenSink = Callable[[Sequence[Instrument]], AbstractAsyncContextManager[Sink]]
_Answers = tuple[int | None, dict[SymbolFeed, list[Row]]]


@dataclass(frozen=True)
class FeedOptions:
    """The flags of `firsttouch feed`, with times in seconds."""

    symbols: Sequence[str]
    heartbeat: float = 5.0
    max_fill: float = 3600.0
    quotes: bool = True


class Feed:
    """Runs until `stop`. `counts` has the rows sent by kind, and what was `filled`, a `gap` or `left_out`."""

    def __init__(self, exchange: Exchange, options: FeedOptions) -> None:
        self.counts = Counter[str]()
        self._exchange = exchange
        self._options = options
        self._clock = ExchangeClock()
        self._symbols: dict[str, SymbolFeed] = {}
        self._stopping = asyncio.Event()
        self._sending = asyncio.Lock()
        self._has_started = self._has_had_trades = False
        self._time_asked = monotonic()
        self._gaps: list[Gap] = []
        self._said: set[str] = set()
        self._sink: Sink
        self._history: History

    def stop(self) -> None:
        self._stopping.set()

    async def run(self, open_sink: OpenSink) -> None:
        running = asyncio.create_task(self._run(open_sink))
        await self._until_stopped([running])
        if not self._has_started:
            running.cancel()
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()

    async def _until_stopped(self, others: list[asyncio.Task[None]]) -> None:
        stopping = asyncio.create_task(self._stopping.wait())
        await asyncio.wait([stopping, *others], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()

    async def _run(self, open_sink: OpenSink) -> None:
        exchange, options = self._exchange, self._options
        async with exchange.client() as rest:
            if not rest.has.get("watchTrades"):
                raise FeedError(f"ccxt cannot watch the trades of {exchange.name}")
            pause = min(options.heartbeat / 5, 1)
            self._history = History(rest, exchange.conventions, round(options.max_fill * 10**9), pause)
            try:
                markets = await self._history.retrying(rest.load_markets)
            except Exception as error:
                raise FeedError(f"{exchange.name} did not give its markets: {describe(error)}") from None
            instruments = find_instruments(exchange.name, markets, options.symbols, exchange.conventions)
            await self._ask_time()
            quotes = Quotes(exchange, instruments, self._clock)
            async with open_sink(instruments) as self._sink:
                for one in instruments:
                    stored = await self._sink.last_trades(one.name, self._clock.latest_credible())
                    if stored:
                        log.info("%s: going on from its trade at %s", one.name, iso_time(stored[0].ts))
                    self._symbols[one.symbol] = SymbolFeed(
                        one, stored, quotes.waiting[one.name], same_ids=exchange.conventions.same_ids
                    )
                await self._follow_until_stopped(rest, quotes)

    async def _follow_until_stopped(self, rest: Any, quotes: Quotes) -> None:
        self._has_started, heartbeat = True, self._options.heartbeat
        following = [asyncio.create_task(self._follow(rest))]
        if self._options.quotes:
            following.append(
                asyncio.create_task(quotes.follow(rest, heartbeat, heartbeat * _SILENT_HEARTBEATS))
            )
        await self._until_stopped(following)
        # Rows on their way must not be cut off.
        async with self._sending:
            for task in following:
                task.cancel()
        for task in (await asyncio.wait(following, timeout=2 * tasks.CLOSE_SECONDS))[0]:
            if not task.cancelled():
                task.result()
        # What waits for a fill is left for the next start to fetch.
        await self._send(SymbolFeed.flush)
        self.counts["left_out"] += sum(one.instrument.unreadable for one in self._symbols.values())

    async def _follow(self, rest: Any) -> None:
        backoff = Backoff(self._options.heartbeat / 5)
        while True:
            async with self._exchange.client() as client:
                client.set_markets_from_exchange(rest)
                failure = await self._follow_connection(client)
                for one in self._symbols.values():
                    one.is_joined = False
            if isinstance(failure, REFUSALS) and not self._has_had_trades:
                raise FeedError(f"{self._exchange.name} refuses to send trades: {describe(failure)}")
            pause = backoff.pause()
            log.warning("%s: %s; reconnecting in %.1f s", self._exchange.name, describe(failure), pause)
            await asyncio.sleep(pause)

    async def _follow_connection(self, client: Any) -> BaseException:
        """Returns what ended it, once everything that it gave has been sent."""
        symbols, heartbeat = self._symbols.values(), self._options.heartbeat
        connection = Connection(client, lambda: self._receive(client))
        for one in symbols:
            one.connect()
            connection.start(self._watch(client, one.instrument.symbol))
        for _ in range(round(min(heartbeat, _FIRST_TRADES_SECONDS) / _BATCH_SECONDS)):
            if connection.failure or all(one.arrived for one in symbols):
                break
            await asyncio.sleep(_BATCH_SECONDS)
        if connection.failure and not any(one.arrived for one in symbols):
            return connection.failure
        due, asked = list(symbols), 0.0
        asking: asyncio.Task[_Answers] | None = None
        while True:
            failure = connection.failure
            # All wait for a fill, since a tick moves time for the other members of its group too.
            while due := due or [one for one in symbols if one.arrived and not one.is_joined]:
                for one in due:
                    self._gaps.extend(await one.fill(self._history))
                due = []
            await self._send(SymbolFeed.take)
            if failure:
                return failure
            if asking and asking.done():
                self._compare(asking.result(), connection)
                asking, asked = None, monotonic()
            if not asking and monotonic() > asked + heartbeat:
                asking = asyncio.create_task(self._ask_about_quiet_symbols())
            await asyncio.sleep(_BATCH_SECONDS)

    async def _watch(self, client: Any, symbol: str) -> None:
        while True:
            await client.watch_trades(symbol, params=dict(self._exchange.conventions.watch_params))
            self._receive(client)

    def _receive(self, client: Any) -> None:
        """Empties ccxt's cache of trades, so that none is read twice or pushed out."""
        for symbol, cache in client.trades.items():
            if not len(cache):
                continue
            parsed = list(cache)
            cache.clear()
            if (one := self._symbols.get(symbol)) is None:
                self._say_once(f"{self._exchange.name} sends trades of {symbol}, which was not asked for")
                continue
            trades, latest = one.instrument.trades(parsed), self._clock.latest_credible()
            while trades and trades[-1].ts > latest:
                trades.pop()
                self.counts["left_out"] += 1
                self._say_once(f"{one.instrument.name}: leaving out trades that are stamped in the future")
            if trades:
                self._clock.note_trade(trades[-1].ts)
                self._has_had_trades = True
                one.receive(trades)

    async def _ask_time(self) -> int | None:
        self._time_asked = monotonic()
        if now := await self._history.time():
            self._clock.set(now)
        return now

    async def _ask_about_quiet_symbols(self) -> _Answers:
        """Only the history can tell a quiet market from a subscription that has died."""
        heartbeat, answers = self._options.heartbeat, {}
        quiet = [one for one in self._symbols.values() if monotonic() - one.heard >= heartbeat]
        is_due = quiet or monotonic() - self._time_asked > heartbeat * _SILENT_HEARTBEATS
        now = await self._ask_time() if is_due else None
        for one in quiet:
            try:
                answers[one] = await self._history.newest(one.instrument)
            except Exception as error:
                self._say_once(f"{one.instrument.name}: no clock rows while its history fails", error)
        return now, answers

    def _compare(self, answers: _Answers, connection: Connection) -> None:
        now, newest = answers
        silence = self._options.heartbeat * _SILENT_HEARTBEATS
        for one in self._symbols.values():
            if one.arrived:
                continue
            # The websocket has had a heartbeat's time to catch up.
            if one.is_behind:
                connection.fail(
                    FeedError(f"the websocket has stalled, while {one.instrument.symbol} trades on")
                )
            elif one in newest:
                one.compare(newest[one], now)
            if monotonic() - one.confirmed > silence:
                connection.fail(FeedError(f"no sign of {one.instrument.symbol} for {silence:g} s"))

    async def _send(self, take: Callable[[SymbolFeed], list[Row]]) -> None:
        async with self._sending:
            for gap in self._gaps:
                times = iso_time(gap.after), iso_time(gap.before)
                log.error(
                    "GAP in %s: trades between %s and %s may be missing: %s", gap.symbol, *times, gap.cause
                )
                self._sink.note_gap(gap)
                self.counts["gap"] += 1
            self._gaps.clear()
            if rows := list(heapq.merge(*map(take, self._symbols.values()), key=attrgetter("ts"))):
                await self._sink.send(rows)
                self.counts.update(row.kind for row in rows)
                for name in {row.symbol for row in rows}:
                    self._say_once(f"{name}: sending", level=logging.INFO)
        self.counts["filled"] = sum(one.filled for one in self._symbols.values())

    def _say_once(self, text: str, cause: Exception | None = None, level: int = logging.WARNING) -> None:
        if text not in self._said:
            self._said.add(text)
            log.log(level, "%s%s", text, f": {describe(cause)}" if cause else "")
