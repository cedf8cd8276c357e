"""Everything that runs in Python for one symbol: its models, and the user's own primary and features."""

import math
from typing import Any

from firsttouch.engine.config.extensions import Event, UserObjects
from firsttouch.engine.config.feature_names import built_in_feature
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.errors import ExtensionError
from firsttouch.engine.models.fitted import BatchModel
from firsttouch.engine.models.fitted_scorer import FittedScorer
from firsttouch.engine.models.meta import MetaLabeller
from firsttouch.engine.models.online_primary import OnlinePrimary
from firsttouch.engine.models.own_model import OwnModel, reported_as_failure_of
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.operators.primaries import PRIMARIES

LARGEST_FEATURE = 1e100


class ModelSet:
    """One symbol's meta-model, its primary if that runs in Python, and the user's own features."""

    def __init__(self, symbol: str, settings: Settings, columns: dict[str, int], own: UserObjects) -> None:
        self.symbol = symbol
        self.columns = columns
        self.model_name = settings.meta.model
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
        self.online = self.meta = self.fitted = None
        if self.own_primary is None and not (primary := PRIMARIES[settings.primary.kind]).decide:
            if not primary.learns:
                raise ValueError(f"the primary {settings.primary.kind} has no way to decide")
            self.online = OnlinePrimary(_built_in("logistic", self.before_side, settings.meta.seed))
        if (model := settings.meta.model) != "none":
            if isinstance(found := own.objects.get(("meta.model", model)), BatchModel):
                self.fitted = FittedScorer(found, model, list(columns), symbol)
            scorer = self.fitted or (
                OwnModel(
                    own.objects["meta.model", model],
                    list(columns),
                    symbol,
                    settings.meta.seed,
                    may_pickle=own.may_unpickle(symbol),
                )
                if ("meta.model", model) in own.objects
                else _built_in(model, list(columns), settings.meta.seed)
            )
            self.meta = MetaLabeller(scorer, settings)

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

    def to_state(self) -> dict[str, Any]:
        return {
            name: model.to_state() for name, model in (("meta", self.meta), ("primary", self.online)) if model
        }

    def load_state(
        self, state: dict[str, Any], signal_keys: list[int], primary_label_keys: list[int]
    ) -> None:
        if self.meta:
            self.meta.load_state(state["meta"], signal_keys)
        if self.online:
            self.online.load_state(state["primary"], primary_label_keys)


def _needs_side(name: str) -> bool:
    feature = built_in_feature(name)
    return feature is not None and feature.needs_side


def _built_in(name: str, features: list[str], seed: int) -> Scorer:
    # river takes a second to import, so a run without a model does not import it.
    if name == "logistic":
        from firsttouch.engine.models.logistic import Logistic

        return Logistic(features)
    from firsttouch.engine.models.adaptive import Adaptive
    from firsttouch.engine.models.forest import Forest

    return Forest(features, seed) if name == "forest" else Adaptive(features, seed)
