"""Brings the run.json of an output folder of version 1 to today's keys."""

from typing import Any

from firsttouch.engine.config.config import Config
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.engine.models.gate import Gate
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS


def from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    """It read only trades, filled at the print and kept no positions. Its gate counts as shut.

    `format_version` and `tables` stay, since they describe the files.
    """
    config = Config.from_dict(run.get("config", {}) | {"fills": {"kind": "print"}})
    run["config"] = config.to_dict()
    if "symbols" not in run:
        # Tables can be stored without any counts.
        return run
    costs = {
        symbol: one["labels"] * config.for_symbol(symbol).meta.cost_bps / 10_000
        for symbol, one in run["symbols"].items()
    }
    for symbol, one in run["symbols"].items():
        one |= _later_counts(one) | {
            **dict.fromkeys(("first_ts", "last_ts", "last_break")),
            "position": 0.0,
            "gate": Gate().status()._asdict() if one["gate"] else None,
            "evaluation": _evaluation(one["evaluation"], costs[symbol]),
        }
    run["counts"] |= _later_counts(run["counts"])
    run["this_run"]["added"]["positions"] = 0
    run["evaluation"] = _evaluation(run["evaluation"], sum(costs.values()))
    return run


def _later_counts(counts: dict[str, Any]) -> dict[str, Any]:
    return {
        **dict.fromkeys(("quotes", "outside_session", "pauses", "breaks"), 0),
        "rejected_quotes": {},
        "rejected_other": {},
        "barriers": dict.fromkeys(BARRIERS, 0) | counts["barriers"] if counts["barriers"] else {},
    }


def _evaluation(stored: dict[str, Any], costs: float) -> dict[str, Any]:
    evaluation = _overlaid(Evaluation().report(), stored)
    labels, net_return = stored["labels"], stored["primary"]["cumulative_return"]
    evaluation["fills"]["kinds"] = dict.fromkeys(FILL_KINDS, 0) | {"print": labels}
    if labels:
        sums = {"ret": net_return + costs, "slippage": 0.0, "cost": costs, "net_ret": net_return}
        evaluation["fills"] |= {f"mean_{name}": total / labels for name, total in sums.items()}
    return evaluation


def _overlaid(blank: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """The keys of `blank`, with the values of `stored` where it has them."""
    return {
        key: _overlaid(value, stored.get(key, {})) if isinstance(value, dict) else stored.get(key, value)
        for key, value in blank.items()
    }
