"""Picks out of a replay's rejects the stamps that seem to be wrong, so that the summary can point at them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firsttouch.engine.kernel.rejects import BLAME

_MOST_KEPT = 1000
_MOST_NAMED = 3


class WrongStamps:
    """Counts the rejects that blame each stamp, and keeps the first rows that were far ahead."""

    def __init__(self) -> None:
        self._blamed = Counter[str]()
        self._ahead: list[str] = []

    def note(self, rejects: pa.Table) -> None:
        rejects = rejects.filter(rejects["event_ts"].is_null())
        details = rejects["detail"]
        for found in details.filter(pc.starts_with(details, BLAME)).value_counts().to_pylist():
            if len(self._blamed) < _MOST_KEPT or found["values"] in self._blamed:
                self._blamed[found["values"]] += found["counts"]
        ahead = rejects.filter(pc.equal(rejects["reason"], "future"))[: _MOST_NAMED - len(self._ahead)]
        for row, ts in zip(ahead.drop_columns("ts").to_pylist(), ahead["ts"].cast(pa.int64()), strict=True):
            line = None if row["line"] is None else f"{'line' if row['file'] else 'row'} {row['line']}"
            place = ", ".join(filter(None, [row["file"], line]))
            self._ahead.append(
                f"A row of {row['symbol']}{f' ({place})' * bool(place)} was rejected for its stamp, "
                f"{np.datetime64(ts.as_py(), 'ns')}Z, which is far ahead of those around it."
            )

    @property
    def warnings(self) -> list[str]:
        # One late tick is as likely to be wrong itself as the one before it.
        blamed = sorted((-count, detail) for detail, count in self._blamed.items() if count > 1)
        return [*(f"{-count:,} ticks were {detail}." for count, detail in blamed[:_MOST_NAMED]), *self._ahead]
