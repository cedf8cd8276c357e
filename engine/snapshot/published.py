"""Makes a state that was computed again agree with what another release published from the same ticks."""

from collections.abc import Mapping

import numpy as np

from firsttouch.engine.snapshot.columns import OWNER, StoredColumn
from firsttouch.engine.snapshot.format import read, write

TAKEN_OVER = ("score", "probability", "bet_size", "base_rate", "trusted", "signal_ts")
"""A signal's columns that come from the meta-model, or from how long its tick was held."""


def as_published(
    snapshot: bytes, signals: Mapping[str, Mapping[str, float]], positions: Mapping[str, float]
) -> bytes:
    """`signals` has the TAKEN_OVER columns by id. A symbol that `positions` lacks was last published at 0."""
    contents, _ = read(snapshot)
    table = contents.tables["signals"]
    entries = zip(table[OWNER].to_array().tolist(), table["entry_seq"].to_array().tolist(), strict=True)
    published = [signals.get(f"{contents.symbols[owner]}:{seq}") for owner, seq in entries]
    for name in TAKEN_OVER:
        column = table[name].to_array().copy()
        for row, values in enumerate(published):
            if values:
                # JSON has null for NaN.
                column[row] = np.nan if values[name] is None else values[name]
        table[name] = StoredColumn.of(column)
    held = np.array([positions.get(symbol, 0.0) for symbol in contents.symbols], np.float64)
    contents.tables["symbols"]["position.value"] = StoredColumn.of(held)
    return write(contents)
