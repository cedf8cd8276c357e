"""Takes out of a batch the rows that are skipped or cannot be read, and records why."""

import re
from collections.abc import Mapping
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import RawRows, SourceBatch
from firsttouch.connectors.sources.cells.arrays import (
    CellFault,
    Mask,
    as_text,
    blank_cells,
    look_up,
    unlisted,
)
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout, SkipRule, word_for
from firsttouch.connectors.sources.limits import RAW_TEXT_KEPT
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.ticks import CANDLE, EVENT, NO_SYMBOL, OWN, Reject

Faults = Mapping[str, list[CellFault]]
"""By role. A row with several bad cells is rejected for the first."""

_FUTURE = r"[A-Z0-9 .]{1,6}[FGHJKMNQUVXZ]\d{1,4}"
_STRATEGY = r"[A-Z0-9]{2,4}:[A-Z0-9]{2} .*[FGHJKMNQUVXZ]\d\d?\b.*|UD:[A-Z0-9]{1,2}[ :].+"
_SPREAD = re.compile(f"{_FUTURE}(-{_FUTURE})+|{_STRATEGY}")
"""How futures exchanges name one, such as CLG4-CLH4 or CL:BF F4-G4-H4."""
_SPREADSHEET_TIMES = {
    r"[34]\d{4}[.,]\d+": "looks like a spreadsheet's count of days; format the column as a date and time",
    r"\d[.,]\d{1,8}E\+\d\d": "was rounded, as spreadsheets do to long numbers; use the original file",
}


def leave_out(
    batch: SourceBatch, rows: RawRows, faults: Faults, layout: Layout, context: ReadContext
) -> tuple[SourceBatch, NDArray[np.intp] | None]:
    """What is left of `batch`, which has one tick for each of `rows`, and which rows those are if not all.

    A row that is skipped is not also rejected.
    """
    skips = _skips(batch, rows, faults, layout, context.options.symbol)
    if layout.kind is CANDLE and context.infers and np.isnan(batch.price).any():
        # Tables of candles have a row for each day, whether or not there was a price.
        skips["no_price"] = blank_cells(rows.columns[layout.columns["price"]])
    is_spread = [("-" in name or ":" in name) and bool(_SPREAD.fullmatch(name)) for name in batch.symbols]
    if any(is_spread) and layout.kind is not EVENT:
        skips["unsupported_spread"] = np.array(is_spread)[batch.symbol_codes()]
        for name in compress(batch.symbols, is_spread):
            context.notes.add(
                "Spreads are not supported, since returns need prices above zero. Skipped: {}.", name
            )
    if not skips and not any(faults.values()):
        return batch, None
    gone = np.zeros(len(batch), np.bool_)
    skipped, unread = {}, []
    for reason, mask in skips.items():
        skipped[reason] = int((mask & ~gone).sum())
        gone |= mask
    for role, own in faults.items():
        for fault in own:
            which = np.flatnonzero(fault.rows & ~gone)
            unread += _rejects(which, role, fault.cause, batch, rows, faults, layout)
            gone |= fault.rows
    kept = np.flatnonzero(~gone)
    return batch.take(kept).with_left_out(unread, skipped), kept


def _skips(
    batch: SourceBatch, rows: RawRows, faults: Faults, layout: Layout, only_symbol: str | None
) -> dict[str, Mask]:
    skips: dict[str, Mask] = {}
    for rule in layout.skips:
        skips[rule.reason] = meeting(rule, rows) | skips.get(rule.reason, False)
    if only_symbol and batch.symbols and list(batch.symbols) != [only_symbol]:
        is_other = np.array([name not in (only_symbol, NO_SYMBOL) for name in batch.symbols])
        skips["other_symbol"] = is_other[batch.symbol_codes()]
        for fault in faults.get("symbol", ()):
            skips["other_symbol"] &= ~fault.rows
    return {reason: mask for reason, mask in skips.items() if mask.any()}


def meeting(rule: SkipRule, rows: RawRows) -> Mask:
    met = look_up(unlisted(rows.columns[rule.column]), rule.holds, np.bool_)
    return met & meeting(rule.where, rows) if rule.where and met.any() else met


def _rejects(
    which: NDArray[np.intp],
    role: str,
    cause: str,
    batch: SourceBatch,
    rows: RawRows,
    faults: Faults,
    layout: Layout,
) -> list[Reject]:
    def shown(name: str) -> list[str]:
        cells: list[str] = as_text(unlisted(rows.columns[name].take(which))).to_pylist()
        return cells

    word, values = word_for(role, layout.kind), shown(layout.columns.get(role) or layout.columns["price"])
    if role.startswith(OWN):
        cause = f"in {quoted(layout.columns[role])} {cause}"
    if layout.kind is EVENT:
        # The options that a cause names are for the prices.
        cause = re.sub(r" \(see --time-.*\)$", "; write it as 2024-01-31 09:30:00", cause)
    if role == "ts" and "date" in layout.columns:
        values = [f"{date} {time}" for date, time in zip(shown(layout.columns["date"]), values, strict=True)]
    if rows.raw:
        raws = [rows.raw(row) for row in which.tolist()]
    else:
        raws = [",".join(cells) for cells in zip(*map(shown, rows.columns), strict=True)]
    codes, unnamed = batch.symbol_codes(), faults.get("symbol", ())
    is_event, untimed = layout.kind is EVENT, faults.get("ts", ())
    ids = batch.columns.get("event_id") if role != "event_id" else None
    return [
        Reject(
            f"unreadable_{word}",
            rows.place(row),
            None if any(fault.rows[row] for fault in unnamed) else batch.symbols[codes[row]] or None,
            detail=_detail(word, value, cause),
            raw=raw[:RAW_TEXT_KEPT],
            event_ts=int(batch.ts[row]) if is_event and not any(one.rows[row] for one in untimed) else None,
            event_id=None if ids is None else ids[row],
        )
        for row, value, raw in zip(which.tolist(), values, raws, strict=True)
    ]


def _detail(word: str, value: str, cause: str) -> str:
    if not value.strip():
        return f"the {word} is missing"
    if word == "time":
        cause = next((why for shape, why in _SPREADSHEET_TIMES.items() if re.fullmatch(shape, value)), cause)
    return f"the {word} {quoted(value)} {cause}"
