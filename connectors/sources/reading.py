"""One pass over a run's inputs, which puts quotes, events and adjustments among the trades."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.adjustments.placing import as_rows
from firsttouch.connectors.sources.adjustments.stated import BySymbol
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.inputs import TickInput, for_python
from firsttouch.connectors.sources.mapping.instruments import refuse_mixed_files
from firsttouch.connectors.sources.matching import renamed
from firsttouch.connectors.sources.ordering.interleave import interleave
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.prices import Prices
from firsttouch.connectors.sources.quote_checks import QuoteCheck
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import InputError


@dataclass(kw_only=True)
class Reading:
    """Inputs whose symbols have been matched. It can be sent to another process, if its prices are files.

    The trades and candles are merged first, and the quotes are then put among them, so quotes never move a
    trade. Events and adjustments come last.
    """

    trades: Prices
    quotes: Prices
    events: SourceBatch
    adjustments: BySymbol
    factors: BySymbol
    """The adjustments that were found beside the prices."""
    two_names: tuple[str, str] | None
    """Those that the trades and the quotes have for the only symbol."""
    only_symbols: dict[str, str]
    """For "events" and "adjustments": the symbol that they were given, as it seemed to be the only one."""
    has_prices: bool
    is_file_by_symbol: bool
    """Trades and quotes are matched by each file's own merge keys, as a job for one symbol would do it."""
    one_clock: bool
    is_from_python: bool
    config: Config
    context: ReadContext
    carried: Carried
    quote_check: QuoteCheck = field(init=False)
    columns: dict[str, NDArray[Any]] = field(init=False, default_factory=dict)
    """All that the batches have had, without their rows."""

    def __post_init__(self) -> None:
        self.quote_check = QuoteCheck(self.config, renamed=bool(self.two_names))

    @property
    def inputs(self) -> list[TickInput]:
        return [*self.trades.inputs, *self.quotes.inputs]

    def progress(self) -> float:
        return min(1.0, self.context.progress["read"] / sum(one.weight for one in self.inputs))

    def batches(self, check: Callable[[SourceBatch], None] = lambda batch: None) -> Batches:
        """Call it once. `check` sees the prices as they come from the inputs."""
        try:
            with closing(self._among(self._prices(check)) if self.has_prices else self._alone()) as batches:
                for batch in batches:
                    self.quote_check.check(batch)
                    self.columns |= dict.fromkeys(batch.columns, np.empty(0))
                    yield batch
        except InputError as error:
            raise InputError(for_python(str(error)) if self.is_from_python else str(error)) from None

    def _prices(self, check: Callable[[SourceBatch], None]) -> Batches:
        keeps_keys = self.is_file_by_symbol and bool(self.trades.inputs and self.quotes.inputs)
        trades, quotes = (
            prices.batches(self.carried, check, keeps_keys=keeps_keys)
            for prices in (self.trades, self.quotes)
        )
        if len(self.trades.inputs) > 1 and not self.context.options.merges_instruments:
            trades = refuse_mixed_files(trades)
        trades = self.carried.candles.complete(trades, self.context.zones)
        if self.two_names:
            traded, quoting = self.two_names
            trades, quotes = (
                renamed(trades, traded, traded, "quotes"),
                renamed(quotes, quoting, traded, "quotes"),
            )
        combine = partial(interleave, lateness=parse_duration(self.config.ticks.max_lateness))
        if (waiting := self.carried.waiting) is not None and (self.quotes.inputs or len(waiting)):
            return waiting.around(combine, trades, quotes, self.config)
        if self.trades.inputs and self.quotes.inputs:
            return combine(trades, quotes)
        return trades if self.trades.inputs else quotes

    def _among(self, prices: Batches) -> Batches:
        for whose, symbol in self.only_symbols.items():
            prices = renamed(prices, symbol, symbol, whose)
        clock_of = (lambda symbol: "all") if self.one_clock else self.config.group_of
        with_events = self.carried.events.place(prices, self.events, clock_of)
        return self.carried.adjuster.adjust(with_events, self.adjustments, self.factors)

    def _alone(self) -> Batches:
        """With no prices to place them among, events and adjustments go to a live app ahead of their time."""
        if rows := [(symbol, one) for symbol, own in self.adjustments.items() for one in own]:
            yield as_rows(rows)
        yield self.events.take(np.argsort(self.events.ts, kind="stable"))
