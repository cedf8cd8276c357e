"""Recognises the ticks that a saved state has already seen, when a new input overlaps the last.

A tick is known to be old if it is too late for its symbol's clock. The few ticks since then are remembered
one by one, because a file may end in the middle of a timestamp and identical rows are real trades.
Quotes are remembered in the same way, apart from the trades.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import are_quotes
from firsttouch.engine.config.durations import ALWAYS, parse_duration
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.operators.clocks import FAR_AHEAD
from firsttouch.engine.ticks import TickBatch

MOST_REMEMBERED = 100_000
LAST_REMEMBERED = 16

Keys = NDArray[np.int64]
"""For each tick a row: its time, and the bits of its price and size, or for a quote of its bid and ask."""


class _SymbolHistory(msgspec.Struct):
    """What is remembered of one symbol's latest ticks. The field names are stored."""

    # Ticks before `floor` are old. `recent` holds those since, and the last few late ones among them.
    floor: int = int(ALWAYS)
    recent: bytes = b""
    # The first tick of the latest input. An input that starts with it is the same file again.
    opening: bytes = b""
    # Whether the current input has had any tick of this symbol, and whether it has reached new ticks.
    begun: bool = False
    caught_up: bool = True
    # While catching up: the recent ticks that have not come again yet, and when the last input ended.
    awaited: bytes = b""
    last_input_end: int = 0


class _StoredSeenTicks(msgspec.Struct, omit_defaults=True):
    """SeenTicks as plain data. `newest` is the latest time of any symbol."""

    newest: int
    symbols: dict[str, _SymbolHistory]
    newest_quote: int = int(ALWAYS)
    quotes: dict[str, _SymbolHistory] = {}


