"""The memory that the compiled loop works on: one record for each symbol, and arrays that all share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.operators import (
    barriers,
    bars,
    cusum,
    history,
    market,
    primaries,
    screen,
    thresholds,
    volatility,
)
from firsttouch.engine.operators.compiled import FLOAT, INT, Records, record

# A symbol's second book holds the side-less barriers that the online primary learns from.
SIGNALS, LESSONS = range(2)

SYMBOL = record(
    # Every tick touches the first four, so they lie together.
    watch=record(room=record(upper=FLOAT, lower=FLOAT, due=INT)),
    screen=screen.SCREEN,
    bar=bars.BAR,
    primary=primaries.PRIMARY,
    rule=record(
        books=INT,
        fixed_target=FLOAT,
        min_target=FLOAT,
        dollars_per_size=FLOAT,
        dollars_per_value=FLOAT,
        fracdiff_order=FLOAT,
        plan_start=INT,
        plan_stop=INT,
        own_features=INT,
    ),
    room=record(unplaced=INT),
    threshold=thresholds.THRESHOLD,
    history=history.HISTORY,
    volatility=volatility.VOLATILITY,
    cusum=cusum.CUSUM,
    membership=market.MEMBERSHIP,
    counts=record(
        bars_with_volatility=INT,
        events=INT,
        without_target=INT,
        without_side=INT,
        rejected=(INT, len(screen.REASONS)),
    ),
    books=(barriers.BOOK, 2),
    queue=screen.QUEUE,
)

# In all outputs, `row` is the place in the batch of the tick that made the row known.
CLOSED_BAR = record(
    symbol=INT,
    row=INT,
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
)
REJECTED_TICK = record(symbol=INT, row=INT, reason=INT, tick=screen.TICK)

CURSOR = record(
    # The next tick to read, and where in the batch the columns in hand begin.
    position=INT,
    first_row=INT,
    # The symbol whose tick is under way, or -1, with that tick's row and the time at which it is known.
    symbol=INT,
    row=INT,
    now=INT,
    # The signal that this tick may open, or -1.
    candidate=INT,
    # How full the outputs and the stack of free signal rows are.
    bars=INT,
    entered=INT,
    labels=INT,
    rejects=INT,
    free=INT,
    # Set when a tick stays held, so that its place can be noted before the batch is gone.
    unplaced=INT,
)


class Memory(NamedTuple):
    cursor: Records
    symbols: Records
    markets: Records
    plans: Records
    past: Records
    slots: Records
    # A signal keeps its row of `signals` and `features` from its event until Python has collected its label.
    signals: Records
    features: NDArray[np.float64]
    free: NDArray[np.int64]
    bars: Records
    entered: NDArray[np.int64]
    labels: Records
    rejects: Records


class Columns(NamedTuple):
    """Ticks for the loop. `indexes[codes[i]]` is the symbol's place in memory, or -1 if it has none yet."""

    indexes: NDArray[np.int32]
    codes: NDArray[np.int32]
    ts: NDArray[np.int64]
    price: NDArray[np.float64]
    size: NDArray[np.float64]
    side: NDArray[np.int8]
    call: NDArray[np.int8]
    bare: bool
    """The ticks came with no sides and no calls."""
