"""One partition's messages in, encoded rows out. It does no I/O, so the same input gives the same bytes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
import pyarrow as pa

from firsttouch.connectors.kafka.admission import Admission
from firsttouch.connectors.kafka.app import LiveApp
from firsttouch.connectors.kafka.own_code import stored_config
from firsttouch.connectors.kafka.reading import KafkaRecords
from firsttouch.connectors.kafka.records import AppSettings, PartitionSnapshot, Position
from firsttouch.connectors.kafka.sending import KeyAndValue
from firsttouch.connectors.kafka.warm import WarmStart
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.sources.messages import MessageReader
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.wire.decoded import DecodedBatch
from firsttouch.connectors.wire.decoder import Decoder
from firsttouch.connectors.wire.rejects import encode_rejects
from firsttouch.connectors.wire.rows import encode_rows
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


class Pipeline:
    """Decodes one partition's messages, runs its engine, and encodes the rows."""

    def __init__(self, app: LiveApp, partition: int, snapshot: PartitionSnapshot) -> None:
        """Raises SnapshotError if the snapshot's settings do not fit its engine."""
        self.partition = partition
        self.settings = snapshot.settings
        config = stored_config(self.settings.config, app.own_code)
        self.engine = Engine.restore(snapshot.engine, config)
        self.offset = snapshot.position.offset
        self.unread = Counter(snapshot.unread)
        self.skipped = Counter(snapshot.skipped)
        self.ticks = 0
        """The ticks processed since this object was made."""
        self.backlog = 0
        """Roughly the bytes that `drain` would give."""
        options = ReadOptions.of(**self.settings.read_options)
        self._decoder = Decoder(MessageReader.from_state(snapshot.reader, options, config), options)
        self._admission = Admission(partition, config, self.engine.symbols)
        self._seen = SeenTicks.from_state(snapshot.seen)
        self._warm = app.warm
        self._still_warm = app.warm.waiting(config, self.engine.symbols) if app.warm else set()
        self._drained = snapshot.position
        self._last = snapshot.position.last
        self._steps: list[Step] = []
        self._stated_positions: list[dict[str, object]] = []

    @classmethod
    def empty(cls, app: LiveApp, partition: int, settings: AppSettings, offset: int) -> Self:
        config = stored_config(settings.config, app.own_code)
        reader = MessageReader(ReadOptions.of(**settings.read_options), config)
        engine, seen = Engine(config).snapshot(), SeenTicks().to_state()
        snapshot = PartitionSnapshot(
            Position(offset), settings, engine, reader.to_state(), seen, unread={}, skipped={}
        )
        return cls(app, partition, snapshot)

    @property
    def assumptions(self) -> list[str]:
        """How vendors' messages have been read."""
        return self._decoder.reader.assumptions

    def decode(self, records: KafkaRecords) -> list[DecodedBatch]:
        partition = self.partition
        values = [record.value for record in records]
        return self._decoder.decode(values, lambda n: Place(None, None, partition, records[n].offset))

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
                self._step(admitted.batch)
        self._last = (records[-1].offset, records[-1].timestamp)
        self.offset = records[-1].offset + 1

    def _step(self, batch: TickBatch) -> None:
        if self._warm and not self._still_warm.isdisjoint(batch.symbols):
            self._start_warm(self._warm, batch)
        if self._seen.catching_up:
            batch = self._seen.skip(batch, look_ahead=False)
        step = self.engine.process(batch)
        self.ticks += len(batch)
        if batch.skipped:
            self.skipped.update(batch.skipped)
        for reject in batch.unread:
            self.unread[reject.reason] += 1
            self.backlog += len(reject.payload or b"")
        if rows := sum(map(step.count, STREAMED_TABLES)):
            self.backlog += rows * _ROW_BYTES
            self._steps.append(step)

    def _start_warm(self, warm: WarmStart, batch: TickBatch) -> None:
        # A batch still lists the symbols of the strays that were taken out of it.
        present = (batch.symbols[code] for code in np.unique(batch.symbol_codes()))
        if first := self._still_warm.intersection(present):
            moved = warm.move_into(self.engine, self._seen, first)
            self._still_warm.difference_update(moved)
            self.state_positions(warm.holding(moved))

    def state_positions(self, symbols: Mapping[str, SymbolStatus]) -> None:
        """Adds a row for each, for followers of the topic that may not know its position.

        Call it before these symbols' first tick since the last `drain`.
        """
        for symbol, status in symbols.items():
            if status.clock is not None:
                self._stated_positions.append(
                    {"symbol": symbol, "ts": status.clock, "position": status.position}
                )
                self.backlog += _ROW_BYTES

    def drain(self, max_reject_bytes: int = 10**6) -> PipelineOutput:
        """The rows since the last call. A reject is shortened to fit in `max_reject_bytes` bytes."""
        rows, digest = dict(self._drained.rows), self._drained.digest
        messages: dict[str, list[KeyAndValue]] = {}
        rejects = None
        for name, table in self._take_tables().items():
            if name == "rejects":
                # Left out of the digest, as their bytes depend on the topic's size limit and the release.
                rejects, values = table, encode_rejects(table, self.settings.encoding, max_reject_bytes)
            else:
                values = encode_rows(table, self.settings.encoding)
                digest = (digest + sum(map(crc32, values))) % 2**63
            keys = table["symbol"].cast(pa.binary()).to_numpy().tolist()
            messages[name] = list(zip(keys, values, strict=True))
            rows[name] = rows.get(name, 0) + len(values)
        self._drained = Position(self.offset, self._last, rows, digest)
        return PipelineOutput(self._drained, messages, rejects)

    def _take_tables(self) -> dict[str, pa.Table]:
        """The tables that have new rows."""
        step = Step.join(self._steps or [Step(self.engine.schemas)])
        tables = {name: step.table(name) for name in STREAMED_TABLES if step.count(name)}
        if self._stated_positions:
            stated = pa.Table.from_pylist(self._stated_positions, self.engine.schemas["positions"])
            tables["positions"] = pa.concat_tables([stated, step.table("positions")])
        self._steps, self._stated_positions, self.backlog = [], [], 0
        return tables

    def snapshot(self) -> PartitionSnapshot:
        """Call it right after `drain`."""
        assert not self._steps and not self._stated_positions and self._drained.offset == self.offset
        return PartitionSnapshot(
            position=self._drained,
            settings=self.settings,
            engine=self.engine.snapshot(),
            reader=self._decoder.reader.to_state(),
            seen=self._seen.to_state(),
            unread=dict(self.unread),
            skipped=dict(self.skipped),
        )
