"""The declaration of a layout, which files and messages share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from firsttouch.engine.ticks import COLUMNS, TRADE, RowKind

ROLES = tuple(dict.fromkeys(("ts", "date", "symbol", "price", "size", "side", "id", *COLUMNS)))
"""What --columns can choose a column for: each of the engine's columns, and a date, a symbol and an id.

Those that are named here come first in help and messages.
"""

BUYER_OR_NOT = ("true", "false")
"""Side values for a column that says whether it was the buyer."""


class SkipRule(NamedTuple):
    """Rows to pass over by the value in one column: those in `values`, or with `unless` all others."""

    column: str
    values: tuple[str, ...]
    unless: bool = False
    reason: str = "flagged"


@dataclass(frozen=True)
class Layout:
    source: str
    """The name that --source takes."""
    title: str
    columns: Mapping[str, str]
    """The column for each role of --columns, exchange, facility, notional and suffix. "a|b": a, else b."""
    kind: RowKind = TRADE
    """What its rows are, which decides the columns that are read and those that must be there."""

    signature: str = ""
    """Column names, between commas, that no other layout has together."""
    header: str = ""
    """Every column's name in order, where files may come without a header."""
    shape: str = ""
    """A pattern for one row, with its fields joined by "|"."""
    paths: tuple[str, ...] = ()
    """Patterns for the file's path, whose groups `symbol` and `date` supply what the rows lack."""
    other_paths: str = ""
    """A pattern for paths under which the same shape means something else."""
    needs_source: bool = False
    """Other vendors' rows have this shape too, so it is used only when --source names it."""
    tag: tuple[str, tuple[str, ...]] | None = None
    """In a message: the key that says what it is, and the values that mean a trade."""

    time_unit: str | None = None
    """None: told from the size of each number."""
    time_format: str | None = None
    date_order: str | None = None
    tz: str | None = None
    needs_day: bool = False
    """Times count from midnight."""
    packed_clock: bool = False
    """Times are HHMMSS and nine more digits."""

    price_scale: float = 1.0
    scaled_if_whole: bool = False
    """The vendor also writes plain prices; the scale applies where all are large whole numbers."""
    side_means: str = "aggressor"
    side_values: tuple[str, str] | None = None
    skip: SkipRule | None = None
    contracts: bool = False
    """Sizes may count contracts. Spot markets use some of the same symbols, so they must not say this."""
    unique_ids: bool = False
    """An id alone identifies a trade. Otherwise its exchange, price, size and day must match too."""
    trailer: str = ""
    """How the vendor's closing line starts."""

    def used_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.columns.values(), *([self.skip.column] if self.skip else [])]))


def word_for(role: str) -> str:
    """What messages and reject reasons call a role."""
    return "time" if role == "ts" else role


def roles(text: str) -> dict[str, str]:
    """Spells a declaration's columns as "role=column, role=column"; a role alone is its own column's name."""
    pairs = (pair.strip().partition("=") for pair in text.split(","))
    return {role: column or role for role, _, column in pairs}
