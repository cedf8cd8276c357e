"""Fractional differences of the log price: the lowest stationary order, and its use to the model."""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from statsmodels.tsa.stattools import adfuller

from firsttouch.analysis.arrays import Floats, by_symbol
from firsttouch.analysis.model_scores import CONVINCING_T, log_loss_saved
from firsttouch.analysis.significance import Estimate
from firsttouch.analysis.verdict import judge
from firsttouch.compare.labelling import LabelledTrial
from firsttouch.compare.trials import TicksInMemory
from firsttouch.engine.config.config import Config
from firsttouch.sweeps.trial import NO_MODEL, ConfigChanges, varied

ORDERS = [step / 20 for step in range(21)]
FEWEST_VALUES = 50
RETURNS, FRACDIFF, BASELINE, BOTH = "plain returns", "fracdiff", "your features", "your features + fracdiff"

# Makes the engine report its own fracdiff feature at every bar, the first included.
_AT_EVERY_BAR: ConfigChanges = {
    "events": {"kind": "every_bar"},
    "barriers": {"target": 1.0, "min_target": 0.0, "horizon": "1 bars", "path": "closes"},
    "primary": {"kind": "long"},
    "features": {"use": ["fracdiff"], "custom": {}},
    **NO_MODEL,
}


class OrderTest(NamedTuple):
    """The ADF test of one fractional order d, and that series' correlation with the log price."""

    d: float
    adf: float
    p: float
    critical: float
    """The ADF statistic below which a unit root is rejected at 5%."""
    correlation: float

    @property
    def stationary(self) -> bool:
        return self.adf < self.critical


def compare_orders(ticks: TicksInMemory, config: Config) -> list[list[OrderTest]]:
    """For each symbol, every order."""
    config = varied(config, _AT_EVERY_BAR)
    found: list[list[OrderTest]] = [[] for _ in ticks.symbols]
    for d in ORDERS:
        run = ticks.run(varied(config, {"features": {"fracdiff_order": d}}))
        signals = run.rows("signals", ["symbol", "entry_price", "adjustment", "f_fracdiff"])
        for symbol, orders, rows in zip(run.symbols, found, by_symbol(signals, len(found)), strict=True):
            whole = rows[config.for_symbol(symbol).features.fracdiff_window - 1 :]
            orders.append(_tested(d, whole["f_fracdiff"], np.log(whole["entry_price"] / whole["adjustment"])))
    return found


def lowest_stationary(orders: list[OrderTest]) -> OrderTest | None:
    return next((order for order in orders if order.stationary), None)


def compare_features(
    ticks: TicksInMemory, config: Config, orders: dict[str, float]
) -> dict[str, LabelledTrial]:
    """The model on the same labels with four sets of features. `orders` has each symbol's d."""
    each: dict[str, ConfigChanges] = {
        symbol: {"features": {"fracdiff_order": d}} for symbol, d in orders.items()
    }
    ordered = varied(config, {}, each)
    # Set the order for symbols that do not use the feature too, so the suggested config has it ready.
    unused = {
        name: keys for name, keys in each.items() if "fracdiff" not in config.for_symbol(name).features.use
    }
    own_lists: dict[str, ConfigChanges] = {
        symbol: {"features": {"use": _with_fracdiff(config.for_symbol(symbol).features.use)}}
        for symbol, override in config.symbols.items()
        if "use" in override.get("features", {})
    }
    configs = {
        RETURNS: varied(
            ordered, {"features": {"use": ["return_1", "return_5", "return_20", "side"], "custom": {}}}
        ),
        FRACDIFF: varied(ordered, {"features": {"use": ["fracdiff", "side"], "custom": {}}}),
        BASELINE: varied(config, {}, unused),
        BOTH: varied(ordered, {"features": {"use": _with_fracdiff(config.features.use)}}, own_lists),
    }
    return {name: LabelledTrial(one, ticks.run(one).labels()) for name, one in configs.items()}


def fracdiff_saves(feature_sets: Mapping[str, LabelledTrial]) -> Estimate | None:
    """The log-loss that adding fracdiff to the user's features saves."""
    return log_loss_saved(feature_sets[BASELINE].labels, feature_sets[BOTH].labels)


def best_features(feature_sets: Mapping[str, LabelledTrial]) -> str:
    saves = fracdiff_saves(feature_sets)
    # A better forecast of bets that all lose is no reason to change.
    helps = saves and saves.t > CONVINCING_T and judge(feature_sets[BOTH].labels).made_money
    return BOTH if helps else BASELINE


def _with_fracdiff(features: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys([*features, "fracdiff"]))


def _tested(d: float, values: Floats, log_prices: Floats) -> OrderTest:
    if len(values) < FEWEST_VALUES or not np.ptp(values) or not np.ptp(log_prices):
        return OrderTest(d, *[math.nan] * 4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        # A constant and one lag, as in the book.
        statistic, p, _, _, critical = adfuller(values, maxlag=1, regression="c", autolag=None)[:5]
    return OrderTest(d, *map(float, (statistic, p, critical["5%"], np.corrcoef(values, log_prices)[0, 1])))
