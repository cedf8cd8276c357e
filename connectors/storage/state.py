"""The state file: what a replay needs to continue from an earlier one. Plain data, so it runs no code."""

import hashlib
import os
import struct
from functools import cached_property
from pathlib import Path
from typing import Any

import msgpack
import msgspec

from firsttouch.connectors.storage.disk import explain_os_errors
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.snapshot.format import read

MAGIC = b"firsttouch state"
VERSION = 4
_HEADER = struct.Struct(f"<{len(MAGIC)}sH32s")
"""The magic, the version, and the SHA-256 of the msgpack map that follows."""


class ReplayState(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """The contents of a state file. The field names are stored."""

    snapshot: bytes
    """For Engine.restore."""
    seen_ticks: Any
    trade_ids: Any
    unreadable: dict[str, int]
    """Rows that could not be read, by reason, over all runs."""
    unreadable_marks: bytes
    """Hashes of those rows, for SeenUnreadable."""
    read_options: dict[str, Any] = {}
    """For RememberedOptions. Version 1 has none."""
    runs: int
    first_id: str | None
    """The id that the state had after its first run, shared by all later runs. None until the second run."""
    has_tables: bool
    """Whether the last run kept its rows in an output folder."""
    waiting_quotes: Any = None
    """For WaitingQuotes. Version 1 has none."""
    adjustments: Any = None
    """For Adjuster. Earlier states have none. It and `events` have a `day_start` from version 4 on."""
    reader_memory: Any = None
    """For ReaderMemory. Earlier states have none."""
    candles: Any = None
    events: Any = None
    """For CandleEnds and EventPlacer, from version 3 on."""
    implied: dict[str, dict[str, Any]] | None = None
    """The settings that its first input implied, from version 3 on."""
    ambiguous: int = 0
    """Labels whose last candle reached both barriers, over all runs."""
    bars_as_trades: bool = True
    """Before version 3, --from-bars made a trade of each close. A state that began so goes on so."""

    @property
    def seen(self) -> SeenTicks:
        return SeenTicks.from_state(self.seen_ticks)

    @property
    def symbols(self) -> list[str]:
        """Read without restoring the engine, which could need the user's code."""
        contents, _ = read(self.snapshot)
        return list(contents.symbols)

    @property
    def stamp(self) -> dict[str, Any]:
        """Identifies this state. run.json holds it, to show which state its folder belongs to."""
        state_id = hashlib.sha256(self._body).hexdigest()[:16]
        return {"id": state_id, "first_id": self.first_id or state_id, "runs": self.runs}

    def to_bytes(self) -> bytes:
        return _HEADER.pack(MAGIC, VERSION, hashlib.sha256(self._body).digest()) + self._body

    @cached_property
    def _body(self) -> bytes:
        return bytes(msgpack.packb(msgspec.structs.asdict(self)))


def read_state(path: str | os.PathLike[str]) -> ReplayState:
    path = Path(path)
    with explain_os_errors("read the state", path), path.open("rb") as file:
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
        state = msgspec.convert(msgpack.unpackb(body, strict_map_key=False), ReplayState)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise SnapshotError(f"{path}: the state is damaged: {error}") from None
    # The id is a hash of the stored bytes. A later release might pack the same fields differently.
    vars(state)["_body"] = body
    return state
