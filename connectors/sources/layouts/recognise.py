"""Chooses the layout of a table from its header, its first rows, its path and the user's options."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from firsttouch.connectors.sources.cells.arrays import BLANK
from firsttouch.connectors.sources.layouts.common_names import (
    CANDLES,
    adjustments_layout,
    are_numbers,
    common_layout,
    events_layout,
    is_row_number,
    kind_of_table,
    plain,
    possible_labels,
    side_convention,
)
from firsttouch.connectors.sources.layouts.headerless import bar_columns, refuse_headerless
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout, SkipRule, word_for
from firsttouch.connectors.sources.layouts.row_types import filter_rule, row_type, skipped_types, split_filter
from firsttouch.connectors.sources.layouts.vendor_files import VENDOR_FILES
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import (
    NO_COLUMN,
    AdjustmentOptions,
    EventOptions,
    QuoteOptions,
    ReadOptions,
)
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, EVENT, OWN, QUOTE, ROW_KINDS, TRADE

_DATED = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?|\d+[/.]\d+[/.]\d+ \d+:\d\d.*")
_CLOCKED = re.compile(r"(\S+[ T])?\d\d?:\d\d.*")
_OTHER_DATA = {
    "bars": "these are candles (OHLC bars), not trades; to label them, give --from-bars",
    "books": "these are quotes or an order book, and their best bid and ask cannot be found; "
    "if they have them, give --columns bid=NAME,ask=NAME",
    "quote_without_time": "these are quotes with no time, as in Binance's spot book ticker, so they have no "
    "place among trades; record each as ts, symbol, bid and ask, with the time at which it came",
    "trades": "no bid or ask column was found; if there is one, give --columns bid=NAME,ask=NAME",
}
_OF_QUOTES = ("ts", "date", "symbol", "suffix", "venue", "exchange", "kind", "ratio", "instrument_id")
_BESIDE_THE_CLOSE = (*CANDLE_PRICES, "adj_close", "split", "dividend")


class OtherData(InputError):
    """The table holds something else than was asked for, such as bars."""

    def __init__(self, kind: str) -> None:
        super().__init__(_OTHER_DATA[kind])
        self.kind = kind


class MayBeCloses(InputError):
    """The table is not one of trades, but has prices: with no sizes, or under the name of a close."""


@dataclass
class TableHead:
    """The start of a table, from which its layout is recognised.

    Without a header, the names are the positions "1", "2" and so on.
    """

    names: Sequence[str]
    first_rows: Callable[[], Sequence[Sequence[str]]] = list
    has_header: bool = True
    path: str = ""
    is_message: bool = False
    """It is one record, and the next may have other keys."""

    @cached_property
    def rows(self) -> Sequence[Sequence[str]]:
        return self.first_rows()

    def cells(self, name: str) -> list[str]:
        position = self.names.index(name)
        return [row[position].strip() for row in self.rows]

    def holds_numbers(self, name: str) -> bool:
        return not is_row_number(name, self.names) and are_numbers(self.cells(name))

    def has_shape(self, pattern: str) -> bool:
        rows = ["|".join(row).rstrip("|") for row in self.rows]
        fitting = sum(len(row) < 500 and bool(re.fullmatch(pattern, row, re.I)) for row in rows)
        return 2 * fitting >= len(rows)

    def find(self, wanted: str) -> str | None:
        """The column of exactly this name, or else the only one that differs just in case and punctuation."""
        for name in wanted.split("|"):
            if name in self.names:
                return name
            alike = [own for own in self.names if len(name) > 1 and plain(own) == plain(name)]
            if len(alike) == 1:
                return alike[0]
        return None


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
        dated = [name for name in rest if any(map(_DATED.fullmatch, head.cells(name)))]
        if len(times := dated or (rest if len(head.names) == 1 else [])) != 1:
            raise InputError(f"no time column among {_listed(head.names)}; call it ts")
        columns["ts"] = times[0]
    columns.setdefault("ts", columns.get("date", ""))
    rest = [name for name in head.names if name not in columns.values() and name != "kind"]
    rest = [name for name in rest if not is_row_number(name, head.names)]
    numbers = [name for name in rest if name not in options.text_columns and head.holds_numbers(name)]
    columns |= _own_columns(head, options)
    columns |= {OWN + name: name for name in numbers if name not in columns.values()}
    layout = with_options(Layout("", "", columns, kind=EVENT), head, options)
    return replace(layout, unused=tuple(name for name in rest if name not in layout.columns.values()))


def _own_columns(head: TableHead, options: ReadOptions, layout: Layout | None = None) -> dict[str, str]:
    """Those of `features.columns` that the table has. With no header, the vendor's names for them count."""
    names = layout.header.split(",") if layout and layout.header and not head.has_header else head.names
    named, own = TableHead(names), dict(zip(names, head.names, strict=False))
    found = {name: name if name in own else named.find(name) for name in options.own_columns}
    return {OWN + name: own[column] for name, column in found.items() if column in own}


