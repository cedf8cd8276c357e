"""Seeded synthetic tapes in which it is known what a model could find. No market behaves like them.

Each is built in steps of 100 ticks, so that at default settings a step is about a bar.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TICKS_PER_STEP = 100
TICK_NS = 150_000_000
START_NS = pd.Timestamp("2024-01-01", tz="UTC").value
CALM_SIGMA = 2e-4
VOLATILE_TIMES = 2.5
LONG_SPELL, SHORT_SPELL = 500, 80

MARKET_CONFIG = {"groups": {"market": {"symbols": ["FOLLOWER", "LEADER1", "LEADER2", "LEADER3"]}}}
"""Joins the symbols of `market`, which gives them the whole-market features."""
POOL_CONFIG = {"groups": {"all": {"symbols": "*", "pool": True}}}
"""Gives all symbols one meta-model and one gate."""


def random_walk(seed: int, steps: int = 40_000) -> pd.DataFrame:
    """Clustered volatility and nothing to find."""
    rng = np.random.default_rng(seed)
    log_sigma = np.zeros(steps)
    for step, shock in enumerate(rng.normal(0, 0.05, steps - 1).tolist(), 1):
        log_sigma[step] = 0.995 * log_sigma[step - 1] + shock
    sigma = CALM_SIGMA * np.exp(log_sigma)
    return _tape(rng, {"NOISE": _between(rng, sigma * rng.standard_normal(steps), sigma)})


def drifting_walk(seed: int, steps: int = 40_000, drift: float = 0.05) -> pd.DataFrame:
    """Rises by `drift` standard deviations a step. Being long pays, and no feature says when."""
    rng = np.random.default_rng(seed)
    sigma = np.full(steps, CALM_SIGMA)
    return _tape(rng, {"DRIFT": _between(rng, sigma * (drift + rng.standard_normal(steps)), sigma)})


def spells(seed: int, steps: int = 40_000, *, flip: bool = False) -> pd.DataFrame:
    """Calm spells revert and volatile ones trend. With `flip`, it is the other way round from halfway."""
    rng = np.random.default_rng(seed)
    volatile = _alternation(rng, steps)
    trending = volatile ^ (flip & (np.arange(steps) >= steps // 2))
    return _tape(rng, {"SPELLS": _reverting_or_trending(rng, volatile, trending)})


def paces(seed: int, steps: int = 40_000) -> pd.DataFrame:
    """Short spells of busy, middling and slow trading. Moves reverse at the middling pace, else go on.

    No weighted sum of features can tell, because the effect of pace is not monotone.
    """
    rng = np.random.default_rng(seed)
    pace = np.repeat(rng.choice(3, steps // SHORT_SPELL + 1, p=[0.25, 0.5, 0.25]), SHORT_SPELL)[:steps]
    moves, stretch = np.zeros(steps), 0.0
    for step, shock in enumerate(rng.standard_normal(steps).tolist()):
        moves[step] = shock + (-0.3 if pace[step] == 1 else 0.3) * np.tanh(stretch / 2)
        stretch = 0.9 * (stretch + moves[step])
    path = _between(rng, CALM_SIGMA * moves, np.full(steps, CALM_SIGMA))
    return _tape(rng, {"PACES": path}, np.repeat(TICK_NS * 4**pace, TICKS_PER_STEP))


def market(seed: int, steps: int = 20_000) -> pd.DataFrame:
    """Three leaders move with a market factor, and FOLLOWER repeats its moves five minutes later.

    Taken alone, each symbol is a random walk.
    """
    rng = np.random.default_rng(seed)
    ticks, lag = steps * TICKS_PER_STEP, 300 * 10**9 // TICK_NS
    sigma = CALM_SIGMA / TICKS_PER_STEP**0.5
    factor = rng.normal(0, sigma, ticks + lag)
    loadings = {"FOLLOWER": factor[:ticks], **{f"LEADER{number}": factor[lag:] for number in (1, 2, 3)}}
    return _tape(rng, {name: moves + rng.normal(0, sigma / 2, ticks) for name, moves in loadings.items()})


def thin_symbols(seed: int, symbols: int = 100, steps: int = 300) -> pd.DataFrame:
    """`spells`, cut into a short stretch for each symbol. They trade side by side, each at its own times."""
    rng = np.random.default_rng(seed)
    volatile = _alternation(rng, symbols * steps)
    moves = _reverting_or_trending(rng, volatile, volatile).reshape(symbols, -1)
    return _at_random_times(rng, np.cumsum(moves, axis=1), _random_times(rng, moves.shape))


def common_factor(seed: int, symbols: int = 100, steps: int = 300, share: float = 0.5) -> pd.DataFrame:
    """Random walks that get this share of their variance from one market factor. There is nothing to find."""
    rng = np.random.default_rng(seed)
    times = _random_times(rng, (symbols, steps * TICKS_PER_STEP))
    order, sigma = np.argsort(times, axis=None), CALM_SIGMA / (TICKS_PER_STEP * TICK_NS) ** 0.5
    factor = np.empty(times.size)
    factor[order] = np.cumsum(rng.normal(0, sigma * np.diff(times.ravel()[order], prepend=0) ** 0.5))
    own = np.cumsum(rng.normal(0, sigma * np.diff(times, prepend=0) ** 0.5), axis=1)
    return _at_random_times(rng, share**0.5 * factor.reshape(times.shape) + (1 - share) ** 0.5 * own, times)


def with_spread(ticks: pd.DataFrame, seed: int, spread_bps: float, *, quotes: bool = False) -> pd.DataFrame:
    """Takes the prices as mids, and moves each trade at random to the bid or the ask, with its `side`.

    With `quotes`, each trade also carries the `bid` and the `ask`.
    """
    side = np.random.default_rng([seed, 1]).choice([-1, 1], len(ticks))
    mid, half = ticks["price"], spread_bps / 20_000
    trades = ticks.assign(price=mid * (1 + side * half), side=side)
    return trades.assign(bid=mid * (1 - half), ask=mid * (1 + half)) if quotes else trades


def followed_by(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Joins two tapes of one symbol each: the second goes on from the first's last time and price."""
    end, start = first.iloc[-1], second.iloc[0]
    later = second.assign(
        ts=second["ts"] + (end["ts"] - start["ts"]), price=second["price"] * (end["price"] / start["price"])
    )
    return pd.concat([first, later[1:].assign(symbol=end["symbol"])], ignore_index=True)


