"""Chooses the layout of a table from its header, its first rows, its path and --source."""

import re
from contextlib import suppress
from dataclasses import replace

from firsttouch.connectors.sources.cells.arrays import BLANK
from firsttouch.connectors.sources.layouts.common_names import (
    CANDLES,
    adjustments_layout,
    common_layout,
    events_layout,
    is_row_number,
    kind_of_table,
    plain,
)
from firsttouch.connectors.sources.layouts.headerless import bar_columns, refuse_headerless
from firsttouch.connectors.sources.layouts.layout import Layout, SkipRule
from firsttouch.connectors.sources.layouts.other_data import OtherData
from firsttouch.connectors.sources.layouts.row_types import row_type
from firsttouch.connectors.sources.layouts.table_head import TableHead, listed
from firsttouch.connectors.sources.layouts.vendor_files import VENDOR_FILES
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from firsttouch.connectors.sources.layouts.with_options import (
    DATED,
    own_columns_of,
    with_options,
)
from firsttouch.connectors.sources.options import (
    NO_COLUMN,
    AdjustmentOptions,
    EventOptions,
    QuoteOptions,
    ReadOptions,
)
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, EVENT, OWN, QUOTE, ROW_KINDS, TRADE


def recognise(head: TableHead, options: ReadOptions) -> Layout:
    """A layout whose columns are the table's own names, with the options applied."""
    if isinstance(options, QuoteOptions):
        return _recognise_quotes(head, options)
    if isinstance(options, AdjustmentOptions):
        return _recognise_adjustments(head, options)
    if isinstance(options, EventOptions):
        return _recognise_events(head, options)
    return with_options(_vendor(head, options) or _unbranded(head, options), head, options)


def _recognise_events(head: TableHead, options: EventOptions) -> Layout:
    """Every column of numbers that has no other role is one of the user's own."""
    if not head.has_header and len(head.names) > 1:
        raise InputError("events with several columns need a header, such as ts,symbol,side")
    try:
        columns = dict(events_layout(head.names).columns) if head.has_header else {"ts": head.names[0]}
    except InputError as error:
        raise InputError(str(error).partition(";")[0] + "; rename one of them") from None
    if columns.keys().isdisjoint(("ts", "date")):
        rest = [name for name in head.names if name not in columns.values()]
        dated = [name for name in rest if any(map(DATED.fullmatch, head.cells(name)))]
        if len(times := dated or (rest if len(head.names) == 1 else [])) != 1:
            raise InputError(f"no time column among {listed(head.names)}; call it ts")
        columns["ts"] = times[0]
    columns.setdefault("ts", columns.get("date", ""))
    rest = [name for name in head.names if name not in columns.values() and name != "kind"]
    rest = [name for name in rest if not is_row_number(name, head.names)]
    numbers = [name for name in rest if name not in options.text_columns and head.holds_numbers(name)]
    columns |= own_columns_of(head, options)
    columns |= {OWN + name: name for name in numbers if name not in columns.values()}
    layout = with_options(Layout("", "", columns, kind=EVENT), head, options)
    return replace(layout, unused=tuple(name for name in rest if name not in layout.columns.values()))


def _recognise_adjustments(head: TableHead, options: ReadOptions) -> Layout:
    try:
        return with_options(adjustments_layout(head.names), head, options)
    except InputError:
        found = f"has the columns {listed(head.names)}" if head.has_header else "has no header"
        raise InputError(
            f"adjustments need one column each for ts (or date), symbol and ratio, and this {found}. "
            "A ratio is the new price over the old, such as 0.5 for a two-for-one split"
        ) from None


def _recognise_quotes(head: TableHead, options: QuoteOptions) -> Layout:
    layout = _vendor(head, options.for_common_names())
    if layout is None and not head.has_header and not options.quote_columns:
        with suppress(InputError):
            layout = _vendor(head, replace(options, columns={}))
    own = options.for_a_vendor() if layout else options.for_common_names()
    # The main input's choice of time or symbol holds here too, if it names a column that is here.
    shared = {
        role: name
        for role, name in options.columns.items()
        if role in ("ts", "date", "symbol", "venue")
        and not name.isdecimal()
        and (name == NO_COLUMN or head.find(name))
    }
    if layout is None:
        layout = _unbranded(head, own)
    if not (layout.has_bid_or_ask or own.columns.keys() & QUOTE.optional):
        types = head.cells(layout.columns["type"]) if "type" in layout.columns else []
        if not any(row_type(cell.lower()) in QUOTE.optional for cell in types):
            raise OtherData("trades")
    elif "kind" not in layout.columns and not layout.type_of:
        layout = replace(layout, kind=QUOTE)
    return with_options(layout, head, replace(own, columns=shared | dict(own.columns)))


def bind(layout: Layout, head: TableHead) -> Layout:
    """The declaration with the table's own spelling of each column, and without those that it lacks."""
    names = dict(zip(layout.header.split(","), head.names, strict=False))
    find = head.find if head.has_header else names.get

    def bound(rule: SkipRule) -> SkipRule | None:
        column, where = find(rule.column), bound(rule.where) if rule.where else None
        if not column or (rule.where and not where and not rule.where.unless):
            return None
        return rule._replace(column=column, where=where)

    return replace(
        layout,
        columns={role: found for role, name in layout.columns.items() if (found := find(name))},
        skips=tuple(filter(None, map(bound, layout.skips))),
        maker_where=bound(layout.maker_where) if layout.maker_where else None,
        venue=layout.venue + "-futures" * bool(layout.spot_mark and not find(layout.spot_mark)),
    )


