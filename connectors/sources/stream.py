"""One stream of ticks from files or from a table."""

import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from firsttouch.connectors.sources.bad_share import BadShareCheck
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.cells.symbols import look_alikes, require_few_enough
from firsttouch.connectors.sources.context import BatchFilter, ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
from firsttouch.connectors.sources.files import TickFile, find_files, note_passed_over
from firsttouch.connectors.sources.formats.detect import PEEK_ROWS, read_file
from firsttouch.connectors.sources.formats.dialect import NoTable
from firsttouch.connectors.sources.formats.tables import MemoryTable, read_table
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.ordering.merge import Batches, FileStart, MergeInput, merge, read_start
from firsttouch.connectors.sources.ordering.sorting import OrderCheck, sort_by_time
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import MAX_SYMBOLS, TickBatch

_CHUNK_ROWS = 2**18
_SMALLEST_CHUNK = 2**12
_ROWS_IN_MEMORY = 2**21
"""Shared among the files that may be open at once."""


def open_ticks(
    ticks: Any,
    options: ReadOptions | None = None,
    config: Config | None = None,
    trade_ids: TradeIds | None = None,
    batch_filter: BatchFilter = iter,
) -> "TickStream":
    """`ticks` is a path, folder or glob, a list of those, or a table in memory."""
    return TickStream(
        ticks,
        ReadContext(options or ReadOptions(), config, batch_filter=batch_filter),
        trade_ids or TradeIds(),
    )


