"""A symbol's position: the mean of side x bet size over its running bets that have a size.

It follows the models, which set the sizes, and so runs after the loop and not in it.
"""

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.operators.compiled import entry_point
from firsttouch.engine.operators.record import FLOAT, INT, Records, RecordType, unstored

# Sizes are summed as whole numbers of this part of 1, so that bets that end leave no rounding behind.
_UNITS = 2.0**40

POSITION = RecordType(
    params=unstored(step=FLOAT), transient=unstored(units=INT, bets=INT), value=FLOAT, ts=INT
)

# A bet that starts (`bets` is +1) or ends (-1). `net` fills in `position`.
CHANGE = RecordType(symbol=INT, input_row=INT, ts=INT, known_ts=INT, units=INT, bets=INT, position=FLOAT)

_ONLY_POSITION = RecordType(position=POSITION)


def units_of(signed_sizes: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.rint(signed_sizes * _UNITS).astype(np.int64)


@entry_point
def net(symbols: Records, changes: Records) -> int:
    """Applies changes that are in order. Moves those that alter a position to the front, and counts them."""
    count = 0
    for number in range(len(changes)):
        change = changes[number]
        position = symbols[change.symbol].position
        running, step = position.transient, position.params.step
        running.units += change.units
        running.bets += change.bets
        if number + 1 < len(changes):
            # What one tick changes at one time is one order.
            following = changes[number + 1]
            same_row = following.input_row == change.input_row and following.symbol == change.symbol
            if same_row and following.ts == change.ts:
                continue
        mean = running.units / running.bets / _UNITS if running.bets else 0.0
        # The second rounding turns 3 x 0.1 into 0.3, and adding 0.0 turns -0.0 into 0.0.
        value = np.rint(np.rint(mean / step) * step * 1e12) / 1e12 if step else mean
        value = min(max(value, -1.0), 1.0) + 0.0
        if value != position.value:
            # A held tick can reveal a deadline that lies before the last row.
            position.value, position.ts = value, min(max(change.ts, position.ts), change.known_ts)
            change.position, change.ts = value, position.ts
            changes[count] = change
            count += 1
    return count


def from_bets(
    starts: NDArray[np.int64], ends: NDArray[np.int64], signed_sizes: NDArray[np.float64], step: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The times and values of the positions that one symbol's bets add up to. NEVER ends no bet."""
    sized = signed_sizes != 0
    ended = sized & (ends < NEVER)
    changes = CHANGE.zeros(int(sized.sum() + ended.sum()))
    changes["ts"] = changes["known_ts"] = np.concatenate([starts[sized], ends[ended]])
    changes["units"] = units_of(np.concatenate([signed_sizes[sized], -signed_sizes[ended]]))
    changes["bets"] = np.repeat([1, -1], [sized.sum(), ended.sum()])
    changes = changes[np.argsort(changes["ts"], kind="stable")]
    symbol = _ONLY_POSITION.zeros(1)
    symbol["position"]["params"]["step"] = step
    changes = changes[: net(symbol, changes)]
    return changes["ts"], changes["position"]
