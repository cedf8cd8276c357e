"""Rejects as messages. One that quotes a large message is cut, so that it can always be sent."""

import pyarrow as pa

from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.connectors.wire.rows import encode_rows
from firsttouch.engine.ticks import Reject

MAX_REJECT_BYTES = 10**6

_KEY_AND_FRAMING = 64
_CUT_SHORT = " (cut short: the message has "


def cut_short(detail: str | None, size: int) -> str:
    """The detail of a reject that holds only the start of a message of `size` bytes."""
    return detail if detail and _CUT_SHORT in detail else f"{(detail or '')[:200]}{_CUT_SHORT}{size:,} bytes)"


def within_limit(reject: Reject) -> Reject:
    """Drops what could never be sent, so that it is not held and copied until the commit."""
    if reject.payload is None or len(reject.payload) <= MAX_REJECT_BYTES:
        return reject
    detail = cut_short(reject.detail, len(reject.payload))
    return reject._replace(detail=detail, payload=reject.payload[:MAX_REJECT_BYTES])


def encode_rejects(table: pa.Table, encoding: Encoding, limit: int) -> list[bytes]:
    """Messages that fit, with their keys, in `limit` bytes."""
    messages = encode_rows(table, encoding)
    sizes = [len(symbol or b"") for symbol in table["symbol"].cast(pa.binary()).to_pylist()]
    for row, message in enumerate(messages):
        if len(message) > (space := limit - sizes[row] - _KEY_AND_FRAMING):
            messages[row] = _shortened(table.slice(row, 1), encoding, space)
    return messages


def _shortened(reject: pa.Table, encoding: Encoding, space: int) -> bytes:
    def with_values(**values: object) -> bytes:
        changed = reject
        for name, value in values.items():
            field = reject.schema.field(name)
            changed = changed.set_column(
                reject.schema.get_field_index(name), field, pa.array([value], field.type)
            )
        return encode_rows(changed, encoding)[0]

    payload = reject["payload"][0].as_py() or b""
    detail = cut_short(reject["detail"][0].as_py(), len(payload))
    spare = max(0, space - len(with_values(detail=detail, raw=None, payload=b"")) - 8)
    # Base64 takes four bytes for three.
    return with_values(
        detail=detail, raw=None, payload=payload[: spare * 3 // 4 if encoding == "json" else spare]
    )
