"""Starts symbols from a replay's state."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from firsttouch.connectors.kafka.apps.records import WarmState
from firsttouch.connectors.sources.batches import NO_TIME, are_events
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
        self._loaded_for: Config | None = None
        self._holding: dict[str, SymbolStatus] = {}
        self._events_from: dict[str, int] = {}

    def waiting(self, config: Config, present: Iterable[str]) -> dict[str, list[str]]:
        """The stored symbols of each group that has no member among those `present`."""
        groups = defaultdict(list)
        for symbol in self._stored.symbols:
            groups[config.group_of(symbol)].append(symbol)
        begun = {*map(config.group_of, present)}
        return {group: members for group, members in groups.items() if group not in begun}

    def move_into(self, engine: Engine, seen: SeenTicks, groups: Mapping[str, list[str]]) -> list[str]:
        """Loads the warm state of some of the groups that `waiting` gave, and returns their members."""
        stored_engine, stored_seen = self._load(engine)
        members = [symbol for group in sorted(groups) for symbol in groups[group]]
        engine.absorb(stored_engine.snapshot(groups, with_fitted=False))
        theirs = stored_seen.only(members)
        theirs.begin_input()
        seen.absorb(theirs)
        return members

    def without_seen_events(self, batch: TickBatch, engine: Engine) -> TickBatch:
        """The replay has dealt with the events before its last price, and they must not be labelled twice."""
        if "kind" not in batch.columns or not (is_event := are_events(batch)).any():
            return batch
        self._load(engine)
        firsts = np.array([self._events_from.get(name, NO_TIME) for name in batch.symbols])
        if not (is_seen := is_event & (batch.ts < firsts[batch.symbol_codes()])).any():
            return batch
        skipped = Counter(batch.skipped) + Counter(already_seen=int(is_seen.sum()))
        return replace(batch.take(np.flatnonzero(~is_seen)), skipped=dict(skipped))

    def _load(self, live: Engine) -> tuple[Engine, SeenTicks]:
        # Under another model it has lost what it had learned, and a recovery may need that again.
        if self._loaded is None or self._loaded_for != live.config:
            engine = Engine.restore(self._stored.engine, live.config, live.extensions)
            statuses = engine.status()
            self._holding = {name: one for name, one in statuses.items() if one.position}
            self._events_from = {name: one.clock for name, one in statuses.items() if one.clock is not None}
            self._events_from |= {name: end + 1 for name, end in engine.candle_ends().items()}
            for event in engine.waiting_events():
                name, after = event.symbol or "", (event.event_ts or 0) + 1
                self._events_from[name] = max(after, self._events_from.get(name, after))
            self._loaded_for = live.config
            self._loaded = engine, SeenTicks.from_state(self._stored.seen)
        return self._loaded

    def holding(self, moved: Iterable[str]) -> dict[str, SymbolStatus]:
        """Those of the symbols that `move_into` gave whose position is not 0."""
        return {symbol: self._holding[symbol] for symbol in moved if symbol in self._holding}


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
