"""The rows of a feed, and what they are sent to."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import nan
from typing import NamedTuple, Protocol

from firsttouch.engine.errors import FirsttouchError

MILLISECOND = 10**6


class FeedError(FirsttouchError):
    """The exchange or the flags do not allow going on."""


class Row(NamedTuple):
    """A trade, a quote or a clock row. `ts` is in nanoseconds, and `size` in units of the underlying."""

    ts: int
    symbol: str
    kind: str = "trade"
    price: float = nan
    size: float = nan
    side: int = 0
    bid: float = nan
    ask: float = nan
    id: str | None = None
    """The exchange's. It is not sent."""


class Gap(NamedTuple):
    """Two times of a symbol's trades, between which others may be missing."""

    symbol: str
    after: int
    before: int
    cause: str


class Sink(Protocol):
    """A topic, or a folder of files."""

    async def last_trades(self, symbol: str, until: int) -> list[Row]:
        """All the trades of the latest time that it holds for the symbol, leaving aside any past `until`."""

    async def send(self, rows: Sequence[Row]) -> None: ...

    def note_gap(self, gap: Gap) -> None: ...


def iso_time(ts: int) -> str:
    return f"{datetime.fromtimestamp(ts // 10**9, UTC):%Y-%m-%dT%H:%M:%S}.{ts // MILLISECOND % 1000:03}Z"
