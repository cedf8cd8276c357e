"""Merges what the readers of several jobs found, so that the summary is worded once, for the whole run."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec

from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.adjustments.stated import BySymbol
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.quote_checks import QuoteCheck

Value = TypeVar("Value")


def absorb_notes(own: Notes, part: Notes) -> None:
    for sentence, items in part._items.items():
        for item in list(items) or (None,):
            own.add(sentence, item)


class MergingQuoteCheck(QuoteCheck):
    """A QuoteCheck that can take in those of other symbols."""

    def absorb(self, part: "MergingQuoteCheck") -> None:
        self._traded |= part._traded
        self.quoted |= part.quoted
        for own, other in ((self._trade_times, part._trade_times), (self._quote_times, part._quote_times)):
            own.first, own.last = min(own.first, other.first), max(own.last, other.last)


class MergingAdjuster(Adjuster):
    """An Adjuster whose parts can adjust some of the symbols. The whole concludes for them all."""

    def __init__(self, stored: Any = None, clocks: Mapping[str, int] | None = None) -> None:
        super().__init__(stored, clocks)
        self._is_part = False
        self._parts: list[MergingAdjuster] = []

    def only(self, symbols: Collection[str]) -> "MergingAdjuster":
        stored = msgspec.structs.replace(
            self._stored,
            last_rows=of_symbols(self._stored.last_rows, symbols),
            waiting=of_symbols(self._stored.waiting, symbols),
        )
        part = MergingAdjuster(msgspec.to_builtins(stored), of_symbols(self._clocks, symbols))
        part._is_part = True
        return part

    def absorb(self, part: "MergingAdjuster") -> None:
        self._parts.append(part)

    def _conclude(self, given: BySymbol) -> None:
        if self._is_part:
            return
        for part in self._parts:
            self._schedules |= part._schedules
            self._implied.last |= part._implied.last
            self._symbols |= part._symbols
            self.rows_made += part.rows_made
            absorb_notes(self.warnings, part.warnings)
        applied = [
            (source, pair) for part in self._parts for source, own in part._applied.items() for pair in own
        ]
        for source, pair in sorted(applied, key=lambda found: found[1][1].ts):
            self._applied[source].append(pair)
        super()._conclude(given)


def of_symbols(by_symbol: Mapping[str, Value], symbols: Collection[str]) -> dict[str, Value]:
    return {symbol: by_symbol[symbol] for symbol in symbols if symbol in by_symbol}
