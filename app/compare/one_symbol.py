"""What a study would have chosen from one symbol's results alone."""

from dataclasses import replace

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
        feature_set=fractional.best_features(feature_sets),
    )
