"""The time of each row, from timestamps, numbers or text."""

import datetime as dt
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells import epochs
from firsttouch.connectors.sources.cells.arrays import (
    CellFault,
    Mask,
    as_text,
    distinct,
    is_text,
    text_bytes,
    to_numpy,
)
from firsttouch.connectors.sources.cells.dates import DateReader, days_since_1970
from firsttouch.connectors.sources.cells.epochs import Integers
from firsttouch.connectors.sources.cells.respelling import respell
from firsttouch.connectors.sources.cells.zones import LocalTimeConverter
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.config.durations import DAY
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import ADJUSTMENT, EVENT

_NOT_A_TIME = "is not a time that can be read (see --time-format)"
_NO_UNIT = "is not a time from 1980 to 2099 in seconds, ms, us or ns (see --time-unit and --time-format)"
_CLOCK_OR_COUNT = (
    "is no time since 1970; give --time-format %H%M%S (or %H%M, or %H%M%S%f) if its digits are a clock's, "
    "or --time-unit if it counts from midnight"
)
_NO_DATE = "has no date that can be read (see --date, --date-order and --time-format)"
_ZONE_IN_NAME = re.compile(
    r"(?i)(?<![a-z])([ECMP][SD]?T|[CE]ES?T|[BIJK]ST|AE[SD]T|HKT|SGT|MSK|eastern|central|pacific"
    r"|(UTC|GMT) ?[+-]0?[1-9]|(Africa|America|Asia|Australia|Europe)/\w+)(?![a-z])"
)
_NO_DAY = np.iinfo(np.int64).min


def stated_zone(times: pa.Array) -> str | None:
    """The zone of a column of times that are not UTC. For an offset it is an hour east, as in summer."""
    if pa.types.is_timestamp(times.type):
        text = times.type.tz or ""
    else:
        text = (times[0].as_py() or "").strip() if is_text(times) else ""
    if text[:1].isalpha() and text != "UTC" and pa.types.is_timestamp(times.type):
        return text
    offset = re.search(r"(?:^|:[\d.]+ ?)([+-])(\d\d):?(\d\d)?$", text)
    minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0)) if offset else 0
    return f"Etc/GMT{min(max(-minutes // 60 - 1, -14), 12):+d}" if minutes else None