def _recognise_adjustments(head: TableHead, options: ReadOptions) -> Layout:
    try:
        return with_options(adjustments_layout(head.names), head, options)
    except InputError:
        found = f"has the columns {_listed(head.names)}" if head.has_header else "has no header"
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


def with_options(layout: Layout, head: TableHead, options: ReadOptions) -> Layout:
    chosen = {
        role: _column(name, head, f"--columns {role}={name}")
        for role, name in options.columns.items()
        if name != NO_COLUMN
    }
    columns = {role: name for role, name in layout.columns.items() if role not in options.columns} | chosen
    if layout.kind is CANDLE:
        layout = _with_stamp(layout, columns, options)
    if (price := chosen.get("price")) and price != layout.columns.get("price") and plain(price) != "close":
        # Another price than the close, such as Adj Close, does not go with these.
        columns = {
            role: name for role, name in columns.items() if role in chosen or role not in _BESIDE_THE_CLOSE
        }
    if "total" in chosen:
        columns.pop("size", None)
    if "total" in options.columns:
        columns.pop("total_beside_size", None)
    if columns.get("type") in (chosen.get("side"), chosen.get("kind")) and not layout.type_of:
        columns.pop("type", None)
    if "ts" not in columns and (time := _dated_column(head, columns) or columns.get("date")):
        columns["ts"] = time
    if columns.get("date") == columns.get("ts"):
        columns.pop("date", None)
    if "price" not in columns and not columns.keys().isdisjoint(QUOTE.optional):
        layout = replace(layout, kind=QUOTE)
    if layout.kind is QUOTE:
        columns = {role: name for role, name in columns.items() if role in (*_OF_QUOTES, *QUOTE.optional)}
    needs_size = not (options.from_bars or "size" in options.columns or "total" in columns)
    for role in layout.required:
        if role not in columns and (role != "size" or needs_size):
            may_be_closes = role == "size" or (role == "price" and head.find("adj close"))
            raise (MayBeCloses if may_be_closes else InputError)(
                f"no {word_for(role)} column among {_listed(head.names)}; give --columns {role}=NAME"
                + ", or size=none to count each row as 1" * (role == "size")
            )

    if layout.kind.has_own_columns:
        columns |= _own_columns(head, options, layout)
    others = _other_kinds(columns, head, options) if "kind" in columns else ()

    skips = tuple(
        rule
        for rule in layout.skips
        if rule.column not in (chosen.get("side"), chosen.get("kind"))
        and not (options.keep_flagged if rule.reason == "flagged" else layout.kind is QUOTE)
    )
    if "type" in columns and not layout.type_of:
        has_quotes = not columns.keys().isdisjoint(QUOTE.optional)
        skips += (skipped_types(columns["type"], "other", *["quote"] * (not has_quotes)),)
    skips = (*_filters(layout, columns["ts"], head, options), *skips)
    taken = {*columns.values(), *(rule.column for rule in skips if rule.reason != "filtered")}
    taken.update(name for other in others for name in other.columns.values())
    unused = tuple(name for name in head.names if name not in taken)
    watched = numbers = tuple[str, ...]()
    # A table that is known by its names alone has no rows to show.
    with suppress(LookupError):
        if not layout.title and layout.kind is TRADE and not options.merges_instruments:
            watched = possible_labels(unused, head.cells)
        if layout.kind in (TRADE, CANDLE) and head.has_header and not head.is_message:
            usual = set(map(plain, f"{layout.header},{layout.signature}".split(",")))
            added = (name for name in unused if plain(name) not in usual)
            numbers = tuple(name for name in added if head.holds_numbers(name))
    means, values = side_convention(columns.get("side", "")) or (layout.side_means, layout.side_values)
    return replace(
        layout,
        columns=columns,
        time_unit=options.time_unit or layout.time_unit,
        time_format=options.time_format,
        date_order=options.date_order or layout.date_order,
        tz=options.tz or layout.tz,
        price_scale=options.price_scale or layout.price_scale,
        scaled_if_whole=layout.scaled_if_whole and not options.price_scale,
        side_means=options.side_means or means,
        side_values=options.side_values or values,
        side_of=None if "side" in chosen or options.side_values else layout.side_of,
        maker_where=None if options.side_means else layout.maker_where,
        skips=skips,
        unused=() if head.is_message else unused,
        unused_numbers=numbers,
        watched=watched,
        other_kinds=others,
    )


