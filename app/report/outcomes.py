"""How labels ended: which barrier, after how long, and with how much overlap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.analysis.arrays import TableArray, shown_barriers
from firsttouch.engine.config.durations import SECOND, parse_duration
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.formatting import UNDEFINED, TextTable, basis_points, number, share
from firsttouch.report import text

_HOLDING = "1ms 10ms 100ms 1s 3s 10s 30s 1min 3min 10min 30min 1h 3h 12h 1d 3d 7d 30d".split()  # noqa: SIM905
_HOLDING_EDGES = np.array([parse_duration(edge) for edge in _HOLDING])
UNIQUENESS_BINS = 20


def outcomes(labels: TableArray) -> dict[str, Any]:
    held = labels["exit_ts"] - labels["entry_ts"]
    ends = {name: labels["barrier"] == code for code, name in enumerate(BARRIERS)}
    shown = shown_barriers({name: chosen.sum() for name, chosen in ends.items()})
    rows = [_row(name.replace("_", " ").capitalize(), labels, held, ends[name]) for name in shown]
    rows.append(_row("All", labels, held, np.ones(len(labels), bool)))

    bins = np.searchsorted(_HOLDING_EDGES, held, "right")
    used = slice(bins.min(), bins.max() + 1)
    uniqueness = np.minimum(labels["uniqueness"], 1)
    return {
        "table": TextTable(
            ["Ended by", "Labels", "Share", "Mean at prints", "Mean net", "Median hold", "Mean uniqueness"],
            rows,
        ),
        "holding": {
            "edges": ["0", *_HOLDING, "more"][used.start : used.stop + 1],
            "counts": [np.bincount(bins[ends[name]], minlength=used.stop)[used] for name in shown],
        },
        "uniqueness": np.histogram(uniqueness, UNIQUENESS_BINS, (0, 1))[0],
    }


def _row(name: str, labels: TableArray, held: NDArray[np.int64], chosen: NDArray[np.bool_]) -> list[str]:
    if not chosen.any():
        return [name, "0", "0.0%", *[UNDEFINED] * 4]
    return [
        name,
        f"{chosen.sum():,}",
        share(chosen.sum(), len(labels)),
        *(basis_points(labels[column][chosen].mean(), "+") for column in ("ret", "net_ret")),
        text.duration(float(np.median(held[chosen])) / SECOND),
        number(labels["uniqueness"][chosen].mean()),
    ]
