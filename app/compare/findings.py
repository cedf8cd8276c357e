"""What a study found, in words."""

import textwrap

from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.model_scores import CONVINCING_T
from firsttouch.compare import fractional, labelling
from firsttouch.compare.bar_kinds import Sampling
from firsttouch.compare.study import Study
from firsttouch.config_text import commented_toml
from firsttouch.formatting import plural
from firsttouch.report import text

CAUTION = (
    "The suggested config was chosen on these very ticks, thresholds included, so its results on them are "
    "in sample. Try it on later ticks before you trust it."
)


def findings(study: Study) -> list[str]:
    found = [
        _money(study),
        _bars(study),
        _dollar_against_time(study),
        _labelling(study),
        paths(study, None),
        _orders(study),
    ]
    return [sentence for sentence in found if sentence]


def suggested_toml(study: Study) -> str:
    comments = [line for one in [CAUTION, *findings(study)] for line in ["", *textwrap.wrap(one, 100)]]
    header = "\n".join(f"# {line}".rstrip() for line in comments[1:])
    return f"{header}\n\n{commented_toml(study.suggested)}"


def paths(study: Study, code: int | None) -> str:
    both = study.paths if code is None else study.paths[study.paths["symbol"] == code]
    if both.empty:
        return "No signal resolved on both the tick path and the close path."
    labels, barriers = (
        (both[f"{name}_ticks"] != both[f"{name}_closes"]).mean() for name in ("label", "barrier")
    )
    return (
        f"Looking only at bar closes gives another label for {labels:.1%} of {plural(len(both), 'signal')}, "
        f"and another barrier for {barriers:.1%}."
    )


def _money(study: Study) -> str:
    if not len(labels := study.feature_sets[study.feature_set].labels):
        return ""
    bet = MeanBet.of_labels(labels)
    return f"The mean bet, with the suggested config: {bet.breakdown()} {bet.fills(has_state=False)}"


def _bars(study: Study) -> str:
    if not study.samplings:
        return "The bars are the config's own: bar kinds were not compared."
    if study.sampling is None:
        return "No kind of bar could be ranked for every symbol, so the config's own are kept."
    how = "an automatic threshold" if study.sampling.auto else "a fixed threshold"
    return (
        f"Bars: {study.sampling.kind} bars with {how} have the best mean rank for serial correlation, "
        "variance stability and normality. The rest of the comparison uses them."
    )


def _dollar_against_time(study: Study) -> str:
    if not study.samplings:
        return ""
    dollar, time = (study.samplings[Sampling(kind, auto=False)] for kind in ("dollar", "time"))
    groups: dict[str, list[str]] = {}
    for symbol, one, other in zip(study.symbols, dollar, time, strict=True):
        ours, theirs = one.statistics, other.statistics
        if not (one.comparable and other.comparable and ours.shapiro_w > 0 and theirs.shapiro_w > 0):
            continue
        votes = (ours.jarque_bera < theirs.jarque_bera) + (ours.shapiro_w > theirs.shapiro_w)
        groups.setdefault(["no", "the two tests disagree", "yes"][votes], []).append(symbol)
    answers = "; ".join(f"{answer} for {text.symbols(symbols)}" for answer, symbols in groups.items())
    question = "Are dollar bars nearer to normal than time bars, by Jarque-Bera and Shapiro?"
    return answers and f"{question} {answers[0].upper()}{answers[1:]}."


def _labelling(study: Study) -> str:
    if not any(len(one.labels) for one in study.labellings.values()):
        return "Labels: no method gave any. A replay with this config says which stage stopped them."
    if study.labelling == labelling.TRIPLE:
        return "Labels: the triple barrier is kept, as the model did not do convincingly better with another."
    return (
        f"Labels: with the {study.labelling} the model's scores predicted returns "
        f"(t above {CONVINCING_T:g}) and its bets made money after fills. Not so with the triple barrier."
    )


def _orders(study: Study) -> str:
    least = [order.d for order in map(fractional.lowest_stationary, study.orders) if order]
    if not least:
        found = "no order up to 1 passed the ADF test"
    elif min(least) == max(least):
        found = f"the lowest stationary order is {least[0]:g}"
    else:
        found = f"the lowest stationary order runs from {min(least):g} to {max(least):g}"
    if least and len(least) < len(study.symbols):
        found += f" for the {len(least)} of {len(study.symbols)} symbols that have one"
    saves = study.fracdiff_saves
    if saves is None or not saves.judged:
        return f"Fractional differences: {found}. Your features are kept, as no gain from it could be tested."
    verb = "lowered" if saves.value > 0 else "raised"
    effect = f"{verb} the model's log-loss by {abs(saves.value):.4f} (t = {abs(saves.t):.1f})"
    outcome = "so it is added" if study.feature_set == fractional.BOTH else "so they are kept as they are"
    if saves.t > CONVINCING_T and study.feature_set != fractional.BOTH:
        outcome = f"but its bets made no clear profit after fills, {outcome}"
    return f"Fractional differences: {found}. Adding fracdiff to your features {effect}, {outcome}."
