"""Where the symbols' evidence gates stand at the end of a run."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

GateReport = Mapping[str, Any]
"""A symbol's `gate` in run.json."""


class GateStates(NamedTuple):
    """Gates by symbol: those that are open, those shut for lack of evidence, and those with no bet yet."""

    trusted: dict[str, GateReport]
    no_evidence: dict[str, GateReport]
    warming_up: dict[str, GateReport]


def gate_states(gates: Mapping[str, GateReport]) -> GateStates:
    states = GateStates({}, {}, {})
    for symbol, gate in gates.items():
        if gate["trusted"]:
            states.trusted[symbol] = gate
        elif gate.get("bets"):
            states.no_evidence[symbol] = gate
        else:
            states.warming_up[symbol] = gate
    return states


def most_evidence(gates: Iterable[GateReport]) -> GateReport:
    return max(gates, key=lambda gate: gate["evidence"])
