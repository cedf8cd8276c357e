"""One stream of trades, candles, quotes, events and adjustments from files or tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from firsttouch.connectors.sources.adjustments.placing import as_rows
from firsttouch.connectors.sources.adjustments.stated import BySymbol, factors_beside
from firsttouch.connectors.sources.batches import SourceBatch, symbols_of
from firsttouch.connectors.sources.candles.closes import closes_table
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.cells.symbols import look_alikes, require_few_enough
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.events.reading import GivenEvents
from firsttouch.connectors.sources.events.shapes import as_table
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.inputs import TickInput, find_inputs, for_python, merged, stands_in
from firsttouch.connectors.sources.layouts.paths import looks_like_ticker
from firsttouch.connectors.sources.mapping.instruments import refuse_mixed_files
from firsttouch.connectors.sources.mapping.totals import TotalsToSizes
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import AdjustmentOptions, EventOptions, QuoteOptions, ReadOptions
from firsttouch.connectors.sources.ordering.interleave import interleave
from firsttouch.connectors.sources.ordering.merge import Batches, FileStart
from firsttouch.connectors.sources.quote_checks import QuoteCheck
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.sources.required_columns import RequiredColumns
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.engine.ticks import MAX_SYMBOLS, NO_SYMBOL

_FILES_SEARCHED = 4


def open_ticks(
    ticks: Any,
    options: ReadOptions | None = None,
    config: Config | None = None,
    carried: Carried | None = None,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    events: Any = None,
    finds_candles: bool = False,
    one_clock: bool = False,
) -> "TickStream":
    """Each input is a path, folder or glob, a list of those, or a table in memory.

    With `finds_candles`, candles need no --from-bars. With `one_clock`, an event goes before the first later
    row of any symbol, as it must where clock rows are added afterwards.
    """
    options, carried = options or ReadOptions(), carried or Carried()
    if (closes := closes_table(ticks)) is not None:
        ticks, options = closes, replace(options, from_bars=True)
    context = ReadContext(
        options,
        config,
        batch_filter=carried.batch_filter,
        memory=carried.memory,
        keeps_state=carried.waiting is not None,
        bars_as_trades=carried.bars_as_trades,
    )
    if options.quote_columns and quotes is None:
        raise ConfigError("--quote-columns describes --quotes; for the main input, give --columns")
    has_others = not (quotes is None and adjustments is None and events is None)
    main = [] if ticks is None and has_others else find_inputs(ticks, context)

    def inputs(given: Any, options: ReadOptions) -> list[TickInput]:
        return [] if given is None else find_inputs(given, replace(context, options=options))

    stated = inputs(adjustments, AdjustmentOptions.beside(options))
    given = inputs(None if events is None else as_table(events), EventOptions.beside(options))
    # The files of adjustments and events may lie in the folder of ticks.
    main = _without(main, [*stated, *given])
    if not options.from_bars and main and finds_candles and main[0].holds_candles():
        context = replace(context, options=replace(context.options, from_bars=True))
        for one in main:
            one.context = replace(one.context, options=context.options)
    beside = _without(inputs(quotes, QuoteOptions(**vars(options))), main)
    return TickStream(main, beside, stated, given, context, carried, one_clock=one_clock)


def _without(inputs: list[TickInput], others: list[TickInput]) -> list[TickInput]:
    paths = {one.source.full_path for one in others if isinstance(one.source, TickFile)}
    kept = [one for one in inputs if getattr(one.source, "full_path", None) not in paths]
    if len(kept) == 1 < len(inputs) and any(isinstance(one.context.options, EventOptions) for one in others):
        # A file's symbol can depend on whether it is alone, and events beside it must not change that.
        kept[0].context = replace(kept[0].context, is_only_file=True)
    return kept


class TickStream:
    """The batches of ticks in some files or a table, merged by time and without repeated trades.

    The inputs that hold trades or candles are merged first, and those of quotes alone are then put among
    them, so quotes never move a trade. Events and adjustments come last.

    Iterate it once. `assumptions`, `warnings` and `carried` are final after the last batch. Until the first,
    `config` may be replaced.
    """

    def __init__(
        self,
        main: list[TickInput],
        quotes: list[TickInput],
        adjustments: list[TickInput],
        events: list[TickInput],
        context: ReadContext,
        carried: Carried,
        *,
        one_clock: bool,
    ) -> None:
        self._main, self._quotes, self._adjustments, self._events = main, quotes, adjustments, events
        self._inputs = [*main, *quotes, *adjustments, *events]
        self._is_from_python = not all(isinstance(one.source, TickFile) for one in self._inputs)
        self._options, self._notes, self._zones = context.options, context.notes, context.zones
        self._config, self._one_clock = context.config or Config(), one_clock
        self._progress, self._weight = context.progress, sum(one.weight for one in self._inputs)
        self.carried = carried
        self.warnings: list[str] = []
        self._required = RequiredColumns((), (), ())

    @property
    def config(self) -> Config:
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        if own_columns(config) != own_columns(self._config):
            for one in self._main:
                one.context = replace(one.context, config=config)
        self._config = config

    @property
    def files(self) -> list[Path]:
        return list(
            dict.fromkeys(one.source.path for one in self._inputs if isinstance(one.source, TickFile))
        )

    @property
    def assumptions(self) -> list[str]:
        # The weightiest first, since a summary shows only so many.
        notes = [self.carried.adjuster.notes, self.carried.candles.notes, self._notes]
        notes[2:2] = [self.events.notes] if self.events else []
        return [self.worded(sentence) for own in notes for sentence in own.sentences()]

    @property
    def has_only_quotes(self) -> bool:
        trades, quotes = self._by_kind
        return bool(quotes) and not trades

    @cached_property
    def candles(self) -> list[FileStart]:
        """The starts of the inputs, if they all open with candles."""
        trades, _ = self._by_kind
        if not trades or not (self._options.from_bars or trades[0].may_have_kinds):
            return []
        starts = [one.start for one in trades if len(one.start.keys)]
        if self._options.from_bars:
            return starts or [trades[0].start]
        return starts if all(start.has_candles for start in starts) else []

    @property
    def has_events(self) -> bool:
        """Whether events were given, or a `kind` column marks some among the main input's first rows."""
        return bool(self._events) or any(
            one.has_events() for one in self._main[:_FILES_SEARCHED] if one.may_have_kinds
        )

    @cached_property
    def events(self) -> GivenEvents | None:
        if not self._events:
            return None
        try:
            prices = self._selected(self._by_kind[0] or self._by_kind[1])
            return GivenEvents(self._events, prices, self.carried.events)
        except InputError as error:
            raise InputError(self.worded(str(error))) from None

    def require_columns(self, names: Sequence[str]) -> None:
        """Raises if no input has one of these columns of the user's: now, or for messages at their end."""
        given, others = (self.events.own_columns, self.events.names) if self.events else ([], [])
        if wanted := [name for name in names if name not in given]:
            self._required = RequiredColumns(wanted, [one.start for one in self._by_kind[0]], others)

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
        waiting, adjuster = self.carried.waiting, self.carried.adjuster
        if not (chosen := self._selected(trade_inputs)) and trade_inputs:
            raise InputError(
                f"the files' paths name several symbols, and none is {quoted(self._options.symbol)}. "
                "To make them all one series of that name, add --columns symbol=none"
            )
        trade_inputs = chosen
        trades = self._without_repeats(merged(trade_inputs))
        if len(trade_inputs) > 1 and not self._options.merges_instruments:
            trades = refuse_mixed_files(trades)
        trades = self.carried.candles.complete(trades, self._zones)
        quote_inputs = self._selected(quote_inputs)
        quotes = self._without_repeats(merged(quote_inputs))
        if pair := self._one_symbol_two_names(trade_inputs, quote_inputs):
            self._notes.add(
                f"The quotes named {quoted(pair[1])} were taken for {quoted(pair[0])}, the only symbol."
            )
            trades, quotes = _renamed(trades, pair[0], pair[0]), _renamed(quotes, pair[1], pair[0])
        combine = partial(interleave, lateness=parse_duration(self.config.ticks.max_lateness))
        if waiting is not None and (quote_inputs or len(waiting)):
            batches = waiting.around(combine, trades, quotes, self.config)
        elif trade_inputs and quote_inputs:
            batches = combine(trades, quotes)
        else:
            batches = trades if trade_inputs else quotes
        check, prices = QuoteCheck(self.config, renamed=bool(pair)), trade_inputs or quote_inputs
        try:
            given, only_symbol = self._given_adjustments(prices)
            if only_symbol:
                batches = _renamed(batches, only_symbol, only_symbol, whose="adjustments")
            if prices:
                batches = self._with_events(batches)
            factors = {} if self._options.unadjusted else factors_beside(prices)
            batches = adjuster.adjust(batches, given, factors) if prices else self._alone(given)
            with closing(batches):
                for batch in batches:
                    check.check(batch)
                    self._required.note(batch)
                    yield batch
            self._required.check()
        except InputError as error:
            raise InputError(self.worded(str(error))) from None
        self.warnings = list(map(self.worded, check.warnings()))
        for notes in (
            adjuster.warnings,
            self.carried.events.warnings,
            *([self.events.warnings] if self.events else []),
        ):
            self.warnings += map(self.worded, notes.sentences())
        if self._quotes and not check.quoted:
            self.warnings.append(self.worded("No quote was found in --quotes."))
        if waiting is not None and waiting.left_out:
            self._notes.add(
                f"The state has no room for {waiting.left_out:,} quotes after the last trade; "
                "give them again with their trades."
            )
        for one in self._inputs:
            one.advance(1.0)

    def _with_events(self, batches: Batches) -> Batches:
        events = self.events
        if events and events.only_symbol:
            batches = _renamed(batches, events.only_symbol, events.only_symbol, whose="events")
        clock_of = (lambda symbol: "all") if self._one_clock else self.config.group_of
        given = events.rows(self.config) if events else SourceBatch.empty()
        return self.carried.events.place(batches, given, clock_of)

    def _alone(self, adjustments: BySymbol) -> Batches:
        """With no prices to place them among, they go to a live app ahead of their time."""
        if rows := [(symbol, one) for symbol, own in adjustments.items() for one in own]:
            yield as_rows(rows)
        if self.events:
            events = self.events.rows(self.config)
            yield events.take(np.argsort(events.ts, kind="stable"))

    def _given_adjustments(self, prices: list[TickInput]) -> tuple[BySymbol, str | None]:
        """By symbol, and the prices' symbol if they were matched only because each has just one."""
        if not self._adjustments:
            return {}, None
        given = self.carried.adjuster.read(self._adjustments, prices, self._options.tz, self.config)
        traded = {name for one in prices for name in one.start.symbols}
        if len(given) != 1 or traded.issuperset(given):
            return given, None
        [(name, own)] = given.items()
        is_stand_in = stands_in(name, self._adjustments)
        if alike := [one for one in traded if one.lower() == name.lower()]:
            return {alike[0]: own}, None
        if len(traded) == 1 and (is_stand_in or stands_in(min(traded), prices)):
            self.carried.adjuster.notes.add(
                f"The adjustments were taken for {quoted(min(traded))}, the only symbol."
            )
            return {min(traded): own}, min(traded)
        if is_stand_in:
            raise InputError("the adjustments name no symbol; give them a symbol column, or give --symbol")
        return given, None

    def worded(self, sentence: str) -> str:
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
        is_stand_in = False
        for inputs in (trades, quotes):
            if len(symbols := {name for one in inputs for name in one.start.symbols}) != 1:
                return None
            names += symbols
            is_stand_in |= stands_in(names[-1], inputs)
        traded, quoting = names
        return (
            (traded, quoting)
            if traded != quoting and (is_stand_in or traded.lower() == quoting.lower())
            else None
        )

    def _without_repeats(self, batches: Batches) -> Batches:
        symbols: set[str] = set()
        ticks, skipped = 0, Counter[str]()
        totals = TotalsToSizes(self.carried.memory.totals, of_files=True)
        with closing(batches):
            for batch in batches:
                if len(symbols) + len(batch.symbols) <= MAX_SYMBOLS:
                    symbols.update(batch.symbols)
                else:
                    symbols.update(batch.symbols[code] for code in np.unique(batch.symbol_codes()).tolist())
                    require_few_enough(len(symbols))
                ticks += len(batch)
                skipped.update(batch.skipped)
                yield totals.sizes(self.carried.trade_ids.drop_repeats(batch))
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
        if not ticks and skipped["no_price"]:
            raise InputError(f"none of the {skipped.total():,} rows has a price")
        if not ticks and skipped["filtered"]:
            raise InputError(f"no trade is left by --where {' and '.join(self._options.where)}")
        if not ticks and skipped["not_a_trade"]:
            raise InputError(
                f"none of the {skipped.total():,} rows is a trade. If their type is really their side, "
                "give --columns side=type and --side-values"
            )
        for pair in look_alikes(symbols):
            self._notes.add("These look alike, but were kept apart as different symbols: {}.", pair)


def _renamed(batches: Batches, old: str, new: str, whose: str = "quotes") -> Batches:
    """Only the first rows showed that `old` is the one symbol, so the rest are checked here."""
    with closing(batches):
        for batch in batches:
            if batch.symbols == [old] == [new]:
                yield batch
                continue
            if others := set(symbols_of(batch, np.ones(len(batch), np.bool_))) - {old, NO_SYMBOL}:
                raise InputError(
                    f"there are several symbols, such as {quoted(old)} and {quoted(min(others))}, so it is "
                    f"unclear whose the {whose} are; give both inputs a symbol column, or give --symbol"
                )
            yield replace(batch, symbols=[new if name == old else name for name in batch.symbols])
