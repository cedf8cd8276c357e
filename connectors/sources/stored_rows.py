"""Rows that wait in a state for the next run, as plain data."""

from typing import Any, Self

import msgspec
import numpy as np

from firsttouch.connectors.sources.batches import HINTS, SourceBatch
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.ticks import OWN, TRADE, Place, column_named


class StoredRows(msgspec.Struct):
    """A batch with its rows' files and lines. The field names are stored."""

    symbols: list[str] = []
    codes: bytes = b""
    numbers: dict[str, bytes] = {}
    texts: dict[str, list[str | None]] = {}
    files: list[str | None] = []
    """Each row's place is a position in these, and a line."""
    places: bytes = b""

    @classmethod
    def of(cls, batch: SourceBatch) -> Self:
        if not len(batch):
            return cls()
        files: dict[str | None, int] = {}
        places = [
            (files.setdefault(place.file, len(files)), place.line or 0)
            for place in map(batch.place, range(len(batch)))
        ]
        columns = sorted(batch.columns.items())
        return cls(
            list(batch.symbols),
            batch.symbol_codes().astype("<i4").tobytes(),
            {name: own.astype(_dtype(name)).tobytes() for name, own in columns if own.dtype != object},
            {name: own.tolist() for name, own in columns if own.dtype == object},
            list(files),
            np.array(places, "<i8").tobytes(),
        )

    def batch(self) -> SourceBatch:
        if not self.codes:
            return SourceBatch.empty()
        try:
            codes, places = np.frombuffer(self.codes, "<i4"), np.frombuffer(self.places, "<i8").reshape(-1, 2)
            columns = {name: np.frombuffer(own, _dtype(name)) for name, own in self.numbers.items()}
            columns |= {name: np.array(own, object) for name, own in self.texts.items()}
            fits = all(len(own) == len(codes) for own in (places, *columns.values()))
            fits = fits and np.isin(codes, range(len(self.symbols))).all().item()
            if not (
                fits
                and {*TRADE.required} <= {*columns}
                and np.isin(places[:, 0], range(len(self.files))).all()
            ):
                raise ValueError("their columns do not fit together")
        except (ValueError, KeyError) as error:
            raise SnapshotError(f"the rows that wait in the state are damaged: {error}") from None
        return SourceBatch(
            self.symbols,
            codes,
            columns,
            lambda row: Place(self.files[places[row, 0]], int(places[row, 1]) or None),
        )


def _dtype(name: str) -> np.dtype[Any]:
    return column_named(OWN if name in HINTS else name).dtype
