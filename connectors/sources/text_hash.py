"""A hash of text that is the same in every process. States hold its values, so it must not change."""

from hashlib import blake2b


def text_hash(text: str) -> int:
    """64 bits, unsigned."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())
