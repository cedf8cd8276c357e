"""The ticks that a symbol holds until the screen can judge them."""

from firsttouch.engine.operators.compiled import compiled, python_and_compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType, unstored
from firsttouch.engine.ticks import COLUMNS

CONFIRMATIONS = 3
NO_SEQ = -1
"""The seq of a row that is no tick."""

TICK = RecordType(
    transient=unstored(input_row=INT),
    seq=INT,
    **{
        name: Field(FLOAT if column.is_float else INT, default=column.absent)
        for name, column in COLUMNS.items()
    },
)

QUEUE = RecordType(
    held=INT,
    # Oldest first. A snapshot has these in a table of their own.
    ticks=Field(TICK, CONFIRMATIONS + 1, stored=False),
    # The first tick that the symbol used.
    first=TICK,
)


@compiled
def drop_oldest(queue: Record) -> None:
    queue.held -= 1
    for position in range(queue.held):
        queue.ticks[position] = queue.ticks[position + 1]


@python_and_compiled
def first_tick_is_alone(symbol: Record) -> bool:
    """Whether the first tick can still be rejected: no other has been used, and it has closed no bar."""
    return bool(
        symbol["clock"]["started"]
        and symbol["screen"]["seq"] == symbol["queue"]["first"]["seq"]
        and symbol["history"]["bars"] == 0
    )


def undecided_ticks(symbol: Record) -> list[Record]:
    """The ticks that may yet be rejected."""
    queue = symbol["queue"]
    return [*([queue["first"]] if first_tick_is_alone(symbol) else []), *queue["ticks"][: queue["held"]]]
