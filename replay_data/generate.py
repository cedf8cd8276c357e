"""Makes the synthetic sample: `python -m firsttouch.replay_data.generate FILE`.

AURUM has a planted edge, which no real market offers: its busy spells revert, and its calm ones trend. The
others are random walks. All have clustered volatility and share a market factor, and each trade carries its
quote. The tape has what makes real ones awkward: a price grid, bid-ask bounce, sweeps that share one
timestamp, overnight gaps, off-market prints, and a few rows that cannot be used.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import RandomState  # Unlike Generator, its streams are the same in every numpy release.
from numpy.typing import NDArray

SEED = 7
DAYS = 40
FIRST_DAY = np.datetime64("2024-03-11")
OPENS_AT = np.timedelta64(13 * 60 + 30, "m")
SESSION_MINUTES = 390
MINUTE_MS = 60_000

MEAN_SWEEP = 2.2
MARKET_SHARE = 0.5
"""The share of each symbol's variance that comes from the market factor."""
OVERNIGHT_MINUTES = 40
"""A night moves prices as much as this many minutes of trading."""
OFF_MARKET_PRINTS = 8

SPELL_MINUTES = 600
BUSY_TIMES = 12.0
"""A busy spell has this many times the variance of a calm one."""
REVERSION = 0.25
"""The share of its distance from where a busy spell began that the price takes back each minute."""
TREND, TREND_KEEP = 0.35, 0.998
"""The usual drift of a calm minute, in standard deviations, and the share that the next minute keeps."""

Columns = dict[str, NDArray[Any]]


class Instrument(NamedTuple):
    """A made-up symbol of the sample."""

    symbol: str
    first_price: float
    daily_volatility: float
    ticks_per_day: int
    has_planted_edge: bool = False


INSTRUMENTS = (
    Instrument("AURUM", 180.0, 0.011, 8_000, has_planted_edge=True),
    Instrument("BOREAL", 64.0, 0.016, 3_000),
    Instrument("CINDER", 23.0, 0.024, 2_000),
)


def generate(seed: int = SEED, days: int = DAYS) -> pa.Table:
    """Trades in all the instruments, merged by time."""
    random = RandomState(seed)
    dates = np.busday_offset(FIRST_DAY, np.arange(days))
    opens = (dates + OPENS_AT).astype("datetime64[ms]").astype(np.int64)
    minutes = (opens[:, None] + MINUTE_MS * np.arange(SESSION_MINUTES)).ravel()
    activity = _activity(random, days)
    market = random.standard_normal(len(minutes))

    tapes = [_trades(random, instrument, minutes, activity, market) for instrument in INSTRUMENTS]
    for tape in tapes:
        _spoil(random, tape)
    order = np.argsort(np.concatenate([tape["arrival"] for tape in tapes]), kind="stable")
    merged = {name: np.concatenate([tape[name] for tape in tapes])[order] for name in tapes[0]}
    return pa.table(
        {
            "ts": pa.array(merged["ts"], pa.timestamp("ms", "UTC")),
            "symbol": pa.array(merged["symbol"], pa.string()),
            "price": merged["cents"] / 100,
            "size": merged["size"].astype(np.float64),
            "side": merged["side"].astype(np.int8),
            "bid": merged["bid"] / 100,
            "ask": (merged["bid"] + 1) / 100,
        }
    )


def write(ticks: pa.Table, path: Path) -> None:
    pq.write_table(
        ticks,
        path,
        compression="zstd",
        compression_level=19,
        use_dictionary=["symbol", "size", "side"],
        column_encoding={"ts": "DELTA_BINARY_PACKED"},
    )


def _activity(random: RandomState, days: int) -> NDArray[np.float64]:
    """Each minute's variance, around a mean of 1: high at the open and close, and in spells."""
    level, levels = 0.0, []
    for shock in random.standard_normal(days * SESSION_MINUTES):
        level = 0.997 * level + 0.06 * shock
        levels.append(level)
    smile = 0.6 + 1.2 * np.linspace(-1, 1, SESSION_MINUTES) ** 2
    activity: NDArray[np.float64] = np.exp(levels) * np.tile(smile, days)
    return activity / float(activity.mean())


