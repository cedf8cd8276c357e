"""The state of all symbols after the last batch, whether one engine had them or several."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import pyarrow as pa

from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.ticks import Reject


class FinalState(Protocol):
    """An Engine is one of these."""

    def status(self) -> dict[str, SymbolStatus]: ...

    def open_signals(self) -> pa.Table: ...

    def waiting_events(self) -> list[Reject]: ...

    def warnings(self) -> list[str]: ...

    def snapshot(self) -> bytes: ...


class EngineEnd(NamedTuple):
    """What one engine ended with, as data that can be sent to another process."""

    status: dict[str, SymbolStatus]
    open_signals: pa.Table
    waiting_events: list[Reject]
    warnings: list[str]
    snapshot: bytes | None

    @classmethod
    def of(cls, engine: Engine, *, keeps_state: bool) -> Self:
        snapshot = engine.snapshot(with_fitted=False) if keeps_state else None
        return cls(
            engine.status(), engine.open_signals(), engine.waiting_events(), engine.warnings(), snapshot
        )


class MergedFinalState:
    """That of several engines together."""

    def __init__(self, ends: list[EngineEnd], new_engine: Callable[[], Engine]) -> None:
        self._ends = ends
        self._new_engine = new_engine

    def status(self) -> dict[str, SymbolStatus]:
        return dict(sorted(pair for end in self._ends for pair in end.status.items()))

    def open_signals(self) -> pa.Table:
        return pa.concat_tables(end.open_signals for end in self._ends).sort_by("symbol")

    def waiting_events(self) -> list[Reject]:
        return sorted(
            (one for end in self._ends for one in end.waiting_events), key=lambda one: one.symbol or ""
        )

    def warnings(self) -> list[str]:
        return [warning for end in self._ends for warning in end.warnings]

    def snapshot(self) -> bytes:
        engine = self._new_engine()
        for end in self._ends:
            assert end.snapshot is not None
            engine.absorb(end.snapshot)
        return engine.snapshot()
