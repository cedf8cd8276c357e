"""Recognises the ticks that a saved state has already seen, when a new input overlaps the last.

A tick is known to be old if it is too late for its symbol's latest stamps. The few ticks since then are
remembered one by one, because a file may end in the middle of a timestamp and identical rows are real trades.
Quotes and clock rows are remembered in the same way, apart from the trades. Candles count as trades.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    CANDLE_CODE,
    CLOCK_CODE,
    QUOTE_CODE,
    TRADE_CODE,
    are_adjustments,
    by_symbol,
)
from firsttouch.connectors.storage import seen_ranges
from firsttouch.engine.config.durations import ALWAYS, parse_duration
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import InputError, SnapshotError
from firsttouch.engine.operators.gaps import FAR_AHEAD
from firsttouch.engine.ticks import TickBatch

MOST_REMEMBERED = 100_000
LAST_REMEMBERED = 16
ADJUSTMENTS_REMEMBERED = 256
_MOST_LATE = 8
"""So many old ticks that the state never saw may be wrong stamps. More are a day that was left out."""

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
    # The stretches of time that its ticks have covered. Empty if they are not known.
    ranges: bytes = b""
    last_stamps: list[int] = []


class _StoredSeenTicks(msgspec.Struct, omit_defaults=True):
    """SeenTicks as plain data. `newest` is the latest time of any symbol."""

    newest: int
    symbols: dict[str, _SymbolHistory]
    newest_quote: int = int(ALWAYS)
    quotes: dict[str, _SymbolHistory] = {}
    clock_rows: dict[str, _SymbolHistory] = {}
    adjustments: dict[str, list[int]] = {}


class SeenTicks:
    """Remembers where each symbol's rows of each kind ended, and drops a later input's up to there."""

    def __init__(self) -> None:
        self._trades, self._quotes = _SeenRows("price", "size"), _SeenRows("bid", "ask")
        self._clock_rows = _SeenRows("price", "size")
        self._kinds = {TRADE_CODE: self._trades, QUOTE_CODE: self._quotes, CLOCK_CODE: self._clock_rows}
        self._adjustments: dict[str, list[int]] = {}
        self._never_seen = Counter[str]()

    def begin_input(self) -> None:
        """Call it before each new input, which may start with ticks that were seen already."""
        for rows in self._kinds.values():
            rows.begin_input()

    @property
    def catching_up(self) -> bool:
        # Clock rows that come again do no harm, and may never come.
        return not all(
            one.caught_up for rows in (self._trades, self._quotes) for one in rows.symbols.values()
        )

    def skip(self, batch: TickBatch, *, look_ahead: bool = True) -> TickBatch:
        """The batch without the ticks already seen.

        Without `look_ahead`, each tick is judged alone, so the result does not depend on batch sizes. With
        it, old ticks from a time that the state never saw raise InputError.
        """
        if (rows := self.unseen_rows(batch, look_ahead=look_ahead)) is None:
            return batch
        skipped = Counter(batch.skipped) + Counter(already_seen=len(batch) - len(rows))
        return replace(batch.take(rows), skipped=dict(skipped))

    def unseen_rows(self, batch: TickBatch, *, look_ahead: bool = True) -> NDArray[np.intp] | None:
        """The rows that `skip` would keep, or None for all. Call one or the other, once for each batch."""
        kinds = _kinds(batch) if "kind" in batch.columns else None
        if kinds is None:
            seen = self._trades.seen(batch, True, look_ahead=look_ahead)
        else:
            for name in batch.symbols if look_ahead and (kinds == QUOTE_CODE).any() else ():
                # A state that had no quotes has no use for those from before its last trades.
                if (traded := self._trades.symbols.get(name)) and not traded.caught_up:
                    start = _SymbolHistory(
                        traded.floor, caught_up=False, last_input_end=traded.last_input_end
                    )
                    self._quotes.symbols.setdefault(name, start)
            seen = [
                rows
                for code, own in self._kinds.items()
                for rows in own.seen(batch, kinds == code, look_ahead=look_ahead)
            ]
        if look_ahead:
            seen = [self._without_never_seen(batch, rows) for rows in seen if len(rows)]
        if kinds is not None:
            seen += [self._seen_adjustments(batch, *own) for own in by_symbol(batch, are_adjustments(batch))]
        return np.delete(np.arange(len(batch)), np.concatenate(seen)) if any(map(len, seen)) else None

    def _history(self, name: str) -> _SymbolHistory | None:
        """That of the rows that make the symbol's bars."""
        return self._trades.symbols.get(name) or self._quotes.symbols.get(name)

    def _without_never_seen(self, batch: TickBatch, old: NDArray[np.intp]) -> NDArray[np.intp]:
        """Of one symbol's old rows of one kind, those from a time that the state has seen."""
        name = batch.symbols[0 if batch.codes is None else batch.codes[old[0]]]
        kind = batch.columns["kind"][old[0]] if "kind" in batch.columns else TRADE_CODE
        history = self._kinds[TRADE_CODE if kind == CANDLE_CODE else kind].symbols[name]
        if history is not self._history(name) or not history.ranges:
            return old
        is_known = seen_ranges.holds(history.ranges, batch.ts[old])
        missed = old[~is_known]
        self._never_seen[name] += len(missed)
        if self._never_seen[name] > _MOST_LATE:
            raise never_seen(batch.place(int(missed[len(missed) // 2])).file, name, batch.ts[missed])
        return old[is_known]

    def _seen_adjustments(self, batch: TickBatch, code: int, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """One that lies ahead goes to the engine again, as it may be a correction.

        So does an old one that is new to the state, to be rejected as late.
        """
        name, ts = batch.symbols[code], batch.ts[rows]
        if (history := self._history(name)) is None:
            return rows[:0]
        known, recent = self._adjustments.get(name, []), _unpack(history.recent)[:, 0]
        too_old = seen_ranges.start(history.ranges) if history.ranges else history.floor
        if len(known) == ADJUSTMENTS_REMEMBERED:
            too_old = max(too_old, known[0])
        latest = max([history.floor, *recent[-1:].tolist()])
        return rows[(ts <= too_old) | (np.isin(ts, known) & (ts <= latest))]

    def note(self, batch: TickBatch, engine: Engine) -> None:
        """Remembers a batch that the engine has just processed."""
        lateness = [
            parse_duration(engine.config.for_symbol(name).ticks.max_lateness) for name in batch.symbols
        ]
        kinds, clocks = _kinds(batch), engine.clocks(batch.symbols)
        for code, rows in by_symbol(batch, kinds == TRADE_CODE):
            self._trades.note(batch, code, rows, lateness[code], clocks[code])
            if (clock := clocks[code]) is not None:
                self._trades.newest = max(self._trades.newest, clock)
        if "kind" not in batch.columns:
            return
        for code, rows in by_symbol(batch, kinds == QUOTE_CODE):
            last = self._quotes.note(batch, code, rows, lateness[code], None)
            sure = last[last <= last[(len(last) - 1) // 2] + FAR_AHEAD]
            self._quotes.newest = int(sure.max(initial=self._quotes.newest))
        for code, rows in by_symbol(batch, kinds == CLOCK_CODE):
            self._clock_rows.note(batch, code, rows, lateness[code], None)
        for code, rows in by_symbol(batch, are_adjustments(batch)):
            known = {*self._adjustments.get(batch.symbols[code], ()), *batch.ts[rows].tolist()}
            self._adjustments[batch.symbols[code]] = sorted(known)[-ADJUSTMENTS_REMEMBERED:]

    def only(self, symbols: Iterable[str]) -> "SeenTicks":
        return self.from_state(self._plain(sorted(symbols)))

    def absorb(self, other: "SeenTicks") -> None:
        copy = self.from_state(other.to_state())
        for own, theirs in zip(self._kinds.values(), copy._kinds.values(), strict=True):
            own.newest = max(own.newest, theirs.newest)
            own.symbols |= theirs.symbols
        self._adjustments |= copy._adjustments

    def to_state(self) -> dict[str, Any]:
        names = {name for rows in self._kinds.values() for name in rows.symbols}
        return self._plain(sorted({*names, *self._adjustments}))

    def _plain(self, names: list[str]) -> dict[str, Any]:
        trades, quotes, clock_rows = (
            {name: rows.symbols[name] for name in names if name in rows.symbols}
            for rows in self._kinds.values()
        )
        adjustments = {name: self._adjustments[name] for name in names if name in self._adjustments}
        state = _StoredSeenTicks(
            self._trades.newest, trades, quotes=quotes, clock_rows=clock_rows, adjustments=adjustments
        )
        if self._quotes.newest != ALWAYS:
            state.newest_quote = self._quotes.newest
        return dict(msgspec.to_builtins(state, builtin_types=(bytes,)))

    @classmethod
    def from_state(cls, state: Any) -> Self:
        seen = cls()
        try:
            stored = msgspec.convert(state, _StoredSeenTicks)
            for symbol in (*stored.symbols.values(), *stored.quotes.values(), *stored.clock_rows.values()):
                seen_ranges.unpack(symbol.ranges)
                (
                    np.array([symbol.floor, *symbol.last_stamps], np.int64),
                    _unpack(symbol.recent),
                    _unpack(symbol.awaited),
                )
        except (ValueError, OverflowError) as error:
            raise SnapshotError(f"the record of ticks already seen is damaged: {error}") from None
        seen._trades.newest, seen._trades.symbols = stored.newest, stored.symbols
        seen._quotes.newest, seen._quotes.symbols = stored.newest_quote, stored.quotes
        seen._clock_rows.symbols, seen._adjustments = stored.clock_rows, stored.adjustments
        return seen


def never_seen(file: str | None, symbol: str, ts: NDArray[np.int64]) -> InputError:
    """The refusal of ticks from before the state's last, in a stretch of time that it has not seen."""
    days = dict.fromkeys(
        str(np.datetime64(int(one), "ns").astype("datetime64[D]")) for one in (ts.min(), ts.max())
    )
    return InputError(
        f"{file or 'the table'}: the state has never seen these ticks of {symbol} from {' to '.join(days)} "
        "(UTC), but it is already past them, and only moves forward. Nothing was changed. To include them, "
        "replay all the days with a new --state and --out; to go on without them, leave them out"
    )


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
        seen = []
        for code, rows in by_symbol(batch, behind[batch.symbol_codes()] & own):
            symbol, keys = self.symbols[batch.symbols[code]], self._keys(batch, rows)
            if _time_is_enough(batch, int(rows[0])):
                seen.append(rows[: _count_seen_times(symbol, keys[:, 0])])
            else:
                seen.append(rows[: self._count_seen(symbol, keys, look_ahead)])
        return seen

    def note(
        self, batch: TickBatch, code: int, rows: NDArray[np.intp], lateness: int, engine_clock: int | None
    ) -> NDArray[np.int64]:
        """Remembers these rows of one symbol, and returns its last stamps, sorted."""
        symbol, ts = self.symbols.setdefault(batch.symbols[code], _SymbolHistory()), batch.ts[rows]
        recent = _unpack(symbol.recent)
        if not (symbol.begun and symbol.opening):
            symbol.begun, symbol.opening = True, self._keys(batch, rows[:1]).tobytes()
        if not symbol.ranges and (len(recent) or symbol.floor != ALWAYS):
            # An earlier release did not keep them, so all of its past counts as seen.
            symbol.ranges = seen_ranges.with_times(seen_ranges.until(symbol.floor), recent[:, 0])
        symbol.ranges = seen_ranges.with_times(symbol.ranges, ts)

        # The engine's clock may rest on a wrong stamp, and rows outside a session do not move it. The median
        # of the last stamps has neither fault. It goes back only if the engine has gone back too.
        symbol.last_stamps = [*symbol.last_stamps, *ts[-LAST_REMEMBERED:].tolist()][-LAST_REMEMBERED:]
        last = np.sort(np.array(symbol.last_stamps, np.int64))
        median = max(int(last[(len(last) - 1) // 2]), int(ALWAYS) + lateness)
        has_gone_back = engine_clock is not None and median <= engine_clock <= last[-1] < symbol.floor
        if len(last) > 2 and (median - lateness > symbol.floor or has_gone_back):
            symbol.floor = median - lateness
        first = int((ts >= symbol.floor).argmax())
        recent = np.concatenate([recent, self._keys(batch, rows[first:])])
        recent = recent[_worth_keeping(recent[:, 0], symbol.floor)]
        if len(recent) > MOST_REMEMBERED:
            dropped, recent = recent[:-MOST_REMEMBERED, 0], recent[-MOST_REMEMBERED:]
            symbol.floor = max(symbol.floor, min(int(dropped.max()), median) + 1)
        symbol.recent = recent.tobytes()
        return last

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
            # Those before the one that it starts with will not come again.
            remembered = remembered[
                int((remembered == keys[0]).all(axis=1).argmax()) if len(remembered) else 0 :
            ]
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
        is_remembered = bool((recent == first).all(axis=1).any())
        if is_remembered and first[0] > symbol.last_input_end and first[0] != recent[-1, 0]:
            # It starts with a wrong stamp, or outside the session.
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


def _kinds(batch: TickBatch) -> NDArray[np.int8]:
    kinds = batch.column("kind")
    return np.where(kinds == CANDLE_CODE, np.int8(TRADE_CODE), kinds)


def _time_is_enough(batch: TickBatch, row: int) -> bool:
    """Whether it is a clock row, or a candle. A new download may have other prices for the same candle."""
    columns = batch.columns
    is_so = "kind" in columns and columns["kind"][row] in (CLOCK_CODE, CANDLE_CODE)
    return bool(is_so or ("candle_open" in columns and columns["candle_open"][row] > 0))


def _count_seen_times(symbol: _SymbolHistory, ts: NDArray[np.int64]) -> int:
    """How many of the symbol's next rows were seen before, where their times alone tell."""
    is_new = (ts >= symbol.floor) & ~np.isin(ts, _unpack(symbol.awaited)[:, 0])
    symbol.begun = True
    if not is_new.any():
        return len(ts)
    symbol.caught_up, symbol.awaited = True, b""
    return int(is_new.argmax())


def _worth_keeping(ts: NDArray[np.int64], floor: int) -> NDArray[np.bool_]:
    """The ticks from `floor` on, and the last few late ones among them."""
    keep = ts >= floor
    keep[max(int(keep.argmax()), len(ts) - LAST_REMEMBERED) :] = True
    return keep


def _unpack(packed: bytes) -> Keys:
    return np.frombuffer(packed, "<i8").reshape(-1, 3)
