"""Everything that runs in Python for one symbol: its models, and the user's own primary and features."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from firsttouch.engine.config.extensions import Event, UserObjects
from firsttouch.engine.config.feature_names import built_in_feature
from firsttouch.engine.config.model_names import model_name
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.errors import ExtensionError
from firsttouch.engine.models.blend import Blend
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.fitted import BatchModel
from firsttouch.engine.models.fitted_scorer import FittedScorer, in_sample_warning
from firsttouch.engine.models.online_primary import OnlinePrimary
from firsttouch.engine.models.own_model import OwnModel, reported_as_failure_of
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.operators.own_columns import LARGEST_FEATURE
from firsttouch.engine.operators.primaries import PRIMARIES
from firsttouch.engine.operators.record import Floats


class ModelSet:
    """One symbol's classifier, its primary if that runs in Python, and the user's own features."""

    def __init__(
        self,
        symbol: str,
        settings: Settings,
        columns: dict[str, int],
        own: UserObjects,
        scorer: Scorer | None,
    ) -> None:
        self.symbol = symbol
        self.columns, self._positions = columns, np.array(list(columns.values()), np.intp)
        self.model_name = model_name(settings.meta.model)
        self.history = settings.features.history
        self.own_primary = own.objects.get(("primary.kind", settings.primary.kind))
        self.own_features = {
            name: own.objects[f"features.custom.{name}", source]
            for name, source in settings.features.custom.items()
        }
        # The features that are known when the primary is asked.
        self.before_side = [
            name for name in columns if name in settings.features.columns or not _needs_side(name)
        ]
        self.online = None
        if self.own_primary is None and not (primary := PRIMARIES[settings.primary.kind]).decide:
            if not primary.learns:
                raise ValueError(f"the primary {settings.primary.kind} has no way to decide")
            self.online = OnlinePrimary(_built_in("logistic", self.before_side, settings))
        self.scorer = scorer
        self.fitted = scorer if isinstance(scorer, FittedScorer) else None
        self.trained_until = self.fitted.trained_until if self.fitted else None
        self.totals = ModelTotals()
        self.inputs: dict[int, Floats] = {}
        """What the classifier saw of each open signal, by its row."""
        self.of_former_models: dict[int, Any] = {}
        """What earlier models predicted for signals that are still open, by row, as a snapshot holds it."""
        self.in_sample: dict[str, int] = {}
        """The `trained_until` of each model, present or former, that has scored a signal from before it."""

    def score(self, row: int, values: Floats, side: int, volatile: bool, entry_ts: int) -> float:
        """`values` has every symbol's features. A signal from the model's training time earns a warning."""
        assert self.scorer is not None
        if self.trained_until is not None and entry_ts < self.trained_until:
            self.in_sample[self.model_name] = self.trained_until
        score, self.inputs[row] = self.scorer.predict(values[self._positions], side, volatile)
        return score

    def learn(self, row: int, won: bool, uniqueness: float, is_break: bool) -> bool:
        """Gives whether the label is evaluated: a model scored its signal, and no break ended it."""
        if (inputs := self.inputs.pop(row, None)) is None:
            return self.of_former_models.pop(row, None) is not None and not is_break
        if self.scorer and not is_break:
            self.scorer.learn(inputs, won, uniqueness)
        return not is_break

    def warnings(self) -> Iterator[str]:
        yield from (in_sample_warning(name, until) for name, until in self.in_sample.items())
        yield from self.fitted.warnings() if self.fitted else ()

    def add_own_features(self, event: Event) -> None:
        """Like the built-in ones, a feature that is NaN, infinite or None counts as 0."""
        for name, feature in self.own_features.items():
            with reported_as_failure_of(f"your feature {name} for {self.symbol}"):
                value = feature(event._replace(features=dict(event.features)))
                number = 0.0 if value is None else float(value)
            event.features[name] = number if abs(number) < LARGEST_FEATURE else 0.0

    def ask_own_primary(self, event: Event) -> tuple[int, float]:
        assert self.own_primary is not None
        with reported_as_failure_of(f"your primary for {self.symbol}"):
            answer = self.own_primary(event._replace(features=dict(event.features)))
            side, confidence = answer if isinstance(answer, tuple) else (answer, 1.0)
            valid = side in (1, -1, 0) and math.isfinite(confidence)
        if not valid:
            raise ExtensionError(
                f"your primary for {self.symbol} gave {answer!r}: "
                "expected +1, -1 or 0, alone or with a confidence"
            )
        return int(side), min(max(float(confidence), -LARGEST_FEATURE), LARGEST_FEATURE)


def new_scorer(owner: str, settings: Settings, features: list[str], own: UserObjects) -> Scorer | None:
    """`owner` is a symbol, and for a pool any of its members."""
    model, seed = settings.meta.model, settings.meta.seed
    if model == "none":
        return None
    if (found := own.objects.get(("meta.model", model))) is None:
        return _built_in(model, features, settings)
    if isinstance(found, BatchModel):
        return FittedScorer(found, model, features, owner)
    return OwnModel(found, features, owner, seed, may_pickle=own.may_unpickle(owner))


def _needs_side(name: str) -> bool:
    feature = built_in_feature(name)
    return feature is not None and feature.needs_side


def _built_in(name: str, features: list[str], settings: Settings) -> Scorer:
    # The user's column may have the name of a built-in feature, without its direction or its neutral value.
    features = [f"own {one}" if one in settings.features.columns else one for one in features]
    seed = settings.meta.seed
    if name == "logistic":
        return Blend(features)
    # river takes a second to import, so only the models that need it do.
    from firsttouch.engine.models.adaptive import Adaptive
    from firsttouch.engine.models.forest import Forest

    return Forest(features, seed) if name == "forest" else Adaptive(features, seed)
