"""A fitted classifier as a meta-model: its features matched by name, and what to say about its scores."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.config.extensions import UserObjects
from firsttouch.engine.config.feature_names import MARKET_FEATURES, parse_feature
from firsttouch.engine.config.model_names import model_name
from firsttouch.engine.errors import ConfigError, nearest
from firsttouch.engine.models.fitted import BatchModel
from firsttouch.engine.models.means import SLOW_KEEP, Mean
from firsttouch.engine.operators.record import Floats

_NO_INPUTS = np.zeros(0)


class _FittedState(msgspec.Struct):
    """What a snapshot holds beside the model, which it holds once for all symbols."""

    wins: Mean = msgspec.field(default_factory=lambda: Mean(0.5, 2.0))
    has_scored: bool = False
    lacked: list[str] = []
    """The features that were missing from signals which it could not score."""


class FittedScorer:
    """Scores the signals of one symbol, or of a pool, with a shared model, and never trains it."""

    def __init__(self, model: BatchModel, setting: str, names: Sequence[str], symbol: str) -> None:
        self._model, self._name = model, model_name(setting)
        self.trained_until = model.trained_until
        # A symbol outside the groups has no market features. They are NaN, as in a training set.
        absent = [name for name in MARKET_FEATURES if name not in names]
        self._positions = positions_of(model, setting, [*names, *absent], symbol)
        self._padding = [math.nan] * len(absent) if max(self._positions) >= len(names) else []
        self._state = _FittedState()

    def predict(self, features: Floats, side: int, volatile: bool) -> tuple[float, Floats]:
        self._state.has_scored, padded = True, features.tolist() + self._padding
        values = [padded[position] for position in self._positions]
        if not math.isnan(score := self._model.chance(values)):
            return score, _NO_INPUTS
        lacked = (name for name, value in zip(self._model.features, values, strict=True) if math.isnan(value))
        self._state.lacked = sorted({*self._state.lacked, *lacked})
        return self._state.wins.value, _NO_INPUTS

    def learn(self, inputs: Floats, won: bool, weight: float) -> None:
        self._state.wins.add(won, SLOW_KEEP)

    def warnings(self) -> Iterator[str]:
        """They name no symbol and no count, so that those of all symbols, jobs and partitions merge."""
        name = self._name
        if self._state.has_scored and self.trained_until is None:
            yield (
                f"The model {name} does not say when its training labels were known, so its signals may be "
                "in sample, and may open its gate. To have that checked, save it with "
                "ft.save_model(..., trained_on=...)"
            )
        if self._state.has_scored and self._padding:
            yield (
                f"The model {name} was fitted with market features, which are missing for symbols in no "
                "group. Add those symbols to a group, or give them another meta.model"
            )
        if lacked := self._state.lacked:
            yield (
                f"The model {name} could not score signals with no value of {' or '.join(lacked)}, so their "
                "score is the running share of wins. To score them, fit it behind an imputer"
            )

    def to_state(self) -> Any:
        return self._state

    def load_state(self, state: Any) -> None:
        stored = msgspec.convert(state, _FittedState)
        if not (0 <= stored.wins.value <= 1 and stored.wins.weight >= 0):
            raise ValueError("the share of wins is out of range")
        self._state = stored


def in_sample_warning(name: str, trained_until: int) -> str:
    return (
        f"Signals before {np.datetime64(-(-trained_until // SECOND), 's')}Z are in sample: the model {name} "
        "was trained on labels that were known up to then. Their scores flatter it, so they count for "
        "neither its calibration nor its gate. Judge it on later ticks"
    )


def require_features(config: Config, own: UserObjects, features_of: Callable[[str], Iterable[str]]) -> None:
    """Fails now if a fitted model needs a feature that one of its symbols will not have."""
    members = [symbol for group in config.groups.values() for symbol in group.named]
    for symbol in ("", *config.symbols, *members):
        setting = config.for_symbol(symbol).meta.model
        if isinstance(model := own.objects.get(("meta.model", setting)), BatchModel):
            # Perhaps no symbol outside the groups will come. If one does, the run warns of it.
            assumed = MARKET_FEATURES if members and not symbol else ()
            positions_of(model, setting, [*features_of(symbol), *assumed], symbol)


def positions_of(model: BatchModel, setting: str, names: Sequence[str], symbol: str) -> list[int]:
    """Where each of the model's features is among `names`. It may have been fitted on `x` or on `f_x`."""
    # LightGBM writes a space in a name as an underscore.
    plain = {name.replace(" ", "_"): position for position, name in enumerate(names)}
    plain |= {name: position for position, name in enumerate(names)}
    prefixed = {f"f_{name}": position for name, position in plain.items()}
    known = prefixed if prefixed.keys() >= set(model.features) else prefixed | plain
    if missing := [name for name in model.features if name not in known]:
        first = missing[0].removeprefix("f_")
        near = f"; the nearest is {nearest(first, names)!r}" if names else ""
        others = f" It also needs {', '.join(map(repr, missing[1:10]))}." if missing[1:] else ""
        raise ConfigError(
            f"meta.model: {model_name(setting)} was fitted with the feature {missing[0]!r}, which "
            f"{symbol or 'the config'} does not have{near}. {_how_to_get(first)}.{others}"
        )
    return [known[name] for name in model.features]


def _how_to_get(name: str) -> str:
    try:
        feature, _ = parse_feature(name)
    except ValueError:
        return "Give the feature that name, or fit the model again"
    return "Only a group's members have it" if feature.of_market else "Add it to features.use"
