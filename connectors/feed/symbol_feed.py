"""Puts one symbol's trades from the websocket and the history, its quotes and its clock rows in order."""

from collections import deque
from collections.abc import Iterable
from time import monotonic

from firsttouch.connectors.feed.history import History
from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.rows import MILLISECOND, Gap, Row
from firsttouch.connectors.feed.sent_trades import SentTrades

_LIVE = "websocket"
_HISTORY_LAG = 10**9
"""A trade may take this long to show in the history."""


class SymbolFeed:
    """No row is given out until all the trades before it have been, or have been reported as a gap."""

    def __init__(
        self, instrument: Instrument, stored: list[Row], quotes: deque[Row], *, same_ids: bool
    ) -> None:
        self.instrument = instrument
        self.arrived: list[Row] = []
        """Trades from the websocket that have yet to be looked at."""
        self.is_joined = False
        """Whether this connection's trades are known to follow on from those sent."""
        self.is_behind = False
        """Whether the history last showed a trade that the websocket had not given."""
        self.heard = self.confirmed = monotonic()
        """When a trade last came, and when it was last clear that none was missing."""
        self.filled = 0
        self._sent = SentTrades(stored)
        self._quotes = quotes
        self._history = _LIVE if same_ids else "history"
        self._ready: list[Row] = []
        self._time = self._sent.last
        """That of the last row given out."""
        self._has_book = bool(stored)
        """Whether a quote may be standing."""
        self._is_book_stale = bool(stored)
        self._start: int | None = None
        """Until a first trade is sent: the time of the history's last one from before the feed began."""

    def connect(self) -> None:
        self.arrived, self.is_joined, self.is_behind = [], False, False
        self.heard = self.confirmed = monotonic()

    def receive(self, trades: list[Row]) -> None:
        if trades:
            self.arrived += trades
            self.heard = self.confirmed = monotonic()
            self.is_behind = False

    async def fill(self, history: History) -> list[Gap]:
        """Fetches the trades up to the connection's first, or all that there are if it has had none."""
        first = self.arrived[0].ts if self.arrived else None
        covered, gaps = self._sent.last or self._start, []
        # A snapshot that reaches back past the last trade leaves nothing to fetch.
        if covered is not None and (first is None or first >= covered):
            pages = await history.between(self.instrument, covered, first)
            for run in pages.runs:
                if first is not None and run[0].ts > first:
                    break
                if run[0].ts > covered:
                    gaps.append(Gap(self.instrument.name, covered, run[0].ts, pages.cause))
                covered = max(covered, run[-1].ts)
                self._sent.restart(self._history)
                wanted = (one for one in run if (self._start or 0) < one.ts <= (first or one.ts))
                trades = list(self._sent.unsent(wanted, self._history))
                self._ready += trades
                self.filled += len(trades)
                self._is_book_stale |= bool(trades)
            if first is not None and covered < first:
                gaps.append(Gap(self.instrument.name, covered, first, pages.cause))
        self._sent.restart(_LIVE)
        self.is_joined = first is not None
        return [gap for gap in gaps if gap.after]

    def compare(self, newest: list[Row], asked_at: int | None) -> None:
        """Takes the history's newest trades, which were asked for after the exchange's time `asked_at`."""
        if self._sent.last:
            has_all = self._sent.has_all(newest)
        else:
            latest = newest[-1].ts if newest else 0
            self._start = latest if self._start is None else self._start
            has_all = latest <= self._start
        self.is_behind = has_all is False
        if has_all:
            self.confirmed = monotonic()
            if self._sent.last and asked_at and (ts := asked_at - _HISTORY_LAG) > self._time + MILLISECOND:
                self._ready.append(Row(ts, self.instrument.name, "clock"))

    def take(self) -> list[Row]:
        if self.is_joined:
            self._ready += self._sent.unsent(self.arrived, _LIVE)
            self.arrived = []
        rows: list[Row] = []
        for row in self._ready:
            rows += self._quotes_before(row.ts)
            if self._is_book_stale and self._has_book:
                # The quotes of a gap cannot be had, and its bets must not fill at the one from before it.
                rows.append(Row(row.ts, row.symbol, "quote", bid=0.0, ask=0.0))
                self._has_book = False
            rows.append(row)
            self._time = max(self._time, row.ts)
        self._ready = []
        return rows + list(self._quotes_before(self._time + 1))

    def flush(self) -> list[Row]:
        """Also the quotes since the last trade, unless a trade is feared to be missing."""
        rows = self.take()
        if self._quotes and self.is_joined and not self.is_behind:
            rows += self._quotes_before(self._quotes[-1].ts + 1)
        return rows

    def _quotes_before(self, ts: int) -> Iterable[Row]:
        """One that comes after a later trade gets that trade's time, as the engine would give it."""
        while self._quotes and self._quotes[0].ts < ts:
            quote = self._quotes.popleft()
            self._time = max(self._time, quote.ts)
            self._has_book, self._is_book_stale = bool(quote.bid or quote.ask), False
            yield quote._replace(ts=self._time)
