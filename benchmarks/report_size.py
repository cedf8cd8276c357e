"""The report's size and the CPU time to write it, for a million bars in one symbol and in a thousand.

A last run has a label at every bar.

python benchmarks/report_size.py [FOLDER]     # FOLDER keeps the pages
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import firsttouch as ft
import firsttouch.report.build

BARS, TICKS_PER_BAR = 1_000_000, 5
EVERY_BAR = {"events": {"kind": "every_bar"}, "primary": {"kind": "long"}, "meta": {"model": "none"}}


def random_walks(symbols: int) -> pd.DataFrame:
    random, ticks = np.random.default_rng(0), BARS * TICKS_PER_BAR
    moves = random.normal(0, 2e-4, (ticks // symbols, symbols))
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2024", tz="UTC")
            + pd.to_timedelta(random.integers(0, 2000, ticks).cumsum(), "ms"),
            "symbol": pd.Categorical.from_codes(
                np.arange(ticks) % symbols, [f"S{n:04}" for n in range(symbols)]
            ),
            "price": 100 * np.exp(moves.cumsum(axis=0)).ravel(),
            "size": random.integers(1, 100, ticks).astype(float),
        }
    )


def main(folder: Path) -> None:
    for symbols, more in ((1, {}), (1000, {}), (1, EVERY_BAR)):
        out = folder / f"{symbols}-symbols{'-every-bar' * bool(more)}"
        config = {"bars": {"ticks_per_bar": TICKS_PER_BAR}, **more}
        counts = ft.replay(random_walks(symbols), config, out=out).counts
        started = time.process_time()
        size = ft.write_report(out).stat().st_size
        print(
            f"{symbols:,} symbols, {counts['bars']:,} bars, {counts['labels']:,} labels: "
            f"{size / 1e6:.1f} MB in {time.process_time() - started:.1f} s of CPU"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
