"""One stream of trades, quotes and adjustments from files or tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from firsttouch.connectors.sources.adjustments.placing import Adjuster, as_rows
from firsttouch.connectors.sources.adjustments.stated import BySymbol, factors_beside, read_adjustments
from firsttouch.connectors.sources.batches import SourceBatch, symbols_of
from firsttouch.connectors.sources.cells.symbols import look_alikes, require_few_enough
from firsttouch.connectors.sources.context import BatchFilter, ReadContext
from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.inputs import TickInput, find_inputs, for_python, merged
from firsttouch.connectors.sources.layouts.paths import looks_like_ticker
from firsttouch.connectors.sources.mapping.instruments import refuse_mixed_files
from firsttouch.connectors.sources.mapping.totals import TotalsToSizes
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import AdjustmentOptions, QuoteOptions, ReadOptions
from firsttouch.connectors.sources.ordering.interleave import interleave
from firsttouch.connectors.sources.ordering.merge import Batches
from firsttouch.connectors.sources.quote_checks import QuoteCheck
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.engine.ticks import MAX_SYMBOLS, NO_SYMBOL


def open_ticks(
    ticks: Any,
    options: ReadOptions | None = None,
    config: Config | None = None,
    trade_ids: TradeIds | None = None,
    batch_filter: BatchFilter = iter,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    waiting: WaitingQuotes | None = None,
    adjuster: Adjuster | None = None,
    memory: ReaderMemory | None = None,
) -> "TickStream":
    """Each input is a path, folder or glob, a list of those, or a table in memory."""
    context = ReadContext(
        options or ReadOptions(), config, batch_filter=batch_filter, memory=memory or ReaderMemory()
    )
    if context.options.quote_columns and quotes is None:
        raise ConfigError("--quote-columns describes --quotes; for the main input, give --columns")
    main = (
        []
        if ticks is None and (quotes is not None or adjustments is not None)
        else find_inputs(ticks, context)
    )
    for_quotes = replace(context, options=QuoteOptions(**vars(context.options)))
    beside = [] if quotes is None else find_inputs(quotes, for_quotes)
    for_adjustments = replace(context, options=AdjustmentOptions.beside(context.options))
    stated = [] if adjustments is None else find_inputs(adjustments, for_adjustments)
    return TickStream(main, beside, stated, context, trade_ids or TradeIds(), waiting, adjuster or Adjuster())


class TickStream:
    """The batches of ticks in some files or a table, merged by time and without repeated trades.

    The inputs that hold trades are merged first, and those of quotes alone are then put among them, so
    quotes never move a trade. Adjustments come last.

    Iterate it once. `assumptions`, `warnings` and `trade_ids` are final after the last batch. Until the
    first, `config` may be replaced by one that differs in `ticks.price`.
    """

    def __init__(
        self,
        main: list[TickInput],
        quotes: list[TickInput],
        adjustments: list[TickInput],
        context: ReadContext,
        trade_ids: TradeIds,
        waiting: WaitingQuotes | None,
        adjuster: Adjuster,
    ) -> None:
        known = {one.source.full_path for one in main if isinstance(one.source, TickFile)}
        self._quotes = [one for one in quotes if getattr(one.source, "full_path", None) not in known]
        # The file of adjustments may lie in the folder of ticks.
        stated = {one.source.full_path for one in adjustments if isinstance(one.source, TickFile)}
        self._main = [one for one in main if getattr(one.source, "full_path", None) not in stated]
        self._adjustments, self.adjuster = adjustments, adjuster
        self._inputs = [*self._main, *self._quotes, *adjustments]
        self._is_from_python = not all(isinstance(one.source, TickFile) for one in self._inputs)
        self._options, self._notes, self.waiting = context.options, context.notes, waiting
        self.config = context.config or Config()
        self._progress, self._weight = context.progress, sum(one.weight for one in self._inputs)
        self.trade_ids, self.memory = trade_ids, context.memory
        self.warnings: list[str] = []

    @property
    def files(self) -> list[Path]:
        return list(
            dict.fromkeys(one.source.path for one in self._inputs if isinstance(one.source, TickFile))
        )

    @property
    def assumptions(self) -> list[str]:
        # Adjustments first, since a summary shows only so many.
        return list(map(self._worded, [*self.adjuster.notes.sentences(), *self._notes.sentences()]))

    @property
    def has_only_quotes(self) -> bool:
        trades, quotes = self._by_kind
        return bool(quotes) and not trades

    def progress(self) -> float:
        return min(1.0, self._progress["read"] / self._weight)

    def __iter__(self) -> Iterator[SourceBatch]:
        return read_ahead(self._batches()) if self.files else self._batches()

    @cached_property
    def _by_kind(self) -> tuple[list[TickInput], list[TickInput]]:
        """The inputs that hold trades, and those that hold only quotes."""
        trades: list[TickInput] = []
        quotes: list[TickInput] = []
        blank: list[TickInput] = []
        for one in self._main:
            if len(self._main) == 1 and not one.may_have_only_quotes():
                trades.append(one)
            elif one.start.has_only_quotes:
                quotes.append(one)
            else:
                (trades if len(one.start.keys) else blank).append(one)
        # A file's symbol can depend on whether it is alone, and quotes beside it must not change that.
        if quotes and len(trades) + len(blank) == 1:
            for one in trades:
                one.context = replace(one.context, is_only_file=True)
        quotes += self._quotes
        if not trades and any(len(one.start.keys) for one in quotes) and len(self._main) != 1:
            return [], quotes + blank
        apart = set(quotes)
        return [one for one in self._main if one not in apart], quotes

    def _batches(self) -> Batches:
        trade_inputs, quote_inputs = self._by_kind
        if not (chosen := self._selected(trade_inputs)) and trade_inputs:
            raise InputError(
                f"the files' paths name several symbols, and none is {quoted(self._options.symbol)}. "
                "To make them all one series of that name, add --columns symbol=none"
            )
        trade_inputs = chosen
        trades = self._without_repeats(merged(trade_inputs))
        if len(trade_inputs) > 1 and not self._options.merges_instruments:
            trades = refuse_mixed_files(trades)
        quote_inputs = self._selected(quote_inputs)
        quotes = self._without_repeats(merged(quote_inputs))
        if pair := self._one_symbol_two_names(trade_inputs, quote_inputs):
            self._notes.add(
                f"The quotes named {quoted(pair[1])} were taken for {quoted(pair[0])}, the only symbol."
            )
            trades, quotes = _renamed(trades, pair[0], pair[0]), _renamed(quotes, pair[1], pair[0])
        combine = partial(interleave, lateness=parse_duration(self.config.ticks.max_lateness))
        if self.waiting is not None and (quote_inputs or len(self.waiting)):
            batches = self.waiting.around(combine, trades, quotes, self.config)
        else:
            batches = (
                combine(trades, quotes)
                if trade_inputs and quote_inputs
                else trades
                if trade_inputs
                else quotes
            )
        check, prices = QuoteCheck(self.config, renamed=bool(pair)), trade_inputs or quote_inputs
        try:
            given, only_symbol = self._given_adjustments(prices)
            if only_symbol:
                batches = _renamed(batches, only_symbol, only_symbol, whose="adjustments")
            factors = {} if self._options.unadjusted else factors_beside(prices)
            batches = self.adjuster.adjust(batches, given, factors) if prices else _alone(given)
            with closing(batches):
                for batch in batches:
                    check.check(batch)
                    yield batch
        except InputError as error:
            raise InputError(self._worded(str(error))) from None
        self.warnings = list(map(self._worded, [*check.warnings(), *self.adjuster.warnings.sentences()]))
        if self._quotes and not check.quoted:
            self.warnings.append(self._worded("No quote was found in --quotes."))
        if self.waiting is not None and self.waiting.left_out:
            self._notes.add(
                f"The state has no room for {self.waiting.left_out:,} quotes after the last trade; "
                "give them again with their trades."
            )
        for one in self._inputs:
            one.advance(1.0)

    def _given_adjustments(self, prices: list[TickInput]) -> tuple[BySymbol, str | None]:
        """By symbol, and the prices' symbol if they were matched only because each has just one."""
        if not self._adjustments:
            return {}, None
        zone = self._options.tz or (prices[0].start.zone if prices else None)
        given = read_adjustments(self._adjustments, zone, self.config, self.adjuster.notes)
        traded = {name for one in prices for name in one.start.symbols}
        if len(given) != 1 or traded.issuperset(given):
            return given, None
        [(name, own)] = given.items()
        stands_in = _stands_in(name, self._adjustments)
        if alike := [one for one in traded if one.lower() == name.lower()]:
            return {alike[0]: own}, None
        if len(traded) == 1 and (stands_in or _stands_in(min(traded), prices)):
            self.adjuster.notes.add(f"The adjustments were taken for {quoted(min(traded))}, the only symbol.")
            return {min(traded): own}, min(traded)
        if stands_in:
            raise InputError("the adjustments name no symbol; give them a symbol column, or give --symbol")
        return given, None

    def _worded(self, sentence: str) -> str:
        return for_python(sentence) if self._is_from_python else sentence

    def _selected(self, inputs: list[TickInput]) -> list[TickInput]:
        """Where the files' paths name several symbols, --symbol picks one and renames no other."""
        if not self._options.symbol or len(inputs) < 2 or "symbol" in self._options.columns:
            return inputs
        starts = [one.read_start(symbol=None) for one in inputs]
        wanted = self._options.symbol.lower()
        names = [[name.partition("@")[0] for name in start.symbols] for start in starts]
        fits = [wanted in map(str.lower, own) for own in names]
        named = {
            name for start, own in zip(starts, names, strict=True) if not start.has_symbols for name in own
        }
        if not any(fits) and sum(map(looks_like_ticker, named)) < 2:
            return inputs
        kept = []
        for one, start, fit in zip(inputs, starts, fits, strict=True):
            if fit or start.has_symbols:
                kept.append(one)
            else:
                self._notes.add("Passed over as named for another symbol: {}.", quoted(Path(one.name).name))
        return kept

    def _one_symbol_two_names(
        self, trades: list[TickInput], quotes: list[TickInput]
    ) -> tuple[str, str] | None:
        """The names of the trades and the quotes, if each has one and they can only mean the same."""
        if not trades or not quotes:
            return None
        names: list[str] = []
        stands_in = False
        for inputs in (trades, quotes):
            if len(symbols := {name for one in inputs for name in one.start.symbols}) != 1:
                return None
            names += symbols
            stands_in |= _stands_in(names[-1], inputs)
        traded, quoting = names
        return (
            (traded, quoting)
            if traded != quoting and (stands_in or traded.lower() == quoting.lower())
            else None
        )

    def _without_repeats(self, batches: Batches) -> Batches:
        symbols: set[str] = set()
        ticks, skipped = 0, Counter[str]()
        totals = TotalsToSizes(self.memory.totals, of_files=True)
        with closing(batches):
            for batch in batches:
                if len(symbols) + len(batch.symbols) <= MAX_SYMBOLS:
                    symbols.update(batch.symbols)
                else:
                    symbols.update(batch.symbols[code] for code in np.unique(batch.symbol_codes()).tolist())
                    require_few_enough(len(symbols))
                ticks += len(batch)
                skipped.update(batch.skipped)
                yield totals.sizes(self.trade_ids.drop_repeats(batch))
        if not ticks and skipped["other_symbol"]:
            raise InputError(
                f"no row has the symbol {quoted(self._options.symbol)}; they have "
                f"{', '.join(map(quoted, sorted(symbols)[:5])) or 'others'}. "
                "To rename them, add --columns symbol=none"
            )
        if not ticks and skipped["unsupported_spread"]:
            raise InputError(
                "these are spreads, which are not supported, since returns need prices above zero"
            )
        if not ticks and skipped["filtered"]:
            raise InputError(f"no trade is left by --where {' and '.join(self._options.where)}")
        if not ticks and skipped["not_a_trade"]:
            raise InputError(
                f"none of the {skipped.total():,} rows is a trade. If their type is really their side, "
                "give --columns side=type and --side-values"
            )
        for pair in look_alikes(symbols):
            self._notes.add("These look alike, but were kept apart as different symbols: {}.", pair)


def _stands_in(name: str, inputs: list[TickInput]) -> bool:
    """Whether the inputs' one symbol is no real name, as UNNAMED or the `book` of book.csv."""
    return not (looks_like_ticker(name) or any(one.start.symbols and one.start.has_symbols for one in inputs))


def _alone(adjustments: BySymbol) -> Batches:
    """With no prices to place them among, they go to a live app ahead of their time."""
    if rows := [(symbol, one) for symbol, own in adjustments.items() for one in own]:
        yield as_rows(rows)


def _renamed(batches: Batches, old: str, new: str, whose: str = "quotes") -> Batches:
    """Only the first rows showed that `old` is the one symbol, so the rest are checked here."""
    with closing(batches):
        for batch in batches:
            if others := set(symbols_of(batch, np.ones(len(batch), np.bool_))) - {old, NO_SYMBOL}:
                raise InputError(
                    f"there are several symbols, such as {quoted(old)} and {quoted(min(others))}, so it is "
                    f"unclear whose the {whose} are; give both inputs a symbol column, or give --symbol"
                )
            yield replace(batch, symbols=[new if name == old else name for name in batch.symbols])