class SeenTicks:
    """Remembers where each symbol's trades and quotes ended, and drops a later input's up to there."""

    def __init__(self) -> None:
        self._trades, self._quotes = _SeenRows("price", "size"), _SeenRows("bid", "ask")

    def begin_input(self) -> None:
        """Call it before each new input, which may start with ticks that were seen already."""
        self._trades.begin_input()
        self._quotes.begin_input()

    @property
    def catching_up(self) -> bool:
        return not all(
            one.caught_up for rows in (self._trades, self._quotes) for one in rows.symbols.values()
        )

    def skip(self, batch: TickBatch, *, look_ahead: bool = True) -> TickBatch:
        """The batch without the ticks already seen.

        Without `look_ahead`, each tick is judged alone, so the result does not depend on batch sizes.
        """
        if (rows := self.unseen_rows(batch, look_ahead=look_ahead)) is None:
            return batch
        skipped = Counter(batch.skipped) + Counter(already_seen=len(batch) - len(rows))
        return replace(batch.take(rows), skipped=dict(skipped))

    def unseen_rows(self, batch: TickBatch, *, look_ahead: bool = True) -> NDArray[np.intp] | None:
        """The rows that `skip` would keep, or None for all. Call one or the other, once for each batch."""
        if "kind" not in batch.columns:
            seen = self._trades.seen(batch, True, look_ahead=look_ahead)
        else:
            is_quote = are_quotes(batch)
            for name in batch.symbols if look_ahead else ():
                # A state that had no quotes has no use for those from before its last trades.
                if (traded := self._trades.symbols.get(name)) and not traded.caught_up:
                    start = _SymbolHistory(
                        traded.floor, caught_up=False, last_input_end=traded.last_input_end
                    )
                    self._quotes.symbols.setdefault(name, start)
            seen = self._trades.seen(batch, ~is_quote, look_ahead=look_ahead)
            seen += self._quotes.seen(batch, is_quote, look_ahead=look_ahead)
        return np.delete(np.arange(len(batch)), np.concatenate(seen)) if any(map(len, seen)) else None

    def note(self, batch: TickBatch, engine: Engine) -> None:
        """Remembers a batch that the engine has just processed."""
        lateness = [
            parse_duration(engine.config.for_symbol(name).ticks.max_lateness) for name in batch.symbols
        ]
        trades = batch
        if "kind" in batch.columns:
            is_quote = are_quotes(batch)
            trades, quotes = (batch.take(np.flatnonzero(rows)) for rows in (~is_quote, is_quote))
            self._note_quotes(quotes, lateness)
        self._trades.note(trades, engine.clocks(batch.symbols), lateness)

    def _note_quotes(self, quotes: TickBatch, lateness: list[int]) -> None:
        """Quotes move no clock in the engine. The median of the last stamps serves, as one may be wrong."""
        clocks: list[int | None] = [None] * len(quotes.symbols)
        for code, rows in _by_symbol(quotes, np.ones(len(quotes), bool)):
            known = self._quotes.symbols.get(quotes.symbols[code], _SymbolHistory())
            before = _unpack(known.recent)[-LAST_REMEMBERED:, 0]
            last = np.sort(np.append(before, quotes.ts[rows[-LAST_REMEMBERED:]])[-LAST_REMEMBERED:])
            clocks[code] = clock = max(int(last[(len(last) - 1) // 2]), known.floor + lateness[code])
            self._quotes.newest = int(last[last <= clock + FAR_AHEAD].max(initial=self._quotes.newest))
        self._quotes.note(quotes, clocks, lateness)

    def only(self, symbols: Iterable[str]) -> "SeenTicks":
        names = list(symbols)
        trades, quotes = (
            {name: rows.symbols[name] for name in names if name in rows.symbols}
            for rows in (self._trades, self._quotes)
        )
        return self.from_state(self._plain(trades, quotes))

    def absorb(self, other: "SeenTicks") -> None:
        copy = self.from_state(other.to_state())
        for own, theirs in ((self._trades, copy._trades), (self._quotes, copy._quotes)):
            own.newest = max(own.newest, theirs.newest)
            own.symbols |= theirs.symbols

    def to_state(self) -> dict[str, Any]:
        return self._plain(*(dict(sorted(rows.symbols.items())) for rows in (self._trades, self._quotes)))

    def _plain(self, trades: dict[str, _SymbolHistory], quotes: dict[str, _SymbolHistory]) -> dict[str, Any]:
        state = _StoredSeenTicks(self._trades.newest, trades, quotes=quotes)
        if self._quotes.newest != ALWAYS:
            state.newest_quote = self._quotes.newest
        return dict(msgspec.to_builtins(state, builtin_types=(bytes,)))

    @classmethod
    def from_state(cls, state: Any) -> Self:
        seen = cls()
        try:
            stored = msgspec.convert(state, _StoredSeenTicks)
            for symbol in (*stored.symbols.values(), *stored.quotes.values()):
                np.int64(symbol.floor), _unpack(symbol.recent), _unpack(symbol.awaited)
        except (ValueError, OverflowError) as error:
            raise SnapshotError(f"the record of ticks already seen is damaged: {error}") from None
        seen._trades.newest, seen._trades.symbols = stored.newest, stored.symbols
        seen._quotes.newest, seen._quotes.symbols = stored.newest_quote, stored.quotes
        return seen


class _SeenRows:
    """The latest rows of one kind, by symbol. Their time and these two columns tell them apart."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self.newest = int(ALWAYS)
        self.symbols: dict[str, _SymbolHistory] = {}

    def begin_input(self) -> None:
        for symbol in self.symbols.values():
            symbol.begun = symbol.caught_up = False
            symbol.awaited = symbol.recent
            symbol.last_input_end = self.newest

    def seen(
        self, batch: TickBatch, own: NDArray[np.bool_] | bool, *, look_ahead: bool
    ) -> list[NDArray[np.intp]]:
        """For each symbol, those of its `own` rows that were seen before."""
        behind = np.array(
            [name in self.symbols and not self.symbols[name].caught_up for name in batch.symbols]
        )
        if not behind.any():
            return []
        return [
            rows[: self._count_seen(self.symbols[batch.symbols[code]], self._keys(batch, rows), look_ahead)]
            for code, rows in _by_symbol(batch, behind[batch.symbol_codes()] & own)
        ]

    def note(self, batch: TickBatch, clocks: list[int | None], lateness: list[int]) -> None:
        floors = [
            ALWAYS if clock is None else clock - late for clock, late in zip(clocks, lateness, strict=True)
        ]
        codes = batch.symbol_codes()
        # Few rows matter: each symbol's first, and those from its first recent one on.
        first = _first_rows(codes, np.arange(len(batch)), len(floors))
        first_recent = _first_rows(
            codes, np.flatnonzero(batch.ts >= np.array(floors, np.int64)[codes]), len(floors)
        )
        start = np.where(first_recent < len(batch), first_recent, 0)
        for code, rows in _by_symbol(batch, np.arange(len(batch)) >= start[codes]):
            symbol, clock = self.symbols.setdefault(batch.symbols[code], _SymbolHistory()), clocks[code]
            if not (symbol.begun and symbol.opening):
                symbol.begun, symbol.opening = True, self._keys(batch, first[code : code + 1]).tobytes()
            if clock is not None:
                symbol.floor, self.newest = floors[code], max(self.newest, clock)
            recent = np.concatenate([_unpack(symbol.recent), self._keys(batch, rows)])
            recent = recent[_worth_keeping(recent[:, 0], symbol.floor)]
            if len(recent) > MOST_REMEMBERED:
                dropped, recent = recent[:-MOST_REMEMBERED, 0], recent[-MOST_REMEMBERED:]
                symbol.floor = max(symbol.floor, min(int(dropped.max()), clock or 0) + 1)
            symbol.recent = recent.tobytes()

    def _keys(self, batch: TickBatch, rows: NDArray[np.intp]) -> Keys:
        # Every NaN must look alike, however a reader made it.
        values = (batch.column(name)[rows].astype(np.float64) for name in self._columns)
        return np.column_stack(
            [batch.ts[rows], *(np.nan_to_num(one, nan=-1.0).view(np.int64) for one in values)]
        )

    def _count_seen(self, symbol: _SymbolHistory, keys: Keys, look_ahead: bool) -> int:
        """How many ticks at the start of `keys`, the symbol's next ticks, were seen before."""
        remembered = _unpack(symbol.awaited)
        if not symbol.begun:
            overlaps = self._overlaps(symbol, keys, look_ahead)
            symbol.begun, symbol.opening = True, keys[0].tobytes()
            if not overlaps:
                symbol.caught_up, symbol.awaited = True, b""
                return 0
        count = len(keys)
        awaited = Counter(key.tobytes() for key in remembered)
        for position in np.flatnonzero((keys[:, 0] >= symbol.floor) | np.isin(keys[:, 0], remembered[:, 0])):
            if awaited[key := keys[position].tobytes()]:
                awaited[key] -= 1
                if not awaited[key]:
                    del awaited[key]
                if not awaited:
                    count, symbol.caught_up = int(position) + 1, True
                    break
            elif keys[position, 0] >= symbol.floor:
                count, symbol.caught_up = int(position), True
                break
        symbol.awaited = b"" if symbol.caught_up else b"".join(awaited.elements())
        return count

    def _overlaps(self, symbol: _SymbolHistory, keys: Keys, look_ahead: bool) -> bool:
        """Whether an input that starts with these ticks overlaps the last one."""
        recent, first = _unpack(symbol.recent), keys[0]
        if first.tobytes() == symbol.opening:
            return True
        if 0 <= int(first[0]) - symbol.last_input_end <= FAR_AHEAD:
            # It starts where the last input ended, so an equal trade may well be a new one. Count it as
            # an overlap only if it repeats all trades of that timestamp, and those are not all alike.
            run = recent[recent[:, 0] == first[0]]
            return look_ahead and len(np.unique(run, axis=0)) > 1 and np.array_equal(keys[: len(run)], run)
        if look_ahead and first[0] < symbol.floor:
            # A few late ticks and then new ones are no overlap. The screen will reject the late ones.
            known = {key.tobytes() for key in recent}
            for key in keys[:LAST_REMEMBERED]:
                if key.tobytes() in known or key[0] >= symbol.floor:
                    return key.tobytes() in known
        return True


def _worth_keeping(ts: NDArray[np.int64], floor: int) -> NDArray[np.bool_]:
    """The ticks from `floor` on, and the last few late ones among them."""
    keep = ts >= floor
    keep[max(int(keep.argmax()), len(ts) - LAST_REMEMBERED) :] = True
    return keep


def _first_rows(codes: NDArray[np.integer[Any]], rows: NDArray[np.intp], symbols: int) -> NDArray[np.intp]:
    """Each symbol's first among these rows, or the number of all rows if it has none."""
    first = np.full(symbols, len(codes))
    np.minimum.at(first, codes[rows], rows)
    return first


def _by_symbol(batch: TickBatch, wanted: NDArray[np.bool_]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    rows = np.flatnonzero(wanted)
    # numpy sorts 16-bit keys in linear time.
    codes = batch.symbol_codes()[rows].astype(np.uint16 if len(batch.symbols) <= 2**16 else np.int32)
    rows = rows[np.argsort(codes, kind="stable")]
    counts = np.bincount(codes, minlength=len(batch.symbols))
    for code, (end, count) in enumerate(zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True)):
        if count:
            yield code, rows[end - count : end]


def _unpack(packed: bytes) -> Keys:
    return np.frombuffer(packed, "<i8").reshape(-1, 3)
