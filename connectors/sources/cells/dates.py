"""Calendar dates as people spell them."""

import datetime as dt
import re
from collections.abc import Sequence
from functools import lru_cache

from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.engine.errors import InputError

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_MIDNIGHT = re.compile(r"[ t]00:00(:00(\.0+)?)?(z|[+-]\d\d:?\d\d)?$")
_ORDERS = ("ymd", "dmy", "mdy")
_EPOCH = dt.date(1970, 1, 1)


def days_since_1970(day: dt.date) -> int:
    return (day - _EPOCH).days


class DateReader:
    """Reads the dates of one input.

    In a file, the order of day and month is inferred from the rows. In a live message it cannot be, so a
    date that could be read two ways is unreadable.
    """

    def __init__(self, order: str | None, notes: Notes, *, infers: bool) -> None:
        self._orders = {order} if order else set(_ORDERS)
        self._infers = infers
        self._notes = notes

    def days(self, texts: Sequence[str]) -> list[int | None]:
        """Days since 1970, or None for what is no date."""
        readings = [_readings(text) if len(text) < 60 else {} for text in texts]
        if self._infers:
            self._infer_order(texts, readings)
        choices = [self._choices(reading) for reading in readings]
        return [choice.pop() if len(choice) == 1 else None for choice in choices]

    def _choices(self, reading: dict[str, int]) -> set[int]:
        return {day for order, day in reading.items() if order == "" or order in self._orders}

    def _infer_order(self, texts: Sequence[str], readings: list[dict[str, int]]) -> None:
        doubtful = [
            (text, days) for text, days in zip(texts, readings, strict=True) if days and "" not in days
        ]
        if not doubtful or len(self._orders) == 1:
            return
        fits = {order: sum(order in days for _, days in doubtful) for order in self._orders}
        self._orders = {order for order in self._orders if fits[order] == max(fits.values())}
        if "dmy" in self._orders and all(re.match(r"\d\d?\.\d\d?\.\d{4}", text) for text, _ in doubtful):
            self._orders = {"dmy"}  # No country writes the month first with dots.
        for text, days in doubtful:
            if len(self._choices(days)) > 1:
                options = " or ".join(f"--date-order {order}" for order in _ORDERS if order in self._orders)
                raise InputError(
                    f"the date {quoted(text.strip())} is ambiguous (day or month first?); give {options}"
                )
        if len(self._orders) == 1:
            words = {"d": "day", "m": "month", "y": "year"}
            order = "/".join(words[letter] for letter in next(iter(self._orders)))
            self._notes.add(f"Dates were read as {order} (--date-order changes that).")


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[str, int]:
    """The day that the text means under each order, such as "dmy".

    Where its spelling allows only one order, the only key is "".
    """
    text = _WEEKDAY.sub("", _MIDNIGHT.sub("", text.strip(" \t-_,").lower()))
    if re.fullmatch(r"[0-9]{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    parts = re.findall(r"[0-9]+|[a-z]+|[^\s.,/_年月日-]", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    if len(parts) != 3:
        return {}
    found = {
        order: day for order in _ORDERS if (day := _day(dict(zip(order, parts, strict=True)))) is not None
    }
    if len(parts[0]) == 4 or any(part.isalpha() for part in parts):
        # In 02-Jan-24 the day comes first.
        return {"": list(found.values())[-1]} if found else {}
    return found


def _day(parts: dict[str, str]) -> int | None:
    year, month, day = parts["y"], parts["m"], parts["d"]
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    named = [
        number for number, name in enumerate(_MONTHS.split(), 1) if len(month) > 2 and name.startswith(month)
    ]
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        date = dt.date(century + int(year), named[0] if named else int(month), int(day))
    except (ValueError, OverflowError):
        return None
    return days_since_1970(date) if 1680 <= date.year <= 2260 else None
