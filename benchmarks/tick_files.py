"""Synthetic tick files of any length, for the benchmarks of file replays."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP = 2**20
MEAN_GAP_NS = 20_000_000
_SCHEMA = pa.schema(
    {"ts": pa.timestamp("ns", "UTC"), "symbol": pa.string(), "price": pa.float64(), "size": pa.float64()}
)

NO_MODEL = {
    "bars": {"ticks_per_bar": 500},
    "volatility": {"lookback": "1 bar"},
    "events": {"multiple": 2.0},
    "barriers": {"profit_take": 5.0, "stop_loss": 5.0, "horizon": "1h"},
    "primary": {"kind": "long"},
    "meta": {"model": "none"},
}
"""The labelling job of the engine's benchmarks."""


def write_ticks(path: Path, ticks: int, symbols: int = 1, start: str = "2024-01-02") -> Path:
    """Interleaved random walks on a one-cent grid, written with pyarrow's defaults."""
    return _write(path, _Walks([f"S{number}" for number in range(symbols)], start).row_groups(ticks))


def write_pieces(folder: Path, ticks: int, symbols: int, pieces: int) -> list[Path]:
    """Consecutive files of one such tape, each with `ticks`."""
    walks = _Walks([f"S{number}" for number in range(symbols)], "2024-01-02")
    return [_write(folder / f"piece{piece}.parquet", walks.row_groups(ticks)) for piece in range(pieces)]


def write_by_symbol(folder: Path, ticks: int, symbols: int) -> Path:
    """A file for each symbol, all over the same time, with `ticks` in all."""
    folder.mkdir()
    for number in range(symbols):
        walk = _Walks([f"S{number}"], "2024-01-02", seed=number)
        _write(folder / f"S{number}.parquet", walk.row_groups(ticks // symbols))
    return folder


class _Walks:
    """A tape that goes on from where it was left."""

    def __init__(self, names: list[str], start: str, seed: int = 0) -> None:
        self._random, self._names = np.random.default_rng(seed), pa.array(names)
        self._clock = int(np.datetime64(start, "ns").astype(np.int64))
        self._cents = np.full(len(names), 50_000)

    def row_groups(self, ticks: int) -> Iterator[pa.Table]:
        random, cents = self._random, self._cents
        for done in range(0, ticks, ROW_GROUP):
            count = min(ROW_GROUP, ticks - done)
            ts = self._clock + np.cumsum(random.exponential(MEAN_GAP_NS, count).astype(np.int64))
            codes = random.integers(len(cents), size=count)
            moves, price = random.integers(-1, 2, count), np.empty(count)
            for code in range(len(cents)):
                if len(rows := np.flatnonzero(codes == code)):
                    walk = cents[code] + np.cumsum(moves[rows])
                    price[rows], cents[code] = walk / 100, walk[-1]
            size, self._clock = 100.0 * random.geometric(0.3, count), int(ts[-1])
            yield pa.table([ts, self._names.take(codes), price, size], schema=_SCHEMA)


def _write(path: Path, row_groups: Iterator[pa.Table]) -> Path:
    """Makes the next row group while it writes this one."""
    with pq.ParquetWriter(path, _SCHEMA) as writer, ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, row_groups, None)
        while (rows := coming.result()) is not None:
            coming = maker.submit(next, row_groups, None)
            writer.write_table(rows)
    return path
