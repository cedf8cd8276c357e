"""Counts once a stretch of rows that two files share, where no ids say that they are the same.

Equal rows prove nothing one by one: a file may repeat a real trade, and two venues may print the same. So
two files are compared over all the time that both cover. That takes a second read, which is made only where
one file turns out to hold the first rows of another.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, compared_values, ticks_of
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, LATEST, keys_of
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import InputError

if TYPE_CHECKING:
    from firsttouch.connectors.sources.inputs import TickInput

_FIRST_LOOK = 2**12
_MARGIN = DAY // 24
"""Rows this far outside the other file's time are compared too, since a file is not strictly in order."""
_FEWEST_UNLIKE = 4
"""Within one timestamp, real tapes do repeat runs of up to three different trades."""
_SERIES = ["symbol", "kind"]
_NO_ROWS: NDArray[np.intp] = np.empty(0, np.intp)


class Overlaps:
    """Reads the files of one merge, each without the rows that a file opened before it has too."""

    def __init__(self, inputs: Sequence["TickInput"]) -> None:
        self._starting: dict[tuple[str, int, float], list[TickInput]] = defaultdict(list)
        self._times: dict[str, dict[TickInput, list[int]]] = defaultdict(dict)
        for one in inputs:
            for tick in set(one.start.ticks):
                self._starting[tick].append(one)
                self._times[tick[0]].setdefault(one, []).append(tick[1])
        self._sorted = {
            symbol: np.unique(np.concatenate(list(own.values()))) for symbol, own in self._times.items()
        }
        self._found: dict[TickInput, dict[TickInput, set[object]]] = defaultdict(dict)
        """For each file, the others that hold some of its first rows, and which."""
        self._reached: dict[TickInput, dict[str, int]] = defaultdict(dict)

    def read(self, one: "TickInput", rows: int) -> Batches:
        """A merge opens a file only once those before it have been read past its start."""
        others = [other for other, found in self._found[one].items() if self._may_overlap(other, one, found)]
        repeats = np.unique(np.concatenate([_NO_ROWS, *(_repeated_rows(other, one) for other in others)]))
        done = 0
        with closing(one.read(rows)) as batches:
            for batch in batches:
                self._look_for_starts(one, batch)
                first, last = repeats.searchsorted([done, done + len(batch)])
                gone, done = repeats[first:last] - done, done + len(batch)
                kept = batch.take(np.delete(np.arange(len(batch)), gone)) if len(gone) else batch
                yield kept.with_left_out((), {"duplicate": len(gone)})

    def _look_for_starts(self, one: "TickInput", batch: SourceBatch) -> None:
        names = [name for name in batch.symbols if len(own := self._times.get(name, ())) > (one in own)]
        if not names or not len(batch):
            return
        earliest, latest = int(batch.ts.min()), int(batch.ts.max())
        self._reached[one].update(dict.fromkeys(names, latest))
        times = [
            own[own.searchsorted(earliest) : own.searchsorted(latest, "right")]
            for own in map(self._sorted.__getitem__, names)
        ]
        if len(wanted := np.concatenate(times)):
            for tick in ticks_of(batch.take(np.flatnonzero(np.isin(batch.ts, wanted)))):
                for other in self._starting.get(tick, ()):
                    self._found[other].setdefault(one, set()).add(tick)

    def _may_overlap(self, earlier: "TickInput", later: "TickInput", found: set[object]) -> bool:
        first, second = earlier.start, later.start
        if first.has_ids and second.has_ids and first.columns == second.columns:
            return False
        reached = self._reached[earlier]
        due = {tick for tick in second.ticks if tick[1] < reached.get(tick[0], EARLIEST)}
        return 2 * len(found) > len(due)


def _repeated_rows(earlier: "TickInput", later: "TickInput") -> NDArray[np.intp]:
    """The numbers of the rows of `later` that repeat those of `earlier`. Raises if that cannot be told."""
    if all(venues := [_venues(earlier), _venues(later)]) and venues[0].isdisjoint(venues[1]):
        return _NO_ROWS
    start = int(later.start.keys[0]) - _MARGIN
    new = _rows(later, start, LATEST, stop_after=_FIRST_LOOK)
    old = _rows(earlier, start, _last_time(new), stop_after=0)
    if max(_Comparison(old, new).share, _Comparison(_summed(old), _summed(new)).share) <= 0.25:
        return _NO_ROWS
    old = _rows(earlier, start, LATEST)
    new = _rows(later, start, _last_time(old) + _MARGIN)
    found = _Comparison(old, new)
    ids = new["id"][found.is_repeat & (new["id"] != 0)]
    if 2 * ids.isin(old["id"]).sum() > len(ids):
        return _NO_ROWS
    both = " and ".join(quoted(Path(one.name).name) for one in (earlier, later))
    repeats = new[found.is_repeat]
    if found.instants < 2 or found.share < 0.9 or min(found.unmatched):
        is_part = not min(found.unmatched) and found.instants > 10 and len(repeats) > 100
        comparisons = found, _Comparison(_summed(old), _summed(new))
        if is_part or any(one.instants > 1 and one.share > 0.5 for one in comparisons):
            raise InputError(
                f"{earlier.name} and {later.name} hold largely the same ticks over the same time, but not "
                "row for row, as when one sums up or leaves out some of the other's. They would count twice, "
                "so give only one of them; if all are separate ticks, join them in one file"
            )
        if found.instants != 1 or found.share < 1:
            return _NO_ROWS
        # A file may end in the middle of a timestamp, so it takes all of its rows, in order and unlike.
        ending, opening = (
            rows[rows["ts"].isin(repeats["ts"])][["symbol", "price", "size"]] for rows in (old, new)
        )
        fewest = 1 if later.context.options.from_bars else _FEWEST_UNLIKE
        if not np.array_equal(ending, opening[: len(ending)]) or len(ending.drop_duplicates()) < fewest:
            later.context.notes.add("Equal rows where two files meet were kept as separate ticks: {}.", both)
            return _NO_ROWS
    later.context.notes.add("The rows that two files share were counted once: {}.", both)
    return repeats.index.to_numpy()


