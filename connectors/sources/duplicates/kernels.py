"""The compiled loops behind `trade_ids.py`. Hashes are stored, so the hash function must never change."""

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.operators.compiled import entry_point

Hashes = NDArray[np.uint64]
Links = NDArray[np.uint16]

_OFFSET_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF, _LOW_HALF = np.uint64(32), np.uint64(0xFFFFFFFF)
_ZERO, _SPACE, _PLUS = b"0 +"


@entry_point
def hash_text(offsets: NDArray[np.int64], data: NDArray[np.uint8], hashes: Hashes) -> None:
    """Fills `hashes`: a whole number gives itself plus one, and other text its FNV-1a hash.

    A blank gives 0, which means no id. So does an id that a spreadsheet has rounded, such as 3.8E+09.
    """
    for row in range(len(hashes)):
        hashed, number, rounded = _OFFSET_BASIS, np.int64(0), False
        length = digits = 0
        for at in range(offsets[row], offsets[row + 1]):
            byte = np.int64(data[at])
            if byte != _SPACE:
                hashed = (hashed ^ np.uint64(byte)) * _PRIME
                number = number * 10 + (byte - _ZERO)
                digits += int(_ZERO <= byte <= _ZERO + 9)
                rounded |= bool(byte == _PLUS and data[at - 1] | 32 == ord("e") and digits < length < 16)
                length += 1
        hashes[row] = (
            np.uint64(0) if not length or rounded else np.uint64(number + 1) if digits == length else hashed
        )


@entry_point
def add_details(ids: Hashes, ts: NDArray[np.int64], prices: Hashes, sizes: Hashes, hashes: Hashes) -> None:
    """Fills `hashes` with the ids, their upper halves changed by each trade's millisecond, price and size."""
    for row in range(len(ids)):
        mixed = _OFFSET_BASIS
        for value in (np.uint64(abs(ts[row] // 1_000_000)), prices[row], sizes[row]):
            mixed = (mixed ^ value ^ (value >> _HALF)) * _GOLDEN
            mixed ^= mixed >> _HALF
        hashes[row] = ids[row] ^ ((mixed | np.uint64(1)) << _HALF)


@entry_point
def mark_new(
    ids: Hashes, hashes: Hashes, is_new: NDArray[np.bool_], ring: Hashes, links: Links, count: int
) -> int:
    """Marks the hashes that are not in `ring`, adds them to it, and returns the count of all ever added.

    0.1.0 stored the bare id, so that counts as a match too, until it has left the ring. The two have the
    same lower half, and so the same bucket.

    `ring` holds the latest hashes, and its length is a power of two. `links` is a chained hash table over
    it: links[slot] is the next older slot of the same bucket plus one, and the rest of `links` holds each
    bucket's newest slot plus one. Nothing is ever unlinked. Instead, a search stops at a slot that is not
    older than the one before, since that slot has been overwritten.
    """
    size = len(ring)
    for row in range(len(hashes)):
        hashed = hashes[row]
        is_new[row] = True
        if ids[row] == 0:
            continue
        start = size + (np.int64(((hashed & _LOW_HALF) * _GOLDEN) >> np.uint64(40)) & (2 * size - 1))
        link, age = int(links[start]), -1
        while link and (count - link) & (size - 1) > age:
            if ring[link - 1] == hashed or ring[link - 1] == ids[row]:
                is_new[row] = False
                break
            age = (count - link) & (size - 1)
            link = int(links[link - 1])
        if is_new[row]:
            slot = count & (size - 1)
            ring[slot], links[slot], links[start] = hashed, links[start], slot + 1
            count += 1
    return count
