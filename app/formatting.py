"""Numbers, lists of names and tables as text, for the terminal and the pages."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

UNDEFINED = "-"
# The two built-in models' names, wherever their results are shown.
PRIMARY, META = "Primary alone", "Meta-model"


class TextTable(NamedTuple):
    """A table whose cells are already formatted."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]


def number(value: float | None, form: str = ".3f") -> str:
    return UNDEFINED if value is None or not math.isfinite(value) else format(value, "z".join(_split(form)))


def _split(form: str) -> tuple[str, str]:
    """The z flag, which keeps a rounded zero from reading -0.00, goes after the sign."""
    return ("+", form[1:]) if form.startswith("+") else ("", form)


def share(part: float, whole: float, form: str = ".1%") -> str:
    return number(part / whole if whole else None, form)


def gain(value: float | None) -> str:
    return number(value, "+,.2%")


def basis_points(value: float, sign: str = "") -> str:
    return f"{number(10_000 * value, f'{sign},.2f')} bp"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_names(names: Sequence[str], most: int) -> str:
    """The first `most` names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + f" and {more:,} more" * (more > 0)


def aligned(rows: Iterable[Sequence[str]], title_width: int = 0) -> Iterator[str]:
    """Lines of a table, with the first column aligned left and the others right."""
    rows = list(rows)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for title, *cells in rows:
        yield "  ".join([title.ljust(max(first, title_width)), *map(str.rjust, cells, widths)])
