"""Reads each column that `engine/ticks.py` declares, by the type of value that it holds."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import lacking
from firsttouch.connectors.sources.cells.arrays import (
    BLANK,
    CellFault,
    as_text,
    blank_cells,
    faults_of,
    look_up,
    to_numpy,
    unlisted,
)
from firsttouch.connectors.sources.cells.numbers import NumberStyle, infer_style, read_numbers
from firsttouch.connectors.sources.cells.sides import read_sides, read_signs
from firsttouch.connectors.sources.cells.times import TimeReader
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.engine.ticks import (
    CANDLE,
    EVENT,
    MAX_EVENT_ID_LENGTH,
    NO_SIGN,
    OWN,
    ROW_KINDS,
    Column,
    ValueType,
    column_named,
)

Cells = Mapping[str, pa.Array]
"""Some rows of an input, as a column for each role."""
_Values = tuple[NDArray[Any], list[CellFault]]

_KINDS = {kind.name: code for code, kind in enumerate(ROW_KINDS)}
_ROWS_FOR_STYLE = 20_000
_SMALLEST_RAW_PRICE = 1e6
_UNDEFINED_PRICE = 2.0**63
"""Databento's stand-in for no price."""


class ColumnReader:
    """Turns the cells of one input into the engine's columns, a batch at a time and in order."""

    def __init__(self, layout: Layout, day: dt.date | None, context: ReadContext) -> None:
        self._layout, self._context = layout, context
        # Candles and events among other rows have layouts of their own.
        kinds = [one for one in ROW_KINDS if "kind" in layout.columns and one not in (CANDLE, EVENT)]
        names = dict.fromkeys(column.name for kind in (layout.kind, *kinds) for column in kind.columns)
        given = [column_named(name) for name in (*names, *layout.own_roles) if name in layout.columns]
        self.required = [column for column in given if column.name in layout.required]
        self.optional = [column for column in given if column.name not in layout.required]
        self.times = {
            column.name: TimeReader(column.name, layout, day, context)
            for column in given
            if column.holds is ValueType.TIME
        }
        decimal = context.options.decimal
        self.style = NumberStyle(decimal, grouped=True) if decimal else NumberStyle()
        self.price_scale = layout.price_scale

    def infer_numbers(self, cells: Cells, delimiter: str | None) -> None:
        """Settles from an input's first rows its decimal mark, and whether its prices are scaled."""
        layout = self._layout
        numbers = [column for column in (*self.required, *self.optional) if column.is_float]
        if not self._context.options.decimal and numbers:
            self.style = infer_style([cells[column.name][:_ROWS_FOR_STYLE] for column in numbers], delimiter)
        if layout.scaled_if_whole and not self._context.raw_prices:
            first = next(column for column in numbers if column.holds is ValueType.PRICE)
            prices, _ = read_numbers(cells[first.name], self.style)
            if 2 * _looks_raw(prices).sum() <= np.isfinite(prices).sum():
                self.price_scale = 1.0

    def read_kinds(self, cells: Cells) -> _Values:
        """Each row's position in ROW_KINDS."""
        layout = self._layout
        if "kind" not in cells:
            return np.full(len(cells["ts"]), _KINDS[layout.kind.name], np.int8), []
        known = _KINDS | dict.fromkeys(BLANK, _KINDS[layout.kind.name])
        kinds = look_up(cells["kind"], lambda text: known.get(text, -1), np.int8)
        # A trade may do without a size, if the user says so.
        incomplete = (
            (kinds == code, f"needs a {name} column")
            for code, kind in enumerate(ROW_KINDS)
            for name in kind.required
            if name not in cells and name not in ("size", "end")
        )
        return kinds * (kinds >= 0), faults_of(
            (kinds < 0, f"is not one of {', '.join(_KINDS)} (--columns kind=none ignores the column)"),
            *incomplete,
        )

    def read(self, column: Column, cells: Cells, kinds: NDArray[np.int8] | None) -> _Values:
        """The column's values, and the cells that cannot be read. An optional column's may be blank."""
        read, blank = _READERS[column.holds], None if kinds is None else lacking(column.name, kinds)
        if column.is_float and np.isnan(column.absent) and cells[column.name].type == pa.float64():
            # No such cell is unreadable, and a blank one is NaN already, so none need be filtered out.
            values, _ = read(self, column, cells)
            is_stray = blank is not None and (blank & ~np.isnan(values)).any()
            return np.where(blank, np.nan, values) if blank is not None and is_stray else values, []
        # The readers of sides and signs know blank cells themselves.
        if column.holds is ValueType.TEXT:
            # An id may well be NA.
            blank = to_numpy(pc.is_in(as_text(cells[column.name]), pa.array(["", "nan"])))
        elif column in self.optional and not column.is_sign:
            blank = blank_cells(cells[column.name]) | (False if blank is None else blank)
        if blank is None or not blank.any():
            return read(self, column, cells)

        values, faults = np.full(len(blank), column.absent, column.dtype), []
        if not blank.all():
            filled = {role: cells[role].filter(~blank) for role in (column.name, "date") if role in cells}
            values[~blank], among_filled = read(self, column, filled)
            for fault in among_filled:
                faults.append(CellFault(np.zeros_like(blank), fault.cause))
                faults[-1].rows[~blank] = fault.rows
        return values, faults

    def _times(self, column: Column, cells: Cells) -> _Values:
        return self.times[column.name].read(cells[column.name], cells.get("date"))

    def _prices(self, column: Column, cells: Cells) -> _Values:
        prices, faults = read_numbers(cells[column.name], self.style)
        if self._layout.scaled_if_whole:
            prices = np.where(prices == _UNDEFINED_PRICE, np.nan, prices)
            if not self._context.infers:
                return np.where(_looks_raw(prices), prices / self.price_scale, prices), faults
        return prices if self.price_scale == 1 else prices / self.price_scale, faults

    def _amounts(self, column: Column, cells: Cells) -> _Values:
        own = cells[column.name]
        if column.name.startswith(OWN) and not (
            pa.types.is_floating(own.type) or pa.types.is_integer(own.type)
        ):
            # A yes or a no is a feature too.
            own = as_text(own)
            for word, number in (("true", "1"), ("false", "0")):
                own = pc.replace_substring_regex(own, rf"(?i)^\s*{word}\s*$", number)
        return read_numbers(own, self.style)

    def _texts(self, column: Column, cells: Cells) -> _Values:
        texts = pc.utf8_trim_whitespace(as_text(cells[column.name]))
        too_long = to_numpy(pc.utf8_length(texts)) > MAX_EVENT_ID_LENGTH
        return to_numpy(texts), faults_of((too_long, f"is longer than {MAX_EVENT_ID_LENGTH} characters"))

    def _sides(self, column: Column, cells: Cells) -> _Values:
        if column.name != "side":
            # --side-values, --side-means and a vendor's conventions describe `side` alone.
            return read_sides(cells[column.name], None, of_maker=False)
        layout = self._layout
        if layout.side_of:
            return look_up(unlisted(cells["side"]), layout.side_of, np.int8), []
        if layout.columns["side"] == layout.columns.get("size"):
            signs = np.sign(np.nan_to_num(read_numbers(cells["side"], self.style)[0])).astype(np.int8)
            return -signs if layout.side_means == "maker" else signs, []
        return read_sides(cells["side"], layout.side_values, of_maker=layout.side_means == "maker")

    def _signs(self, column: Column, cells: Cells) -> _Values:
        signs, faults = read_signs(cells[column.name])
        if column.absent != NO_SIGN:
            signs = np.where(signs == NO_SIGN, np.int8(column.absent), signs)
        return signs, faults


_READERS: dict[ValueType, Callable[[ColumnReader, Column, Cells], _Values]] = {
    ValueType.TIME: ColumnReader._times,
    ValueType.PRICE: ColumnReader._prices,
    ValueType.AMOUNT: ColumnReader._amounts,
    ValueType.SIDE: ColumnReader._sides,
    ValueType.SIGN: ColumnReader._signs,
    ValueType.TEXT: ColumnReader._texts,
}


def _looks_raw(prices: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which prices are large whole numbers, and so still have the vendor's scale in them."""
    whole: NDArray[np.bool_] = prices == np.floor(prices)
    return whole & (np.abs(prices) >= _SMALLEST_RAW_PRICE)
