"""What the gate of a pool adds, since its symbols share one model and may move together.

Each symbol's gain compounds at its own bar close. Had they all gained on one market move, that would count as
many pieces of evidence. So each gain is also charged for its covariance with the gains that the others made
over the same time. Those products sum to Hayashi and Yoshida's estimate for prices seen at different times.
"""

from firsttouch.engine.models import means
from firsttouch.engine.models.means import MEAN
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Record, RecordType

# In bars of every symbol. A steady edge is no covariance, so gains count from their mean, which starts at 0.
BARS_OF_NO_GAIN, BARS_REMEMBERED = 3.0, 100.0

POOL = RecordType(
    # The symbols that have running bets: now, and usually.
    symbols=INT,
    breadth=MEAN,
    gain=MEAN,
    # The sum of all gains, each less the mean.
    surprises=FLOAT,
    # Negative covariance earns nothing, but is set against the next that is positive.
    credit=FLOAT,
)


def is_sound(pool: Record) -> bool:
    """Whether a stored one can go on."""
    breadth = pool["breadth"]
    return bool(pool["credit"] >= 0 and (breadth["value"] >= 1 or not breadth["weight"]))


@compiled
def add_bet(pool: Record, holdings: Record, keep: float) -> None:
    """Before the bet joins the holdings."""
    if not holdings.running:
        pool.symbols += 1
        if not holdings.unmarked_gain:
            holdings.surprises_at_mark = pool.surprises
    means.add(pool.breadth, float(pool.symbols), keep)


@compiled
def covariance(pool: Record, holdings: Record, gain: float) -> float:
    """Takes in a symbol's gain, and gives what it is charged for."""
    breadth, mean = pool.breadth.value, pool.gain
    surprise = gain - mean.value * mean.weight / (mean.weight + BARS_OF_NO_GAIN * breadth)
    keep = 1 - 1 / (BARS_REMEMBERED * breadth)
    means.add(mean, gain, keep)
    net = surprise * (pool.surprises - holdings.surprises_at_mark) - keep * pool.credit
    holdings.surprises_at_mark = pool.surprises = pool.surprises + surprise
    pool.credit = max(-net, 0.0)
    return float(max(net, 0.0))
