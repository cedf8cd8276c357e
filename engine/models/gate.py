"""The evidence gate: have the proposed bets made money, net, beyond luck?

The test is an e-process. A few imaginary accounts hold the proposed bets, each at its own leverage, and start
with a wealth of 1 between them. If the bets make nothing, the chance that this wealth ever reaches 20 is at
most 1 in 20, however long it is watched (Ville's inequality).

Wealth compounds once a bar, on the move of all running bets together. So bets that overlap count once, and a
bet that is losing counts before it ends.
"""

import math
from typing import NamedTuple

from firsttouch.engine.models import means, pooled_gate
from firsttouch.engine.models.means import MEAN
from firsttouch.engine.operators.compiled import compiled
from firsttouch.engine.operators.record import FLOAT, INT, Field, Record, RecordType

OPENS_AT, CLOSES_AT = 20.0, 3.0
# Wealth above this is dropped, so that old profits cannot hold the gate open for long.
MOST_EVIDENCE = 200.0
LEVERAGES = (0.04, 0.1, 0.25, 0.6)
# Half of the starting wealth is paid in bet by bet, ever more slowly, so that a late edge can still show.
HELD_BACK, PAY_IN_BETS = 0.5, 20.0
USUAL_KEEP = 1 - 1 / 100
LARGEST_RELATIVE_SIZE = 2.0
# A target may be as near to 0 as a float can be. With this floor no weight, or square of a gain, overflows.
SMALLEST_MOVE = 1e-60


class GateStatus(NamedTuple):
    """A shut gate opens once `evidence` reaches `evidence_needed`.

    `evidence` starts at 1, and luck alone takes it to k at most one time in k. `bets` counts the labelled
    signals for which the model proposed a size.
    """

    trusted: bool
    evidence: float
    evidence_needed: float
    bets: int


UNTRIED = GateStatus(trusted=False, evidence=1.0, evidence_needed=OPENS_AT, bets=0)

# A proposal that has no label yet. Its weight never changes, so its moves sum to weight x net return.
BET = RecordType(
    weight=FLOAT,
    side=INT,
    # Charged at entry, or many running bets could show a profit that their exits will take away.
    exit_cost=FLOAT,
    # NaN until the entry has filled.
    entry_fill=FLOAT,
)

# One symbol's proposed bets together.
HOLDINGS = RecordType(
    running=INT,
    # The price at which the filled bets were last valued, what they gain if it rises by 1, and what fills
    # have added since.
    mark=FLOAT,
    exposure=FLOAT,
    unmarked_gain=FLOAT,
    # In a pool: its `surprises` when they were last valued.
    surprises_at_mark=FLOAT,
)

# Decides whether a symbol's or a pool's proposed bets are placed.
GATE = RecordType(
    trusted=INT,
    wealths=Field(FLOAT, len(LEVERAGES)),
    held_back=FLOAT,
    labelled=INT,
    running=INT,
    squared_size=MEAN,
    concurrency=MEAN,
    is_pooled=INT,
    pool=pooled_gate.POOL,
)


def start(gate: Record, *, is_pooled: bool) -> None:
    gate["wealths"], gate["held_back"] = (1 - HELD_BACK) / len(LEVERAGES), HELD_BACK
    gate["is_pooled"] = is_pooled


def status(gate: Record) -> GateStatus:
    evidence = math.fsum(gate["wealths"].tolist()) + float(gate["held_back"])
    return GateStatus(bool(gate["trusted"]), evidence, OPENS_AT, int(gate["labelled"]))


def is_sound(gate: Record) -> bool:
    """Whether a stored one can go on."""
    return (
        all(0 <= wealth <= MOST_EVIDENCE + HELD_BACK for wealth in gate["wealths"])
        and 0 < gate["held_back"] <= HELD_BACK
        and min(gate["squared_size"]["value"], gate["concurrency"]["value"]) >= 0
        and pooled_gate.is_sound(gate["pool"])
    )


