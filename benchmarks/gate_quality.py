"""How often the evidence gate opens by luck, how soon it opens on an edge, and how soon it shuts after one.

The tapes are synthetic, apart from that of --real. None of these seeds was used to choose a setting.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import print_table

import firsttouch as ft
from firsttouch.replay_data import planted

FIRST_SEED = 1000
LONG = {"primary": {"kind": "long"}}
PRIMARIES = {
    "`bollinger`": {},
    "`long`": LONG,
    "`crossover`": {"primary": {"kind": "crossover"}},
    "`long`, 50 ticks a bar": LONG | {"bars": {"ticks_per_bar": 50}},
}
NOISE_RUNS, NOISE_LABELS = 40, 50_000

# Fills at the print cost nothing, so bets on a fair walk break even, which is the hardest case to tell.
FAIR = {
    "bars": {"kind": "tick", "threshold": 2},
    "fills": {"kind": "print"},
    "ticks": {"spike_filter": False},
}
EVERY_BAR = {"events": {"kind": "every_bar"}}
HARD_RUNS = 100
# Ticks, degrees of freedom of their moves, drift in standard deviations, and settings.
HARD_CASES = {
    "heavy tails": (20_000, 2.5, 0.0, {}),
    "a near profit barrier and no stop": (20_000, 5, 0.0, {"barriers": {"profit_take": 0.2, "stop_loss": 0}}),
    "many small wins within a bar, and rare losses": (
        *(3_000, 5, 0.0),
        LONG | EVERY_BAR | {"barriers": {"profit_take": 0.02, "stop_loss": 1}},
    ),
    "200 bets at once, with no barriers": (
        *(3_000, 5, 0.0),
        LONG | EVERY_BAR | {"barriers": {"profit_take": 0, "stop_loss": 0, "horizon": "200 bars"}},
    ),
    "the same, on a drift that only covers the cost": (
        *(3_000, 5, 0.1),
        LONG
        | EVERY_BAR
        | {"barriers": {"profit_take": 0, "stop_loss": 0, "horizon": "200 bars"}, "meta": {"cost_bps": 40}},
    ),
}


def labels_of(ticks: pd.DataFrame, config: dict | None = None) -> pd.DataFrame:
    return ft.Engine(config).process(ticks).labels.sort_values("entry_seq", ignore_index=True)


def sized(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[labels["bet_size"] > 0]


def share_sized(runs: list[pd.DataFrame]) -> str:
    return f"{sum(len(sized(labels)) for labels in runs) / sum(map(len, runs)):.2%}"


def bps(returns: pd.Series) -> str:
    return f"{returns.mean() * 10_000:+.2f}"


def spread(values: list[int]) -> str:
    return f"{np.mean(values):,.0f} ({min(values):,} to {max(values):,})"


def bounce(seeds: range, real: Path | None) -> None:
    tapes = {
        "a walk with a spread of 5 bps": [
            planted.with_spread(planted.random_walk(seed, 15_000), seed, 5) for seed in seeds
        ]
    }
    if real:
        tapes |= {str(name): [own] for name, own in pd.read_parquet(real).groupby("symbol", observed=True)}
    rows = []
    for name, own in tapes.items():
        for primary, config in PRIMARIES.items():
            runs = [labels_of(ticks, config) for ticks in own]
            labels = pd.concat(runs)
            returns = bps(labels["ret"]), bps(labels["net_ret"])
            rows.append([name, primary, f"{len(labels):,}", *returns, share_sized(runs)])
    print_table(["tape", "primary", "labels", "mean `ret`, bps", "mean `net_ret`, bps", "sized"], rows)


def walk(seed: int, ticks: int, freedom: float, drift: float) -> pd.DataFrame:
    """A tape whose ticks move by Student's t, with a standard deviation of one basis point."""
    moves = np.random.default_rng(seed).standard_t(freedom, ticks) * (1 - 2 / freedom) ** 0.5
    ts = pd.date_range("2024-01-01", periods=ticks, freq="s", tz="UTC")
    return pd.DataFrame(
        {"ts": ts, "symbol": "WALK", "price": 100 * np.cumprod(1 + (moves + drift) / 10_000), "size": 1.0}
    )


def luck_row(name: str, runs: list[pd.DataFrame]) -> list[object]:
    ever = sum(labels["bet_size"].any() for labels in runs)
    return [name, f"{np.mean([len(one) for one in runs]):,.0f}", f"{ever} of {len(runs)}", share_sized(runs)]


