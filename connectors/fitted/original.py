"""A fitted classifier as its own library scores it."""

import re
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.fitted.parts import is_a
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.models.fitted import BatchModel
from firsttouch.engine.models.own_model import reported_as_failure_of


def is_batch_classifier(model: Any) -> bool:
    """Whether it is meant as one. It may still turn out to be unfitted, or to give no probabilities."""
    if isinstance(model, type) or hasattr(model, "learn_one"):
        return False
    return hasattr(model, "predict_proba") or _is_booster(model) or is_a(model, "sklearn")


class Original(BatchModel):
    """Calls the classifier itself: to check its plain form, or to score signals where it has none."""

    def __init__(self, model: Any, features: Sequence[str] | None = None) -> None:
        self.kind = type(model).__name__
        if not (_is_booster(model) or hasattr(model, "predict_proba")):
            raise ConfigError(
                f"model: {self.kind} is no classifier that gives probabilities, with predict_proba"
            )
        if is_a(model, "sklearn", "BaseSearchCV") and hasattr(model, "best_estimator_"):
            model = model.best_estimator_
            self.kind = type(model).__name__
        self.model = model
        self._win = self._position_of_win()
        self._own_names, count = _names_and_count(model)
        self.features = self._checked(features, count)

    def chances(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        import pandas as pd

        table: Any = pd.DataFrame(rows, columns=self._own_names) if self._own_names else rows.copy()
        with warnings.catch_warnings():
            # The libraries warn about names and empty columns at every call.
            warnings.simplefilter("ignore")
            if is_a(self.model, "xgboost", "Booster"):
                table = import_module("xgboost").DMatrix(table)
            if _is_booster(self.model):
                return np.asarray(self.model.predict(table), np.float64)
            return np.asarray(self.model.predict_proba(table), np.float64)[:, self._win]

    def chance(self, features: list[float]) -> float:
        row = np.array([features], np.float64)
        with reported_as_failure_of(f"your {self.kind}"):
            try:
                score = self.chances(row).item()
            except ValueError:
                if np.isnan(row).any():
                    return np.nan
                raise
            if not -1e-9 <= score <= 1 + 1e-9:
                raise ValueError(f"it gave a probability of {score}")
        return min(max(score, 0.0), 1.0)

    def _position_of_win(self) -> int:
        if _is_booster(self.model):
            return 1
        try:
            classes = [np.asarray(one).tolist() for one in self.model.classes_]
        except (AttributeError, ValueError):
            raise ConfigError(f"model: this {self.kind} is not fitted; call its fit first") from None
        if 1 not in classes or len(classes) < 2 or not all(one in (-1, 0, 1) for one in classes):
            raise ConfigError(
                f"model: this {self.kind} has the classes {classes!r:.80}. "
                "Fit it on meta_label, with wins as 1 and losses as 0"
            )
        return classes.index(1)

    def _checked(self, given: Sequence[str] | None, count: int | None) -> list[str]:
        if given is None and self._own_names is None:
            raise ConfigError(
                f"model: this {self.kind} was fitted without the names of its features. Fit it on a "
                "DataFrame, or name them in order with ft.save_model(model, path, features=[...])"
            )
        names = list((self._own_names or ()) if given is None else given)
        if isinstance(given, str) or not all(isinstance(name, str) and name for name in names):
            raise ConfigError('features: expected a list of names, such as ["return_5", "side"]')
        if count not in (None, len(names)):
            raise ConfigError(
                f"features: this {self.kind} was fitted with {count} features, not {len(names)}"
            )
        if len(set(names)) < len(names):
            raise ConfigError(f"features: {max(names, key=names.count)!r} is there twice")
        if self._own_names and names != self._own_names and set(names) == set(self._own_names):
            raise ConfigError(f"features: this {self.kind} has these names in another order; leave them out")
        return list(map(str, names))


def _is_booster(model: Any) -> bool:
    return is_a(model, "lightgbm", "Booster") or is_a(model, "xgboost", "Booster")


def _names_and_count(model: Any) -> tuple[list[str] | None, int | None]:
    if is_a(model, "xgboost", "Booster"):
        names, count = model.feature_names, model.num_features()
    elif is_a(model, "lightgbm", "Booster"):
        names, count = model.feature_name(), model.num_feature()
    elif is_a(model, "sklearn", "Pipeline"):
        acting = (step for _, step in model.steps if step is not None and step != "passthrough")
        return _names_and_count(next(acting))
    else:
        names, count = getattr(model, "feature_names_in_", None), getattr(model, "n_features_in_", None)
    # LightGBM makes names up where it was given none.
    if names is None or all(re.fullmatch(r"Column_\d+|\d+", name) for name in names):
        return None, count
    return list(map(str, names)), count