@compiled
def propose(gate: Record, holdings: Record, bet: Record, size: float, usual_move: float) -> None:
    """Takes on a bet whose side and exit cost are set. `usual_move` is what such a bet tends to win or lose.

    Its weight is relative to the usual size, move and overlap, so that one set of leverages suits any
    settings.
    """
    usual_move = max(usual_move, SMALLEST_MOVE)
    if gate.is_pooled:
        pooled_gate.add_bet(gate.pool, holdings, USUAL_KEEP)
        # The best weight lies between those for symbols that move as one and for independent ones.
        usual_move /= math.sqrt(gate.pool.breadth.value)
    gate.running += 1
    holdings.running += 1
    means.add(gate.squared_size, size * size, USUAL_KEEP)
    means.add(gate.concurrency, float(gate.running), USUAL_KEEP)
    relative_size = min(size / math.sqrt(gate.squared_size.value), LARGEST_RELATIVE_SIZE)
    bet.weight, bet.entry_fill = relative_size / (usual_move * gate.concurrency.value), math.nan

    held_back = HELD_BACK / (1 + math.log1p((gate.labelled + gate.running) / PAY_IN_BETS))
    share, gate.held_back = (gate.held_back - held_back) / len(LEVERAGES), held_back
    for account in range(len(LEVERAGES)):
        gate.wealths[account] += share


@compiled
def fill_entry(holdings: Record, bet: Record, price: float) -> None:
    if not holdings.exposure:
        holdings.mark = price
    bet.entry_fill = price
    holdings.exposure += bet.weight * bet.side / price
    holdings.unmarked_gain += _marked_gain(holdings, bet)


@compiled
def settle(gate: Record, holdings: Record, bet: Record, net_ret: float) -> None:
    gate.labelled += 1
    gate.running -= 1
    holdings.running -= 1
    holdings.unmarked_gain += bet.weight * net_ret - _marked_gain(holdings, bet)
    if holdings.running:
        holdings.exposure -= bet.weight * bet.side / bet.entry_fill
    else:
        holdings.exposure = 0.0
        gate.pool.symbols -= gate.is_pooled


@compiled
def close_bar(gate: Record, holdings: Record, mark: float) -> None:
    if holdings.running or holdings.unmarked_gain:
        gain = holdings.unmarked_gain + holdings.exposure * (mark - holdings.mark)
        holdings.mark, holdings.unmarked_gain = mark, 0.0
        _compound(gate, gain, pooled_gate.covariance(gate.pool, holdings, gain) if gate.is_pooled else 0.0)


@compiled
def _marked_gain(holdings: Record, bet: Record) -> float:
    return float(bet.weight * (bet.side * (holdings.mark / bet.entry_fill - 1) - bet.exit_cost))


@compiled
def _compound(gate: Record, gain: float, covariance: float) -> None:
    wealths, total, rounding = gate.wealths, 0.0, 0.0
    for account in range(len(LEVERAGES)):
        leverage, wealth = LEVERAGES[account], wealths[account]
        if covariance > 0:
            wealth *= math.exp(-leverage * leverage * covariance)
        wealths[account] = wealth = wealth * _growth(leverage * gain)
        # Neumaier's compensated sum, so that the total agrees with `math.fsum` in `status`.
        rounding += max(total, wealth) - (total + wealth) + min(total, wealth)
        total += wealth
    total += rounding
    if total > MOST_EVIDENCE:
        for account in range(len(LEVERAGES)):
            wealths[account] = wealths[account] * MOST_EVIDENCE / total
    gate.trusted = total + gate.held_back >= (CLOSES_AT if gate.trusted else OPENS_AT)


@compiled
def _growth(change: float) -> float:
    """1 + change, bent so that it stays above 0. Gains are bent as much as losses, so gaps favour neither."""
    if -0.5 <= change <= 0.5:
        return 1 + change
    left = 0.5 * math.exp(1 - 2 * abs(change))
    return left if change < 0 else 2 - left
