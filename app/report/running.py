"""Each model's running return, sign reward and R: for all signals, calm ones and volatile ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from firsttouch.analysis.arrays import TableArray, evenly_spaced
from firsttouch.analysis.scores import running_r, running_return, running_sign_reward
from firsttouch.formatting import TextTable, gain, number, share
from firsttouch.report.bar_axis import MILLISECOND
from firsttouch.report.models import Model

# R from a handful of labels swings so far that it would flatten the rest of its line.
LABELS_BEFORE_R = 30
_HEAD = ["Model", "Bets taken", "Of those, won", "Cumulative return", "Sign reward", "R"]


def running_results(labels: TableArray, models: Sequence[Model], points: int) -> dict[str, Any]:
    kept, regimes = evenly_spaced(len(labels), points), {}
    everything, volatile = np.ones(len(labels), bool), labels["volatile"]
    for regime, within in {"All": everything, "Calm": ~volatile, "Volatile": volatile}.items():
        lines, rows = [], []
        for name, (sizes, chance), score in models:
            taken = within & (sizes > 0)
            returns, rewards = (
                running_return(labels, within * sizes),
                running_sign_reward(labels, taken * 1.0),
            )
            r = running_r(labels, within, chance) if score else np.full(len(labels), math.nan)
            settled = np.where(np.cumsum(within) >= LABELS_BEFORE_R, r, math.nan)[kept].round(4)
            lines.append(
                {
                    "name": name,
                    "return": returns[kept].round(6),
                    "sign": rewards[kept].astype(np.int64),
                    "r": None if np.isnan(settled).all() else settled,
                }
            )
            won = share(labels["meta_label"][taken].sum(), taken.sum())
            rows.append(
                [
                    name,
                    f"{taken.sum():,}",
                    won,
                    gain(returns[-1]),
                    f"{int(rewards[-1]):+,}",
                    number(r[-1], "+.3f"),
                ]
            )
        regimes[regime] = {"lines": lines, "table": TextTable(_HEAD, rows)}
    return {"x": kept + 1, "times": labels["resolved_ts"][kept] // MILLISECOND, "regimes": regimes}
