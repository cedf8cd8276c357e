"""The verdict in words: first what the bets made after fills, and then what the meta-model did."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firsttouch.analysis import significance
from firsttouch.analysis.arrays import TableArray, modelled
from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.significance import Estimate
from firsttouch.analysis.verdict import Outcome, Verdict
from firsttouch.formatting import META, PRIMARY, basis_points, gain, number, plural, share
from firsttouch.report import text

AUC = "Meta-model's AUC"
MEAN_BET, PRIMARY_SUM, MODEL_SUM = "Mean bet, net", f"{PRIMARY}, total", f"{META}, total"

# {} is what the model's bets made. Only one of these may have the word "helped" in it.
HEADLINES: dict[Outcome, str] = {
    "no labels": "There are no labels, so there is nothing to judge.",
    "no model": "No meta-model ran.",
    "stayed out": "The meta-model stayed out.",
    "hurt": "The meta-model hurt: its bets made {}, with the larger ones on the worse signals.",
    "lost": "The meta-model's bets made no money: {}.",
    "prints only": "The meta-model's bets made {}, at prices that a trader could not get.",
    "too early": "The meta-model's bets made {}, but they are too few to tell from luck.",
    "unclear": "The meta-model's bets made {}, which could be luck.",
    "no selection": "The meta-model's bets made {}, with no clear gain from its choice of signals.",
    "helped": "The meta-model helped: its bets made {}.",
}
EARNED_LESS = "The meta-model chose well and its bets made {}, but taking every signal made more."
_TONES = {"helped": "good", "hurt": "bad", "lost": "bad"}


def explain(
    verdict: Verdict,
    labels: TableArray,
    symbols: Sequence[str],
    gates: Sequence[str],
    *,
    of_candles: bool = False,
) -> dict[str, Any]:
    """`symbols` names the labels' codes, and `gates` are sentences on where the gates stand.

    `reasons` are about money, and `details` about how sure the verdict is.
    """
    headline = HEADLINES[verdict.outcome]
    said = {"outcome": verdict.outcome, "tone": _TONES.get(verdict.outcome, "")}
    if not len(labels):
        return said | {"headline": headline, "reasons": [], "details": [], "figures": []}
    bet, scored = MeanBet.of_labels(labels), modelled(labels)
    reasons = [f"{bet.breakdown()} {bet.fills(of_candles=of_candles)}"]
    figures = [
        ("Labels", f"{len(labels):,}"),
        (MEAN_BET, basis_points(bet.net_ret, "+")),
        (PRIMARY_SUM, gain(float(labels["net_ret"].sum()))),
    ]
    if verdict.outcome == "no model":
        details = ['To have one judged, set meta.model to "logistic", "forest" or "adaptive".']
        figures.append(("Signals that won", share(labels["meta_label"].sum(), len(labels))))
    else:
        made = float(scored["net_ret"] @ scored["bet_size"])
        if verdict.outcome == "helped" and made < scored["net_ret"].sum():
            headline = EARNED_LESS
        headline = headline.format(gain(made))
        several = bool(np.ptp(scored["symbol"]))
        reasons.append(_where_it_bet(scored, symbols))
        if unscored := len(labels) - len(scored):
            reasons.append(
                f"This leaves out {plural(unscored, 'signal')} with no meta-model. The curves and tables "
                "below take those at size 1."
            )
        gate_note = [" ".join(["The gate at the end:", *gates])] if gates else []
        details = [*_how_sure(verdict), *gate_note, _ranking(verdict.auc, several_symbols=several)]
        figures += [
            (MODEL_SUM, gain(made)),
            ("Gain from selection", gain(verdict.selection.value if verdict.selection else 0.0)),
            ("Gate open", share(scored["trusted"].sum(), len(scored), ".0%")),
            (AUC, number(verdict.auc.value if verdict.auc else None)),
        ]
    headline = f"{_money(bet, of_candles=of_candles)}\n{headline}"
    return said | {"headline": headline, "reasons": reasons, "details": details, "figures": figures}


def _money(bet: MeanBet, *, of_candles: bool) -> str:
    where = "At the prints" if bet.all_at_prints else "After fills"
    if bet.ignores_spread(of_candles=of_candles):
        where = "With no spread paid"
    verb = "lost" if bet.net_ret < 0 else "made"
    return f"{where}, the primary's mean bet {verb} {basis_points(abs(bet.net_ret))}."


def _where_it_bet(scored: TableArray, symbols: Sequence[str]) -> str:
    taken = scored["bet_size"] > 0
    left = float(scored["net_ret"][~taken].sum())
    at_size_1 = f"at size 1 would have {'lost' if left < 0 else 'made'} {abs(left):,.2%}"
    if not taken.any():
        return f"The meta-model bet on none of {plural(len(scored), 'signal')}, which {at_size_1}."
    sentences = [
        f"The meta-model bet on {taken.sum():,} of {plural(len(scored), 'signal')}, "
        f"at a mean size of {scored['bet_size'][taken].mean():.2f}."
    ]
    if not taken.all():
        sentences.append(f"It stayed out of the others, which {at_size_1}.")
    traded = np.unique(scored["symbol"][taken])
    if len(untraded := np.setdiff1d(scored["symbol"], traded)):
        some, others = (text.symbols([symbols[code] for code in codes]) for codes in (traded, untraded))
        sentences.append(f"It traded {some}, and left {others} alone.")
    return " ".join(sentences)


def _how_sure(verdict: Verdict) -> list[str]:
    profit, selection = verdict.profit, verdict.selection
    if profit is None:
        return []
    if not profit.judged:
        return [
            f"The meta-model's bets make {plural(profit.blocks, 'block')} long enough to count as "
            f"independent, and it takes {significance.FEWEST_BLOCKS} that differ to tell profit from "
            "luck. Give it more ticks."
        ]
    sentences = [f"The meta-model's bets made {_with_interval(profit)}."]
    if selection is None:
        sentences.append("All of a symbol's bets had one size, so nothing came from choosing between them.")
    elif selection.judged:
        sentences.append(
            "Betting less takes no skill, so they are set against bets of even size and the same total. "
            f"The gain from selection is {_with_interval(selection)}."
        )
    sentences.append(
        f"The test uses {profit.blocks} blocks of time, so labels that overlap and symbols that move "
        "together are not counted twice."
    )
    return [" ".join(sentences)]


def _with_interval(estimate: Estimate) -> str:
    return (
        f"{gain(estimate.value)} (95% interval {gain(estimate.low)} to {gain(estimate.high)}, "
        f"{text.p_value(estimate.p)})"
    )


def _ranking(auc: Estimate | None, *, several_symbols: bool) -> str:
    if auc is None:
        return "No symbol had both wins and losses, so the meta-model had nothing to rank."
    its_auc = f"its AUC{' within a symbol' * several_symbols} is {auc.value:.3f}"
    if not auc.judged:
        return f"As for the meta-model, {its_auc}, from too few independent labels to be sure of."
    finding = {
        1: "ranked wins above losses more often than chance would",
        -1: "ranked worse than chance, as a model that chases its latest outcomes can on noise",
        0: "cannot be told from chance at ranking wins above losses",
    }[auc.direction]
    caution = " That alone is no profit: it can come from knowing which bets the spread will sink."
    return (
        f"The meta-model {finding}: {its_auc}, with a 95% interval of {auc.low:.3f} to {auc.high:.3f}."
        + caution * (auc.direction > 0)
    )
