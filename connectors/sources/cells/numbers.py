"""Prices and sizes, with either decimal mark."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import (
    CellFault,
    as_text,
    faults_of,
    is_text,
    matches,
    to_numpy,
)
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError

_PADDING = "[\\s\u00a0\u202f$€£¥]"
_SPACERS = " \u00a0\u202f'\u2019"
_OTHER_MARK = {".": ",", ",": "."}


class NumberStyle(NamedTuple):
    """How an input writes its numbers.

    `mark` is the decimal mark. With `grouped` it is known for sure, so the other one separates thousands.
    """

    mark: str = "."
    grouped: bool = False


def infer_style(columns: Sequence[pa.Array], delimiter: str | None) -> NumberStyle:
    """The decimal mark that a file's first prices and sizes show."""
    texts = [_trim(as_text(column)) for column in columns if is_text(column)]
    if not texts:
        return NumberStyle()
    text = pa.concat_arrays([column.cast(pa.large_string()) for column in texts])
    fits = {mark: matches(text, _pattern(NumberStyle(mark, grouped=True))) for mark in ".,"}
    points, commas = int((fits["."] & ~fits[","]).sum()), int((fits[","] & ~fits["."]).sum())
    if points or commas:
        return NumberStyle("." if points >= commas else ",", grouped=True)

    # Every number reads both ways, as 1,234 does. Accept only the decimal mark that is usual with this
    # delimiter: a comma with semicolons, and otherwise a point.
    usual = "," if delimiter == ";" else "."
    doubtful = fits["."] & matches(text, re.escape(_OTHER_MARK[usual]))
    if doubtful.any():
        value = quoted(text[int(doubtful.argmax())].as_py())
        raise InputError(
            f"{value} may have a decimal mark or a thousands mark; give --decimal . or --decimal ,"
        )
    return NumberStyle(usual if matches(text, "^[^,]*\\d,\\d{3}$").any() else ".")


def read_numbers(array: pa.Array, style: NumberStyle) -> tuple[NDArray[np.float64], list[CellFault]]:
    """The numbers, and the unreadable cells. NaN, null and negatives pass, for the engine to screen."""
    if array.type == pa.float64():
        return to_numpy(array), []
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return to_numpy(array.cast(pa.float64(), safe=False)), []
    text = as_text(array)
    if style.mark == "." or pa.types.is_decimal(array.type):
        try:
            return to_numpy(text.cast(pa.float64())), []
        except pa.ArrowInvalid:
            pass

    text = _trim(text)
    readable = matches(text, _pattern(style))
    plain = pc.replace_substring_regex(text, f"^\\+|[{_OTHER_MARK[style.mark]}{_SPACERS}]", "")
    plain = pc.if_else(readable, pc.replace_substring(plain, ",", "."), "nan")
    other_way = matches(text, _pattern(NumberStyle(_OTHER_MARK[style.mark], grouped=True)))
    return to_numpy(plain.cast(pa.float64())), faults_of(
        (~readable & other_way, f"is not a number with {style.mark!r} as its decimal mark (see --decimal)"),
        (~readable & ~other_way, "is not a number"),
    )


def _trim(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^{_PADDING}+|{_PADDING}+$", "")


def _pattern(style: NumberStyle) -> str:
    spacers = _SPACERS + _OTHER_MARK[style.mark] * style.grouped
    whole = rf"(\d+|[1-9]\d{{0,2}}([{spacers}]\d{{3}})+)"
    return rf"(?i)^[+-]?(({whole}([{style.mark}]\d*)?|[{style.mark}]\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
