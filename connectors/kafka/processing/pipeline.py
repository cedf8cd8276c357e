"""One partition's messages in, encoded rows out. It does no I/O, so the same input gives the same bytes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
import pyarrow as pa

from firsttouch.connectors.kafka.apps.app import LiveApp, registry_needed
from firsttouch.connectors.kafka.apps.own_code import stored_config
from firsttouch.connectors.kafka.apps.records import (
    AppSettings,
    PartitionSnapshot,
    Position,
    WarmEventsProgress,
)
from firsttouch.connectors.kafka.client.reading import KafkaRecords
from firsttouch.connectors.kafka.client.sending import KeyAndValue
from firsttouch.connectors.kafka.processing.admission import Admission
from firsttouch.connectors.kafka.processing.record_rejects import as_sent, with_record_rejects
from firsttouch.connectors.kafka.processing.sent_ahead import SentAheadFilter
from firsttouch.connectors.kafka.processing.warm import WarmStart, cut_at_first_rows
from firsttouch.connectors.kafka.processing.warm_events import WarmEvents
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.wire.decoded import DecodedBatch
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.encodings import UNKNOWN_SCHEMA, Encoding
from firsttouch.connectors.wire.rejects import MAX_REJECT_BYTES, encode_rejects
from firsttouch.connectors.wire.rows import encode_rows, rows_to_table
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.step import Step
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.engine.ticks import Place, TickBatch

_ROW_BYTES = 500


class PipelineOutput(NamedTuple):
    """The encoded rows of one commit, and the position in the input after them."""

    position: Position
    messages: dict[str, list[KeyAndValue]]
    rejects: pa.Table | None
    avro_schemas: Mapping[str, pa.Schema] | None = None
    """Each table's, if the messages are to be sent as Avro."""


