"""The start of a table: its names and first rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from firsttouch.connectors.sources.layouts.common_names import (
    are_numbers,
    is_row_number,
    plain,
)
from firsttouch.connectors.sources.notes import quoted


@dataclass
class TableHead:
    """The start of a table, from which its layout is recognised.

    Without a header, the names are the positions "1", "2" and so on.
    """

    names: Sequence[str]
    first_rows: Callable[[], Sequence[Sequence[str]]] = list
    has_header: bool = True
    path: str = ""
    is_message: bool = False
    """It is one record, and the next may have other keys."""

    @cached_property
    def rows(self) -> Sequence[Sequence[str]]:
        return self.first_rows()

    def cells(self, name: str) -> list[str]:
        position = self.names.index(name)
        return [row[position].strip() for row in self.rows]

    def holds_numbers(self, name: str) -> bool:
        return not is_row_number(name, self.names) and are_numbers(self.cells(name))

    def has_shape(self, pattern: str) -> bool:
        rows = ["|".join(row).rstrip("|") for row in self.rows]
        fitting = sum(len(row) < 500 and bool(re.fullmatch(pattern, row, re.I)) for row in rows)
        return 2 * fitting >= len(rows)

    def find(self, wanted: str) -> str | None:
        """The column of exactly this name, or else the only one that differs just in case and punctuation."""
        for name in wanted.split("|"):
            if name in self.names:
                return name
            alike = [own for own in self.names if len(name) > 1 and plain(own) == plain(name)]
            if len(alike) == 1:
                return alike[0]
        return None


def listed(names: Sequence[str]) -> str:
    return ", ".join(quoted(name, 30) for name in names[:20]) + " and more" * (len(names) > 20)


def unique_names(names: Sequence[object]) -> list[str]:
    """A column with no name is called by its position, and a repeated name gets that in brackets."""
    unique: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        name = str(position) if given is None or given == "" else str(given)
        while name in unique:
            name = f"{name} ({position})"
        unique[name] = None
    return list(unique)
