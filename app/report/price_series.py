"""One symbol's bars and signals, as the price charts draw them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.config.settings import Settings
from firsttouch.report.bar_axis import MILLISECOND, BarAxis
from firsttouch.report.signal_rows import PRICES, SymbolSignals, signal_rows

POINTS_FOR_A_PAUSE = 4
_ADJUSTED = "Earlier prices are adjusted for splits, dividends and rolls. The tables have them as traded."


class DrawingLimits(NamedTuple):
    """The most bars and signals of one symbol's price chart, and the most points on any other line."""

    bars: int
    signals: int
    points: int


def price_series(
    bars: TableArray, signals: SymbolSignals, settings: Settings, limits: DrawingLimits
) -> dict[str, Any]:
    """From rows in adjusted prices. They are drawn at the level of the last bar."""
    level = bars["adjustment"][-1]
    merged = math.ceil(len(bars) / limits.bars)
    firsts, lasts = _groups(len(bars), merged)
    decimals = 7 - math.floor(math.log10(level * bars["low"].min()))
    # With a saved state, a label can belong to a bar from before this table.
    count, signals = len(signals.both("side")), signals.since(bars["start_seq"][0])
    axis = BarAxis(bars, *signals.known_ticks())
    rows = signal_rows(signals, bars, axis, settings, limits.signals)
    rows |= {name: _rounded(level * rows[name], decimals) for name in PRICES}
    drawable = len(signals.both("side"))
    thinned = []
    if merged > 1:
        thinned.append(f"each point joins {merged:,} of the {len(bars):,} bars, with their true high and low")
    if len(rows["x"]) < drawable:
        thinned.append(
            f"{len(rows['x']):,} of the {drawable:,} signals are drawn and listed: the best, the worst and "
            "an evenly spaced share"
        )
    return {
        "bars": len(bars),
        "merged": merged,
        "start": int(bars["start_ts"][0] // MILLISECOND),
        "steps": np.diff(bars["ts"][lasts] // MILLISECOND, prepend=0),
        "close": _rounded(level * bars["close"][lasts], decimals),
        "high": _rounded(level * np.maximum.reduceat(bars["high"], firsts), decimals),
        "low": _rounded(level * np.minimum.reduceat(bars["low"], firsts), decimals),
        "pauses": axis.pauses(max(limits.bars // POINTS_FOR_A_PAUSE, 10)),
        "signals": rows,
        "left_out": count - len(rows["x"]),
        "horizon": settings.barriers.horizon,
        "given_events": settings.events.kind == "given",
        "thinned": f"Thinned to keep the page small: {', and '.join(thinned)}." if thinned else "",
        "adjusted": _ADJUSTED if np.ptp(bars["adjustment"]) else "",
        "lengths": _lengths(bars, limits.points),
        "unit": _threshold_unit(settings),
    }


def _lengths(bars: TableArray, points: int) -> dict[str, Any]:
    """Medians, so that a bar that spans a night does not set the scale."""
    merged = math.ceil(len(bars) / points)
    seconds = (bars["ts"] - bars["start_ts"]) / SECOND
    found: dict[str, Any] = {"merged": merged, "x": _groups(len(bars), merged)[1] + 1}
    whole = len(bars) - len(bars) % merged
    for name, values in {"ticks": bars["ticks"], "seconds": seconds, "threshold": bars["threshold"]}.items():
        medians = np.median(values[:whole].reshape(-1, merged), axis=1).tolist()
        medians += [np.median(values[whole:])] if whole < len(bars) else []
        found[name] = [float(f"{median:.5g}") for median in medians]
    return found


def _groups(count: int, size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    firsts = np.arange(0, count, size)
    return firsts, np.minimum(firsts + size, count) - 1


def _rounded(prices: Floats, decimals: int) -> Floats:
    return prices.round(decimals) if abs(decimals) < 22 else np.ascontiguousarray(prices)


def _threshold_unit(settings: Settings) -> str:
    weight, _, style = settings.bars.kind.partition("_")
    unit = {"time": "seconds", "tick": "ticks", "volume": "volume", "dollar": "dollar volume"}[weight]
    return f"{unit}, {style}" if style else unit
