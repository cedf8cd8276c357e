"""The closing summary of a replay, about a screen long however many symbols there are."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from firsttouch.analysis.arrays import by_symbol, counted, shown_barriers
from firsttouch.analysis.diagnosis import EVENT_ADVICE, Diagnosis, diagnose
from firsttouch.analysis.equity import together
from firsttouch.analysis.equity_stats import stats_table
from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.gates import describe_gates
from firsttouch.analysis.pauses import pauses_daily
from firsttouch.analysis.spreads import Spread, describe_narrow, narrow_targets, typical_spread
from firsttouch.connectors.replay.reject_limit import REJECT_ADVICE
from firsttouch.curves import equity_by_symbol
from firsttouch.engine.config.config import Config
from firsttouch.engine.status import Break, break_warning
from firsttouch.formatting import (
    META,
    PRIMARY,
    UNDEFINED,
    aligned,
    basis_points,
    gain,
    number,
    plural,
    some_names,
)
from firsttouch.results import ResultReader, ResultSource
from firsttouch.run_arrays import RunArrays
from firsttouch.terminal import printable

WIDTH = 100
SYMBOLS_LISTED = 6
NAMES_LISTED = 4
NOTES_LISTED = 8
BREAKS_LISTED = 2
MANY_REJECTS = 0.01
FEW_REJECTS = 10
MANY_REJECTED_EVENTS = 0.25
# Past this many rows, the equity curve would take more time and memory than a summary should.
MOST_ROWS_TO_READ = 250_000

_INDENT = 12
_COLLAPSE_REMEDIES: dict[float | str, str] = {
    "book": 'the rule of the book is unstable, so set bars.threshold = "auto"',
    "auto": "try another bars.kind",
}
JsonObject = Mapping[str, Any]


def summarise(run: JsonObject, config: Config, rows: ResultSource | None = None) -> str:
    """`run` is as in run.json. `rows` holds its tables, if they were kept."""
    results, arrays, equity = None if rows is None else ResultReader(rows), None, []
    if results and sum(map(results.count, ("bars", "labels", "open", "positions"))) > MOST_ROWS_TO_READ:
        equity = list(
            _paragraphs("Equity", ["Too long to work out here: see the report, or ft.equity_stats."])
        )
    elif results:
        arrays = RunArrays.read(results, sorted(run["symbols"]))
        equity = list(_equity(run, config, arrays))
    blocks = [
        [*_money(run, config), *_paragraphs("Advice", _advice(run["symbols"], config, arrays))],
        equity,
        [*_input(run), *_stages(run, config)],
        list(_symbols(run["symbols"])),
        list(_evaluation(run)),
        [
            *_paragraphs("Breaks", _breaks(run)),
            *_paragraphs("Warning", _warnings(run, config)),
            *_paragraphs("No labels", _diagnoses(run, config)),
            *_paragraphs("Hint", _session_hint(run, config)),
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _money(run: JsonObject, config: Config) -> Iterator[str]:
    if not run["evaluation"]["labels"]:
        return
    bet = MeanBet.of_report(run["evaluation"]["fills"])
    yield from _paragraphs("Mean bet", [bet.breakdown()])
    yield from _paragraphs("Model", _model_bets(run["symbols"]))
    gates = {symbol: counts["gate"] for symbol, counts in run["symbols"].items() if counts["gate"]}
    yield from _paragraphs("Gate", describe_gates(gates, config, _names))
    yield from _paragraphs("Fills", [bet.fills(of_candles=bool(run["counts"]["candles"]))])


def _has_had_model(counts: JsonObject) -> bool:
    """Of one symbol. A state's model can have been changed to none."""
    return bool(counts["gate"] or counts["evaluation"]["scored_labels"])


def _model_bets(symbols: Mapping[str, JsonObject]) -> Iterator[str]:
    modelled = [counts["evaluation"] for counts in symbols.values() if _has_had_model(counts)]
    if not (labels := sum(one["labels"] for one in modelled)):
        return
    taken = sum(one["meta"]["tp"] + one["meta"]["fp"] for one in modelled)
    made, whole = (sum(one[key]["cumulative_return"] for one in modelled) for key in ("meta", "primary"))
    if unscored := labels - sum(one["scored_labels"] for one in modelled):
        yield (
            f"It sized {taken - unscored:,} of the {plural(labels - unscored, 'signal')} that it scored. "
            f"With the {unscored:,} that had no model, at size 1, the bets made {gain(made)} in all. "
            f"All {plural(labels, 'signal')} at size 1 made {gain(whole)}."
        )
    elif taken:
        yield (
            f"Its {plural(taken, 'sized bet')} made {gain(made)} in all. "
            f"All {plural(labels, 'signal')} at size 1 made {gain(whole)}."
        )
    else:
        yield f"It stayed out of all {plural(labels, 'signal')}, which at size 1 made {gain(whole)}."


