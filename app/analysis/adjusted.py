"""Takes the jumps of splits, dividends and rolls out of the tables' prices, which are as traded."""

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.engine.operators.barriers import BREAK

_AT_ADJUSTMENT = ("high", "low", "close", "entry_price", "profit_price", "stop_price")


def adjusted(rows: TableArray) -> TableArray:
    """Bars or signals, with each price over its adjustment factor."""
    if (rows["adjustment"] == 1).all():
        return rows
    rows = rows.copy()
    for name in set(_AT_ADJUSTMENT).intersection(rows.dtype.names or ()):
        rows[name] /= rows["adjustment"]
    return rows


def adjusted_labels(labels: TableArray, bars: TableArray) -> TableArray:
    """The same for labels, their exits and their fills."""
    # An adjustment can come between a print and its fill, and no column has a fill's factor. But net_ret is
    # adjusted, so it gives the ratio `between` the exit fill's factor and the entry fill's.
    growth = 1 + labels["side"] * (labels["net_ret"] + labels["cost"])
    between = labels["exit_fill"] / labels["entry_fill"] / growth
    between[_same(between, 1.0)] = 1.0
    codes = [
        labels["symbol"][(between != 1) | (labels["adjustment"] != 1) | (labels["exit_adjustment"] != 1)],
        bars["symbol"][bars["adjustment"] != 1],
    ]
    if not len(changed := np.unique(np.concatenate(codes))):
        return labels
    at_entry = labels["adjustment"].copy()
    for code in changed:
        own = labels["symbol"] == code
        at_entry[own] = _factors_of_entry_fills(labels[own], bars[bars["symbol"] == code], between[own])
    found = adjusted(labels).copy()
    found["exit_price"] /= labels["exit_adjustment"]
    for end, factors in (("entry", at_entry), ("exit", at_entry * between)):
        found[f"{end}_fill"] /= factors
        found[f"{end}_spread"] /= factors
    return found


def factor_changes(bars: TableArray, labels: TableArray) -> TableArray:
    """For one symbol: the first and last bar, entry or exit at each factor. They can stand in for bars."""
    points = np.zeros(len(bars) + 2 * len(labels), bars.dtype)
    for of_bar, of_entry, of_exit in (
        ("symbol", "symbol", "symbol"),
        ("end_seq", "entry_seq", "exit_seq"),
        ("ts", "entry_ts", "exit_ts"),
        ("adjustment", "adjustment", "exit_adjustment"),
    ):
        points[of_bar] = np.concatenate([bars[of_bar], labels[of_entry], labels[of_exit]])
    points = points[np.argsort(points["end_seq"], kind="stable")]
    differs = np.diff(points["adjustment"], prepend=np.nan, append=np.nan) != 0
    kept: TableArray = points[differs[:-1] | differs[1:]]
    return kept


def _factors_of_entry_fills(labels: TableArray, bars: TableArray, between: Floats) -> Floats:
    """For one symbol: each signal's own factor, or the next one where its order filled after that came."""
    points = factor_changes(bars, labels)
    seqs, times, factors = points["end_seq"], points["ts"], points["adjustment"]
    changes = np.flatnonzero(np.diff(factors)) + 1
    # After the last change, the next factor is the signal's own.
    following = np.append(changes, len(seqs) - 1)[
        np.searchsorted(seqs[changes], labels["entry_seq"], "right")
    ]
    own, later = labels["adjustment"], factors[following]
    is_later = _same(labels["exit_adjustment"] / between, later) & (labels["exit_adjustment"] != own)

    # If both prints came before a change and both fills on one side of it, only the price tells which.
    moved = np.log(labels["entry_fill"] / labels["entry_price"])
    is_in_doubt = (between == 1) & (labels["exit_adjustment"] == own)
    # A break fills its bets before its jump.
    is_in_doubt &= (labels["resolved_ts"] > times[following - 1]) & (labels["barrier"] != BREAK)
    is_later |= is_in_doubt & (np.abs(moved - np.log(later / own)) < np.abs(moved))
    return np.where(is_later, later, own)


def _same(one: Floats, other: Floats | float) -> NDArray[np.bool_]:
    return np.isclose(one, other, rtol=1e-9, atol=0)
