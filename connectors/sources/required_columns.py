"""Refuses a replay whose config names a column that no input has."""

from collections.abc import Sequence

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.ordering.merge import FileStart
from firsttouch.engine.errors import InputError, nearest
from firsttouch.engine.ticks import OWN


class RequiredColumns:
    """Looks for `names` in the inputs' headers at once. Messages have none, so it watches their rows.

    `others` are further names to suggest.
    """

    def __init__(self, names: Sequence[str], starts: Sequence[FileStart], others: Sequence[str]) -> None:
        self._missing = [name for name in names if not any(OWN + name in start.columns for start in starts)]
        layouts = [start.layout for start in starts if start.layout]
        own = (
            name for one in layouts for name in (*one.unused, *one.columns.values(), *one.header.split(","))
        )
        self._known = [name for name in (*own, *others) if name and not name.isdecimal()]
        if all(start.layout for start in starts if len(start.keys)):
            self.check()

    def note(self, batch: SourceBatch) -> None:
        self._missing = [name for name in self._missing if OWN + name not in batch.columns]

    def check(self) -> None:
        for name in self._missing:
            hint = f"; the nearest is {quoted(nearest(name, self._known))}" if self._known else ""
            raise InputError(f"features.columns: no input has a column {quoted(name)}{hint}")
