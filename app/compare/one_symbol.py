"""What a study would have chosen from one symbol's results alone."""

from dataclasses import replace

from firsttouch.analysis.model_scores import CONVINCING_T, log_loss_saved
from firsttouch.analysis.verdict import judge
from firsttouch.compare import bar_kinds, fractional, labelling
from firsttouch.compare.labelling import LabelledTrial
from firsttouch.compare.study import Study


def narrowed(study: Study, code: int) -> Study:
    """The same runs, with only this symbol's rows, and each choice made again by the study's rules."""

    def own(trials: dict[str, LabelledTrial]) -> dict[str, LabelledTrial]:
        return {
            name: replace(one, labels=one.labels[one.labels["symbol"] == code])
            for name, one in trials.items()
        }

    samplings = {sampling: [sampled[code]] for sampling, sampled in study.samplings.items()}
    labellings, feature_sets = own(study.labellings), own(study.feature_sets)
    saves = log_loss_saved(feature_sets[fractional.BASELINE].labels, feature_sets[fractional.BOTH].labels)
    earns = judge(feature_sets[fractional.BOTH].labels).made_money
    return replace(
        study,
        symbols=[study.symbols[code]],
        samplings=samplings,
        sampling=bar_kinds.best_sampling(samplings) if samplings else None,
        labellings=labellings,
        labelling=labelling.best_labelling(labellings),
        paths=study.paths[study.paths["symbol"] == code],
        orders=[study.orders[code]],
        feature_sets=feature_sets,
        fracdiff_saves=saves,
        feature_set=fractional.BOTH if earns and saves and saves.t > CONVINCING_T else fractional.BASELINE,
    )
