"""Vendors' messages, live or recorded."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec.msgpack import Ext

from firsttouch.connectors.sources.batches import NO_TIME, RawRows, SourceBatch, are_candles, join
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds, require_version
from firsttouch.connectors.sources.formats.decoding import UnreadableMessage, decode, too_many_records
from firsttouch.connectors.sources.layouts.classify import QUOTE_WITHOUT_TIME, MessageRecord, RecordClassifier
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.limits import MAX_RECORDS, RAW_TEXT_KEPT
from firsttouch.connectors.sources.mapping.mapper import RowMapper
from firsttouch.connectors.sources.mapping.totals import TotalsToSizes
from firsttouch.connectors.sources.mapping.venues import market_of
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.written_rows import CANDLE_NEEDS_END, WrittenRows, own_roles
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.ticks import CLOCK, Place, Reject, nowhere

VERSION = 1

_PAYLOAD_KEPT = 2**16
_MAPPERS_KEPT = 256
_MOST_NOTED = 10


class MessageMapper:
    """Turns vendors' messages into ticks.

    It groups their records by layout, maps each group as columns, and puts the ticks back in arrival order.
    """

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._records = RecordClassifier(context.options)
        # In a file, candles and events are read as a table's are, so a candle's end may be inferred.
        self._written = None if context.infers else WrittenRows(context.options)
        self._mappers: dict[str, RowMapper] = {}
        # A live record must name its symbol. A file may do so by its path instead: None until its first
        # records show which.
        is_named = bool(context.options.symbol) or "symbol" in context.options.columns
        self._needs_symbols = False if is_named else None if context.infers else True
        self.last_local_time: int | None = None

    def map(self, messages: Sequence[bytes | None], place: Callable[[int], Place]) -> SourceBatch:
        # Records are numbered as they are found, and `origins` gives each one's message. That number
        # travels in `Place.line` until the last step swaps in the message's real place.
        origins: list[int] = []
        groups: dict[int, tuple[Layout, list[MessageRecord], list[int]]] = {}
        unread, skipped = [], Counter[str]()
        records_of, written = self._records.of, self._written
        for index, message in enumerate(messages):
            try:
                decoded = decode(message)
                ours = written and written.layout_of(decoded)
                found: Any = [(ours, decoded)] if ours else records_of(decoded)
                if message and len(message) > MAX_RECORDS:
                    found = _within_record_limit(iter(found))
            except UnreadableMessage as error:
                # A copy, since its traceback would hold every message until the next garbage collection.
                found = [(UnreadableMessage(error.reason, error.detail), {})]
            for classification, record in found:
                if type(classification) is Layout:
                    group = groups.get(id(classification)) or groups.setdefault(
                        id(classification), (classification, [], [])
                    )
                    group[1].append(record)
                    group[2].append(len(origins))
                elif type(classification) is str:
                    skipped[classification] += 1
                else:
                    unread.append(
                        Reject(classification.reason, Place(line=len(origins)), detail=classification.detail)
                    )
                origins.append(index)

        if skipped[QUOTE_WITHOUT_TIME]:
            self._context.notes.add(
                "Quotes with no time, such as Binance's spot book ticker, were skipped. "
                "To use them, write each as ts, symbol, bid and ask, with the time at which it came."
            )
        if self._written:
            groups = {
                key: (self._as_live(one, records), records, rows)
                for key, (one, records, rows) in groups.items()
            }
        batch = self._map_groups(list(groups.values())).with_left_out(unread, skipped)
        if self._written:
            batch = _without_endless_candles(batch)
        numbered = batch.place
        return replace(
            batch,
            place=lambda row: place(origins[numbered(row).line or 0]),
            unread=_with_origins(batch.unread, origins, messages, place),
            layout=None,
        )

    @property
    def layouts(self) -> list[Layout]:
        """Those of the records so far."""
        return [mapper.layout for mapper in self._mappers.values()]

    def _as_live(self, layout: Layout, records: list[MessageRecord]) -> Layout:
        """The layout with the user's columns under the keys that `publish` gives them. Notes other keys."""
        if layout.kind.has_own_columns:
            own = own_roles(self._context.options.own_columns, records[0])
            layout = replace(layout, columns={**layout.columns, **own}) if own else layout
        # A known vendor's other keys are its own.
        if not layout.title:
            used = {"kind", "schema_version", *layout.used_columns()}
            unused = [key for key in dict.fromkeys(chain.from_iterable(records)) if key not in used]
            _note_unused([key for key in unused if type(records[0].get(key)) is not dict], self._context)
        return layout

    def _map_groups(self, groups: list[tuple[Layout, list[MessageRecord], list[int]]]) -> SourceBatch:
        # Records whose keys differ only in order, or in what is not used, share a layout and so a mapper.
        merged: dict[str, tuple[Layout, list[tuple[int, MessageRecord]]]] = {}
        for layout, records, numbers in groups:
            merged.setdefault(repr(layout), (layout, []))[1].extend(zip(numbers, records, strict=True))
        priced = [(layout, len(rows)) for layout, rows in merged.values() if layout.kind is not CLOCK]
        if self._needs_symbols is None and priced:
            named = sum(count for layout, count in priced if "symbol" in layout.columns)
            self._needs_symbols = 2 * named >= sum(count for _, count in priced)
        if len(merged) > 1 and (self._context.options.tz or self._has_new_symbols(merged)):
            # Arrival order decides the hour that comes twice in autumn, and which venue has the plain name.
            ordered = sorted((row[0], key, row) for key, (_, rows) in merged.items() for row in rows)
            runs = groupby(ordered, key=itemgetter(1))
            return join([self._map_rows(key, merged[key][0], [row for *_, row in run]) for key, run in runs])
        parts = [
            self._map_rows(key, layout, sorted(rows, key=itemgetter(0)))
            for key, (layout, rows) in merged.items()
        ]
        if len(parts) <= 1:
            return parts[0] if parts else SourceBatch.empty()
        batch = join(parts)
        return batch.take(np.argsort([batch.place(row).line or 0 for row in range(len(batch))]))

    def _has_new_symbols(self, merged: dict[str, tuple[Layout, list[tuple[int, MessageRecord]]]]) -> bool:
        """Whether a record may be the first to give its symbol a venue."""
        for layout, rows in merged.values():
            symbol, exchange = layout.columns.get("symbol"), layout.columns.get("exchange")
            for _, record in rows if layout.venue or exchange else ():
                if str(record.get(symbol)) not in self._context.memory.venues and (
                    not exchange or market_of(_scalar(record[exchange])[:200], is_sure=layout.contracts)
                ):
                    return True
        return False

    def _map_rows(self, key: str, layout: Layout, rows: list[tuple[int, MessageRecord]]) -> SourceBatch:
        if self._needs_symbols and "symbol" not in layout.columns and layout.kind is not CLOCK:
            detail = "the record names no symbol (see --symbol and --columns)"
            unnamed = [Reject("missing_field", Place(line=number), detail=detail) for number, _ in rows]
            return SourceBatch.empty().with_left_out(unnamed, {})
        if key not in self._mappers:
            if len(self._mappers) >= _MAPPERS_KEPT:
                self._mappers.clear()
            self._mappers[key] = RowMapper(layout, self._context)
        mapper, numbers = self._mappers[key], [number for number, _ in rows]
        columns = {name: _as_text([record[name] for _, record in rows]) for name in layout.used_columns()}
        local_time = mapper.reader.times["ts"].local_time
        local_time.last = self.last_local_time
        batch = mapper.map(RawRows(columns, lambda row: Place(line=numbers[row]), lambda row: ""))
        self.last_local_time = local_time.last
        return batch


