"""Asks an exchange's REST interface for its time, and for the trades that the websocket did not give."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from firsttouch.connectors.feed.conventions import Conventions, Params
from firsttouch.connectors.feed.exchange import NETWORK_ERROR, describe
from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.rows import MILLISECOND, Row

_TRIES = 4


class Pages(NamedTuple):
    """Runs of consecutive trades, oldest first, and why there may be holes before or between them."""

    runs: list[list[Row]]
    cause: str


class History:
    """`reach` is how far back it goes, in nanoseconds, and `pause` the first wait before asking again."""

    def __init__(self, client: Any, conventions: Conventions, reach: int, pause: float) -> None:
        self._client = client
        self._conventions = conventions
        self._reach = reach
        self._pause = pause

    async def retrying(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        for attempt in range(_TRIES - 1):
            with suppress(NETWORK_ERROR):
                return await ask()
            await asyncio.sleep(self._pause * 2**attempt)
        return await ask()

    async def time(self) -> int | None:
        """A time that has passed at the exchange. Failing its own clock, the date of its last answer."""
        with suppress(Exception):
            if self._client.has.get("fetchTime"):
                return int(await self._client.fetch_time()) * MILLISECOND
        with suppress(KeyError, ValueError):
            headers = {
                name.lower(): text for name, text in (self._client.last_response_headers or {}).items()
            }
            return int(parsedate_to_datetime(headers["date"]).timestamp()) * 10**9
        return None

    async def newest(self, instrument: Instrument) -> list[Row]:
        return instrument.trades(await self._client.fetch_trades(instrument.symbol))

    async def between(self, instrument: Instrument, start: int, end: int | None) -> Pages:
        """At least the trades from `start` to `end`, or to the newest, as far as they can be had."""
        runs: list[list[Row]] = []
        newest: list[Row] = []
        cause = "the exchange's history does not have them"
        try:
            # The history may lag the websocket.
            for attempt in range(_TRIES):
                await asyncio.sleep(self._pause * attempt)
                newest = await self._page(instrument)
                if end is None or (newest and newest[-1].ts >= end):
                    break
            if newest and newest[0].ts >= start:
                if (earliest := newest[-1].ts - self._reach) > start:
                    start, cause = earliest, "they are older than --max-fill"
                if self._conventions.page_before:
                    await self._page_backwards(instrument, start, newest, self._conventions.page_before)
                else:
                    await self._page_forwards(instrument, start, newest[0].ts, runs)
        except Exception as error:
            cause = f"the exchange's history failed with {describe(error)}"
        return Pages(sorted(filter(None, [*runs, newest]), key=lambda run: run[0].ts), cause)

    async def _page_backwards(
        self, instrument: Instrument, start: int, run: list[Row], page_before: Callable[[Row], Params]
    ) -> None:
        ids = {trade.id for trade in run}
        while run[0].ts >= start:
            page = await self._page(instrument, params=page_before(run[0]))
            if not (older := [trade for trade in page if trade.id not in ids and trade.ts <= run[0].ts]):
                return
            ids.update(trade.id for trade in older)
            run[:0] = older

    async def _page_forwards(
        self, instrument: Instrument, start: int, end: int, runs: list[list[Row]]
    ) -> None:
        """Each page is asked to overlap the last. One that does not shows a hole, or an ignored request."""
        page_from, params = self._conventions.page_from, self._conventions.since_params
        page = await self._page(instrument, start, params)
        while page and not (runs and (page[-1].ts < runs[-1][-1].ts or page[-1] == runs[-1][-1])):
            runs.append(page)
            if page[-1].ts > end:
                return
            if page_from:
                page = await self._page(instrument, params=page_from(page[-1]))
            else:
                page = await self._page(instrument, page[-1].ts, params)

    async def _page(
        self, instrument: Instrument, since: int | None = None, params: Params | None = None
    ) -> list[Row]:
        ms, size = since and since // MILLISECOND, self._conventions.page_size
        return instrument.trades(
            await self.retrying(
                lambda: self._client.fetch_trades(instrument.symbol, ms, size, dict(params or {}))
            )
        )
