"""Finds the records in a decoded message, and says what each is."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from firsttouch.connectors.sources.formats.decoding import UnreadableMessage
from firsttouch.connectors.sources.layouts.common_names import common_layout, kind_of_table
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.layouts.other_data import OtherData
from firsttouch.connectors.sources.layouts.paths import looks_like_ticker
from firsttouch.connectors.sources.layouts.recognise import bind, is_complete, recognise
from firsttouch.connectors.sources.layouts.row_types import NOT_TRADES, split_filter
from firsttouch.connectors.sources.layouts.table_head import TableHead
from firsttouch.connectors.sources.layouts.vendor_files import BITMEX
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from firsttouch.connectors.sources.layouts.with_options import with_options
from firsttouch.connectors.sources.limits import MAX_COLUMNS, MAX_RECORDS
from firsttouch.connectors.sources.options import EventOptions, QuoteOptions, ReadOptions
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import QUOTE, TRADE

MessageRecord = dict[Any, Any]
Classification = Layout | str | UnreadableMessage
"""A trade's or quote's layout, or the reason to skip the record, or why it cannot be read."""

NOT_A_TRADE = "not_a_trade"
QUOTE_WITHOUT_TIME = "quote_without_time"


def _spelled_plainly(tag: tuple[str, str]) -> tuple[str, str]:
    """The tag in lower case, unless it is one letter: "T" and "t" are different vendors' tags."""
    key, value = tag[0], tag[1].strip()
    return key, value.lower() if len(value) > 1 else value


_ENVELOPES = ("data", "payload", "results", "trades")
_TAGS = ("e", "ev", "T", "type")
_CONTROL_KEYS = {
    *("type", "event", "op", "action", "channel", "topic", "table", "method", "result", "success", "status"),
    *("info", "ping", "pong", "heartbeat", "subscribe", "error", "code", "msg", "message", "lastUpdateId"),
}
_NO_TRADES_INSIDE = re.compile("(?i)bid|ask|order|position|balance")
_LISTS = [layout for layout in VENDOR_MESSAGES if layout.header]
_TAGGED = {
    _spelled_plainly((layout.tag[0], value)): layout
    for layout in VENDOR_MESSAGES
    if layout.tag
    for value in layout.tag[1]
}
_OTHER_KINDS = {
    "quote": ("bookticker", "quote", "quotes", "q", "bbo"),
    "bar": ("kline", "candle", "bar", "am", "a", "b"),
}
_SHAPES_KEPT = 1024


