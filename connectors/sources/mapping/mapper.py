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
    TRADE_CODE,
    RawRows,
    SourceBatch,
    are_trades,
    join,
)
from firsttouch.connectors.sources.cells.arrays import CellFault, as_text, blank_cells, faults_of
from firsttouch.connectors.sources.cells.numbers import read_numbers
from firsttouch.connectors.sources.cells.sides import check_ones_and_zeros
from firsttouch.connectors.sources.cells.symbols import IS_BLANK, read_symbols, unnamed_where, with_suffix
from firsttouch.connectors.sources.cells.times import stated_zone
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import hash_ids, mix_in
from firsttouch.connectors.sources.layouts.common_names import plain
from firsttouch.connectors.sources.layouts.describe import describe, describe_ignored
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout
from firsttouch.connectors.sources.layouts.paths import UNNAMED, day_of, symbol_of
from firsttouch.connectors.sources.mapping.candles import CandleRows
from firsttouch.connectors.sources.mapping.columns import Cells, ColumnReader
from firsttouch.connectors.sources.mapping.contracts import ContractSizes
from firsttouch.connectors.sources.mapping.instruments import InstrumentCheck
from firsttouch.connectors.sources.mapping.left_out import leave_out, meeting
from firsttouch.connectors.sources.mapping.quote_rows import QuoteRows
from firsttouch.connectors.sources.mapping.totals import (
    RepeatedSnapshots,
    looks_like_total,
    often_falls,
    rises_evenly,
    with_sizes,
)
from firsttouch.connectors.sources.mapping.venues import name_by_venue
from firsttouch.connectors.sources.notes import quoted, typed
from firsttouch.connectors.sources.options import AdjustmentOptions, EventOptions
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, EVENT, ROW_KINDS, TRADE

_CONTINUOUS = re.compile(r".+\.[cnv]\.\d+")
"""Databento's name for a continuous future. Other instruments may get a new id every day."""

