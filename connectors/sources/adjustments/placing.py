"""Puts each adjustment among the prices, just before the first row of its symbol that it applies to."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.adjustments.implied import ImpliedAdjustments, LastRow, shows
from firsttouch.connectors.sources.adjustments.stated import (
    GIVEN,
    BySymbol,
    StatedAdjustment,
    read_adjustments,
    where,
)
from firsttouch.connectors.sources.batches import (
    ADJUSTMENT_CODE,
    BREAK_CODE,
    HINTS,
    SourceBatch,
    are_priced,
    are_quotes,
    by_symbol,
    insert,
    rows_without_prices,
)
from firsttouch.connectors.sources.candles.days import day_start
from firsttouch.connectors.sources.cells.symbols import look_alikes
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.connectors.sources.memory import of_symbols
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.ordering.merge_keys import NEIGHBOURS, Times, keys_of
from firsttouch.connectors.sources.waiting_quotes import WAITING
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import DAY, HOUR
from firsttouch.engine.errors import InputError, SnapshotError

_MOST_EARLY = 2
"""How many adjustments a doubtful stamp can bring forward. The engine keeps them until their time."""
_BEFORE_FIRST_ROW = 7 * DAY
"""A live app may have had earlier ticks, so adjustments from this long before the first row are sent."""
_CHECKED_BEYOND = 0.2
_SHORTEST_PAUSE = HOUR
_NAMED = 3

_Placed = tuple[int, str, StatedAdjustment]
"""The row that it goes before, its symbol, and the adjustment."""


class _Stored(msgspec.Struct):
    """An Adjuster as plain data. The field names are stored."""

    last_rows: dict[str, LastRow] = {}
    waiting: dict[str, list[tuple[int, float]]] = {}
    day_start: int | None = None


class Adjuster:
    """Adds adjustments to one stream. With a state, `clocks` has the time of each symbol's last used tick."""

    def __init__(self, stored: Any = None, clocks: Mapping[str, int] | None = None) -> None:
        try:
            self._stored = msgspec.convert(stored or {}, _Stored)
        except ValueError as error:
            raise SnapshotError(f"the record of adjustments is damaged: {error}") from None
        self._clocks = clocks or {}
        self.day_start = self._stored.day_start
        """Where a date's day starts, from its midnight. It is settled once, or one could apply twice."""
        self._implied = ImpliedAdjustments(self._stored.last_rows)
        self._schedules: dict[str, _Schedule] = {}
        self._applied = defaultdict[str, list[tuple[str, StatedAdjustment]]](list)
        self._skipped, self._symbols = Counter[str](), set(self._clocks)
        self.rows_made = 0
        """The rows that were added although no input holds them."""
        self.notes, self.warnings = Notes(), Notes()
        self._is_part = False
        self._parts: list[Adjuster] = []

    def only(self, symbols: Collection[str]) -> "Adjuster":
        """For a job that reads these symbols. It leaves the summary's sentences to this one."""
        stored = msgspec.structs.replace(
            self._stored,
            last_rows=of_symbols(self._stored.last_rows, symbols),
            waiting=of_symbols(self._stored.waiting, symbols),
        )
        part = Adjuster(msgspec.to_builtins(stored), of_symbols(self._clocks, symbols))
        part._is_part = True
        return part

    def absorb(self, part: "Adjuster") -> None:
        self._parts.append(part)

    def to_state(self) -> Any:
        last_rows = dict(self._stored.last_rows)
        for symbol, row in self._implied.last.items():
            # An input that brought nothing new leaves the state's row.
            if symbol not in last_rows or self._clocks.get(symbol, 0) < row.ts != last_rows[symbol].ts:
                last_rows[symbol] = row
        waiting = {symbol: own for symbol, one in sorted(self._schedules.items()) if (own := one.waiting())}
        return msgspec.to_builtins(_Stored(dict(sorted(last_rows.items())), waiting, self.day_start))

    def read(
        self, inputs: list[TickInput], prices: list[TickInput], tz: str | None, config: Config
    ) -> BySymbol:
        """The user's adjustments, with their dates fitted to the prices."""
        zone = tz or (prices[0].start.zone if prices else None)

        def start_of_day() -> int:
            if self.day_start is None and any(len(one.start.keys) for one in prices):
                self.day_start = day_start(prices, zone, self.notes)
            return self.day_start or 0

        return read_adjustments(inputs, zone, start_of_day, config, self.notes)

    def adjust(self, batches: Batches, given: BySymbol, factors: BySymbol) -> Batches:
        for symbol in {*given, *factors, *self._stored.waiting}:
            own = given.get(symbol, [])
            # One that is given again may have had its time or its ratio corrected.
            own = own + [
                StatedAdjustment(ts, ratio)
                for ts, ratio in self._stored.waiting.get(symbol, ())
                if not any(one.ts == ts or one.ratio == ratio for one in own)
            ]
            self._schedules[symbol] = _Schedule(own, factors.get(symbol, []), self._clocks.get(symbol))
        with closing(batches):
            for batch in batches:
                self._symbols.update(batch.symbols if given else ())
                has_hints = not batch.columns.keys().isdisjoint(HINTS)
                if len(batch) and (has_hints or not self._schedules.keys().isdisjoint(batch.symbols)):
                    batch = self._adjusted(batch, has_hints=has_hints)
                yield batch
        if not self._is_part:
            self._take_in_parts()
            self._conclude(given)
        if +self._skipped:
            yield SourceBatch.empty().with_left_out((), self._skipped)

    def _adjusted(self, batch: SourceBatch, *, has_hints: bool) -> SourceBatch:
        placed: list[_Placed] = []
        wanted = np.array([has_hints or name in self._schedules for name in batch.symbols])
        for code, rows in by_symbol(
            batch, wanted[batch.symbol_codes()] & (are_priced(batch) | are_quotes(batch))
        ):
            symbol = batch.symbols[code]
            if symbol in self._schedules:
                placed += self._stated(symbol, batch, rows)
            if has_hints:
                placed += self._shown(symbol, batch, rows)
        batch = replace(
            batch, columns={name: one for name, one in batch.columns.items() if name not in HINTS}
        )
        if not placed:
            return batch
        self.rows_made += sum(one.source != GIVEN for *_, one in placed)
        return insert(batch, [row for row, *_ in placed], as_rows([(name, one) for _, name, one in placed]))

    def _stated(self, symbol: str, batch: SourceBatch, rows: NDArray[np.intp]) -> Iterator[_Placed]:
        schedule, prices = self._schedules[symbol], batch.price[rows]
        for at, one in schedule.due(batch.ts[rows]):
            if one.ts > schedule.starts_at:
                if one.lacks_zone:
                    _require_pause(symbol, one, np.append(schedule.last_ts, batch.ts[rows[: at + 1]]))
                self._applied[one.source].append((symbol, one))
                if abs(math.log(one.ratio)) > _CHECKED_BEYOND:
                    self._check(symbol, one, np.append(schedule.last_prices, prices[:at]), prices[at:])
            yield int(rows[at]), symbol, one
        schedule.last_prices = np.append(schedule.last_prices, prices[prices > 0][-3:])[-3:]
        schedule.last_ts = batch.ts[rows[-1:]]

    def _check(
        self, symbol: str, one: StatedAdjustment, before: NDArray[np.float64], after: NDArray[np.float64]
    ) -> None:
        before, after = before[before > 0][-3:], after[after > 0][:3]
        if len(before) and len(after):
            old, new = float(np.median(before)), float(np.median(after))
            if 0 < new / old < math.inf and not shows(new / old, one.ratio):
                self.warnings.add(
                    "The prices do not show the adjustment of {}, so it makes a false jump. A ratio is "
                    "the new price over the old; check it, its time, and that the prices are as traded.",
                    f"{_named(symbol, one)} (they went from {old:g} to {new:g})",
                )

    def _shown(self, symbol: str, batch: SourceBatch, rows: NDArray[np.intp]) -> Iterator[_Placed]:
        schedule, clock = self._schedules.get(symbol), self._clocks.get(symbol)
        for row, since, ratio, source in self._implied.find(symbol, batch, rows):
            one = StatedAdjustment(int(batch.ts[row]), ratio, source, batch.place(row))
            if (clock is None or one.ts > clock) and not (schedule and schedule.has_any(since, one.ts)):
                # The engine itself tells of breaks.
                if not math.isnan(ratio):
                    self._applied[source].append((symbol, one))
                yield row, symbol, one

    def _take_in_parts(self) -> None:
        for part in self._parts:
            self._schedules |= part._schedules
            self._implied.last |= part._implied.last
            self._symbols |= part._symbols
            self.rows_made += part.rows_made
            self.warnings.absorb(part.warnings)
        applied = [
            (source, pair) for part in self._parts for source, own in part._applied.items() for pair in own
        ]
        for source, pair in sorted(applied, key=lambda found: found[1][1].ts):
            self._applied[source].append(pair)

    def _conclude(self, given: BySymbol) -> None:
        for source, applied in self._applied.items():
            applied.sort(key=lambda pair: -abs(math.log(pair[1].ratio)))
            named = ", ".join(_named(symbol, one) for symbol, one in applied[:_NAMED])
            self.notes.add(
                f"Applied {len(applied):,} adjustment{'s' * (len(applied) > 1)} from {source}"
                f"{' (--unadjusted turns that off)' * (source != GIVEN)}: "
                f"{named}{' and smaller ones' * (len(applied) > _NAMED)}."
            )
        unknown = [symbol for symbol in given if not self._schedules[symbol].has_prices]
        for symbol in given:
            schedule = self._schedules[symbol]
            self._skipped.update(
                {"before_first_tick": schedule.passed_over, WAITING: len(schedule.waiting())}
            )
            self._skipped["other_symbol"] += 0 if schedule.has_prices else len(given[symbol])
        for names in look_alikes({*unknown, *self._symbols}):
            if any(quoted(symbol) in names for symbol in unknown):
                self.warnings.add("Adjustments were not used, as these are different symbols: {}.", names)
        for symbol in unknown:
            # A file for a whole market names many symbols that one replay lacks.
            (self.warnings if len(unknown) == len(given) else self.notes).add(
                "There are adjustments but no prices of {}.", quoted(symbol)
            )


