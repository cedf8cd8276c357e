"""The input: its columns and kinds of row, and ticks as the engine takes them, singly or in batches.

The readers, the wire formats and the kernel all follow `COLUMNS` and `ROW_KINDS`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

MAX_SYMBOLS = 100_000
MAX_SYMBOL_LENGTH = 200
MAX_EVENT_ID_LENGTH = 200
NO_SYMBOL = ""
"""The symbol of a clock row that speaks for every symbol."""

NO_SIGN = -128
"""In a column of signs where 0 has a meaning of its own: the row gives none."""

OWN = "f_"
"""Among a batch's columns, the user's own column `x` is `f_x`, as the feature that it becomes."""


class ValueType(Enum):
    """What a column holds. Each reader and each wire format knows how to take each of these."""

    KIND = "kind"
    """A position in `ROW_KINDS`."""
    TIME = "time"
    PRICE = "price"
    AMOUNT = "amount"
    SIDE = "side"
    SIGN = "sign"
    TEXT = "text"
    """A str, or None."""


_DTYPES = {
    ValueType.KIND: "i1",
    ValueType.TIME: "<i8",
    ValueType.PRICE: "<f8",
    ValueType.AMOUNT: "<f8",
    ValueType.SIDE: "i1",
    ValueType.SIGN: "i1",
    ValueType.TEXT: "O",
}


class Column(NamedTuple):
    """One column of the input. `absent` stands in a row that does not give it."""

    name: str
    holds: ValueType
    absent: Any = math.nan

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_DTYPES[self.holds])

    @property
    def is_float(self) -> bool:
        return self.holds in (ValueType.PRICE, ValueType.AMOUNT)

    @property
    def is_sign(self) -> bool:
        """Whether its values are -1, 0 and 1."""
        return self.holds in (ValueType.SIDE, ValueType.SIGN)


class RowKind(NamedTuple):
    """One kind of input row, with the columns that it must have and may have beside its symbol.

    `written_as` has the names that users give some of them in this kind of row.
    """

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    written_as: Mapping[str, str] = MappingProxyType({})
    has_own_columns: bool = False

    @property
    def columns(self) -> list[Column]:
        """The required ones, of which `ts` is the first, and then the optional ones."""
        return [COLUMNS[name] for name in (*self.required, *self.optional)]


COLUMNS = {
    column.name: column
    for column in (
        Column("kind", ValueType.KIND, absent=0),
        Column("ts", ValueType.TIME, absent=-(2**63)),
        Column("price", ValueType.PRICE),
        Column("size", ValueType.AMOUNT),
        Column("side", ValueType.SIDE, absent=0),
        Column("primary_side", ValueType.SIGN, absent=NO_SIGN),
        Column("bid", ValueType.PRICE),
        Column("ask", ValueType.PRICE),
        Column("candle_open", ValueType.PRICE),
        Column("ratio", ValueType.AMOUNT),
        Column("candle_high", ValueType.PRICE),
        Column("candle_low", ValueType.PRICE),
        # When a candle was complete, or an event's vertical barrier.
        Column("end", ValueType.TIME, absent=-(2**63)),
        Column("target", ValueType.AMOUNT),
        Column("event_id", ValueType.TEXT, absent=None),
    )
}
NUMERIC_COLUMNS = {name: column for name, column in COLUMNS.items() if column.holds is not ValueType.TEXT}
AWAITS_TICK = "awaits_tick"
"""A column that no input gives. It marks events that were put before a tick whose stamp may be wrong."""


def column_named(name: str) -> Column:
    """One of `COLUMNS`, or one of the user's own."""
    return Column(name, ValueType.AMOUNT) if name.startswith(OWN) else COLUMNS[name]


TRADE = RowKind(
    "trade",
    required=("ts", "price", "size"),
    optional=("side", "primary_side", "bid", "ask", "candle_open"),
    has_own_columns=True,
)
QUOTE = RowKind("quote", required=("ts",), optional=("bid", "ask"))
CLOCK = RowKind("clock", required=("ts",))
ADJUSTMENT = RowKind("adjustment", required=("ts", "ratio"))
BREAK = RowKind("break", required=("ts",))
"""An adjustment whose ratio is not known, such as a continuous future's change of contract."""
CANDLE = RowKind(
    "candle",
    required=("ts", "price", "size", "end"),
    optional=("candle_open", "candle_high", "candle_low", "primary_side"),
    written_as={
        "price": "close",
        "size": "volume",
        "candle_open": "open",
        "candle_high": "high",
        "candle_low": "low",
    },
    has_own_columns=True,
)
EVENT = RowKind(
    "event",
    required=("ts",),
    optional=("primary_side", "target", "end", "event_id"),
    written_as={"primary_side": "side", "event_id": "id"},
    has_own_columns=True,
)
ROW_KINDS = (TRADE, QUOTE, CLOCK, ADJUSTMENT, BREAK, CANDLE, EVENT)
"""Frames and snapshots hold the positions, so add only to the end."""


