"""A snapshot's bytes: checksummed, versioned, plain data.

The header is that of `stored_header`, and the body is msgpack.
"""

from typing import Any

import msgspec

from firsttouch.engine.config.changes import conflicts
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.snapshot.columns import StoredTable
from firsttouch.engine.snapshot.migrations import VERSION, migrate
from firsttouch.engine.snapshot.schedules import StoredSchedule
from firsttouch.engine.stored_header import checked_body, with_header
from firsttouch.engine.ticks import Place

MAGIC = b"FTSNAPSH"

MALFORMED = (
    msgspec.MsgspecError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)
"""What code raises on a body whose checksum is right and whose contents are not."""


class Contents(msgspec.Struct):
    """The body of a snapshot at the current version.

    `places` and `models` are by symbol, and `pools` by group.
    `features`, among the tables, and `texts` have a row for each signal and then for each waiting event.
    `own_values` has, for each symbol, a row for each held tick and then one of the last known values.
    """

    config: dict[str, Any]
    symbols: list[str]
    groups: list[str]
    tables: dict[str, StoredTable]
    places: dict[str, dict[int, Place]]
    models: dict[str, Any]
    schedules: list[StoredSchedule] = []
    pools: dict[str, Any] = {}
    texts: dict[str, list[str | None]] = {}
    event_places: list[Place] = []
    own_values: StoredTable = {}
    fitted: list[bytes] = []
    """The file of each fitted model that the config names."""


def write(contents: Contents) -> bytes:
    return with_header(MAGIC, VERSION, msgspec.msgpack.encode(contents))


def read(data: bytes) -> tuple[Contents, Config]:
    """Opens a snapshot of this or any earlier version."""
    if not isinstance(data, bytes | bytearray | memoryview) or data[: len(MAGIC)] != MAGIC:
        raise SnapshotError("this is not a firsttouch snapshot, or its start is damaged")
    try:
        body, version, _ = checked_body(data, MAGIC, VERSION, "snapshot")
    except ValueError as error:
        raise SnapshotError(str(error)) from None
    try:
        contents = msgspec.convert(migrate(msgspec.msgpack.decode(body), version), Contents)
        return contents, Config.from_dict(contents.config)
    except MALFORMED as error:
        raise SnapshotError(f"the snapshot is damaged: {error}") from None


def require_fit(contents: Contents, stored: Config, wanted: Config) -> None:
    if differences := conflicts(wanted, stored, contents.symbols):
        raise SnapshotError(
            f"the stored state was made with another config: {'; '.join(differences[:5])}. "
            "Use the config that made it, or start afresh"
        )
