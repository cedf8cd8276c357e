"""A classifier that was fitted elsewhere, scored from its plain description."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.model_names import DIGEST_LENGTH
from firsttouch.engine.models import fitted_format
from firsttouch.engine.models.fitted_format import (
    LEAF,
    MISSING_GOES_LEFT,
    ZERO_IS_MISSING,
    Column,
    Linear,
    Trees,
)
from firsttouch.engine.operators.compiled import entry_point

# LightGBM takes anything this small as 0.
LIGHTGBM_ZERO = float(np.float32(1e-35))


class BatchModel(ABC):
    """A classifier that never learns, so that all symbols can share it."""

    kind: str
    features: Sequence[str]
    """The names that it was fitted with."""
    trained_until: int | None = None

    @abstractmethod
    def chance(self, features: list[float]) -> float:
        """The chance of a win, or NaN if a feature is missing that it cannot do without."""


class FittedModel(BatchModel):
    """A model as `ft.save_model` wrote it. Raises ValueError if the bytes are not one."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        description, checksum = fitted_format.read(data)
        self.digest = checksum[:DIGEST_LENGTH]
        self.kind, self.features = description.kind, description.features
        self.trained_until = description.trained_until
        self._required, self._columns = sorted(set(description.required)), description.columns
        classifier = description.classifier
        self._classifier = classifier if isinstance(classifier, Linear) else _TreeWalker(classifier)
        # So that no tick waits for the compiler.
        self.chance([0.0] * len(self.features))

    def chance(self, features: list[float]) -> float:
        if any(math.isnan(features[position]) for position in self._required):
            return math.nan
        inputs = [
            _input(column, features) if column.steps else features[column.feature] for column in self._columns
        ]
        if isinstance(classifier := self._classifier, _TreeWalker):
            return classifier.chance(inputs)
        # Python's own sum rounds in another way from 3.12 on.
        odds = classifier.intercept
        for weight, value in zip(classifier.weights, inputs, strict=True):
            odds += weight * value
        return _sigmoid(odds)

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedModel, (self.data,)

    def __repr__(self) -> str:
        return (
            f"FittedModel({self.kind}@{self.digest}, {len(self.features)} features, {len(self.data):,} bytes)"
        )


class _TreeWalker:
    """Scores trees with their library's own rounding."""

    def __init__(self, trees: Trees) -> None:
        self._trees, self._nodes = trees, trees.arrays()
        self._roots = np.cumsum([0, *trees.sizes[:-1]])

    def chance(self, inputs: list[float]) -> float:
        trees = self._trees
        total = trees.scale * _sum_of_leaves(
            np.array(inputs, np.float64),
            self._roots,
            *self._nodes,
            trees.start,
            trees.float32_inputs,
            trees.float32_sum,
        )
        return _sigmoid(total) if trees.gives_log_odds else min(max(float(total), 0.0), 1.0)


@entry_point
def _sum_of_leaves(
    inputs: NDArray[np.float64],
    roots: NDArray[np.int64],
    column: NDArray[np.int32],
    left: NDArray[np.int32],
    right: NDArray[np.int32],
    value: NDArray[np.float64],
    missing: NDArray[np.uint8],
    total: float,
    float32_inputs: bool,
    float32_sum: bool,
) -> float:
    if float32_inputs:
        for position in range(len(inputs)):
            inputs[position] = np.float32(inputs[position])
    for root in roots:
        node = root
        while left[node] != LEAF:
            given = inputs[column[node]]
            if math.isnan(given) or (missing[node] & ZERO_IS_MISSING and abs(given) <= LIGHTGBM_ZERO):
                goes_left = missing[node] & MISSING_GOES_LEFT != 0
            else:
                goes_left = given <= value[node]
            node = root + (left[node] if goes_left else right[node])
        total += value[node]
        if float32_sum:
            total = np.float64(np.float32(total))
    return total


def _input(column: Column, features: list[float]) -> float:
    value = features[column.feature]
    for operation, number in column.steps:
        match operation:
            case "subtract":
                value -= number
            case "divide":
                value /= number
            case "multiply":
                value *= number
            case "add":
                value += number
            case "at_least":
                value = number if value < number else value
            case "at_most":
                value = number if value > number else value
            case "fill":
                value = number if math.isnan(value) else value
            case "is_missing":
                value = float(math.isnan(value))
    return value


def _sigmoid(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
