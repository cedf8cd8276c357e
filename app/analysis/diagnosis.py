"""Says which stage gave nothing, when there are no labels, and what to change."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.primaries import PRIMARIES
from firsttouch.formatting import plural

FEW_BARS = 50


class Diagnosis(NamedTuple):
    """Why a symbol has no labels: the first stage that gave nothing, what happened there, and the cure."""

    stage: str
    finding: str
    advice: str

    def sentences(self, names: str, example: str | None = None) -> str:
        """For the symbols in `names`. If they are several, `example` is the one that was diagnosed."""
        finding = f"for {example}, {self.finding}" if example else self.finding
        advice = self.advice[0].upper() + self.advice[1:]
        return f"{names} stopped at the {self.stage} stage: {finding}. {advice}."


def diagnose(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    """The first stage that passed nothing on, for one symbol that has no labels."""
    if not counts["used"]:
        reason = max(counts["rejected"], key=counts["rejected"].get, default="")
        finding = f"none of {plural(counts['ticks'], 'tick')} was used"
        return Diagnosis("screen", finding, REJECT_ADVICE.get(reason, "give more ticks"))
    if not counts["bars"]:
        return _no_bars(counts["used"], settings)
    fixed_events = settings.events.kind == "every_bar" or settings.events.threshold is not None
    needs_volatility = settings.barriers.target == "volatility" or not fixed_events
    if needs_volatility and not counts["bars_with_volatility"]:
        return _no_volatility(counts, settings)
    diagnosis = _after_volatility(counts, settings)
    if needs_volatility and counts["bars_with_volatility"] < FEW_BARS:
        # With so few bars, more of them is the likeliest cure, whichever later stage gave nothing.
        late_bars = plural(counts["bars_with_volatility"], "bar")
        finding = f"{diagnosis.finding}, and only {late_bars} came after the warm-up"
        return diagnosis._replace(finding=finding, advice=f"{_more_bars(settings)}; else {diagnosis.advice}")
    return diagnosis


def _after_volatility(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    if not counts["events"]:
        fixed = settings.events.threshold
        key, value = ("threshold", fixed) if fixed else ("multiple", settings.events.multiple)
        finding = f"CUSUM never fired in {plural(counts['bars'], 'bar')}"
        advice = f'lower events.{key} (now {value:g}), or set events.kind = "every_bar"'
        if not fixed and value <= 1:
            advice = f"check that the price column moves; else {advice}"
        return Diagnosis("events", finding, advice)
    if not counts["signals"]:
        return _no_signals(counts, settings)
    return Diagnosis(
        "barriers",
        f"{plural(counts['open'], 'signal')} reached no barrier before the ticks ended",
        f'shorten barriers.horizon (now "{settings.barriers.horizon}"), or give more ticks',
    )


def _no_bars(used: int, settings: Settings) -> Diagnosis:
    bars, advice = settings.bars, _more_bars(settings)
    weighs_sizes = bars.kind.startswith(("volume", "dollar"))
    if weighs_sizes and bars.threshold == "auto" and used > 10 * bars.ticks_per_bar:
        advice = f'{bars.kind} bars need sizes above 0: check the size column, or set bars.kind = "tick"'
    return Diagnosis("bars", f"{plural(used, 'tick')} closed no bar", advice)


def _more_bars(settings: Settings) -> str:
    bars = settings.bars
    if bars.threshold in ("auto", "book"):
        return f"lower bars.ticks_per_bar (now {bars.ticks_per_bar:,}), or give more ticks"
    now = f'"{bars.threshold}"' if isinstance(bars.threshold, str) else f"{bars.threshold:,.12g}"
    return f'lower bars.threshold (now {now}), or set it to "auto"'


def _no_volatility(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    volatility = settings.volatility
    returns = max(volatility.min_returns, 2)
    finding = (
        f"it takes {volatility.lookback} of lookback and then {returns} returns, "
        f"but the ticks made only {plural(counts['bars'], 'bar')}"
    )
    shorten = f'shorten volatility.lookback (now "{volatility.lookback}")'
    if parse_span(volatility.lookback).ns and counts["bars"] > returns:
        finding = f"too few of {plural(counts['bars'], 'bar')} have another {volatility.lookback} before them"
        return Diagnosis("volatility", finding, f"{shorten}, or give a longer stretch of ticks")
    return Diagnosis("volatility", finding, f"{_more_bars(settings)}, or {shorten}")


def _no_signals(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    if not counts["without_side"]:
        floor = settings.barriers.min_target
        finding = f"none of {plural(counts['events'], 'event')} had a target above barriers.min_target"
        advice = f"lower barriers.min_target (now {floor:g})"
        if floor == 0:
            advice = "the volatility was zero or not yet known: give more ticks, or fix barriers.target"
        return Diagnosis("target", finding, advice)
    primary = settings.primary
    built_in = PRIMARIES.get(primary.kind)
    advice = built_in.advice.format(**dict(primary)) if built_in else "make your primary return +1 or -1"
    finding = f"the {primary.kind} primary took no side on {plural(counts['without_side'], 'event')}"
    return Diagnosis("primary", finding, f'{advice}, or set primary.kind = "long"')