def _vendor(head: TableHead, options: ReadOptions) -> Layout | None:
    layouts = [one for one in (*VENDOR_FILES, *VENDOR_MESSAGES) if options.source in (None, one.source)]
    for layout in layouts:
        if _surely_fits(layout, head) and is_complete(bound := bind(layout, head)):
            if bound.kind is CANDLE and not options.from_bars:
                raise OtherData("bars")
            return bound
    if options.source is None:
        return None

    _refuse_other_data(head, options)
    layouts = [one for one in layouts if not one.needs_path and (options.from_bars or one.kind is not CANDLE)]
    if any(one.other_paths and re.search(one.other_paths, head.path) for one in layouts):
        raise InputError(
            f"--source {options.source} does not know the scale and the time zone of this folder's market; "
            "leave it out, and give --columns, --time-unit, --price-scale and --tz"
        )
    for layout in layouts:
        if layout.header and head.has_shape(layout.shape) and not head.has_header:
            return bind(layout, head)
        if head.has_header and is_complete(bound := bind(layout, head)):
            return bound
    for layout in layouts:
        # Last, go by the number of columns: they may have been renamed, or reformatted by a spreadsheet.
        if layout.header.count(",") + 1 == len(head.names) > 1 and layout.kind is TRADE:
            if not head.has_header:
                return bind(layout, head)
            common = common_layout(head.names, (), bars=False)
            if is_complete(common) and not layout.skips:
                return replace(layout, columns=common.columns)
    expected = layouts[0].header or ",".join(layouts[0].columns.values())
    found = listed(head.names if head.has_header else head.rows[0])
    raise InputError(f"--source {options.source} expects columns such as {expected}, but found {found}")


def _surely_fits(layout: Layout, head: TableHead) -> bool:
    if head.has_header:
        if not layout.signature or not all(map(head.find, layout.signature.split(","))):
            return False
        return bool(layout.header) or not layout.shape or head.has_shape(layout.shape)
    if not layout.header or layout.needs_source:
        return False
    if layout.other_paths and re.search(layout.other_paths, head.path):
        return False
    fits_path = any(re.search(pattern, head.path) for pattern in layout.paths)
    return (fits_path or not (layout.needs_day or layout.needs_path)) and head.has_shape(layout.shape)


def is_complete(layout: Layout) -> bool:
    has_prices = layout.kind is not QUOTE or layout.has_bid_or_ask
    return has_prices and all(role in layout.columns for role in layout.required)


def _refuse_other_data(head: TableHead, options: ReadOptions) -> None:
    chosen = options.columns
    if plain(chosen.get("price", "close")) != "close" or chosen.keys() & QUOTE.optional:
        return
    kind = kind_of_table(head.names) if head.has_header else "bars" if bar_columns(head.rows) else "trades"
    if kind == "bars" and (name := head.find("kind")) and "kind" not in chosen:
        values = set(map(str.lower, head.cells(name))) - set(BLANK)
        kind = "trades" if values and values <= {one.name for one in ROW_KINDS} else kind
    if kind == "books" or (kind == "bars" and not options.from_bars):
        raise OtherData(kind)


def _unbranded(head: TableHead, options: ReadOptions) -> Layout:
    _refuse_other_data(head, options)
    if head.has_header:
        layout = common_layout(head.names, list(options.columns), bars=options.from_bars)
        if options.from_bars and (size := layout.columns.get("size")):
            # MetaTrader's candles of currencies have no real volume, but count their ticks.
            other = common_layout([name for name in head.names if name != size], (), bars=True).columns
            if "size" in other and not any(cell.strip("0.,") for cell in head.cells(size)):
                layout = replace(layout, columns={**layout.columns, "size": other["size"]})
        return layout if "kind" in options.columns else _with_kinds(layout, head)
    bars = bar_columns(head.rows) if options.from_bars else None
    if not bars and not options.columns:
        alike = [
            one for one in VENDOR_FILES if one.header and not one.needs_path and head.has_shape(one.shape)
        ]
        named_so = re.search(r"quote|bookticker", head.path.rpartition("/")[2], re.I)
        refuse_headerless(head.rows[0], alike, of_quotes=bool(named_so) or isinstance(options, QuoteOptions))
    return replace(CANDLES, columns=bars or {}) if options.from_bars else Layout("", "", {})


def _with_kinds(layout: Layout, head: TableHead) -> Layout:
    """Takes a `kind` column for ours, unless its first values show another meaning, such as call or put."""
    if not (name := head.find("kind")):
        return layout
    values = set(map(str.lower, head.cells(name))) - set(BLANK)
    without_quotes = replace(
        layout, skips=(*layout.skips, SkipRule(name, (QUOTE.name,), reason="not_a_trade"))
    )
    shown = [kind for kind in ROW_KINDS if kind.name in values]
    if len(shown) < len(values) and not (layout.has_bid_or_ask and QUOTE in shown):
        return without_quotes
    columns = {**layout.columns, "kind": name} | ({"ratio": ratio} if (ratio := head.find("ratio")) else {})
    if layout.has_bid_or_ask:
        return replace(layout, columns=columns)
    if CANDLE in shown and "size" not in columns and TRADE not in shown:
        return replace(without_quotes, columns=columns, kind=CANDLE)
    needs_no_price = shown and shown[0] not in (TRADE, QUOTE) and "price" not in columns
    return replace(without_quotes, columns=columns, kind=shown[0] if needs_no_price else layout.kind)
