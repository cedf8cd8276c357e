"""The evidence gate: have the proposed bets made money, net, beyond luck?

The test is an e-process. A few imaginary accounts hold the proposed bets, each at its own leverage, and start
with a wealth of 1 between them. If the bets make nothing, the chance that this wealth ever reaches 20 is at
most 1 in 20, however long it is watched (Ville's inequality).

Wealth compounds once a bar, on the move of all running bets together. So bets that overlap count once, and a
bet that is losing counts before it ends.
"""

import math
from typing import NamedTuple

import msgspec

from firsttouch.engine.models.calibration import Mean

OPENS_AT, CLOSES_AT = 20.0, 3.0
# Wealth above this is dropped, so that old profits cannot hold the gate open for long.
MOST_EVIDENCE = 200.0
LEVERAGES = (0.04, 0.1, 0.25, 0.6)
# Half of the starting wealth is paid in bet by bet, ever more slowly, so that a late edge can still show.
HELD_BACK, PAY_IN_BETS = 0.5, 20.0
USUAL_KEEP = 1 - 1 / 100
LARGEST_RELATIVE_SIZE = 2.0


class GateStatus(NamedTuple):
    """A shut gate opens once `evidence` reaches `evidence_needed`.

    `evidence` starts at 1, and luck alone takes it to k at most one time in k. `bets` counts the labelled
    signals for which the model proposed a size.
    """

    trusted: bool
    evidence: float
    evidence_needed: float
    bets: int


class ProposedBet(msgspec.Struct, array_like=True):
    """A proposal that has no label yet. Its weight never changes, so its moves sum to weight x net return."""

    weight: float
    side: int
    # Charged at entry, or many running bets could show a profit that their exits will take away.
    exit_cost: float
    entry_fill: float | None = None


class Holdings(msgspec.Struct):
    """One symbol's proposed bets that have no label yet, by the signal's key."""

    running: dict[int, ProposedBet] = {}
    # The price at which the filled bets were last valued, what they gain if it rises by 1, and what fills
    # have added since.
    mark: float = 0.0
    exposure: float = 0.0
    unmarked_gain: float = 0.0
    # For a pooled gate: its `surprises` when they were last valued.
    surprises_at_mark: float = 0.0

    def fill_entry(self, key: int, price: float) -> None:
        if bet := self.running.get(key):
            if not self.exposure:
                self.mark = price
            bet.entry_fill = price
            self.exposure += bet.weight * bet.side / price
            self.unmarked_gain += self._marked_gain(bet, price)

    def settle(self, key: int, net_ret: float) -> None:
        bet = self.running.pop(key)
        assert bet.entry_fill is not None
        self.unmarked_gain += bet.weight * net_ret - self._marked_gain(bet, bet.entry_fill)
        self.exposure = self.exposure - bet.weight * bet.side / bet.entry_fill if self.running else 0.0

    def _marked_gain(self, bet: ProposedBet, entry_fill: float) -> float:
        return bet.weight * (bet.side * (self.mark / entry_fill - 1) - bet.exit_cost)


class Gate(msgspec.Struct):
    """Decides whether one symbol's proposed bets are placed."""

    trusted: bool = False
    wealths: list[float] = msgspec.field(
        default_factory=lambda: [(1 - HELD_BACK) / len(LEVERAGES)] * len(LEVERAGES)
    )
    held_back: float = HELD_BACK
    labelled: int = 0
    running: int = 0
    squared_size: Mean = msgspec.field(default_factory=Mean)
    concurrency: Mean = msgspec.field(default_factory=Mean)

    def propose(
        self, holdings: Holdings, key: int, side: int, size: float, usual_move: float, exit_cost: float
    ) -> None:
        """Takes on a bet. `usual_move` is the return that such a bet tends to win or lose.

        Its weight is relative to the usual size, move and overlap, so that one set of leverages suits any
        settings.
        """
        self.running += 1
        self.squared_size.add(size * size, USUAL_KEEP)
        self.concurrency.add(self.running, USUAL_KEEP)
        relative_size = min(size / math.sqrt(self.squared_size.value), LARGEST_RELATIVE_SIZE)
        weight = relative_size / (usual_move * self.concurrency.value)
        holdings.running[key] = ProposedBet(weight, side, exit_cost)

        held_back = HELD_BACK / (1 + math.log1p((self.labelled + self.running) / PAY_IN_BETS))
        share, self.held_back = (self.held_back - held_back) / len(LEVERAGES), held_back
        self.wealths = [wealth + share for wealth in self.wealths]

    def settle(self, holdings: Holdings, key: int, net_ret: float) -> None:
        if key in holdings.running:
            holdings.settle(key, net_ret)
            self.labelled += 1
            self.running -= 1

    def close_bar(self, holdings: Holdings, mark: float) -> None:
        if holdings.running or holdings.unmarked_gain:
            gain = holdings.unmarked_gain + holdings.exposure * (mark - holdings.mark)
            holdings.mark, holdings.unmarked_gain = mark, 0.0
            self._compound(holdings, gain)

    def status(self) -> GateStatus:
        return GateStatus(self.trusted, math.fsum(self.wealths) + self.held_back, OPENS_AT, self.labelled)

    def is_sound(self) -> bool:
        """Whether a stored one can go on."""
        are_wealths = len(self.wealths) == len(LEVERAGES) and all(0 <= one < math.inf for one in self.wealths)
        return are_wealths and min(self.labelled, self.running) >= 0

    def _compound(self, holdings: Holdings, gain: float) -> None:
        wealths = [
            wealth * (1 + change if -0.5 <= (change := leverage * gain) <= 0.5 else _large_growth(change))
            for wealth, leverage in zip(self.wealths, LEVERAGES, strict=True)
        ]
        total = math.fsum(wealths)
        self.wealths = [one * MOST_EVIDENCE / total for one in wealths] if total > MOST_EVIDENCE else wealths
        self.trusted = total + self.held_back >= (CLOSES_AT if self.trusted else OPENS_AT)


def _large_growth(change: float) -> float:
    """Bends 1 + change so that it stays above 0. Gains are bent as much as losses, so gaps favour neither."""
    left = 0.5 * math.exp(1 - 2 * abs(change))
    return left if change < 0 else 2 - left
