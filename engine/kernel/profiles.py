"""Turns each distinct set of settings into a blank symbol record and a plan of features."""

import numpy as np

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.settings import BUILT_IN_PRIMARIES, Settings
from firsttouch.engine.feature_names import LONGEST_WINDOW, MARKET_FEATURES, Kind, parse_feature
from firsttouch.engine.kernel import records as layout
from firsttouch.engine.operators import (
    barriers,
    bars,
    cusum,
    features,
    primaries,
    screen,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.compiled import ALWAYS, Record


class Profiles:
    """Profile 0 is for every symbol that the config does not name."""

    def __init__(self, config: Config) -> None:
        named = sorted(
            {*config.symbols, *(name for group in config.groups.values() for name in group.symbols)}
        )
        cases = [(config, False), *((config.for_symbol(name), config.is_grouped(name)) for name in named)]
        self._numbers = {name: number for number, name in enumerate(named, 1)}
        self._features = [
            (*settings.features.use, *(MARKET_FEATURES * grouped), *settings.features.custom)
            for settings, grouped in cases
        ]
        self.columns = tuple(dict.fromkeys(name for names in self._features for name in names))

        self.templates = np.zeros(len(cases), layout.SYMBOL)
        plans: list[tuple[int, int, int]] = []
        for symbol, (settings, _), names in zip(self.templates, cases, self._features, strict=True):
            plan = [self._plan(name, settings) for name in names if name not in settings.features.custom]
            _configure(symbol, settings, max((window for _, window, _ in plan), default=0))
            symbol["rule"]["plan_start"], symbol["rule"]["plan_stop"] = len(plans), len(plans) + len(plan)
            plans += plan
        self.plans = np.array(plans, features.PLANNED_FEATURE)

    def number(self, symbol: str) -> int:
        return self._numbers.get(symbol, 0)

    def features_of(self, symbol: str) -> dict[str, int]:
        """The symbol's own features, each with its column. The table shows NaN in the others."""
        return {name: self.columns.index(name) for name in self._features[self.number(symbol)]}

    def _plan(self, name: str, settings: Settings) -> tuple[int, int, int]:
        kind, window = parse_feature(name)
        return (
            kind,
            settings.features.fracdiff_window if kind == Kind.FRACDIFF else window,
            self.columns.index(name),
        )


def _configure(symbol: Record, settings: Settings, longest_window: int) -> None:
    screen.configure(symbol["screen"], settings.ticks)
    bars.configure(symbol["bar"], settings)
    thresholds.configure(symbol["threshold"], settings.bars)
    volatility.configure(symbol["volatility"], settings.volatility)
    cusum.configure(symbol["cusum"], settings.events)
    primaries.configure(symbol["primary"], settings.primary)
    for number, book in enumerate(symbol["books"]):
        barriers.configure(book, settings.barriers, settings.meta.cost_bps, sided=number == layout.SIGNALS)
        book["hit_rate"] = 0.5

    rule, target = symbol["rule"], settings.barriers.target
    rule["books"] = 2 if settings.primary.kind == "online" else 1
    rule["fixed_target"] = 0 if target == "volatility" else target
    rule["min_target"] = settings.barriers.min_target
    rule["dollars_per_size" if settings.ticks.inverse else "dollars_per_value"] = settings.ticks.multiplier
    rule["fracdiff_order"] = settings.features.fracdiff_order
    rule["own_features"] = len(settings.features.custom)

    shown = settings.features.custom or settings.primary.kind not in BUILT_IN_PRIMARIES
    keep = 2 + max(
        longest_window,
        features.REGIME_WINDOW,
        int(symbol["primary"]["rule"]["window"]),
        min(int(symbol["volatility"]["rule"]["lookback_bars"]), LONGEST_WINDOW),
        settings.features.history if shown else 0,
    )
    symbol["history"]["rule"]["keep"] = keep
    symbol["history"]["room"]["capacity"] = 1 << (keep + 1).bit_length()
    symbol["membership"]["room"]["market"] = -1
    symbol["watch"]["room"]["due"] = ALWAYS
