"""The quotes among a table's trades."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import QUOTE_CODE, TRADE_CODE
from firsttouch.connectors.sources.cells.arrays import CellFault, Mask, blank_cells, faults_of, look_up
from firsttouch.connectors.sources.cells.numbers import read_numbers
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout, SkipRule
from firsttouch.connectors.sources.layouts.row_types import row_type, skipped_types
from firsttouch.connectors.sources.mapping.columns import Cells, ColumnReader
from firsttouch.connectors.sources.options import QuoteOptions
from firsttouch.engine.ticks import COLUMNS, QUOTE, TRADE

_TYPES = ("trade", "other", "quote", *QUOTE.optional)


class QuoteRows:
    """Finds the rows that are quotes by their type or for lack of a price, and settles their two sides."""

    def __init__(self, layout: Layout, reader: ColumnReader, context: ReadContext) -> None:
        self._layout, self._reader, self._notes = layout, reader, context.notes
        is_usual = "type" in layout.columns and not layout.type_of
        self._may_be_sides = is_usual and context.infers and not isinstance(context.options, QuoteOptions)
        self._types: NDArray[np.int8] | None = None

    @property
    def skips(self) -> tuple[SkipRule, ...]:
        """Until a file shows a trade, a bare "bid" or "ask" may be the side of one, and is not used."""
        return (skipped_types(self._layout.columns["type"], "side"),) if self._may_be_sides else ()

    def mark(self, cells: Cells, kinds: NDArray[np.int8] | None) -> NDArray[np.int8] | None:
        """The batch's `kinds`, with these rows as quotes."""
        layout, self._types = self._layout, None
        if layout.kind is not TRADE or not ("type" in cells or layout.has_bid_or_ask):
            return kinds
        types = np.zeros(len(cells["ts"]), np.int8)
        if "type" in cells:
            type_of = layout.type_of or row_type
            types = look_up(cells["type"], lambda cell: _TYPES.index(type_of(cell)), np.int8)
            self._may_be_sides &= bool(types.all())
        if kinds is not None:
            types *= kinds == TRADE_CODE
        elif layout.has_bid_or_ask:
            types[(types == 0) & self._are_unpriced(cells)] = _TYPES.index("quote")
        if not (is_quote := types >= _TYPES.index("quote")).any():
            return kinds
        self._types = types
        return np.where(is_quote, QUOTE_CODE, TRADE_CODE if kinds is None else kinds).astype(np.int8)

    def _are_unpriced(self, cells: Cells) -> Mask:
        """The rows that give a bid or an ask, and neither a price nor a size."""
        if (rows := blank_cells(cells["price"])).any():
            rows = rows & ~np.all([blank_cells(cells[one]) for one in QUOTE.optional if one in cells], axis=0)
            if "size" in cells:
                rows &= ~(read_numbers(cells["size"], self._reader.style)[0] > 0)
        return rows

    def settle(
        self, cells: Cells, columns: dict[str, NDArray[Any]], faults: dict[str, list[CellFault]]
    ) -> None:
        """Gives the engine NaN for a side that stands as it was, and 0 for one that is empty."""
        for name in QUOTE.optional if self._types is not None else ():
            # A row whose type is one side of a quote gives that side in the price's column.
            if name not in cells and (rows := np.asarray(self._types == _TYPES.index(name))).any():
                prices, unread = self._reader.read(COLUMNS["price"], cells, None)
                columns[name] = np.where(rows, prices, np.nan)
                faults[name] = faults_of(*((fault.rows & rows, fault.cause) for fault in unread))
        if not self._layout.has_bid_or_ask:
            return
        is_quote = columns.get("kind", np.zeros(len(cells["ts"]), np.int8)) == QUOTE_CODE
        for name in QUOTE.optional:
            prices = columns[name] if name in columns else np.full(len(is_quote), np.nan)
            if self._layout.quote_sides == "one":
                columns[name] = np.where(prices == 0, np.nan, prices)
            elif self._layout.quote_sides == "both":
                columns[name] = np.where(np.isnan(prices), 0.0, prices)
            # A trade is good without them, so they are no cause to reject it.
            if any((fault.rows & ~is_quote).any() for fault in faults.get(name, ())):
                self._notes.add("On some trades the {} is no number, and was left out.", name)
            faults[name] = faults_of(*((one.rows & is_quote, one.cause) for one in faults.get(name, ())))
