"""The state file: what a replay needs to continue from an earlier one. Plain data, so it runs no code."""

import hashlib
import os
import struct
from functools import cached_property
from pathlib import Path
from typing import Any

import msgpack
import msgspec

from firsttouch.connectors.storage.disk import explained
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.errors import SnapshotError

MAGIC = b"firsttouch state"
VERSION = 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sH32s")
"""The magic, the version, and the SHA-256 of the msgpack map that follows."""


class State(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    snapshot: bytes
    """For Engine.restore."""
    seen_ticks: Any
    trade_ids: Any
    unreadable: dict[str, int]
    """Rows that could not be read, by reason, over all runs."""
    unreadable_marks: bytes
    """Fingerprints of those rows, to know them again."""
    runs: int
    first_id: str | None
    """The id that this state had after its first run, if that is past. It names the whole line of states."""
    has_tables: bool
    """Whether the last run kept its rows in an output folder."""

    @property
    def seen(self) -> SeenTicks:
        return SeenTicks.from_state(self.seen_ticks)

    @property
    def stamp(self) -> dict[str, Any]:
        """What run.json holds to tie its folder to this very state."""
        state_id = hashlib.sha256(self._body).hexdigest()[:16]
        return {"id": state_id, "first_id": self.first_id or state_id, "runs": self.runs}

    def to_bytes(self) -> bytes:
        return _HEADER.pack(MAGIC, VERSION, hashlib.sha256(self._body).digest()) + self._body

    @cached_property
    def _body(self) -> bytes:
        return bytes(msgpack.packb(msgspec.structs.asdict(self)))


def read_state(path: str | os.PathLike[str]) -> State:
    path = Path(path)
    with explained("read the state", path), path.open("rb") as file:
        header = file.read(_HEADER.size)
        if not header.startswith(MAGIC):
            found = "something else" if header else "nothing"
            raise SnapshotError(
                f"{path}: not a state file from `firsttouch replay --state`; it holds {found}"
            )
        body = file.read()
    _, version, checksum = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    if version > VERSION:
        raise SnapshotError(
            f"{path}: state format {version} is from a later release; "
            f"this one reads format {VERSION}, so upgrade firsttouch"
        )
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise SnapshotError(f"{path}: the state is damaged or cut short; restore it from a backup")
    try:
        state = msgspec.convert(msgpack.unpackb(body, strict_map_key=False), State)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise SnapshotError(f"{path}: the state is damaged: {error}") from None
    # Its id must stay that of the stored bytes, however a later release would pack the same fields.
    vars(state)["_body"] = body
    return state
