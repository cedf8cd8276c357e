"""The closing summary of a replay, about a screen long however many symbols there are."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from firsttouch.analysis.diagnosis import Diagnosis, diagnose
from firsttouch.analysis.gates import GateReport, gate_states, most_evidence
from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE
from firsttouch.engine.config.config import Config
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.formatting import aligned, number, plural, some_names
from firsttouch.terminal import printable

WIDTH = 100
SYMBOLS_LISTED = 10
NAMES_LISTED = 4
NOTES_LISTED = 8
MANY_REJECTS = 0.01
FEW_REJECTS = 10

_INDENT = 12
_COLLAPSE_REMEDIES: dict[float | str, str] = {
    "book": 'the rule of the book is unstable, so set bars.threshold = "auto"',
    "auto": "try another bars.kind",
}
JsonObject = Mapping[str, Any]


def summarise(run: JsonObject, config: Config) -> str:
    """`run` is as in run.json."""
    blocks = [
        [*_input(run), *_stages(run, config)],
        list(_symbols(run["symbols"])),
        list(_evaluation(run)),
        [*_paragraphs("Warning", _warnings(run, config)), *_paragraphs("No labels", _diagnoses(run, config))],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _input(run: JsonObject) -> Iterator[str]:
    this_run = run["this_run"]
    notes = [plural(this_run["rows_read"], "row")]
    if this_run["skipped"]:
        notes[0] += f"; skipped {_reasons(this_run['skipped'])}"
    yield from _paragraphs("Read", notes + _first(run["assumptions"]))
    if run["state"] and run["state"]["runs"] > 1:
        added = ", ".join(plural(count, name[:-1]) for name, count in this_run["added"].items())
        yield from _paragraphs(
            "Added", [added, f"The counts below cover the state's {run['state']['runs']} runs."]
        )


def _stages(run: JsonObject, config: Config) -> Iterator[str]:
    counts = run["counts"]
    rejected = sum(counts["rejected"].values())
    ticks = [f"{counts['used']:,} used, {rejected:,} rejected, {counts['pending']:,} pending"]
    if rejected:
        ticks.append(f"Rejected ({_share(rejected / counts['ticks'])}): {_reasons(counts['rejected'])}")
    if unreadable := counts["unreadable"]:
        ticks.append(f"Besides, {plural(sum(unreadable.values()), 'row')} unreadable: {_reasons(unreadable)}")
    yield from _paragraphs("Ticks", ticks)

    kinds = {config.for_symbol(symbol).bars.kind for symbol in run["symbols"]}
    bars = plural(counts["bars"], f"{kinds.pop()} bar" if len(kinds) == 1 else "bar")
    length = f", one for every {counts['used'] / counts['bars']:,.1f} ticks" if counts["bars"] else ""
    yield from _paragraphs("Bars", [bars + length])

    dropped = {"with no side": counts["without_side"], "with no target": counts["without_target"]}
    why = f" ({_reasons(dropped)})" if any(dropped.values()) else ""
    yield from _paragraphs(
        "Signals", [f"{counts['signals']:,} from {plural(counts['events'], 'event')}{why}"]
    )

    labels = f"{counts['labels']:,}"
    if counts["labels"]:
        shares = (f"{counts['barriers'].get(name, 0) / counts['labels']:.0%} {name}" for name in BARRIERS)
        labels += f": {', '.join(shares)}"
    yield from _paragraphs("Labels", [f"{labels}; {counts['open']:,} still open"])


def _symbols(symbols: Mapping[str, JsonObject]) -> Iterator[str]:
    if not symbols:
        return
    busiest = sorted(symbols, key=lambda symbol: -symbols[symbol]["ticks"])[:SYMBOLS_LISTED]
    names = ["ticks", "rejected", "bars", "signals", "labels", "open"]
    rows = [["Symbol", *names]]
    for symbol in busiest:
        counts = {**symbols[symbol], "rejected": sum(symbols[symbol]["rejected"].values())}
        rows.append([_name(symbol), *(f"{counts[name]:,}" for name in names)])
    yield from aligned(rows, _INDENT - 2)
    if len(symbols) > len(busiest):
        yield f"and {len(symbols) - len(busiest):,} more with fewer ticks; run.json has them all"


def _evaluation(run: JsonObject) -> Iterator[str]:
    evaluation = run["evaluation"]
    gates = {symbol: counts["gate"] for symbol, counts in run["symbols"].items() if counts["gate"]}
    if not evaluation["labels"]:
        return
    rows = [["Evaluation", "TP/FP/FN/TN", "precision", "recall", "F1", "AUC", "log-loss", "return", "signs"]]
    for title, key in [("primary", "primary"), ("with meta", "meta")][: 2 if gates else 1]:
        one = evaluation[key]
        rows.append(
            [
                title,
                "/".join(str(one[cell]) for cell in ("tp", "fp", "fn", "tn")),
                *(number(one.get(name), ".3f") for name in ("precision", "recall", "f1", "auc", "log_loss")),
                number(one["cumulative_return"], "+.2%"),
                number(one["sign_reward"], "+,.0f"),
            ]
        )
    yield from aligned(rows, _INDENT - 2)
    if gates:
        yield from _paragraphs(
            "Model",
            [
                f"AUC of the raw score {number(evaluation['auc_score'], '.3f')}, "
                f"cumulative R {number(evaluation['cumulative_r'], '+.3f')}, "
                f"trusted on {number(evaluation['trusted_share'], '.0%')} of labels"
            ],
        )
        yield from _paragraphs("Gate", _gates(gates))


def _gates(gates: Mapping[str, GateReport]) -> Iterator[str]:
    trusted, no_evidence, warming = gate_states(gates)
    if trusted:
        yield f"Open for {_names(list(trusted))}: the model filters and sizes the bets."
    if no_evidence:
        best = most_evidence(no_evidence.values())
        yield (
            f"Closed for {_names(list(no_evidence))}: no evidence of skill "
            f"({best['evidence']:.1f} of the {best['evidence_needed']:.0f} that opens it)."
        )
    if warming:
        yield f"Closed for {_names(list(warming))}: the model has proposed no bet."


def _warnings(run: JsonObject, config: Config) -> Iterator[str]:
    counts, this_run = run["counts"], run["this_run"]
    rejected = sum(counts["rejected"].values())
    if rejected > max(MANY_REJECTS * counts["ticks"], FEW_REJECTS):
        reason = max(counts["rejected"], key=counts["rejected"].get)
        advice = REJECT_ADVICE.get(reason, "see the rejects table")
        yield f"{_share(rejected / counts['ticks'])} of ticks were rejected, most as {reason}: {advice}."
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
        yield f"Bars collapsed to about one tick each for {_names(symbols)}: {remedy}."
    if run["symbols"] and (unmet := [symbol for symbol in config.symbols if symbol not in run["symbols"]]):
        yield f"The config has settings for {_names(unmet)}, but no tick had exactly that symbol."
    yield from _first(run["warnings"])


def _diagnoses(run: JsonObject, config: Config) -> list[str]:
    if not run["symbols"]:
        return ["The input held no ticks to use."]
    by_stage: dict[str, dict[str, Diagnosis]] = {}
    for symbol, counts in sorted(run["symbols"].items(), key=lambda item: -item[1]["ticks"]):
        if not counts["labels"]:
            diagnosis = diagnose(counts, config.for_symbol(symbol))
            by_stage.setdefault(diagnosis.stage, {})[symbol] = diagnosis
    notes = []
    for symbols in by_stage.values():
        symbol, diagnosis = next(iter(symbols.items()))
        example = _name(symbol) if len(symbols) > 1 else None
        notes.append(diagnosis.sentences(_names(list(symbols)), example))
    return notes


def _paragraphs(title: str, paragraphs: Iterable[str]) -> Iterator[str]:
    for position, text in enumerate(paragraphs):
        yield from textwrap.wrap(
            printable(text),
            WIDTH,
            initial_indent=("" if position else title).ljust(_INDENT),
            subsequent_indent=" " * _INDENT,
            break_long_words=False,
            break_on_hyphens=False,
        )


def _first(notes: Sequence[str]) -> list[str]:
    more = len(notes) - NOTES_LISTED
    return [*notes[:NOTES_LISTED], *[f"And {more:,} more, in run.json."] * (more > 0)]


def _names(symbols: Sequence[str]) -> str:
    return some_names([_name(symbol) for symbol in symbols], NAMES_LISTED)


def _name(symbol: str) -> str:
    shown = printable(symbol)
    return shown if len(shown) <= 32 else f"{shown[:29]}..."


def _reasons(counts: Mapping[str, int]) -> str:
    commonest = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {reason}" for reason, count in commonest if count)


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 else f"{share:.3%}" if share >= 1e-5 else "under 0.001%"
