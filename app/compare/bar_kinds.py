"""Bar kinds at equal bar counts: whose returns are nearest to independent, steady and normal?"""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.tsa.stattools import acf

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.analysis.pauses import pause_length, sessions_around
from firsttouch.compare.trials import BARS_ONLY, TicksInMemory
from firsttouch.engine.config.calendars import MarketHours
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import SECOND
from firsttouch.sweeps.trial import ConfigChanges, varied

FEWEST_BARS = 200
STRETCHES = 20
# Thresholds are tuned until the number of bars is within this share of the wanted one.
NEAR_ENOUGH = 0.01
# A kind that stays further off than this is not ranked.
COMPARABLE = 0.10
MOST_ROUNDS = 10


class Sampling(NamedTuple):
    """A kind of bar, with a fixed threshold or with "auto"."""

    kind: str
    auto: bool

    @property
    def name(self) -> str:
        return self.kind + ", auto" * self.auto


SAMPLINGS = [
    *(Sampling(kind, auto=False) for kind in ("time", "tick", "volume", "dollar")),
    *(Sampling(kind, auto=True) for kind in ("volume", "dollar")),
    *(
        Sampling(f"{by}_{style}", auto=True)
        for style in ("imbalance", "run")
        for by in ("tick", "volume", "dollar")
    ),
]


class ReturnStatistics(NamedTuple):
    """How near a series of returns is to independent, of steady variance, and normal."""

    serial_correlation: float
    variance_spread: float
    excess_kurtosis: float
    jarque_bera: float
    jarque_bera_p: float
    shapiro_w: float


@dataclass(frozen=True)
class SampledBars:
    """One symbol's returns, and their statistics, under one kind of bar."""

    settings: dict[str, Any]
    """The [bars] keys that made these bars."""
    bars: int
    comparable: bool
    returns: Floats
    statistics: ReturnStatistics
    jarque_bera_with_pauses: float


def compare_bar_kinds(
    ticks: TicksInMemory, config: Config, baseline: list[TableArray]
) -> dict[Sampling, list[SampledBars]]:
    """`baseline` holds each symbol's bars under the user's config. Every kind is tuned to make as many."""
    pauses = [
        _pauses(ticks.times(symbol), bars, config.for_symbol(symbol).session.market)
        for symbol, bars in zip(ticks.symbols, baseline, strict=True)
    ]
    found = {}
    for sampling in SAMPLINGS:
        tuned = _tune(ticks, config, sampling, baseline)
        found[sampling] = [
            _sampled(settings, bars, len(wanted), paused)
            for (settings, bars), wanted, paused in zip(tuned, baseline, pauses, strict=True)
        ]
    return found


def statistics(returns: Floats) -> ReturnStatistics:
    if len(returns) < 2 * STRETCHES or not np.ptp(returns):
        return ReturnStatistics(*[math.nan] * len(ReturnStatistics._fields))
    variances = [stretch.var(ddof=1) for stretch in np.array_split(returns, STRETCHES)]
    with warnings.catch_warnings():
        # Past 5,000 returns, scipy doubts Shapiro's p-value. Only W is used.
        warnings.filterwarnings("ignore", ".*N > 5000.*")
        shapiro = stats.shapiro(returns).statistic
    serial, spread = acf(returns, nlags=1)[1], stats.variation(variances, ddof=1)
    return ReturnStatistics(
        *map(float, (serial, spread, stats.kurtosis(returns), *stats.jarque_bera(returns), shapiro))
    )


def mean_ranks(found: dict[Sampling, list[SampledBars]]) -> Floats:
    """By sampling and symbol: the mean of its ranks on the four measures, where 1 is best."""
    measures = np.array([[_ranked_measures(one) for one in sampled] for sampled in found.values()])
    ranks: Floats = stats.rankdata(measures, axis=0, nan_policy="omit").mean(axis=2)
    return ranks


def best_sampling(found: dict[Sampling, list[SampledBars]]) -> Sampling | None:
    """The best mean rank among the kinds that could be ranked for every symbol."""
    overall = mean_ranks(found).mean(axis=1)
    return None if np.isnan(overall).all() else list(found)[int(np.nanargmin(overall))]


