"""The summary's warnings, breaks and hints, and why a symbol has no labels."""

from collections.abc import Iterator

from firsttouch.analysis.diagnosis import EVENT_ADVICE, Diagnosis, diagnose
from firsttouch.analysis.pauses import pauses_daily
from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE
from firsttouch.engine.config.config import Config
from firsttouch.engine.status import Break, break_warning
from firsttouch.summary.lines import (
    JsonObject,
    first_notes,
    shown_name,
    shown_names,
    small_share,
)

BREAKS_LISTED = 2
MANY_REJECTS = 0.01
FEW_REJECTS = 10
MANY_REJECTED_EVENTS = 0.25
_COLLAPSE_REMEDIES: dict[float | str, str] = {
    "book": 'the rule of the book is unstable, so set bars.threshold = "auto"',
    "auto": "try another bars.kind",
}


def warnings(run: JsonObject, config: Config) -> Iterator[str]:
    counts, this_run = run["counts"], run["this_run"]
    rejected = sum(counts["rejected"].values())
    if rejected > max(MANY_REJECTS * counts["ticks"], FEW_REJECTS):
        reason = max(counts["rejected"], key=counts["rejected"].get)
        advice = REJECT_ADVICE.get(reason, "see the rejects table")
        yield f"{small_share(rejected / counts['ticks'])} of ticks were rejected, most as {reason}: {advice}."
    lost = sum(counts["rejected_events"].values())
    if (
        lost > MANY_REJECTED_EVENTS * (lost + counts["signals"])
        or "unexpected_event" in counts["rejected_events"]
    ):
        reason = max(counts["rejected_events"], key=counts["rejected_events"].get)
        advice = EVENT_ADVICE.get(reason, "see the rejects table")
        yield f"{lost:,} of your events were rejected, most as {reason}: {advice}."
    if this_run["skipped"].get("already_seen") and sum(this_run["skipped"].values()) == this_run["rows_read"]:
        yield "Nothing was added. A state only moves forward, so older ticks count as already seen."

    collapsed: dict[str, list[str]] = {}
    for symbol, one in run["symbols"].items():
        bars = config.for_symbol(symbol).bars
        short_on_purpose = (
            bars.ticks_per_bar < 4 if bars.threshold in ("auto", "book") else bars.kind == "tick"
        )
        if one["bars"] >= 20 and one["used"] < 2 * one["bars"] and not short_on_purpose:
            remedy = _COLLAPSE_REMEDIES.get(bars.threshold, 'raise bars.threshold, or set it to "auto"')
            collapsed.setdefault(remedy, []).append(symbol)
    for remedy, symbols in collapsed.items():
        yield f"Bars collapsed to about one tick each for {shown_names(symbols)}: {remedy}."
    if run["symbols"] and (unmet := [symbol for symbol in config.symbols if symbol not in run["symbols"]]):
        yield f"The config has settings for {shown_names(unmet)}, but no tick had exactly that symbol."
    of_breaks = set(_break_warnings(run).values())
    yield from first_notes([warning for warning in run["warnings"] if warning not in of_breaks])


def _break_warnings(run: JsonObject) -> dict[str, str]:
    return {
        symbol: break_warning(symbol, one["breaks"], Break(**one["last_break"]))
        for symbol, one in run["symbols"].items()
        if one["breaks"]
    }


def breaks(run: JsonObject) -> Iterator[str]:
    by_symbol = _break_warnings(run)
    symbols = sorted(by_symbol, key=lambda symbol: -run["symbols"][symbol]["ticks"])
    yield from (f"{by_symbol[symbol]}." for symbol in symbols[:BREAKS_LISTED])
    if others := symbols[BREAKS_LISTED:]:
        yield f"{shown_names(others)} had breaks too. run.json has the last of each."


def session_hint(run: JsonObject, config: Config) -> Iterator[str]:
    symbols = run["symbols"].items()
    if any(pauses_daily(one) and not config.for_symbol(name).session.market for name, one in symbols):
        yield 'The ticks pause every day. To run in trading time, set session.calendar, such as "XNYS".'


def diagnoses(run: JsonObject, config: Config) -> list[str]:
    if not run["symbols"]:
        return ["The input held no ticks to use."]
    by_stage: dict[str, dict[str, Diagnosis]] = {}
    for symbol, counts in sorted(run["symbols"].items(), key=lambda item: -item[1]["ticks"]):
        # Your own events need not cover every symbol.
        is_left_alone = config.events.kind == "given" and not (counts["signals"] or counts["rejected_events"])
        if not counts["evaluation"]["labels"] and not (is_left_alone and run["counts"]["signals"]):
            diagnosis = diagnose(counts, config.for_symbol(symbol))
            by_stage.setdefault(diagnosis.stage, {})[symbol] = diagnosis
    notes = []
    for symbols in by_stage.values():
        symbol, diagnosis = next(iter(symbols.items()))
        example = shown_name(symbol) if len(symbols) > 1 else None
        notes.append(diagnosis.sentences(shown_names(list(symbols)), example))
    return notes
