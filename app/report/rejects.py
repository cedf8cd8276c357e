"""Rejected rows: how many there were for each reason, and examples with their place in the input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.analysis.arrays import evenly_spaced
from firsttouch.engine.operators.screen import REASONS
from firsttouch.engine.tables import to_rows
from firsttouch.formatting import UNDEFINED, TextTable, share
from firsttouch.report.bar_axis import MILLISECOND
from firsttouch.report.input_counts import InputCounts
from firsttouch.results.reader import ResultReader
from firsttouch.terminal import printable

UNREAD = "the row could not be read"
LONGEST_TEXT = 200
_COLUMNS = "symbol reason detail file line partition offset ts price size bid ask event_ts raw".split()  # noqa: SIM905


class Rejects:
    """Holds the rejects table's rows by symbol and reason."""

    def __init__(self, results: ResultReader, symbols: Sequence[str], counts: InputCounts) -> None:
        # The table's own order across symbols depends on how the input was batched.
        by_time = results.table("rejects", _COLUMNS).sort_by([("ts", "ascending"), ("symbol", "ascending")])
        self._table, self._counts, self._symbols = by_time.combine_chunks(), counts, len(symbols)
        self._unreadable = results.run["counts"].get("unreadable", ())
        keys = self._table.select(["reason"]).to_pandas(strings_to_categorical=True)
        keys["code"] = (
            pc.index_in(self._table["symbol"], pa.array(symbols, pa.string())).fill_null(-1).to_numpy()
        )
        self._rows: dict[int, dict[str, NDArray[np.intp]]] = {}
        for (code, reason), rows in keys.groupby(["code", "reason"], observed=True).indices.items():
            self._rows.setdefault(code, {})[reason] = rows

    def view(self, code: int | None, most_examples: int) -> dict[str, Any] | None:
        """For one symbol or, with None, for the whole input. Each reason's examples are evenly spaced."""
        groups = self._rows.values() if code is None else [self._rows.get(code, {})]
        by_reason = {
            reason: np.sort(np.concatenate([group[reason] for group in groups if reason in group]))
            for reason in sorted(set().union(*groups))
        }
        if not (ordered := sorted(by_reason.items(), key=lambda item: -len(item[1]))):
            return None
        unreadable = sum(len(by_reason.get(reason, ())) for reason in self._unreadable)
        total = self._counts.rows(range(self._symbols) if code is None else [code], unreadable)
        counts = [
            [printable(reason), f"{len(rows):,}", _share(len(rows), total), self._meaning(reason, rows[0])]
            for reason, rows in ordered
        ]
        chosen = np.concatenate([rows[evenly_spaced(len(rows), most_examples)] for _, rows in ordered])
        return {
            "counts": TextTable(["Reason", "Rows", "Share of the input", "Meaning"], counts),
            "rows": sum(map(len, by_reason.values())),
            "examples": [_example(row) for row in to_rows(self._table.take(chosen))],
        }

    def _meaning(self, reason: str, row: int) -> str:
        """An event that had no price is rejected outside the screen, and says why itself."""
        [first] = to_rows(self._table.slice(row, 1))
        return REASONS.get(reason) or (UNREAD if first["event_ts"] is None else _text(first["detail"] or ""))


def _share(rejected: int, total: int) -> str:
    """Tables with no bar of a symbol do not tell how many of its ticks they cover."""
    return share(rejected, total, ".4%") if rejected <= total else UNDEFINED


def _example(row: Mapping[str, Any]) -> dict[str, Any]:
    is_message = row["partition"] is not None
    number = row["offset"] if is_message else row["line"]
    quote = [f"{side} {row[side]:.10g}" for side in ("bid", "ask") if _is_given(row[side])]
    price = f"{row['price']:.10g}" if _is_given(row["price"]) else ", ".join(quote)
    detail = row["detail"] if row["detail"] != REASONS.get(row["reason"]) else None
    return {
        "reason": _text(row["reason"]),
        "symbol": printable(row["symbol"] or ""),
        "time": None if row["ts"] is None else row["ts"] // MILLISECOND,
        "price": price,
        "size": f"{row['size']:,.10g}" if _is_given(row["size"]) else "",
        "file": f"partition {row['partition']}"
        if is_message
        else printable(row["file"] or "")[-LONGEST_TEXT:],
        "line": "" if number is None else f"{'offset ' * is_message}{number}",
        "detail": ": ".join(_text(part) for part in (detail, row["raw"]) if part),
    }


def _is_given(value: float | None) -> bool:
    return value is not None and not np.isnan(value)


def _text(text: str) -> str:
    return printable(text[:LONGEST_TEXT]) + "..." * (len(text) > LONGEST_TEXT)
