"""The mapping layer: a layout and columns in, ticks out. Files, tables and messages all pass through it."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.cells.arrays import CellFault, Mask, as_text, look_up
from firsttouch.connectors.sources.cells.epochs import DAY
from firsttouch.connectors.sources.cells.numbers import NumberStyle, infer_style, read_numbers
from firsttouch.connectors.sources.cells.sides import check_ones_and_zeros, read_sides, read_signs
from firsttouch.connectors.sources.cells.symbols import read_symbols, with_suffix
from firsttouch.connectors.sources.cells.times import TimeReader
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import hash_ids, qualify
from firsttouch.connectors.sources.layouts.describe import describe
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.layouts.paths import UNNAMED, day_of, symbol_of
from firsttouch.connectors.sources.limits import RAW_TEXT_KEPT
from firsttouch.connectors.sources.mapping.contracts import ContractSizes
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.ticks import Place, Reject

_ROLE_WORDS = {"ts": "time"}
_SPREADSHEET_TIMES = {
    r"[34]\d{4}[.,]\d+": "looks like a spreadsheet's count of days; format the column as a date and time",
    r"\d[.,]\d{1,8}E\+\d\d": "was rounded, as spreadsheets do to long numbers; use the original file",
}
_SMALLEST_RAW_PRICE = 1e6
_UNDEFINED_PRICE = 2.0**63
"""Databento's stand-in for no price."""


class RawRows(NamedTuple):
    """Columns by name, with a way to find each row and to show it as it was written."""

    columns: Mapping[str, pa.Array]
    place: Callable[[int], Place]
    raw: Callable[[int], str] | None = None


