"""Recorded messages, one a line, or a single JSON document."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.formats.columnar import places_from
from firsttouch.connectors.sources.formats.lines import LineReader, TextBlock
from firsttouch.connectors.sources.layouts.classify import QUOTE_WITHOUT_TIME
from firsttouch.connectors.sources.layouts.other_data import OtherData
from firsttouch.connectors.sources.limits import MAX_MESSAGE_BYTES
from firsttouch.connectors.sources.messages import MessageMapper
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, EVENT, Place

_RECEIVED_AT = rb"\d[\d:.TZ+-]{8,40}[ \t]+"
"""Recorders often put their own time in front of each message."""
_STAMP = re.compile(rb"(?m)^" + _RECEIVED_AT + rb"(?=[\[{])")
_JSON_LINE = re.compile(rb"(" + _RECEIVED_AT + rb")?\s*(\[\s*)?(\{\s*(\"|\}|$)|\[\s*([\[\d]|$))")
_BLOCK_BYTES = 2**20
"""Decoded messages take many times the memory of their text."""


def looks_like_json(head: bytes) -> bool:
    lines = [line for line in head[:20_000].split(b"\n", 20)[:20] if line.strip()][:5]
    fits = [bool(_JSON_LINE.match(line[:200].rstrip())) for line in lines]
    return any(fits[:1]) or 2 * sum(fits) > len(fits)


def read_json_lines(lines: LineReader, name: str, context: ReadContext) -> Iterator[SourceBatch]:
    mapper = MessageMapper(context)
    lines.block_bytes = min(lines.block_bytes, _BLOCK_BYTES)
    blocks = lines.blocks(MAX_MESSAGE_BYTES)
    ticks, skipped = 0, Counter[str]()
    for messages, place in _messages(blocks, name):
        batch = mapper.map(messages, place)
        ticks += len(batch)
        skipped.update(batch.skipped)
        # Where the records are candles or events, the first stands for all, as a table's header does.
        layout = next((one for one in mapper.layouts[:1] if one.kind in (CANDLE, EVENT)), None)
        unread = [reject._replace(payload=None) for reject in batch.unread]
        yield replace(batch, unread=unread, layout=layout)
    others = {
        "books": skipped["quote"],
        "bars": skipped["bar"],
        QUOTE_WITHOUT_TIME: skipped[QUOTE_WITHOUT_TIME],
    }
    if not ticks and any(others.values()):
        raise OtherData(max(others, key=others.__getitem__))


def _messages(blocks: Iterator[TextBlock], name: str) -> Iterator[tuple[list[bytes], Callable[[int], Place]]]:
    first = next(blocks)
    first_lines = first.text.lstrip().split(b"\n", 2)[:2]
    spans_lines = first_lines[0].rstrip().endswith((b"[", b"{")) or (
        first_lines[0].startswith(b"[{") and first_lines[0].rstrip().endswith(b",")
    )
    if spans_lines:
        document = bytearray()
        for block in chain([first], blocks):
            document += block.text
            if len(document) > MAX_MESSAGE_BYTES:
                limit = f"{MAX_MESSAGE_BYTES // 2**20} MB"
                raise InputError(
                    f"a JSON document may be at most {limit}; write one trade a line (JSON Lines)"
                )
        yield [bytes(document)], places_from(name, 1)
        return

    for block in chain([first], blocks):
        text = _STAMP.sub(b"", block.text) if _STAMP.search(block.text[:10_000]) else block.text
        rows = [line.removeprefix(codecs.BOM_UTF8).strip() for line in text.split(b"\n")]
        numbers = [number for number, line in enumerate(rows, block.first_line) if line]
        yield [line for line in rows if line], _places(name, numbers)


def _places(name: str, lines: list[int]) -> Callable[[int], Place]:
    return lambda message: Place(name, lines[message])
