"""Records as named columns, so that a snapshot does not depend on how they lie in memory."""

from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.operators.record import Records, RecordType, as_words

OWNER = "owner"
"""The column that says whose row it is, as a position in the snapshot's list of symbols or of groups."""


class StoredColumn(msgspec.Struct):
    """Little-endian 8-byte integers or floats."""

    type: Literal["<i8", "<f8"]
    values: bytes

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls("<f8" if array.dtype.kind == "f" else "<i8", array.tobytes())

    def to_array(self) -> NDArray[Any]:
        return np.frombuffer(self.values, self.type)


StoredTable = dict[str, StoredColumn]


def to_table(kind: RecordType, parts: list[Records]) -> StoredTable:
    """One table of each owner's records in turn."""
    words = np.concatenate([as_words(part) for part in (kind.zeros(0), *parts)]).T
    owners = np.repeat(np.arange(len(parts), dtype="<i8"), [len(part) for part in parts])
    return {OWNER: StoredColumn.of(owners)} | {
        name: StoredColumn.of(words[field.word].view(field.dtype))
        for name, field in kind.stored_fields.items()
    }


def to_records(kind: RecordType, table: StoredTable, into: Records | None = None) -> Records:
    """The table's rows. A field that it lacks gets its default, and unstored fields of `into` stay."""
    if unknown := sorted(table.keys() - kind.stored_fields.keys() - {OWNER}):
        raise SnapshotError(
            f"the snapshot holds {unknown[0]!r:.60}, which this release does not know: "
            "it is from a later release, or damaged"
        )
    count = len(table[OWNER].to_array())
    records = kind.zeros(count) if into is None else into
    words = as_words(records).T
    for name, field in kind.stored_fields.items():
        if name not in table and field.default is None:
            raise ValueError(f"{name} is missing, and has no default")
        values = table[name].to_array() if name in table else np.full(count, field.default, field.dtype)
        if len(values) != len(records) or not np.can_cast(values.dtype, field.dtype):
            raise ValueError(f"{name} has the wrong length or type")
        words[field.word].view(field.dtype)[:] = values
    return records


def rows_by_owner(table: StoredTable, owners: int) -> list[slice]:
    column = table[OWNER].to_array()
    bounds = np.searchsorted(column, np.arange(owners + 1)).tolist()
    if (column[1:] < column[:-1]).any() or bounds[0] != 0 or bounds[-1] != len(column):
        raise ValueError("a row has no owner")
    return [slice(bounds[owner], bounds[owner + 1]) for owner in range(owners)]
