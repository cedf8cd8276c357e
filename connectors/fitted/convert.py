"""Turns a fitted classifier into plain data, and checks on probe rows that both give the same scores."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.fitted.from_boosters import from_lightgbm, from_xgboost
from firsttouch.connectors.fitted.from_sklearn import from_sklearn, transformed
from firsttouch.connectors.fitted.original import Original
from firsttouch.connectors.fitted.parts import Unsupported, is_a
from firsttouch.engine.models import fitted_format
from firsttouch.engine.models.fitted import FittedModel
from firsttouch.engine.models.fitted_format import LEAF, Column, Description, Linear, Trees

Floats = NDArray[np.float64]

TOLERANCE = 1e-6
PROBES = 400


def to_plain(original: Original, trained_until: int | None = None) -> FittedModel:
    """Raises Unsupported if there is no plain form, or if it does not give the original's scores."""
    try:
        columns, classifier = _parts(original)
        rows = _probe_rows(len(original.features), columns, classifier)
        required = _required(original, rows[0])
        description = Description(
            original.kind, list(original.features), required, columns, classifier, trained_until
        )
        plain = FittedModel(fitted_format.write(description))

        missing = np.random.default_rng(0).random(rows.shape) < 0.15
        missing[: PROBES // 2] = missing[:, required] = False
        rows[missing] = np.nan
        errors = np.abs(original.chances(rows) - [plain.chance(row) for row in rows.tolist()])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # Such as another version of the library, whose private attributes differ.
        raise Unsupported(f"{type(error).__name__}: {error}") from error
    if not errors.max() <= TOLERANCE:
        raise Unsupported(f"its plain form scores a probe row {errors.max():.2g} away from the original")
    return plain


def _parts(original: Original) -> tuple[list[Column], Linear | Trees]:
    model, columns = original.model, [Column(position) for position in range(len(original.features))]
    while is_a(model, "sklearn", "Pipeline", "BaseSearchCV"):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
            continue
        *steps, model = (step for _, step in model.steps)
        for step in steps:
            columns = transformed(step, columns)
    if is_a(model, "lightgbm"):
        return columns, from_lightgbm(model)
    return columns, from_xgboost(model) if is_a(model, "xgboost") else from_sklearn(model)


def _probe_rows(features: int, columns: list[Column], classifier: Linear | Trees) -> Floats:
    """Rows near the values at which the score changes most, where a wrong conversion is likeliest to show."""
    random, sensitive = np.random.default_rng(0), defaultdict(list)
    for column, values in zip(columns, _sensitive_inputs(classifier, len(columns), random), strict=True):
        sensitive[column.feature].append(_before_steps(column, values))
    rows = random.normal(size=(PROBES, features))
    for feature, parts in sensitive.items():
        values = np.concatenate(parts)
        if len(values := values[np.abs(values) < 1e30]):
            # At a threshold, a rounding to either side of it, and clear of it.
            nudges = random.choice([0, 0, 1e-15, -1e-15, 1e-7, -1e-7, 0.1, -0.1], PROBES)
            rows[:, feature] = random.choice(values, PROBES) * (1 + nudges)
    return np.where(random.random(rows.shape) < 0.02, 0.0, rows)


def _sensitive_inputs(classifier: Linear | Trees, count: int, random: np.random.Generator) -> list[Floats]:
    if isinstance(classifier, Linear):
        return [random.normal(size=PROBES) / (abs(weight) or 1) / count**0.5 for weight in classifier.weights]
    nodes = classifier.arrays()
    splits = np.flatnonzero(nodes.left != LEAF)
    splits = splits[:: 1 + len(splits) // (PROBES * count)]
    return [nodes.value[splits[nodes.column[splits] == column]] for column in range(count)]


def _before_steps(column: Column, values: Floats) -> Floats:
    """Undoes a column's steps: the values of its feature from which they make `values`."""
    undo = {"subtract": np.add, "add": np.subtract, "divide": np.multiply, "multiply": np.divide}
    for operation, number in reversed(column.steps):
        if operation in undo:
            values = undo[operation](values, number)
    return values


def _required(original: Original, row: Floats) -> list[int]:
    """The features in which the original refuses NaN."""

    def refuses(rows: Floats) -> bool:
        try:
            original.chances(rows)
        except ValueError:
            return True
        return False

    one_missing_each = np.where(np.eye(len(row), dtype=bool), np.nan, row)
    if not refuses(one_missing_each):
        return []
    return [position for position, one in enumerate(one_missing_each) if refuses(one[None])]
