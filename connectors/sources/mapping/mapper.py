"""From an input's cells to a batch of ticks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    CLOCK_CODE,
    NO_ID,
    QUOTE_CODE,
    TRADE_CODE,
    RawRows,
    SourceBatch,
)
from firsttouch.connectors.sources.cells.arrays import CellFault, Mask, as_text, faults_of
from firsttouch.connectors.sources.cells.numbers import read_numbers
from firsttouch.connectors.sources.cells.sides import check_ones_and_zeros
from firsttouch.connectors.sources.cells.symbols import IS_BLANK, read_symbols, unnamed_where, with_suffix
from firsttouch.connectors.sources.cells.times import stated_zone
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import hash_ids, mix_in
from firsttouch.connectors.sources.layouts.describe import describe
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.layouts.paths import UNNAMED, day_of, symbol_of
from firsttouch.connectors.sources.mapping.columns import Cells, ColumnReader
from firsttouch.connectors.sources.mapping.contracts import ContractSizes
from firsttouch.connectors.sources.mapping.left_out import leave_out
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import AdjustmentOptions
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.ticks import QUOTE, TRADE

_CONTINUOUS = re.compile(r".+\.[cnv]\.\d+")
"""Databento's name for a continuous future. Other instruments may get a new id every day."""


class RowMapper:
    """Turns the rows of one input into ticks, as its layout says. It must be given them in order."""

    def __init__(self, layout: Layout, context: ReadContext, delimiter: str | None = None) -> None:
        self.layout, self._context, self._delimiter = layout, context, delimiter
        options = context.options
        day = options.date or (day_of(context.path, layout) if context.path else None)
        self.reader = ColumnReader(layout, day, context)
        self._contracts = ContractSizes(layout.source, context.config, context.notes)
        self._has_ids = "id" in layout.columns
        self._is_first = True
        self._symbol = options.symbol or UNNAMED
        if context.path and not options.symbol and "symbol" not in layout.columns:
            self._symbol = symbol_of(context.path, layout, is_only_file=context.is_only_file)

    def map(self, rows: RawRows) -> SourceBatch:
        layout, context, reader = self.layout, self._context, self.reader
        cells = {role: rows.columns[name] for role, name in layout.columns.items()}
        count = len(cells["ts"])
        if not count:
            return SourceBatch.empty()
        is_first, self._is_first = self._is_first, False
        inferring = is_first and context.infers
        if is_first and layout.title:
            context.notes.add("Read as {}.", layout.title)
        if inferring:
            reader.infer_numbers(cells, self._delimiter)
            layout = self.layout = replace(layout, stated_zone=layout.tz or stated_zone(cells["ts"]))

        columns: dict[str, NDArray[Any]] = {}
        faults: dict[str, list[CellFault]] = {}
        kinds = None
        if "kind" in cells or layout.kind is not TRADE:
            kinds, faults["kind"] = reader.read_kinds(cells)
            if kinds.any():
                columns["kind"] = kinds
        for column in reader.required:
            columns[column.name], faults[column.name] = reader.read(column, cells, kinds)
        if layout.kind is not TRADE:
            columns |= {name: np.full(count, np.nan) for name in TRADE.required if name not in columns}
        elif "size" not in cells:
            columns["size"] = np.ones(count) if kinds is None else np.where(kinds == TRADE_CODE, 1.0, np.nan)
        symbols, codes = [self._symbol], None
        if "symbol" in cells:
            symbols, codes, faults["symbol"] = read_symbols(with_suffix(cells["symbol"], cells.get("suffix")))
        if kinds is not None and (unnamed := kinds == CLOCK_CODE).any():
            if "symbol" in cells:
                blank = [fault.rows for fault in faults["symbol"] if fault.cause == IS_BLANK]
                unnamed &= blank[0] if blank else False
                faults["symbol"] = faults_of(*((one.rows & ~unnamed, one.cause) for one in faults["symbol"]))
            symbols, codes = unnamed_where(unnamed, symbols, codes)
        if inferring and "side" in cells and not layout.side_values:
            check_ones_and_zeros(cells["side"], layout, context.notes)
        for column in reader.optional:
            columns[column.name], faults[column.name] = reader.read(column, cells, kinds)
        # A candle is good without its open.
        faults.pop("candle_open", None)
        if context.infers:
            columns |= self._hints(cells, symbols, codes)
        if layout.has_bid_or_ask:
            self._settle_quotes(
                columns, faults, np.zeros(count, np.bool_) if kinds is None else kinds == QUOTE_CODE
            )

        hashes = self._id_hashes(cells, columns, inferring=inferring) if self._has_ids else None
        if layout.contracts and symbols and layout.kind is TRADE:
            notional = read_numbers(cells["notional"], reader.style)[0] if "notional" in cells else None
            columns["size"] = self._contracts.sizes(symbols, codes, columns, notional, cells.get("exchange"))
        if is_first and not context.exact_ts:
            for sentence, item in describe(layout, context, self._symbol, reader.price_scale, reader.style):
                context.notes.add(sentence, item)

        batch = SourceBatch(symbols, codes, columns, rows.place, id_hashes=hashes, layout=layout)
        return leave_out(batch, rows, faults, layout, context.options.symbol)

    def _hints(
        self, cells: Cells, symbols: list[str], codes: NDArray[np.integer[Any]] | None
    ) -> dict[str, NDArray[Any]]:
        """What the rows tell of adjustments. A cell that is no number tells nothing."""
        options, count = self._context.options, len(cells["ts"])
        if isinstance(options, AdjustmentOptions):
            return {} if (days := self.reader.times["ts"].days) is None else {"day": days}
        if options.unadjusted:
            return {}

        def numbers(role: str) -> NDArray[Any]:
            return read_numbers(cells[role], self.reader.style)[0]

        # Even without Adj Close, a new download may have rewritten the candles that a state ended with.
        hints: dict[str, NDArray[Any]] = {"adj_close": np.full(count, np.nan)} if options.from_bars else {}
        hints |= {role: numbers(role) for role in ("adj_close", "split", "dividend") if role in cells}
        if "instrument_id" in cells and any(rolls := [bool(_CONTINUOUS.fullmatch(name)) for name in symbols]):
            is_continuous = np.array(rolls)[0 if codes is None else codes]
            hints["instrument_id"] = np.where(is_continuous, numbers("instrument_id"), np.nan)
        return hints

    def _settle_quotes(
        self, columns: dict[str, NDArray[Any]], faults: dict[str, list[CellFault]], is_quote: Mask
    ) -> None:
        """Gives the engine NaN for a side that stands as it was, and 0 for one that is empty."""
        for name in QUOTE.optional:
            prices = columns.get(name, np.full(len(is_quote), np.nan))
            if self.layout.quote_sides == "one":
                columns[name] = np.where(prices == 0, np.nan, prices)
            elif self.layout.quote_sides == "both":
                columns[name] = np.where(np.isnan(prices), 0.0, prices)
            # A trade is good without them, so they are no cause to reject it.
            if any((fault.rows & ~is_quote).any() for fault in faults.get(name, ())):
                self._context.notes.add("On some trades the {} is no number, and was left out.", name)
            faults[name] = [
                CellFault(fault.rows & is_quote, fault.cause)
                for fault in faults.get(name, ())
                if (fault.rows & is_quote).any()
            ]

    def _id_hashes(
        self, cells: Cells, columns: Mapping[str, NDArray[Any]], *, inferring: bool
    ) -> NDArray[np.uint64] | None:
        hashes, ts = hash_ids(cells["id"]), columns["ts"]
        if "kind" in columns:
            hashes[columns["kind"] != TRADE_CODE] = NO_ID
        if self.layout.unique_ids:
            return hashes
        if inferring and "id" not in self._context.options.columns:
            with_id = np.flatnonzero(hashes[:2000])
            if 2 * len(np.unique(hashes[with_id])) < len(np.unique(ts[with_id])):
                self._has_ids = False
                name = quoted(self.layout.columns["id"])
                self._context.notes.add(
                    "The column {} repeats too often to be a trade id, and was not used.", name
                )
                return None
        venues = [hash_ids(as_text(cells[role])) for role in ("exchange", "facility") if role in cells]
        return mix_in(hashes, [*venues, columns["price"], columns["size"], ts // DAY])
