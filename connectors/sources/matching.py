"""Matches the symbols of a run's inputs with each other, and with --symbol."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.adjustments.stated import BySymbol
from firsttouch.connectors.sources.inputs import TickInput, stands_in
from firsttouch.connectors.sources.layouts.paths import looks_like_ticker
from firsttouch.connectors.sources.notes import Notes, quoted
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.ordering.merge import Batches, symbols_with_rows
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import NO_SYMBOL


def selected(inputs: list[TickInput], options: ReadOptions, notes: Notes) -> list[TickInput]:
    """Where the files' paths name several symbols, --symbol picks one and renames no other."""
    if not options.symbol or len(inputs) < 2 or "symbol" in options.columns:
        return inputs
    starts = [one.read_start(symbol=None) for one in inputs]
    wanted = options.symbol.lower()
    names = [[name.partition("@")[0] for name in start.symbols] for start in starts]
    fits = [wanted in map(str.lower, own) for own in names]
    named = {name for start, own in zip(starts, names, strict=True) if not start.has_symbols for name in own}
    if not any(fits) and sum(map(looks_like_ticker, named)) < 2:
        return inputs
    kept = []
    for one, start, fit in zip(inputs, starts, fits, strict=True):
        if fit or start.has_symbols:
            kept.append(one)
        else:
            notes.add("Passed over as named for another symbol: {}.", quoted(Path(one.name).name))
    return kept


def one_symbol_two_names(
    trades: list[TickInput], quotes: list[TickInput], notes: Notes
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
    if traded == quoting or not (is_stand_in or traded.lower() == quoting.lower()):
        return None
    notes.add(f"The quotes named {quoted(quoting)} were taken for {quoted(traded)}, the only symbol.")
    return traded, quoting


def adjustments_of(
    prices: list[TickInput], inputs: list[TickInput], adjuster: Adjuster, tz: str | None, config: Config
) -> tuple[BySymbol, str | None]:
    """Those in `inputs`, and the prices' symbol if they were matched only because each has just one."""
    if not inputs:
        return {}, None
    given = adjuster.read(inputs, prices, tz, config)
    traded = {name for one in prices for name in one.start.symbols}
    if len(given) != 1 or traded.issuperset(given):
        return given, None
    [(name, own)] = given.items()
    is_stand_in = stands_in(name, inputs)
    if alike := [one for one in traded if one.lower() == name.lower()]:
        return {alike[0]: own}, None
    if len(traded) == 1 and (is_stand_in or stands_in(min(traded), prices)):
        adjuster.notes.add(f"The adjustments were taken for {quoted(min(traded))}, the only symbol.")
        return {min(traded): own}, min(traded)
    if is_stand_in:
        raise InputError("the adjustments name no symbol; give them a symbol column, or give --symbol")
    return given, None


def renamed(batches: Batches, old: str, new: str, whose: str) -> Batches:
    """Only the first rows showed that `old` is the one symbol, so the rest are checked here."""
    with closing(batches):
        for batch in batches:
            if batch.symbols == [old] == [new]:
                yield batch
                continue
            if others := set(symbols_with_rows(batch)) - {old, NO_SYMBOL}:
                raise InputError(
                    f"there are several symbols, such as {quoted(old)} and {quoted(min(others))}, so it is "
                    f"unclear whose the {whose} are; give both inputs a symbol column, or give --symbol"
                )
            yield replace(batch, symbols=[new if name == old else name for name in batch.symbols])
