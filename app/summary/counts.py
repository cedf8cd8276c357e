"""The summary's lines on how many rows each stage and each symbol had."""

from collections.abc import Iterator, Mapping

from firsttouch.analysis.arrays import shown_barriers
from firsttouch.engine.config.config import Config
from firsttouch.formatting import (
    UNDEFINED,
    aligned,
    basis_points,
    gain,
    plural,
)
from firsttouch.summary.lines import (
    INDENT,
    JsonObject,
    by_reason,
    first_notes,
    paragraphs,
    shown_name,
    small_share,
)
from firsttouch.summary.money import has_had_model

SYMBOLS_LISTED = 6


def input_lines(run: JsonObject) -> Iterator[str]:
    this_run = run["this_run"]
    notes = [plural(this_run["rows_read"], "row")]
    if this_run["skipped"]:
        notes[0] += f"; skipped {by_reason(this_run['skipped'])}"
    yield from paragraphs("Read", notes + first_notes(run["assumptions"]))
    if run["state"] and run["state"]["runs"] > 1:
        added = ", ".join(plural(count, name[:-1]) for name, count in this_run["added"].items())
        yield from paragraphs(
            "Added", [added, f"The counts below cover the state's {run['state']['runs']} runs."]
        )


def stage_lines(run: JsonObject, config: Config) -> Iterator[str]:
    counts = run["counts"]
    rejected = sum(counts["rejected"].values())
    ticks = [f"{counts['used']:,} used, {rejected:,} rejected, {counts['pending']:,} pending"]
    if rejected:
        ticks.append(f"Rejected ({small_share(rejected / counts['ticks'])}): {by_reason(counts['rejected'])}")
    if unreadable := counts["unreadable"]:
        ticks.append(
            f"Besides, {plural(sum(unreadable.values()), 'row')} unreadable: {by_reason(unreadable)}"
        )
    if other := counts["rejected_other"]:
        ticks.append(f"Besides, clock rows or adjustments were rejected: {by_reason(other)}")
    if wild := counts["wild_candle_prices"]:
        ticks.append(f"Ignored {plural(wild, 'wild price')} among the opens, highs and lows")
    yield from paragraphs("Candles" if counts["candles"] >= counts["used"] > 0 else "Ticks", ticks)
    if counts["quotes"] or counts["rejected_quotes"]:
        bad = counts["rejected_quotes"]
        why = f": {by_reason(bad)}" if bad else ""
        yield from paragraphs("Quotes", [f"{counts['quotes']:,} used, {sum(bad.values()):,} rejected{why}"])

    kinds = {config.for_symbol(symbol).bars.kind for symbol in run["symbols"]}
    bars = plural(counts["bars"], f"{kinds.pop()} bar" if len(kinds) == 1 else "bar")
    noun = "candles" if counts["candles"] >= counts["used"] else "ticks"
    length = f", one for every {counts['used'] / counts['bars']:,.1f} {noun}" if counts["bars"] else ""
    if 0 < counts["bars"] == counts["used"] <= counts["candles"]:
        bars, length = f"{counts['bars']:,}", ", one for each candle"
    yield from paragraphs("Bars", [bars + length])

    if config.events.kind == "given" or counts["rejected_events"]:
        yield from paragraphs("Events", _given_events(run))
    if config.events.kind != "given":
        dropped = {"with no side": counts["without_side"], "with no target": counts["without_target"]}
        why = f" ({by_reason(dropped)})" if any(dropped.values()) else ""
        yield from paragraphs(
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
    yield from paragraphs("Labels", notes)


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
        yield f"Rejected: {by_reason(counts['rejected_events'])}"
    if skipped := {reason: count for reason, count in this_run.items() if reason != "read"}:
        yield f"Of the {this_run['read']:,} that this run read, skipped {by_reason(skipped)}"


def symbol_lines(symbols: Mapping[str, JsonObject]) -> Iterator[str]:
    if not symbols:
        return
    busiest = sorted(symbols, key=lambda symbol: -symbols[symbol]["ticks"])[:SYMBOLS_LISTED]
    names = ["ticks", "rejected", "bars", "signals", "labels", "open"]
    rows = [["Symbol", *names, "mean bet", "model"]]
    for symbol in busiest:
        counts = {**symbols[symbol], "rejected": sum(symbols[symbol]["rejected"].values())}
        evaluation, money = counts["evaluation"], [UNDEFINED] * 2
        if evaluation["labels"]:
            made = evaluation["meta"]["cumulative_return"] if has_had_model(counts) else None
            money = [basis_points(evaluation["fills"]["mean_net_ret"], "+"), gain(made)]
        rows.append([shown_name(symbol), *(f"{counts[name]:,}" for name in names), *money])
    yield from aligned(rows, INDENT - 2)
    if len(symbols) > len(busiest):
        yield f"and {len(symbols) - len(busiest):,} more with fewer ticks; run.json has them all"
