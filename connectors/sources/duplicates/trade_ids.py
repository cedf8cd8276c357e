"""Drops trades that were sent twice."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import NO_ID, SourceBatch, by_symbol
from firsttouch.connectors.sources.cells.arrays import text_bytes, to_numpy
from firsttouch.engine.errors import SnapshotError

Hashes = NDArray[np.uint64]

WINDOW = 2**14
"""How many of a symbol's latest ids are remembered."""
VERSION = 1


def hash_ids(ids: pa.Array) -> Hashes:
    """A hash of each id, which is the same whether the id comes as a number or as text."""
    from firsttouch.connectors.sources.duplicates.kernels import hash_text

    if ids.type == pa.int64() and not ids.null_count and (numbers := to_numpy(ids)).min() >= 0:
        return numbers.astype(np.uint64) + np.uint64(1)
    if ids.type == pa.float64():
        # pandas holds whole numbers as floats if any is missing. Past 2**53, different ids would be equal.
        exact = np.abs(values := to_numpy(ids)) < 2**53
        ids = pa.array(
            np.where(exact, values, 0).astype(np.int64), mask=~exact | (values != np.floor(values))
        )
    hashes = np.empty(len(ids), np.uint64)
    hash_text(*text_bytes(ids), hashes)
    return hashes


def mix_in(hashes: Hashes, by: Iterable[NDArray[Any]]) -> Hashes:
    """Mixes eight-byte columns into the hashes, so that two match only if those columns match too."""
    mixed = hashes.copy()
    for column in by:
        mixed *= np.uint64(0xD6E8FEB86659FD93)
        mixed ^= mixed >> np.uint64(32)
        mixed += column.view(np.uint64)
    mixed[hashes == NO_ID] = NO_ID
    return mixed


class _RecentIds:
    """The hashes of one symbol's latest ids. It starts small, since most symbols of a market seldom trade."""

    __slots__ = ("count", "links", "ring")

    def __init__(self, size: int = 16) -> None:
        self.ring, self.links, self.count = np.zeros(size, np.uint64), np.zeros(3 * size, np.uint16), 0

    def mark_new(self, ids: Hashes, hashes: Hashes, is_new: NDArray[np.bool_]) -> None:
        from firsttouch.connectors.sources.duplicates.kernels import mark_new

        if len(self.ring) < min(WINDOW, self.count + len(hashes)):
            known, grown = (
                self.hashes(),
                _RecentIds(min(WINDOW, 1 << (self.count + len(hashes)).bit_length())),
            )
            self.ring, self.links = grown.ring, grown.links
            self.count = mark_new(known, known, np.empty(len(known), np.bool_), self.ring, self.links, 0)
        self.count = mark_new(ids, hashes, is_new, self.ring, self.links, self.count)

    def hashes(self) -> Hashes:
        """Oldest first."""
        return np.roll(self.ring, -self.count) if self.count > len(self.ring) else self.ring[: self.count]


class TradeIds:
    """Drops a trade whose id, time, price and size are those of one of its symbol's last WINDOW.

    How the ticks are split into batches changes nothing.
    """

    def __init__(self) -> None:
        self._windows: dict[str, _RecentIds] = {}

    def drop_repeats(self, batch: SourceBatch) -> SourceBatch:
        if batch.id_hashes is None or not len(batch):
            return batch
        from firsttouch.connectors.sources.duplicates.kernels import add_details

        ids, hashes, is_new = batch.id_hashes, np.empty(len(batch), np.uint64), np.empty(len(batch), np.bool_)
        ts, price, size = map(_read_only, (batch.ts, batch.price, batch.size))
        add_details(ids, ts, price.view(np.uint64), size.view(np.uint64), hashes)
        if batch.codes is None:
            self._mark_new(batch.symbols[0], ids, hashes, is_new)
        else:
            for code, rows in by_symbol(batch, np.ones(len(batch), np.bool_)):
                own = np.empty(len(rows), np.bool_)
                self._mark_new(batch.symbols[code], ids[rows], hashes[rows], own)
                is_new[rows] = own
        if is_new.all():
            return batch
        return batch.take(np.flatnonzero(is_new)).with_left_out((), {"duplicate": int((~is_new).sum())})

    def _mark_new(self, symbol: str, ids: Hashes, hashes: Hashes, is_new: NDArray[np.bool_]) -> None:
        if symbol not in self._windows:
            if not ids.any():
                is_new[:] = True
                return
            self._windows[symbol] = _RecentIds()
        self._windows[symbol].mark_new(ids, hashes, is_new)

    def only(self, symbols: Iterable[str]) -> "TradeIds":
        part = TradeIds()
        part._windows = {name: self._windows[name] for name in symbols if name in self._windows}
        return part

    def absorb(self, part: "TradeIds") -> None:
        self._windows |= part._windows

    def to_state(self) -> dict[str, Any]:
        """Plain data for msgpack."""
        windows = sorted(self._windows.items())
        return {
            "version": VERSION,
            "symbols": {name: own.hashes().astype("<u8").tobytes() for name, own in windows},
        }

    @classmethod
    def from_state(cls, plain: Any) -> Self:
        restored = cls()
        require_version(plain, VERSION, "trade ids")
        symbols = plain.get("symbols")
        if not isinstance(symbols, dict):
            raise SnapshotError("the stored trade ids are damaged")
        for symbol, stored in symbols.items():
            if not (isinstance(symbol, str) and isinstance(stored, bytes)) or len(stored) % 8:
                raise SnapshotError("the stored trade ids are damaged")
            hashes = np.frombuffer(stored, "<u8").astype(np.uint64)
            restored._mark_new(symbol, hashes, hashes, np.empty(len(hashes), np.bool_))
        return restored


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """So that compiled code sees one signature, wherever a column came from."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def require_version(plain: Any, known: int, what: str) -> None:
    version = plain.get("version") if isinstance(plain, dict) else None
    if not isinstance(version, int) or version < 1:
        raise SnapshotError(f"the stored {what} are damaged")
    if version > known:
        raise SnapshotError(
            f"the stored {what} are in format {version}, from a later release; this one reads up to {known}"
        )
