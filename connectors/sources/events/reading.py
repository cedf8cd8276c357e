"""Reads the user's events whole, and fits their times and symbols to the prices."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import (
    HINTS,
    NO_TIME,
    SourceBatch,
    by_symbol,
    join,
)
from firsttouch.connectors.sources.candles.days import DAY_AFTER, DAY_BEFORE, daily_stamps, day_start
from firsttouch.connectors.sources.cells.zones import LocalTimeConverter, to_local
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.inputs import TickInput, stands_in
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.ordering.merge_keys import Times
from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import DAY, HOUR, SECOND, parse_span, sessions_in
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import OWN

_ALL_ROWS = 2**18
_LATE_IN_DAY = 23 * HOUR
_PAST_LAST_HOUR = 2 * HOUR
"""Where a day starts if its close is stamped later than `_LATE_IN_DAY`, as at 23:59:59."""
_SHORTEST_NIGHT = 8 * HOUR
_LONGEST_CLOSURE = np.timedelta64(60, "D")


class GivenEvents:
    """The events of some files or a table. They may come in any order, so they are held in memory."""

    def __init__(self, inputs: list[TickInput], prices: list[TickInput], placer: EventPlacer) -> None:
        """The `placer` has what a state knows."""
        self._inputs, self._prices, self._placer = inputs, prices, placer
        self._priced = {*placer.known, *(name for one in prices for name in one.start.symbols)}
        self.notes, self.warnings = Notes(), Notes()
        self.only_symbol: str | None = None
        """The prices' symbol, if events were given to it because it seems to be the only one."""
        self.names: list[str] = []
        """All of their columns."""
        self._rows = join([SourceBatch.empty(), *map(self._read, inputs)])

    @property
    def own_columns(self) -> list[str]:
        return [name.removeprefix(OWN) for name in self._rows.columns if name.startswith(OWN)]

    def rows(self, config: Config) -> SourceBatch:
        columns = {name: own for name, own in self._rows.columns.items() if name not in HINTS}
        if self._placer.moves_dates or self._placer.moves_ends or self._placer.day_start:
            columns |= self._moved_times(config)
        return replace(self._rows, columns=columns)

    def _moved_times(self, config: Config) -> dict[str, Times]:
        """Moves dates to late in their day, so that they get that day's candle.

        On the path of closes a bet ends at the first stamp from its deadline on, so that is the day's start.
        """
        rows, placer = self._rows, self._placer
        ts, ends, days = rows.ts.copy(), rows.column("end").copy(), rows.column("day")
        is_date, ends_on_date = ~np.isnan(days), ~np.isnan(rows.column("end_day"))
        ts[is_date] += placer.day_start
        ends[ends_on_date] += placer.day_start
        is_moved, on_ticks = is_date & bool(placer.moves_dates), np.zeros(len(rows), np.bool_)
        by_session = defaultdict[tuple[MarketHours, int], list[NDArray[np.intp]]](list)
        for code, own in by_symbol(rows, is_date | ends_on_date):
            settings = config.for_symbol(rows.symbols[code])
            horizon = settings.barriers.horizon
            on_ticks[own] = settings.barriers.path == "ticks"
            if market := settings.session.market:
                by_session[market, sessions_in(horizon)].append(own[is_date[own]])
            elif (span := parse_span(horizon).ns) >= DAY and settings.barriers.path == "closes":
                endless = own[is_moved[own] & (ends[own] == NO_TIME)]
                ends[endless] = ts[endless] + span
        ts[is_moved] += _LATE_IN_DAY
        for (market, sessions), parts in by_session.items():
            own = np.concatenate(parts)
            if not placer.ends_by_session:
                if len(own := own[is_moved[own]]):
                    ts[own] = _in_own_session(
                        ts[own], days[own], market, stamped_at_open=self._stamped_at_open
                    )
            elif sessions and len(own := own[ends[own] == NO_TIME]):
                later = _days_later(days[own], market, sessions, waits=not placer.moves_dates)
                own, later = own[later > 0], later[later > 0]
                ends[own], ends_on_date[own] = self._midnights(days[own] + later) + placer.day_start, True
        ends[ends_on_date & on_ticks] += _LATE_IN_DAY
        return {"ts": ts, "end": ends}

    @property
    def _stamped_at_open(self) -> bool:
        return all(one.start.layout.bar_stamp != "close" for one in self._prices if one.start.layout)

    def _midnights(self, days: NDArray[np.float64]) -> Times:
        local, zone = days.astype(np.int64) * DAY, next(iter(self._zones), None)
        return LocalTimeConverter(zone, in_order=False).to_utc(local)[0] if zone and len(local) else local

    def _read(self, one: TickInput) -> SourceBatch:
        zone = self._zones[0] if self._zones else None
        batch = self._whole(one, zone)
        # A column whose first cells are blank may turn out to be text.
        if any(reject.reason == "unreadable_feature" for reject in batch.unread):
            own = {name: values for name, values in batch.columns.items() if name.startswith(OWN)}
            texts = [name.removeprefix(OWN) for name, values in own.items() if np.isnan(values).all()]
            if texts and len(batch):
                batch = self._whole(one, zone, text_columns=tuple(texts))
        if layout := batch.layout:
            self.names += [*layout.columns.values(), *layout.unused]
            # With no sides, every event may become a long one, and one of these may have been meant for them.
            has_sides = "primary_side" in layout.columns
            advice = "" if has_sides else " If one has their sides, name it side."
            for name in layout.unused:
                (self.notes if has_sides else self.warnings).add(
                    "These columns of the events hold no numbers, and were left out: {}." + advice,
                    quoted(name),
                )
        if not (len(batch) or batch.unread):
            return batch
        self._check_times(batch, zone)
        return self._named(batch, one)

    @staticmethod
    def _whole(one: TickInput, zone: str | None, **options: object) -> SourceBatch:
        batches = list(one.peek(_ALL_ROWS, tz=zone, **options))
        layout = next((batch.layout for batch in batches if batch.layout), None)
        return replace(join([SourceBatch.empty(), *batches]), layout=layout)

    @cached_property
    def _zones(self) -> list[str | None]:
        if self._prices and (given := self._prices[0].context.options.tz):
            return [given]
        return list(dict.fromkeys(one.start.zone for one in self._prices if len(one.start.keys)))

    def _check_times(self, batch: SourceBatch, zone: str | None) -> None:
        """Refuses times whose zone cannot be told, and settles whether dates must be moved."""
        layouts = [one.start.layout for one in self._prices if one.start.layout]
        if not (batch.layout and batch.layout.has_local_times):
            is_zoned = batch.layout is not None and batch.layout.stated_zone not in (None, zone)
            if is_zoned and any(one.has_local_times and not one.tz for one in layouts):
                self.warnings.add(
                    "The events' times have a zone, but the prices' have none and were read as UTC. "
                    "If they are local times, give --tz."
                )
            return

        is_date = ~np.isnan(batch.column("day"))
        is_offset = any(not one.tz and (one.stated_zone or "").startswith("Etc/GMT") for one in layouts)
        candles = next((one for one in self._prices if one.start.has_candles), None)
        stamps = daily_stamps(candles, if_lone=bool(is_date.all())) if candles and is_date.any() else None
        if len({one or "UTC" for one in self._zones}) > 1:
            raise InputError("the events' times state no zone, and the prices have several; give them one")
        if is_offset and (stamps is None or not is_date.all()):
            raise InputError(
                "the events' times state no zone, and the prices give only their offset from UTC, which may "
                "change with the season; give --tz with the zone's name, such as America/New_York"
            )
        only_dates = bool(len(batch) and is_date.all())
        lack_times = only_dates and stamps is None and not self._are_prices_dated(zone)
        # A state that is under way goes on, since one run's events may all fall on midnight by chance.
        if lack_times and not self._placer.known:
            raise InputError(
                "the events give only dates and the prices are finer, so an event could enter before it was "
                "known; give each the time at which it was, as in 2024-01-31 16:00. If that is midnight, "
                "give the times a zone, as in 2024-01-31T00:00Z"
            )
        # A state settles it once, since an event that moved on one day and not the next would count twice.
        if self._placer.moves_dates is None and is_date.any() and self._priced:
            self._settle_dates(stamps, zone, is_offset=is_offset)
        if self._placer.day_start in (DAY_BEFORE, DAY_AFTER) and is_date.any():
            side = "before" if self._placer.day_start < 0 else "after"
            self.notes.add(f"An event's date was matched to the candle stamped on the day {side} it.")
        elif self._placer.moves_dates and is_date.any():
            self.notes.add("An event's date was read as late on that day, so that it gets that day's candle.")
        elif lack_times:
            self.warnings.add(
                "The events give only dates, so each enters at the last price of the day before. "
                "If they were known only later, give their times."
            )
        elif only_dates and not self._prices:
            self.warnings.add(
                "The events give only dates and come with no prices, so each is at its day's start. That "
                "suits daily candles that are stamped at midnight. For other prices, give their times."
            )
        else:
            self.notes.add(f"The events' times state no zone, and were read in the prices': {zone or 'UTC'}.")

    def _settle_dates(self, stamps: Times | None, zone: str | None, *, is_offset: bool) -> None:
        """`stamps` are the first ones of daily candles, or None for other prices."""
        if not self._zones:
            raise InputError(
                "these are the state's first events with dates, and the input has no price to show which "
                "candle a date means; give them again with the next prices"
            )
        placer = self._placer
        if stamps is not None:
            placer.day_start = day_start(self._prices, zone, self.notes)
            times_of_day = to_local(stamps, zone) % DAY
            if (
                not (placer.day_start or is_offset or self._stamped_at_open)
                and times_of_day.max() > _LATE_IN_DAY
            ):
                placer.day_start = _PAST_LAST_HOUR
            has_time_of_day = is_offset or times_of_day.any()
            placer.moves_ends = bool(has_time_of_day or placer.day_start)
        # Such stamps need not be the calendar's closes, so a deadline at one of those could miss its candle.
        placer.ends_by_session = placer.moves_ends and not self._stamped_at_open
        placer.moves_dates = placer.moves_ends and not self._waits_for_close()

    def _are_prices_dated(self, zone: str | None) -> bool:
        """Whether the first prices are a midnight each, as where daily closes are read as trades."""
        firsts = [to_local(one.start.keys, zone) for one in self._prices if len(one.start.keys)]
        return all(np.ptp(times) > 0 and not (times % DAY).any() for times in firsts)

    def _waits_for_close(self) -> bool:
        """Whether an event waits for the next stamp, so that one at midnight gets its day's candle."""
        start = self._prices[0].start
        return bool(start.layout and start.layout.bar_stamp == "close" and not start.has_closes_alone)

    def _named(self, batch: SourceBatch, one: TickInput) -> SourceBatch:
        """Gives the events the prices' one symbol, where they can mean no other."""
        names = {*batch.symbols, *filter(None, (reject.symbol for reject in batch.unread))}
        if len(names) != 1 or names <= self._priced:
            return batch
        [name] = names
        has_symbols = "symbol" in batch.layout.columns if batch.layout else one.start.has_symbols
        is_unnamed = not one.context.options.symbol and not has_symbols
        if alike := [own for own in self._priced if own.lower() == name.lower()]:
            return _renamed(batch, alike[0])
        if is_unnamed and len(self._inputs) > 1 and not stands_in(name, [one]):
            return batch
        if len(self._priced) == 1 and (is_unnamed or stands_in(min(self._priced), self._prices)):
            self.only_symbol = min(self._priced)
            if not is_unnamed:
                self.notes.add(
                    f"The events of {quoted(name)} were taken for those of the prices' only symbol."
                )
            return _renamed(batch, self.only_symbol)
        if is_unnamed and (self._priced or (not self._prices and stands_in(name, [one]))):
            raise _ambiguous_symbol(
                sorted(self._priced), None if one.name == "a table" else Path(one.name).name
            )
        return batch