class TimeReader:
    """Reads one column of times into UTC nanoseconds. It must be given an input's rows in order."""

    def __init__(self, role: str, layout: Layout, day: dt.date | None, context: ReadContext) -> None:
        self._layout, self._day, self._infers, self._notes = layout, day, context.infers, context.notes
        self._name = layout.columns[role]
        self._is_own = self._name.strip().lower() == role
        self._unit = layout.time_unit or ("ns" if self._is_own and context.exact_ts else None)
        self._date_reader = DateReader(layout.date_order, context.notes, infers=context.infers)
        self._clock_decimals = 9 if layout.packed_clock else None
        """Where times are HHMMSS and some more digits, how many."""
        self._may_be_clock = context.infers and not self._unit and not self._is_own
        self.local_time = LocalTimeConverter(
            layout.tz or "UTC", in_order=role == "ts" and layout.kind is not EVENT
        )
        self.has_local_times = False
        self.days: NDArray[np.float64] | None = None
        """For the last adjustments or events read: its days since 1970 if one gives only a date, or NaN."""

    def read(self, times: pa.Array, dates: pa.Array | None) -> tuple[Integers, list[CellFault]]:
        self._faults: list[CellFault] = []
        self._dates = dates
        ts, local = self._read(times)
        self.days = None
        if local is False or (local is not True and not local.any()):
            return ts, self._faults
        self.has_local_times = True
        if self._layout.kind in (ADJUSTMENT, EVENT) and (is_date := local & (ts // DAY * DAY == ts)).any():
            self.days = np.where(is_date, ts // DAY, np.nan)
        if self._layout.tz is None:
            if self._infers and _ZONE_IN_NAME.search(self._name):
                raise InputError(
                    f"the name of the column {quoted(self._name)} says that its times are not UTC; "
                    "give --tz with the zone's full name, such as America/New_York"
                )
            self._notes.add("Times state no zone and were read as UTC (--tz changes that).")
        else:
            self._notes.add(f"Times were read in the zone {self._layout.tz}.")
        return ts if self.local_time.zone == "UTC" else self._to_utc(ts, local), self._faults

    def _read(self, times: pa.Array) -> tuple[Integers, Mask | bool]:
        """Nanoseconds, and which of them are local time."""
        kind = times.type
        if pa.types.is_timestamp(kind):
            return self._counted(times.view(pa.int64()), kind.unit), kind.tz is None
        if self._layout.time_format:
            return self._formatted(times, self._layout.time_format)
        if pa.types.is_duration(kind):
            return self._on_their_day(self._counted(times.view(pa.int64()), kind.unit), rows=True), True
        if pa.types.is_signed_integer(kind) and not times.null_count:
            ts, local, unknown = self._numbers(to_numpy(times.cast(pa.int64())), None, rows=True)
            if unknown is None or not unknown.any():
                return ts, local
        if pa.types.is_floating(kind):
            return self._floats(times)
        return self._text(as_text(times), respelled=False)

    def _floats(self, times: pa.Array) -> tuple[Integers, Mask | bool]:
        if times.type != pa.float64():
            raise InputError(f"the times are of type {times.type}, which is too coarse to hold a time")
        values = to_numpy(times)
        finite = np.abs(values) < 9.2e18
        values = np.where(finite, values, 0)
        whole = np.floor(values)
        # A float holds today's epoch seconds to a quarter of a microsecond: further digits are noise.
        grain = np.where(whole < 1e6, 1, np.where(whole < 1e11, 10**3, 10**6))
        billionths = np.rint((values - whole) * 10**9 / grain).astype(np.int64) * grain
        self._fault(~finite, "is missing")
        ts, local, unknown = self._numbers(whole.astype(np.int64), billionths, finite)
        self._fault(unknown, self._no_unit)
        return ts, local

    def _counted(self, counts: pa.Array, unit: str) -> Integers:
        whole = to_numpy(counts.fill_null(_NO_DAY) if counts.null_count else counts)
        # Nanoseconds are not checked here, even for NaT. The engine screens them.
        ts, beyond = epochs.scaled(whole, None, unit)
        self._fault(beyond, "is out of range, or missing")
        return ts

    def _numbers(
        self, whole: Integers, billionths: Integers | None, rows: Mask | bool
    ) -> tuple[Integers, Mask | bool, Mask | None]:
        """Nanoseconds, which of them are local time, and the rows that fit no unit.

        Those may still be dates written as digits.
        """
        has_days = self._dates is not None or self._day is not None or self._layout.needs_day
        if self._may_be_clock and self._clock_decimals is None:
            self._may_be_clock = False
            self._clock_decimals = epochs.clock_decimals(whole if rows is True else whole[rows])
            if self._clock_decimals is not None:
                self._notes.add(
                    "Times were read as the digits of a clock, HHMMSS (--time-unit changes that)."
                )
        if self._clock_decimals is not None:
            whole = whole * 10 ** (9 - self._clock_decimals)
            whole = whole + billionths if billionths is not None and not self._clock_decimals else whole
            hours, minutes, nanos = whole // 10**13, whole // 10**11 % 100, whole % 10**11
            self._fault(rows & ((hours > 23) | (minutes > 59) | (nanos >= 61 * 10**9)), _NOT_A_TIME)
            return self._on_their_day((hours * 60 + minutes) * 60 * 10**9 + nanos, rows), rows, None

        if self._is_own and self._infers and self._unit is None:
            self._unit = (
                "" if epochs.plainly_not_nanoseconds(whole if rows is True else whole[rows]) else "ns"
            )
        if not self._unit:
            ts, unknown, units = epochs.by_magnitude(whole, billionths)
            for unit in units:
                self._note_unit(unit, "1970 UTC")
            if unknown is not None and self._is_own and not self._infers:
                # A live message's ts is nanoseconds unless it is plainly something else.
                unknown &= False if billionths is None else billionths != 0
            return ts, False, None if unknown is None else unknown & rows

        ts, beyond = epochs.scaled(whole, billionths, self._unit)
        if beyond is not None:
            self._fault(
                beyond & rows, f"is out of range as {epochs.UNIT_NAMES[self._unit]} (see --time-unit)"
            )
        if self._unit == "ns" and billionths is not None:
            self._fault(rows & (billionths != 0), "is not a whole number of nanoseconds (see --time-unit)")
        if has_days and self._layout.time_unit:
            of_day = rows & (ts >= 0) & (ts < 2 * DAY)
            if self._layout.needs_day:
                self._fault(rows & ~of_day, "is not a time of day")
            if of_day.any():
                self._note_unit(self._unit, "midnight")
                return self._on_their_day(ts, of_day), of_day, None
        self._note_unit(self._unit, "1970 UTC")
        return ts, False, None

    @property
    def _no_unit(self) -> str:
        return _NO_UNIT if self._dates is None and self._day is None else _CLOCK_OR_COUNT

    def _note_unit(self, unit: str, since: str) -> None:
        self._notes.add(f"Times were read as {{}} since {since}.", epochs.UNIT_NAMES[unit])

    def _text(self, text: pa.Array, *, respelled: bool) -> tuple[Integers, Mask | bool]:
        from firsttouch.connectors.sources.cells.time_scan import LOCAL, NUMBER, OTHER, scan

        offsets, data = text_bytes(text)
        kinds = np.empty(len(text), np.uint8)
        whole, nanos = np.empty(len(text), np.int64), np.empty(len(text), np.int64)
        spans = np.empty(2 * len(text), np.int64)
        spans = spans[: 2 * scan(offsets, data, kinds, whole, nanos, spans)]
        numbers, clocks, other, local = kinds == NUMBER, kinds >= LOCAL, kinds == OTHER, kinds == LOCAL

        ts: Integers = nanos
        earlier_faults = len(self._faults)
        if numbers.any():
            counted, of_day, unknown = self._numbers(whole, nanos, numbers)
            ts, local = np.where(numbers, counted, ts), local | of_day
            other = other if unknown is None else other | unknown
        if other.any() and not respelled:
            del self._faults[earlier_faults:]
            better = pa.array([respell(cell) for cell in text.filter(other).to_pylist()], text.type)
            return self._text(pc.replace_with_mask(text, other, better), respelled=True)
        self._fault(other & numbers, self._no_unit)
        self._fault(other, _NOT_A_TIME)

        if len(spans):
            raw = data.data
            written = [
                str(raw[start:end], "utf-8", "replace") for start, end in spans.reshape(-1, 2).tolist()
            ]
            run = whole if clocks.all() else np.where(clocks, whole, 0)
            if not all(written):
                bare = clocks & np.array([not date for date in written])[run]
                ts, clocks = self._on_their_day(ts, bare, text), clocks & ~bare
            ts = self._add_days(ts, self._midnights(written).take(run), clocks)
        return ts, local

    def _formatted(self, times: pa.Array, pattern: str) -> tuple[Integers, bool]:
        import pandas as pd

        text = pc.utf8_trim_whitespace(as_text(times))
        if width := {"%H%M": 4, "%H%M%S": 6, "%H%M%S%f": 9}.get(pattern):
            # Stored as a number, 01:30:00 loses its first zero and would be taken for 13:00.
            text = pc.if_else(pc.equal(text, ""), text, pc.utf8_lpad(text, width, "0"))
        has_date = re.search("%[djcx]", pattern) is not None
        if has_date and self._dates is not None:
            both = (pc.utf8_trim_whitespace(as_text(self._dates)), text)
            text = pc.binary_join_element_wise(*(column.cast(pa.string()) for column in both), " ")
        # pandas takes "now" and "today" for times, whatever the format.
        text = pc.replace_substring_regex(text, "^(now|today)$", "")
        parsed = pa.array(pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=True))
        self._fault(to_numpy(parsed.is_null()), f"does not fit the time format {pattern}")
        ts = self._counted(parsed.view(pa.int64()), parsed.type.unit)
        if not has_date:
            ts = self._on_their_day(ts - days_since_1970(dt.date(1900, 1, 1)) * DAY, rows=True)
        return ts, re.search("%[zZ]", pattern) is None

    def _on_their_day(self, ts: Integers, rows: Mask | bool, text: pa.Array | None = None) -> Integers:
        """Adds the date to `rows`, which hold only a time of day."""
        if self._dates is not None:
            written, codes = distinct(self._dates)
            midnights = self._midnights(written)
            return self._add_days(ts, midnights[0 if codes is None else codes], rows)
        if self._day is not None:
            self._notes.add("Rows hold a time of day, and were put on {}.", self._day.isoformat())
            return self._add_days(ts, np.array(days_since_1970(self._day) * DAY), rows)
        if self._infers and np.mean(rows) > 0.5:
            example = "" if text is None else f", such as {quoted(text[int(np.argmax(rows))].as_py())}"
            raise InputError(f"the rows hold a time of day{example} and no date; give --date YYYY-MM-DD")
        return self._add_days(ts, np.array(_NO_DAY), rows)

    def _midnights(self, written: list[str]) -> Integers:
        different = list(dict.fromkeys(written))
        days = dict(zip(different, self._date_reader.days(different), strict=True))
        return np.array([_NO_DAY if (day := days[text]) is None else day * DAY for text in written], np.int64)

    def _add_days(self, ts: Integers, midnights: Integers, rows: Mask | bool) -> Integers:
        self._fault(np.broadcast_to(rows & (midnights == _NO_DAY), ts.shape), _NO_DATE)
        return ts + midnights if np.all(rows) else np.where(rows, ts + midnights, ts)

    def _to_utc(self, ts: Integers, local: Mask | bool) -> Integers:
        rows = np.full(len(ts), True) & local
        for fault in self._faults:
            rows &= ~fault.rows
        if not rows.any():
            return ts
        ts, skipped = ts.copy(), np.zeros(len(ts), np.bool_)
        ts[rows], skipped[rows] = self.local_time.to_utc(ts[rows])
        self._fault(skipped, f"never happened in {self.local_time.zone}: the clocks skipped it (see --tz)")
        return ts

    def _fault(self, rows: Mask | None, cause: str) -> None:
        if rows is not None and rows.any():
            self._faults.append(CellFault(rows, cause))
