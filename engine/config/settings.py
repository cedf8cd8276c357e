"""The sections of the config, with their defaults and what each key means."""

import re
from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from firsttouch.engine.config import exchanges
from firsttouch.engine.config.calendars import MarketHours, check_zone, parse_hours
from firsttouch.engine.config.durations import parse_duration, parse_span, sessions_in
from firsttouch.engine.config.feature_names import (
    DEFAULT_FEATURES,
    LONGEST_WINDOW,
    MARKET_FEATURES,
    built_in_feature,
    parse_feature,
)
from firsttouch.engine.config.model_names import FILE, is_fitted
from firsttouch.engine.errors import nearest
from firsttouch.engine.operators.primaries import PRIMARIES

BarKind = Literal[
    "time",
    "tick",
    "volume",
    "dollar",
    "tick_imbalance",
    "volume_imbalance",
    "dollar_imbalance",
    "tick_run",
    "volume_run",
    "dollar_run",
]
BUILT_IN_PRIMARIES = tuple(PRIMARIES)
BUILT_IN_MODELS = ("logistic", "forest", "adaptive", "none")
MAX_OWN_COLUMNS, MAX_COLUMN_NAME_LENGTH = 1000, 200
ALL_SYMBOLS = "*"
FROM_PYTHON = "python"
"""Stands in the config for an object that was passed from Python."""

_WEEKDAYS: Any = ("Mon", "Tue", "Wed", "Thu", "Fri")
_IMPORT_PATH = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


def imports_code(model: str) -> bool:
    return not is_fitted(model) and _IMPORT_PATH.fullmatch(model) is not None


def _as_text(value: object) -> object:
    """A timedelta as the config would write it. Zero needs no unit."""
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    return "0s" if type(value) is int and value == 0 else value


def _as_python(value: Any) -> Any:
    """numpy's numbers and flags as Python's. A float32 overflows when it is compared with a large limit."""
    return value.item() if isinstance(value, np.floating | np.bool_) else value


def _text_that(parse: Callable[[str], object]) -> BeforeValidator:
    def check(value: object) -> str:
        text = _as_text(value)
        parse(text if isinstance(text, str) else "")
        return str(text)

    return BeforeValidator(check)


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    def checked(text: str) -> str:
        check(text)
        return text

    return AfterValidator(checked)


def _positive_or(*words: str, duration: bool = False) -> BeforeValidator:
    def check(value: Any) -> float | str:
        value = _as_text(value) if isinstance(value, timedelta) else _as_python(value)
        if isinstance(value, str):
            if value in words:
                return value
            if duration and value[:1].isdigit() and value[-1].isalpha() and parse_duration(value) > 0:
                return value
        elif not isinstance(value, bool) and hasattr(value, "__float__") and 0 < value < 1e300:
            return float(value)
        choices = ", ".join(f'"{word}"' for word in words) + (', a duration such as "5min"' * duration)
        hint = (
            f'; the nearest is "{nearest(value, words)}"'
            if str(value)[:1].isalpha() and isinstance(value, str)
            else ""
        )
        raise ValueError(f"expected {choices} or a number above 0, without quotes{hint}")

    return BeforeValidator(check)


def _built_in_or_own(*built_in: str) -> AfterValidator:
    def check(value: str) -> str:
        if value in (*built_in, FROM_PYTHON) or _IMPORT_PATH.fullmatch(value):
            return value
        if not built_in:
            raise ValueError('expected "module:name"')
        choices = ", ".join(f'"{word}"' for word in built_in)
        raise ValueError(f'expected {choices} or "module:name"; the nearest is "{nearest(value, built_in)}"')

    return AfterValidator(check)


def _check_model(value: str) -> str:
    if value in (*BUILT_IN_MODELS, FROM_PYTHON) or _IMPORT_PATH.fullmatch(value):
        return value
    if is_fitted(value) and value != FILE:
        return value
    choices = ", ".join(f'"{word}"' for word in BUILT_IN_MODELS)
    near = FILE + value if re.search(r"[./\\]", value) else nearest(value, BUILT_IN_MODELS)
    raise ValueError(f'expected {choices}, "{FILE}PATH" or "module:name"; the nearest is "{near}"')


def _not_a_flag(value: object) -> object:
    if isinstance(value := _as_python(value), bool):
        raise ValueError("expected a number")
    return value


