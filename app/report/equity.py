"""The report's equity chart and its figures."""

from typing import Any

import numpy as np

from firsttouch.analysis.arrays import evenly_spaced
from firsttouch.analysis.equity import Equity
from firsttouch.analysis.equity_stats import stats_table
from firsttouch.report.price_series import MILLISECOND
from firsttouch.report.scores import META, PRIMARY


def equity_view(equity: Equity, points: int, *, has_model: bool) -> dict[str, Any] | None:
    if not len(equity.primary.ts):
        return None
    names = [PRIMARY, META] if has_model else [PRIMARY]
    kept = evenly_spaced(len(equity.primary.ts), points)
    return {
        "x": kept + 1,
        "times": equity.primary.ts[kept] // MILLISECOND,
        "lines": {name: np.round(curve.equity[kept], 6) for name, curve in zip(names, equity, strict=False)},
        "table": stats_table(equity, names),
    }
