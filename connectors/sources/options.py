"""What the user may say about how their ticks are written."""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from zoneinfo import ZoneInfo

from firsttouch.connectors.sources.candles.lengths import parse_length
from firsttouch.connectors.sources.layouts.layout import ROLES
from firsttouch.connectors.sources.layouts.row_types import split_filter
from firsttouch.connectors.sources.layouts.vendor_files import VENDOR_FILES
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from firsttouch.engine.errors import ConfigError, nearest
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH

SOURCES = tuple(sorted({layout.source for layout in (*VENDOR_FILES, *VENDOR_MESSAGES)}))
NO_COLUMN = "none"


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about how their ticks are written. Build one with `of`, which checks the values.

    Each field is also a flag: `time_unit` is `--time-unit`.

    >>> ReadOptions.of(columns="ts=1,price=Last", tz="America/Chicago").columns
    {'ts': '1', 'price': 'Last'}
    """

    source: str | None = None
    symbol: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    quote_columns: Mapping[str, str] = field(default_factory=dict)
    where: tuple[str, ...] = ()
    time_unit: str | None = None
    time_format: str | None = None
    date_order: str | None = None
    date: dt.date | None = None
    tz: str | None = None
    night_session: dt.time | None = None
    price_scale: float | None = None
    quote_price_scale: float | None = None
    side_means: str | None = None
    side_values: tuple[str, ...] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    keep_flagged: bool = False
    from_bars: bool = False
    bar_stamp: str | None = None
    bar_length: str | None = None
    unadjusted: bool = False
    sort: bool = False
    max_bad_share: float = 0.05
    own_columns: tuple[str, ...] = ()
    """No flag: `ReadContext` takes them from the config's `features.columns`."""

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        known = list(_CHECKS)
        checked: dict[str, Any] = {}
        for name, value in keywords.items():
            if name not in known:
                raise ConfigError(f"{name}: unknown option; the nearest is {nearest(name, known)}")
            if value is not None:
                try:
                    checked[name] = _CHECKS[name](value)
                except (ValueError, TypeError) as error:
                    raise ConfigError(f"--{name.replace('_', '-')} {value!r:.80}: {error}") from None
        return cls(**checked)

    @property
    def merges_instruments(self) -> bool:
        """Whether the user says that rows of one symbol are one series, whatever else tells them apart."""
        return NO_COLUMN in (self.columns.get("venue"), self.columns.get("symbol"))


class QuoteOptions(ReadOptions):
    """The options as they bear on --quotes. They were given for the main input, so not all of them fit."""

    def for_common_names(self) -> "QuoteOptions":
        """The options that say how values are written carry over, and those about trades do not."""
        scale = self.quote_price_scale or self.price_scale
        return replace(self, source=None, columns=self.quote_columns, price_scale=scale, from_bars=False)

    def for_a_vendor(self) -> "QuoteOptions":
        """A vendor's own conventions stand."""
        common = self.for_common_names()
        return replace(common, time_unit=None, time_format=None, tz=None, price_scale=self.quote_price_scale)


class AdjustmentOptions(ReadOptions):
    """The options as they bear on --adjustments, which are seldom written as the ticks are."""

    @classmethod
    def beside(cls, main: ReadOptions) -> Self:
        kept = ("symbol", "date_order", "decimal", "encoding")
        return cls(**{name: getattr(main, name) for name in kept}, sort=True, max_bad_share=1)


@dataclass(frozen=True)
class EventOptions(ReadOptions):
    """The options as they bear on --events. An event that cannot be read is a reject, however many are."""

    text_columns: tuple[str, ...] = ()
    """Those that proved to hold no numbers, although their first cells were blank."""

    @classmethod
    def beside(cls, main: ReadOptions) -> Self:
        kept = ("symbol", "date_order", "decimal", "encoding")
        return cls(**{name: getattr(main, name) for name in kept}, max_bad_share=1)


