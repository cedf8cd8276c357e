"""Which features mattered to each model: the chart's data, and the finding in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from firsttouch.analysis.arrays import TableArray
from firsttouch.analysis.importance import FEWEST_LABELS, Importance, Shuffled, importance, shuffle_features
from firsttouch.analysis.significance import FEWEST_BLOCKS, Estimate
from firsttouch.formatting import META, plural, some_names
from firsttouch.report.models import Model, models_of
from firsttouch.report.signal_details import SignalDetails

FEATURES_DRAWN = 20
NAMES_LISTED = 5
# Below this correlation, a surrogate has caught under half of what moves the model's forecasts.
FAITHFUL = 0.7
REGIME = "calm or volatile"


class FeatureImportance:
    """Shuffles each symbol's features once, and sums that up for whichever symbols a view has."""

    def __init__(
        self, labels: Sequence[TableArray], details: SignalDetails, others: Mapping[str, str]
    ) -> None:
        # The built-in meta-models are also told each signal's side and regime, whatever the features are.
        self._told = {"side": "side"} if "side" not in details.feature_names else {}
        self._told[REGIME] = "volatile"
        self._details = details
        self._by_symbol = [self._shuffle(own, others) for own in labels]

    def view(
        self, codes: Sequence[int], models: Sequence[Model], aucs: Mapping[str, Estimate]
    ) -> list[dict[str, Any]]:
        views = []
        for name in (model.name for model in models if model.score):
            if not (
                shuffled := [self._by_symbol[code][name] for code in codes if name in self._by_symbol[code]]
            ):
                finding = (
                    f"{name}: it takes {FEWEST_LABELS} labels of one symbol, with wins and losses, to tell."
                )
                views.append({"name": name, "finding": finding, "features": []})
                continue
            names = [*self._details.feature_names, *(self._told if name == META else ())]
            views.append(_model_view(name, names, importance(shuffled), aucs[name]))
        return views

    def _shuffle(self, labels: TableArray, others: Mapping[str, str]) -> dict[str, Shuffled]:
        labels, found = labels[np.argsort(labels["entry_seq"], kind="stable")], {}
        for name, _, score in models_of(labels, others):
            if score is None:
                continue
            own = labels[~np.isnan(labels[score])]
            told = [own[column] for column in self._told.values()] if name == META else []
            features = np.column_stack([self._details.features[own["row"]], *told])
            if features.size and (shuffled := shuffle_features(own, features, own[score])):
                found[name] = shuffled
        return found


def _model_view(model: str, names: list[str], found: Importance, auc: Estimate) -> dict[str, Any]:
    ranked = sorted(zip(names, found.features, strict=True), key=lambda pair: -pair[1].value)
    mattered = [name for name, one in ranked if one.direction > 0]
    if mattered:
        finding = f"{some_names(mattered, NAMES_LISTED)} clearly mattered."
    elif found.features[0].blocks < FEWEST_BLOCKS:
        finding = "too few of the labels are independent to say which features mattered."
    elif auc.direction > 0:
        finding = "it ranked better than chance, but no single feature clearly accounts for that."
    else:
        finding = "no feature clearly mattered."
    fit = f"Its surrogate's forecasts have a correlation of {found.fidelity:z.2f} with its own"
    rough = ", so this is a rough guide" * (found.fidelity < FAITHFUL)
    left_out = f" The first {FEATURES_DRAWN} of {len(ranked):,} are drawn." * (len(ranked) > FEATURES_DRAWN)
    return {
        "name": model,
        "finding": f"{model}: {finding}",
        "basis": f"On {plural(found.labels, 'label')}. {fit}{rough}.{left_out}",
        "features": [
            {"name": name, "lost": np.round([one.value, one.low, one.high], 4), "clear": one.direction > 0}
            for name, one in ranked[:FEATURES_DRAWN]
        ],
    }
