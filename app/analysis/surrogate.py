"""A quadratic fitted to a model's forecasts, which can say what the model would make of other inputs."""

from typing import NamedTuple, Self

import numpy as np

from firsttouch.analysis.arrays import Floats

RIDGE = 0.3
# Each round weights the inputs by their effect in the round before, so a few dozen rows are enough.
ROUNDS = 3


class Surrogate(NamedTuple):
    """level + x . slopes + x . curvature . x, for a row x of standardised inputs."""

    level: float
    slopes: Floats
    curvature: Floats

    @classmethod
    def fit(cls, inputs: Floats, forecasts: Floats) -> Self:
        """Ridge regression on the inputs, their squares and their products, in its kernel form."""
        weights, mean = np.ones(inputs.shape[1]), float(forecasts.mean())
        for _ in range(ROUNDS):
            weighted = inputs * weights / weights.sum()
            products = weighted @ inputs.T
            kernel = 1 + products + products**2 + RIDGE * np.eye(len(inputs))
            duals = np.linalg.solve(kernel, forecasts - mean)
            fitted = cls(mean + float(duals.sum()), duals @ weighted, (weighted.T * duals) @ weighted)
            weights = np.sqrt(np.mean(fitted.gradients(inputs) ** 2, axis=0)) + 1e-12
        return fitted

    def predict(self, inputs: Floats) -> Floats:
        forecasts: Floats = self.level + ((self.slopes + inputs @ self.curvature) * inputs).sum(axis=1)
        return forecasts

    def gradients(self, inputs: Floats) -> Floats:
        return self.slopes + 2 * inputs @ self.curvature

    def predict_swapped(self, inputs: Floats, others: Floats) -> Floats:
        """A column of forecasts for each input: those with that input alone taken from `others`."""
        steps = others - inputs
        changes = steps * (self.gradients(inputs) + steps * np.diag(self.curvature))
        forecasts: Floats = self.predict(inputs)[:, None] + changes
        return forecasts