class RecordClassifier:
    """Finds the records in decoded messages, and gives each its layout or the reason that it has none."""

    def __init__(self, options: ReadOptions) -> None:
        # Each message is recognised by itself, so what is not a quote is taken out later.
        if isinstance(options, QuoteOptions):
            options = ReadOptions(**vars(options.for_common_names()))
        self._options = options
        named = [*options.columns.values(), *(split_filter(text)[0] for text in options.where)]
        self._nested = [name for name in named if "." in name]
        self._by_position = any(name.isdecimal() for name in options.columns.values())
        self._by_shape: dict[tuple[Any, ...], Classification] = {}

    def of(
        self, message: Any, vendor: Layout | None = None, symbol: str | None = None
    ) -> Iterator[tuple[Classification, MessageRecord]]:
        """`vendor` and `symbol` are what the envelopes around the message say."""
        if type(message) is list:
            if not message:
                yield NOT_A_TRADE, {}
            elif type(message[0]) in (list, dict):
                for item in message:
                    yield from self.of(item, vendor, symbol)
            elif self._by_position:
                yield from self.of(
                    {str(position): cell for position, cell in enumerate(message, 1)}, None, symbol
                )
            elif symbol and (vendor := _vendor_of_list(message)):
                yield from self.of(
                    dict(zip(vendor.header.split(","), message, strict=False), symbol=symbol), vendor
                )
            else:
                detail = "the message is a list of bare values (see --columns)"
                yield UnreadableMessage("unknown_layout", detail), {}
        elif type(message) is dict and isinstance(self._options, EventOptions):
            yield self._classify(message, None), message
        elif type(message) is not dict:
            yield UnreadableMessage("unknown_layout", "the message is a single value, not a trade"), {}
        elif (inner := self._contents(message)) is None:
            record = self._flattened(message) if self._nested else message
            if type(record.get("hd")) is dict:  # Databento's header.
                record = record["hd"] | record
            found = self._classify(record, vendor)
            if type(found) is not Layout:
                yield from self._search(message, symbol) or [(found, record)]
            elif symbol and "symbol" not in found.columns:
                yield self._classify(record := {**record, "symbol": symbol}, vendor), record
            else:
                yield found, record
        elif _carries_ticks(message):
            vendor = BITMEX if message.get("table") == "trade" else vendor
            yield from self.of(inner, vendor, _symbol_in(message) or symbol)
        else:
            yield "quote" if str(message.get("table")).startswith("quote") else NOT_A_TRADE, {}

    def _search(
        self, envelope: MessageRecord, symbol: str | None
    ) -> list[tuple[Classification, MessageRecord]]:
        """The records under any key of a message that is no record itself, where some of them can be read."""
        found: list[tuple[Classification, MessageRecord]] = []
        if not _carries_ticks(envelope) or str(envelope.get("type"))[:30].lower() in NOT_TRADES:
            return found
        for key, value in envelope.items():
            if type(value) in (list, dict) and not _NO_TRADES_INSIDE.search(name := str(key)[:200]):
                own = _symbol_in(envelope) or (name if looks_like_ticker(name) else symbol)
                inside = list(islice(self.of(value, None, own), MAX_RECORDS + 1 - len(found)))
                if any(type(one) is Layout or _is_broken_trade(one, name) for one, _ in inside):
                    found += inside
        return found

    def _contents(self, message: MessageRecord) -> Any:
        """What an envelope such as {"data": [...]} holds, or None if the message is itself a record."""
        if not self._nested and "price" not in message:
            for key in _ENVELOPES:
                if key in message and type(message[key]) in (list, dict):
                    return message[key]
        return None

    def _flattened(self, message: MessageRecord) -> MessageRecord:
        """--columns price=trade.px reaches into a nested object."""
        record = dict(message)
        for name in self._nested:
            value: Any = message
            for key in name.split("."):
                value = value.get(key) if type(value) is dict else None
            if value is not None:
                record[name] = value
        return record

    def _classify(self, record: MessageRecord, vendor: Layout | None) -> Classification:
        """Records with the same keys and tag are of one kind, so the answer is cached."""
        tag = None
        for key in _TAGS:
            if (
                type(value := record.get(key)) is str
                and 0 < len(value) < 30
                and (key != "T" or value.isalpha())
            ):
                tag = key, value
                break
        kind = str(record["kind"])[:30] if "kind" in record else None
        shape = (vendor and vendor.title, tag, kind, *record)
        classification = self._by_shape.get(shape)
        if classification is None:
            classification = self._classify_anew(record, tag, vendor)
            if len(self._by_shape) >= _SHAPES_KEPT:
                self._by_shape.clear()
            if len(record) <= 200 and sum(len(str(key)) for key in record) < 5000:
                self._by_shape[shape] = classification
        return classification

    def _classify_anew(
        self, record: MessageRecord, tag: tuple[str, str] | None, vendor: Layout | None
    ) -> Classification:
        if len(record) > MAX_COLUMNS:
            return UnreadableMessage(
                "too_large", f"the record has more than {MAX_COLUMNS:,} keys, which is the limit"
            )
        names = [key for key in record if type(key) is str]
        head = TableHead(names, lambda: [[str(record[name])[:100] for name in names]], is_message=True)
        told = "price" in self._options.columns
        if isinstance(self._options, EventOptions):
            try:
                return recognise(head, self._options)
            except InputError as error:
                return UnreadableMessage("missing_field", str(error))
        try:
            if vendor := vendor or (_TAGGED.get(_spelled_plainly(tag)) if tag else None):
                bound = bind(vendor, head)
                if is_complete(bound) and "symbol" in bound.columns:
                    return with_options(bound, head, self._options)
                if vendor.kind is QUOTE:
                    return QUOTE.name
                if not told and not is_complete(common_layout(names, (), bars=False)):
                    roles = dict.fromkeys(("ts", "symbol", *vendor.kind.required))
                    needed = (vendor.columns.get(role, role) for role in roles)
                    missing = ", ".join(name for name in needed if not head.find(name))
                    return UnreadableMessage(
                        "missing_field", f"this is one of {vendor.title}, but lacks {missing}"
                    )
            elif tag and not told and _is_other_kind(tag, record):
                return next(
                    (kind for kind, words in _OTHER_KINDS.items() if tag[1].lower() in words), NOT_A_TRADE
                )
            return self._recognise(head)
        except OtherData as error:
            return "bar" if error.kind == "bars" else QUOTE.name
        except InputError as error:
            return self._classify_incomplete(names, error)

    def _recognise(self, head: TableHead) -> Layout:
        """A topic may mix its vendor's trades with ours, so a record need not fit --source."""
        try:
            return recognise(head, self._options)
        except InputError:
            if self._options.source is None:
                raise
            return recognise(head, replace(self._options, source=None))

    def _classify_incomplete(self, names: list[str], error: InputError) -> Classification:
        if {"b", "B", "a", "A"} <= set(names):
            return QUOTE.name if {"T", "E"}.intersection(names) else QUOTE_WITHOUT_TIME
        if kind_of_table(names) == "quotes":
            return UnreadableMessage("missing_field", str(error)) if "kind" in names else QUOTE_WITHOUT_TIME
        chosen = {role for role, name in self._options.columns.items() if name in names}
        found = chosen | {role for name in names for role in common_layout([name], (), bars=False).columns}
        if found.intersection(TRADE.required) - {"ts"} or {"ts", "kind"} <= set(names):
            return UnreadableMessage("missing_field", str(error))
        if not names or _CONTROL_KEYS.intersection(names) or any(key in names for key in _TAGS[:2]):
            return NOT_A_TRADE
        return UnreadableMessage("unknown_layout", str(error))


