"""Finds the symbols whose recent ticks are mostly being rejected."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from firsttouch.engine.status import SymbolStatus

log = logging.getLogger("firsttouch")

FEWEST_TICKS = 50
"""Over twice what a wrong stamp or a burst of bad prints can cost."""
QUIET_SECONDS = 300.0
"""A symbol with no reject for this long is healthy, also if it has had no ticks."""
_MOST_LOGGED = 5


class MostlyRejected(NamedTuple):
    """A symbol's latest stretch of ticks, the commonest reason in it, and when a reject was last seen."""

    symbol: str
    rejected: int
    ticks: int
    reason: str
    seen_at: float

    def __str__(self) -> str:
        return (
            f"{self.rejected:,} of the last {self.ticks:,} ticks of {self.symbol!r} were rejected, "
            f"most as {self.reason}"
        )


class SymbolHealth:
    """Judges each of a partition's symbols whenever enough of its ticks have come since the last time."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._judged: dict[str, tuple[int, dict[str, int]]] | None = None
        self._rejects: dict[str, dict[str, int]] = {}
        self._found: dict[str, MostlyRejected] = {}

    def begin(self) -> None:
        """After a restore, when the counts may have gone back."""
        self._judged = None

    def mostly_rejected(self, now: float) -> list[MostlyRejected]:
        """The worst first. Any thread may ask."""
        recent = [one for one in self._found.values() if now - one.seen_at < QUIET_SECONDS]
        return sorted(recent, key=lambda one: (-one.rejected, one.symbol))

    def check(self, statuses: Mapping[str, SymbolStatus], now: float) -> None:
        if self._judged is None:
            self._judged = {symbol: (status.used, status.rejected) for symbol, status in statuses.items()}
            self._found = {}
        before, found = {one.symbol for one in self.mostly_rejected(now)}, dict(self._found)
        for symbol, status in statuses.items():
            used_before, rejected_before = self._judged.get(symbol, (0, {}))
            rejected = sum(status.rejected.values()) - sum(rejected_before.values())
            if (ticks := status.used - used_before + rejected) >= FEWEST_TICKS:
                self._judged[symbol] = (status.used, status.rejected)
                found.pop(symbol, None)
                if 2 * rejected > ticks:
                    [(reason, _)] = (Counter(status.rejected) - Counter(rejected_before)).most_common(1)
                    found[symbol] = MostlyRejected(symbol, rejected, ticks, reason, now)
            elif symbol in found and 2 * rejected > ticks and status.rejected != self._rejects[symbol]:
                found[symbol] = found[symbol]._replace(seen_at=now)
        self._found, self._rejects = found, {symbol: statuses[symbol].rejected for symbol in found}
        for one in [one for one in self.mostly_rejected(now) if one.symbol not in before][:_MOST_LOGGED]:
            log.error("partition %d: %s", self._partition, one)
