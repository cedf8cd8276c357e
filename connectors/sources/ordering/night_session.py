"""Night sessions whose rows carry the date of the next trading day, as in Asian futures."""

from dataclasses import replace

import numpy as np

from firsttouch.connectors.sources.batches import NO_TIME, SourceBatch
from firsttouch.connectors.sources.cells.zones import to_local
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.ordering.merge_keys import Times
from firsttouch.engine.config.durations import DAY, SECOND
from firsttouch.engine.errors import InputError

_HOUR = 3600 * SECOND
_EARLIEST_START, _LATEST_END = 15 * _HOUR, 6 * _HOUR
_FEWEST_ROWS = 5
_SAMPLE, _SAMPLES_KEPT = 512, 2**14


def on_calendar_days(batch: SourceBatch, context: ReadContext) -> SourceBatch:
    """Moves the evening's rows to the night before their date, and those up to 06:00 along with them.

    Monday's night session is on Friday in Asia, and on Sunday in the Americas.
    """
    start = context.options.night_session
    if start is None or not len(batch):
        return batch
    local = _local(batch.ts, batch, context)
    opens_on_sunday = np.median(local - batch.ts) <= -3 * _HOUR
    monday = "Sunday" if opens_on_sunday else "Friday (with a --tz in the Americas, to Sunday)"
    context.notes.add(
        f"Rows from {start:%H:%M} to 06:00 were moved to the night before; Monday's to {monday}."
    )
    days, clock = np.divmod(local, DAY)
    nights = "Sun Mon Tue Wed Thu Fri" if opens_on_sunday else "Mon Tue Wed Thu Fri"
    dates = days.astype("datetime64[D]")
    back = days - np.busday_offset(dates, -1, "forward", nights).astype(np.int64)
    is_evening = clock >= (start.hour * 3600 + start.minute * 60) * SECOND
    # No trading day is a Saturday or a Sunday, so such a date is the calendar's own.
    back = np.select([is_evening, clock < _LATEST_END], [back, back - 1]) * np.is_busday(dates)
    ts = batch.ts - back * DAY
    # The clocks may have changed over the weekend.
    ts += days * DAY + clock - back * DAY - _local(ts, batch, context)
    moved = {"ts": ts}
    if (ends := batch.columns.get("end")) is not None:
        moved["end"] = np.where(ends == NO_TIME, ends, ends + (ts - batch.ts))
    return replace(batch, columns={**batch.columns, **moved})


class NightSessionCheck:
    """Refuses an input in which a date starts with its evening, and then goes back to its morning."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._ts: Times = np.empty(0, np.int64)
        self._symbols: Times = np.empty(0, np.int64)

    def check(self, batch: SourceBatch) -> None:
        if not len(batch) or self._context.options.night_session:
            return
        sample, new = slice(None, None, len(batch) // _SAMPLE + 1), max(len(self._ts) - _FEWEST_ROWS, 0)
        codes = np.zeros(len(batch.ts[sample]), np.int32) if batch.codes is None else batch.codes[sample]
        names = np.array(list(map(hash, batch.symbols)))[codes]
        ts, symbols = np.append(self._ts, batch.ts[sample]), np.append(self._symbols, names)
        self._ts, self._symbols = ts[-_SAMPLES_KEPT:], symbols[-_SAMPLES_KEPT:]
        steps = new + 1 + np.flatnonzero(np.diff(ts[new:] >> 1) < -2 * _HOUR)
        if not len(steps):
            return
        days, clock = np.divmod(_local(ts, batch, self._context), DAY)
        for at in steps[:64].tolist():
            before = clock[:at][(days[:at] == days[at]) & (symbols[:at] == symbols[at])]
            after = clock[at:][(days[at:] == days[at]) & (symbols[at:] == symbols[at])]
            if min(len(before), len(after)) < _FEWEST_ROWS:
                continue
            # Where the morning runs on into the evening, two parts of one session were merely swapped.
            if before.min() >= max(_EARLIEST_START, after.max() + _HOUR // 2) and after[0] < DAY // 2:
                hours, halves = divmod(int(before.min()) // (_HOUR // 2) - 1, 2)
                raise InputError(
                    f"the evening of {np.datetime64(int(days[at]), 'D')} comes before its morning. If the "
                    "night session carries the next trading day's date, give "
                    f"--night-session {hours}:{30 * halves:02}. "
                    "Only if the dates are the calendar's own, give --sort"
                )


def _local(ts: Times, batch: SourceBatch, context: ReadContext) -> Times:
    return to_local(ts, context.options.tz or (batch.layout.stated_zone if batch.layout else None))
