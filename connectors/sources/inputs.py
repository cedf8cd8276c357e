"""Reads some files, merged by time, or one table in memory."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from firsttouch.connectors.sources.bad_share import BadShareCheck
from firsttouch.connectors.sources.batches import QUOTE_CODE, SourceBatch, are_events, are_priced, are_quotes
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.duplicates.overlaps import Overlaps
from firsttouch.connectors.sources.files import TickFile, find_files, note_passed_over
from firsttouch.connectors.sources.formats.detect import PEEK_ROWS, read_file
from firsttouch.connectors.sources.formats.dialect import NoTable
from firsttouch.connectors.sources.formats.tables import MemoryTable, read_table
from firsttouch.connectors.sources.layouts.common_names import plain
from firsttouch.connectors.sources.layouts.other_data import MayBeCloses, OtherData
from firsttouch.connectors.sources.layouts.paths import looks_like_ticker
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.options import EventOptions, QuoteOptions
from firsttouch.connectors.sources.ordering.merge import Batches, FileStart, MergeInput, merge, read_start
from firsttouch.connectors.sources.ordering.night_session import NightSessionCheck, on_calendar_days
from firsttouch.connectors.sources.ordering.sorting import OrderCheck, sort_by_time
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import InputError

_CHUNK_ROWS = 2**18
_SMALLEST_CHUNK = 2**12
_ROWS_IN_MEMORY = 2**21
"""Shared among the files that may be open at once."""


class TickInput:
    """One file or table, with the options that it is read under."""

    def __init__(self, source: TickFile | MemoryTable, context: ReadContext) -> None:
        self.source, self.context = source, context
        self.weight = source.size + 1 if isinstance(source, TickFile) else 10 * source.length + 1
        self._done = 0.0
        self._start: tuple[ReadContext, FileStart] | None = None

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, TickFile) else "a table"

    def within(self, run: ReadContext) -> "TickInput":
        """A copy that shares its notes, progress and memory with that context."""
        shared = {
            name: getattr(run, name) for name in ("notes", "progress", "memory", "batch_filter", "zones")
        }
        copy = TickInput(self.source, replace(self.context, **shared))
        copy._start = copy.context, self.start
        return copy

    def read(self, rows: int) -> Batches:
        yield from self._read(self.context, rows, self.advance)
        self.advance(1.0)

    def advance(self, share: float) -> None:
        self.context.progress["read"] += round(share * self.weight) - round(self._done * self.weight)
        self._done = share

    def peek(self, rows: int, **options: Any) -> Batches:
        """Reads without adding to the notes or the progress, and with these options changed."""
        changed = replace(self.context.options, **options)
        context = replace(self.context, options=changed, notes=Notes(), batch_filter=iter)
        return self._read(context, rows, lambda share: None)

    @property
    def start(self) -> FileStart:
        if self._start is None or self._start[0] is not self.context:
            self._start = self.context, self.read_start()
        return self._start[1]

    def holds_candles(self) -> bool:
        """For the calls that need no --from-bars: whether it has candles, or prices with no sizes."""
        try:
            start = self.start
        except InputError as error:
            cause = error.__context__  # `_read` put the input's name in front of it.
            return isinstance(cause, MayBeCloses) or (isinstance(cause, OtherData) and cause.kind == "bars")
        return plain(start.columns.get("price", "")) == "close" and "kind" not in start.columns

    def has_events(self) -> bool:
        """Whether a `kind` column marks any among the first rows."""
        with suppress(InputError):
            if (layout := self.start.layout) is None or "kind" in layout.columns:
                rows = 0
                with closing(self.peek(_CHUNK_ROWS if layout else _SMALLEST_CHUNK, sort=False)) as batches:
                    for batch in batches:
                        if are_events(batch).any():
                            return True
                        if (rows := rows + len(batch)) >= (_CHUNK_ROWS if layout else _SMALLEST_CHUNK):
                            break
        return False

    @cached_property
    def may_have_kinds(self) -> bool:
        """A quick look, as for quotes."""
        with suppress(InputError):
            if isinstance(self.source, MemoryTable):
                return "kind" in self.source.layout(self.context.options).columns
            with closing(self.peek(PEEK_ROWS, sort=False)) as batches:
                batch = next(filter(len, batches), SourceBatch.empty())
            return "kind" in (batch.layout or batch).columns
        return False

    def may_have_only_quotes(self) -> bool:
        """A quick look, for an input that needs no `start`. Any fault is left for the real read to find."""
        with suppress(InputError):
            if isinstance(self.source, MemoryTable):
                return self.source.layout(self.context.options).has_bid_or_ask
            with closing(self.peek(PEEK_ROWS, sort=False)) as batches:
                return next((not are_priced(batch).any() for batch in batches if len(batch)), False)
        return False

    def read_start(self, **options: Any) -> FileStart:
        only_quotes = isinstance(self.context.options, QuoteOptions)
        try:
            return read_start(_while_short(self.peek(PEEK_ROWS, **options)), only_quotes=only_quotes)
        except InputError:
            # More rows may settle what the first few cannot, such as the order of day and month.
            return read_start(self.peek(_SMALLEST_CHUNK, **options), only_quotes=only_quotes)
        except _NoTradeYet:
            return read_start(self.peek(_CHUNK_ROWS, **options), only_quotes=only_quotes)

    def _read(self, context: ReadContext, rows: int, advance: Callable[[float], None]) -> Batches:
        source, for_quotes = self.source, isinstance(context.options, QuoteOptions)
        try:
            if isinstance(source, TickFile):
                batches = _checked(read_file(source, context, rows, advance), context)
            else:
                batches = _checked(
                    read_table(source, context, advance, rows if rows < _CHUNK_ROWS else None), context
                )
            with closing(batches):
                yield from map(_as_quotes, batches) if for_quotes else batches
        except InputError as error:
            cause = str(error).replace("--columns", "--quote-columns") if for_quotes else str(error)
            if isinstance(source, MemoryTable):
                whose = "events: " if isinstance(context.options, EventOptions) else "quotes: " * for_quotes
                raise InputError(whose + for_python(cause)) from None
            is_prose = isinstance(error, NoTable) and (source.may_be_prose or not source.size)
            is_not_wanted = (
                isinstance(error, OtherData)
                and error.kind in ("bars", "trades")
                and for_quotes
                and not source.named
            )
            if not ((is_prose or is_not_wanted) and context.is_beside_others):
                raise InputError(f"{source.name}: {cause}") from None
            note_passed_over(Path(source.name).name, context.notes)


class _NoTradeYet(Exception):
    """So many quotes come before any trade that the search should go on in larger steps."""


def _while_short(batches: Batches) -> Batches:
    rows = 0
    with closing(batches):
        for batch in batches:
            yield batch
            if (rows := rows + len(batch)) > _SMALLEST_CHUNK:
                raise _NoTradeYet


def find_inputs(ticks: Any, context: ReadContext) -> list[TickInput]:
    """`ticks` is a path, folder or glob, a list of those, or a table in memory."""
    paths = [ticks] if isinstance(ticks, str | os.PathLike) else ticks
    is_unordered = isinstance(paths, Iterator | set) and not isinstance(paths, io.IOBase)
    if is_unordered:
        paths = ticks = list(paths)
    if not (isinstance(paths, list | tuple) and all(isinstance(one, str | os.PathLike) for one in paths)):
        return [TickInput(MemoryTable(ticks), context)]
    files = find_files(sorted(paths, key=str) if is_unordered else paths, context.notes)
    context = replace(context, is_only_file=len(files) == 1, is_beside_others=len(files) > 1)
    return [TickInput(file, context) for file in files]


def stands_in(name: str, inputs: list[TickInput]) -> bool:
    """Whether the inputs' one symbol is no real name, as UNNAMED or the `book` of book.csv."""
    return not (looks_like_ticker(name) or any(one.start.symbols and one.start.has_symbols for one in inputs))


