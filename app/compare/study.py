"""The three comparisons in turn. Each runs with what the one before it chose."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from firsttouch.analysis.arrays import TableArray
from firsttouch.compare import bar_kinds, fractional, labelling
from firsttouch.compare.bar_kinds import FEWEST_BARS, SampledBars, Sampling
from firsttouch.compare.fractional import OrderTest
from firsttouch.compare.labelling import LabelledTrial
from firsttouch.compare.trials import BARS_ONLY, TicksInMemory, TrialRows
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import fitted_settings
from firsttouch.engine.errors import InputError
from firsttouch.formatting import plural
from firsttouch.sweeps.trial import ConfigChanges, varied


@dataclass(frozen=True)
class Study:
    """All that a comparison found and chose. Lists by symbol are in the order of `symbols`."""

    symbols: list[str]
    ticks: int
    of_candles: bool
    notes: list[str]
    samplings: dict[Sampling, list[SampledBars]]
    sampling: Sampling | None
    """None if the config's own bars were kept."""
    labellings: dict[str, LabelledTrial]
    labelling: str
    paths: pd.DataFrame
    orders: list[list[OrderTest]]
    feature_sets: dict[str, LabelledTrial]
    feature_set: str

    @property
    def suggested(self) -> Config:
        return self.feature_sets[self.feature_set].config


def study(
    ticks: TicksInMemory,
    config: Config,
    *,
    keep_bars: bool = False,
    on_stage: Callable[[str], object] = lambda stage: None,
) -> Study:
    config = _without_fitted_models(config, ticks)
    bars_only = ticks.run(varied(config, BARS_ONLY))
    baseline = _baseline_bars(ticks, config, bars_only)
    config = _with_a_model(config, ticks)

    samplings, sampling = {}, None
    if not keep_bars:
        on_stage("bar kinds")
        samplings = bar_kinds.compare_bar_kinds(ticks, config, baseline)
        if sampling := bar_kinds.best_sampling(samplings):
            settings = [one.settings for one in samplings[sampling]]
            config = bar_kinds.with_bars(config, sampling, dict(zip(ticks.symbols, settings, strict=True)))

    on_stage("ways to label")
    labellings = labelling.compare_labelling(ticks, config)
    method = labelling.best_labelling(labellings)
    paths = labelling.compare_paths(ticks, labellings[labelling.TRIPLE].config)
    config = labellings[method].config

    on_stage("fractional orders")
    orders = fractional.compare_orders(ticks, config)
    least = zip(ticks.symbols, map(fractional.lowest_stationary, orders), strict=True)
    feature_sets = fractional.compare_features(
        ticks, config, {s: order.d if order else 1.0 for s, order in least}
    )
    return Study(
        symbols=ticks.symbols,
        ticks=sum(ticks.counts[symbol] for symbol in ticks.symbols),
        of_candles=any(status.candles for status in bars_only.engine.status().values()),
        notes=ticks.notes,
        samplings=samplings,
        sampling=sampling,
        labellings=labellings,
        labelling=method,
        paths=paths,
        orders=orders,
        feature_sets=feature_sets,
        feature_set=fractional.best_features(feature_sets),
    )


def _baseline_bars(ticks: TicksInMemory, config: Config, run: TrialRows) -> list[TableArray]:
    """Each symbol's bars under the user's config. Symbols with too few leave the comparison."""
    if run.engine.outside_session and not any(status.ticks for status in run.engine.status().values()):
        raise InputError(
            "all ticks lay outside the session; check [session], and the input's time zone (--tz)"
        )
    ticks.notes += run.engine.warnings()
    bars = dict(zip(ticks.symbols, run.bars(), strict=True))
    if not (enough := [symbol for symbol in ticks.symbols if len(bars[symbol]) >= FEWEST_BARS]):
        most = max(bars, key=lambda symbol: len(bars[symbol]))
        settings = config.for_symbol(most).bars
        key = "ticks_per_bar" if settings.threshold in ("auto", "book") else "threshold"
        raise InputError(
            f"a comparison needs {FEWEST_BARS} bars of a symbol, and {most}'s "
            f"{plural(ticks.counts[most], 'tick')} made {len(bars[most]):,}; "
            f"give more ticks, or lower bars.{key}"
        )
    if few := [symbol for symbol in ticks.symbols if symbol not in enough]:
        ticks.notes.append(f"Left out, with fewer than {FEWEST_BARS} bars: {', '.join(few)}.")
    ticks.symbols = enough
    return [bars[symbol] for symbol in enough]


def _without_fitted_models(config: Config, ticks: TicksInMemory) -> Config:
    """A fitted model suits only the bars, labels and features that it was fitted on."""
    if not (fitted := fitted_settings(config)):
        return config
    ticks.notes.append("The logistic meta-model was used in place of a fitted one, and is in the suggestion.")
    values = config.to_dict()
    for sections in (values, *values["symbols"].values()):
        if sections.get("meta", {}).get("model") in fitted:
            sections["meta"]["model"] = "logistic"
    return Config.from_dict(values)


def _with_a_model(config: Config, ticks: TicksInMemory) -> Config:
    without = [symbol for symbol in ticks.symbols if config.for_symbol(symbol).meta.model == "none"]
    if not without:
        return config
    ticks.notes.append(
        "Where the config has no meta-model, the logistic one was used, and is in the suggestion."
    )
    logistic: ConfigChanges = {"meta": {"model": "logistic"}}
    if without == ticks.symbols:
        return varied(config, logistic)
    return varied(config, {}, dict.fromkeys(without, logistic))
