"""What the compiled loop works on: one record for each symbol, arrays that all share, and the input."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.operators import (
    adjustments,
    barriers,
    bars,
    candles,
    clocks,
    cusum,
    fills,
    gaps,
    history,
    labels,
    market,
    positions,
    primaries,
    quotes,
    screen,
    sessions,
    signals,
    thresholds,
    tick_queue,
    volatility,
    waiting_events,
)
from firsttouch.engine.operators.record import FLOAT, INT, Field, Records, RecordType, unstored
from firsttouch.engine.ticks import AWAITS_TICK, NUMERIC_COLUMNS

# A symbol tracks its signals' barriers and, for a primary that learns, side-less ones at every event.
TRACKERS = ("signals", "primary_labels")
SIGNALS, PRIMARY_LABELS = range(len(TRACKERS))

SYMBOL = RecordType(
    # Every tick touches the first five, so they lie together.
    # The fast path takes a tick between these prices and before `until`, and a quote before `quotes_until`.
    # At `due`, time alone would end a bet or a bar.
    limits=unstored(upper=FLOAT, lower=FLOAT, until=INT, quotes_until=INT, due=INT),
    clock=clocks.CLOCK,
    screen=screen.SCREEN,
    bar=bars.BAR,
    primary=primaries.PRIMARY,
    quote=Field(quotes.BEST_QUOTE, default=0),
    params=unstored(
        trackers=INT,
        fixed_target=FLOAT,
        min_target=FLOAT,
        dollars_per_size=FLOAT,
        dollars_per_value=FLOAT,
        fracdiff_order=FLOAT,
        # The symbol's rows of `Arrays.feature_plans`.
        plan_start=INT,
        plan_stop=INT,
        # Whether each event needs Python, for the primary or for the user's own features.
        asks_python=INT,
        has_model=INT,
    ),
    # The last snapshot holds the trading hours for ticks before `hours_stored_until`.
    transient=unstored(has_undecided_rows=INT, hours_stored_until=INT),
    threshold=thresholds.THRESHOLD,
    history=history.HISTORY,
    volatility=volatility.VOLATILITY,
    cusum=cusum.CUSUM,
    membership=market.MEMBERSHIP,
    counts=RecordType(
        bars_with_volatility=INT,
        events=INT,
        without_target=INT,
        without_side=INT,
        rejected=Field(INT, tuple(screen.REASONS), default=0),
        outside_session=Field(INT, default=0),
        quoted_closes=Field(INT, default=0),
        closes_outside_quote=Field(INT, default=0),
        pauses=Field(INT, default=0),
        breaks=Field(INT, default=0),
        rejected_other=Field(INT, tuple(screen.REASONS), default=0),
        rejected_quotes=Field(INT, tuple(screen.REASONS), default=0),
        rejected_events=Field(INT, tuple(screen.REASONS), default=0),
    ),
    candle=Field(candles.CANDLE, default=0),
    waiting_events=waiting_events.WAITING_EVENTS,
    gaps=Field(gaps.GAPS, default=0),
    jump=Field(clocks.JUMP, default=0),
    passed=Field(clocks.PASSED, default=0),
    session=Field(sessions.SESSION, default=0),
    adjustments=Field(adjustments.ADJUSTMENTS, default=0),
    last_signal=Field(signals.LAST_SIGNAL, default=-1),
    # The quote at the session's close, once one of the next session has come.
    closing_quote=Field(quotes.BEST_QUOTE, default=0),
    fills=fills.FILLS,
    position=Field(positions.POSITION, default=0),
    results=labels.RESULTS,
    trackers=Field(barriers.TRACKER, TRACKERS),
    first_moves=screen.FIRST_MOVES,
    queue=tick_queue.QUEUE,
)

# A feature to compute: its position in the registry, and its column in `Arrays.features`. For one of the
# user's own columns the number is OWN_COLUMN, and the window is its position in `Arrays.own_values`.
OWN_COLUMN = -1
FEATURE_PLAN = RecordType(number=INT, window=INT, column=INT, needs_side=INT)

# In all outputs, `input_row` is the position in its batch of the tick that made the row known.
CLOSED_BAR = RecordType(
    symbol=INT,
    input_row=INT,
    start_seq=INT,
    end_seq=INT,
    start_ts=INT,
    ts=INT,
    open=FLOAT,
    high=FLOAT,
    low=FLOAT,
    close=FLOAT,
    volume=FLOAT,
    dollar_volume=FLOAT,
    vwap=FLOAT,
    ticks=INT,
    buy_volume=FLOAT,
    threshold=FLOAT,
    volatility=FLOAT,
    adjustment=FLOAT,
)
# For a late tick, `suspect` is the earlier row whose stamp may be the wrong one. A given event is in
# its `signal` row, and not in `row`.
REJECTED_ROW = RecordType(
    symbol=INT,
    input_row=INT,
    reason=INT,
    signal=INT,
    row=tick_queue.ROW,
    suspect=RecordType(symbol=INT, seq=INT, ts=INT),
)

# What the models and the position must hear of, in the order in which it became known.
BAR_CLOSED, EVENT_CAME, SIGNAL_MADE, SIGNAL_DROPPED, ENTRY_FILLED, BET_ENDED, LABELLED, PRIMARY_LABELLED = (
    range(8)
)
UPDATE = RecordType(
    what=INT,
    symbol=INT,
    input_row=INT,
    known_ts=INT,
    # The signal's row. A closed bar has none.
    signal=INT,
    # When an ended bet's exit order left. The order's own time may later go back with the clock.
    exit_order_ts=INT,
    # For a closed bar, the price at which running bets are valued.
    mark=FLOAT,
)

# Where the loop stands, so that it can return to Python at any point and go on.
CURSOR = RecordType(
    # The next tick to read in the chunk, and the chunk's start in its batch.
    position=INT,
    chunk_start=INT,
    # The symbol whose tick is under way, or -1, and that tick's position in the batch.
    symbol=INT,
    input_row=INT,
    # The row of the signal that this tick may open, or -1, and the position of its update.
    candidate=INT,
    candidate_update=INT,
    # The row in hand, and whether the symbol has yet to take it.
    row=tick_queue.ROW,
    has_row=INT,
    awaits_tick=INT,
    # Time that is to pass for the symbol with no tick of its own.
    passing=RecordType(due=INT, is_implied=INT, ts=INT, known_ts=INT),
    # The time of the event in hand, if that need not wait for a later row.
    events_due_ts=INT,
    # The ranks of the members of its group for which the tick of `source` has yet to let time pass.
    visit=RecordType(next=INT, stop=INT, market=INT, source=INT, ts=INT, known_ts=INT),
    # The number of symbols, and how many of them a clock row for every symbol has yet to reach.
    symbols=INT,
    unreached=INT,
    # How full the outputs and the stack of free signal rows are.
    bars=INT,
    updates=INT,
    rejects=INT,
    free=INT,
    # Set when a tick may be rejected later, so that its place is noted before the batch is gone.
    has_undecided_rows=INT,
    # Sends every tick down the full path, to check the fast path against it.
    skips_fast_path=INT,
)


class Arrays(NamedTuple):
    """All the memory of the compiled loop."""

    cursor: Records
    symbols: Records
    by_name: NDArray[np.int64]
    held: Records
    own_values: NDArray[np.float64]
    markets: Records
    schedules: Records
    intervals: Records
    feature_plans: Records
    past: Records
    slots: Records
    # A signal keeps its row of `signals` and `features` from its event until Python has collected its label.
    signals: Records
    features: NDArray[np.float64]
    free: NDArray[np.int64]
    # The outputs.
    bars: Records
    updates: Records
    rejects: Records


EVERY_SYMBOL = -2
CHUNK_COLUMNS = ("codes", AWAITS_TICK, *NUMERIC_COLUMNS)

if TYPE_CHECKING:
    Chunk = Any
else:
    Chunk = namedtuple(
        "Chunk", ["indexes", *CHUNK_COLUMNS, "own_values", "column_bits", "required_only", "has_quotes"]
    )
"""Ticks for the loop, with an array for every input column.

`indexes[codes[i]]` is the position of row i's symbol in `Arrays.symbols`, -1 if it has none yet,
or EVERY_SYMBOL.
`own_values` has a column for each of the user's own, or no rows if the input gave none of them.
`column_bits` has a bit set for each of CHUNK_COLUMNS that the input gave. `required_only` says that it gave
none of the optional ones, and `has_quotes` that it gave a kind, a bid or an ask.
"""