def _advice(symbols: Mapping[str, JsonObject], config: Config, rows: RunArrays | None) -> Iterator[str]:
    labels = (
        {}
        if rows is None
        else dict(zip(sorted(symbols), by_symbol(counted(rows.labels), len(symbols)), strict=True))
    )
    narrow = {}
    for symbol in sorted(symbols, key=lambda one: -symbols[one]["labels"]):
        evaluation = symbols[symbol]["evaluation"]
        fills = evaluation["fills"]
        if symbols[symbol]["candles"] and MeanBet.of_report(fills).all_from_trades:
            continue
        if len(own := labels.get(symbol, np.empty(0))):
            target, spread = float(own["target"].mean()), typical_spread(own)
        elif evaluation["labels"] and not fills["kinds"]["print"]:
            # The slippage of a bet's two orders stands for the spread. Bets at the print have none, and
            # those of a state from 0.1.0 are not in the mean target.
            target, spread = fills["mean_target"], Spread(fills["mean_slippage"])
        else:
            continue
        if found := narrow_targets(target, spread, symbols[symbol]["bars"], config.for_symbol(symbol)):
            narrow[symbol] = found
    if narrow:
        yield describe_narrow(narrow, _names)


def _equity(run: JsonObject, config: Config, arrays: RunArrays) -> Iterator[str]:
    if not (run["evaluation"]["labels"] and len(arrays.bars)):
        return
    equity = together(equity_by_symbol(arrays, sorted(run["symbols"]), config))
    has_model = any(map(_has_had_model, run["symbols"].values()))
    head, rows = stats_table(equity, [PRIMARY, META] if has_model else [PRIMARY])
    yield from aligned([head, *rows], _INDENT - 2)
    if (held := len(arrays.bars)) < run["counts"]["bars"]:
        yield from _paragraphs("", [f"These figures cover only the last {plural(held, 'bar')}."])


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
    if other := counts["rejected_other"]:
        ticks.append(f"Besides, clock rows or adjustments were rejected: {_reasons(other)}")
    if wild := counts["wild_candle_prices"]:
        ticks.append(f"Ignored {plural(wild, 'wild price')} among the opens, highs and lows")
    yield from _paragraphs("Candles" if counts["candles"] >= counts["used"] > 0 else "Ticks", ticks)
    if counts["quotes"] or counts["rejected_quotes"]:
        bad = counts["rejected_quotes"]
        why = f": {_reasons(bad)}" if bad else ""
        yield from _paragraphs("Quotes", [f"{counts['quotes']:,} used, {sum(bad.values()):,} rejected{why}"])

    kinds = {config.for_symbol(symbol).bars.kind for symbol in run["symbols"]}
    bars = plural(counts["bars"], f"{kinds.pop()} bar" if len(kinds) == 1 else "bar")
    noun = "candles" if counts["candles"] >= counts["used"] else "ticks"
    length = f", one for every {counts['used'] / counts['bars']:,.1f} {noun}" if counts["bars"] else ""
    yield from _paragraphs("Bars", [bars + length])

    if config.events.kind == "given" or counts["rejected_events"]:
        yield from _paragraphs("Events", _given_events(run))
    if config.events.kind != "given":
        dropped = {"with no side": counts["without_side"], "with no target": counts["without_target"]}
        why = f" ({_reasons(dropped)})" if any(dropped.values()) else ""
        yield from _paragraphs(
            "Signals", [f"{counts['signals']:,} from {plural(counts['events'], 'event')}{why}"]
        )

    labels = f"{counts['labels']:,}"
    if counts["labels"]:
        barriers, total = counts["barriers"], run["evaluation"]["labels"]
        shares = [f"{barriers[name] / total:.0%} {name}" for name in shown_barriers(barriers) if total]
        labels = f"{total:,}" + f": {', '.join(shares)}" * bool(total)
        labels += f"; {barriers['break']:,} more ended by a break" * bool(barriers["break"])
    notes = [f"{labels}; {counts['open']:,} still open"]
    if both := counts["ambiguous"]:
        notes.append(
            f"In {both:,} of them one candle reached both barriers, which counts as the stop (ambiguous)"
        )
    yield from _paragraphs("Labels", notes)


def _given_events(run: JsonObject) -> Iterator[str]:
    counts, this_run = run["counts"], run["this_run"]["events"]
    rejected, waiting = sum(counts["rejected_events"].values()), counts["waiting_events"]
    if run["config"]["events"]["kind"] == "given":
        yield (
            f"{counts['signals'] + rejected + waiting:,} given: {counts['labels']:,} labelled, "
            f"{counts['open']:,} still open, {rejected:,} rejected"
            + f", {waiting:,} waiting in the state for later prices"
            * bool(waiting)
        )
    if rejected:
        yield f"Rejected: {_reasons(counts['rejected_events'])}"
    if skipped := {reason: count for reason, count in this_run.items() if reason != "read"}:
        yield f"Of the {this_run['read']:,} that this run read, skipped {_reasons(skipped)}"


