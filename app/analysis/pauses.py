"""Pauses in trading, as seen in a symbol's bars."""

import numpy as np

from firsttouch.analysis.arrays import TableArray
from firsttouch.engine.config.durations import SECOND


def pause_length(bars: TableArray) -> float:
    """Nanoseconds without a tick that count as a pause in trading, such as a night."""
    typical = float(np.median(np.diff(bars["ts"]))) if len(bars) > 1 else 0.0
    return max(3600.0 * SECOND, 10 * typical)
