"""What the readers must remember from one batch, file or run to the next, besides trade ids."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import msgspec

from firsttouch.engine.errors import SnapshotError


class LastTotal(NamedTuple):
    """A symbol's latest running total of volume, and the highest since it last started again."""

    ts: int
    total: float
    highest: float


class ReaderMemory(msgspec.Struct):
    """By symbol: the venue that has its plain name, and its running total. The field names are stored."""

    venues: dict[str, str] = {}
    totals: dict[str, LastTotal] = {}

    def only(self, symbols: Iterable[str]) -> "ReaderMemory":
        """With all venues, since it takes them to tell a row's symbol."""
        totals = {name: self.totals[name] for name in symbols if name in self.totals}
        return ReaderMemory(dict(self.venues), totals)

    def absorb(self, part: "ReaderMemory") -> None:
        self.venues |= part.venues
        self.totals |= part.totals

    def to_state(self) -> dict[str, Any]:
        totals = {symbol: list(last) for symbol, last in sorted(self.totals.items())}
        return {"venues": dict(sorted(self.venues.items())), "totals": totals}

    @classmethod
    def from_state(cls, plain: Any) -> Self:
        """A state from before there was any gives None."""
        try:
            return msgspec.convert(plain or {}, cls)
        except msgspec.ValidationError as error:
            raise SnapshotError(f"the stored venues and running totals are damaged: {error}") from None
