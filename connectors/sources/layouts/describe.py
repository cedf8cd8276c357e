"""What a layout assumes, in words."""

import re
from collections.abc import Iterator, Sequence

from firsttouch.connectors.sources.cells.numbers import NumberStyle
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.common_names import plain
from firsttouch.connectors.sources.layouts.layout import ROLES, Layout
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.settings import BUILT_IN_PRIMARIES
from firsttouch.engine.ticks import CANDLE, CLOCK, TRADE

_WHY_IGNORED = {
    "ratio": "no kind column marks adjustments",
    "adjclose": "it is read only beside a close, with --from-bars",
    "multiplier": "that is the setting ticks.multiplier",
    "contractsize": "that is the setting ticks.multiplier",
}
_COUNTS_CONTRACTS = re.compile(r".+(-SWAP|-PERPETUAL|USD_PERP)|[PF]I_.+|XBTUSD")


def describe(
    layout: Layout, context: ReadContext, symbol: str, price_scale: float, style: NumberStyle
) -> Iterator[tuple[str, str | None]]:
    """Sentences for `Notes.add`."""
    options, columns = context.options, layout.columns
    renamed = [
        f"{role} from {_column(name)}"
        for role, name in columns.items()
        if role in ROLES and name != role and (role in options.columns or not layout.title)
    ]
    if renamed:
        yield f"Took {', '.join(renamed)} (--columns changes that).", None
    if "symbol" not in columns and not options.symbol and layout.kind is not CLOCK:
        origin = "came from the file's path" if context.path else "stands in"
        yield f"The rows name no symbol, so {{}} {origin} (--symbol changes that).", symbol
    if price_scale != 1:
        yield f"Prices were divided by {price_scale:,.10g}.", None
    if style.mark == ",":
        yield "Numbers were read with a decimal comma (--decimal changes that).", None
    if any(rule.reason == "flagged" for rule in layout.skips):
        yield (
            "Rows that the vendor flags, or that may not set a price, are skipped (see --keep-flagged).",
            None,
        )
    if layout.kind is CANDLE and context.bars_as_trades:
        yield (
            "This state began before highs and lows were read, so each close is still one tick at its row's "
            "time. A new state uses the whole candle.",
            None,
        )
    elif layout.kind is CANDLE and "end" in columns:
        yield f"Each candle is complete at the time in {_column(columns['end'])}.", None
    elif layout.kind is CANDLE and layout.bar_stamp == "close":
        yield "Each candle's stamp was taken for its close (--bar-stamp changes that).", None
    if layout.kind is not TRADE:
        return
    if "total" in columns:
        yield (
            f"{_column(columns['total'])} is a running total, so sizes are its differences. A symbol's "
            f"first is 0 if it may hold earlier trades (--columns size={columns['total']} changes that).",
            None,
        )
    elif "size" not in columns:
        yield "The rows have no size, so each counts as 1.", None
    if "side" not in columns:
        yield "There is no side column, so buys and sells come from the tick rule.", None
    elif layout.side_means == "maker":
        yield f"The side in {_column(columns['side'])} is the maker's, so the aggressor took the other.", None
    else:
        doubt = "" if layout.title else " (--side-means changes that)"
        yield f"The side in {_column(columns['side'])} was read as the aggressor's{doubt}.", None


def describe_ignored(
    layout: Layout, context: ReadContext, symbols: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """The columns that are plainly meant for us and have no effect, and sizes that may count contracts."""
    chosen, config = context.options.columns, context.config or Config()
    for name in layout.unused:
        role = plain(name)
        if role in _WHY_IGNORED and role not in chosen and layout.kind is TRADE and not layout.title:
            yield f"The column {{}} was ignored, since {_WHY_IGNORED[role]}.", quoted(name)
    for name in layout.unused_numbers:
        if plain(name) not in _WHY_IGNORED:
            yield (
                "These columns of numbers were not used: {}. features.columns makes them features.",
                quoted(name),
            )
    for symbol in symbols[:100] if layout.kind in (TRADE, CANDLE) else ():
        settings = config.for_symbol(symbol)
        if "primary_side" in layout.columns and settings.primary.kind in {*BUILT_IN_PRIMARIES} - {"external"}:
            yield 'The column primary_side is ignored for {}, since primary.kind is not "external".', symbol
        if layout.has_bid_or_ask and settings.fills.kind == "print" and settings.ticks.price != "mid":
            yield 'Bids and asks fill no bet of {}, since fills.kind is "print".', symbol
        is_told = settings.ticks.inverse or settings.ticks.multiplier != 1
        if _COUNTS_CONTRACTS.fullmatch(symbol) and not (is_told or layout.contracts):
            yield (
                "If sizes of {} count contracts, set ticks.inverse or ticks.multiplier.",
                symbol,
            )


def _column(name: str) -> str:
    return f"column {name}" if name.isdecimal() else quoted(name)
