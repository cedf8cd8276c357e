"""How often the report says that a feature mattered, on synthetic noise and with one that was planted.

python benchmarks/importance_errors.py
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict

import firsttouch as ft
from firsttouch.replay_data import planted
from firsttouch.report.models import own_chances
from firsttouch.report.views import ReportViews
from firsttouch.results.reader import ResultReader

STEPS = 10_000
NOISE_TAPES, PLANTED_TAPES = 60, 10
TICKS_FORETOLD = 1500


def foretold(seed: int) -> pd.DataFrame:
    """A random walk whose trades' sides tell where it is going. Only flow_5 reads them."""
    ticks = planted.random_walk(seed, STEPS)
    return ticks.assign(side=np.sign(ticks["price"].shift(-TICKS_FORETOLD) - ticks["price"]).fillna(0))


def mattered(ticks: pd.DataFrame) -> dict[str, set[str]]:
    result = ft.replay(ticks, {"fills": {"kind": "print"}})
    data, reader = ft.training_set(result), ResultReader(result)
    forest = RandomForestClassifier(30, min_samples_leaf=10, max_samples=0.5, random_state=0)
    chances = cross_val_predict(forest, data.X, data.y, cv=data.cv(5), method="predict_proba")[:, 1]
    view = ReportViews(reader, own_chances(reader, {"Forest": pd.Series(chances, data.X.index)})).together(10)
    return {one["name"]: {f["name"] for f in one["features"] if f["clear"]} for one in view["importance"]}


def main() -> None:
    noise = [mattered(planted.random_walk(seed, STEPS)) for seed in range(NOISE_TAPES)]
    told = [mattered(foretold(seed)) for seed in range(PLANTED_TAPES)]
    for model in noise[0]:
        wrong, right = sum(bool(run[model]) for run in noise), sum("flow_5" in run[model] for run in told)
        print(
            f"{model}: some feature on {wrong} of {NOISE_TAPES} random walks, "
            f"and the planted one on {right} of {PLANTED_TAPES} tapes"
        )


if __name__ == "__main__":
    main()
