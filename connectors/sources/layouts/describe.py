"""What a layout assumes, in words."""

from collections.abc import Iterator

from firsttouch.connectors.sources.cells.numbers import NumberStyle
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import ROLES, Layout
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.ticks import CLOCK, TRADE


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
    if layout.kind is not TRADE:
        return
    if "size" not in columns:
        yield "The rows have no size, so each counts as 1.", None
    if "side" not in columns:
        yield "There is no side column, so buys and sells come from the tick rule.", None
    elif layout.side_means == "maker":
        yield f"The side in {_column(columns['side'])} is the maker's, so the aggressor took the other.", None
    else:
        doubt = "" if layout.title else " (--side-means changes that)"
        yield f"The side in {_column(columns['side'])} was read as the aggressor's{doubt}.", None
    if options.from_bars:
        yield "Each row is a ready-made bar, and its close was fed as one tick at the row's time.", None


def _column(name: str) -> str:
    return f"column {name}" if name.isdecimal() else quoted(name)
