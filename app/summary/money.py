"""The summary's lines on what the bets made, and on how well the model chose them."""

from collections.abc import Iterator, Mapping

import numpy as np

from firsttouch.analysis.arrays import by_symbol, counted
from firsttouch.analysis.equity import together
from firsttouch.analysis.equity_stats import stats_table
from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.gates import describe_gates
from firsttouch.analysis.spreads import Spread, describe_narrow, narrow_targets, typical_spread
from firsttouch.engine.config.config import Config
from firsttouch.formatting import (
    META,
    PRIMARY,
    aligned,
    gain,
    number,
    plural,
)
from firsttouch.results.curves import equity_by_symbol
from firsttouch.results.run_arrays import RunArrays
from firsttouch.summary.lines import INDENT, JsonObject, paragraphs, shown_names


def money_lines(run: JsonObject, config: Config) -> Iterator[str]:
    if not run["evaluation"]["labels"]:
        return
    bet = MeanBet.of_report(run["evaluation"]["fills"])
    yield from paragraphs("Mean bet", [bet.breakdown()])
    yield from paragraphs("Model", _model_bets(run["symbols"]))
    gates = {symbol: counts["gate"] for symbol, counts in run["symbols"].items() if counts["gate"]}
    yield from paragraphs("Gate", describe_gates(gates, config, shown_names))
    yield from paragraphs("Fills", [bet.fills(of_candles=bool(run["counts"]["candles"]))])


def has_had_model(counts: JsonObject) -> bool:
    """Of one symbol. A state's model can have been changed to none."""
    return bool(counts["gate"] or counts["evaluation"]["scored_labels"])


def _model_bets(symbols: Mapping[str, JsonObject]) -> Iterator[str]:
    modelled = [counts["evaluation"] for counts in symbols.values() if has_had_model(counts)]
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


def spread_advice(symbols: Mapping[str, JsonObject], config: Config, rows: RunArrays | None) -> Iterator[str]:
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
        yield describe_narrow(narrow, shown_names)


def equity_lines(run: JsonObject, config: Config, arrays: RunArrays) -> Iterator[str]:
    if not (run["evaluation"]["labels"] and len(arrays.bars)):
        return
    equity = together(equity_by_symbol(arrays, sorted(run["symbols"]), config))
    has_model = any(map(has_had_model, run["symbols"].values()))
    head, rows = stats_table(equity, [PRIMARY, META] if has_model else [PRIMARY])
    yield from aligned([head, *rows], INDENT - 2)
    if (held := len(arrays.bars)) < run["counts"]["bars"]:
        yield from paragraphs("", [f"These figures cover only the last {plural(held, 'bar')}."])


def evaluation_lines(run: JsonObject) -> Iterator[str]:
    evaluation = run["evaluation"]
    has_model = any(map(has_had_model, run["symbols"].values()))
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
    yield from aligned(rows, INDENT - 2)
    if has_model:
        yield from paragraphs(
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
