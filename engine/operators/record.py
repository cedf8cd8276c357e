"""Records: the fields of an operator's memory, and which of them a snapshot stores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import config
from numpy.typing import NDArray

Record = Any
"""One element of a structured array. Compiled code changes it in place."""
Records = NDArray[np.void]
Floats = NDArray[np.float64]

INT, FLOAT = np.dtype("<i8"), np.dtype("<f8")
WORD = 8


@dataclass(frozen=True)
class Field:
    """A field that needs more than its type.

    `elements` makes it an array, of that length or with an element for each name. `default` is its value
    after a restore from a snapshot that lacks it. `stored_as` is its name in snapshots, if that differs.
    """

    type: "np.dtype[Any] | RecordType"
    elements: int | Sequence[str] | None = None
    default: float | None = None
    stored_as: str | None = None
    stored: bool = True

    @property
    def element_names(self) -> list[str]:
        names = range(self.elements) if isinstance(self.elements, int) else self.elements or ()
        return [str(name) for name in names]

    @property
    def element_dtype(self) -> np.dtype[Any]:
        return self.type.dtype if isinstance(self.type, RecordType) else self.type


class StoredField(NamedTuple):
    """One column of a snapshot: which word of the record it holds, its type, and its default if any."""

    word: int
    dtype: np.dtype[Any]
    default: float | None


class RecordType:
    """A structured dtype of 8-byte fields, which therefore has no padding."""

    def __init__(self, **fields: "np.dtype[Any] | RecordType | Field") -> None:
        self._fields = {name: one if isinstance(one, Field) else Field(one) for name, one in fields.items()}
        layout = [
            (name, field.element_dtype, () if field.elements is None else len(field.element_names))
            for name, field in self._fields.items()
        ]
        dtype = np.dtype(layout, align=True)
        self.dtype: np.dtype[np.void] = np.dtype((_PythonRecord, dtype)) if config.DISABLE_JIT else dtype

    def zeros(self, count: int) -> Records:
        return np.zeros(count, self.dtype)

    @cached_property
    def stored_fields(self) -> dict[str, StoredField]:
        """By dotted name, such as "counts.rejected.late"."""
        return dict(self._walk("", 0, None))

    def _walk(self, prefix: str, word: int, default: float | None) -> Iterator[tuple[str, StoredField]]:
        for name, field in self._fields.items():
            path = prefix + (field.stored_as or name)
            own_default = default if field.default is None else field.default
            for column in [f"{path}.{element}" for element in field.element_names] or [path]:
                if field.stored and isinstance(field.type, RecordType):
                    yield from field.type._walk(f"{column}.", word, own_default)
                elif field.stored:
                    yield column, StoredField(word, field.element_dtype, own_default)
                word += field.element_dtype.itemsize // WORD


def unstored(**fields: "np.dtype[Any] | RecordType | Field") -> Field:
    """Fields that a restore makes anew: `params` from the config, and `transient` ones from the rest."""
    return Field(RecordType(**fields), stored=False)


class _PythonRecord(np.void):  # type: ignore[misc]
    """Lets uncompiled code say `tick.size`. On np.record, numpy's own `size` and `mean` would hide fields."""

    def __getattribute__(self, name: str) -> Any:
        fields = np.void.__getattribute__(self, "dtype").fields
        return self[name] if name in fields else np.void.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def as_words(records: Records) -> NDArray[np.int64]:
    """A view with one row of 8-byte words for each record."""
    return records.view(np.int64).reshape(len(records), records.itemsize // WORD)


def take(records: Records, rows: slice | NDArray[np.integer[Any]]) -> Records:
    """A copy of some records. numpy's own goes field by field, which is slow."""
    words = as_words(records)
    return (
        (words[rows].copy() if isinstance(rows, slice) else words.take(rows, axis=0))
        .reshape(-1)
        .view(records.dtype)
    )


def concatenate(parts: Sequence[Records]) -> Records:
    """Like `take`, quicker than numpy's own."""
    return np.concatenate([as_words(part) for part in parts]).reshape(-1).view(parts[0].dtype)
