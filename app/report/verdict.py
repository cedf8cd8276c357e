"""The verdict on the meta-model, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from firsttouch.analysis import significance
from firsttouch.analysis.arrays import TableArray, modelled
from firsttouch.analysis.gates import GateReport, gate_states, most_evidence
from firsttouch.analysis.significance import Estimate
from firsttouch.analysis.verdict import Outcome, Verdict
from firsttouch.formatting import gain, number, plural, share
from firsttouch.report import text

AUC, POOLED_AUC = "AUC of the raw score", "AUC, symbols pooled"

HEADLINES: dict[Outcome, str] = {
    "no labels": "There are no labels, so there is nothing to judge.",
    "no model": "No meta-model ran, so these are the primary's results alone.",
    "gate shut": "The meta-model made no difference: its evidence gate never opened.",
    "no selection": "The meta-model did not choose between signals.",
    "too early": "It is too early to tell whether the meta-model helped.",
    "unclear": "There is no clear evidence that the meta-model helped.",
    "helped": "The meta-model helped: it put its larger bets on the better signals.",
    "hurt": "The meta-model hurt: it put its larger bets on the worse signals.",
}


def explain(verdict: Verdict, labels: TableArray, gates: Mapping[str, GateReport]) -> dict[str, Any]:
    """The verdict in words. `gates` are those of run.json, by symbol."""
    if not len(labels):
        return {
            "outcome": verdict.outcome,
            "headline": HEADLINES[verdict.outcome],
            "reasons": [],
            "figures": [],
        }
    scored = modelled(labels)
    primary, meta = float(labels["net"].sum()), float(labels["net"] @ labels["bet_size"])
    headline = HEADLINES[verdict.outcome]
    figures = [("Labels", f"{len(labels):,}"), ("Return, primary alone", gain(primary))]
    if verdict.outcome == "no model":
        reasons = ['To have one judged, set meta.model to "logistic", "forest" or "adaptive".']
        figures.append(("Signals that won", share(labels["meta_label"].sum(), len(labels))))
    else:
        acted = (
            _why_shut(gates)
            if verdict.outcome == "gate shut"
            else _what_bets_changed(verdict, scored, primary, meta)
        )
        several = bool(np.ptp(scored["symbol"]))
        pooled = significance.auc(scored, within_symbols=False) if several else verdict.auc
        reasons = [*acted, _ranking(verdict.auc, several_symbols=several)]
        figures += [
            ("Return, meta-labelled", gain(meta)),
            ("Gain from selection", gain(verdict.selection.value if verdict.selection else 0.0)),
            ("Gate open", share(scored["trusted"].sum(), len(scored), ".0%")),
            (POOLED_AUC if several else AUC, number(pooled.value if pooled else None)),
        ]
    if verdict.outcome == "helped" and meta < max(primary, 0):
        cost = "still lost money" if meta < 0 else "earned less, because it bet less"
        headline = f"The meta-model put its larger bets on the better signals, but {cost}."
    return {"outcome": verdict.outcome, "headline": headline, "reasons": reasons, "figures": figures}


def _why_shut(gates: Mapping[str, GateReport]) -> list[str]:
    reason = "Every signal was taken at full size, so the results are the primary's."
    states = gate_states(gates)
    at_best = "at best " * (len(gates) > 1)
    if states.trusted:
        reason += " A gate opened at the very end, but no signal that it let through has resolved yet."
    elif states.no_evidence:
        best = most_evidence(states.no_evidence.values())
        reason += (
            f" The gate opens at an evidence of {best['evidence_needed']:.0f}, "
            f"and at the end it was {at_best}{best['evidence']:.1f}."
        )
    return [reason]


def _what_bets_changed(verdict: Verdict, scored: TableArray, primary: float, meta: float) -> list[str]:
    sizes = scored["bet_size"][scored["trusted"]]
    opened = (
        f"The gate was open for {len(sizes):,} of {plural(len(scored), 'label')}, "
        f"where the mean bet size was {sizes.mean():.2f}."
    )
    if (selection := verdict.selection) is None:
        return [
            f"{opened} All of a symbol's bets there had one size, so the change of "
            f"{gain(meta - primary)} comes only from how much was bet, which is not skill."
        ]
    split = (
        f"{opened} The return changed by {gain(meta - primary)}: "
        f"{gain(meta - primary - selection.value)} from betting less, which takes no skill, "
        f"and {gain(selection.value)} from selection."
    )
    if not selection.judged:
        return [
            split,
            f"Those labels make {plural(selection.blocks, 'block')} long enough to count as independent, and "
            f"it takes {significance.FEWEST_BLOCKS} that differ to tell selection from luck. "
            "Give it more ticks.",
        ]
    luck = "Luck is an unlikely cause" if selection.direction else "It could well be luck"
    return [
        split,
        f"{luck}: the 95% interval for selection is {gain(selection.low)} to "
        f"{gain(selection.high)} (t = {selection.t:.1f}, {text.p_value(selection.p)}). The test uses "
        f"{selection.blocks} blocks of time, so labels that overlap and symbols that move together are not "
        "counted twice.",
    ]


def _ranking(auc: Estimate | None, *, several_symbols: bool) -> str:
    if auc is None:
        return "No symbol had both wins and losses, so the raw score had nothing to rank."
    its_auc = f"its AUC{' within a symbol' * several_symbols} is {auc.value:.3f}"
    if not auc.judged:
        return f"As for the raw score, {its_auc}, from too few independent labels to say how sure that is."
    finding = {
        1: "ranked wins above losses more often than chance would",
        -1: "ranked worse than chance, as a model that chases its latest outcomes can on noise",
        0: "cannot be told from chance at ranking wins above losses",
    }[auc.direction]
    return f"The raw score {finding}: {its_auc}, with a 95% interval of {auc.low:.3f} to {auc.high:.3f}."