class _Schedule:
    """One symbol's stated adjustments in time order, and how far its prices have come through them."""

    def __init__(
        self, given: list[StatedAdjustment], factors: list[StatedAdjustment], clock: int | None
    ) -> None:
        self._times = sorted(one.ts for one in given)
        # A factor file's day may start a long weekend before the user's date for the same event.
        factors = [
            one
            for one in factors
            if (clock is None or one.ts > clock) and not self.has_any(one.ts - 12 * HOUR, one.ts + 4 * DAY)
        ]
        self._all = sorted([*given, *factors], key=lambda one: one.ts)
        self._times = [one.ts for one in self._all]
        self._sent = self._reached = self.passed_over = 0
        self._past: Times = np.empty(0, np.int64)
        self.has_prices, self.starts_at = clock is not None, clock or 0
        self.last_prices: NDArray[np.float64] = np.empty(0)
        self.last_ts: Times = np.array([] if clock is None else [clock], np.int64)

    def has_any(self, after: int, until: int) -> bool:
        return bisect_right(self._times, until) > bisect_right(self._times, after)

    def due(self, ts: Times) -> Iterator[tuple[int, StatedAdjustment]]:
        """Those that the symbol's next stamps reach, each with the position of the first that does."""
        keys = keys_of(self._past, ts, ts[:0])
        self._past = np.append(self._past, keys[-NEIGHBOURS:])[-NEIGHBOURS:]
        if not self.has_prices:
            self.has_prices, self.starts_at = True, int(keys[0])
            # The engine ignores those before a first tick, even one with a wrong stamp.
            ts = np.append(keys[0], ts[1:])
            self._sent = bisect_right(self._times, self.starts_at - _BEFORE_FIRST_ROW)
            self.passed_over = sum(one.source == GIVEN for one in self._all[: self._sent])
        surely = keys.searchsorted(self._times)
        surely[: self._reached] = 0
        perhaps = np.maximum.accumulate(ts).searchsorted(self._times)
        has_room = np.append(np.zeros(_MOST_EARLY, np.intp), surely)[: len(surely)]
        positions = np.minimum(surely, np.maximum(perhaps, has_room))
        self._reached, first = int((surely < len(ts)).sum()), self._sent
        self._sent = max(first, int((positions < len(ts)).sum()))
        return zip(positions[first:].tolist(), self._all[first : self._sent], strict=False)

    def waiting(self) -> list[tuple[int, float]]:
        """The user's that lie after the last price."""
        rest = self._all[self._sent :] if self.has_prices else []
        return [(one.ts, one.ratio) for one in rest if one.source == GIVEN and one.ts > self.starts_at]


def _require_pause(symbol: str, one: StatedAdjustment, ts: Times) -> None:
    """`ts` ends with the symbol's first row from the adjustment's time on."""
    if len(ts) > 1 and ts[-1] - ts[-2] < _SHORTEST_PAUSE:
        raise InputError(
            f"{where(one.place)}: this gives only a date, and {quoted(symbol)} trades through midnight UTC, "
            "so it is not clear when it applies; give its time, --tz with the market's zone, or a session"
        )


def as_rows(adjustments: list[tuple[str, StatedAdjustment]]) -> SourceBatch:
    ratios = np.array([one.ratio for _, one in adjustments])
    kinds = np.where(np.isnan(ratios), BREAK_CODE, ADJUSTMENT_CODE)
    rows = rows_without_prices(kinds, [one.ts for _, one in adjustments], [name for name, _ in adjustments])
    return replace(
        rows, columns={**rows.columns, "ratio": ratios}, place=lambda row: adjustments[row][1].place
    )


def _named(symbol: str, one: StatedAdjustment) -> str:
    return f"{symbol} by {one.ratio:.5g} at {np.datetime64(one.ts, 'ns').astype('datetime64[m]')}Z"
