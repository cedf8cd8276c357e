"""Reads adjustments from the user's files or table, and from Lean's factor files."""

import datetime as dt
import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from firsttouch.connectors.sources.batches import SourceBatch, join
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.connectors.sources.notes import Notes
from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import Place

GIVEN, LEAN_FACTORS = "--adjustments", "Lean's factor files"

_WHAT_A_RATIO_IS = "A ratio is the new price over the old, such as 0.5 for a two-for-one split"
_LEAN_PRICES = re.compile(r"(.*/equity/\w+)/(?:tick|second|minute|hour|daily)/([^/]+?)(?:\.zip|\.csv|/)")
_FACTOR_ROW = re.compile(rb"(?:19|20)\d{6}(?:,(?:[\d.e+-]+|inf)){2,3}\s", re.I)
_AFTER_AUCTION = 600 * SECOND
_LONGEST_CLOSURE = dt.timedelta(days=14)


class StatedAdjustment(NamedTuple):
    """One symbol's adjustment, with where it was read."""

    ts: int
    ratio: float
    source: str = GIVEN
    place: Place = Place()
    lacks_zone: bool = False
    """It gave only a date, which was read as midnight UTC for want of a zone or a session."""


BySymbol = dict[str, list[StatedAdjustment]]


def read_adjustments(
    inputs: list[TickInput], zone: str | None, day_start: Callable[[], int], config: Config, notes: Notes
) -> BySymbol:
    """`zone` is that of the prices, if they have one. A missed split would mislead, so a bad row raises."""
    found: BySymbol = defaultdict(list)
    for one in inputs:
        if isinstance(one.source, TickFile) and _is_factor_file(one.source.path):
            symbol = one.context.options.symbol if len(inputs) == 1 else None
            found[symbol or one.source.path.stem.upper()] += _read_factors(one.source.path, GIVEN)
            continue
        batch = join([SourceBatch.empty(), *one.peek(2**16, tz=zone)])
        for reject in batch.unread:
            # The options that the detail names are for the prices.
            detail = re.sub(r" \(see --time-.*\)$", "; write it as 2024-01-31", reject.detail or "")
            hint = f". {_WHAT_A_RATIO_IS}" * (reject.reason == "unreadable_ratio")
            raise InputError(f"{where(reject.place)}: {detail}{hint}")
        symbols = [batch.symbols[code] for code in batch.symbol_codes().tolist()]
        is_date = ~np.isnan(batch.column("day"))
        if start := day_start() if is_date.any() else 0:
            times = (batch.ts + is_date * start).tolist()
        else:
            times = _times(batch, symbols, zone, config, notes)
        for row, (symbol, ts, ratio) in enumerate(zip(symbols, times, batch.column("ratio"), strict=True)):
            if not 1e-6 <= ratio <= 1e6:
                raise InputError(f"{where(batch.place(row))}: the ratio is {ratio:g}. {_WHAT_A_RATIO_IS}")
            lacks_zone = bool(is_date[row]) and not (zone or config.for_symbol(symbol).session.market)
            found[symbol].append(StatedAdjustment(ts, float(ratio), GIVEN, batch.place(row), lacks_zone))
    return {symbol: list(_one_for_each_time(own)) for symbol, own in found.items()}


def factors_beside(inputs: list[TickInput]) -> BySymbol:
    """The adjustments in the factor files of the Lean trees that these prices lie in."""
    owners: dict[Path, TickInput] = {}
    for one in inputs:
        if isinstance(one.source, TickFile) and (match := _LEAN_PRICES.match(one.source.full_path)):
            owners.setdefault(Path(match[1], "factor_files", f"{match[2]}.csv"), one)
    return {
        symbol: _read_factors(path, LEAN_FACTORS)
        for path, one in owners.items()
        if path.is_file() and not one.start.has_symbols
        for symbol in one.start.symbols
    }


def where(place: Place) -> str:
    return f"{place.file}, line {place.line}" if place.file else f"adjustments, row {place.line}"


def _one_for_each_time(adjustments: list[StatedAdjustment]) -> Iterator[StatedAdjustment]:
    """A split and a dividend can share a day. A row that is repeated counts once."""
    by_time = defaultdict[int, dict[float, StatedAdjustment]](dict)
    for one in sorted(adjustments, key=lambda one: one.ts):
        by_time[one.ts].setdefault(one.ratio, one)
    for ratios in by_time.values():
        yield next(iter(ratios.values()))._replace(ratio=math.prod(ratios))


def _times(
    batch: SourceBatch, symbols: list[str], zone: str | None, config: Config, notes: Notes
) -> list[int]:
    """Each row's time. A date without one starts with its symbol's session, or else at midnight."""
    times: list[int] = batch.ts.tolist()
    by_market = defaultdict[MarketHours | None, dict[int, dt.date]](dict)
    for row in np.flatnonzero(~np.isnan(days := batch.column("day"))).tolist():
        market = config.for_symbol(symbols[row]).session.market
        by_market[market][row] = dt.date(1970, 1, 1) + dt.timedelta(days=days[row])
    if by_market.pop(None, None) and zone is None:
        notes.add("The adjustments' dates start at midnight UTC (--tz or a session changes that).")
    for market, dates in by_market.items():
        assert market is not None
        first, last = market.known_days()
        first = max(first, min(dates.values()) - _LONGEST_CLOSURE)
        last = min(last, max(dates.values()) + _LONGEST_CLOSURE)
        sessions = market.sessions(first, last) if first <= last else {}
        trading_days = [day for day, hours in sessions.items() if hours]
        for row, date in dates.items():
            if 0 < (position := bisect_left(trading_days, date)) < len(trading_days):
                # Soon after the close before it, since a daily candle may be stamped before the open.
                before, own = (sessions[day] for day in trading_days[position - 1 : position + 1])
                times[row] = min(before[-1][1] + _AFTER_AUCTION, own[0][0])
    return times


def _is_factor_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(_FACTOR_ROW.fullmatch(file.readline(200).strip() + b"\n"))
    return False


def _read_factors(path: Path, source: str) -> list[StatedAdjustment]:
    """Each row has the last day on which its factors for dividends and splits hold."""
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            day, dividends, splits, *_ = line.split(",")
            end = dt.datetime.strptime(day[:8], "%Y%m%d") + dt.timedelta(days=1)
            factor = float(dividends) * float(splits)
        except (ValueError, OverflowError):
            raise InputError(
                f"{path}, line {number}: expected a date and two factors, as Lean writes"
            ) from None
        if 0 < factor < math.inf:
            seconds = end.replace(tzinfo=ZoneInfo("America/New_York")).timestamp()
            rows.append(StatedAdjustment(int(seconds) * SECOND, factor, source, Place(str(path), number)))
    return [
        one._replace(ratio=one.ratio / later.ratio)
        for one, later in pairwise(sorted(rows, key=lambda row: row.ts))
        if one.ratio != later.ratio
    ]