def _with_stamp(layout: Layout, columns: dict[str, str], options: ReadOptions) -> Layout:
    """Settles what a candle's stamp is. Where its only time is its end, that becomes `ts` in `columns`."""
    is_close = columns.keys().isdisjoint(CANDLE_PRICES) and not options.bar_length
    if "end" in columns and columns["end"] == columns.get("ts", columns.get("date", columns["end"])):
        columns["ts"], is_close = columns.pop("end"), True
    if columns.get("adj_close") == columns.get("price"):
        columns.pop("adj_close", None)
    return replace(layout, bar_stamp=options.bar_stamp or ("close" if is_close else layout.bar_stamp))


def _other_kinds(columns: dict[str, str], head: TableHead, options: ReadOptions) -> tuple[Layout, ...]:
    """The layouts of the candles and the events in a table with a `kind` column."""
    shared = {role: columns[role] for role in ("ts", "date", "symbol") if role in columns}
    layouts = []
    for kind in (CANDLE, EVENT):
        names = {one.name: f"{kind.written_as.get(one.name, one.name)}|{one.name}" for one in kind.columns}
        found = {role: column for role, name in names.items() if (column := head.find(name))} | shared
        if kind is EVENT or "price" in found:
            own = replace(options, columns={}, where=())
            layouts.append(with_options(Layout("", "", found, kind=kind), head, own))
    return tuple(layouts)


def _filters(layout: Layout, time: str, head: TableHead, options: ReadOptions) -> Iterator[SkipRule]:
    """The rules of --where. It is written for the trades, so other inputs may lack its columns."""
    for text in options.where:
        name, keeps, values = split_filter(text)
        if layout.kind not in (TRADE, CANDLE) or isinstance(options, QuoteOptions):
            column = head.find(name) if head.has_header else None
        elif not head.is_message:
            column = _column(name, head, f"--where {text}")
        elif not (column := head.find(name)) and keeps:
            column, values = time, ()
        if column:
            yield filter_rule(column, values, keeps=keeps)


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
    found = _listed(head.names if head.has_header else head.rows[0])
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


def _column(wanted: str, head: TableHead, flag: str) -> str:
    if wanted in head.names:
        return wanted
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(head.names):
        return head.names[int(wanted) - 1]
    if found := head.find(wanted):
        return found
    known = f"the columns are {_listed(head.names)}" if head.has_header else "there is no header"
    raise InputError(f"{flag}: no such column; {known}, and positions run from 1 to {len(head.names)}")


def _dated_column(head: TableHead, columns: Mapping[str, str]) -> str | None:
    """The one column that looks like the time, whatever it is called: a saved index often has no name."""
    first, date = head.rows[0] if head.rows else (), columns.get("date")
    pattern = _DATED if date is None else _CLOCKED
    found = [
        name
        for name, cell in zip(head.names, first, strict=False)
        if name not in (date, columns.get("end")) and pattern.fullmatch(cell)
    ]
    if len(found) > 1 and date is not None:
        raise InputError(f"{_listed(found)} could each be the time column; give --columns ts=NAME")
    return found[0] if len(found) == 1 else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(quoted(name, 30) for name in names[:20]) + " and more" * (len(names) > 20)


def unique_names(names: Sequence[object]) -> list[str]:
    """A column with no name is called by its position, and a repeated name gets that in brackets."""
    unique: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        name = str(position) if given is None or given == "" else str(given)
        while name in unique:
            name = f"{name} ({position})"
        unique[name] = None
    return list(unique)
