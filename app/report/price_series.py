"""One symbol's bars and signals, as the price charts draw them.

The x axis counts bars from 1, so nights take no room and bars that share a timestamp stay apart.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray, Times, evenly_spaced
from firsttouch.analysis.pauses import pause_length, sessions_around
from firsttouch.engine.config.durations import SECOND, parse_span, sessions_in
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.barriers import BARRIERS

OPEN = len(BARRIERS)
"""The barrier code of a signal that is still open."""
MOST_PAUSES = 60
MILLISECOND = SECOND // 1000
_ADJUSTED = "Earlier prices are adjusted for splits, dividends and rolls. The tables have them as traded."
_TITLES = {"vertical": "Vertical barrier", "close": "Session close"}
_COLOURS = {"profit_take": "good", "stop_loss": "bad", "close": "warm", "break": "ink"}


def endings() -> list[dict[str, str]]:
    """For each barrier code, OPEN included: its name in the charts, and a key of the scripts' COLOURS."""
    barriers = [
        {
            "name": _TITLES.get(name, name.replace("_", " ").capitalize()),
            "colour": _COLOURS.get(name, "muted"),
        }
        for name in BARRIERS
    ]
    return [*barriers, {"name": "Still open", "colour": "accent"}]


def price_series(
    bars: TableArray,
    labels: TableArray,
    unresolved: TableArray,
    settings: Settings,
    most_bars: int,
    most_signals: int,
    points: int,
) -> dict[str, Any]:
    """From rows in adjusted prices. They are drawn at the level of the last bar."""
    level = bars["adjustment"][-1]
    merged = math.ceil(len(bars) / most_bars)
    firsts, lasts = _groups(len(bars), merged)
    decimals = 7 - math.floor(math.log10(level * bars["low"].min()))
    pauses = np.flatnonzero(np.diff(bars["ts"]) > pause_length(bars))
    signals = _signals(bars, labels, unresolved, settings)
    signals |= {
        name: _rounded(level * signals[name], decimals) for name in ("entry", "profit", "stop", "exit")
    }
    count = len(signals["x"])
    kept = np.argsort(signals["x"], kind="stable")[evenly_spaced(count, most_signals)]
    thinned = []
    if merged > 1:
        thinned.append(f"each point joins {merged:,} of the {len(bars):,} bars, with their true high and low")
    if len(kept) < count:
        thinned.append(f"{len(kept):,} of the {count:,} signals are drawn, evenly spaced")
    return {
        "bars": len(bars),
        "merged": merged,
        "steps": np.diff(bars["ts"][lasts] // MILLISECOND, prepend=0),
        "close": _rounded(level * bars["close"][lasts], decimals),
        "high": _rounded(level * np.maximum.reduceat(bars["high"], firsts), decimals),
        "low": _rounded(level * np.minimum.reduceat(bars["low"], firsts), decimals),
        "pauses": pauses + 1.5 if len(pauses) <= MOST_PAUSES else [],
        "signals": {name: values[kept] for name, values in signals.items()},
        "thinned": f"Thinned to keep the page small: {', and '.join(thinned)}." if thinned else "",
        "adjusted": _ADJUSTED if np.ptp(bars["adjustment"]) else "",
        "lengths": _lengths(bars, points),
        "unit": _threshold_unit(settings),
    }


def _signals(
    bars: TableArray, labels: TableArray, unresolved: TableArray, settings: Settings
) -> dict[str, NDArray[Any]]:
    # With a saved state, a label can belong to a bar from before this table.
    labels, unresolved = (rows[rows["entry_seq"] >= bars["start_seq"][0]] for rows in (labels, unresolved))

    def both(column: str) -> NDArray[Any]:
        return np.concatenate([labels[column], unresolved[column]])

    def ended(values: NDArray[Any], otherwise: float = math.nan) -> NDArray[Any]:
        return np.concatenate([values, np.full(len(unresolved), otherwise)])

    last_seq = max(
        both("entry_seq").max(initial=0), labels["exit_seq"].max(initial=0), bars["end_seq"][-1] + 1
    )
    seqs = np.concatenate([[bars["start_seq"][0] - 1], bars["end_seq"], [last_seq]])
    numbers = np.arange(len(seqs))
    entries, exits = np.interp(both("entry_seq"), seqs, numbers), np.interp(labels["exit_seq"], seqs, numbers)

    horizon = parse_span(settings.barriers.horizon)
    if horizon.bars:
        # On the tick path, a time bar's signal enters on the first tick of the next bar.
        late = settings.bars.kind == "time" and settings.barriers.path == "ticks"
        limits = (np.ceil(entries) - 1 if late else entries) + horizon.bars
    else:
        deadlines = _deadlines(both("entry_ts"), bars, settings)
        limits = np.interp(deadlines, bars["ts"], numbers[1:-1], right=numbers[-1])
    barriers, exits = ended(labels["barrier"], OPEN), ended(exits)
    by_time = np.isin(barriers, [BARRIERS.index(name) for name in ("vertical", "close", "break")])
    limits = np.where(by_time, exits, np.fmax(limits, exits))
    return {
        "x": entries.round(2),
        "held": (exits - entries).round(2),
        "limit": (limits - entries).round(2),
        "side": both("side"),
        "barrier": barriers,
        "entry": both("entry_price"),
        "profit": both("profit_price"),
        "stop": both("stop_price"),
        "exit": ended(labels["exit_price"]),
        "ret": ended(labels["ret"]).round(6),
        "net": ended(labels["net_ret"]).round(6),
        "chance": both("probability").round(3),
        "size": both("bet_size").round(2),
    }


def _deadlines(entries: Times, bars: TableArray, settings: Settings) -> Floats:
    """Near enough to draw: every session counts as having the usual length."""
    horizon, market = settings.barriers.horizon, settings.session.market
    if not market or not (sessions := sessions_around(bars, market)):
        return entries.astype(np.float64) + parse_span(horizon).ns
    hours = np.concatenate(sessions)
    elapsed = np.repeat(np.append(0, np.cumsum(np.diff(hours))), 2)[1:-1]
    length = (
        sessions_in(horizon) * np.median([np.diff(one).sum() for one in sessions]) or parse_span(horizon).ns
    )
    ends = np.interp(entries, hours.ravel(), elapsed) + length
    deadlines: Floats = np.interp(ends, elapsed, hours.ravel(), right=math.inf)
    if settings.session.flat_at_close:
        closes = np.array([one[-1, 1] for one in sessions])
        deadlines = np.minimum(deadlines, closes.take(np.searchsorted(closes, entries), mode="clip"))
    return deadlines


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
