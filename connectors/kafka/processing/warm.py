"""Starts symbols from a replay's state."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from firsttouch.connectors.kafka.apps.records import WarmState
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.stored_rows import StoredRows
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.storage.state import read_state
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.status import SymbolStatus
from firsttouch.engine.ticks import NO_SYMBOL, TickBatch


def read_warm_state(path: Path) -> WarmState:
    state = read_state(path)
    events = StoredRows.of(EventPlacer(state.events).waiting)
    return WarmState(state.snapshot, state.seen.to_state(), state.symbols, events)


class WarmStart:
    """Loads each symbol's warm state at its first live tick, when its partition becomes known."""

    def __init__(self, stored: WarmState) -> None:
        self.waiting_events = stored.events.batch()
        """The user's events that the replay's prices had not reached."""
        self._stored = stored
        self._restored: tuple[Config, Engine, dict[str, SymbolStatus]] | None = None

    def not_begun(self, config: Config, present: Iterable[str]) -> dict[str, list[str]]:
        """The stored symbols of each group that has no member among those `present`."""
        groups = defaultdict(list)
        for symbol in self._stored.symbols:
            groups[config.group_of(symbol)].append(symbol)
        begun = {*map(config.group_of, present)}
        return {group: members for group, members in groups.items() if group not in begun}

    def move_into(
        self, engine: Engine, seen: SeenTicks, groups: Mapping[str, list[str]]
    ) -> dict[str, SymbolStatus]:
        """Loads some of the groups that `not_begun` gave. Returns the members whose position is not 0."""
        stored_engine, holding = self._restore(engine)
        members = [symbol for group in sorted(groups) for symbol in groups[group]]
        engine.absorb(stored_engine.snapshot(groups, with_fitted=False))
        theirs = self._seen.only(members)
        theirs.begin_input()
        seen.absorb(theirs)
        return {symbol: holding[symbol] for symbol in members if symbol in holding}

    def engine_like(self, live: Engine) -> Engine:
        """The replay's engine, under the live one's config."""
        return self._restore(live)[0]

    @cached_property
    def _seen(self) -> SeenTicks:
        return SeenTicks.from_state(self._stored.seen)

    def _restore(self, live: Engine) -> tuple[Engine, dict[str, SymbolStatus]]:
        # Under another model it has lost what it had learned, and a recovery may need that again.
        if self._restored is None or self._restored[0] != live.config:
            engine = Engine.restore(self._stored.engine, live.config, live.extensions)
            holding = {name: one for name, one in engine.status().items() if one.position}
            self._restored = live.config, engine, holding
        return self._restored[1:]


def cut_at_first_rows(batch: TickBatch, still_warm: Collection[str], config: Config) -> list[TickBatch]:
    """So that a clock row never reaches a symbol before its first live row, however messages are polled."""
    if not still_warm or NO_SYMBOL not in batch.symbols:
        return [batch]
    codes, firsts = np.unique(batch.symbol_codes(), return_index=True)
    cuts = sorted(
        row
        for code, row in zip(codes, firsts, strict=True)
        if config.group_of(batch.symbols[code]) in still_warm
    )
    first, *others = map(batch.take, np.split(np.arange(len(batch)), cuts))
    return [first, *(replace(part, unread=(), skipped={}) for part in others)]
