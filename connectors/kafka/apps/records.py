"""What an app stores in its state and meta topics.

A message is a msgpack map with a `type` and a `version`. A record too large for one message goes as
compressed parts, and takes effect at its last part. Tags and field names are stored, so they must not change.
"""

import uuid
import zlib
from typing import Any

import msgspec

from firsttouch.connectors.sources.stored_rows import StoredRows
from firsttouch.connectors.wire.encodings import UNDECODABLE, RowFormat
from firsttouch.engine.errors import SnapshotError

VERSION = 3

ROW_FORMAT = 4
"""Raise it when the same ticks and settings give rows of other bytes: a new column, or another model."""

_PART_BYTES = 512 * 1024
_PART_OVERHEAD = 128


class StateRecord(msgspec.Struct, tag_field="type", kw_only=True):
    """Base of all that is written to the state topic or the meta topic."""

    version: int = VERSION


class AppSettings(StateRecord, tag="settings"):
    """The settings that decide how input is read, what is computed and how rows are encoded."""

    config: dict[str, Any]
    read_options: dict[str, Any]
    encoding: RowFormat
    reads_avro: bool | msgspec.UnsetType = msgspec.UNSET
    """Whether the app has been given a schema registry. A stored address could steal a worker's login."""


class WarmState(msgspec.Struct):
    """A replay's state, from which the symbols of a new app start."""

    engine: bytes
    seen: Any
    symbols: list[str]
    events: StoredRows = msgspec.field(default_factory=StoredRows)
    """The user's events that wait for later prices."""


class AppDefinition(StateRecord, tag="app"):
    """An app's input topic and first settings. If the meta topic has several, the first counts."""

    topic: str
    partitions: int
    settings: AppSettings
    warm: WarmState | None = None


class Claim(StateRecord, tag="claim"):
    """Assigns symbols and groups to the partition that they came on. The first claim on a name counts."""

    partition: int
    names: list[str]


class ModelFile(StateRecord, tag="model"):
    """A fitted model, as `ft.save_model` wrote it. It comes before any settings that name it."""

    data: bytes


class Position(msgspec.Struct):
    """How far a partition has come: the next input offset, and a count and digest of all rows so far.

    `last` is the offset and timestamp of the last message read. It shows if the topic has been replaced.
    """

    offset: int
    last: tuple[int, int] | None = None
    rows: dict[str, int] = {}
    digest: int = 0


class TakeoverMarker(StateRecord, tag="marker"):
    """A partition's new owner writes this first. No transaction before it is still open."""


class Progress(StateRecord, tag="progress"):
    """Ends each transaction. `ends` are the offsets past the last row in each table's topic.

    `row_format` is that of the rows since the last snapshot.
    """

    position: Position
    ends: dict[str, int]
    row_format: int = ROW_FORMAT


class SentAhead(msgspec.Struct):
    """Rows that an earlier release committed for ticks which this one was still holding. See sent_ahead.py.

    `rows` has the seq and the checksum of each, by table and symbol. `columns` are those in a checksum.
    `differing` are the symbols for which such rows were then not reproduced.
    """

    rows: dict[str, dict[str, list[tuple[int, int]]]] = {}
    columns: dict[str, list[str]] = {}
    differing: list[str] = []


class WarmEventsProgress(msgspec.Struct):
    """What has become of a warm state's waiting events on one partition. See warm_events.py.

    `added` is how many have gone to the engine, for each group that has had a row. `copies` is how often
    each has come in the topic too, by its mark.
    """

    added: dict[str, int] = {}
    copies: dict[int, int] = {}


class PartitionSnapshot(StateRecord, tag="snapshot"):
    """All that is needed to go on with a partition from `position`."""

    position: Position
    settings: AppSettings
    engine: bytes
    reader: Any
    seen: Any
    unread: dict[str, int]
    skipped: dict[str, int]
    sent_ahead: SentAhead = msgspec.field(default_factory=SentAhead)
    warm_events: WarmEventsProgress = msgspec.field(default_factory=WarmEventsProgress)


class RecordPart(StateRecord, tag="part"):
    """One piece of a compressed record that is too large for a message."""

    id: bytes
    index: int
    count: int
    data: bytes


class _Versioned(msgspec.Struct):
    """Any record, read only for its version."""

    version: int


_decode = msgspec.msgpack.Decoder(
    AppSettings
    | AppDefinition
    | Claim
    | ModelFile
    | TakeoverMarker
    | Progress
    | PartitionSnapshot
    | RecordPart
).decode
_decode_version = msgspec.msgpack.Decoder(_Versioned).decode


def encode_record(record: StateRecord, limit: int) -> list[bytes]:
    """Messages of at most `limit` bytes."""
    whole = msgspec.msgpack.encode(record)
    size = min(limit - _PART_OVERHEAD, _PART_BYTES)
    if len(whole) <= size:
        return [whole]
    packed, name = zlib.compress(whole, 1), uuid.uuid4().bytes
    starts = range(0, len(packed), size)
    return [
        msgspec.msgpack.encode(RecordPart(name, index, len(starts), packed[start : start + size]))
        for index, start in enumerate(starts)
    ]


def _migrated(record: StateRecord, version: int) -> StateRecord:
    """In version 1, bets filled at the print, and rows had no columns for fills. 3 only added fields."""
    record.version = VERSION
    if isinstance(record, AppDefinition | PartitionSnapshot):
        _migrated(record.settings, version)
    elif version == 1 and isinstance(record, AppSettings):
        record.config["fills"] = {"kind": "print"}
    elif version == 1 and isinstance(record, Progress):
        record.row_format = 1
    return record


class StateRecordReader:
    """Turns one partition's messages, in order, back into records."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._parts: dict[bytes, dict[int, bytes]] = {}

    def read(self, message: bytes | None) -> StateRecord | None:
        """None for a part that completes nothing."""
        try:
            if (version := _decode_version(message or b"").version) > VERSION:
                raise SnapshotError(
                    f"topic {self._topic} has state of version {version}, from a later release; "
                    f"this one reads version {VERSION}. Upgrade firsttouch"
                )
            record: StateRecord = _decode(message or b"")
            if not isinstance(record, RecordPart):
                return _migrated(record, version)
            parts = self._parts.setdefault(record.id, {})
            parts[record.index] = record.data
            if len(parts) < record.count:
                return None
            del self._parts[record.id]
            return self.read(zlib.decompress(b"".join(parts[index] for index in sorted(parts))))
        except SnapshotError:
            raise
        except (*UNDECODABLE, zlib.error) as error:
            raise SnapshotError(
                f"topic {self._topic} holds a message that is damaged or not firsttouch's ({error}). "
                "Start again with a new --app"
            ) from None