_ROWS_FOR_SIGNS = 2**18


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
        self._quotes = QuoteRows(layout, self.reader, context)
        self._instruments = InstrumentCheck(layout, context)
        self._is_total, self._snapshots = "total" in layout.columns, RepeatedSnapshots()
        self._beside_is_total = False
        self._is_signed = "size" in layout.columns and layout.columns["size"] == layout.columns.get("side")
        self._may_be_total = "size" in layout.columns and not (
            layout.title or layout.kind is CANDLE or "total" in options.columns or self._is_total
        )
        self._symbol = options.symbol or UNNAMED
        if context.path and not options.symbol and "symbol" not in layout.columns:
            # Such a state knows its symbols by their files' whole names.
            is_as_before = context.bars_as_trades and layout.kind is CANDLE and layout.source != "lean"
            named_by = replace(layout, paths=()) if is_as_before else layout
            self._symbol = symbol_of(context.path, named_by, is_only_file=context.is_only_file)
        self._candles = CandleRows(layout, context) if layout.kind is CANDLE else None
        self._other_kinds: dict[int, RowMapper] = {}

    def map(self, rows: RawRows) -> SourceBatch:
        if not self.layout.other_kinds or not len(marks := rows.columns[self.layout.columns["kind"]]):
            return self._map(rows)[0]
        roles = {role: rows.columns[name] for role, name in self.layout.columns.items()}
        kinds, unknown = self.reader.read_kinds(roles)
        shares, rest = [], np.ones(len(marks), np.bool_)
        is_known = ~np.any([np.zeros_like(rest), *(fault.rows for fault in unknown)], axis=0)
        for layout in self.layout.other_kinds:
            code = ROW_KINDS.index(layout.kind)
            if (own := (kinds == code) & is_known).any():
                if code not in self._other_kinds:
                    self._other_kinds[code] = RowMapper(layout, self._context, self._delimiter)
                shares.append((self._other_kinds[code], np.flatnonzero(own)))
                rest &= ~own
        shares += [(self, np.flatnonzero(rest))] if rest.any() else []
        if len(shares) == 1:
            batch = shares[0][0]._map(rows)[0]
            return batch if shares[0][0] is self else replace(batch, layout=self._as_read(batch))
        parts, origins = [], []
        for mapper, which in shares:
            batch, kept = mapper._map(rows.take(which))
            parts.append(batch)
            origins.append(which if kept is None else which[kept])
        batch = join(parts).take(np.argsort(np.concatenate(origins), kind="stable"))
        unread = sorted(batch.unread, key=lambda reject: reject.place.line or 0)
        return replace(batch, unread=unread, layout=self._as_read(parts[0]))

    def _as_read(self, part: SourceBatch) -> Layout:
        """The whole table's layout, with what the rows of one kind showed of its times."""
        own = part.layout or self.layout
        return replace(self.layout, stated_zone=own.stated_zone, has_local_times=own.has_local_times)

    def _map(self, rows: RawRows) -> tuple[SourceBatch, NDArray[np.intp] | None]:
        """The batch, and which of the rows it has, if not all."""
        layout, context, reader = self.layout, self._context, self.reader
        cells = {role: rows.columns[name] for role, name in layout.columns.items()}
        count = len(cells["ts"])
        if not count:
            return SourceBatch.empty(), None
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
        if (kinds := self._quotes.mark(cells, kinds)) is not None and kinds.any():
            columns["kind"] = kinds
        for column in reader.required:
            columns[column.name], faults[column.name] = reader.read(column, cells, kinds)
        if inferring and reader.times["ts"].has_local_times:
            layout = self.layout = replace(layout, has_local_times=True)
        if layout.kind is not TRADE:
            nothing = np.broadcast_to(np.nan, count)
            columns |= {name: nothing for name in TRADE.required if name not in columns}
        elif "total" in cells:
            columns["size"], faults["total"] = read_numbers(cells["total"], reader.style)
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
        if inferring and "side" in cells and not (layout.side_values or layout.side_of or self._is_signed):
            check_ones_and_zeros(cells["side"], layout, context.notes)
        for column in reader.optional:
            columns[column.name], faults[column.name] = reader.read(column, cells, kinds)
        for name in CANDLE_PRICES:
            if faults.pop(name, None):
                context.notes.add("Some candles' {} is no number, and was left out.", name.partition("_")[2])
        if self._candles:
            if inferring and not context.bars_as_trades:
                layout = self.layout = self._candles.with_stamp(layout, columns["ts"], symbols)
            self._candles.complete(columns, symbols, layout)
        if context.infers:
            columns |= self._hints(cells, symbols, codes)
        self._quotes.settle(cells, columns, faults)
        if layout.maker_where and "side" in columns:
            columns["side"] = np.where(meeting(layout.maker_where, rows), -columns["side"], columns["side"])
        if inferring and not layout.title and not self._is_total and layout.kind is TRADE:
            self._is_signed |= self._has_signed_sizes(columns)
        if self._is_signed:
            if "side" not in context.options.columns:
                columns.setdefault("side", np.sign(np.nan_to_num(columns["size"])).astype(np.int8))
            columns["size"] = np.abs(columns["size"])

        hashes = self._id_hashes(cells, columns, inferring=inferring) if self._has_ids else None
        if layout.contracts and symbols and layout.kind is TRADE:
            notional = read_numbers(cells["notional"], reader.style)[0] if "notional" in cells else None
            columns["size"] = self._contracts.sizes(symbols, codes, columns, notional, cells.get("exchange"))

        batch = SourceBatch(symbols, codes, columns, rows.place, id_hashes=hashes, layout=layout)
        skipping = replace(layout, skips=(*layout.skips, *more)) if (more := self._quotes.skips) else layout
        batch, kept = leave_out(batch, rows, faults, skipping, context)
        venues = cells.get("venue", cells.get("exchange"))
        if "venue" in cells or not context.options.merges_instruments:
            venues = venues if venues is None or kept is None else venues.take(kept)
            batch = name_by_venue(batch, venues, layout, context)
        beside = self._total_beside_size(cells, kept)
        if not context.exact_ts:
            if is_found := self._may_be_total and self._finds_total(batch):
                # Of two totals, the one that was taken for the size counts money, as `amount` may.
                self._beside_is_total = beside is not None and bool(
                    looks_like_total(with_sizes(batch, beside), is_called_volume=True)
                )
            if is_found or is_first:
                self._describe(batch)
            self._instruments.check(batch, rows, kept)
        if inferring and "total" in cells and "total" not in context.options.columns and often_falls(batch):
            name = layout.columns["total"]
            raise InputError(
                f"{quoted(name)} is named like a running total, but often falls. If it is each trade's size, "
                f"give --columns {typed('size=' + name)}; if a total, --columns {typed('total=' + name)}"
            )
        if beside is not None and self._beside_is_total:
            batch = with_sizes(batch, beside)
        elif beside is not None and not (self._is_total or self._has_ids):
            numbered = {**batch.columns, "row": np.arange(count) if kept is None else kept}
            batch = self._snapshots.skip(replace(batch, columns=numbered), beside)
            kept = (numbered := dict(batch.columns)).pop("row")
            batch = replace(batch, columns=numbered)
        if self._is_total:
            totals = np.where(are_trades(batch), batch.size, np.nan)
            batch = replace(batch, columns={**batch.columns, "total": totals})
        return batch, kept

    def _total_beside_size(self, cells: Cells, kept: NDArray[np.intp] | None) -> NDArray[np.float64] | None:
        if "total_beside_size" not in cells or not self._context.infers:
            return None
        try:
            totals = read_numbers(cells["total_beside_size"], self.reader.style)[0]
        except InputError:  # Such as a list of a book's volumes.
            return None
        return totals if kept is None else totals[kept]

    def _has_signed_sizes(self, columns: Mapping[str, NDArray[Any]]) -> bool:
        """Whether sells are written as negative sizes. A few such sizes, or only -1, are bad prints."""
        sizes = columns["size"][:_ROWS_FOR_SIGNS]
        below = sizes < 0
        if (
            (count := np.count_nonzero(below)) < 3
            or count < 0.15 * np.isfinite(sizes).sum()
            or (sizes[below] == -1).all()
        ):
            return False
        if "side" in columns and (columns["side"][:_ROWS_FOR_SIGNS][below] >= 0).any():
            return False
        self._context.notes.add("Sizes have a sign, and a negative one was read as a sell.")
        return True

    def _finds_total(self, batch: SourceBatch) -> bool:
        """Whether this batch shows that the sizes are a running total, and they are now read so."""
        context, name = self._context, self.layout.columns["size"]
        is_called_volume = "vol" in name.lower()
        verdict = not self._is_signed and looks_like_total(batch, is_called_volume=is_called_volume)
        verdict = None if verdict and rises_evenly(batch) else verdict
        # A short file cannot show it, but an earlier one may have.
        if verdict is None and plain(name) in ("volume", "vol") and context.infers:
            verdict = any(symbol in context.memory.totals for symbol in batch.symbols) or None
        self._may_be_total = verdict is None
        self._is_total = bool(verdict) and context.infers and "size" not in context.options.columns
        is_doubtful = verdict is None and looks_like_total(batch, is_called_volume=True)
        if is_doubtful or (verdict and not self._is_total):
            context.notes.add(
                f"The sizes in {quoted(name)} only grow. For a running total, give --columns total={name}."
            )
        return self._is_total

    def _describe(self, batch: SourceBatch) -> None:
        columns = dict(self.layout.columns)
        if self._is_total and "size" in columns:
            columns["total"] = columns["total_beside_size" if self._beside_is_total else "size"]
            del columns["size"]
        if self._is_signed:
            columns.setdefault("side", columns["size"])
        layout, reader = replace(self.layout, columns=columns), self.reader
        for sentence, item in (
            *describe(layout, self._context, self._symbol, reader.price_scale, reader.style),
            *describe_ignored(layout, self._context, batch.symbols),
        ):
            self._context.notes.add(sentence, item)

    def _hints(
        self, cells: Cells, symbols: list[str], codes: NDArray[np.integer[Any]] | None
    ) -> dict[str, NDArray[Any]]:
        """What the rows tell of adjustments. A cell that is no number tells nothing."""
        options, count = self._context.options, len(cells["ts"])
        if isinstance(options, AdjustmentOptions | EventOptions):
            dates = {} if (days := self.reader.times["ts"].days) is None else {"day": days}
            days = self.reader.times["end"].days if "end" in cells else None
            # Blank cells were not read.
            if days is not None and (filled := ~blank_cells(cells["end"])).any():
                dates["end_day"] = np.full(count, np.nan)
                dates["end_day"][filled] = days
            return dates
        if options.unadjusted or self.layout.kind is EVENT:
            return {}

        def numbers(role: str) -> NDArray[Any]:
            return read_numbers(cells[role], self.reader.style)[0]

        # Even without Adj Close, a new download may have rewritten the candles that a state ended with.
        may_be_rewritten = self._candles is not None and self._context.keeps_state
        hints: dict[str, NDArray[Any]] = {"adj_close": np.full(count, np.nan)} if may_be_rewritten else {}
        hints |= {role: numbers(role) for role in ("adj_close", "split", "dividend") if role in cells}
        if "instrument_id" in cells and any(rolls := [bool(_CONTINUOUS.fullmatch(name)) for name in symbols]):
            is_continuous = np.array(rolls)[0 if codes is None else codes]
            hints["instrument_id"] = np.where(is_continuous, numbers("instrument_id"), np.nan)
        return hints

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
