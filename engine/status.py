"""How far each symbol's ticks have come, for summaries and metrics."""

from dataclasses import dataclass

import numpy as np

from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import SIGNALS
from firsttouch.engine.models.evaluation import Bets, Evaluation
from firsttouch.engine.models.gate import GateStatus
from firsttouch.engine.models.runner import ModelRunner
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.record import take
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


def symbol_status(memory: Memory, models: ModelRunner, symbols: list[str]) -> dict[str, SymbolStatus]:
    indexes = [memory.indexes[symbol] for symbol in symbols]
    records = take(memory.symbols, np.array(indexes, np.int64))
    counts, results, clock = records["counts"], records["results"], records["clock"]
    ticks, held = records["screen"]["ticks_seen"], records["queue"]["held"]
    still_open = records["trackers"]["transient"]["open"][:, SIGNALS]
    columns = {
        "ticks": ticks,
        "used": ticks - held - counts["rejected"].sum(axis=1),
        "rejected": counts["rejected"],
        "pending": held,
        "clock": np.where(clock["started"], clock["ts"].astype(object), np.array(None)),
        "bars": records["history"]["bars"],
        **{
            name: counts[name]
            for name in ("bars_with_volatility", "events", "without_target", "without_side")
        },
        "signals": results["labels"].sum(axis=1) + still_open,
        "labels": results["labels"],
        "open": still_open,
        "evaluation": results[["wins", "net_return", "sign_reward"]],
    }
    statuses = {}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    for symbol, index, row in zip(symbols, indexes, rows, strict=True):
        values = dict(zip(columns, row, strict=True))
        values["gate"], model_totals = models.status(index)
        values["evaluation"] = Evaluation(Bets(sum(values["labels"]), *values["evaluation"]), model_totals)
        values["labels"] = dict(zip(BARRIERS, values["labels"], strict=True))
        values["rejected"] = {name: n for name, n in zip(REASONS, values["rejected"], strict=True) if n}
        statuses[symbol] = SymbolStatus(**values)
    return statuses


def market_warnings(memory: Memory) -> list[str]:
    warnings = []
    for name in sorted(memory.markets):
        members = memory.config.groups[name].symbols
        if absent := [
            symbol for symbol in members if not memory.symbols[memory.indexes[symbol]]["clock"]["started"]
        ]:
            warnings.append(
                f"group {name} has had no tick of {', '.join(absent)}, so its market features are all 0: "
                "they are never computed on part of a group"
            )
    return warnings
