"""Divides a replay's files into shares that have no symbol in common, going by each file's first rows."""

from collections import defaultdict
from dataclasses import dataclass, field

from firsttouch.connectors.replay.jobs.work import files_of, require_worth_it, slowness_of, work_of
from firsttouch.connectors.replay.jobs.workers import MAX_JOBS, OneProcess
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.connectors.sources.ordering.merge_keys import LATEST
from firsttouch.connectors.sources.reading import Reading
from firsttouch.engine.config.config import Config

_SMALLEST_SHARE = 4 * 2**20
"""Smaller symbols are bundled, since a job has a fixed cost. Larger ones stay apart, and need no merge."""
_FEWEST_SHARES = 16


@dataclass
class Share:
    """The files of one job, and the groups that they seem to hold."""

    inputs: set[TickInput] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    work: int = 0

    def add(self, other: "Share") -> None:
        self.inputs |= other.inputs
        self.groups |= other.groups
        self.work += other.work


def group_of(symbol: str, config: Config) -> str:
    """A symbol's venues stay together too, since which of them has the plain name depends on all."""
    return config.group_of(symbol if config.is_grouped(symbol) else symbol.partition("@")[0] or symbol)


def divide(reading: Reading, config: Config, *, is_local: bool) -> list[Share]:
    """In the order in which their files start. They do not depend on the number of jobs."""
    total, slowness = work_of(files_of(reading.inputs)), slowness_of(config)
    if len(reading.inputs) == 1:
        raise OneProcess("each job would have to read the whole of the one file; give a file for each symbol")
    if is_local:
        require_worth_it(total / 2 * slowness)
    separate = _separate([*_by_start(reading.trades.inputs), *_by_start(reading.quotes.inputs)], config)
    if len(separate) < 2 or reading.two_names:
        raise OneProcess(_why_one(reading.inputs, config))
    if is_local:
        require_worth_it((total - max(one.work for one in separate)) * slowness)

    least = max(total / MAX_JOBS, min(_SMALLEST_SHARE / slowness, total / _FEWEST_SHARES))
    shares = [Share()]
    for one in separate:
        if shares[-1].inputs and max(shares[-1].work, one.work) >= least:
            shares.append(Share())
        shares[-1].add(one)
    return shares


def _by_start(inputs: list[TickInput]) -> list[TickInput]:
    """As one job ranks them, where their rows have equal times."""
    return sorted(inputs, key=lambda one: one.start.keys[0] if len(one.start.keys) else LATEST)


def _separate(inputs: list[TickInput], config: Config) -> list[Share]:
    """The smallest shares: files belong together if they have a group in common."""
    files = defaultdict[str, list[TickInput]](list)
    groups = {one: {group_of(name, config) for name in one.start.symbols_with_rows} for one in inputs}
    for one in inputs:
        for group in groups[one]:
            files[group].append(one)
    shares: list[Share] = []
    taken: set[TickInput] = set()
    for first in inputs:
        if first in taken:
            continue
        # A file with no rows is no share of its own.
        if groups[first] or not shares:
            shares.append(Share())
        found = [first]
        while found:
            if (one := found.pop()) not in taken:
                taken.add(one)
                shares[-1].add(Share({one}, groups[one], work_of(files_of([one]))))
                found += [other for group in groups[one] for other in files.pop(group, ())]
    return shares


def _why_one(inputs: list[TickInput], config: Config) -> str:
    starts = [one.start.symbols_with_rows for one in inputs]
    if any(len({group_of(name, config) for name in own}) > 1 for own in starts):
        return "each job would have to read the whole of a file of many symbols; give a file for each"
    if any(config.is_grouped(name) for own in starts for name in own):
        return "the symbols are all in one group"
    return "the files all start with the same symbol"
