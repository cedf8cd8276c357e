"""The engine: ticks in, and the bars, signals and labels that they complete out."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from firsttouch.engine import tables
from firsttouch.engine.config.changes import changes
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.errors import FirsttouchError, SnapshotError
from firsttouch.engine.kernel import loop
from firsttouch.engine.kernel.input import Chunker, event_id_of
from firsttouch.engine.kernel.jit import compile_now, run_loop
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.output import Collector, RowDetails
from firsttouch.engine.kernel.records import SIGNALS, Chunk
from firsttouch.engine.kernel.rejects import waiting_as_rejects
from firsttouch.engine.models.memory import ModelMemory
from firsttouch.engine.models.runner import ModelRunner
from firsttouch.engine.snapshot import schedules, state
from firsttouch.engine.snapshot.format import read, require_fit, write
from firsttouch.engine.status import SymbolStatus, symbol_status, warnings
from firsttouch.engine.step import OutputRecords, Step, build_table
from firsttouch.engine.ticks import Reject, Row, TickBatch

AnyEngine = TypeVar("AnyEngine", bound="Engine")


class Engine:
    """Runs any number of interleaved symbols. The output depends only on the config and the ticks."""

    def __init__(self, config: Config, extensions: Extensions | None = None) -> None:
        extensions = extensions or Extensions()
        self._start(extensions.declared_in(config), extensions)

    def _start(self, config: Config, extensions: Extensions, *, config_is_callers: bool = True) -> None:
        self.config = config
        self.extensions, self._callers_config = extensions, config if config_is_callers else None
        self._memory = Memory(config)
        self._chunker = Chunker(self._memory)
        self._models = ModelMemory(self._memory, extensions.resolve(config, config_is_callers))
        self._model_runner = ModelRunner(self._memory, self._models)
        self._collector = Collector(self._memory, self._model_runner.run)
        self._interrupted = False
        self.changes: list[str] = []
        """After a restore, how `meta` and `fills` differ from the snapshot's."""
        self.schemas = tables.schemas(self._memory.templates.feature_names)
        compile_now()

    def process(self, ticks: TickBatch | Row) -> Step:
        self._require_uninterrupted()
        if isinstance(ticks, Row):
            return self._run([(0, self._chunker.single(ticks))], RowDetails(event_ids=event_id_of(ticks)), ())
        details = RowDetails(ticks.place, ticks.columns.get("event_id"))
        return self._run(self._chunker.chunks(ticks), details, ticks.unread)

    def _run(
        self,
        chunks: Iterable[tuple[int, Chunk]],
        details: RowDetails,
        unread: Sequence[Reject],
    ) -> Step:
        memory, cursor = self._memory, self._memory.cursor
        rows: list[OutputRecords] = []
        rejects = [(-1, reject) for reject in unread]
        for cursor["chunk_start"], chunk in chunks:
            self._interrupted = True
            cursor["position"] = 0
            while (need := run_loop(memory.arrays, chunk)) != loop.DONE:
                if need == loop.NEEDS_SYMBOL:
                    self._chunker.register_new(chunk)
                    continue
                if need == loop.NEEDS_SCHEDULE:
                    position = cursor["position"]
                    memory.extend_schedule(chunk.indexes[chunk.codes[position]], int(chunk.ts[position]))
                    continue
                self._collector.collect(rows, rejects, details)
                if need == loop.NEEDS_DECISION:
                    self._model_runner.decide(int(cursor["candidate"]))
                elif cursor["symbol"] >= 0:
                    memory.grow_for(int(cursor["symbol"]))
        self._collector.collect(rows, rejects, details)
        self._collector.collect_positions(rows)
        self._collector.note_places(details.place)
        self._interrupted = False
        return Step(self.schemas, rows, rejects)

    def give_only(self, tables: Iterable[str]) -> None:
        """Saves the work for the others, rejects aside. Without "positions", there can be no snapshot."""
        self._collector.tables = frozenset(tables)

    @property
    def symbols(self) -> list[str]:
        """The symbols that have had any row but a clock row, sorted."""
        symbols = self._memory.symbols
        counts = symbols["counts"]
        seen = symbols["screen"]["ticks_seen"] + symbols["quote"]["rows"] + symbols["adjustments"]["count"]
        seen += counts["outside_session"] + symbols["waiting_events"]["transient"]["count"]
        seen += (counts["rejected_quotes"] + counts["rejected_other"] + counts["rejected_events"]).sum(axis=1)
        return sorted(self._memory.names[: len(seen)][seen > 0])

    @property
    def pending(self) -> int:
        """Ticks that the screen still holds."""
        return int(self._memory.symbols["queue"]["held"].sum())

    @property
    def outside_session(self) -> int:
        """Trades and quotes that were skipped because their market was closed."""
        return int(self._memory.symbols["counts"]["outside_session"].sum())

    def clocks(self, symbols: Iterable[str]) -> list[int | None]:
        """The time of each symbol's last used tick."""
        clock = self._memory.symbols["clock"]
        times, started, indexes = clock["ts"], clock["started"], map(self._memory.indexes.get, symbols)
        return [int(times[index]) if index is not None and started[index] else None for index in indexes]

    def candle_ends(self) -> dict[str, int]:
        """For each symbol whose last used tick was a candle, when that was complete."""
        candles, indexes = self._memory.symbols["candle"], self._memory.indexes
        last = {symbol: candles[indexes[symbol]] for symbol in self.symbols}
        return {symbol: int(candle["end"]) for symbol, candle in last.items() if candle["is_last"]}

    def open_signals(self) -> pa.Table:
        """The signals that have not resolved, by symbol and then in entry order."""
        memory = self._memory
        each = [memory.unlabelled_rows(memory.indexes[symbol], SIGNALS) for symbol in self.symbols]
        rows = np.concatenate([np.zeros(0, np.int64), *each])
        pieces = [self._collector.signal_rows("open", rows, np.full(len(rows), -1))] if each else []
        return build_table(self.schemas["open"], pieces)

    def waiting_events(self) -> list[Reject]:
        """The given events that wait for their entry price, as the rejects that they are if none comes."""
        memory = self._memory
        waiting = np.flatnonzero(memory.symbols["waiting_events"]["transient"]["count"]).tolist()
        return [
            one
            for index in sorted(waiting, key=memory.names.__getitem__)
            for one in waiting_as_rejects(memory, index)
        ]

    def status(self) -> dict[str, SymbolStatus]:
        return symbol_status(self._memory, self._models, self.symbols)

    def warnings(self) -> list[str]:
        return [*warnings(self._memory), *self._models.warnings()]

    def snapshot(self, groups: Iterable[str] | None = None, *, with_fitted: bool = True) -> bytes:
        """The whole state, or that of some groups, as plain data.

        A caller that keeps the fitted models elsewhere can leave them out, and give them to `restore`.
        """
        self._require_uninterrupted()
        assert "positions" in self._collector.tables
        contents = state.save(self._memory, self._models, groups)
        if with_fitted:
            by_digest = {model.digest: model for model in self.extensions.fitted_for(self.config).values()}
            contents.fitted = [by_digest[digest].data for digest in sorted(by_digest)]
        return write(contents)

    @property
    def outruns_snapshot(self) -> bool:
        """Whether rows now depend on trading hours that the last snapshot does not hold."""
        return schedules.outrun_snapshot(self._memory)

    def require_storable(self) -> None:
        """Fails now if `snapshot` would fail later."""
        self._models.require_storable()

    @classmethod
    def restore(cls, data: bytes, config: Config | None = None, extensions: Extensions | None = None) -> Self:
        """Goes on from a snapshot, with its own config or one that differs only in `meta` and `fills`."""
        return _restored(cls, data, config, extensions or Extensions())

    @staticmethod
    def stored_config(data: bytes) -> Config:
        """The config that a snapshot was made with."""
        return read(data)[1]

    def absorb(self, data: bytes) -> None:
        """Takes over the groups in another engine's snapshot."""
        self._require_uninterrupted()
        contents, stored = read(data)
        require_fit(contents, stored, self.config)
        if both := sorted(
            self._memory.indexes.keys() & contents.symbols or self._memory.markets.keys() & contents.groups
        ):
            raise SnapshotError(f"this engine already has a state for {both[0]}")
        self._interrupted = True
        state.load(contents, stored, self._memory, self._models)
        self._interrupted = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through a snapshot, because parts of the engine are views of others."""
        return _restored, (type(self), self.snapshot(), self._callers_config, self.extensions)

    def _require_uninterrupted(self) -> None:
        if self._interrupted:
            raise FirsttouchError(
                "this engine was stopped in the middle of a step; restore it from a snapshot"
            )


def _restored(kind: type[AnyEngine], data: bytes, config: Config | None, extensions: Extensions) -> AnyEngine:
    contents, stored = read(data)
    extensions = extensions.holding(contents.fitted)
    wanted = extensions.declared_in(config).inheriting(stored) if config else extensions.declared_in(stored)
    require_fit(contents, stored, wanted)
    engine = kind.__new__(kind)
    engine._start(wanted, extensions, config_is_callers=config is not None)
    state.load(contents, stored, engine._memory, engine._models)
    engine.changes = changes(wanted, stored)
    return engine
