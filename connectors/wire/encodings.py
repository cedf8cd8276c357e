"""What tick messages and row messages share: two encodings, told apart by the first byte."""

from typing import Literal

import msgspec

SCHEMA_VERSION = 1

Encoding = Literal["msgpack", "json"]
RowFormat = Literal["msgpack", "json", "avro"]
"""Avro is made from msgpack as it is sent, and turned back as it is fetched."""

AVRO_MARK = b"\0"
"""The first byte of an Avro message whose schema is in a registry."""
UNKNOWN_SCHEMA = "unknown_schema"

UNDECODABLE = (msgspec.MsgspecError, ValueError, OverflowError, RecursionError)
"""What msgspec raises on bad bytes. Invalid UTF-8 is a plain ValueError."""

_MSGPACK_MAP = frozenset(bytes([byte]) for byte in [*range(0x80, 0x90), 0xDE, 0xDF])


def encoding_of(message: bytes) -> Encoding:
    """Every message of ours is a map, and no JSON text starts as a msgpack map does."""
    return "msgpack" if message[:1] in _MSGPACK_MAP else "json"


def can_name_a_field(key: str) -> bool:
    """msgspec refuses a Struct's key that JSON would have to escape."""
    return key.isprintable() and '"' not in key and "\\" not in key


def later_version(version: int, known: int = SCHEMA_VERSION) -> str:
    return (
        f"schema_version {version} is from a later release; this one reads version {known}. "
        "Upgrade firsttouch"
    )
