"""Columns of -1, 0 and 1: the aggressor's side, and signs such as `primary_side`."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import (
    BLANK,
    CellFault,
    distinct,
    faults_of,
    look_up,
    to_numpy,
)
from firsttouch.connectors.sources.layouts.layout import BUYER_OR_NOT, Layout
from firsttouch.connectors.sources.notes import Notes
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import NO_SIGN

_UNREADABLE = 2
_NEUTRAL = (
    "0",
    "n",
    "u",
    "m",
    "mid",
    "midpoint",
    "between",
    "neutral",
    "unknown",
    "undefined",
    "-",
    "?",
    "中性盘",
)
_WORDS = (
    dict.fromkeys(("buy", "b", "buyer", "bought", "long", "1", "+1", "1.0", "1,0", "买盘"), 1)
    | dict.fromkeys(("sell", "s", "seller", "sold", "short", "-1", "-1.0", "-1,0", "卖盘"), -1)
    | dict.fromkeys(("-0", "0.0", "0,0", *_NEUTRAL), 0)
)
_SIDES = _WORDS | dict.fromkeys(BLANK, 0)
_SIGNS = _WORDS | dict.fromkeys((*BLANK, str(NO_SIGN)), NO_SIGN) | {"flat": 0}
_YES_OR_NO = (
    dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), -1)
    | dict.fromkeys(BLANK, 0)
)


def read_sides(
    array: pa.Array, values: tuple[str, ...] | None, *, of_maker: bool
) -> tuple[NDArray[np.int8], list[CellFault]]:
    """The aggressor's side. `values` are the column's own words for buy, sell and neither.

    With `of_maker`, the column gives the maker's side, and true means that the maker was the buyer.
    """
    if values is None:
        words = _SIDES | {"true": 1, "false": -1} if of_maker else _SIDES
    elif values == BUYER_OR_NOT:
        words = _YES_OR_NO
    else:
        words = dict.fromkeys((*BLANK, *_NEUTRAL, *values[2:]), 0) | {values[0]: 1, values[1]: -1}
    cause = (
        "is neither buy nor sell (give --side-values BUY,SELL or BUY,SELL,NEUTRAL, or --columns side=none)"
    )
    sides, faults = _read(array, words, cause, as_numbers=values is None)
    return -sides if of_maker else sides, faults


def names_a_side(values: Iterable[str]) -> bool:
    """Whether these are words for buying and selling, whatever their column is called."""
    words = {value.strip().lower() for value in values}
    return words <= {*_SIDES, *_YES_OR_NO, "bid", "ask", "offer", "up", "down", "+"}


def check_ones_and_zeros(array: pa.Array, layout: Layout, notes: Notes) -> None:
    """Refuses a side column of only 1 and 0, since 0 could mean a sell, a buy or unknown.

    Under our own column names 0 is known to mean unknown, so that only gets a note.
    """
    first = array[:2000]
    written = {text.strip().removesuffix(".0") for text in distinct(first)[0]}
    if len(first) < 20 or written - {""} != {"0", "1"}:
        return
    if not all(layout.columns.get(role) == role for role in (*layout.kind.required, "side")):
        raise InputError(
            "the side is only ever 1 or 0; give --side-values 1,0 if 1 is a buy and 0 a sell, "
            "0,1 for the reverse, or 1,-1 if 0 is unknown"
        )
    notes.add(
        "The first sides are all 1 or 0, and 0 was read as unknown (--side-values 1,0 makes it a sell)."
    )


def read_signs(array: pa.Array) -> tuple[NDArray[np.int8], list[CellFault]]:
    return _read(array, _SIGNS, "is not 1, -1, 0, buy, sell, long, short or blank", as_numbers=True)


def _read(
    array: pa.Array, words: Mapping[str, int], cause: str, *, as_numbers: bool
) -> tuple[NDArray[np.int8], list[CellFault]]:
    if as_numbers and (pa.types.is_signed_integer(array.type) or array.type == pa.float64()):
        numbers = to_numpy(array)
        if numbers.dtype.kind == "i" and numbers.min() >= -1 and numbers.max() <= 1:
            return numbers.astype(np.int8, copy=False), []
        blank = np.isnan(numbers) | (numbers == words[""])
        known = (numbers == 0) | (np.abs(numbers) == 1)
        return np.where(known, numbers, words[""]).astype(np.int8), faults_of((~known & ~blank, cause))
    sides = look_up(array, lambda text: words.get(text, _UNREADABLE), np.int8)
    return sides, faults_of((sides == _UNREADABLE, cause))
