"""The registry of built-in primaries. Each gives an event a side, or 0 for none, and a confidence."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from firsttouch.engine.operators import history
from firsttouch.engine.operators.compiled import compiled, hot, switch
from firsttouch.engine.operators.record import FLOAT, INT, Record, Records, RecordType, unstored
from firsttouch.engine.ticks import NO_SIGN

if TYPE_CHECKING:
    from firsttouch.engine.config.settings import Primary

# On a price grid, closes land exactly on a band and averages tie. Rounding must not decide those.
ON_THE_BAND = 1e-9
TIED = 1e-13

IN_PYTHON = -1
PRIMARY = RecordType(
    # `number` is the position among the compiled primaries, or IN_PYTHON.
    params=unstored(number=INT, window=INT, width=FLOAT, fast=INT),
    external_side=INT,
)

Decide = Callable[[Record, Records, float], tuple[int, float]]
"""Takes the symbol, the array of past bars and the event's target."""


class PrimaryKind(NamedTuple):
    """A built-in primary, and what the kernel must know of it."""

    decide: Decide | None = None
    """None for one that runs in Python: the user's own, or one that `learns`."""
    window: "Callable[[Primary], int]" = lambda settings: 0
    """The bars that it looks at. It is not asked until there are that many."""
    learns: bool = False
    """It is a model, which learns from barriers that are opened for it at every event."""
    advice: str = "give more ticks"
    """What to tell a user if it never takes a side. Names in braces are its settings."""


PRIMARIES: dict[str, PrimaryKind] = {}


def primary(name: str, **traits: Any) -> Callable[[Decide], Decide]:
    def register(function: Decide) -> Decide:
        PRIMARIES[name] = PrimaryKind(decide := compiled(function), **traits)
        return decide

    return register


@primary(
    "bollinger",
    window=lambda settings: settings.window,
    advice="lower primary.width (now {width:g}) or primary.window (now {window})",
)
def _bollinger(symbol: Record, past: Records, target: float) -> tuple[int, float]:
    params = symbol.primary.params
    half_widths = history.z_score(symbol.history, past, params.window) / params.width
    if abs(half_widths) >= 1 - ON_THE_BAND:
        return -1 if half_widths > 0 else 1, abs(half_widths)
    return 0, 0.0


@primary("long")
def _long(symbol: Record, past: Records, target: float) -> tuple[int, float]:
    return 1, 1.0


@primary("crossover", window=lambda settings: settings.slow, advice="lower primary.slow (now {slow})")
def _crossover(symbol: Record, past: Records, target: float) -> tuple[int, float]:
    params, ring = symbol.primary.params, symbol.history
    gap = history.above_mean(ring, past, params.window) - history.above_mean(ring, past, params.fast)
    gap /= history.ago(ring, past, 0).close
    if abs(gap) > TIED:
        return 1 if gap > 0 else -1, abs(gap) / target
    return 0, 0.0


PRIMARIES["online"] = PrimaryKind(learns=True, advice="give it more events to learn from first")


@primary("external", advice="give the ticks a primary_side column that holds +1 or -1")
def _external(symbol: Record, past: Records, target: float) -> tuple[int, float]:
    return symbol.primary.external_side, 1.0


_COMPILED = [kind.decide for kind in PRIMARIES.values() if kind.decide]
_decide = switch(_COMPILED, "symbol, past, target", "primary")
"""Register primaries above this line."""


def configure(record: Record, kind: PrimaryKind, settings: "Primary") -> None:
    number = _COMPILED.index(kind.decide) if kind.decide else IN_PYTHON
    record["params"] = (number, kind.window(settings), settings.width, settings.fast)


@compiled
def decide(symbol: Record, past: Records, target: float) -> tuple[int, float]:
    """The side and the confidence. A primary that runs in Python is asked later, and gets 0 here."""
    params = symbol.primary.params
    if params.number == IN_PYTHON or symbol.history.bars < params.window:
        return 0, 0.0
    side, confidence = _decide(params.number, symbol, past, target)
    return side, confidence


@hot
def set_external_side(record: Record, side: int) -> None:
    """Takes a tick's `primary_side`, which stands until another tick gives one."""
    if side != NO_SIGN:
        record.external_side = int(side > 0) - int(side < 0)