def _one_of(*choices: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        word = str(value).lower()
        if word not in choices:
            listed = ", ".join(map(repr, choices))
            raise ValueError(f"expected one of {listed}; the nearest is {nearest(word, choices)!r}")
        return word

    return check


def _symbol(value: object) -> str:
    symbol = str(value).strip()
    if not 0 < len(symbol) <= MAX_SYMBOL_LENGTH or not symbol.isprintable():
        raise ValueError(f"expected 1 to {MAX_SYMBOL_LENGTH} printable characters")
    return symbol


def _columns(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        pairs = [pair for text in ([value] if isinstance(value, str) else value) for pair in text.split(",")]
        if not all("=" in pair for pair in pairs):
            raise ValueError("expected ROLE=COLUMN pairs, such as ts=Time,price=Last,size=4")
        value = dict(pair.split("=", 1) for pair in pairs)
    roles = {str(role).strip().lower(): str(column).strip() for role, column in value.items()}
    synonyms = {"time": "ts", "timestamp": "ts", "trade_id": "id"}
    return {
        _one_of(*ROLES)(synonyms.get(role, role)): NO_COLUMN if column.lower() == NO_COLUMN else column
        for role, column in roles.items()
    }


def _where(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        lists = {name: own if isinstance(own, list | tuple | set) else [own] for name, own in value.items()}
        value = [f"{name}={','.join(sorted(map(str, own)))}" for name, own in lists.items()]
    filters = (value,) if isinstance(value, str) else tuple(map(str, value))
    for text in filters:
        split_filter(text)
    return filters


def _time_format(value: object) -> str:
    import pandas as pd

    if "%" not in str(value):
        raise ValueError("expected strptime codes, such as %d.%m.%Y %H:%M:%S.%f")
    try:
        pd.to_datetime(["?"], format=str(value), errors="coerce")
    except Exception as error:
        raise ValueError(str(error)) from None
    return str(value)


def _zone(value: object) -> str:
    try:
        return ZoneInfo(str(value)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("expected a zone's name, such as America/New_York or UTC") from None


def _date(value: object) -> dt.date:
    day = dt.date.fromisoformat(str(value).removesuffix(" 00:00:00"))
    if not 1900 <= day.year < 2200:
        raise ValueError("expected a date from 1900 to 2199")
    return day


def _time_of_day(value: object) -> dt.time:
    if not dt.time(12) <= (time := dt.time.fromisoformat(str(value)).replace(tzinfo=None)):
        raise ValueError("expected a time from 12:00 on, such as 20:30")
    return time


def _price_scale(value: Any) -> float:
    scale = float(value)
    if not 1e-18 <= scale <= 1e18:
        raise ValueError("expected a number above 0, such as 10000")
    # Vendors write a scale as 10000 or as 0.0001. Only dividing by 10000 gives the exact decimal price.
    divisor = max(scale, 1 / scale)
    return float(round(divisor)) if math.isclose(divisor, round(divisor), rel_tol=1e-12) else divisor


def _side_values(value: Any) -> tuple[str, ...]:
    words = [str(word).strip().lower() for word in (value.split(",") if isinstance(value, str) else value)]
    if len(words) < 2 or len(set(words)) < len(words):
        raise ValueError(
            "expected the buy value and the sell value, such as 1,2, and then any that mean neither"
        )
    return tuple(words)


def _delimiter(value: object) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), str(value))
    if len(character) != 1 or not character.isascii() or character in '\0\r\n"':
        raise ValueError("expected one character, or tab")
    return character


def _encoding(value: object) -> str:
    try:
        "".encode(str(value))
    except LookupError:
        raise ValueError("expected an encoding's name, such as utf-16 or cp1252") from None
    return str(value)


def _bar_length(value: object) -> str:
    text = f"{value // dt.timedelta(microseconds=1)}us" if isinstance(value, dt.timedelta) else str(value)
    return str(parse_length(text))


def _flag(value: object) -> bool:
    if value not in (True, False):
        raise ValueError("expected True or False")
    return bool(value)


def _share(value: Any) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError("expected a share from 0 to 1")
    return float(value)


_CHECKS: dict[str, Callable[[Any], object]] = {
    "source": _one_of(*SOURCES),
    "symbol": _symbol,
    "columns": _columns,
    "quote_columns": _columns,
    "where": _where,
    "time_unit": _one_of("s", "ms", "us", "ns"),
    "time_format": _time_format,
    "date_order": _one_of("dmy", "mdy", "ymd"),
    "date": _date,
    "tz": _zone,
    "night_session": _time_of_day,
    "price_scale": _price_scale,
    "quote_price_scale": _price_scale,
    "side_means": _one_of("aggressor", "maker"),
    "side_values": _side_values,
    "delimiter": _delimiter,
    "decimal": _one_of(".", ","),
    "encoding": _encoding,
    "keep_flagged": _flag,
    "from_bars": _flag,
    "bar_stamp": _one_of("open", "close"),
    "bar_length": _bar_length,
    "unadjusted": _flag,
    "sort": _flag,
    "max_bad_share": _share,
}
