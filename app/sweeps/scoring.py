"""Sets a sweep's rows against each other: the table, the best row, and how much of it is luck."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from firsttouch.analysis.arrays import Floats, Times
from firsttouch.analysis.equity_stats import sharpe_ratio
from firsttouch.analysis.overfitting import Deflation, deflate, overfitting_probability
from firsttouch.analysis.period_returns import on_one_grid
from firsttouch.engine.errors import InputError
from firsttouch.sweeps.grid import Combination, Grid
from firsttouch.sweeps.measurement import Outcome


@dataclass(frozen=True)
class Scores:
    """All that a sweep found. Lists and the columns of `returns` are in the order of its rows."""

    grid: Grid
    combinations: list[Combination]
    outcomes: list[Outcome]
    curve: str
    period: str
    """That of the grid which all rows share."""
    starts: Times
    returns: Floats
    sharpes: Floats
    """On that grid."""
    deflation: Deflation
    pbo: float
    warnings: list[str]
    notes: list[str]

    @property
    def measured(self) -> str:
        """Whose curve it is, by the name that the report uses."""
        return "meta-model" if self.curve == "model" else "primary"

    @property
    def best(self) -> int | None:
        """The highest Sharpe ratio, among the rows with enough periods to be judged if there are any."""
        judged = np.where(np.isnan(self.deflation.chances), np.nan, self.sharpes)
        return next(
            (int(np.nanargmax(one)) for one in (judged, self.sharpes) if not np.isnan(one).all()), None
        )

    def table(self) -> pd.DataFrame:
        own = [outcome.returns.by_period[outcome.returns.period].returns for outcome in self.outcomes]
        settings = {key: [one.settings[key] for one in self.combinations] for key in self.grid}
        figures = {
            "labels": [outcome.labels for outcome in self.outcomes],
            "net_ret": [outcome.net_ret for outcome in self.outcomes],
            "sharpe": list(map(sharpe_ratio, own)),
            "deflated_sharpe": self.deflation.chances,
            "total_return": [float(returns.sum()) for returns in own],
            "period": [outcome.returns.period for outcome in self.outcomes],
        }
        return pd.DataFrame(settings | figures)


def score(
    grid: Grid,
    combinations: list[Combination],
    outcomes: list[Outcome],
    curve: str,
    warnings: list[str],
    notes: list[str],
) -> Scores:
    if not any(outcome.symbols for outcome in outcomes):
        raise InputError("the input held no ticks to sweep on")
    period, starts, returns = on_one_grid([outcome.returns for outcome in outcomes])
    return Scores(
        grid=grid,
        combinations=combinations,
        outcomes=outcomes,
        curve=curve,
        period=period,
        starts=starts,
        returns=returns,
        sharpes=np.array([sharpe_ratio(column) for column in returns.T]),
        deflation=deflate(returns),
        pbo=overfitting_probability(returns),
        warnings=warnings,
        notes=[*_keys_without_effect(grid, returns), *notes],
    )


def _keys_without_effect(grid: Grid, returns: Floats) -> Iterator[str]:
    """Such as a key of another kind of primary, or one that every symbol overrides."""
    if not returns.any():
        return
    by_value = returns.reshape(len(returns), *map(len, grid.values()))
    for axis, (key, values) in enumerate(grid.items(), 1):
        if len(values) > 1 and not np.ptp(by_value, axis=axis).any():
            yield f"{key} made no difference to any curve. Check that the config uses it."