class _Comparison:
    """Pairs equal rows of two files, and counts the rest where both cover the same symbol and time."""

    def __init__(self, old: pd.DataFrame, new: pd.DataFrame) -> None:
        marks = [_marks(old), _marks(new)]
        paired = [marks[0].isin(marks[1]).to_numpy(), marks[1].isin(marks[0]).to_numpy()]
        self.is_repeat, self.instants = paired[1], new["ts"][paired[1]].nunique()
        times = old["ts"].to_numpy(), new["ts"].to_numpy()
        series = old.groupby(_SERIES).indices, new.groupby(_SERIES).indices
        self.unmatched = np.zeros(2, np.int64)
        for name in series[0].keys() & series[1].keys():
            own = [
                (ts[rows[name]], pairs[rows[name]])
                for ts, rows, pairs in zip(times, series, paired, strict=True)
            ]
            keys = [keys_of(ts[:0], ts, ts[:0]) for ts, _ in own]
            first, last = max(one[0] for one in keys), min(one[-1] for one in keys)
            alone = [ts[~pairs] for ts, pairs in own]
            self.unmatched += [((first < ts) & (ts < last)).sum() for ts in alone]
            # At either end, one of the files may be cut in the middle of a timestamp.
            self.unmatched += sum(min((ts == end).sum() for ts in alone) for end in {first, last})
        self.share = paired[1].sum() / max(paired[1].sum() + self.unmatched.max(), 1)


def _marks(rows: pd.DataFrame) -> "pd.Series[int]":
    """A hash of each row and of how many equal ones come before it."""
    hashes = pd.util.hash_pandas_object(rows[[*_SERIES, "ts", "price", "size"]], index=False)
    return hashes + hashes.groupby(hashes, sort=False).cumcount().astype(np.uint64)


def _summed(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each time and price, so that trades look the same however they were aggregated."""
    sums = rows.groupby([*_SERIES, "ts", "price"], sort=False, as_index=False)[["size"]].sum()
    return sums.astype({"size": np.float32})


def _last_time(rows: pd.DataFrame) -> int:
    ts = rows["ts"].to_numpy()
    return int(keys_of(ts[:0], ts, ts[:0])[-1]) if len(ts) else EARLIEST


def _rows(one: "TickInput", first: int, last: int, stop_after: int | None = None) -> pd.DataFrame:
    """The rows of these times, by number. With `stop_after`, it reads only that many, or up to `last`."""
    parts, done = [], 0
    with closing(one.peek(_FIRST_LOOK if stop_after else 2**16)) as batches:
        for batch in filter(len, batches):
            rows = np.flatnonzero((first <= batch.ts) & (batch.ts <= last))
            price, size = compared_values(batch)
            columns = {
                "symbol": np.array(list(map(hash, batch.symbols)))[batch.symbol_codes()],
                "kind": batch.column("kind"),
                "ts": batch.ts,
                "price": price,
                "size": size,
                "id": np.zeros(len(batch), np.uint64) if batch.id_hashes is None else batch.id_hashes,
            }
            parts.append(pd.DataFrame({name: own[rows] for name, own in columns.items()}, done + rows))
            done += len(batch)
            if stop_after is not None and (0 < stop_after <= done or batch.ts.min() > last):
                break
    return pd.concat(parts)


def _venues(one: "TickInput") -> frozenset[str]:
    """Those that its first rows name."""
    if not (name := one.start.columns.get("exchange")):
        return frozenset()
    options = one.context.options
    # With a memory of its own, since these are not really symbols.
    apart = type(one)(one.source, replace(one.context, memory=ReaderMemory()))
    return apart.read_start(
        symbol=None,
        columns={**options.columns, "symbol": name},
        quote_columns={**options.quote_columns, "symbol": name},
    ).symbols
