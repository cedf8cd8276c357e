"""The engine: ticks in, and the bars, signals and labels that they complete out."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from firsttouch.engine import tables
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.errors import FirsttouchError, SnapshotError
from firsttouch.engine.kernel import loop
from firsttouch.engine.kernel import records as layout
from firsttouch.engine.kernel.input import TickFeed
from firsttouch.engine.kernel.jit import compile_now, run_loop
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.kernel.output import Collector
from firsttouch.engine.models.runner import Desk
from firsttouch.engine.snapshot import format as snapshot
from firsttouch.engine.status import SymbolStatus, market_warnings, symbol_status
from firsttouch.engine.step import Rows, Step, build_table
from firsttouch.engine.ticks import Place, Reject, Tick, TickBatch, nowhere

AnyEngine = TypeVar("AnyEngine", bound="Engine")


class Engine:
    """Runs any number of interleaved symbols. The output depends only on the config and the ticks."""

    def __init__(self, config: Config, extensions: Extensions | None = None) -> None:
        extensions = extensions or Extensions()
        self._start(extensions.declared_in(config), extensions)

    def _start(self, config: Config, extensions: Extensions, *, config_is_callers: bool = True) -> None:
        self.config = config
        self._extensions, self._callers_config = extensions, config if config_is_callers else None
        self._store = Store(config)
        self._feed = TickFeed(self._store)
        self._desk = Desk(self._store, extensions.resolve(config, config_is_callers))
        self._collector = Collector(self._store, self._desk)
        self._interrupted = False
        self.schemas = tables.schemas(self._store.profiles.columns)
        compile_now()

    def process(self, ticks: TickBatch | Tick) -> Step:
        self._require_whole()
        if isinstance(ticks, Tick):
            return self._run([(0, self._feed.one(ticks))], nowhere, ())
        return self._run(self._feed.chunks(ticks), ticks.place, ticks.unread)

    def _run(
        self,
        chunks: Iterable[tuple[int, layout.Columns]],
        place: Callable[[int], Place],
        unread: Sequence[Reject],
    ) -> Step:
        store, cursor = self._store, self._store.cursor
        rows: list[Rows] = []
        rejects = [(-1, reject) for reject in unread]
        for cursor["first_row"], chunk in chunks:
            self._interrupted = True
            cursor["position"] = 0
            while (need := run_loop(store.memory, chunk)) != loop.DONE:
                if need == loop.NEEDS_SYMBOL:
                    self._feed.register_new(chunk)
                    continue
                self._collector.collect(rows, rejects, place)
                if need == loop.NEEDS_DECISION:
                    self._desk.decide(int(cursor["candidate"]))
                elif cursor["symbol"] >= 0:
                    store.make_room(int(cursor["symbol"]))
        self._collector.collect(rows, rejects, place)
        if cursor["unplaced"]:
            self._collector.note_places(place)
        self._interrupted = False
        return Step(self.schemas, rows, rejects)

    @property
    def symbols(self) -> list[str]:
        """The symbols that have had a tick, sorted."""
        arrived = self._store.symbols["screen"]["arrived"]
        return sorted(self._store.names[: len(arrived)][arrived > 0])

    @property
    def pending(self) -> int:
        """Ticks that the screen still holds."""
        return int(self._store.symbols["screen"]["held"].sum())

    def clocks(self, symbols: Iterable[str]) -> list[int | None]:
        """The time of each symbol's last used tick."""
        last = self._store.symbols["screen"]
        times, prices, indexes = last["ts"], last["price"], map(self._store.indexes.get, symbols)
        return [int(times[index]) if index is not None and prices[index] > 0 else None for index in indexes]

    def open_signals(self) -> pa.Table:
        """The signals that have not resolved, by symbol and then in entry order."""
        store = self._store
        books = store.symbols["books"][:, layout.SIGNALS]
        numbers = [store.open_in(books[store.indexes[symbol]]) for symbol in self.symbols]
        pieces = [self._collector.signal_rows("open", np.concatenate(numbers))] if numbers else []
        return build_table(self.schemas["open"], pieces)

    def status(self) -> dict[str, SymbolStatus]:
        return symbol_status(self._store, self._desk, self.symbols)

    def warnings(self) -> list[str]:
        return market_warnings(self._store)

    def snapshot(self, groups: Iterable[str] | None = None) -> bytes:
        """The whole state, or that of some groups, as plain data."""
        self._require_whole()
        return snapshot.write(self._store, self._desk, self._collector.places, groups)

    def require_storable(self) -> None:
        """Fails now if `snapshot` would fail later."""
        self._desk.require_storable()

    @classmethod
    def restore(cls, data: bytes, config: Config | None = None, extensions: Extensions | None = None) -> Self:
        """Goes on from a snapshot, with its own config or with one that fits it."""
        return _restored(cls, data, config, extensions or Extensions())

    @staticmethod
    def stored_config(data: bytes) -> Config:
        """The config that a snapshot was made with."""
        return snapshot.read(data)[1]

    def absorb(self, data: bytes) -> None:
        """Takes over the groups in another engine's snapshot."""
        self._require_whole()
        contents, stored = snapshot.read(data)
        snapshot.require_fit(contents, stored, self.config)
        if both := sorted(self._store.indexes.keys() & contents.symbols.keys()):
            raise SnapshotError(f"this engine already has a state for {both[0]}")
        self._interrupted = True
        snapshot.load(contents, self._store, self._desk, self._collector.places)
        self._interrupted = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through a snapshot, because parts of the engine are views of others."""
        return _restored, (type(self), self.snapshot(), self._callers_config, self._extensions)

    def _require_whole(self) -> None:
        if self._interrupted:
            raise FirsttouchError(
                "this engine was stopped in the middle of a step; restore it from a snapshot"
            )


def _restored(kind: type[AnyEngine], data: bytes, config: Config | None, extensions: Extensions) -> AnyEngine:
    contents, stored = snapshot.read(data)
    wanted = extensions.declared_in(config or stored)
    snapshot.require_fit(contents, stored, wanted)
    engine = kind.__new__(kind)
    engine._start(wanted, extensions, config_is_callers=config is not None)
    snapshot.load(contents, engine._store, engine._desk, engine._collector.places)
    return engine