def _without_endless_candles(batch: SourceBatch) -> SourceBatch:
    """A live candle's end cannot be inferred from the next one's stamp."""
    if (
        "end" not in batch.columns
        or not (endless := are_candles(batch) & (batch.columns["end"] == NO_TIME)).any()
    ):
        return batch
    codes = batch.symbol_codes()
    rejects = [
        Reject("missing_field", batch.place(row), batch.symbols[codes[row]], detail=CANDLE_NEEDS_END)
        for row in np.flatnonzero(endless).tolist()
    ]
    return batch.take(np.flatnonzero(~endless)).with_left_out(rejects, {})


def _note_unused(keys: Sequence[str], context: ReadContext) -> None:
    for key in keys[:_MOST_NOTED]:
        context.notes.add(
            "These keys are ignored: {}. Numbers on trades, candles and events become features if "
            "features.columns names them.",
            quoted(key),
        )


def _within_record_limit(records: Iterator[Any]) -> list[Any]:
    kept = list(islice(records, MAX_RECORDS + 1))
    if len(kept) > MAX_RECORDS:
        raise too_many_records()
    return kept


def _as_text(values: list[Any]) -> pa.Array:
    """Every value as text, so that how one is read never depends on the types of its neighbours."""
    texts = [
        value if type(value) is str else str(value) if type(value) is int else _scalar(value)
        for value in values
    ]
    return pa.array(texts, pa.large_string())


