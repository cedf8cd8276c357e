"""Brings the run.json of an output folder of an earlier version to today's keys."""

from copy import deepcopy
from typing import Any

from firsttouch.connectors.storage.run_counts import describe_symbols
from firsttouch.engine.config.config import Config
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.engine.models.gate import UNTRIED
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.orders import FILL_KINDS


def with_todays_keys(run: dict[str, Any]) -> dict[str, Any]:
    """`format_version` and `tables` stay, since they describe the files."""
    if run["format_version"] == 1:
        run = _from_version_1(run)
    run["config"] = Config.from_dict(run.get("config", {})).to_dict()
    if "counts" in run:
        run["counts"] = _blank_counts() | run["counts"]
    if "this_run" in run:
        run["this_run"].setdefault("events", {})
    if "symbols" in run:
        add_later_counts(run)
    return run


def add_later_counts(run: dict[str, Any]) -> None:
    """What an earlier release did not count, it did not meet. Nor could a symbol's model change."""
    blank = {key: value for key, value in _blank_counts().items() if key not in ("unreadable", "ambiguous")}
    run["symbols"] = {symbol: deepcopy(blank) | counts for symbol, counts in run["symbols"].items()}
    run["evaluation"]["scored_labels"] = 0
    for one in run["symbols"].values():
        scored = one["evaluation"]["scored_labels"] = one["evaluation"]["labels"] if one["gate"] else 0
        run["evaluation"]["scored_labels"] += scored


def _blank_counts() -> dict[str, Any]:
    return dict(describe_symbols({}, {})["counts"])


def _from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    """It read only trades, filled at the print and kept no positions. Its gate counts as shut."""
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
        one |= _all_barriers(one) | {
            **dict.fromkeys(("first_ts", "last_ts", "last_break")),
            "position": 0.0,
            "gate": UNTRIED._asdict() if one["gate"] else None,
            "evaluation": _evaluation(one["evaluation"], costs[symbol]),
        }
    run["counts"] |= _all_barriers(run["counts"])
    run["this_run"]["added"]["positions"] = 0
    run["evaluation"] = _evaluation(run["evaluation"], sum(costs.values()))
    return run


def _all_barriers(counts: dict[str, Any]) -> dict[str, Any]:
    return {"barriers": dict.fromkeys(BARRIERS, 0) | counts["barriers"] if counts["barriers"] else {}}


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
