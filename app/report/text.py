"""Estimates, durations and settings as phrases, for the report and the comparison."""

from firsttouch.analysis.significance import Estimate
from firsttouch.engine.config.durations import DAY, SECOND
from firsttouch.engine.config.model_names import model_name
from firsttouch.engine.config.settings import Settings
from firsttouch.formatting import UNDEFINED, number, some_names
from firsttouch.terminal import printable

NAMES_LISTED = 4
_EVENTS = {"every_bar": "an event at every bar", "given": "your own events"}


def with_interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return UNDEFINED
    interval = f" ({estimate.low:.3f} to {estimate.high:.3f})" if estimate.judged else ""
    return number(estimate.value) + interval


def symbols(names: list[str]) -> str:
    return some_names([printable(name) for name in names], NAMES_LISTED)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def duration(seconds: float) -> str:
    for unit, length in (("d", DAY // SECOND), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= length:
            return (
                f"{seconds / length:.3g} {unit}" if seconds < 1000 * length else f"{seconds / length:,.0f} d"
            )
    return f"{seconds * 1000:.3g} ms"


def meta_model(setting: str) -> str:
    return "no meta-model" if setting == "none" else f"{printable(model_name(setting))} meta-model"


def cost(cost_bps: float) -> str:
    return f"cost {cost_bps:g} bp"


def pipeline(settings: Settings) -> list[str]:
    """The settings that matter most, a phrase for each stage."""
    bars, events, barriers = settings.bars, settings.events, settings.barriers
    size = f"{bars.threshold:,.6g}" if isinstance(bars.threshold, float) else bars.threshold
    size = {"auto": f"about {bars.ticks_per_bar:,} ticks", "book": "the book's rule"}.get(size, size)
    trigger = f"{events.threshold:g}" if events.threshold else f"{events.multiple:g} x volatility"
    target = barriers.target if isinstance(barriers.target, str) else f"{barriers.target:.3%}"
    widths = f"+{barriers.profit_take:g} / -{barriers.stop_loss:g} x {target} on {barriers.path}"
    return [
        f"{bars.kind.replace('_', ' ')} bars ({size})",
        _EVENTS.get(events.kind, f"CUSUM at {trigger}"),
        f"{settings.primary.kind} primary",
        f"barriers {widths}" if barriers.profit_take or barriers.stop_loss else "no horizontal barriers",
        *["trailing stop"] * barriers.trailing,
        f"horizon {barriers.horizon}",
        *[f"session {settings.session.calendar or settings.session.hours}"] * bool(settings.session.market),
        *["flat at the close"] * settings.session.flat_at_close,
        meta_model(settings.meta.model),
        f"{settings.fills.kind} fills"
        + f" after {settings.fills.latency}" * (settings.fills.kind != "print"),
        cost(settings.meta.cost_bps),
    ]
