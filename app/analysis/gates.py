"""Where the symbols' evidence gates stand at the end of a run."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from firsttouch.engine.config.config import Config

GateReport = Mapping[str, Any]
"""A symbol's `gate` in run.json."""


def describe_gates(
    gates: Mapping[str, GateReport], config: Config, names: Callable[[list[str]], str]
) -> Iterator[str]:
    """A sentence each for the gates that are off, open, short of evidence, and with no bet to judge."""
    if off := [symbol for symbol in gates if not config.for_symbol(symbol).meta.gate]:
        yield f"Off for {names(off)}: every bet that the model proposes is taken."
        gates = {symbol: gate for symbol, gate in gates.items() if config.for_symbol(symbol).meta.gate}
    gates = {_owner(symbol, config): gate for symbol, gate in gates.items()}
    shut = {symbol: gate for symbol, gate in gates.items() if not gate["trusted"]}
    if opened := [symbol for symbol in gates if symbol not in shut]:
        yield f"Open for {names(opened)}: the model's proposed bets have made money beyond luck."
    if tried := {symbol: gate for symbol, gate in shut.items() if gate["bets"]}:
        best = max(tried.values(), key=lambda gate: gate["evidence"])
        yield (
            f"Shut for {names(list(tried))}: the evidence of profit is {'at best ' * (len(tried) > 1)}"
            f"{best['evidence']:.1f}, and {best['evidence_needed']:.0f} opens it."
        )
    if untried := [symbol for symbol in shut if symbol not in tried]:
        yield f"Shut for {names(untried)}: it has had no proposed bet to judge."


def _owner(symbol: str, config: Config) -> str:
    """A pool's members have one gate between them."""
    return symbol if (pool := config.pool_of(symbol)) is None else f'the pool "{pool}"'
