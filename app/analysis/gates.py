"""Where the symbols' evidence gates stand at the end of a run."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

GateReport = Mapping[str, Any]
"""A symbol's `gate` in run.json."""


class GateStates(NamedTuple):
    """Gates by symbol: those that are open, those shut for lack of evidence, and those too new to judge."""

    trusted: dict[str, GateReport]
    no_evidence: dict[str, GateReport]
    warming_up: dict[str, GateReport]


def gate_states(gates: Mapping[str, GateReport]) -> GateStates:
    states = GateStates({}, {}, {})
    for symbol, gate in gates.items():
        if gate["trusted"]:
            states.trusted[symbol] = gate
        elif gate["blocks"] >= gate["blocks_needed"]:
            states.no_evidence[symbol] = gate
        else:
            states.warming_up[symbol] = gate
    return states


def highest_t(gates: Iterable[GateReport]) -> GateReport:
    return max(gates, key=lambda gate: -math.inf if gate["t"] is None else gate["t"])


def most_blocks(gates: Iterable[GateReport]) -> GateReport:
    return max(gates, key=lambda gate: gate["blocks"])
