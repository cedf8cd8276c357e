"""What can be said about rows that have no header and fit no vendor for certain."""

from collections.abc import Sequence
from typing import NoReturn

from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError


def bar_columns(rows: Sequence[Sequence[str]]) -> dict[str, str] | None:
    """The positions of a candle's columns, if open, high, low and close follow the time."""
    for first, times in ((1, {"ts": "1"}), (2, {"date": "1", "ts": "2"})):
        try:
            candles = [[float(cell.replace(",", ".")) for cell in row[first : first + 4]] for row in rows]
            fits = all(0 < low <= min(a, b) <= max(a, b) <= high < 2 * low for a, high, low, b in candles)
        except ValueError:
            continue
        if fits and candles:
            volume = {"size": str(first + 5)} if len(rows[0]) > first + 4 else {}
            prices = {role: str(at) for at, role in enumerate((*CANDLE_PRICES, "price"), first + 1)}
            return times | prices | volume
    return None


def refuse_headerless(first_row: Sequence[str], alike: Sequence[Layout], *, of_quotes: bool) -> NoReturn:
    found = f"there is no header, and the first row is {quoted(', '.join(first_row), 100)}"
    if not alike:
        example = "ts=1,bid=2,ask=3" if of_quotes else "ts=1,price=2,size=3"
        raise InputError(f"{found}; say which column is which, as in --columns {example}")
    others = "".join(f" (or {layout.source})" for layout in alike[1:])
    meaning = alike[0].header.replace(",", ", ")
    raise InputError(f"{found}; if the columns are {meaning}, give --source {alike[0].source}{others}")