def _trades(
    random: RandomState,
    instrument: Instrument,
    minutes: NDArray[np.int64],
    activity: NDArray[np.float64],
    market: NDArray[np.float64],
) -> Columns:
    if instrument.has_planted_edge:
        busy = _spells(random, len(minutes))
        activity = np.sqrt(activity) * np.where(busy, BUSY_TIMES, 1.0)
        activity /= activity.mean()
    rate = np.sqrt(activity) / np.sqrt(activity).mean()
    orders = 1 + random.poisson(rate * (instrument.ticks_per_day / MEAN_SWEEP / SESSION_MINUTES - 1))
    minute = np.repeat(np.arange(len(minutes)), orders)
    ts = np.sort(minutes[minute] + random.randint(0, MINUTE_MS, len(minute), dtype=np.int64))

    # A minute's market move is spread over its orders, and lands on the first after a night.
    own = random.standard_normal(len(minute)) / np.sqrt(orders[minute])
    shared = market[minute] / orders[minute]
    moves = np.sqrt(activity[minute]) * (np.sqrt(1 - MARKET_SHARE) * own + np.sqrt(MARKET_SHARE) * shared)
    opening = np.flatnonzero(np.diff(minute // SESSION_MINUTES)) + 1
    moves[opening] += np.sqrt(OVERNIGHT_MINUTES) * random.standard_normal(len(opening))
    if instrument.has_planted_edge:
        moves += (_drifts(random, np.bincount(minute, moves), np.sqrt(activity), busy) / orders)[minute]
    scale = instrument.daily_volatility / np.sqrt(SESSION_MINUTES + OVERNIGHT_MINUTES)
    bid = np.floor(100 * instrument.first_price * np.exp(np.cumsum(scale * moves)))

    side = np.where(own * np.sqrt(orders[minute]) + random.standard_normal(len(own)) > 0, 1, -1)
    fills = np.repeat(np.arange(len(ts)), random.geometric(1 / MEAN_SWEEP, len(ts)))
    return {
        "arrival": ts[fills],
        "ts": ts[fills],
        "symbol": np.full(len(fills), instrument.symbol),
        "cents": (bid + (side > 0))[fills],
        "size": 100 * random.geometric(0.55, len(fills)),
        "side": side[fills],
        "bid": bid[fills],
    }


def _spells(random: RandomState, minutes: int) -> NDArray[np.bool_]:
    """Whether each minute is in a busy spell."""
    lengths = random.randint(SPELL_MINUTES // 2, 3 * SPELL_MINUTES // 2, 2 * minutes // SPELL_MINUTES + 1)
    return np.asarray(np.searchsorted(np.cumsum(lengths), np.arange(minutes)) % 2 == 1)


def _drifts(
    random: RandomState, moves: NDArray[Any], sigma: NDArray[np.float64], busy: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """What the planted edge adds to each minute's move."""
    drifts, trend, stretch = np.zeros(len(moves)), 0.0, 0.0
    for minute, turn in enumerate(random.standard_normal(len(moves))):
        trend = TREND_KEEP * trend + TREND * np.sqrt(1 - TREND_KEEP**2) * turn
        drifts[minute] = -REVERSION * stretch if busy[minute] else trend * sigma[minute]
        stretch = stretch + moves[minute] + drifts[minute] if busy[minute] else 0.0
    return drifts


def _spoil(random: RandomState, tape: Columns) -> None:
    rows = random.choice(np.arange(1_000, len(tape["ts"])), OFF_MARKET_PRINTS + 3, replace=False)
    no_price, no_size, late, *off_market = rows
    jumps = random.choice([-1, 1], len(off_market)) * random.uniform(0.02, 0.05, len(off_market))
    tape["cents"][off_market] = np.round(tape["cents"][off_market] * (1 + jumps))
    tape["cents"][no_price] = 0
    tape["size"][no_size] = -100
    tape["ts"][late] -= 10 * MINUTE_MS


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m firsttouch.replay_data.generate FILE")
    write(generate(), Path(sys.argv[1]))
