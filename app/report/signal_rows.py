"""One symbol's signals as columns, for the price chart, the table of signals and a signal's own card."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray, Times, evenly_spaced
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.barriers import BARRIERS, VERTICAL
from firsttouch.report.bar_axis import DECIMALS, MILLISECOND, BarAxis
from firsttouch.report.deadlines import deadlines
from firsttouch.report.signal_details import SignalDetails

OPEN = len(BARRIERS)
"""The barrier code of a signal that is still open."""
PRICES = ("entry", "profit", "stop", "exit", "entry_fill", "exit_fill")
# Where signals are thinned, one in this many of those kept is among the best, and as many among the worst.
EXTREMES = 20
_TITLES = {"vertical": "Vertical barrier", "close": "Session close"}
_COLOURS = {"profit_take": "good", "stop_loss": "bad", "close": "warm", "break": "ink"}
_BY_TIME = [BARRIERS.index(name) for name in ("vertical", "close", "break")]


class SymbolSignals(NamedTuple):
    """One symbol's labels and open signals. The `row` of each is its position in `details`."""

    labels: TableArray
    unresolved: TableArray
    details: SignalDetails
    others: Mapping[str, str]
    """The names of the user's own models, and the labels' columns that hold their chances."""

    def both(self, column: str) -> NDArray[Any]:
        return np.concatenate([self.labels[column], self.unresolved[column]])

    def ended(self, values: NDArray[Any], otherwise: float = math.nan) -> NDArray[Any]:
        """From a value for each label, one for each signal."""
        return np.concatenate([values, np.full(len(self.unresolved), otherwise)])

    def since(self, seq: int) -> "SymbolSignals":
        labels, unresolved = (rows[rows["entry_seq"] >= seq] for rows in (self.labels, self.unresolved))
        return self._replace(labels=labels, unresolved=unresolved)

    def known_ticks(self) -> tuple[NDArray[np.int64], Times]:
        """The seqs and the times of the entries and exits."""
        seqs, times = (np.append(self.both(f"entry_{of}"), self.labels[f"exit_{of}"]) for of in ("seq", "ts"))
        return seqs, times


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


def signal_rows(
    signals: SymbolSignals, bars: TableArray, axis: BarAxis, settings: Settings, most: int
) -> dict[str, Any]:
    """At most `most` signals, in order of entry. Times are milliseconds after `entered`."""
    labels, both, ended = signals.labels, signals.both, signals.ended
    entries, exits = axis.of_ticks(both("entry_seq")), ended(axis.of_ticks(labels["exit_seq"]))
    entered = both("entry_ts") // MILLISECOND
    events, barriers = signals.details.event_times(both("row")), ended(labels["barrier"], OPEN)
    limits, deadline = _vertical_barriers(entries, events, both("signal_ts"), bars, axis, settings)
    if settings.events.kind == "given":
        # An event can have an end of its own, which only a bet that ran until then shows.
        deadline = np.where(barriers == VERTICAL, ended(labels["exit_order_ts"] // MILLISECOND), deadline)
    limits = np.where(np.isin(barriers, _BY_TIME), exits, np.fmax(limits, exits))
    x = entries.round(DECIMALS)
    columns = {
        "x": x,
        "held": (exits - x).round(DECIMALS),
        "limit": (limits - x).round(DECIMALS),
        "entered": entered,
        "event": events // MILLISECOND - entered,
        "lasted": ended(labels["exit_ts"] // MILLISECOND) - entered,
        "known": ended(labels["resolved_ts"] // MILLISECOND) - entered,
        "deadline": deadline - entered,
        "side": both("side"),
        "barrier": barriers,
        **{name: both(f"{name}_price") for name in ("entry", "profit", "stop")},
        "exit": ended(labels["exit_price"]),
        **{name: ended(labels[name]) for name in ("entry_fill", "exit_fill", "fill_kind")},
        "ret": ended(labels["ret"]).round(6),
        "net": ended(labels["net_ret"]).round(6),
        "score": both("score").round(3),
        "chance": both("probability").round(3),
        "size": both("bet_size").round(2),
    }
    order = np.argsort(entries, kind="stable")
    kept = order[_thinned(columns["net"][order], most)]
    return {
        **{name: values[kept] for name, values in columns.items()},
        **signals.details.of(both("row")[kept]),
        "others": [(name, ended(labels[column])[kept].round(3)) for name, column in signals.others.items()],
    }


def _vertical_barriers(
    entries: Floats, events: Times, known: Times, bars: TableArray, axis: BarAxis, settings: Settings
) -> tuple[Floats, Floats]:
    """Their places on the axis, and their times in milliseconds. That of a bar yet to close is NaN."""
    if not (horizon := parse_span(settings.barriers.horizon)).bars:
        times = deadlines(events, known, settings)
        return axis.of_times(times), (times // MILLISECOND).astype(np.float64)
    # On the tick path, a time bar's signal enters on the first tick of the next bar.
    late = settings.bars.kind == "time" and settings.barriers.path == "ticks"
    limits = (np.ceil(entries) - 1 if late else np.floor(entries)) + horizon.bars
    closes = np.append(bars["ts"] // MILLISECOND, math.nan)
    return limits, closes.take(limits.astype(np.intp) - 1, mode="clip")


def _thinned(net: Floats, most: int) -> NDArray[np.intp]:
    """Evenly spaced positions, and those of the best and worst bets, which a sorted table is asked for."""
    if len(net) <= most:
        return np.arange(len(net))
    count = max(most // EXTREMES, 1)
    extremes = np.union1d(np.argsort(net)[:count], np.argsort(-net)[:count])
    rest = np.setdiff1d(np.arange(len(net)), extremes)
    return np.union1d(extremes, rest[evenly_spaced(len(rest), most - len(extremes))])