def _random_times(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.int64]:
    return np.cumsum(rng.exponential(TICK_NS, shape).astype(np.int64), axis=1)


def _at_random_times(rng: np.random.Generator, log_prices: Floats, times: NDArray[np.int64]) -> pd.DataFrame:
    """Both have a row for each symbol."""
    order, names = np.argsort(times, axis=None), [f"S{number:03}" for number in range(len(times))]
    return pd.DataFrame(
        {
            "ts": pd.DatetimeIndex((START_NS + times.ravel()[order]).view("datetime64[ns]"), tz="UTC"),
            "symbol": pd.Categorical.from_codes(order // times.shape[1], pd.Index(names)),
            "price": 100 * np.exp(log_prices.ravel()[order]),
            "size": rng.integers(1, 100, order.size).astype(float),
        }
    )


def _alternation(rng: np.random.Generator, steps: int) -> NDArray[np.bool_]:
    ends = np.cumsum(rng.integers(LONG_SPELL // 2, 3 * LONG_SPELL // 2, 2 * steps // LONG_SPELL + 2))
    return np.asarray((np.searchsorted(ends, np.arange(steps)) + rng.integers(2)) % 2 == 1)


def _reverting_or_trending(
    rng: np.random.Generator, volatile: NDArray[np.bool_], trending: NDArray[np.bool_]
) -> Floats:
    sigma = np.where(volatile, VOLATILE_TIMES, 1.0) * CALM_SIGMA
    moves = np.zeros(len(sigma))
    drift = stretch = 0.0
    for step, (shock, turn) in enumerate(rng.standard_normal((len(sigma), 2)).tolist()):
        drift = 0.98 * drift + 0.1 * turn
        moves[step] = move = shock + (drift if trending[step] else -0.2 * stretch)
        stretch = 0.0 if trending[step] else stretch + move
    return _between(rng, moves * sigma, sigma)


def _between(rng: np.random.Generator, moves: Floats, sigma: Floats) -> Floats:
    """Each step's move, spread over its ticks as a Brownian bridge."""
    noise = rng.standard_normal((len(moves), TICKS_PER_STEP))
    noise -= noise.mean(axis=1, keepdims=True)
    return np.ravel(moves[:, None] / TICKS_PER_STEP + noise * sigma[:, None] / TICKS_PER_STEP**0.5)


def _tape(
    rng: np.random.Generator, moves: Mapping[str, Floats], gaps: NDArray[np.int64] | None = None
) -> pd.DataFrame:
    """Every symbol trades once at each time."""
    prices = 100 * np.exp(np.cumsum(np.column_stack(list(moves.values())), axis=0))
    ticks, symbols = prices.shape
    ts = START_NS + (np.arange(ticks) * TICK_NS if gaps is None else np.cumsum(gaps))
    return pd.DataFrame(
        {
            "ts": pd.DatetimeIndex(np.repeat(ts, symbols).view("datetime64[ns]"), tz="UTC"),
            "symbol": pd.Categorical.from_codes(np.tile(np.arange(symbols), ticks), pd.Index(list(moves))),
            "price": prices.ravel(),
            "size": rng.integers(1, 100, prices.size).astype(float),
        }
    )
