"""The declaration of a layout, which files and messages share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firsttouch.engine.ticks import CANDLE, COLUMNS, OWN, TRADE, RowKind

_FIRST_ROLES = ("ts", "date", "symbol", "venue", "price", "size", "total", "side", "id", "type")
ROLES = tuple(role for role in dict.fromkeys((*_FIRST_ROLES, *COLUMNS)) if role not in ("target", "event_id"))
"""What --columns can choose a column for: each of the engine's columns, and those that only readers use.

Those that are named here come first in help and messages.
"""

CANDLE_PRICES = ("candle_open", "candle_high", "candle_low")

BUYER_OR_NOT = ("true", "false")
"""Side values for a column that says whether it was the buyer."""


class SkipRule(NamedTuple):
    """Skips the rows whose `column` holds one of `values`, or with `unless` all other rows."""

    column: str
    values: tuple[str, ...]
    unless: bool = False
    reason: str = "flagged"
    codes: Callable[[str], Iterable[str]] | None = None
    """Splits a cell that holds several codes. Any one of them is then enough."""
    where: "SkipRule | None" = None
    """A test of another column that must hold too. Without that column, only one with `unless` holds."""

    def holds(self, cell: str) -> bool:
        codes = self.codes(cell) if self.codes else (cell,)
        return any(code in self.values for code in codes) != self.unless


@dataclass(frozen=True)
class Layout:
    """How one kind of file or message is written: its columns, how to recognise it, and its conventions."""

    source: str
    """The name that --source takes."""
    title: str
    columns: Mapping[str, str]
    """The column for each of `ROLES`, and for exchange, facility, notional, suffix and the `HINTS`.

    The user's own column x has the role f_x.

    "a|b" means the column a if there is one, and otherwise b.
    """
    kind: RowKind = TRADE
    """What its rows are, which decides the columns that are read and those that must be there.

    Among trades, a `kind` or `type` column can mark quotes.
    """
    other_kinds: tuple["Layout", ...] = ()
    """Where a `kind` column may mark candles and events: their layouts, since their columns differ."""
    type_of: Callable[[str], str] | None = None
    """Reads a cell of the `type` column as `row_type` does, where a vendor has codes of its own."""
    quote_sides: Literal["as_written", "one", "both"] = "as_written"
    """With "one", a row zeroes the side that it does not give. With "both", a missing side is empty."""

    signature: str = ""
    """Comma-separated column names that identify it: no other layout has them all."""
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
    needs_path: bool = False
    """Only its path tells it from other layouts of the same vendor."""
    tag: tuple[str, tuple[str, ...]] | None = None
    """In a message: the key that says what it is, and the values that mean this layout."""

    time_unit: str | None = None
    """With None, the unit is inferred from the size of each number."""
    time_format: str | None = None
    date_order: str | None = None
    tz: str | None = None
    stated_zone: str | None = None
    """Once rows have been read: a zone whose midnight is that of the times' own zone, or just before it."""
    has_local_times: bool = False
    """Once rows have been read: whether their times state no zone."""
    bar_stamp: str = "open"
    """Whether a candle is stamped at its "open" or its "close"."""
    needs_day: bool = False
    """Times count from midnight."""
    packed_clock: bool = False
    """Times are HHMMSS and nine more digits."""

    price_scale: float = 1.0
    scaled_if_whole: bool = False
    """The vendor also writes plain prices; the scale applies where all are large whole numbers."""
    side_means: str = "aggressor"
    side_values: tuple[str, ...] | None = None
    side_of: Callable[[str], int] | None = None
    """Reads a side that is one code among others in its cell."""
    maker_where: SkipRule | None = None
    """The rows whose side is the maker's, though that of the others is not."""
    skips: tuple[SkipRule, ...] = ()
    venue: str = ""
    """The market, as Tardis names it, where others use the same symbols."""
    spot_mark: str = ""
    """A column that only spot has. Without it, the market is the venue's futures."""
    unused: tuple[str, ...] = ()
    """The table's other columns."""
    unused_numbers: tuple[str, ...] = ()
    """Those of them that hold numbers, and are not the vendor's."""
    watched: tuple[str, ...] = ()
    """Those of them that might tell instruments apart."""
    contracts: bool = False
    """Sizes may count contracts. Never set it for a spot market, whose symbols can look like futures."""
    unique_ids: bool = False
    """Its ids are hashed without the exchange and the day. Stored states hold them so."""
    trailer: str = ""
    """How the vendor's closing line starts."""

    def used_columns(self) -> list[str]:
        tested = [test.column for rule in self.skips for test in (rule, rule.where) if test]
        others = [name for layout in self.other_kinds for name in layout.used_columns()]
        return list(dict.fromkeys([*self.columns.values(), *tested, *self.watched, *others]))

    @property
    def required(self) -> tuple[str, ...]:
        """A candle's volume and end are made up for where it has none."""
        return ("ts", "price") if self.kind is CANDLE else self.kind.required

    @property
    def own_roles(self) -> list[str]:
        return [role for role in self.columns if role.startswith(OWN)]

    @property
    def has_bid_or_ask(self) -> bool:
        return "bid" in self.columns or "ask" in self.columns


def word_for(role: str, kind: RowKind = TRADE) -> str:
    """What messages and reject reasons call a role."""
    return "time" if role == "ts" else "feature" if role.startswith(OWN) else kind.written_as.get(role, role)


def roles(text: str) -> dict[str, str]:
    """Parses "ts=time, price" into {"ts": "time", "price": "price"}."""
    pairs = (pair.strip().partition("=") for pair in text.split(","))
    return {role: column or role for role, _, column in pairs}
