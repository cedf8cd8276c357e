"""How often the best of 50 settings passes a deflated Sharpe ratio of 0.95, on synthetic tapes.

python benchmarks/sweep_errors.py [TAPES [FIRST_SEED]]
"""

import sys
from functools import partial

import numpy as np
from measuring import print_table

import firsttouch as ft
from firsttouch.replay_data import planted

STEPS = 3_000
GRID = {
    "primary.kind": ["long", "bollinger"],
    "barriers.profit_take": [0.25, 0.5, 1, 2, 4],
    "barriers.horizon": ["5 bars", "10 bars", "20 bars", "40 bars", "1h"],
}
# These tapes have no bounce, so at the print no spread drags noise below zero, and it has its full chance.
CONFIG = {"fills": {"kind": "print"}}
TAPES = {
    "random walk": (planted.random_walk, 1),
    "drift of 0.1 deviations a bar": (partial(planted.drifting_walk, drift=0.1), 4),
}


def main(tapes: int = 40, first_seed: int = 1_000) -> None:
    rows: list[list[object]] = []
    for name, (tape, one_in) in TAPES.items():
        tables = [
            ft.sweep(tape(seed, STEPS), GRID, CONFIG)
            for seed in range(first_seed, first_seed + tapes, one_in)
        ]
        passed = sum(table["deflated_sharpe"].max() > 0.95 for table in tables)
        pbo = np.mean([table.attrs["pbo"] for table in tables])
        rows.append([name, len(tables), passed, f"{pbo:.2f}"])
    print_table(["tape", "runs", "some row passed", "mean PBO"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
