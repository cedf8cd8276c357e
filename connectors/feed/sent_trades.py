"""Tells which trades of a symbol have been sent."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator

from firsttouch.connectors.feed.rows import Row

_IDS_KEPT = 20_000
_ROUNDING = 1e-9
_STAMPS_DIFFER = 10**9
"""Two sources may round a trade's time differently, by up to this."""

_Volumes = defaultdict[float, float]
"""By price."""


class SentTrades:
    """Lets each trade through once, though several sources give it.

    A source is whatever numbers its trades in one way. Stored trades have no ids, and one source may sum up
    what another lists singly. So at the last time that was sent, sources are compared by volume.
    """

    def __init__(self, stored: Iterable[Row] = ()) -> None:
        self.last = 0
        """The latest time of a trade, or 0."""
        self._floor = 0
        self._ids = OrderedDict[tuple[str, float, float], tuple[int, set[str]]]()
        """For an id, a price and a size: their time, and the sources that gave them."""
        self._sent = _Volumes(float)
        self._shown: defaultdict[tuple[str, bool], _Volumes] = defaultdict(lambda: _Volumes(float))
        """By source, and by whether the trades had ids."""
        for trade in stored:
            self.last = self._floor = trade.ts
            self._sent[trade.price] += trade.size

    def restart(self, source: str) -> None:
        """The source starts again from some earlier point, as with a snapshot or a page of history."""
        self._floor = self.last
        self._shown.pop((source, False), None)

    def unsent(self, trades: Iterable[Row], source: str) -> Iterator[Row]:
        """What it gives counts as sent."""
        for trade in trades:
            if trade.ts < self._floor:
                continue
            sources = self._sources_of(trade)
            if source in sources:
                continue
            is_known = bool(sources)
            sources.add(source)
            if trade.ts > self.last and not is_known:
                self.last = trade.ts
                self._sent.clear()
                self._shown.clear()
            if trade.ts != self.last:
                if not is_known:
                    yield trade
                continue
            price, shown = trade.price, self._shown[source, trade.id is not None]
            shown[price] += trade.size
            excess, rounding = shown[price] - self._sent[price], shown[price] * _ROUNDING
            if excess > rounding or not (self._sent[price] or is_known):
                size = trade.size if excess >= trade.size - rounding else excess
                self._sent[price] += size
                yield trade._replace(size=size)

    def _sources_of(self, trade: Row) -> set[str]:
        """Those that have given this trade. An id alone is not trusted to be unique."""
        if trade.id is None:
            return set()
        if len(self._ids) > _IDS_KEPT:
            self._ids.popitem(last=False)
        key = (trade.id, trade.price, trade.size)
        if key not in self._ids or abs(self._ids[key][0] - trade.ts) > _STAMPS_DIFFER:
            self._ids[key] = trade.ts, set()
        return self._ids[key][1]

    def has_all(self, newest: list[Row]) -> bool | None:
        """Whether the exchange's newest trades were all sent. None if they are older than ours."""
        if not newest:
            return None
        final = [trade for trade in newest if trade.ts == newest[-1].ts]
        if final[0].ts == self.last:
            return sum(trade.size for trade in final) <= sum(self._sent.values()) * (1 + _ROUNDING)
        if final[0].ts > self.last:
            return all(self._sources_of(trade) for trade in final)
        return None
