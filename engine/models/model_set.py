"""Everything that runs in Python for one symbol: its models, and the user's own primary and features."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from firsttouch.engine.config.changes import MetaChange
from firsttouch.engine.config.extensions import Event, UserObjects
from firsttouch.engine.config.feature_names import built_in_feature
from firsttouch.engine.config.model_names import model_name
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.errors import ExtensionError
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.fitted import BatchModel
from firsttouch.engine.models.fitted_scorer import FittedScorer, in_sample_warning
from firsttouch.engine.models.gate import Holdings
from firsttouch.engine.models.meta import BetsState, MetaLabeller, MetaModel, Prediction
from firsttouch.engine.models.online_primary import OnlinePrimary
from firsttouch.engine.models.own_model import OwnModel, reported_as_failure_of
from firsttouch.engine.models.scorer import Scorer
from firsttouch.engine.operators.primaries import PRIMARIES

LARGEST_FEATURE = 1e100


class _SetState(msgspec.Struct, omit_defaults=True):
    """What a snapshot holds of a symbol's models. A pool's meta-model is held apart."""

    meta: Any = None
    bets: BetsState | None = None
    of_former_models: dict[int, Prediction] = {}
    totals: ModelTotals | None = None
    primary: Any = None
    in_sample: dict[str, int] = {}


class ModelSet:
    """One symbol's meta-labeller, its primary if that runs in Python, and the user's own features."""

    def __init__(
        self,
        symbol: str,
        settings: Settings,
        columns: dict[str, int],
        own: UserObjects,
        model: MetaModel | None,
    ) -> None:
        self.symbol = symbol
        self.columns = columns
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
        self.meta = MetaLabeller(model, settings) if model else None
        self.fitted = model.scorer if model and isinstance(model.scorer, FittedScorer) else None
        self.totals = ModelTotals()
        self.of_former_models: dict[int, Prediction] = {}
        """What they predicted for signals that are still open."""
        self._in_sample: dict[str, int] = {}
        """The `trained_until` of each model, present or former, that has scored a signal from before it."""

    def check_in_sample(self, entry_ts: int) -> bool:
        """Whether a signal entered before the model's last training label was known. The run then warns."""
        if not self.fitted or (until := self.fitted.trained_until) is None or entry_ts >= until:
            return False
        self._in_sample[self.model_name] = until
        return True

    def warnings(self) -> Iterator[str]:
        yield from (in_sample_warning(name, until) for name, until in self._in_sample.items())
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

    def to_state(self) -> Any:
        meta = self.meta
        return _SetState(
            meta.model.to_state() if meta and not meta.model.is_pooled else None,
            meta.to_state() if meta else None,
            self.of_former_models,
            self.totals if self.totals.labels else None,
            self.online.to_state() if self.online else None,
            self._in_sample,
        )

    def load_state(
        self, state: Any, change: MetaChange, signal_keys: list[int], primary_label_keys: list[int]
    ) -> None:
        stored = msgspec.convert(state, _SetState)
        bets = stored.bets or BetsState({}, Holdings())
        predicted = stored.of_former_models | bets.open
        if not bets.holdings.running.keys() <= bets.open.keys() <= predicted.keys() <= set(signal_keys):
            raise ValueError("the model's open signals are not the symbol's")
        if not all(0 <= chance <= 1 for one in predicted.values() for chance in (*one[:4], one.fitted)):
            raise ValueError("a probability is out of range")
        if not all(abs(until) < 2**63 for until in stored.in_sample.values()):
            raise ValueError("a time is out of range")
        self.totals, self._in_sample = stored.totals or self.totals, stored.in_sample
        self.of_former_models = predicted if change.model else stored.of_former_models
        if self.meta and not change.model:
            if not self.meta.model.is_pooled:
                self.meta.model.load_state(stored.meta, costs_changed=change.costs)
            self.meta.load_state(bets, costs_changed=change.costs)
        if self.online:
            self.online.load_state(stored.primary, primary_label_keys)


def new_meta_model(
    owner: str, settings: Settings, features: list[str], own: UserObjects, *, is_pooled: bool
) -> MetaModel | None:
    """`owner` is a symbol, and for a pool any of its members."""
    model, seed = settings.meta.model, settings.meta.seed
    if model == "none":
        return None
    scorer: Scorer
    if (found := own.objects.get(("meta.model", model))) is None:
        scorer = _built_in(model, features, settings)
    elif isinstance(found, BatchModel):
        scorer = FittedScorer(found, model, features, owner)
    else:
        scorer = OwnModel(found, features, owner, seed, may_pickle=own.may_unpickle(owner))
    return MetaModel(scorer, is_pooled=is_pooled)


def _needs_side(name: str) -> bool:
    feature = built_in_feature(name)
    return feature is not None and feature.needs_side


def _built_in(name: str, features: list[str], settings: Settings) -> Scorer:
    # The user's column may have the name of a built-in feature, without its direction or its neutral value.
    features = [f"own {one}" if one in settings.features.columns else one for one in features]
    seed = settings.meta.seed
    # river takes a second to import, so a run without a model does not import it.
    if name == "logistic":
        from firsttouch.engine.models.logistic import Logistic

        return Logistic(features)
    from firsttouch.engine.models.adaptive import Adaptive
    from firsttouch.engine.models.forest import Forest

    return Forest(features, seed) if name == "forest" else Adaptive(features, seed)
