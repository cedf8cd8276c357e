"""Turns a message's bytes into plain data, within the stated limits."""

import codecs
import re
from typing import Any

import msgspec
import numpy as np

from firsttouch.connectors.sources.limits import MAX_MESSAGE_BYTES, MAX_NESTING, MAX_RECORDS

# Fractions stay text, since a float cannot hold epoch seconds to the nanosecond.
_decode_json = msgspec.json.Decoder(float_hook=str).decode
_decode_msgpack = msgspec.msgpack.Decoder().decode
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_MOST_CONTAINERS = 4 * MAX_RECORDS
_KEEP_ALIVES = (b"", b"ping", b"pong")


class UnreadableMessage(Exception):
    """A message, or a record in one, that cannot be read. `reason` and `detail` go into its reject."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


def decode(message: bytes | None) -> Any:
    """JSON or msgpack. A tombstone or a bare keep-alive gives an empty list."""
    if not message:
        return []
    if len(message) > MAX_MESSAGE_BYTES:
        raise UnreadableMessage(
            "too_large", f"the message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MB"
        )
    try:
        if message[0] >= 0x80:
            if not message.startswith(codecs.BOM_UTF8):
                return _within_limits(_decode_msgpack(message))
            message = message.removeprefix(codecs.BOM_UTF8)
        if len(message) > 2 * MAX_NESTING and message.count(b"{") + message.count(b"[") > MAX_NESTING:
            _check_json_limits(message)
        return _decode_json(message)
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError) as error:
        if message.strip().lower() in _KEEP_ALIVES:
            return []
        raise UnreadableMessage(
            "unreadable_message", f"the message is not JSON or msgpack ({error!s:.100})"
        ) from None


def _check_json_limits(message: bytes) -> None:
    # "[" and "{" differ in one bit, as do "]" and "}".
    folded = np.frombuffer(_STRING.sub(b"", message).translate(None, _NOT_BRACKETS), np.uint8) | 32
    if (
        np.cumsum(np.where(folded == ord("{"), np.int8(1), np.int8(-1)), dtype=np.int32).max(initial=0)
        > MAX_NESTING
    ):
        raise _too_deep()
    if len(folded) > 2 * _MOST_CONTAINERS:
        raise too_many_records()


def _within_limits(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return value
        if len(containers) > _MOST_CONTAINERS or sum(map(len, containers)) > 4 * _MOST_CONTAINERS:
            raise too_many_records()
        level = [
            one
            for item in containers
            for one in ([*item, *item.values()] if isinstance(item, dict) else item)
        ]
    raise _too_deep()


def too_many_records() -> UnreadableMessage:
    return UnreadableMessage(
        "too_large", f"the message holds over {MAX_RECORDS:,} records, which is the limit"
    )


def _too_deep() -> UnreadableMessage:
    return UnreadableMessage(
        "too_deep", f"the message is nested more than {MAX_NESTING} deep, which is the limit"
    )