def _in_own_session(
    ts: Times, days: NDArray[np.float64], market: MarketHours, *, stamped_at_open: bool
) -> Times:
    """Late in a day, the next session may have opened, and a horizon would then count from that one."""
    dates, known = days.astype("datetime64[D]"), market.known_days()
    first, last = max(dates.min().item(), known[0]), min((dates.max() + 1).item(), known[1])
    if first > last or len(sessions := market.sessions(first, last)) < 2:
        return ts
    trading_days = np.array(list(sessions), "datetime64[D]")
    opens, closes = np.array([(hours[0][0], hours[-1][1]) for hours in sessions.values()]).T
    own = trading_days.searchsorted(dates).clip(max=len(sessions) - 2)
    close, next_open = closes[own], opens[own + 1]
    # In a market that opens again the same evening, the candle reaches into the next session.
    overlaps_next = stamped_at_open & (next_open - close < _SHORTEST_NIGHT)
    is_late = (trading_days[own] == dates) & (ts >= np.where(overlaps_next, close, next_open))
    return np.where(is_late, close - overlaps_next * SECOND, ts)


def _days_later(days: NDArray[np.float64], market: MarketHours, sessions: int, *, waits: bool) -> Times:
    """From each date to the trading day that many sessions later, or 0 where the calendar does not tell.

    A date with no session counts from the one before, or from the next if its event `waits` for a candle.
    """
    dates, known = days.astype("datetime64[D]"), market.known_days()
    first = max((dates.min() - _LONGEST_CLOSURE).item(), known[0])
    last = min(dates.max() + 7 * sessions + _LONGEST_CLOSURE, np.datetime64(known[1])).item()
    trading_days = np.array(list(market.sessions(first, last)) if first <= last else [], "datetime64[D]")
    own = trading_days.searchsorted(dates) if waits else trading_days.searchsorted(dates, "right") - 1
    is_known = (own >= 0) & (own + sessions < len(trading_days))
    later = np.zeros(len(dates), np.int64)
    later[is_known] = (trading_days[own[is_known] + sessions] - dates[is_known]).astype(np.int64)
    return later


def _ambiguous_symbol(symbols: Sequence[str], file: str | None = None) -> InputError:
    several = f", and the prices have several, such as {' and '.join(map(quoted, symbols[:2]))}" * bool(
        symbols
    )
    where = f" in {quoted(file)}" if file else ""
    return InputError(
        f"the events{where} name no symbol{several}; give them a symbol column, or give --symbol"
    )


def _renamed(batch: SourceBatch, symbol: str) -> SourceBatch:
    unread = [reject._replace(symbol=symbol) if reject.symbol else reject for reject in batch.unread]
    return replace(batch, symbols=[symbol], codes=None, unread=unread)