def _check_features(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        parse_feature(name)
        if name in MARKET_FEATURES:
            raise ValueError(f"{name} is not listed here: every member of a [groups.NAME] table gets it")
        if names.count(name) > 1:
            raise ValueError(f"{name} is listed twice")
    return names


def _star_as_list(value: object) -> object:
    return (value,) if value == ALL_SYMBOLS else value


def _check_members(names: tuple[str, ...]) -> tuple[str, ...]:
    if names != (ALL_SYMBOLS,) and (len(names) < 2 or ALL_SYMBOLS in names):
        raise ValueError('expected at least 2 symbols, or "*" alone for all')
    return names


def _check_columns(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > MAX_OWN_COLUMNS:
        raise ValueError(f"at most {MAX_OWN_COLUMNS:,} columns can be features")
    for name in names:
        if not (0 < len(name) <= MAX_COLUMN_NAME_LENGTH and name.isprintable()):
            raise ValueError(f"a column's name is 1 to {MAX_COLUMN_NAME_LENGTH} printable characters")
        if names.count(name) > 1:
            raise ValueError(f"{name} is listed twice")
    return names


def _check_own_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError("a feature's name is letters, digits and underscores")
    if built_in_feature(name):
        raise ValueError(f"{name} is the name of a built-in feature")
    return name


Duration = Annotated[str, _text_that(parse_duration)]
SpanText = Annotated[str, _text_that(parse_span)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[int, BeforeValidator(_not_a_flag)]


class Section(BaseModel):
    """A part of the config. It is immutable and refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Ticks(Section):
    """How ticks are screened and valued."""

    max_lateness: Duration = "5s"
    """A tick this far behind its symbol's clock is used at the clock's time. An older one is rejected."""
    spike_filter: bool = True
    """Hold a print far off the market until the next ticks confirm the move or return."""
    multiplier: Number = Field(default=1.0, gt=0)
    """Contract multiplier: dollar volume is price x size x multiplier."""
    inverse: bool = False
    """An inverse contract, whose size is in dollars already: dollar volume is size x multiplier."""
    price: Literal["trade", "mid"] = "trade"
    """With "mid", each quote is also a tick of size 1 at its mid: for instruments that have only quotes."""


class Session(Section):
    """When the market is open. With neither a calendar nor hours, it always is."""

    calendar: Annotated[str, _checked_by(exchanges.calendar)] | None = Field(default=None, examples=["XNYS"])
    """An exchange's calendar, with its holidays and half days."""
    extended: bool = False
    """For calendar: include the hours before the open and after the close."""
    hours: Annotated[str, _checked_by(parse_hours)] | None = Field(default=None, examples=["09:30-16:00"])
    """Plain hours, in place of a calendar. A comma makes a lunch break, and they may cross midnight."""
    tz: Annotated[str, _checked_by(check_zone)] | None = Field(default=None, examples=["America/New_York"])
    """For hours: their time zone."""
    days: tuple[Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], ...] = Field(
        default=_WEEKDAYS, min_length=1
    )
    """For hours: the days on which a session ends."""
    flat_at_close: bool = False
    """End running bets at each session's last price."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.calendar and self.hours:
            raise ValueError("hours: give a calendar or hours, not both")
        if bool(self.hours) != bool(self.tz):
            raise ValueError('tz: hours and their zone go together, as "09:30-16:00" and "America/New_York"')
        if self.extended and not self.calendar:
            raise ValueError("extended: is for a calendar; with hours, give the longer ones")
        if self.extended and self.calendar and not exchanges.has_extended_hours(self.calendar):
            raise ValueError(
                f"extended: the calendar {self.calendar} has no extended hours; give them as hours"
            )
        if self.days != _WEEKDAYS and not self.hours:
            raise ValueError("days: are for hours; a calendar knows its own")
        if self.flat_at_close and not self.market:
            raise ValueError('flat_at_close: needs a session, such as calendar = "XNYS"')
        return self

    @property
    def market(self) -> MarketHours | None:
        if not (self.calendar or self.hours):
            return None
        return MarketHours(self.calendar, self.extended, self.hours, self.tz, self.days)


class Bars(Section):
    """How ticks are gathered into bars."""

    kind: BarKind = "dollar"
    """time, tick, volume or dollar; the last three also with _imbalance or _run."""
    threshold: Annotated[float | str, _positive_or("auto", "book", duration=True)] = "auto"
    """A number (a duration for time bars), "auto", or for imbalance and run bars "book"."""
    ticks_per_bar: Count = Field(default=100, ge=1, le=10**9)
    """The mean bar length that "auto" steers to, and the first expectation of "book"."""
    book_bars: Count = Field(default=3, ge=1, le=10**9)
    """For "book": the EWMA span, in bars, of the expected bar length."""
    book_ticks: Count = Field(default=10_000, ge=1, le=10**12)
    """For "book": the EWMA span, in ticks, of the expected flow."""

    @model_validator(mode="after")
    def _threshold_fits_kind(self) -> Self:
        is_duration = isinstance(self.threshold, str) and self.threshold not in ("auto", "book")
        if self.threshold == "book" and "_" not in self.kind:
            raise ValueError(f'threshold: "book" is for imbalance and run bars, not {self.kind}; use "auto"')
        if self.kind == "time" and isinstance(self.threshold, float):
            raise ValueError('threshold: time bars need a duration such as "5min", or "auto"')
        if self.kind != "time" and is_duration:
            raise ValueError(f'threshold: a duration is for kind = "time"; {self.kind} bars need a number')
        return self


class Volatility(Section):
    """The EWMA volatility of bar returns."""

    span: Number = Field(default=100, gt=1)
    """The EWMA span, in bars."""
    lookback: SpanText = "20 bars"
    """How far back each return reaches: a count of bars or a duration."""
    min_returns: Count = Field(default=20, ge=0, le=10**9)
    """Returns needed before there is a volatility."""


class Events(Section):
    """Which moments are labelled."""

    kind: Literal["cusum", "every_bar", "given"] = "cusum"
    """cusum, every_bar, or given: your own events, which come with the input."""
    multiple: Number = Field(default=0.5, gt=0)
    """CUSUM fires beyond this many volatilities."""
    threshold: Number | None = Field(default=None, gt=0, examples=[0.02])
    """A fixed CUSUM threshold, as a log return, in place of multiple."""


class Barriers(Section):
    """Where a bet ends, and how it is labelled."""

    profit_take: Number = Field(default=1.0, ge=0)
    """Distance of the profit barrier, in targets. 0 turns it off."""
    stop_loss: Number = Field(default=1.0, ge=0)
    """Distance of the stop, in targets. 0 turns it off."""
    target: Annotated[float | str, _positive_or("volatility")] = "volatility"
    """The unit of the barriers: "volatility", or a fixed return such as 0.01."""
    min_target: Number = Field(default=0.0, ge=0)
    """An event becomes a signal only if its target is above this."""
    horizon: SpanText = "40 bars"
    """The vertical barrier: a count of bars or a duration."""
    path: Literal["ticks", "closes"] = "ticks"
    """What can touch a barrier: every tick, and a candle's high and low; or only bar closes."""
    trailing: bool = False
    """The stop follows the best price since entry."""
    vertical_label: Literal["sign", "zero", "band"] = "sign"
    """The label at the vertical barrier: sign, zero, or band (the sign beyond one target, else 0)."""

    @model_validator(mode="after")
    def _has_stop_to_trail(self) -> Self:
        if self.trailing and not self.stop_loss:
            raise ValueError("trailing: needs a stop, but stop_loss is 0")
        return self


class Fills(Section):
    """The prices that a bet's orders get."""

    kind: Literal["auto", "quotes", "trades", "print"] = "auto"
    """auto or quotes (at the bid or ask where there is one, else as trades), trades, or print (no spread)."""
    latency: Duration = "1ms"
    """How long an order takes to reach the market."""


class Primary(Section):
    """The primary, which picks each event's side."""

    kind: Annotated[str, _built_in_or_own(*BUILT_IN_PRIMARIES)] = "bollinger"
    """Who picks the side: bollinger, long, crossover, online, external, or your "module:function"."""
    window: Count = Field(default=20, ge=2, le=LONGEST_WINDOW)
    """For bollinger: closes in the band."""
    width: Number = Field(default=1.5, gt=0)
    """For bollinger: the band's half-width, in standard deviations."""
    fast: Count = Field(default=10, ge=1, le=LONGEST_WINDOW)
    """For crossover: closes in the fast average."""
    slow: Count = Field(default=40, ge=2, le=LONGEST_WINDOW)
    """For crossover: closes in the slow average."""

    @model_validator(mode="after")
    def _fast_is_shorter(self) -> Self:
        if self.fast >= self.slow:
            raise ValueError(f"fast: must be below slow, which is {self.slow}")
        return self


class Features(Section):
    """What the models are told about an event."""

    use: Annotated[tuple[str, ...], AfterValidator(_check_features)] = DEFAULT_FEATURES
    """Built-in features. A number in a name is a window in bars, yours to change."""
    fracdiff_order: Number = Field(default=0.4, ge=0, le=2)
    """For fracdiff: the order d."""
    fracdiff_window: Count = Field(default=50, ge=2, le=LONGEST_WINDOW)
    """For fracdiff: the fixed width, in bars."""
    custom: dict[Annotated[str, AfterValidator(_check_own_name)], Annotated[str, _built_in_or_own()]] = {}
    """Your own features, as { name = "module:function" }."""
    columns: Annotated[tuple[str, ...], AfterValidator(_check_columns)] = ()
    """Your own numeric columns on ticks, candles and events. Each is a feature, at its last known value."""
    history: Count = Field(default=100, ge=1, le=LONGEST_WINDOW)
    """Bars shown to your own features and primary."""

    @model_validator(mode="after")
    def _names_have_one_meaning(self) -> Self:
        if both := sorted(self.custom.keys() & self.use):
            raise ValueError(f"use: {both[0]} is also one of your own features; rename yours")
        if both := sorted(self.custom.keys() & set(self.columns)):
            raise ValueError(f"columns: {both[0]} is also the name of one of features.custom")
        return self


class Meta(Section):
    """The meta-model, which decides whether to bet and how much."""

    model: Annotated[str, AfterValidator(_check_model)] = "logistic"
    """logistic, forest, adaptive, none, a saved model as "file:PATH", or a river one as "module:name"."""
    cost_bps: Number = Field(default=0.0, ge=0)
    """The cost of a round trip, in basis points, beyond the spread that fills pay. A win must beat it."""
    gate: bool = True
    """Bet only while the model's proposed bets have made money beyond luck. false passes every proposal."""
    seed: Count = Field(default=0, ge=0, lt=2**32)
    """Seeds the forest, and your own model's class or function if it takes a seed."""
    allow_pickle: bool = False
    """Store your own model with pickle. Opening such a snapshot can run code, so trust its source."""


class Positions(Section):
    """The position that a symbol's running bets add up to."""

    step: Number = Field(default=0.1, ge=0, le=1)
    """The position is rounded to this, so that it does not change with every bet. 0 turns that off."""


class Group(Section):
    """Symbols that are processed together, as one market."""

    symbols: Annotated[tuple[str, ...], BeforeValidator(_star_as_list), AfterValidator(_check_members)]
    """The members, or "*" for all. They get the whole-market features, and must arrive merged by time."""
    interval: Duration = "1min"
    """The grid on which the market is sampled."""
    pool: bool = False
    """The members share one meta-model and one gate."""

    @property
    def named(self) -> tuple[str, ...]:
        """The members that it lists, which for "*" are none."""
        return () if self.symbols == (ALL_SYMBOLS,) else self.symbols

    @model_validator(mode="after")
    def _interval_is_positive(self) -> Self:
        if parse_duration(self.interval) == 0:
            raise ValueError("interval: expected more than zero")
        return self


class Settings(Section):
    """Everything that decides one symbol's output."""

    ticks: Ticks = Field(default_factory=Ticks)
    session: Session = Field(default_factory=Session)
    bars: Bars = Field(default_factory=Bars)
    volatility: Volatility = Field(default_factory=Volatility)
    events: Events = Field(default_factory=Events)
    barriers: Barriers = Field(default_factory=Barriers)
    fills: Fills = Field(default_factory=Fills)
    primary: Primary = Field(default_factory=Primary)
    features: Features = Field(default_factory=Features)
    meta: Meta = Field(default_factory=Meta)
    positions: Positions = Field(default_factory=Positions)

    @model_validator(mode="after")
    def _days_are_whole_sessions(self) -> Self:
        if self.session.market:
            for key in ("barriers.horizon", "volatility.lookback", "bars.threshold"):
                try:
                    sessions_in(str(attrgetter(key)(self)))
                except ValueError as error:
                    raise ValueError(f"{key}: {error}") from None
        return self
