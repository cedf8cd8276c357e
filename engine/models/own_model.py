"""The user's own river classifier as the meta-model."""

import inspect
import math
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from importlib.metadata import version
from typing import Any

import msgspec

from firsttouch.engine.errors import ConfigError, ExtensionError, SnapshotError
from firsttouch.engine.models.scorer import INPUTS_DO_NOT_FIT
from firsttouch.engine.operators.record import Floats

_HOW_TO_STORE = (
    "give it to_state() and from_state(state) methods that use plain data, "
    "or allow pickle with meta.allow_pickle = true or allow_pickle=True"
)


class _OwnModelState(msgspec.Struct):
    """What a snapshot holds of the user's model."""

    kind: str
    credit: float
    """The weight of the labels passed over, for a model that takes no weights."""
    plain: Any = None
    pickled: bytes | None = None
    river: str = ""


@contextmanager
def reported_as_failure_of(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ExtensionError(f"{what} failed: {type(error).__name__}: {error}") from error


class OwnModel:
    """Wraps the user's classifier, which sees each feature under its name, as the `f_` column has it."""

    def __init__(
        self, source: Any, names: Sequence[str], symbol: str, seed: int, *, may_pickle: bool
    ) -> None:
        self._names = names
        self._what = f"your model for {symbol}" if symbol else "your model"
        self._may_pickle = may_pickle
        with reported_as_failure_of(self._what):
            is_factory = isinstance(source, type) or (callable(source) and not hasattr(source, "learn_one"))
            takes_seed = is_factory and "seed" in inspect.signature(source).parameters
            self._model = source(seed=seed) if takes_seed else source() if is_factory else deepcopy(source)
        if not (hasattr(self._model, "learn_one") and hasattr(self._model, "predict_proba_one")):
            raise ConfigError(
                f"meta.model: {self._kind} is no river classifier: it needs learn_one and predict_proba_one. "
                'For a fitted batch classifier, use ft.save_model and "file:PATH"'
            )
        # Some models take any keyword and drop it, so only a parameter named w counts.
        last = (
            [*self._model.steps.values()][-1]
            if isinstance(getattr(self._model, "steps", None), dict)
            else self._model
        )
        self._takes_weights = "w" in inspect.signature(last.learn_one).parameters
        self._credit = 0.5

    @property
    def _kind(self) -> str:
        return type(self._model).__name__

    def _known(self, features: Floats) -> dict[str, float]:
        """river takes an absent key as missing. One NaN would spoil most of its models for good."""
        named = zip(self._names, features.tolist(), strict=True)
        return {name: value for name, value in named if math.isfinite(value)}

    def predict(self, features: Floats, side: int, volatile: bool) -> tuple[float, Floats]:
        with reported_as_failure_of(self._what):
            chances = self._model.predict_proba_one(self._known(features))
            score = float(chances.get(True, 0.0)) if any(chances.values()) else 0.5
            if not -1e-9 <= score <= 1 + 1e-9:
                raise ValueError(f"it gave a probability of {score}")
        return min(max(score, 0.0), 1.0), features

    def learn(self, inputs: Floats, won: bool, weight: float) -> None:
        if len(inputs) != len(self._names):
            raise SnapshotError(INPUTS_DO_NOT_FIT)
        features = self._known(inputs)
        with reported_as_failure_of(self._what):
            if self._takes_weights:
                self._model.learn_one(features, won, w=weight)
                return
            # Without weights, a label of uniqueness 1/4 is learned one time in four.
            self._credit += weight
            if self._credit >= 1:
                self._credit -= 1
                self._model.learn_one(features, won)

    def to_state(self) -> Any:
        if not (hasattr(self._model, "to_state") or self._may_pickle):
            raise SnapshotError(f"{self._what}, a {self._kind}, cannot be stored: {_HOW_TO_STORE}")
        with reported_as_failure_of(f"storing {self._what}"):
            if hasattr(self._model, "to_state"):
                return _OwnModelState(
                    self._kind,
                    self._credit,
                    plain=msgspec.Raw(msgspec.msgpack.encode(self._model.to_state())),
                )
            return _OwnModelState(
                self._kind, self._credit, pickled=pickle.dumps(self._model), river=version("river")
            )

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _OwnModelState)
        if stored.kind != self._kind:
            raise SnapshotError(f"{self._what} is a {self._kind}, but the snapshot holds a {stored.kind}")
        if stored.pickled is not None and not self._may_pickle:
            raise SnapshotError(
                f"the snapshot holds {self._what} as a pickle, which can run code when opened. "
                "If you trust its source, set meta.allow_pickle = true or pass allow_pickle=True"
            )
        # Pickles from another river often load without complaint and fail, or go wrong, later.
        if stored.pickled is not None and stored.river != version("river"):
            raise SnapshotError(
                f"{self._what} was pickled with river {stored.river}, and {version('river')} is installed. "
                f"Install river=={stored.river}, or start afresh"
            )
        with reported_as_failure_of(f"restoring {self._what}"):
            if stored.pickled is not None:
                self._model = pickle.loads(stored.pickled)
            else:
                # from_state may return a new model, or fill this one and return nothing.
                restored = self._model.from_state(stored.plain)
                self._model = self._model if restored is None else restored
        self._credit = stored.credit