class Pipeline:
    """Decodes one partition's messages, runs its engine, and encodes the rows."""

    def __init__(self, app: LiveApp, partition: int, snapshot: PartitionSnapshot) -> None:
        """Raises SnapshotError if the snapshot's settings do not fit its engine."""
        self.partition = partition
        self.settings = snapshot.settings
        config = stored_config(self.settings.config, app.own_code)
        self.engine = Engine.restore(snapshot.engine, config, app.extensions)
        self.offset = snapshot.position.offset
        self.unread = Counter(snapshot.unread)
        self.skipped = Counter(snapshot.skipped)
        self.sent_ahead = SentAheadFilter(snapshot.sent_ahead)
        self.ticks = 0
        """The ticks processed since this object was made."""
        self.backlog = 0
        """Roughly the bytes that `drain` would give."""
        options = ReadOptions.of(**self.settings.read_options)
        reader = MessageReader.from_state(snapshot.reader, options, config)
        self._decoder = Decoder(reader, options, own_columns(config))
        self._admission = Admission(partition, config, self.engine.symbols)
        self._seen = SeenTicks.from_state(snapshot.seen)
        self._has_registry = app.cluster.registry is not None
        self._met_unknown_schema = False
        self._warm = app.warm
        self._still_warm = app.warm.not_begun(config, self.engine.symbols) if app.warm else {}
        self.warm_events = WarmEvents(app.warm, self.engine, snapshot.warm_events) if app.warm else None
        self._drained = snapshot.position
        self._last = snapshot.position.last
        self._steps: list[Step] = []
        self._reject_offsets: list[int | None] = []
        """For each reject in the steps, the message that made it known."""
        self._added_rows: dict[str, list[dict[str, Any]]] = {}

    @classmethod
    def empty(cls, app: LiveApp, partition: int, settings: AppSettings, offset: int) -> Self:
        config = stored_config(settings.config, app.own_code)
        reader = MessageReader(ReadOptions.of(**settings.read_options), config)
        engine, seen = Engine(config, app.extensions).snapshot(with_fitted=False), SeenTicks().to_state()
        snapshot = PartitionSnapshot(
            Position(offset), settings, engine, reader.to_state(), seen, unread={}, skipped={}
        )
        return cls(app, partition, snapshot)

    @property
    def assumptions(self) -> list[str]:
        """How vendors' messages have been read."""
        return self._decoder.reader.assumptions

    @property
    def needs_snapshot(self) -> bool:
        """Whether a recovery could get other rows from the input since the last snapshot.

        Its calendar library may differ, and an id that the schema registry did not know may be given out.
        """
        return self.engine.outruns_snapshot or self._met_unknown_schema

    def decode(self, records: KafkaRecords) -> list[DecodedBatch]:
        if self.settings.reads_avro and not self._has_registry:
            raise registry_needed()
        if self._has_registry and not self.settings.reads_avro:
            records = list(map(as_sent, records))
        partition = self.partition
        values = [record.value for record in records]
        runs = self._decoder.decode(values, lambda n: Place(None, None, partition, records[n].offset))
        return [with_record_rejects(run, records) if run.batch.unread else run for run in runs]

    def names_to_claim(self, runs: Sequence[DecodedBatch], records: KafkaRecords) -> list[str]:
        return self._admission.names_to_claim(runs, records)

    def process(
        self,
        runs: Sequence[DecodedBatch],
        records: KafkaRecords,
        owners: Mapping[str, int],
        *,
        reject_strays: bool,
    ) -> None:
        for run in runs:
            for admitted in self._admission.admit(run, records, owners, reject_strays=reject_strays):
                for part in cut_at_first_rows(admitted.batch, self._still_warm, self.engine.config):
                    self._step(part)
        self._last = (records[-1].offset, records[-1].timestamp)
        self.offset = records[-1].offset + 1

    def _step(self, batch: TickBatch) -> None:
        if (
            self._warm
            and self._still_warm
            and not self._still_warm.keys().isdisjoint(map(self.engine.config.group_of, batch.symbols))
        ):
            self._start_warm(self._warm, batch)
        if self._seen.catching_up:
            batch = self._seen.skip(batch, look_ahead=False)
        # After the skipping, so that a wrong stamp which the replay has rejected makes no event due.
        if self.warm_events:
            batch = self.warm_events.merged_into(batch)
        step = self.engine.process(batch)
        self.ticks += len(batch)
        if batch.skipped:
            self.skipped.update(batch.skipped)
        for reject in batch.unread:
            self.unread[reject.reason] += 1
            self._met_unknown_schema |= reject.reason == UNKNOWN_SCHEMA
            self.backlog += len(reject.payload or b"")
        if step.count("rejects"):
            self._reject_offsets += [reject.place.offset for reject in batch.unread]
            known_at = step.input_rows("rejects")[len(batch.unread) :]
            self._reject_offsets += [batch.place(row).offset for row in known_at.tolist()]
        if rows := sum(map(step.count, STREAMED_TABLES)):
            self.backlog += rows * _ROW_BYTES
            self._steps.append(step)

    def _start_warm(self, warm: WarmStart, batch: TickBatch) -> None:
        # A batch still lists the symbols of the strays that were taken out of it.
        present = (batch.symbols[code] for code in np.unique(batch.symbol_codes()))
        if groups := self._still_warm.keys() & map(self.engine.config.group_of, present):
            members = {name: self._still_warm.pop(name) for name in groups}
            self.state_positions(warm.move_into(self.engine, self._seen, members))
            if self.warm_events:
                self.warm_events.begin(groups)

    def state_positions(self, symbols: Mapping[str, SymbolStatus]) -> None:
        """Adds a row for each, for followers of the topic that may not know its position."""
        for symbol, status in symbols.items():
            if status.clock is not None:
                row = {"symbol": symbol, "ts": status.clock, "position": status.position}
                self.add_rows({"positions": [row]})

    def add_rows(self, tables: Mapping[str, list[dict[str, Any]]]) -> None:
        """Call it before their symbols' first tick since the last `drain`."""
        for name, rows in tables.items():
            self._added_rows.setdefault(name, []).extend(rows)
            self.backlog += len(rows) * _ROW_BYTES

    def drain(self, max_reject_bytes: int = MAX_REJECT_BYTES) -> PipelineOutput:
        """The rows since the last call. A reject is shortened to fit in `max_reject_bytes` bytes."""
        rows, digest = dict(self._drained.rows), self._drained.digest
        messages: dict[str, list[KeyAndValue]] = {}
        rejects, is_avro = None, self.settings.encoding == "avro"
        encoding: Encoding = "json" if self.settings.encoding == "json" else "msgpack"
        for name, table in self._take_tables().items():
            if name == "rejects":
                rejects, values = table, encode_rejects(table, encoding, max_reject_bytes)
            else:
                values = encode_rows(table, encoding)
            keys = table["symbol"].cast(pa.binary()).to_numpy().tolist()
            if not (unsent := self.sent_ahead.unsent(name, list(zip(keys, values, strict=True)))):
                continue
            messages[name], rows[name] = unsent, rows.get(name, 0) + len(unsent)
            # The bytes of rejects depend on the topic's size limit and the release.
            if name != "rejects":
                digest = (digest + sum(map(crc32, map(itemgetter(1), unsent)))) % 2**63
        self._drained = Position(self.offset, self._last, rows, digest)
        return PipelineOutput(self._drained, messages, rejects, self.engine.schemas if is_avro else None)

    def _take_tables(self) -> dict[str, pa.Table]:
        """The tables that have new rows."""
        step = Step.join(self._steps or [Step(self.engine.schemas)])
        tables = {name: step.table(name) for name in STREAMED_TABLES if step.count(name)}
        if self._reject_offsets:
            # The engine lists a batch's unread messages first. The order must not depend on the polls.
            tables["rejects"] = tables["rejects"].take(
                np.argsort(np.array(self._reject_offsets), stable=True)
            )
        for name, rows in self._added_rows.items():
            added = rows_to_table(rows, self.engine.schemas[name])
            tables[name] = pa.concat_tables([added, tables[name]]) if name in tables else added
        self._steps, self._reject_offsets, self._added_rows, self.backlog = [], [], {}, 0
        return tables

    def snapshot(self) -> PartitionSnapshot:
        """Call it right after `drain`."""
        assert not self._steps and not self._added_rows and self._drained.offset == self.offset
        self._met_unknown_schema = False
        return PartitionSnapshot(
            position=self._drained,
            settings=self.settings,
            engine=self.engine.snapshot(with_fitted=False),
            reader=self._decoder.reader.to_state(),
            seen=self._seen.to_state(),
            unread=dict(self.unread),
            skipped=dict(self.skipped),
            sent_ahead=self.sent_ahead.to_state(),
            warm_events=self.warm_events.to_state() if self.warm_events else WarmEventsProgress(),
        )
