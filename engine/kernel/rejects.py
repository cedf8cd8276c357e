"""Turns the rows and the events that the loop has rejected into Rejects."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.kernel.admission import NOBODY
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.operators import fills, screen
from firsttouch.engine.operators.record import Records, take
from firsttouch.engine.ticks import COLUMNS, NO_SIGN, NUMERIC_COLUMNS, Place, Reject

BLAME = "late only because "
"""Starts the detail of a reject that is blamed on another row's stamp."""
AFTER_LAST_PRICE = "after_last_price"
_REASONS = list(screen.REASONS.items())
_VALUES = [name for name in Reject._fields if name == "seq" or name in NUMERIC_COLUMNS]


def collect_rejects(
    memory: Memory, rejected: Records, place: Callable[[int], Place]
) -> list[tuple[int, Reject]]:
    """Each with the input row that made it known. Frees the rows of rejected events."""
    is_event = rejected["signal"] != fills.NO_ROW
    rows, reasons = (
        rejected["signal"][is_event],
        [_REASONS[one] for one in rejected["reason"][is_event].tolist()],
    )
    events = iter(_of_events(memory, rows, reasons, place))
    others = iter(_of_other_rows(memory, take(rejected, np.flatnonzero(~is_event)), place))
    memory.release_signal_rows(rows)
    return [
        (known_at, next(events if one_is_event else others))
        for known_at, one_is_event in zip(rejected["input_row"].tolist(), is_event.tolist(), strict=True)
    ]


def waiting_as_rejects(memory: Memory, index: int) -> list[Reject]:
    """What the symbol's waiting events come to if no more rows do."""
    rows, has_price = memory.waiting_event_rows(index), memory.symbols[index]["clock"]["started"]
    detail = "no price of its symbol follows the event" if has_price else "its symbol has no prices"
    return _of_events(memory, rows, [(AFTER_LAST_PRICE, detail)] * len(rows), lambda row: Place())


def _of_events(
    memory: Memory, rows: NDArray[np.int64], reasons: list[tuple[str, str]], place: Callable[[int], Place]
) -> list[Reject]:
    signals = take(memory.arrays.signals, rows)
    facts = zip(
        signals["transient"][["symbol", "input_row"]].tolist(),
        signals["event"][["ts", "side"]].tolist(),
        memory.signal_objects.get("event_id", rows),
        memory.signal_objects.get("place", rows),
        reasons,
        strict=True,
    )
    rejects = []
    for (index, input_row), (ts, side), event_id, where, (reason, detail) in facts:
        ts, side = None if ts == COLUMNS["ts"].absent else ts, None if side == NO_SIGN else side
        reject = Reject(
            reason, where or place(input_row), memory.names[index], ts=ts, side=side, detail=detail
        )
        rejects.append(reject._replace(event_ts=ts, event_id=event_id))
    return rejects


def _of_other_rows(memory: Memory, rejected: Records, place: Callable[[int], Place]) -> list[Reject]:
    ticks = rejected["row"]
    verdicts = rejected[["symbol", "reason", "suspect"]].tolist()
    own_rows = ticks["transient"]["input_row"].tolist()
    rejects = []
    for (index, reason, suspect), row, given in zip(verdicts, own_rows, ticks[_VALUES].tolist(), strict=True):
        values = dict(zip(_VALUES, given, strict=True))
        where = memory.places.get(index, {}).get(values["seq"]) or place(row)
        if values["seq"] < 0:
            values["seq"] = values["price"] = values["size"] = values["side"] = None
        if values["ts"] == COLUMNS["ts"].absent:
            values["ts"] = None
        for optional in ("bid", "ask", "ratio"):
            values[optional] = None if math.isnan(values[optional]) else values[optional]
        name, detail = _REASONS[reason]
        if suspect[0] != NOBODY:
            detail = _blame(memory, *suspect)
        rejects.append(Reject(name, where, memory.names[index], detail=detail, **values))
    return rejects


def _blame(memory: Memory, index: int, seq: int, ts: int) -> str:
    row = "a clock row" if seq < 0 else f"tick {seq} of {memory.names[index]}"
    return f"{BLAME}{row} was stamped {np.datetime64(ts, 'ns')}Z, which may be the wrong stamp"
