"""Version 3 to 4: signals have a key of their own, and the clock learns the usual gap between ticks."""

from typing import Any

import numpy as np


def from_version_3(body: dict[str, Any]) -> dict[str, Any]:
    tables = body["tables"]
    for name in ("signals", "primary_labels"):
        tables[name]["key"] = tables[name]["entry_seq"]
    symbols = tables["symbols"]
    symbols["gaps.seq"] = symbols["last_signal.key"] = symbols["screen.seq"]
    symbols["gaps.ts"] = symbols["clock.ts"]
    symbols["results.hit_rate_at_prints"] = symbols["results.hit_rate"]
    # The next signal may enter at the last tick too, and must then know whether one has already.
    seqs, signals = _values(symbols["screen.seq"]), tables["signals"]
    owners, repeats = _values(signals["owner"]), np.full(len(seqs), -1, "<i8")
    repeats[owners[_values(signals["entry_seq"]) == seqs[owners]]] = 0
    symbols["last_signal.entry_seq"] = symbols["screen.seq"]
    symbols["last_signal.repeat"] = {"type": "<i8", "values": repeats.tobytes()}
    return body


def _values(column: dict[str, Any]) -> Any:
    return np.frombuffer(column["values"], column["type"])
