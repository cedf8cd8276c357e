"""Says which stage gave nothing, when there are no labels, and what to change."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE
from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.operators.primaries import PRIMARIES
from firsttouch.formatting import plural

FEW_BARS = 50
_SESSION_ADVICE = "check the [session] settings, and the time zone of the input (--tz)"
_SAME_ZONE = "check that the events' dates and time zone are those of the prices"
EVENT_ADVICE = {
    "no_target": "the volatility was not yet known, or the target was not above barriers.min_target: give "
    "earlier prices, a target column, or a fixed barriers.target",
    "no_side": "their side was 0, or they had none and the primary gave none: give each 1 or -1",
    "before_first_price": _SAME_ZONE,
    "after_last_price": _SAME_ZONE,
    "unknown_symbol": "check that the events name their symbols as the prices do",
    "late": "give each event before the prices have passed its time",
    "bad_time": _SAME_ZONE,
    "bad_target": "give each target as a return above 0, such as 0.01",
    "bad_end": "give each end as a time after its event's",
    "no_time_left": "they came at the session's close, as any does on daily candles: turn off "
    "session.flat_at_close",
    "unexpected_event": 'set events.kind = "given"',
    "unreadable_time": "write times as 2024-01-31 09:30:00",
    "unreadable_side": "write sides as 1 and -1, buy and sell, or long and short",
    "still open": "the prices ended before a barrier was reached: give more, or shorten barriers.horizon",
}
"""What to do about the user's own events that got no label, by reason."""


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
    """The first stage that passed nothing on, for one symbol that has no labels that count."""
    if not counts["ticks"]:
        return _no_ticks(counts)
    diagnosis = _first_empty_stage(counts, settings)
    if counts["outside_session"] > counts["ticks"] + counts["quotes"]:
        finding = f"{diagnosis.finding}, and most rows lay outside the session"
        return diagnosis._replace(finding=finding, advice=f"{_SESSION_ADVICE}; else {diagnosis.advice}")
    return diagnosis


def _no_ticks(counts: Mapping[str, Any]) -> Diagnosis:
    if quotes := counts["quotes"] + sum(counts["rejected_quotes"].values()):
        finding = f"it had {plural(quotes, 'quote')} and no trade"
        advice = 'give its trades too, or set ticks.price = "mid" for it to label its quotes'
        return Diagnosis("quotes", finding, advice)
    if outside := counts["outside_session"]:
        finding = f"{plural(outside, 'row')} lay outside the session, and none within it"
        return Diagnosis("session", finding, _SESSION_ADVICE)
    advice = "check that its name is the same there as in the ticks"
    return Diagnosis("input", "it had events, adjustments or clock rows, and no tick", advice)


def _first_empty_stage(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    if not counts["used"]:
        reason = max(counts["rejected"], key=counts["rejected"].get, default="")
        finding = f"none of {plural(counts['ticks'], 'tick')} was used"
        return Diagnosis("screen", finding, REJECT_ADVICE.get(reason, "give more ticks"))
    if settings.events.kind == "given":
        return _no_given_signals(counts, settings) if not counts["signals"] else _no_labels(counts, settings)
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
    return _no_labels(counts, settings)


def _no_given_signals(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    if not (rejected := counts["rejected_events"]):
        return Diagnosis("events", "its prices reached none of your events", f"give some, or {_SAME_ZONE}")
    reason = max(rejected, key=rejected.get)
    if (
        reason == "no_target"
        and settings.barriers.target == "volatility"
        and not counts["bars_with_volatility"]
    ):
        diagnosis = _no_volatility(counts, settings)
        return diagnosis._replace(advice=f"{diagnosis.advice}; or give a fixed barriers.target")
    finding = f"{plural(sum(rejected.values()), 'event')} became rejects, most as {reason}"
    return Diagnosis("events", finding, EVENT_ADVICE.get(reason, "see the rejects table"))


def _no_labels(counts: Mapping[str, Any], settings: Settings) -> Diagnosis:
    if counts["labels"]:
        finding = f"a break ended each of its {plural(counts['labels'], 'label')}"
        return Diagnosis("breaks", finding, "say what happened there with --adjustments")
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
    if bars.kind == "tick" and bars.threshold == 1:
        return "give more prices"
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
        if settings.session.flat_at_close:
            advice += "; an event at the close has no target either, while session.flat_at_close is on"
            advice += ", and on daily candles every event is at the close" * bool(counts["candles"])
        return Diagnosis("target", finding, advice)
    primary = settings.primary
    built_in = PRIMARIES.get(primary.kind)
    advice = built_in.advice.format(**dict(primary)) if built_in else "make your primary return +1 or -1"
    finding = f"the {primary.kind} primary took no side on {plural(counts['without_side'], 'event')}"
    return Diagnosis("primary", finding, f'{advice}, or set primary.kind = "long"')
