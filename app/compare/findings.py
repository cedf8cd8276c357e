"""What a study found, in words."""

from firsttouch.analysis.fills import MeanBet
from firsttouch.analysis.model_scores import CONVINCING_T
from firsttouch.compare import bar_kinds, fractional, labelling
from firsttouch.compare.bar_kinds import Sampling
from firsttouch.compare.study import Study
from firsttouch.formatting import plural
from firsttouch.report import text

CAUTION = (
    "The suggested config was chosen on these very ticks, thresholds included, so its results on them are "
    "in sample. Try it on later ticks before you trust it."
)


def findings(study: Study, own: Study | None = None) -> list[str]:
    """For all symbols, or with `own` for one. Those for one say where the suggested config differs."""
    own = own or study
    found = [
        _money(own, study),
        _bars(own, study),
        _dollar_against_time(own),
        _labelling(own, study),
        paths(own),
        _orders(own, study),
    ]
    return [sentence for sentence in found if sentence]


def paths(study: Study) -> str:
    if (both := study.paths).empty:
        return "No signal resolved on both the tick path and the close path."
    labels, barriers = (
        (both[f"{name}_ticks"] != both[f"{name}_closes"]).mean() for name in ("label", "barrier")
    )
    return (
        f"Looking only at bar closes gives another label for {labels:.1%} of {plural(len(both), 'signal')}, "
        f"and another barrier for {barriers:.1%}."
    )


def _money(own: Study, study: Study) -> str:
    if not len(labels := own.feature_sets[study.feature_set].labels):
        return ""
    bet = MeanBet.of_labels(labels)
    fills = bet.fills(of_candles=study.of_candles)
    return f"The mean bet, with the suggested config: {bet.breakdown()} {fills}"


def _bars(own: Study, study: Study) -> str:
    if not study.samplings:
        return "The bars are the config's own: bar kinds were not compared."
    none_for_all = "No kind of bar could be ranked for every symbol, so the config's own are kept."
    if own.sampling is None:
        return none_for_all
    best = (
        f"Bars: {_described(own.sampling)} have the best mean rank for serial correlation, "
        "variance stability and normality."
    )
    if study.sampling is None:
        return f"{best} {none_for_all}"
    if own.sampling == study.sampling:
        return f"{best} The rest of the comparison uses them."
    ranks = bar_kinds.mean_ranks(own.samplings).mean(axis=1)
    place = 1 + int((ranks < ranks[list(own.samplings).index(study.sampling)]).sum())
    return (
        f"{best} The rest of the comparison uses {_described(study.sampling)}, the choice for all symbols "
        f"together, which take place {place} for {text.symbols(own.symbols)}."
    )


def _described(sampling: Sampling) -> str:
    how = "an automatic threshold" if sampling.auto else "a fixed threshold"
    return f"{sampling.kind.replace('_', ' ')} bars with {how}"


def _dollar_against_time(study: Study) -> str:
    if not study.samplings:
        return ""
    dollar, time = (study.samplings[Sampling(kind, auto=False)] for kind in ("dollar", "time"))
    groups: dict[str, list[str]] = {}
    for symbol, one, other in zip(study.symbols, dollar, time, strict=True):
        of_dollar, of_time = one.statistics, other.statistics
        if not (one.comparable and other.comparable and of_dollar.shapiro_w > 0 and of_time.shapiro_w > 0):
            continue
        votes = (of_dollar.jarque_bera < of_time.jarque_bera) + (of_dollar.shapiro_w > of_time.shapiro_w)
        groups.setdefault(["no", "the two tests disagree", "yes"][votes], []).append(symbol)
    answers = "; ".join(f"{answer} for {text.symbols(symbols)}" for answer, symbols in groups.items())
    question = "Are dollar bars nearer to normal than time bars, by Jarque-Bera and Shapiro?"
    return answers and f"{question} {answers[0].upper()}{answers[1:]}."


def _labelling(own: Study, study: Study) -> str:
    if not any(len(one.labels) for one in own.labellings.values()):
        return "Labels: no method gave any. A replay with this config says which stage stopped them."
    found = "the triple barrier is kept, as the meta-model did not do convincingly better with another."
    if own.labelling != labelling.TRIPLE:
        found = (
            f"with the {own.labelling} the meta-model's scores predicted returns "
            f"(t above {CONVINCING_T:g}) and its bets made money after fills. Not so with the triple barrier."
        )
    return f"Labels: {found}{_suggested_instead(own.labelling, study.labelling, 'the ')}"


def _suggested_instead(own: str, suggested: str, article: str = "") -> str:
    return f" The suggested config has {article}{suggested}, the choice for all symbols together." * (
        own != suggested
    )


def _orders(own: Study, study: Study) -> str:
    found = f"Fractional differences: {_least_orders(own)}. {_fracdiff_effect(own)}"
    return found + _suggested_instead(own.feature_set, study.feature_set)


def _least_orders(own: Study) -> str:
    least = [order.d for order in map(fractional.lowest_stationary, own.orders) if order]
    if not least:
        found = "no order up to 1 passed the ADF test"
    elif min(least) == max(least):
        found = f"the lowest stationary order is {least[0]:g}"
    else:
        found = f"the lowest stationary order runs from {min(least):g} to {max(least):g}"
    if least and len(least) < len(own.symbols):
        found += f" for the {len(least)} of {len(own.symbols)} symbols that have one"
    return found


def _fracdiff_effect(own: Study) -> str:
    saves = fractional.fracdiff_saves(own.feature_sets)
    if saves is None or not saves.judged:
        return "Your features are kept, as no gain from it could be tested."
    verb = "lowered" if saves.value > 0 else "raised"
    effect = f"{verb} the meta-model's log-loss by {abs(saves.value):.4f} (t = {abs(saves.t):.1f})"
    outcome = "so it is worth adding" if own.feature_set == fractional.BOTH else "so it is not worth adding"
    if saves.t > CONVINCING_T and own.feature_set != fractional.BOTH:
        outcome = f"but its bets made no clear profit after fills, {outcome}"
    return f"Adding fracdiff to your features {effect}, {outcome}."
