"""The sale conditions of US equities under which a print may not set a price, in each vendor's codes.

Such a print repeats an auction, was agreed away from the market, or is reported out of sequence. Odd lots,
the auctions themselves and extended hours are real prices, so they are not here.
"""

import re
from typing import NamedTuple

from firsttouch.connectors.sources.layouts.layout import SkipRule


class _Condition(NamedTuple):
    """One condition's letters on the consolidated tapes, its numbers at Polygon and its bits at Lean."""

    letters: str
    polygon: tuple[int, ...]
    lean: tuple[int, ...]


_CONDITIONS = {
    "official close and open": _Condition("MQ", (15, 16), (24, 26)),
    "corrected close": _Condition("9", (38,), ()),
    "average price": _Condition("W", (2,), (20,)),
    "cash, next day and seller's option": _Condition("CNR", (7, 20, 29), (1, 2, 3)),
    "price variation": _Condition("H", (21,), (22,)),
    "contingent": _Condition("V7", (52, 53), (18,)),
    "derivatively priced": _Condition("4", (10,), (9,)),
    "prior reference price": _Condition("P", (22,), (25,)),
    "out of sequence": _Condition("ZUG", (5, 13, 32, 33), (14,)),
}.values()


def _numbers(cell: str) -> list[str]:
    return re.findall(r"\d+", cell)


def _bits(cell: str) -> list[str]:
    flags = int(cell, 16) if re.fullmatch("[0-9a-f]{1,16}", cell) else 0
    return [str(bit) for bit in range(flags.bit_length()) if flags >> bit & 1]


def tape_conditions(column: str, on_cta: SkipRule, where: SkipRule | None = None) -> tuple[SkipRule, ...]:
    """B is an average price only `on_cta`. On the other tape, UTP, it is a bunched trade, which counts."""
    letters = tuple(letter.lower() for condition in _CONDITIONS for letter in condition.letters)
    return SkipRule(column, letters, codes=list, where=where), SkipRule(
        column, ("b",), codes=list, where=on_cta
    )


def polygon_conditions(column: str) -> SkipRule:
    return SkipRule(column, tuple(str(code) for one in _CONDITIONS for code in one.polygon), codes=_numbers)


def polygon_crypto_side(cell: str) -> int:
    """Among a crypto trade's conditions, 1 is a sell and 2 a buy."""
    codes = _numbers(cell)
    return ("2" in codes) - ("1" in codes)


def lean_conditions(column: str) -> SkipRule:
    return SkipRule(column, tuple(str(bit) for one in _CONDITIONS for bit in one.lean), codes=_bits)