def rows_per_chunk(inputs: list[TickInput]) -> int:
    if len(inputs) < 2:
        return _CHUNK_ROWS
    # Files that start on one day are likely to overlap, and then each gets a smaller share of memory.
    days = Counter(int(one.start.keys[0]) // DAY for one in inputs if len(one.start.keys))
    at_once = max(1, len(inputs) // 32, *days.values())
    return min(_CHUNK_ROWS, max(_SMALLEST_CHUNK, _ROWS_IN_MEMORY // at_once // 2))


def merged(inputs: list[TickInput], rows: int, *, keeps_keys: bool) -> Batches:
    if len(inputs) == 1 and not keeps_keys:
        yield from inputs[0].read(rows)
        return
    read = Overlaps(inputs).read
    yield from merge(
        [MergeInput(one.start, partial(read, one, rows), partial(one.peek, rows)) for one in inputs],
        keeps_keys=keeps_keys,
    )


def _checked(batches: Batches, context: ReadContext) -> Batches:
    """Passes one input's batches on, and raises if too many rows are unreadable or out of order."""
    bad_share, order = BadShareCheck(context.options), OrderCheck(context.config)

    night = NightSessionCheck(context)

    def counted() -> Iterator[SourceBatch]:
        for batch in batches:
            bad_share.count(batch)
            yield on_calendar_days(batch, context) if context.options.night_session else batch
        bad_share.judge()

    with closing(batches):
        if isinstance(context.options, EventOptions):
            yield from batches
            return
        if context.options.sort:
            context.notes.add("Rows were sorted by time.")
            yield from sort_by_time(context.batch_filter(counted()))
            return
        for batch in context.batch_filter(counted()):
            order.check(batch)
            night.check(batch)
            yield batch


def _as_quotes(batch: SourceBatch) -> SourceBatch:
    """Takes only bids and asks from --quotes, so that it adds no trade."""
    if (is_quote := are_quotes(batch)).all():
        return batch
    bid, ask, nothing = batch.column("bid"), batch.column("ask"), np.full(len(batch), np.nan)
    kind = np.full(len(batch), QUOTE_CODE, np.int8)
    columns: dict[str, Any] = {
        "kind": kind,
        "ts": batch.ts,
        "price": nothing,
        "size": nothing,
        "bid": bid,
        "ask": ask,
    }
    rows = np.flatnonzero(is_quote | ~np.isnan(bid) | ~np.isnan(ask))
    quotes = replace(batch, columns=columns, id_hashes=None).take(rows)
    return quotes.with_left_out((), {"not_a_quote": len(batch) - len(rows)})


def for_python(sentence: str) -> str:
    """Respells flags as keywords, since a table in memory can only have come from Python."""
    sentence = re.sub(
        r"--(sort|from-bars|keep-flagged|unadjusted)\b",
        lambda flag: flag[1].replace("-", "_") + "=True",
        sentence,
    )
    sentence = re.sub(r"--((?:quote-)?columns) (\w+=\w+(?:,\w+=\w+)*)", _as_dict, sentence)
    return re.sub(r"(?<![\w'-])--([a-z][a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", sentence)


def _as_dict(flag: re.Match[str]) -> str:
    return flag[1].replace("-", "_") + "=" + json.dumps(dict(pair.split("=") for pair in flag[2].split(",")))
