"""Did the meta-model help?

Betting less loses less when the primary loses, and earns less when it wins. Neither is skill. So the model
is compared with an even bettor who stakes as much in total, on the same symbols and while the same gate is
open. What is left is the gain from selection: from putting the larger bets on the better signals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firsttouch.diagnosis import plural
from firsttouch.report import blocks, text
from firsttouch.report.blocks import Estimate
from firsttouch.report.rows import Rows, modelled, positions_by_symbol

AUC, POOLED_AUC = "AUC of the raw score", "AUC, symbols pooled"

HEADLINES = {
    "no labels": "There are no labels, so there is nothing to judge.",
    "no model": "No meta-model ran, so these are the primary's results alone.",
    "gate shut": "The meta-model made no difference: its evidence gate never opened.",
    "no selection": "The meta-model did not choose between signals.",
    "too early": "It is too early to tell whether the meta-model helped.",
    "unclear": "There is no clear evidence that the meta-model helped.",
    "helped": "The meta-model helped: it put its larger bets on the better signals.",
    "hurt": "The meta-model hurt: it put its larger bets on the worse signals.",
}


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """A key of HEADLINES."""
    selection: Estimate | None = None
    auc: Estimate | None = None
    """Of the raw score, within symbols."""


def judge(labels: Rows) -> Verdict:
    scored = modelled(labels)
    if not len(scored):
        return Verdict("no model" if len(labels) else "no labels")
    auc = blocks.auc(scored, within_symbols=True)
    trusted = scored[scored["trusted"]]
    if not len(trusted):
        return Verdict("gate shut", auc=auc)
    if all(np.ptp(trusted["bet_size"][rows]) < 1e-9 for rows in positions_by_symbol(trusted)):
        return Verdict("no selection", auc=auc)
    selection = blocks.gain_from_varying(trusted, "bet_size")
    outcome = {1: "helped", -1: "hurt", 0: "unclear"}[selection.direction]
    return Verdict(outcome if selection.judged else "too early", selection, auc)


def explain(verdict: Verdict, labels: Rows, gates: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The verdict in words. `gates` are those of run.json, for the symbols in question."""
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
    figures = [("Labels", f"{len(labels):,}"), ("Return, primary alone", text.gain(primary))]
    if verdict.outcome == "no model":
        reasons = ['To have one judged, set meta.model to "logistic", "forest" or "adaptive".']
        figures.append(("Signals that won", text.share(labels["meta_label"].sum(), len(labels))))
    else:
        acted = _shut(gates) if verdict.outcome == "gate shut" else _acted(verdict, scored, primary, meta)
        several = bool(np.ptp(scored["symbol"]))
        pooled = blocks.auc(scored, within_symbols=False) if several else verdict.auc
        reasons = [*acted, _ranking(verdict.auc, several)]
        figures += [
            ("Return, meta-labelled", text.gain(meta)),
            ("Gain from selection", text.gain(verdict.selection.value if verdict.selection else 0.0)),
            ("Gate open", text.share(scored["trusted"].sum(), len(scored), ".0%")),
            (POOLED_AUC if several else AUC, text.number(pooled.value if pooled else None)),
        ]
    if verdict.outcome == "helped" and meta < max(primary, 0):
        cost = "still lost money" if meta < 0 else "earned less, because it bet less"
        headline = f"The meta-model put its larger bets on the better signals, but {cost}."
    return {"outcome": verdict.outcome, "headline": headline, "reasons": reasons, "figures": figures}


def _shut(gates: Sequence[Mapping[str, Any]]) -> list[str]:
    reason = "Every signal was taken at full size, so the results are the primary's."
    ready = [gate for gate in gates if gate["blocks"] >= gate["blocks_needed"] and gate["t"] is not None]
    at_best = "at best " * (len(gates) > 1)
    if any(gate["trusted"] for gate in gates):
        reason += " A gate opened at the very end, but no signal that it let through has resolved yet."
    elif ready:
        best = max(ready, key=lambda gate: gate["t"])
        reason += (
            " The gate lets the model size bets once its scores have foretold returns. "
            f"That takes a t of {best['t_needed']:.1f}, and at the end it was {at_best}{best['t']:z.1f}."
        )
    elif gates:
        best = max(gates, key=lambda gate: gate["blocks"])
        reason += (
            f" The gate was still warming up: it had {at_best}{best['blocks']} of the "
            f"{best['blocks_needed']} blocks of labels that it takes to judge the model. Give it more ticks."
        )
    return [reason]


def _acted(verdict: Verdict, scored: Rows, primary: float, meta: float) -> list[str]:
    sizes = scored["bet_size"][scored["trusted"]]
    opened = (
        f"The gate was open for {len(sizes):,} of {plural(len(scored), 'label')}, "
        f"where the mean bet size was {sizes.mean():.2f}."
    )
    if (selection := verdict.selection) is None:
        return [
            f"{opened} All of a symbol's bets there had one size, so the change of "
            f"{text.gain(meta - primary)} comes only from how much was bet, which is not skill."
        ]
    split = (
        f"{opened} The return changed by {text.gain(meta - primary)}: "
        f"{text.gain(meta - primary - selection.value)} from betting less, which takes no skill, "
        f"and {text.gain(selection.value)} from selection."
    )
    if not selection.judged:
        return [
            split,
            f"Those labels make {plural(selection.blocks, 'block')} long enough to count as independent, and "
            f"it takes {blocks.FEWEST_BLOCKS} that differ to tell selection from luck. Give it more ticks.",
        ]
    luck = "Luck is an unlikely cause" if selection.direction else "It could well be luck"
    return [
        split,
        f"{luck}: the 95% interval for selection is {text.gain(selection.low)} to "
        f"{text.gain(selection.high)} (t = {selection.t:.1f}, {text.p_value(selection.p)}). The test uses "
        f"{selection.blocks} blocks of time, so labels that overlap and symbols that move together are not "
        "counted twice.",
    ]


def _ranking(auc: Estimate | None, several_symbols: bool) -> str:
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
