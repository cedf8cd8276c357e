"""The evidence gate: has the model's score predicted returns better than chance could?

Each signal is credited with (score - mean score) x (net return - its mean), both means as of entry.
Overlapping labels are not independent, so credits are summed in blocks at least twice as long as the longest
label, and only blocks that have fully resolved count. The gate opens on their t statistic.
"""

import math
from typing import NamedTuple

import msgspec

FEWEST_BLOCKS, MOST_BLOCKS = 10, 30
# Blocks start short, so that strong skill shows early, and lengthen, so that weak skill shows at all.
SHORTEST_BLOCK, LONGEST_BLOCK = 10, 100
OPENS_AT, CLOSES_AT = 3.0, 1.0


class GateStatus(NamedTuple):
    """A shut gate opens once `evidence` reaches `evidence_needed`.

    `evidence` starts at 1, and luck alone takes it to k at most one time in k. `bets` counts the labelled
    signals for which the model proposed a size.
    """

    trusted: bool
    evidence: float
    evidence_needed: float
    bets: int


class Block(msgspec.Struct, array_like=True):
    """Consecutive signals, whose credits count as one observation."""

    first: int
    size: int = 0
    unresolved: int = 0
    credit: float = 0.0
    # The most signals that entered during the life of one of this block's.
    longest: int = 0


class Gate(msgspec.Struct):
    """Decides whether one symbol's meta-model is trusted."""

    trusted: bool = False
    t: float = 0.0
    signals: int = 0
    # Oldest first. Signals enter the last one.
    unfinished: list[Block] = msgspec.field(default_factory=lambda: [Block(0)])
    finished: list[Block] = []

    def enter(self, oldest_open: int | None) -> int:
        """Numbers a new signal. `oldest_open` is the number of the oldest unresolved one."""
        number, block = self.signals, self.unfinished[-1]
        if block.size >= min(max(number // 20, SHORTEST_BLOCK), LONGEST_BLOCK):
            longest = max(other.longest for other in (*self.finished, *self.unfinished))
            if block.size >= 2 * max(longest, 0 if oldest_open is None else number - oldest_open):
                self.unfinished.append(block := Block(number))
                self._finish_resolved()
        block.size += 1
        block.unresolved += 1
        self.signals += 1
        return number

    def resolve(self, number: int, credit: float) -> None:
        for block in reversed(self.unfinished):
            if block.first <= number:
                block.credit += credit
                block.longest = max(block.longest, self.signals - number)
                block.unresolved -= 1
                break
        if not self.unfinished[0].unresolved:
            self._finish_resolved()

    def status(self) -> GateStatus:
        return GateStatus(self.trusted, math.exp(min(max(self.t, 0.0), 7.0)), 20.0, self.signals)

    def _finish_resolved(self) -> None:
        while len(self.unfinished) > 1 and not self.unfinished[0].unresolved:
            self.finished = [*self.finished[1 - MOST_BLOCKS :], self.unfinished.pop(0)]
            self.t = _t_statistic(self.finished)
            if len(self.finished) >= FEWEST_BLOCKS:
                # Old luck or old skill must not hold the gate open while the latest blocks lose.
                lately = sum(block.credit for block in self.finished[-FEWEST_BLOCKS:]) > 0
                self.trusted = lately and (self.t >= CLOSES_AT if self.trusted else self.t > self._needed())

    def _needed(self) -> float:
        """A t from few blocks has fat tails. This is about the same chance as OPENS_AT has with the most."""
        blocks = max(len(self.finished), FEWEST_BLOCKS)
        return OPENS_AT + 8 * (1 / (blocks - 1) - 1 / (MOST_BLOCKS - 1))


def _t_statistic(blocks: list[Block]) -> float:
    if len(blocks) < 2:
        return 0.0
    total = math.fsum(block.credit for block in blocks)
    mean = total / sum(block.size for block in blocks)
    squares = math.fsum((block.credit - mean * block.size) ** 2 for block in blocks)
    return total / math.sqrt(squares * len(blocks) / (len(blocks) - 1)) if squares > 0 else 0.0
