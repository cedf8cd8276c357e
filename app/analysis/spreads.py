"""A symbol's spread, and what to change when its barriers are too few spreads away."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings

# Nearer than this, the spread decides the meta-label of more than about one bet in twenty.
SPREADS_WANTED = 10
# Below this, barriers.min_target would leave hardly a signal.
SPREADS_TO_FILTER = 7
FEWEST_BARS = 300


class Spread(NamedTuple):
    """A spread as a share of the price, and whether it was quoted or is estimated from slippage."""

    share: float
    quoted: bool = False


class NarrowTargets(NamedTuple):
    """How many spreads away a symbol's nearer barrier is, and the settings that move it further."""

    spreads: float
    quoted: bool
    advice: str


def typical_spread(labels: TableArray) -> Spread:
    quoted = labels["spread"][~np.isnan(labels["spread"])]
    return Spread(float(quoted.mean()), quoted=True) if len(quoted) else Spread(estimated_spread(labels))


def estimated_spread(labels: TableArray) -> float:
    """The spread as a share of the price, from what the exits lost against their prints. Never below 0.

    A gain tends to end at a print on the far side of the spread, and a loss at one on the near side. One exit
    of each kind therefore pays one spread between them, whichever way the primary leans.
    """
    return spread_from(exit_slippage(labels))


def exit_slippage(labels: TableArray) -> Floats:
    """Its sum and the number of exits, for gains and for losses. Those of several stretches add up."""
    slippage = labels["side"] * (1 - labels["exit_fill"] / labels["exit_price"])
    return np.array([(slippage[some].sum(), some.sum()) for some in (labels["ret"] > 0, labels["ret"] <= 0)])


def spread_from(slippage: Floats) -> float:
    means = [total / exits for total, exits in slippage if exits]
    return max(2 * float(np.mean(means)), 0.0) if means else 0.0


def narrow_targets(target: float, spread: Spread, bars: int, settings: Settings) -> NarrowTargets | None:
    """For one symbol, from its mean target and its count of bars."""
    barriers = settings.barriers
    nearest = min(
        (multiple for multiple in (barriers.profit_take, barriers.stop_loss) if multiple), default=0
    )
    if not nearest or spread.share <= 0 or (spreads := nearest * target / spread.share) >= SPREADS_WANTED:
        return None
    wanted = _rounded_up(SPREADS_WANTED * spread.share / nearest)
    if settings.events.kind == "given":
        advice = f"give your events targets of {wanted:g} or more, in a target column or as barriers.target"
        return NarrowTargets(spreads, spread.quoted, advice)
    if barriers.target != "volatility":
        advice = f"raise barriers.target (now {barriers.target:g}) to {wanted:g} or more"
        return NarrowTargets(spreads, spread.quoted, advice)
    # Volatility grows as the square root of the stretch that it is measured over.
    times = (SPREADS_WANTED / spreads) ** 2
    advice = _longer_stretch(times, settings)
    if bars / times < FEWEST_BARS:
        advice += ", and give more ticks"
    if spreads >= SPREADS_TO_FILTER:
        advice += f"; or skip the narrow ones with barriers.min_target = {wanted:g}"
    return NarrowTargets(spreads, spread.quoted, advice)


def describe_narrow(narrow: Mapping[str, NarrowTargets], names: Callable[[list[str]], str]) -> str:
    """Names all the symbols, and gives the advice for the first."""
    if not narrow:
        return ""
    symbol, first = next(iter(narrow.items()))
    they = f"For {names([symbol])} they" if len(narrow) > 1 else "They"
    return (
        f"Targets are under {SPREADS_WANTED} spreads for {names(list(narrow))}, so the spread decides many "
        f"bets. {they} are about {first.spreads:.1f}{', going by the slippage' * (not first.quoted)}: "
        f"{first.advice}."
    )


def _longer_stretch(times: float, settings: Settings) -> str:
    bars, lookback = settings.bars, settings.volatility.lookback
    if parse_span(lookback).ns:
        # The span must grow too: returns that reach back further than it hardly vary within it.
        return (
            f'lengthen volatility.lookback (now "{lookback}"), volatility.span and barriers.horizon '
            f"{_rounded_up(times):,g} times or more"
        )
    if bars.threshold in ("auto", "book"):
        length = math.ceil(_rounded_up(times * bars.ticks_per_bar))
        return f"raise bars.ticks_per_bar (now {bars.ticks_per_bar:,}) to {length:,} or more"
    return f"raise bars.threshold {_rounded_up(times):,g} times or more"


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")