class Tick(NamedTuple):
    """One trade. `ts` is nanoseconds since 1970 UTC and `side` the aggressor's: +1, -1, or 0 if unknown.

    `primary_side` is the side (+1, -1, or 0 for none) that the `external` primary gives from here on.
    `bid` and `ask` are the best prices at the time, if known. `columns` holds values of `features.columns`.
    """

    ts: int
    symbol: str
    price: float
    size: float
    side: int = 0
    primary_side: int | None = None
    bid: float | None = None
    ask: float | None = None
    columns: Mapping[str, float] | None = None


class Candle(NamedTuple):
    """A ready-made bar. `ts` is its stamp, and `end` when it was complete: `ts`, if that is its close."""

    ts: int
    symbol: str
    open: float | None
    high: float | None
    low: float | None
    close: float
    volume: float
    end: int
    primary_side: int | None = None
    columns: Mapping[str, float] | None = None


class GivenEvent(NamedTuple):
    """A time to label, for `events.kind = "given"`. `side`, `target` and `end` override the config."""

    ts: int
    symbol: str
    side: int | None = None
    target: float | None = None
    end: int | None = None
    id: str | None = None
    columns: Mapping[str, float] | None = None


class Quote(NamedTuple):
    """The best bid and ask from `ts` on. A side that is None stands as it was, and one of 0 is empty."""

    ts: int
    symbol: str
    bid: float | None = None
    ask: float | None = None


class Clock(NamedTuple):
    """Says that it is `ts`, so that a quiet symbol's deadlines can pass. With no symbol it speaks for all."""

    ts: int
    symbol: str = NO_SYMBOL


class Adjustment(NamedTuple):
    """A split, dividend or roll from `ts` on. `ratio` is the new price over the old for the same holding."""

    ts: int
    symbol: str
    ratio: float


Row = Tick | Quote | Clock | Adjustment | Candle | GivenEvent
KIND_OF: dict[type[Row], RowKind] = {
    Tick: TRADE,
    Quote: QUOTE,
    Clock: CLOCK,
    Adjustment: ADJUSTMENT,
    Candle: CANDLE,
    GivenEvent: EVENT,
}


class Place(NamedTuple):
    """Where a row came from: a file and line, or a partition and offset."""

    file: str | None = None
    line: int | None = None
    partition: int | None = None
    offset: int | None = None


class Reject(NamedTuple):
    """A row that was not used.

    `reason` is a short snake_case word from a fixed set, fit for a metric label, and `detail` a sentence.
    `raw` holds an unreadable row's text and `payload` an unreadable message's bytes. Only a given event
    has an `event_ts`.
    """

    reason: str
    place: Place = Place()
    symbol: str | None = None
    seq: int | None = None
    ts: int | None = None
    price: float | None = None
    size: float | None = None
    side: int | None = None
    detail: str | None = None
    raw: str | None = None
    payload: bytes | None = None
    bid: float | None = None
    ask: float | None = None
    ratio: float | None = None
    event_ts: int | None = None
    event_id: str | None = None


def nowhere(row: int) -> Place:
    return Place()


@dataclass(frozen=True, slots=True)
class TickBatch:
    """Ticks in arrival order, as columns of one length.

    Row i belongs to `symbols[codes[i]]`; with one symbol, `codes` may be None. `columns` holds those that a
    trade requires, which a quote leaves absent, any others of `COLUMNS`, and the user's own. `place` is asked
    only for rows that the engine holds or rejects. `unread` and `skipped` are what the connector could not
    read or passed over (counts by reason); those rows take no `seq`.
    """

    symbols: Sequence[str]
    codes: NDArray[np.integer[Any]] | None
    columns: Mapping[str, NDArray[Any]]
    place: Callable[[int], Place] = nowhere
    unread: Sequence[Reject] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def empty(cls) -> Self:
        return cls(
            (), np.empty(0, np.int32), {name: np.empty(0, COLUMNS[name].dtype) for name in TRADE.required}
        )

    def __len__(self) -> int:
        return len(self.ts)

    @property
    def ts(self) -> NDArray[np.int64]:
        return self.columns["ts"]

    @property
    def price(self) -> NDArray[np.float64]:
        return self.columns["price"]

    @property
    def size(self) -> NDArray[np.float64]:
        return self.columns["size"]

    def column(self, name: str) -> NDArray[Any]:
        """One that the batch lacks is absent in every row."""
        if name in self.columns:
            return self.columns[name]
        column = column_named(name)
        return np.full(len(self), column.absent, column.dtype)

    def symbol_codes(self) -> NDArray[np.integer[Any]]:
        return np.zeros(len(self), np.int32) if self.codes is None else self.codes

    def take(self, rows: NDArray[np.integer[Any]]) -> "TickBatch":
        """These rows, in this order. `unread` and `skipped` come along."""
        place = self.place
        return replace(
            self,
            codes=None if self.codes is None else self.codes.take(rows),
            columns={name: values.take(rows) for name, values in self.columns.items()},
            place=lambda row: place(int(rows[row])),
        )
