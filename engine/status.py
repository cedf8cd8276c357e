"""How far each symbol's ticks have come, for summaries and metrics."""

from dataclasses import dataclass

import numpy as np

from firsttouch.engine.kernel import records as layout
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.models.evaluation import Bets, Evaluation
from firsttouch.engine.models.gate import GateStatus
from firsttouch.engine.models.runner import Desk
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.compiled import take
from firsttouch.engine.operators.screen import REASONS


@dataclass(frozen=True, slots=True)
class SymbolStatus:
    """Totals since the symbol's first tick, restores included.

    ticks = used + rejected + pending; events = without_target + without_side + signals; and
    signals = labels + open. `rejected` is by reason and `labels` by barrier. `gate` is None without a model.
    """

    ticks: int
    used: int
    rejected: dict[str, int]
    pending: int
    clock: int | None
    bars: int
    bars_with_volatility: int
    events: int
    without_target: int
    without_side: int
    signals: int
    labels: dict[str, int]
    open: int
    gate: GateStatus | None
    evaluation: Evaluation


def symbol_status(store: Store, desk: Desk, symbols: list[str]) -> dict[str, SymbolStatus]:
    indexes = [store.indexes[symbol] for symbol in symbols]
    records = take(store.symbols, np.array(indexes, np.int64))
    last, counts, book = records["screen"], records["counts"], records["books"][:, layout.SIGNALS]
    columns = {
        "ticks": last["arrived"],
        "used": last["arrived"] - last["held"] - counts["rejected"].sum(axis=1),
        "rejected": counts["rejected"],
        "pending": last["held"],
        "clock": np.where(last["price"] > 0, last["ts"].astype(object), np.array(None)),
        "bars": records["history"]["bars"],
        **{
            name: counts[name]
            for name in ("bars_with_volatility", "events", "without_target", "without_side")
        },
        "signals": book["outcomes"].sum(axis=1) + book["room"]["open"],
        "labels": book["outcomes"],
        "open": book["room"]["open"],
        "evaluation": book[["wins", "net_return", "sign_reward"]],
    }
    statuses = {}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    for symbol, index, row in zip(symbols, indexes, rows, strict=True):
        values = dict(zip(columns, row, strict=True))
        values["gate"], model_tally = desk.progress(index)
        values["evaluation"] = Evaluation(Bets(sum(values["labels"]), *values["evaluation"]), model_tally)
        values["labels"] = dict(zip(BARRIERS, values["labels"], strict=True))
        values["rejected"] = {name: n for name, n in zip(REASONS, values["rejected"], strict=True) if n}
        statuses[symbol] = SymbolStatus(**values)
    return statuses


def market_warnings(store: Store) -> list[str]:
    warnings = []
    for name in sorted(store.markets):
        members = store.config.groups[name].symbols
        if absent := [
            symbol for symbol in members if not store.symbols[store.indexes[symbol]]["screen"]["price"]
        ]:
            warnings.append(
                f"group {name} has had no tick of {', '.join(absent)}, so its market features are all 0: "
                "they are never computed on part of a group"
            )
    return warnings
