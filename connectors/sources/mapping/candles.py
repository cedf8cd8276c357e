"""Gives candles the volume and the end that the engine needs, as far as their own table tells."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import NO_TIME
from firsttouch.connectors.sources.candles.lengths import Length, parse_length
from firsttouch.connectors.sources.candles.weekdays import (
    FROM_TUESDAY_TO_SATURDAY,
    MONDAY,
    SATURDAY,
    trades_on,
)
from firsttouch.connectors.sources.cells.zones import to_local
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout
from firsttouch.connectors.sources.layouts.paths import length_of
from firsttouch.engine.config import exchanges
from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.config.durations import DAY, HOUR, SECOND
from firsttouch.engine.errors import InputError

_JUST_SHORT = 10**6
_MOSTLY = 0.9


class CandleRows:
    """Completes the columns of one input's candles. An end that it cannot tell is left for `CandleEnds`."""

    def __init__(self, layout: Layout, context: ReadContext) -> None:
        self._context = context
        length = context.options.bar_length or length_of(context.path, layout)
        self._length = parse_length(length) if length else None

    def with_stamp(self, layout: Layout, ts: NDArray[np.int64], symbols: list[str]) -> Layout:
        """Settles from the first rows whether closes that are only dated must stand for their whole day.

        With a session they must, since midnight lies outside it.
        """
        config, zone = self._context.config, layout.stated_zone
        is_guessed = layout.bar_stamp == "close" and not self._context.options.bar_stamp
        if not (is_guessed and config and layout.columns.keys().isdisjoint([*CANDLE_PRICES, "end"])):
            return layout
        markets = {config.for_symbol(name).session.market for name in symbols}
        if not (market_zones := {_zone_of(market) for market in markets if market}):
            return layout
        # An offset names no zone, so the one that stands for it can be two hours ahead.
        midnights = (0, HOUR, 2 * HOUR) if (zone or "").startswith("Etc/GMT") and not layout.tz else (0,)
        local = to_local(ts, zone)
        is_midnight = np.isin(local % DAY, midnights)
        for market_zone in market_zones:
            in_market = to_local(ts, market_zone)
            local = np.where(is_midnight, local, in_market)
            is_midnight |= in_market % DAY == 0
        if is_midnight.mean() < _MOSTLY:
            return layout
        days = np.unique(local[is_midnight])
        if len(days) > 1 and np.median(np.diff(days)) == DAY and trades_on(days, SATURDAY, and_not=MONDAY):
            raise InputError(FROM_TUESDAY_TO_SATURDAY)
        self._length = Length(DAY)
        return replace(layout, bar_stamp="open")

    def complete(self, columns: dict[str, NDArray[Any]], symbols: list[str], layout: Layout) -> None:
        ts, context = columns["ts"], self._context
        if "size" not in layout.columns:
            columns["size"] = np.ones(len(ts))
        elif (is_blank := np.isnan(columns["size"])).any():
            columns["size"] = np.where(is_blank, 0.0, columns["size"])
        if context.bars_as_trades:
            # The time was then the close's, where a header named one.
            if "end" in columns and not layout.columns["end"].isdecimal() and layout.columns["end"] != "end":
                columns["ts"] = columns["end"]
            for name in ("kind", "end", "candle_high", "candle_low"):
                columns.pop(name, None)
        elif "end" in columns:
            if layout.columns["end"] != "end":
                # Binance gives a candle's last millisecond or microsecond.
                short = -columns["end"] % SECOND
                is_short = (short <= _JUST_SHORT) & (ts % SECOND == 0) & (columns["end"] != NO_TIME)
                columns["end"] = columns["end"] + np.where(is_short, short, 0)
        elif layout.bar_stamp == "close":
            columns["end"] = ts
        elif self._length:
            columns["end"] = self._length.after(ts, layout.stated_zone or layout.tz)
            context.notes.add(
                "Candles are stamped at their open, and complete {} later (see --bar-stamp).",
                str(self._length),
            )
        else:
            columns["end"] = np.full(len(ts), NO_TIME)
        if layout.stated_zone:
            context.zones.update(dict.fromkeys(symbols, layout.stated_zone))


def _zone_of(market: MarketHours) -> str | None:
    return str(exchanges.calendar(market.calendar).tz) if market.calendar else market.tz
