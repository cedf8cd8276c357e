"""Turns a partition's messages into ticks: our own formats here, all others through the vendors' reader."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.limits import MAX_MESSAGE_BYTES
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.wire import frames, single
from firsttouch.connectors.wire.columns import (
    KIND_CODES,
    SURELY_NANOSECONDS,
    TICKS_VERSION,
    OwnColumn,
    UnknownKind,
)
from firsttouch.connectors.wire.decoded import DecodedBatch, merged, no_ticks
from firsttouch.connectors.wire.encodings import UNDECODABLE, encoding_of, later_version
from firsttouch.connectors.wire.frames import CheckedFrame
from firsttouch.connectors.wire.single import SingleTicks
from firsttouch.engine.ticks import Place, Reject

Places = Callable[[int], Place]


class _FormatProbe(msgspec.Struct, gc=False):
    """Enough of a message to tell that it was meant as one of ours."""

    schema_version: Any = None
    ts: msgspec.Raw = msgspec.Raw()
    symbol: msgspec.Raw = msgspec.Raw()
    kind: Any = None


# The first byte of an array, or of packed values.
_COLUMN_STARTS = {
    "msgpack": {bytes([byte]) for byte in [*range(0x90, 0xA0), 0xC4, 0xC5, 0xC6, 0xDC, 0xDD]},
    "json": {b"["},
}
_PROBES = {
    "msgpack": msgspec.msgpack.Decoder(_FormatProbe).decode,
    "json": msgspec.json.Decoder(_FormatProbe).decode,
}


class Decoder:
    """Turns one partition's messages into batches of ticks.

    A bad message becomes a reject, never an error. How messages are split into calls changes nothing.
    `own_columns` are the names of the user's columns that messages may have.
    """

    def __init__(self, reader: MessageReader, options: ReadOptions, own_columns: Sequence[str] = ()) -> None:
        self.reader = reader
        self._own = [OwnColumn.named(name) for name in own_columns]
        self._singles = SingleTicks(self._own)
        self._reads_kind = "kind" not in options.columns
        # Options that reinterpret fields apply to our own single ticks too, so those then go to the reader.
        self._takes_ticks_as_sent = not (
            options.columns
            or options.symbol
            or options.where
            or options.time_unit
            or options.price_scale
            or options.side_means
            or options.side_values
        )

    def decode(self, values: Sequence[bytes | None], place: Places) -> list[DecodedBatch]:
        if self._takes_ticks_as_sent and (decoded := _all_single_ticks(self._singles, values, place)):
            return [decoded]
        # Each format is decoded in one go, since a batch for every stretch between junk would be slow.
        batches, others = (
            _plain_trades(self._singles, values, place)
            if self._takes_ticks_as_sent
            else ([], range(len(values)))
        )
        by_format = defaultdict[type, dict[int, Any]](dict)
        for number in others:
            item = self._classify(values[number])
            by_format[type(item)][number] = item
        for kind, found in by_format.items():
            numbers, items = list(found), list(found.values())
            if kind is self._singles.row_type:
                batches.append(_from_single_ticks(self._singles, items, numbers, place))
            elif kind is CheckedFrame:
                batches.append(_from_frames(items, numbers, place))
            elif kind is Reject:
                batches.append(
                    no_ticks([r._replace(place=place(n), payload=values[n]) for n, r in found.items()])
                )
            else:
                batches.append(self._from_vendors([values[n] for n in numbers], numbers, place))
        return [merged(batches)]

    def _classify(self, value: bytes | None) -> Any:
        """A single tick, a `CheckedFrame`, a `Reject`, or None for a message that is left to the reader."""
        if not value:
            return Reject("empty_message", detail="the message has no value")
        encoding = encoding_of(value)
        if self._takes_ticks_as_sent:
            try:
                tick = self._singles.decoders[encoding](value)
            except UNDECODABLE:
                pass
            else:
                return tick if self._singles.needs_no_reader(tick) else None
        if len(value) > MAX_MESSAGE_BYTES:
            return Reject("too_large", detail=f"a message may have {MAX_MESSAGE_BYTES:,} bytes")
        if (b"\xa2ts" if encoding == "msgpack" else b'"ts"') not in value and b"schema_version" not in value:
            return None
        try:
            frame = frames.read_frame(value, encoding, self._own)
        except UNDECODABLE as error:
            return _reject_if_ours(value, error, reads_kind=self._reads_kind)
        if frame.unused:
            self.reader.note_unused(frame.unused)
        return frame

    def _from_vendors(
        self, values: Sequence[bytes | None], numbers: list[int], place: Places
    ) -> DecodedBatch:
        places = [place(number) for number in numbers]
        index_at = {where: index for index, where in enumerate(places)}
        batch = self.reader.read(values, places.__getitem__)
        messages = np.array([numbers[index_at[batch.place(row)]] for row in range(len(batch))], np.intp)
        # The reader keeps only the start of a long message. Restore it: it is cut to fit when sent.
        unread = [
            reject._replace(payload=values[index_at[reject.place]]) if reject.payload else reject
            for reject in batch.unread
        ]
        return DecodedBatch(replace(batch, unread=unread), lambda: messages)


def _all_single_ticks(
    singles: SingleTicks, values: Sequence[bytes | None], place: Places
) -> DecodedBatch | None:
    """The fast path, for when every message is one of our single ticks. Otherwise None."""
    for decoders in (singles.trade_decoders, singles.decoders):
        with suppress(*UNDECODABLE, TypeError, IndexError):
            ticks = list(map(decoders[encoding_of(values[0] or b"")], values))
            break
    else:
        return None
    if decoders is singles.decoders and not all(map(singles.is_complete, ticks)):
        return None
    batch = singles.to_batch(ticks, place)
    if batch.ts.min() < SURELY_NANOSECONDS or not all(map(single.is_clean, batch.symbols)):
        return None
    return DecodedBatch(batch, lambda: np.arange(len(batch)))


def _plain_trades(
    singles: SingleTicks, values: Sequence[bytes | None], place: Places
) -> tuple[list[DecodedBatch], Sequence[int]]:
    """The fast path among other messages: the batch of plain trades, and the numbers of the others."""
    is_msgpack = any(encoding_of(value or b"") == "msgpack" for value in values[:16])
    decoded = map(singles.trade_decoders["msgpack" if is_msgpack else "json"], values)
    ticks: list[Any] = []
    others: list[int] = []
    while len(ticks) + len(others) < len(values):
        if len(others) > 16 + 4 * len(ticks):
            others += range(len(ticks) + len(others), len(values))
            break
        try:
            ticks.extend(decoded)
        except (*UNDECODABLE, TypeError):
            others.append(len(ticks) + len(others))
    if ticks:
        trades = _from_single_ticks(singles, ticks, np.delete(np.arange(len(values)), others).tolist(), place)
        if trades.batch.ts.min() >= SURELY_NANOSECONDS and all(map(single.is_clean, trades.batch.symbols)):
            return [trades], others
    return [], range(len(values))


def _from_single_ticks(
    singles: SingleTicks, ticks: list[Any], numbers: list[int], place: Places
) -> DecodedBatch:
    batch = singles.to_batch(ticks, lambda row: place(numbers[row]))
    return DecodedBatch(batch, lambda: np.array(numbers, np.intp))


def _from_frames(checked: list[CheckedFrame], numbers: list[int], place: Places) -> DecodedBatch:
    sizes = [frame.rows for frame in checked]
    ends = np.cumsum(sizes)
    batch = frames.frames_to_batch(checked, lambda row: place(numbers[ends.searchsorted(row, "right")]))
    return DecodedBatch(batch, lambda: np.repeat(np.array(numbers, np.intp), sizes))


def _reject_if_ours(value: bytes, error: Exception, *, reads_kind: bool) -> Reject | None:
    """Rejects a broken frame, or a message of a later version or kind. Any other may still be a vendor's."""
    encoding = encoding_of(value)
    with suppress(*UNDECODABLE):
        probe = _PROBES[encoding](value)
        if type(probe.schema_version) is int and probe.schema_version > TICKS_VERSION:
            return Reject("later_version", detail=later_version(probe.schema_version, TICKS_VERSION))
        if bytes(memoryview(probe.ts)[:1]) in _COLUMN_STARTS[encoding]:
            return Reject(
                "unknown_kind" if isinstance(error, UnknownKind) else "bad_frame", detail=str(error)
            )
        is_known = str(probe.kind or "").strip().lower() in ("", *KIND_CODES)
        if reads_kind and len(probe.ts) and len(probe.symbol) and not is_known:
            return Reject(
                "unknown_kind", detail=f"{UnknownKind(probe.kind)} (--columns kind=none ignores the key)"
            )
    return None