def _scalar(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is bytes:
        return value.decode(errors="replace")
    # A nested value must be rejected. U+FFFD in front makes it unreadable in every role, even as a symbol.
    return f"\ufffd{value!s:.50}" if type(value) in (list, dict, Ext) else str(value)


def _with_origins(
    unread: Sequence[Reject],
    origins: list[int],
    messages: Sequence[bytes | None],
    place: Callable[[int], Place],
) -> list[Reject]:
    """The rejects in arrival order, each with the place and the text of its message."""
    placed, previous = [], None
    for reject in sorted(unread, key=lambda reject: reject.place.line or 0):
        index = origins[reject.place.line or 0]
        message = messages[index] or b""
        # One copy of a message is enough, however many of its records are bad.
        payload = None if index == previous else message[:_PAYLOAD_KEPT]
        is_text = index != previous and (message[:1] < b"\x80" or message[:1] == b"\xef")
        raw = message[:RAW_TEXT_KEPT].decode(errors="replace") if is_text else None
        placed.append(reject._replace(place=place(index), raw=raw, payload=payload))
        previous = index
    return placed


class MessageReader:
    """Reads one partition's messages into ticks, and drops the trades that were sent twice.

    A bad message becomes a reject, never an error. How messages are split into calls changes nothing.

    >>> message = b'{"e":"trade","s":"ETHUSDT","t":7,"p":"2500.5","q":"0.2","T":1704067200000,"m":true}'
    >>> ticks = MessageReader(ReadOptions()).read([message, message], lambda index: Place(offset=index))
    >>> ticks.price.tolist(), ticks.column("side").tolist(), ticks.skipped
    ([2500.5], [-1], {'duplicate': 1})
    """

    def __init__(
        self, options: ReadOptions, config: Config | None = None, memory: ReaderMemory | None = None
    ) -> None:
        self._context = ReadContext(options, config, infers=False, memory=memory or ReaderMemory())
        self._totals = TotalsToSizes(self._context.memory.totals, of_files=False)
        self._mapper = MessageMapper(self._context)
        self._trade_ids = TradeIds()

    def read(self, values: Sequence[bytes | None], place: Callable[[int], Place]) -> SourceBatch:
        return self._totals.sizes(self._trade_ids.drop_repeats(self._mapper.map(values, place)))

    def note_unused(self, keys: Sequence[str]) -> None:
        _note_unused(keys, self._context)

    @property
    def assumptions(self) -> list[str]:
        return self._context.notes.sentences()

    def to_state(self) -> dict[str, Any]:
        """Plain data for msgpack."""
        return {
            "version": VERSION,
            "trade_ids": self._trade_ids.to_state(),
            "last_local_time": self._mapper.last_local_time,
            "memory": self._context.memory.to_state(),
        }

    @classmethod
    def from_state(cls, plain: Any, options: ReadOptions, config: Config | None = None) -> Self:
        require_version(plain, VERSION, "message reader's data")
        if not isinstance(plain.get("last_local_time"), int | None):
            raise SnapshotError("the stored message reader's data are damaged")
        reader = cls(options, config, ReaderMemory.from_state(plain.get("memory")))
        reader._trade_ids = TradeIds.from_state(plain.get("trade_ids"))
        reader._mapper.last_local_time = plain.get("last_local_time")
        return reader


def compile_readers() -> None:
    """Loads or compiles the readers' numba code, so that the first message does not wait for it."""
    message = b'{"ts":"2024-01-01T00:00:00Z","symbol":"A","price":1,"size":1,"trade_id":"a"}'
    MessageReader(ReadOptions()).read([message], nowhere)
