"""What the readers must remember from one batch, file or run to the next, besides trade ids."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from firsttouch.engine.errors import SnapshotError

Value = TypeVar("Value")


def of_symbols(by_symbol: Mapping[str, Value], symbols: Collection[str]) -> dict[str, Value]:
    return {symbol: by_symbol[symbol] for symbol in symbols if symbol in by_symbol}


class LastTotal(NamedTuple):
    """A symbol's latest running total of volume, and the highest since it last started again."""

    ts: int
    total: float
    highest: float


class ReaderMemory(msgspec.Struct):
    """By symbol: the venue that has its plain name, and its running total. The field names are stored."""

    venues: dict[str, str] = {}
    totals: dict[str, LastTotal] = {}

    def only(self, symbols: Collection[str]) -> "ReaderMemory":
        """With all venues, since it takes them to tell a row's symbol."""
        return ReaderMemory(dict(self.venues), of_symbols(self.totals, symbols))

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
