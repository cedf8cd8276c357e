"""The inputs that hold a run's trades, or its quotes: merged by time, and without repeats."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Self

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.cells.symbols import look_alikes, require_few_enough
from firsttouch.connectors.sources.inputs import TickInput, merged, rows_per_chunk
from firsttouch.connectors.sources.mapping.totals import TotalsToSizes
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.ordering.merge import Batches, symbols_with_rows
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import MAX_SYMBOLS


@dataclass
class Prices:
    """Some inputs, and the counts of what they have given so far."""

    inputs: list[TickInput]
    chunk_rows: int
    """A job keeps that of the whole run, since a file's first chunk can decide how it is read."""
    symbols: set[str] = field(default_factory=set)
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, inputs: list[TickInput]) -> Self:
        return cls(inputs, rows_per_chunk(inputs))

    def batches(self, carried: Carried, check: Callable[[SourceBatch], None], *, keeps_keys: bool) -> Batches:
        """`check` sees each batch before any repeat is dropped."""
        totals = TotalsToSizes(carried.memory.totals, of_files=True)
        with closing(merged(self.inputs, self.chunk_rows, keeps_keys=keeps_keys)) as batches:
            for batch in batches:
                check(batch)
                if len(self.symbols) + len(batch.symbols) <= MAX_SYMBOLS:
                    self.symbols.update(batch.symbols)
                else:
                    self.symbols.update(symbols_with_rows(batch))
                    require_few_enough(len(self.symbols))
                self.rows += len(batch)
                self.skipped.update(batch.skipped)
                yield totals.sizes(carried.trade_ids.drop_repeats(batch))

    def absorb(self, part: "Prices") -> None:
        self.symbols |= part.symbols
        self.rows += part.rows
        self.skipped += part.skipped
        require_few_enough(len(self.symbols))

    def conclude(self, options: ReadOptions, notes: Notes) -> None:
        """Raises if every row was skipped, for a reason that the user can mend."""
        for pair in look_alikes(self.symbols):
            notes.add("These look alike, but were kept apart as different symbols: {}.", pair)
        skipped = Counter[str]() if self.rows else self.skipped
        if skipped["other_symbol"]:
            raise InputError(
                f"no row has the symbol {quoted(options.symbol)}; they have "
                f"{', '.join(map(quoted, sorted(self.symbols)[:5])) or 'others'}. "
                "To rename them, add --columns symbol=none"
            )
        if skipped["unsupported_spread"]:
            raise InputError(
                "these are spreads, which are not supported, since returns need prices above zero"
            )
        if skipped["no_price"]:
            raise InputError(f"none of the {skipped.total():,} rows has a price")
        if skipped["filtered"]:
            raise InputError(f"no trade is left by --where {' and '.join(options.where)}")
        if skipped["not_a_trade"]:
            raise InputError(
                f"none of the {skipped.total():,} rows is a trade. If their type is really their side, "
                "give --columns side=type and --side-values"
            )
