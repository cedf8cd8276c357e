"""Live candles and events under our own keys, which the fast decoder could not take as they were."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from firsttouch.connectors.sources.formats.decoding import UnreadableMessage
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.written_keys import COLUMNS_BY_KEY, own_key
from firsttouch.engine.ticks import CANDLE, EVENT, OWN, ROW_KINDS, RowKind

CANDLE_NEEDS_END = (
    "a candle needs `end`, the time at which it was complete. If the feed has none, give --bar-length, or "
    "--bar-stamp close"
)

_KINDS = {kind.name: kind for kind in (CANDLE, EVENT)}
_SHAPES_KEPT = 256


class WrittenRows:
    """Gives such a record its layout. Flags that find a vendor's columns do not bear on it."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._by_shape: dict[tuple[Any, ...], Layout | UnreadableMessage] = {}

    def layout_of(self, message: Any) -> Layout | UnreadableMessage | None:
        """None for any other message, which may be a vendor's."""
        if type(message) is not dict or type(name := message.get("kind")) is not str or "ts" not in message:
            return None
        kind = _KINDS.get(name.strip().lower())
        if kind is None or "kind" in self._options.columns:
            return None
        columns, states_version = self._columns(kind, message), "schema_version" in message
        shape = (kind.name, states_version, *columns.items())
        if shape not in self._by_shape:
            if len(self._by_shape) >= _SHAPES_KEPT:
                self._by_shape.clear()
            self._by_shape[shape] = self._layout(kind, columns, states_version=states_version)
        return self._by_shape[shape]

    def _columns(self, kind: RowKind, message: dict[Any, Any]) -> dict[str, str]:
        keys = COLUMNS_BY_KEY[ROW_KINDS.index(kind)]
        columns = {column.name: key for key, column in keys.items() if key in message}
        columns |= {"symbol": "symbol"} if "symbol" in message else {}
        return columns | own_roles(self._options.own_columns, message)

    def _layout(
        self, kind: RowKind, columns: dict[str, str], *, states_version: bool
    ) -> Layout | UnreadableMessage:
        options = self._options
        layout = Layout("", "", columns, kind=kind, tz=options.tz, date_order=options.date_order)
        if kind is CANDLE:
            if "price" not in columns:
                return UnreadableMessage("missing_field", "a candle needs a `close`")
            layout = replace(
                layout,
                time_unit=options.time_unit,
                time_format=options.time_format,
                price_scale=options.price_scale or 1.0,
                bar_stamp=options.bar_stamp or layout.bar_stamp,
            )
        return replace(layout, time_unit="ns", time_format=None) if states_version else layout


def own_roles(names: Iterable[str], record: dict[Any, Any]) -> dict[str, str]:
    """The key of each of the user's columns that the record has, by its role."""
    keys = {name: key if (key := own_key(name)) in record else name for name in names}
    return {OWN + name: key for name, key in keys.items() if key in record}