def _vendor_of_list(cells: list[Any]) -> Layout | None:
    row = "|".join(str(cell)[:40] for cell in cells[:10] if type(cell) not in (list, dict))
    return next((layout for layout in _LISTS if re.fullmatch(layout.shape, row)), None)


def _symbol_in(envelope: MessageRecord) -> str | None:
    names = (envelope.get(key) for key in ("symbol", "ticker", "instrument", "pair", "product_id"))
    return next((name for name in names if type(name) is str), None)


def _is_broken_trade(found: Classification, key: str) -> bool:
    is_broken = isinstance(found, UnreadableMessage) and found.reason == "missing_field"
    return is_broken and key.lower() in ("trade", "trades", "events", "params")


def _is_other_kind(tag: tuple[str, str], record: MessageRecord) -> bool:
    """Whether the tag marks something other than a trade.

    Trades often have a `type` too, such as "limit", so only known values of it count. Each of the other
    tags belongs to one vendor, whose trades have already been recognised.
    """
    key, value = tag
    if key == "type":
        return value.lower() in NOT_TRADES or ("product_id" in record and "sequence" in record)
    return "price" not in record


def _carries_ticks(envelope: MessageRecord) -> bool:
    if "table" in envelope:
        return envelope["table"] in ("trade", "quote")
    for key in ("channel", "topic"):
        if type(channel := envelope.get(key)) is str and "trade" not in channel.lower():
            return not any(word in channel.lower() for word in NOT_TRADES)
    return True
