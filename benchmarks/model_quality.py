"""What the meta-models find on synthetic tapes with and without a planted signal, at default settings.

Each figure is the mean over the seeds, with the least and the greatest in brackets. None of these seeds was
used to choose a setting.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from measuring import print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, roc_auc_score

import firsttouch as ft
from firsttouch.replay_data import planted

MODELS = ("logistic", "forest", "adaptive")
FIRST_SEED = 1000
MICROSTRUCTURE = (
    "roll_spread_20",
    "quoted_spread",
    "kyle_lambda_20",
    "amihud_lambda_20",
    "vpin_20",
    "time_of_day",
)


def labels_of(ticks: pd.DataFrame | Path, model: str = "logistic", **sections: dict) -> pd.DataFrame:
    return ft.replay(ticks, {"meta": {"model": model}, **sections}).labels.sort_values("entry_seq")


def second_half(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[len(labels) // 2 :]


def auc(labels: pd.DataFrame, column: str = "probability") -> float:
    return roc_auc_score(labels["meta_label"], labels[column])


def gain(labels: pd.DataFrame) -> float:
    """How much lower the raw score's log-loss is than the running base rate's, in millinats."""
    won = labels["meta_label"]
    return 1000 * (log_loss(won, labels["base_rate"]) - log_loss(won, labels["score"]))


def calibration_error(labels: pd.DataFrame) -> float:
    """Expected calibration error over ten equal bins of probability."""
    misses = (labels["probability"] - labels["meta_label"]).groupby(labels["probability"] // 0.1).sum()
    return misses.abs().sum() / len(labels)


def batch_forest_auc(labels: pd.DataFrame) -> float:
    """Trained once on the labels that had resolved by halfway, and tested on the rest."""
    test = second_half(labels)
    train = labels[labels["exit_seq"] < test["entry_seq"].iloc[0]]
    forest = RandomForestClassifier(200, min_samples_leaf=10, random_state=0)
    forest.fit(train.filter(regex="^f_"), train["meta_label"], train["uniqueness"])
    return roc_auc_score(test["meta_label"], forest.predict_proba(test.filter(regex="^f_"))[:, 1])


def measure(seed: int) -> dict[tuple[str, str], float]:
    found = {}
    noise, spells, market = planted.random_walk(seed), planted.spells(seed), planted.market(seed)
    contests = {
        "relation flips midway: AUC": planted.spells(seed, flip=True),
        "non-linear: AUC": planted.paces(seed),
    }
    for model in MODELS:
        labels = labels_of(noise, model)
        found["noise: AUC of `score`, all signals", model] = auc(labels, "score")
        found["noise: log-loss gain of `score`, all signals", model] = gain(labels)
        found["noise: distance of `probability` from `base_rate`", model] = (
            (labels["probability"] - labels["base_rate"]).abs().mean()
        )

        labels = labels_of(spells, model)
        later, won = second_half(labels), second_half(labels)["meta_label"]
        found["spells: AUC", model] = auc(later)
        found["spells: precision above the primary's", model] = won[later["bet_size"] > 0].mean() - won.mean()
        found["spells: calibration error", model] = calibration_error(later)
        found["spells: signals until the gate opens", model] = labels["trusted"].argmax()

        for name, ticks in contests.items():
            labels = labels_of(ticks, model)
            found[name, model] = auc(second_half(labels))
            if model == MODELS[0]:
                found[name, "batch forest"] = batch_forest_auc(labels)

        for name, sections in (("with", planted.MARKET_CONFIG), ("without", {})):
            follower = labels_of(market, model, **sections).query("symbol == 'FOLLOWER'")
            found[f"market factor, {name} the group: AUC of `score`", model] = auc(
                second_half(follower), "score"
            )
    return found


def spread(values: list[float]) -> str:
    digits = 0 if min(values) > 2 else 1 if min(values) < 0 else 3
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def on_real_ticks(path: Path) -> None:
    rows = defaultdict(list)
    for model in MODELS:
        for symbol, labels in labels_of(path, model).groupby("symbol"):
            start = symbol, f"{len(labels):,}", f"{labels['meta_label'].mean():.3f}"
            rows[start].append(
                f"{auc(labels, 'score'):.3f}, {gain(labels):+.1f}, {(labels['bet_size'] > 0).mean():.0%}"
            )
    header = [
        "symbol",
        "labels",
        "primary's precision",
        *(f"`{model}`: AUC, gain, sized" for model in MODELS),
    ]
    print_table(header, [[*start, *cells] for start, cells in rows.items()])


def with_microstructure(path: Path, quotes: Path | None) -> None:
    """The default model with and without the opt-in features, which are the only difference."""
    rows = []
    for primary in ("bollinger", "long", "crossover"):
        cells = defaultdict(list)
        for added in ((), MICROSTRUCTURE):
            config = {"primary": {"kind": primary}, "features": {"use": [*ft.Config().features.use, *added]}}
            for symbol, labels in ft.replay(path, config, quotes=quotes).labels.groupby("symbol"):
                start = f"`{primary}`", symbol, f"{len(labels):,}"
                cells[start].append(f"{auc(labels, 'score'):.3f}, {gain(labels):+.1f}")
        rows += [[*start, *figures] for start, figures in cells.items()]
    print_table(["primary", "symbol", "labels", "default features: AUC, gain", "with all six"], rows)


def costs() -> None:
    """What each model adds to a run, with its calibration and gate. The best of five rounds."""
    ticks, seconds = planted.paces(FIRST_SEED)[::20], defaultdict(list)
    for _ in range(5):
        for model in ("none", *MODELS):
            engine = ft.Engine({"bars": {"ticks_per_bar": 5}, "meta": {"model": model}})
            start = process_time()
            labels = engine.process(ticks).count("labels")
            seconds[model].append(process_time() - start)
    cells = [f"{(min(seconds[model]) - min(seconds['none'])) / labels * 1e6:.0f}" for model in MODELS]
    print_table(["", *MODELS], [["microseconds a label", *cells]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--real", type=Path, help="a file of real ticks")
    parser.add_argument("--quotes", type=Path, help="their quotes, for the table of microstructure features")
    arguments = parser.parse_args()
    cells = defaultdict(lambda: defaultdict(list))
    for seed in range(FIRST_SEED, FIRST_SEED + arguments.seeds):
        for (row, column), value in measure(seed).items():
            cells[row][column].append(value)
    columns = (*MODELS, "batch forest")
    rows = [
        [name, *(spread(row[column]) if column in row else "" for column in columns)]
        for name, row in cells.items()
    ]
    print_table([f"{arguments.seeds} seeds", *columns], rows)
    costs()
    if arguments.real:
        on_real_ticks(arguments.real)
        with_microstructure(arguments.real, arguments.quotes)


if __name__ == "__main__":
    main()