class TickStream:
    """The batches of ticks in some files or a table, merged by time and without repeated trades.

    Iterate it once. `assumptions` and `trade_ids` are final after the last batch.
    """

    def __init__(self, ticks: Any, context: ReadContext, trade_ids: TradeIds) -> None:
        paths = [ticks] if isinstance(ticks, str | os.PathLike) else ticks
        is_unordered = isinstance(paths, Iterator | set) and not isinstance(paths, io.IOBase)
        if is_unordered:
            paths = ticks = list(paths)
        are_paths = isinstance(paths, list | tuple) and all(
            isinstance(one, str | os.PathLike) for one in paths
        )
        if are_paths and is_unordered:
            paths = sorted(paths, key=str)
        self._files = find_files(paths, context.notes) if are_paths else []
        self._table = None if are_paths else MemoryTable(ticks)
        self._context = replace(context, is_only_file=len(self._files) == 1)
        self._weights = [file.size + 1 for file in self._files] or [1]
        self._done = [0.0] * len(self._weights)
        self.trade_ids = trade_ids

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(file.path for file in self._files))

    @property
    def assumptions(self) -> list[str]:
        sentences = self._context.notes.sentences()
        return sentences if self._table is None else [_for_python(sentence) for sentence in sentences]

    def progress(self) -> float:
        return min(1.0, float(np.dot(self._done, self._weights)) / sum(self._weights))

    def __iter__(self) -> Iterator[TickBatch]:
        if self._table is None:
            return read_ahead(self._without_repeats(self._from_files()))
        return self._from_table(self._table)

    def _from_table(self, table: MemoryTable) -> Batches:
        batches = read_table(table, self._context, partial(self._done.__setitem__, 0))
        try:
            yield from self._without_repeats(_checked(batches, self._context))
        except InputError as error:
            raise InputError(_for_python(str(error))) from None

    def _from_files(self) -> Batches:
        if len(self._files) == 1:
            yield from self._from_file(0, _CHUNK_ROWS)
            return
        starts = [self._start_of(file) for file in self._files]
        _refuse_copies(self._files, starts)
        # Files that start on one day are likely to overlap, and then each gets a smaller share of memory.
        days = Counter(int(keys[0]) // DAY for keys, _, _ in starts if len(keys))
        at_once = max(1, len(starts) // 32, *days.values())
        rows = min(_CHUNK_ROWS, max(_SMALLEST_CHUNK, _ROWS_IN_MEMORY // at_once // 2))
        yield from merge(
            [
                MergeInput(start, partial(self._from_file, index, rows), partial(self._peek, file, rows))
                for index, (file, start) in enumerate(zip(self._files, starts, strict=True))
            ]
        )

    def _from_file(self, index: int, rows: int) -> Batches:
        file = self._files[index]
        batches = read_file(file, self._context, rows, partial(self._done.__setitem__, index))
        yield from self._naming_errors(file, _checked(batches, self._context), self._context.notes)
        self._done[index] = 1.0

    def _start_of(self, file: TickFile) -> FileStart:
        try:
            return read_start(self._peek(file, PEEK_ROWS))
        except InputError:
            # More rows may settle what the first few cannot, such as the order of day and month.
            return read_start(self._peek(file, _SMALLEST_CHUNK))

    def _peek(self, file: TickFile, rows: int) -> Batches:
        """Reads a file without adding to the notes or the progress."""
        context = replace(self._context, notes=Notes(), batch_filter=iter)
        batches = read_file(file, context, rows, lambda share: None)
        return self._naming_errors(file, _checked(batches, context), context.notes)

    def _naming_errors(self, file: TickFile, batches: Batches, notes: Notes) -> Batches:
        try:
            yield from batches
        except InputError as error:
            is_beside_ticks = len(self._files) > 1 and (file.may_be_prose or not file.size)
            if not (isinstance(error, NoTable) and is_beside_ticks):
                raise InputError(f"{file.name}: {error}") from None
            note_passed_over(Path(file.name).name, notes)

    def _without_repeats(self, batches: Batches) -> Batches:
        symbols: set[str] = set()
        ticks, skipped = 0, Counter[str]()
        with closing(batches):
            for batch in batches:
                if len(symbols) + len(batch.symbols) <= MAX_SYMBOLS:
                    symbols.update(batch.symbols)
                else:
                    symbols.update(batch.symbols[code] for code in np.unique(batch.symbol_codes()).tolist())
                    require_few_enough(len(symbols))
                ticks += len(batch)
                skipped.update(batch.skipped)
                yield self.trade_ids.drop_repeats(batch)
        if not ticks and skipped["other_symbol"]:
            raise InputError(
                f"no row has the symbol {quoted(self._context.options.symbol)}; they have "
                f"{', '.join(map(quoted, sorted(symbols)[:5])) or 'others'}. "
                "To rename them, add --columns symbol=none"
            )
        if not ticks and skipped["not_a_trade"]:
            raise InputError(
                f"none of the {skipped.total():,} rows is a trade. If their type is really their side, "
                "give --columns side=type and --side-values"
            )
        for pair in look_alikes(symbols):
            self._context.notes.add("These look alike, but were kept apart as different symbols: {}.", pair)
        self._done = [1.0] * len(self._done)


def _refuse_copies(files: list[TickFile], starts: list[FileStart]) -> None:
    seen: dict[object, TickFile] = {}
    for file, start in zip(files, starts, strict=True):
        if start.ticks and (first := seen.setdefault(start.ticks, file)) is not file:
            raise InputError(
                f"{first.name} and {file.name} start with the same ticks, which would count twice; "
                "give only the fuller one"
            )


def _checked(batches: Batches, context: ReadContext) -> Batches:
    """Passes one input's batches on, and raises if too many rows are unreadable or out of order."""
    bad_share, order = BadShareCheck(context.options), OrderCheck(context.config)

    def counted() -> Iterator[SourceBatch]:
        for batch in batches:
            bad_share.count(batch)
            yield batch
        bad_share.judge()

    with closing(batches):
        if context.options.sort:
            context.notes.add("Rows were sorted by time.")
            yield from sort_by_time(context.batch_filter(counted()))
            return
        for batch in context.batch_filter(counted()):
            order.check(batch)
            yield batch


def _for_python(sentence: str) -> str:
    """Respells flags as keywords, since a table in memory can only have come from Python."""
    sentence = re.sub(
        r"--(sort|from-bars|keep-flagged)\b", lambda flag: flag[1].replace("-", "_") + "=True", sentence
    )
    sentence = re.sub(r"--columns (\w+)=(\w+)", r'columns={"\1": "\2"}', sentence)
    return re.sub(r"(?<![\w'-])--([a-z][a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", sentence)
