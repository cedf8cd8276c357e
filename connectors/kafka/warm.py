"""Starts symbols from a replay's state."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from firsttouch.connectors.kafka.records import WarmState
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.ticks import NO_SYMBOL, TickBatch


class WarmStart:
    """Loads each symbol's warm state at its first live tick, when its partition becomes known."""

    def __init__(self, stored: WarmState) -> None:
        self._stored = stored
        self._loaded: tuple[Engine, SeenTicks] | None = None
        self._holding: dict[str, SymbolStatus] = {}

    def waiting(self, config: Config, present: Iterable[str]) -> set[str]:
        """The symbols of each group that has a warm state and no member among those `present`."""
        groups = {*map(config.group_of, self._stored.symbols)} - {*map(config.group_of, present)}
        return {symbol for group in groups for symbol in _members(config, group)}

    def move_into(self, engine: Engine, seen: SeenTicks, symbols: Iterable[str]) -> list[str]:
        """Loads the warm state of these symbols' groups into the engine, and returns the groups' members."""
        config = engine.config
        if self._loaded is None:
            self._loaded = (
                Engine.restore(self._stored.engine, config, engine.extensions),
                SeenTicks.from_state(self._stored.seen),
            )
            self._holding = {name: one for name, one in self._loaded[0].status().items() if one.position}
        groups = sorted({*map(config.group_of, symbols)})
        members = [symbol for group in groups for symbol in _members(config, group)]
        engine.absorb(self._loaded[0].snapshot(groups, with_fitted=False))
        theirs = self._loaded[1].only(members)
        theirs.begin_input()
        seen.absorb(theirs)
        return members

    def holding(self, moved: Iterable[str]) -> dict[str, SymbolStatus]:
        """Those of the symbols that `move_into` gave whose position is not 0."""
        return {symbol: self._holding[symbol] for symbol in moved if symbol in self._holding}


def cut_at_first_rows(batch: TickBatch, still_warm: set[str]) -> list[TickBatch]:
    """So that a clock row never reaches a symbol before its first live row, however messages are polled."""
    if not still_warm or NO_SYMBOL not in batch.symbols:
        return [batch]
    codes, firsts = np.unique(batch.symbol_codes(), return_index=True)
    cuts = sorted(row for code, row in zip(codes, firsts, strict=True) if batch.symbols[code] in still_warm)
    first, *others = map(batch.take, np.split(np.arange(len(batch)), cuts))
    return [first, *(replace(part, unread=(), skipped={}) for part in others)]


def _members(config: Config, group: str) -> Sequence[str]:
    if group not in config.groups:
        return [group]
    # A symbol outside the group may have its name, and is then moved with it.
    return [*config.groups[group].symbols, *([group] if config.group_of(group) == group else [])]
