"""Turns each distinct set of settings into a new symbol's record and a plan of its features."""

import numpy as np

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import ALWAYS
from firsttouch.engine.config.extensions import own_objects
from firsttouch.engine.config.feature_names import LONGEST_WINDOW, MARKET_FEATURES, parse_feature
from firsttouch.engine.config.settings import Settings
from firsttouch.engine.kernel import records
from firsttouch.engine.kernel.schedules import Schedule
from firsttouch.engine.operators import (
    adjustments,
    barriers,
    bars,
    clocks,
    cusum,
    features,
    fills,
    history,
    labels,
    primaries,
    quotes,
    screen,
    sessions,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.record import Record


class Templates:
    """A template for each symbol that the config names, after number 0, which is for all the others."""

    def __init__(self, config: Config) -> None:
        named = sorted({*config.symbols, *(name for group in config.groups.values() for name in group.named)})
        cases = [
            (config, bool(config.group_of_all)),
            *((config.for_symbol(name), config.is_grouped(name)) for name in named),
        ]
        self._numbers = {name: number for number, name in enumerate(named, 1)}
        self._features = [
            tuple(
                dict.fromkeys(
                    [
                        *settings.features.use,
                        *(MARKET_FEATURES * grouped),
                        *settings.features.custom,
                        *settings.features.columns,
                    ]
                )
            )
            for settings, grouped in cases
        ]
        self.feature_names = tuple(dict.fromkeys(name for names in self._features for name in names))
        self.own_columns = tuple(
            dict.fromkeys(name for settings, _ in cases for name in settings.features.columns)
        )

        markets = dict.fromkeys(settings.session.market for settings, _ in cases)
        self.schedules = [
            Schedule(market, [settings for settings, _ in cases if settings.session.market == market])
            for market in markets
            if market
        ]
        numbers = {schedule.market: number for number, schedule in enumerate(self.schedules)}

        self.symbols = records.SYMBOL.zeros(len(cases))
        plans: list[tuple[int, ...]] = []
        for symbol, (settings, _), names in zip(self.symbols, cases, self._features, strict=True):
            own = [self._plan(name, settings) for name in names if name not in settings.features.custom]
            windows = [window for number, window, *_ in own if number != records.OWN_COLUMN]
            _configure(symbol, settings, longest_window=max(windows, default=0))
            schedule = numbers[market] if (market := settings.session.market) else sessions.NO_SCHEDULE
            sessions.configure(symbol["session"], schedule, flat_at_close=settings.session.flat_at_close)
            symbol["params"]["plan_start"], symbol["params"]["plan_stop"] = len(plans), len(plans) + len(own)
            plans += own
        self.feature_plans = np.array(plans, records.FEATURE_PLAN.dtype)

    def number(self, symbol: str) -> int:
        return self._numbers.get(symbol, 0)

    def features_of(self, symbol: str) -> dict[str, int]:
        """The symbol's own features, each with its column. The table shows NaN in the others."""
        return {name: self.feature_names.index(name) for name in self._features[self.number(symbol)]}

    def _plan(self, name: str, settings: Settings) -> tuple[int, ...]:
        if name in settings.features.columns:
            return records.OWN_COLUMN, self.own_columns.index(name), self.feature_names.index(name), False
        feature, window = parse_feature(name)
        if feature.window_setting:
            window = feature.window_setting(settings.features)
        number = list(features.FEATURES.values()).index(feature)
        return number, window, self.feature_names.index(name), feature.needs_side


def _configure(symbol: Record, settings: Settings, longest_window: int) -> None:
    has_own_primary = "primary.kind" in own_objects(settings)
    primary = primaries.PrimaryKind() if has_own_primary else primaries.PRIMARIES[settings.primary.kind]

    has_session = settings.session.market is not None
    adjustments.configure(symbol["adjustments"])
    clocks.configure(symbol["clock"], settings.ticks)
    screen.configure(symbol["screen"], settings.ticks)
    quotes.configure(symbol["quote"], settings.ticks)
    fills.configure(symbol["fills"], settings.fills)
    bars.configure(symbol["bar"], settings)
    thresholds.configure(symbol["threshold"], settings.bars, has_session=has_session)
    volatility.configure(symbol["volatility"], settings.volatility, has_session=has_session)
    cusum.configure(symbol["cusum"], settings.events)
    primaries.configure(symbol["primary"], primary, settings.primary)
    labels.configure(symbol["results"], settings.meta.cost_bps)
    for number, tracker in enumerate(symbol["trackers"]):
        barriers.configure(
            tracker, settings.barriers, sided=number == records.SIGNALS, has_session=has_session
        )

    params, target = symbol["params"], settings.barriers.target
    params["trackers"] = len(records.TRACKERS) if primary.learns else 1
    params["fixed_target"] = 0 if target == "volatility" else target
    params["min_target"] = settings.barriers.min_target
    params["dollars_per_size" if settings.ticks.inverse else "dollars_per_value"] = settings.ticks.multiplier
    params["fracdiff_order"] = settings.features.fracdiff_order
    params["has_model"] = settings.meta.model != "none"
    params["asks_python"] = bool(settings.features.custom) or primary.decide is None

    keep = 2 + max(
        longest_window,
        features.REGIME_WINDOW,
        primary.window(settings.primary),
        min(int(symbol["volatility"]["params"]["lookback_bars"]), LONGEST_WINDOW),
        settings.features.history if settings.features.custom or has_own_primary else 0,
    )
    symbol["history"]["params"]["keep"] = keep
    symbol["history"]["transient"]["capacity"] = history.capacity_for(keep)
    symbol["membership"]["transient"]["market"] = -1
    symbol["position"]["params"]["step"] = settings.positions.step
    symbol["limits"]["until"] = symbol["limits"]["quotes_until"] = symbol["limits"]["due"] = ALWAYS
    symbol["transient"]["hours_stored_until"] = ALWAYS
    symbol["last_signal"] = (-1, 0, -1)
