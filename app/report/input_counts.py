"""How much input a run's tables cover. run.json counts from the start of a state, which can be earlier."""

from collections.abc import Mapping, Sequence
from typing import Any

from firsttouch.analysis.arrays import TableArray


class InputCounts:
    """By symbol: the ticks, and all rows that could have been rejected, which include the quotes."""

    def __init__(self, run: Mapping[str, Any], symbols: Sequence[str], bars: Sequence[TableArray]) -> None:
        counts = [run["symbols"].get(symbol, {}) for symbol in symbols]
        if own := run["this_run"].get("symbols"):
            self.ticks = [own.get(symbol, {}).get("ticks", 0) for symbol in symbols]
            self._rows = [sum(own.get(symbol, {}).values()) for symbol in symbols]
        else:
            self.ticks = [_ticks_covered(*pair) for pair in zip(counts, bars, strict=True)]
            self._rows = [_rows_covered(*pair) for pair in zip(counts, self.ticks, strict=True)]
        self.is_exact = bool(own) or self.ticks == [one.get("ticks", 0) for one in counts]
        self._all_rows = _rows_of_one_replay(run)

    def rows(self, codes: Sequence[int], unreadable: int) -> int:
        """Rows that could not be read never became ticks, but they were part of the input."""
        if self._all_rows is not None and len(codes) == len(self._rows):
            return self._all_rows
        return sum(self._rows[code] for code in codes) + unreadable


def _ticks_covered(counts: Mapping[str, Any], bars: TableArray) -> int:
    """Tables that begin after their state did cover the ticks from the start of their first bar."""
    ticks: int = counts.get("ticks", 0)
    if len(bars) >= counts.get("bars", 0):
        return ticks
    return ticks - int(bars["start_seq"][0]) if len(bars) else 0


def _rows_covered(counts: Mapping[str, Any], ticks: int) -> int:
    """No table numbers the quotes, so they are taken to have kept pace with the ticks."""
    others: int = counts.get("quotes", 0)
    others += sum(sum(counts.get(name, {}).values()) for name in ("rejected_quotes", "rejected_other"))
    return ticks + (others * ticks // counts["ticks"] if counts.get("ticks") else others)


def _rows_of_one_replay(run: Mapping[str, Any]) -> int | None:
    """The exact count, if the tables are those of a single replay."""
    this_run = run["this_run"]
    if this_run["kept_earlier_rows"] or "live" in run:
        return None
    return int(this_run["rows_read"] - sum(this_run["skipped"].values()))
