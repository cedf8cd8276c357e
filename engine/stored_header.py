"""What snapshots and model files start with.

That is a magic word, the format version as 2 big-endian bytes, and the SHA-256 of the body that follows.
"""

import hashlib
from typing import NamedTuple


class CheckedBody(NamedTuple):
    """What follows a header, with the header's version and checksum."""

    body: memoryview
    version: int
    checksum: bytes


def with_header(magic: bytes, version: int, body: bytes) -> bytes:
    return magic + version.to_bytes(2) + hashlib.sha256(body).digest() + body


def checked_body(data: bytes, magic: bytes, latest: int, name: str) -> CheckedBody:
    """Of data that starts with `magic`. Raises ValueError with the cause, in which it is called `name`."""
    rest = memoryview(data)[len(magic) :]
    version, checksum, body = int.from_bytes(rest[:2]), bytes(rest[2:34]), rest[34:]
    if version > latest:
        raise ValueError(
            f"the {name} has format version {version}, and this release reads up to {latest}: "
            "it is from a later release, or damaged"
        )
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ValueError(f"the {name} is damaged: it is cut short or its checksum does not match")
    return CheckedBody(body, version, checksum)