def luck(*, long_runs: bool) -> None:
    rows = []
    if long_runs:
        runs = [
            labels_of(planted.random_walk(seed, 30_000), {"bars": {"ticks_per_bar": 5}})[["bet_size"]]
            for seed in range(FIRST_SEED, FIRST_SEED + NOISE_RUNS)
        ]
        rows.append(luck_row("`random_walk`, 5 ticks a bar", [labels[:NOISE_LABELS] for labels in runs]))
    for name, (*tape, config) in HARD_CASES.items():
        seeds = range(FIRST_SEED, FIRST_SEED + HARD_RUNS)
        rows.append(luck_row(name, [labels_of(walk(seed, *tape), FAIR | config) for seed in seeds]))
    print_table(["bets that break even", "labels a run", "runs that ever bet", "sized"], rows)


def edges(seeds: range) -> None:
    def spells(spread_bps: float, *, quotes: bool = False) -> Callable[[int], pd.DataFrame]:
        return lambda seed: planted.with_spread(planted.spells(seed, 15_000), seed, spread_bps, quotes=quotes)

    cases = {
        "`spells`": (lambda seed: planted.spells(seed, 15_000), {}),
        "`spells`, spread of 0.5 bps": (spells(0.5), {}),
        "`spells`, spread of 1 bp": (spells(1), {}),
        "`spells`, spread of 1 bp, quoted": (spells(1, quotes=True), {}),
        "`drifting_walk`, with `long`": (lambda seed: planted.drifting_walk(seed, 20_000), LONG),
    }
    rows = []
    for name, (tape, config) in cases.items():
        runs = [labels_of(tape(seed), config) for seed in seeds]
        opened = [labels[labels["trusted"].idxmax() :] for labels in runs if labels["trusted"].any()]
        bets = sized(pd.concat(runs))
        rows.append(
            [
                name,
                f"{len(opened)} of {len(runs)}",
                spread([labels.index[0] for labels in opened]),
                f"{pd.concat(opened)['trusted'].mean():.0%}",
                bps(pd.concat(runs)["net_ret"]),
                bps(bets["net_ret"] * bets["bet_size"] / bets["bet_size"].mean()),
                sum((labels["bet_size"] * labels["net_ret"]).sum() > 0 for labels in runs),
            ]
        )
    header = ["tape", "opened", "after signals", "open from then on", "primary, bps", "sized, bps"]
    print_table([*header, "runs in profit"], rows)


def after_an_edge(seeds: range) -> None:
    rows = []
    for seed in seeds:
        edge = planted.spells(seed, 6_000)
        labels = labels_of(planted.followed_by(edge, planted.random_walk(seed, 20_000)))
        later = labels[labels["entry_seq"] >= len(edge)]
        wait = "still open" if later["trusted"].all() else later["trusted"].argmin()
        rows.append([seed, len(later), wait, len(sized(later)), f"{sized(later)['bet_size'].mean():.2f}"])
    print_table(["seed", "signals after the edge", "until the gate shuts", "bets", "mean size"], rows)


def pools(seeds: range) -> None:
    rows = []
    for name, tape, config in (
        ("`thin_symbols`, not pooled", planted.thin_symbols, {}),
        ("`thin_symbols`", planted.thin_symbols, planted.POOL_CONFIG),
        ("`common_factor`", planted.common_factor, planted.POOL_CONFIG),
        ("`common_factor`, with `long`", planted.common_factor, planted.POOL_CONFIG | LONG),
    ):
        runs = [ft.Engine(config).process(tape(seed)).labels for seed in seeds]
        trusted = [round(100 * labels["trusted"].mean()) for labels in runs]
        in_profit = sum((labels["bet_size"] * labels["net_ret"]).sum() > 0 for labels in runs)
        rows.append([*luck_row(name, runs), spread(trusted), in_profit])
    print_table(
        ["100 symbols", "labels a run", "runs that ever bet", "sized", "trusted, %", "runs in profit"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--real", type=Path, help="a Parquet file of real ticks in firsttouch's own columns")
    parser.add_argument("--quick", action="store_true", help="leave out the long runs on noise")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    bounce(seeds, arguments.real)
    luck(long_runs=not arguments.quick)
    edges(seeds)
    after_an_edge(seeds)
    pools(seeds)


if __name__ == "__main__":
    main()
