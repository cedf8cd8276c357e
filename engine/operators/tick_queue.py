"""The ticks that a symbol holds until the screen can judge them."""

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.operators.compiled import hot, python_and_compiled
from firsttouch.engine.operators.intrinsics import copy_fields
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, Records, RecordType, unstored
from firsttouch.engine.ticks import ADJUSTMENT, BREAK, CANDLE, CLOCK, EVENT, NUMERIC_COLUMNS, QUOTE, ROW_KINDS

QUOTE_ROW, CLOCK_ROW, ADJUSTMENT_ROW, BREAK_ROW = map(ROW_KINDS.index, (QUOTE, CLOCK, ADJUSTMENT, BREAK))
CANDLE_ROW, EVENT_ROW = map(ROW_KINDS.index, (CANDLE, EVENT))
NO_SEQ = -1
"""A row that is no tick has this seq, or a lower one."""
# More than the screen ever needs to judge the oldest.
CAPACITY = 34

ROW = RecordType(
    transient=unstored(input_row=INT),
    seq=INT,
    **{
        name: Field(FLOAT if column.is_float else INT, default=column.absent)
        for name, column in NUMERIC_COLUMNS.items()
    },
)

# The held ticks themselves lie apart, oldest first, since routine ticks never touch them.
QUEUE = RecordType(
    held=INT,
    # The first tick that the symbol used.
    first=ROW,
    # A clock row that was far ahead, and that the next row will confirm or not.
    doubts_clock_row=Field(INT, default=0),
    clock_row=Field(ROW, default=0),
)


@hot
def drop_oldest(queue: Record, held: Records) -> None:
    queue.held -= 1
    for position in range(queue.held):
        copy_fields(held[position + 1], held[position])


@hot
def earliest_ts(queue: Record, held: Records) -> int:
    earliest = NEVER
    for position in range(queue.held):
        earliest = min(earliest, held[position].ts)
    return earliest


@python_and_compiled
def first_tick_is_alone(symbol: Record) -> bool:
    """Whether the first tick can still be rejected: no other has been used, and it has closed no bar."""
    return bool(
        symbol["clock"]["started"]
        and symbol["screen"]["seq"] == symbol["queue"]["first"]["seq"]
        and symbol["history"]["bars"] == 0
    )


def undecided_rows(symbol: Record, held: Records) -> list[Record]:
    """The rows that may yet be rejected."""
    queue = symbol["queue"]
    first = [queue["first"]] if first_tick_is_alone(symbol) else []
    return [*first, *held[: queue["held"]], *([queue["clock_row"]] if queue["doubts_clock_row"] else [])]