class RowMapper:
    """Maps the rows of one input, in order."""

    def __init__(self, layout: Layout, context: ReadContext, delimiter: str | None = None) -> None:
        self.layout, self._context, self._delimiter = layout, context, delimiter
        options = context.options
        day = options.date or (day_of(context.path, layout) if context.path else None)
        self.times = TimeReader(layout, day, context)
        self.style = NumberStyle(options.decimal, True) if options.decimal else NumberStyle()
        self._contracts = ContractSizes(layout, context.config, context.notes)
        self._price_scale = layout.price_scale
        self._has_ids = "id" in layout.columns
        self._is_first = True
        self._symbol = options.symbol or UNNAMED
        if context.path and not options.symbol and "symbol" not in layout.columns:
            self._symbol = symbol_of(context.path, layout, context.is_only_file)

    def map(self, rows: RawRows) -> SourceBatch:
        layout, context = self.layout, self._context
        cells = {role: rows.columns[name] for role, name in layout.columns.items()}
        count = len(cells["price"])
        if not count:
            return SourceBatch.empty()
        is_first, self._is_first = self._is_first, False
        inferring = is_first and self._context.infers
        if is_first and layout.title:
            self._context.notes.add("Read as {}.", layout.title)
        if inferring and not self._context.options.decimal:
            self.style = infer_style(
                [cells[role][:20_000] for role in ("price", "size") if role in cells], self._delimiter
            )

        faults: dict[str, list[CellFault]] = {}
        ts, faults["ts"] = self.times.read(cells["ts"], cells.get("date"))
        numbers = self._numbers(cells, faults, inferring)
        symbols, codes, side, calls = [self._symbol], None, None, None
        if "symbol" in cells:
            symbols, codes, faults["symbol"] = read_symbols(with_suffix(cells["symbol"], cells.get("suffix")))
        if "side" in cells:
            if inferring and not layout.side_values:
                check_ones_and_zeros(cells["side"], layout.columns, context.notes)
            side, faults["side"] = read_sides(cells["side"], layout.side_values, layout.side_means == "maker")
        if "primary_side" in cells:
            calls, faults["primary_side"] = read_signs(cells["primary_side"])
        hashes = self._keys(cells, ts, numbers, inferring) if self._has_ids else None
        size = self._contracts.sizes(symbols, codes, numbers, cells.get("exchange"))
        if is_first and not self._context.exact_ts:
            for sentence, item in describe(layout, context, self._symbol, self._price_scale, self.style):
                self._context.notes.add(sentence, item)

        given = {"ts": ts, "price": numbers["price"], "size": size, "side": side, "primary_side": calls}
        columns = {name: values for name, values in given.items() if values is not None}
        batch = SourceBatch(symbols, codes, columns, rows.place, id_hashes=hashes)
        return self._without_left_out(batch, rows, faults)

    def _numbers(
        self, cells: Mapping[str, pa.Array], faults: dict[str, list[CellFault]], inferring: bool
    ) -> dict[str, NDArray[np.float64]]:
        price, faults["price"] = read_numbers(cells["price"], self.style)
        scale: Any = self._price_scale
        if self.layout.scaled_if_whole:
            looks_raw = (price == np.floor(price)) & (np.abs(price) >= _SMALLEST_RAW_PRICE)
            if inferring:
                scale = self._price_scale = scale if 2 * looks_raw.sum() > np.isfinite(price).sum() else 1.0
            elif not self._context.infers:
                scale = np.where(looks_raw, scale, 1.0)
            price = np.where(price == _UNDEFINED_PRICE, np.nan, price)
        numbers = {"price": price if isinstance(scale, float) and scale == 1 else price / scale}
        if "size" in cells:
            numbers["size"], faults["size"] = read_numbers(cells["size"], self.style)
        else:
            numbers["size"] = np.ones(len(price))
        if "notional" in cells:
            numbers["notional"], _ = read_numbers(cells["notional"], self.style)
        return numbers

    def _keys(
        self,
        cells: Mapping[str, pa.Array],
        ts: NDArray[np.int64],
        numbers: Mapping[str, Any],
        inferring: bool,
    ) -> NDArray[np.uint64] | None:
        hashes = hash_ids(cells["id"])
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
        return qualify(hashes, [*venues, numbers["price"], numbers["size"], ts // DAY])

    def _without_left_out(
        self, batch: SourceBatch, rows: RawRows, faults: Mapping[str, list[CellFault]]
    ) -> SourceBatch:
        skips = self._skips(batch, rows, faults)
        if not skips and not any(faults.values()):
            return batch
        gone = np.zeros(len(batch), np.bool_)
        skipped, unread = {}, []
        for reason, mask in skips.items():
            skipped[reason] = int((mask & ~gone).sum())
            gone |= mask
        for role, own in faults.items():
            for fault in own:
                unread += self._rejects(
                    np.flatnonzero(fault.rows & ~gone), role, fault.cause, batch, rows, faults
                )
                gone |= fault.rows
        return batch.take(np.flatnonzero(~gone)).with_left_out(unread, skipped)

    def _skips(
        self, batch: SourceBatch, rows: RawRows, faults: Mapping[str, list[CellFault]]
    ) -> dict[str, Mask]:
        skips: dict[str, Mask] = {}
        if skip := self.layout.skip:
            flags = rows.columns[skip.column]
            skips[skip.reason] = look_up(flags, lambda text: (text in skip.values) != skip.unless, np.bool_)
        if (wanted := self._context.options.symbol) and batch.symbols and list(batch.symbols) != [wanted]:
            skips["other_symbol"] = np.array([name != wanted for name in batch.symbols])[batch.symbol_codes()]
            for fault in faults["symbol"]:
                skips["other_symbol"] &= ~fault.rows
        return {reason: mask for reason, mask in skips.items() if mask.any()}

    def _rejects(
        self,
        which: NDArray[np.intp],
        role: str,
        cause: str,
        batch: SourceBatch,
        rows: RawRows,
        faults: Mapping[str, list[CellFault]],
    ) -> list[Reject]:
        def shown(name: str) -> list[str]:
            cells: list[str] = as_text(rows.columns[name].take(which)).to_pylist()
            return cells

        word, values = _ROLE_WORDS.get(role, role), shown(self.layout.columns[role])
        if role == "ts" and "date" in self.layout.columns:
            values = [
                f"{date} {time}"
                for date, time in zip(shown(self.layout.columns["date"]), values, strict=True)
            ]
        if rows.raw:
            raws = [rows.raw(row) for row in which.tolist()]
        else:
            raws = [",".join(cells) for cells in zip(*map(shown, rows.columns), strict=True)]
        codes, unnamed = batch.symbol_codes(), faults.get("symbol", ())
        return [
            Reject(
                f"unreadable_{word}",
                rows.place(row),
                None if any(fault.rows[row] for fault in unnamed) else batch.symbols[codes[row]],
                detail=_detail(word, value, cause),
                raw=raw[:RAW_TEXT_KEPT],
            )
            for row, value, raw in zip(which.tolist(), values, raws, strict=True)
        ]


def _detail(word: str, value: str, cause: str) -> str:
    if not value.strip():
        return f"the {word} is missing"
    if word == "time":
        cause = next((why for shape, why in _SPREADSHEET_TIMES.items() if re.fullmatch(shape, value)), cause)
    return f"the {word} {quoted(value)} {cause}"