def with_bars(config: Config, sampling: Sampling, settings: dict[str, dict[str, Any]]) -> Config:
    """Symbols that have no settings of their own get the same kind, with threshold "auto"."""
    changes = {"bars": {"kind": sampling.kind, "threshold": "auto"}}
    each: dict[str, ConfigChanges] = {symbol: {"bars": keys} for symbol, keys in settings.items()}
    return varied(config, changes, each)


def _ranked_measures(one: SampledBars) -> list[float]:
    """Lower is better in each."""
    found = one.statistics
    measures = [abs(found.serial_correlation), found.variance_spread, found.jarque_bera, 1 - found.shapiro_w]
    return measures if one.comparable else [math.nan] * len(measures)


def _tune(
    ticks: TicksInMemory, config: Config, sampling: Sampling, baseline: list[TableArray]
) -> list[tuple[dict[str, Any], TableArray]]:
    config = varied(config, BARS_ONLY)
    wanted = np.array([len(bars) for bars in baseline])
    sizes = np.array([_first_guess(sampling, bars) for bars in baseline])
    too_small, too_large = np.zeros(len(baseline)), np.full(len(baseline), math.inf)
    nearest: list[tuple[dict[str, Any], TableArray]] = []
    tried = []
    for _ in range(MOST_ROUNDS):
        if (settings := [_settings(sampling, size) for size in sizes.tolist()]) in tried:
            break
        tried.append(settings)
        made = ticks.run(with_bars(config, sampling, dict(zip(ticks.symbols, settings, strict=True)))).bars()
        attempts = list(zip(settings, made, strict=True))
        nearest = [
            new if abs(len(new[1]) - count) < abs(len(old[1]) - count) else old
            for old, new, count in zip(nearest or attempts, attempts, wanted, strict=True)
        ]
        ratios = np.maximum([len(bars) for bars in made], 1) / wanted
        too_small, too_large = np.where(ratios > 1, sizes, too_small), np.where(ratios < 1, sizes, too_large)
        # Counts fall about in proportion to the size. Where that guess leaves the bracket, bisect.
        guesses = sizes * ratios
        outside = (guesses <= too_small) | (guesses >= too_large)
        guesses[outside] = np.sqrt(too_small[outside] * too_large[outside])
        sizes = np.where(np.abs(ratios - 1) <= NEAR_ENOUGH, sizes, guesses)
    return nearest


def _first_guess(sampling: Sampling, bars: TableArray) -> float:
    if sampling.auto or sampling.kind == "tick":
        return float(bars["ticks"].mean())
    if sampling.kind == "time":
        return max(float(np.median(np.diff(bars["ts"]))), 1e6)
    return float(bars["volume" if sampling.kind == "volume" else "dollar_volume"].mean()) or 1.0


def _settings(sampling: Sampling, size: float) -> dict[str, Any]:
    if sampling.auto:
        return {"ticks_per_bar": min(max(round(size), 1), 10**9)}
    if sampling.kind == "time":
        seconds = float(f"{min(max(size / SECOND, 1e-9), 1e9):.3g}")
        return {"threshold": f"{np.format_float_positional(seconds, trim='-')}s"}
    return {"threshold": float(max(round(size), 1) if sampling.kind == "tick" else f"{size:.4g}")}


def _pauses(times: NDArray[np.int64], bars: TableArray, market: MarketHours | None) -> NDArray[np.int64]:
    """A time within each pause in trading. The ticks go on outside a session, but its bars do not."""
    times = np.sort(times)
    sessions = sessions_around(bars, market) if market else []
    before_opens = [session[:, 0] - 1 for session in sessions]
    return np.sort(np.concatenate([times[:-1][np.diff(times) > pause_length(bars)], *before_opens]))


def _sampled(
    settings: dict[str, Any], bars: TableArray, wanted: int, pauses: NDArray[np.int64]
) -> SampledBars:
    returns = np.diff(np.log(bars["close"]))
    within_session = returns[np.diff(np.searchsorted(pauses, bars["ts"])) == 0]
    comparable = abs(len(bars) / wanted - 1) <= COMPARABLE
    found = statistics(within_session)
    return SampledBars(
        settings, len(bars), comparable, within_session, found, statistics(returns).jarque_bera
    )
