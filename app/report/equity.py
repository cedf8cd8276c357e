"""Each model's equity, drawdown and position, and what the spread and costs took from it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from firsttouch.analysis.arrays import TableArray, evenly_spaced
from firsttouch.analysis.equity import Curve, summed, symbol_equity
from firsttouch.analysis.equity_stats import drawdowns, stats_table
from firsttouch.engine.config.settings import Settings
from firsttouch.formatting import META, PRIMARY, TextTable, number
from firsttouch.report.bar_axis import MILLISECOND
from firsttouch.report.models import own_sizes
from firsttouch.results.run_arrays import RunArrays


class Account(NamedTuple):
    """A model's curve, and that of the same trades if they had filled at the prints."""

    filled: Curve
    at_prints: Curve


def symbol_accounts(rows: RunArrays, others: Mapping[str, str], settings: Settings) -> dict[str, Account]:
    """By model, from one symbol's rows. `others` names the labels' columns of the user's own chances."""
    filled, at_prints = (_curves(one, others, settings) for one in (rows, _filled_at_prints(rows)))
    return {name: Account(one, at_prints[name]) for name, one in filled.items()}


def equity_view(
    symbols: Sequence[Mapping[str, Account]], names: list[str], points: int
) -> dict[str, Any] | None:
    """For the models of these names, with the symbols' accounts added."""
    accounts = [_added([by_model[name] for by_model in symbols]) for name in names]
    if not len(times := accounts[0].filled.ts):
        return None
    kept = evenly_spaced(len(times), points)
    # A drawn point stands for all since the one before it.
    firsts = np.append(0, kept[:-1] + 1)
    head, rows = stats_table([account.filled for account in accounts], names)
    lines, taken = [], []
    for name, (filled, at_prints) in zip(names, accounts, strict=True):
        spread = at_prints.equity - filled.equity
        taken.append([number(one, ",.2%") for one in (spread[-1], filled.costs)])
        lines.append(
            {
                "name": name,
                "equity": filled.equity[kept].round(6),
                "drawdown": -np.maximum.reduceat(drawdowns(filled), firsts).round(6),
                "position": (np.add.reduceat(filled.position, firsts) / (kept - firsts + 1)).round(2),
                "spread": spread[kept].round(6),
            }
        )
    return {
        "x": kept + 1,
        "times": times[kept] // MILLISECOND,
        "lines": lines,
        "table": TextTable(
            ["Model", *head[1:], "The spread took", "Costs took"],
            [[*row, *more] for row, more in zip(rows, taken, strict=True)],
        ),
    }


def _curves(rows: RunArrays, others: Mapping[str, str], settings: Settings) -> dict[str, Curve]:
    equity = partial(symbol_equity, rows.bars, settings=settings, of_candles=rows.of_candles[0])
    found = dict(zip((PRIMARY, META), equity(rows.labels, rows.unresolved, rows.positions), strict=True))
    for name, column in others.items():
        labels = _with(rows.labels, bet_size=own_sizes(rows.labels[column]))
        unresolved = _with(rows.unresolved, bet_size=0.0)
        found[name] = equity(labels, unresolved, rows.positions[:0]).model
    return found


def _filled_at_prints(rows: RunArrays) -> RunArrays:
    prints = {f"{end}_fill": rows.labels[f"{end}_price"] for end in ("entry", "exit")}
    labels = _with(rows.labels, **prints, entry_spread=0.0, exit_spread=0.0)
    return rows._replace(labels=labels, unresolved=_with(rows.unresolved, spread=0.0))


def _with(rows: TableArray, **columns: Any) -> TableArray:
    rows = rows.copy()
    for name, values in columns.items():
        rows[name] = values
    return rows


def _added(accounts: Sequence[Account]) -> Account:
    return Account(summed([one.filled for one in accounts]), summed([one.at_prints for one in accounts]))