def _symbols(symbols: Mapping[str, JsonObject]) -> Iterator[str]:
    if not symbols:
        return
    busiest = sorted(symbols, key=lambda symbol: -symbols[symbol]["ticks"])[:SYMBOLS_LISTED]
    names = ["ticks", "rejected", "bars", "signals", "labels", "open"]
    rows = [["Symbol", *names, "mean bet", "model"]]
    for symbol in busiest:
        counts = {**symbols[symbol], "rejected": sum(symbols[symbol]["rejected"].values())}
        evaluation, money = counts["evaluation"], [UNDEFINED] * 2
        if evaluation["labels"]:
            made = evaluation["meta"]["cumulative_return"] if _has_had_model(counts) else None
            money = [basis_points(evaluation["fills"]["mean_net_ret"], "+"), gain(made)]
        rows.append([_name(symbol), *(f"{counts[name]:,}" for name in names), *money])
    yield from aligned(rows, _INDENT - 2)
    if len(symbols) > len(busiest):
        yield f"and {len(symbols) - len(busiest):,} more with fewer ticks; run.json has them all"


def _evaluation(run: JsonObject) -> Iterator[str]:
    evaluation = run["evaluation"]
    has_model = any(map(_has_had_model, run["symbols"].values()))
    if not evaluation["labels"]:
        return
    rows = [["Evaluation", "TP/FP/FN/TN", "precision", "recall", "F1", "log-loss", "return", "signs"]]
    for title, key in [(PRIMARY, "primary"), (META, "meta")][: 2 if has_model else 1]:
        one = evaluation[key]
        rows.append(
            [
                title,
                "/".join(str(one[cell]) for cell in ("tp", "fp", "fn", "tn")),
                *(number(one.get(name), ".3f") for name in ("precision", "recall", "f1", "log_loss")),
                number(one["cumulative_return"], "+.2%"),
                number(one["sign_reward"], "+,.0f"),
            ]
        )
    yield from aligned(rows, _INDENT - 2)
    if has_model:
        yield from _paragraphs(
            "Score",
            [
                f"The meta-model's AUC is {number(_mean_auc(run['symbols']))}, "
                f"its R is {number(evaluation['cumulative_r'], '+.3f')}, "
                f"and its gate was open for {number(evaluation['trusted_share'], '.0%')} of labels."
            ],
        )


def _mean_auc(symbols: Mapping[str, JsonObject]) -> float | None:
    """The symbols' own, weighted by their labels, as in the report. A pooled one would flatter."""
    ranked = [one["evaluation"] for one in symbols.values() if one["evaluation"]["auc_score"] is not None]
    labels = sum(one["scored_labels"] for one in ranked)
    return sum(one["auc_score"] * one["scored_labels"] for one in ranked) / labels if labels else None


def _warnings(run: JsonObject, config: Config) -> Iterator[str]:
    counts, this_run = run["counts"], run["this_run"]
    rejected = sum(counts["rejected"].values())
    if rejected > max(MANY_REJECTS * counts["ticks"], FEW_REJECTS):
        reason = max(counts["rejected"], key=counts["rejected"].get)
        advice = REJECT_ADVICE.get(reason, "see the rejects table")
        yield f"{_share(rejected / counts['ticks'])} of ticks were rejected, most as {reason}: {advice}."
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
        yield f"Bars collapsed to about one tick each for {_names(symbols)}: {remedy}."
    if run["symbols"] and (unmet := [symbol for symbol in config.symbols if symbol not in run["symbols"]]):
        yield f"The config has settings for {_names(unmet)}, but no tick had exactly that symbol."
    breaks = set(_break_warnings(run).values())
    yield from _first([warning for warning in run["warnings"] if warning not in breaks])


def _break_warnings(run: JsonObject) -> dict[str, str]:
    return {
        symbol: break_warning(symbol, one["breaks"], Break(**one["last_break"]))
        for symbol, one in run["symbols"].items()
        if one["breaks"]
    }


def _breaks(run: JsonObject) -> Iterator[str]:
    warnings = _break_warnings(run)
    symbols = sorted(warnings, key=lambda symbol: -run["symbols"][symbol]["ticks"])
    yield from (f"{warnings[symbol]}." for symbol in symbols[:BREAKS_LISTED])
    if others := symbols[BREAKS_LISTED:]:
        yield f"{_names(others)} had breaks too. run.json has the last of each."


def _session_hint(run: JsonObject, config: Config) -> Iterator[str]:
    symbols = run["symbols"].items()
    if any(pauses_daily(one) and not config.for_symbol(name).session.market for name, one in symbols):
        yield 'The ticks pause every day. To run in trading time, set session.calendar, such as "XNYS".'


def _diagnoses(run: JsonObject, config: Config) -> list[str]:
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
