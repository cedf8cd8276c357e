"""Applies the user's options to a layout, and checks that it then has the columns it needs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from firsttouch.connectors.sources.layouts.common_names import (
    plain,
    possible_labels,
    side_convention,
)
from firsttouch.connectors.sources.layouts.layout import CANDLE_PRICES, Layout, SkipRule, word_for
from firsttouch.connectors.sources.layouts.other_data import MayBeCloses
from firsttouch.connectors.sources.layouts.row_types import filter_rule, skipped_types, split_filter
from firsttouch.connectors.sources.layouts.table_head import TableHead, listed
from firsttouch.connectors.sources.options import (
    NO_COLUMN,
    QuoteOptions,
    ReadOptions,
)
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import CANDLE, EVENT, OWN, QUOTE, TRADE

DATED = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?|\d+[/.]\d+[/.]\d+ \d+:\d\d.*")
_CLOCKED = re.compile(r"(\S+[ T])?\d\d?:\d\d.*")
_OF_QUOTES = ("ts", "date", "symbol", "suffix", "venue", "exchange", "kind", "ratio", "instrument_id")
_BESIDE_THE_CLOSE = (*CANDLE_PRICES, "adj_close", "split", "dividend")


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
                f"no {word_for(role)} column among {listed(head.names)}; give --columns {role}=NAME"
                + ", or size=none to count each row as 1" * (role == "size")
            )

    if layout.kind.has_own_columns:
        columns |= own_columns_of(head, options, layout)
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
        # A vendor's own columns can be told from added ones only if its whole header is declared.
        may_be_added = head.has_header and not head.is_message and (layout.header or not layout.source)
        if layout.kind in (TRADE, CANDLE) and may_be_added:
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


def own_columns_of(head: TableHead, options: ReadOptions, layout: Layout | None = None) -> dict[str, str]:
    """Those of `features.columns` that the table has. With no header, the vendor's names for them count."""
    names = layout.header.split(",") if layout and layout.header and not head.has_header else head.names
    named, own = TableHead(names), dict(zip(names, head.names, strict=False))
    found = {name: name if name in own else named.find(name) for name in options.own_columns}
    return {OWN + name: own[column] for name, column in found.items() if column in own}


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


def _column(wanted: str, head: TableHead, flag: str) -> str:
    if wanted in head.names:
        return wanted
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(head.names):
        return head.names[int(wanted) - 1]
    if found := head.find(wanted):
        return found
    known = f"the columns are {listed(head.names)}" if head.has_header else "there is no header"
    raise InputError(f"{flag}: no such column; {known}, and positions run from 1 to {len(head.names)}")


def _dated_column(head: TableHead, columns: Mapping[str, str]) -> str | None:
    """The one column that looks like the time, whatever it is called: a saved index often has no name."""
    first, date = head.rows[0] if head.rows else (), columns.get("date")
    pattern = DATED if date is None else _CLOCKED
    found = [
        name
        for name, cell in zip(head.names, first, strict=False)
        if name not in (date, columns.get("end")) and pattern.fullmatch(cell)
    ]
    if len(found) > 1 and date is not None:
        raise InputError(f"{listed(found)} could each be the time column; give --columns ts=NAME")
    return found[0] if len(found) == 1 else None
