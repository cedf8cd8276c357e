"""Opens the inputs of one run, and tells what they hold before they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from firsttouch.connectors.sources import matching
from firsttouch.connectors.sources.adjustments.stated import factors_beside
from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.candles.closes import closes_table
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.events.reading import GivenEvents
from firsttouch.connectors.sources.events.shapes import as_table
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.inputs import TickInput, find_inputs, for_python
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import AdjustmentOptions, EventOptions, QuoteOptions, ReadOptions
from firsttouch.connectors.sources.ordering.merge import Batches, FileStart
from firsttouch.connectors.sources.prices import Prices
from firsttouch.connectors.sources.read_ahead import read_ahead
from firsttouch.connectors.sources.reading import Reading
from firsttouch.connectors.sources.required_columns import RequiredColumns
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, InputError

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
        keeps_state=carried.keeps_state,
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


def _is_file_by_symbol(trades: list[TickInput], quotes: list[TickInput]) -> bool:
    """Whether there are both, of several symbols, and each input starts with one symbol's ticks."""
    if not trades or not quotes or len(trades) + len(quotes) == 2:
        return False
    starts = [one.start for one in (*trades, *quotes)]
    is_plain = all(len(start.symbols_with_rows) <= 1 and not start.has_candles for start in starts)
    return is_plain and len({name for start in starts for name in start.symbols_with_rows}) > 1


class TickStream:
    """The batches of ticks in some files or a table, merged by time and without repeated trades.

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
        self._context, self._options = context, context.options
        self._config, self._one_clock = context.config or Config(), one_clock
        self._weight = sum(one.weight for one in self._inputs)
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
        notes = [self.carried.adjuster.notes, self.carried.candles.notes, self._context.notes]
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
            prices = matching.selected(
                self._by_kind[0] or self._by_kind[1], self._options, self._context.notes
            )
            return GivenEvents(self._events, prices, self.carried.events)
        except InputError as error:
            raise InputError(self.worded(str(error))) from None

    def require_columns(self, names: Sequence[str]) -> None:
        """Raises if no input has one of these columns of the user's: now, or for messages at their end."""
        given, others = (self.events.own_columns, self.events.names) if self.events else ([], [])
        if wanted := [name for name in names if name not in given]:
            self._required = RequiredColumns(wanted, [one.start for one in self._by_kind[0]], others)

    def progress(self) -> float:
        return min(1.0, self._context.progress["read"] / self._weight)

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

    @cached_property
    def reading(self) -> Reading:
        """What remains to be done once the inputs are matched. From here on, `config` must stay."""
        notes, carried = self._context.notes, self.carried
        trades, quotes = (matching.selected(inputs, self._options, notes) for inputs in self._by_kind)
        if self._by_kind[0] and not trades:
            raise InputError(
                f"the files' paths name several symbols, and none is {quoted(self._options.symbol)}. "
                "To make them all one series of that name, add --columns symbol=none"
            )
        prices, pair = trades or quotes, matching.one_symbol_two_names(trades, quotes, notes)
        try:
            adjustments, adjusted = matching.adjustments_of(
                prices, self._adjustments, carried.adjuster, self._options.tz, self.config
            )
            events = self.events.rows(self.config) if self.events else SourceBatch.empty()
            factors = {} if self._options.unadjusted else factors_beside(prices)
        except InputError as error:
            raise InputError(self.worded(str(error))) from None
        only_symbols = {"adjustments": adjusted, "events": self.events and self.events.only_symbol}
        return Reading(
            trades=Prices.of(trades),
            quotes=Prices.of(quotes),
            events=events,
            adjustments=adjustments,
            factors=factors,
            two_names=pair,
            only_symbols={whose: symbol for whose, symbol in only_symbols.items() if symbol},
            has_prices=bool(prices),
            is_file_by_symbol=not pair and _is_file_by_symbol(trades, quotes),
            one_clock=self._one_clock,
            is_from_python=self._is_from_python,
            config=self.config,
            context=self._context,
            carried=carried,
        )

    def finish(self, reading: Reading) -> None:
        """After the last batch of `self.reading`, or of a job's copy. Raises if the input is of no use."""
        self.carried, self._context, notes = reading.carried, reading.context, reading.context.notes
        try:
            for prices in (reading.trades, reading.quotes):
                prices.conclude(self._options, notes)
            self._required.note(SourceBatch((), None, reading.columns))
            self._required.check()
        except InputError as error:
            raise InputError(self.worded(str(error))) from None
        carried = reading.carried
        others = [carried.adjuster.warnings, carried.events.warnings]
        others += [self.events.warnings] if self.events else []
        warnings = [*reading.quote_check.warnings(), *(one for own in others for one in own.sentences())]
        if self._quotes and not reading.quote_check.quoted:
            warnings.append("No quote was found in --quotes.")
        self.warnings = list(map(self.worded, warnings))
        if carried.waiting is not None and carried.waiting.left_out:
            notes.add(
                f"The state has no room for {carried.waiting.left_out:,} quotes after the last trade; "
                "give them again with their trades."
            )
        for one in self._inputs:
            one.advance(1.0)

    def worded(self, sentence: str) -> str:
        return for_python(sentence) if self._is_from_python else sentence

    def _batches(self) -> Batches:
        yield from self.reading.batches()
        self.finish(self.reading)
